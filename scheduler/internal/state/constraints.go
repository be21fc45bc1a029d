package state

import (
	"cmp"
	"slices"

	"systole/cib"
)

// Subject returns the resource that a constraint names, or reports a problem and
// returns nil. What is in a clone stands for the clone.
func (c *Cluster) Subject(constraintID, resourceID string) *Resource {
	r := c.byID[resourceID]
	switch {
	case r == nil || r.orphan:
		c.Problemf("Constraint %s is ignored: there is no resource %s.", constraintID, resourceID)
		return nil
	case r.id != resourceID:
		return r.Top()
	}
	return r
}

// Preference is a score for one node.
type Preference struct {
	Node  *Node
	Score cib.Score
}

// Location is a location constraint as it applies to one resource.
type Location struct {
	Config   *cib.Location
	Resource *Resource
	// Preferences has the nodes that the constraint scores, in the order of [Cluster.Nodes].
	Preferences []Preference
	// submatches are those of rsc-pattern.
	submatches []string
}

// ScoreOn returns the score that the constraint gives a node, if it gives one.
func (l Location) ScoreOn(n *Node) (cib.Score, bool) {
	byIndex := func(p Preference, n *Node) int { return cmp.Compare(p.Node.index, n.index) }
	i, found := slices.BinarySearchFunc(l.Preferences, n, byIndex)
	if !found {
		return 0, false
	}
	return l.Preferences[i].Score, true
}

// Locations resolves the location constraints, with their rules and patterns.
func (c *Cluster) Locations() []Location {
	locations := make([]Location, 0, len(c.config.Locations))
	add := func(l Location) {
		l.Preferences = c.preferences(l)
		locations = append(locations, l)
	}
	for i := range c.config.Locations {
		config := &c.config.Locations[i]
		if config.Pattern == nil {
			if r := c.Subject(config.ID, config.Resource); r != nil {
				add(Location{Config: config, Resource: r})
			}
			continue
		}
		for _, r := range c.topLevel {
			if match := config.Pattern.FindStringSubmatch(r.id); (match == nil) == config.Inverted && !r.orphan {
				add(Location{Config: config, Resource: r, submatches: match})
			}
		}
	}
	return locations
}

func (c *Cluster) preferences(l Location) []Preference {
	if l.Config.Rule == nil {
		if n := c.Node(l.Config.Node); n != nil {
			return []Preference{{n, l.Config.Score}}
		}
		return nil
	}
	nodes := c.nodesMatching(l)
	preferences := make([]Preference, len(nodes))
	attribute := (&cib.RuleInput{Submatches: l.submatches}).Expand(l.Config.ScoreAttribute)
	for i, n := range nodes {
		preferences[i] = Preference{n, l.Config.Score}
		if attribute != "" {
			preferences[i].Score = cib.ScoreOr(l.Resource.AttributeHolder(n, n.Host()).attributes[attribute], -cib.Infinity)
		}
	}
	return preferences
}

// nodesMatching lists the nodes on which the rule of a location constraint holds.
// Many resources share a rule, which is then evaluated only once.
func (c *Cluster) nodesMatching(l Location) []*Node {
	rule := l.Config.Rule
	nodes, known := c.ruleMatches[rule]
	if known {
		return nodes
	}
	for _, n := range c.nodes {
		if c.holds(rule, c.ruleInput(l, n)) {
			nodes = append(nodes, n)
		}
	}
	if !dependsOnResource(rule) {
		c.ruleMatches[rule] = nodes
	}
	return nodes
}

func dependsOnResource(rule *cib.Rule) bool { return rule.ReadsResource() || rule.ReadsAgent() }

func (c *Cluster) ruleInput(l Location, n *Node) cib.RuleInput {
	in, r := cib.RuleInput{Now: c.now, Attributes: n.attributes}, l.Resource
	if dependsOnResource(l.Config.Rule) {
		in.Agent, in.Submatches, in.Meta, in.Param = r.Agent(), l.submatches, r.meta.Lookup, c.Params(r, n).Lookup
	}
	return in
}

// Findings lists the expressions that decide whether the rule of a location constraint holds on a node.
func (c *Cluster) Findings(l Location, n *Node) []cib.Finding {
	in := c.ruleInput(l, n)
	return l.Config.Rule.Findings(&in)
}

// Component returns a number from 1 that r shares with all the resources that
// it is tied to by colocation, order or containment.
func (r *Resource) Component() int { return r.Top().component }

// numberComponents is a union-find over the top-level resources.
func (c *Cluster) numberComponents() {
	leader := make([]int, len(c.topLevel)+1)
	for i, top := range c.topLevel {
		top.component, leader[i+1] = i+1, i+1
	}
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	join := func(a, b *Resource) {
		if a != nil && b != nil {
			x, y := find(a.Component()), find(b.Component())
			leader[max(x, y)] = min(x, y)
		}
	}
	for _, l := range c.config.Colocations {
		join(c.byID[l.Dependent], c.byID[l.Primary])
	}
	for _, o := range c.config.Orderings {
		join(c.byID[o.First], c.byID[o.Then])
		for _, first := range o.AnyOf {
			join(c.byID[first], c.byID[o.Then])
		}
	}
	for r := range c.Primitives() {
		join(r, r.container)
	}
	for i, top := range c.topLevel {
		top.component = find(i + 1)
	}
}
