// Package score is the scheduler's second stage. It gives each resource its own
// score for each node, from location constraints, stickiness, health and
// failures, and it lists each resource's colocations. Nothing here depends on
// where any other resource is placed.
//
// A clone can have as many instances as there are nodes, so a score for each
// instance on each node would grow with the square of the cluster. What holds for
// all instances is therefore scored once, on the clone's template, and
// [Scores.InstanceSheet] makes an instance's sheet from that when it is needed.
package score

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// Scores is the result of the stage.
type Scores struct {
	cluster   *state.Cluster
	resources []resource
	locations []state.Location
}

// resource is what the stage finds for one resource.
type resource struct {
	sheet Sheet
	// ownTerms are the scores that one instance of a clone has in addition to those of its template.
	ownTerms []Term
	// exclusive confines the resource, and its probes, to the nodes of constraints with resource-discovery=exclusive.
	exclusive bool
	// neverProbed holds the nodes of constraints with resource-discovery=never.
	neverProbed state.NodeSet
	// overThreshold holds the nodes that migration-threshold has ruled out.
	overThreshold      state.NodeSet
	promotionLocations []state.Location
	colocations
}

// Compute scores a cluster. With keepTerms, each sheet keeps the cause of every score.
func Compute(c *state.Cluster, keepTerms bool) *Scores {
	s := &Scores{cluster: c, resources: make([]resource, len(c.Resources()))}
	s.listColocations()
	s.locations = c.Locations()
	s.markExclusive()
	s.listCandidates(keepTerms)
	s.applyLocations()
	s.applyNodeScores()
	for _, top := range c.TopLevel() {
		for r := range top.All() {
			s.applyCondition(r)
		}
		eachScored(top, s.confineToReachable)
		for r := range top.Primitives() {
			s.applyThreshold(r)
		}
	}
	return s
}

func (s *Scores) of(r *state.Resource) *resource { return &s.resources[r.Index()] }

// scored returns the entry that holds r's scores from constraints: that of its template if it has one, or else its own.
func (s *Scores) scored(r *state.Resource) *resource { return s.of(cmp.Or(r.Template(), r)) }

// HasTemplate reports whether r is in an instance whose scores come from [Scores.InstanceSheet].
func HasTemplate(r *state.Resource) bool { return r.Template() != nil && r.Template() != r }

// Sheet returns a copy of a resource's scores. It is empty if the resource [HasTemplate].
func (s *Scores) Sheet(r *state.Resource) Sheet { return s.of(r).sheet.Copy() }

// InstanceSheet returns the scores of a resource that [HasTemplate], for the nodes
// that are listed in among, which must be sorted. If among is nil, it takes all the template's nodes.
func (s *Scores) InstanceSheet(r *state.Resource, among Table) Sheet {
	template := &s.scored(r).sheet
	sheet := template.Copy()
	if among != nil {
		sheet.table, sheet.shared = make(Table, len(among)), false
		for i, e := range among {
			sheet.table[i] = Entry{e.Node, template.table.At(e.Node)}
		}
	}
	for _, term := range s.of(r).ownTerms {
		sheet.apply(term)
	}
	return sheet
}

// Candidates lists the nodes that a resource is scored for, even those that are then ruled out.
func (s *Scores) Candidates(r *state.Resource) Table { return s.scored(r).sheet.table }

// Exclusive reports whether a resource runs and is probed only on its [Scores.Candidates].
func (s *Scores) Exclusive(r *state.Resource) bool { return s.scored(r).exclusive }

// AllowsProbe reports whether resource-discovery lets a resource be probed on a node.
func (s *Scores) AllowsProbe(r *state.Resource, n *state.Node) bool {
	scored := s.scored(r)
	return !scored.neverProbed.Has(n) && (!scored.exclusive || scored.sheet.table.Has(n))
}

// Locations lists all location constraints.
func (s *Scores) Locations() []state.Location { return s.locations }

// PromotionLocations lists a clone's location constraints for the promoted role.
func (s *Scores) PromotionLocations(clone *state.Resource) []state.Location {
	return s.of(clone).promotionLocations
}

// scoredChildren lists what inherits r's scores.
func scoredChildren(r *state.Resource) []*state.Resource {
	if template := r.InstanceTemplate(); template != nil {
		return []*state.Resource{template}
	}
	return r.Children()
}

// eachScored calls visit with r and all that inherits its scores.
func eachScored(r *state.Resource, visit func(*state.Resource)) {
	visit(r)
	for _, child := range scoredChildren(r) {
		eachScored(child, visit)
	}
}

// add adds to one resource's score for a node, or bans every node if n is nil.
func (s *Scores) add(r *state.Resource, n *state.Node, score cib.Score, cause state.Cause) {
	term := Term{EveryNode, score, cause}
	if n != nil {
		term.Node = int32(n.Index())
	}
	if own := s.of(r); HasTemplate(r) {
		own.ownTerms = append(own.ownTerms, term)
	} else {
		own.sheet.apply(term)
	}
}

// ban rules a node out for r and all that is in it; every node, if n is nil.
func (s *Scores) ban(r *state.Resource, n *state.Node, cause state.Cause) {
	eachScored(r, func(part *state.Resource) { s.add(part, n, -cib.Infinity, cause) })
}

// listCandidates lists the nodes that each resource may use without a constraint saying so.
func (s *Scores) listCandidates(keepTerms bool) {
	var general, controllers Table
	for _, n := range s.cluster.Nodes() {
		if n.Replica() == nil {
			general = append(general, Entry{Node: int32(n.Index())})
		}
		if n.IsController() {
			controllers = append(controllers, Entry{Node: int32(n.Index())})
		}
	}
	symmetric := s.cluster.Options().Symmetric
	for _, r := range s.cluster.Resources() {
		sheet := Sheet{shared: true, keepsTerms: keepTerms}
		switch {
		case HasTemplate(r):
		case runsInBundle(r):
			sheet.table = guestsOf(r)
		case r.IsConnection() && r.Container() != nil:
			sheet.table = controllers // Any controller can reach a guest, wherever that runs.
		case !symmetric || s.of(r).exclusive:
		case r.IsConnection() || r.IsFenceDevice():
			sheet.table = controllers
		default:
			sheet.table = general
		}
		s.of(r).sheet = sheet
	}
}

// sharesNodeWithPrevious reports whether r is a later member of a colocated group.
// The members of such a group add up their scores, so only the first counts what applies to them all.
func sharesNodeWithPrevious(r *state.Resource) bool {
	return r.Parent().IsGroup() && r.Parent().Colocated() && r.Position() > 0
}

// applyNodeScores adds each node's own score and its health, which count for every resource.
func (s *Scores) applyNodeScores() {
	nodes := slices.DeleteFunc(slices.Clone(s.cluster.Nodes()), func(n *state.Node) bool {
		return n.BaseScore() == 0 && n.Health() == 0
	})
	for _, n := range nodes {
		for _, top := range s.cluster.TopLevel() {
			health := n.Health()
			if health < 0 && top.AllowsUnhealthyNodes() {
				health = 0
			}
			eachScored(top, func(r *state.Resource) {
				if !sharesNodeWithPrevious(r) {
					s.add(r, n, n.BaseScore(), state.ByOption("the node's own score"))
				}
				s.add(r, n, health, state.Cause{Kind: state.CauseHealth})
			})
		}
	}
}
