package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"systole/cib"
)

// Explanation says why one primitive, or one instance of it, is where it is.
type Explanation struct {
	Resource string `json:"resource"`
	// Role and Active are its present state; NextRole and Target what the plan leads to.
	Role     string   `json:"role"`
	Active   []string `json:"active,omitempty"`
	NextRole string   `json:"next_role"`
	Target   string   `json:"target,omitempty"`
	// Nodes has the score of each node that was considered.
	Nodes []NodeScore `json:"nodes"`
	// Promotion is its promotion score on Target, if it is promotable.
	Promotion *NodeScore `json:"promotion,omitempty"`
	// Chain says why it is stopped, blocked or not promoted, one sentence for each
	// step down to the root cause. It is empty if the resource runs as it should.
	Chain []string `json:"chain,omitempty"`
}

// NodeScore is what a resource thinks of one node.
type NodeScore struct {
	Node  string    `json:"node"`
	Score cib.Score `json:"score"`
	// Obstacle is the state, such as "in standby", that rules the node out whatever its score.
	Obstacle string `json:"obstacle,omitempty"`
	Terms    []Term `json:"terms,omitempty"`
}

// Term is one part of a score.
type Term struct {
	Score cib.Score `json:"score"`
	Cause Cause     `json:"cause"`
}

// Explain gives the reasons for the placement of each primitive in a resource,
// or nil if there is no such resource. It plans again, keeping notes this time.
func (p *Plan) Explain(resourceID string) []Explanation {
	c := p.annotated()
	subject := c.byName[resourceID]
	if subject == nil {
		return nil
	}
	whole := subject
	if subject.id != resourceID {
		whole = subject.top() // It stands for all its instances.
	}
	explanations := []Explanation{}
	for r := range whole.primitives() {
		if whole == subject || r.definition == subject.definition || r.outer == subject.definition {
			explanations = append(explanations, c.explain(r))
		}
	}
	return explanations
}

func (c *cluster) annotate() *cluster {
	again := newCluster(c.config, c.status, c.now)
	again.explaining = true
	again.decide()
	again.sorted()
	return again
}

func (c *cluster) explain(r *resource) Explanation {
	e := Explanation{Resource: r.id, Role: r.role.String(), NextRole: r.outcome().String(), Chain: c.chain(r, nil)}
	for _, n := range r.active {
		e.Active = append(e.Active, n.name)
	}
	for _, entry := range r.scores {
		n := c.nodes[entry.node]
		e.Nodes = append(e.Nodes, NodeScore{n.name, entry.score, n.obstacle(), terms(r.credits, n)})
	}
	if r.target != nil {
		e.Target = r.target.name
		if instance := r.promotionUnit(); instance != nil {
			e.Promotion = &NodeScore{Node: e.Target, Score: instance.promotionScore, Terms: terms(instance.promotionCredits, r.target)}
		}
	}
	return e
}

// outcome is the role that the plan really leaves a primitive in.
func (r *resource) outcome() cib.Role {
	start, promote := r.called(starting), r.called(promoting)
	switch {
	case !r.managed:
		return r.role
	case start != nil && !start.included:
		if stop := r.called(stopping); stop != nil && !stop.included {
			return r.role
		}
		return cib.RoleStopped
	case promote != nil && !promote.included:
		return cib.RoleUnpromoted
	}
	return r.next
}

// promotionUnit returns the instance that is promoted along with a primitive, or nil.
func (r *resource) promotionUnit() *resource {
	if !r.promotable || r.instance < 0 {
		return nil
	}
	return r.clone().children[r.instance]
}

// terms lists the parts of a node's score, together with what ruled all nodes out.
func terms(credits []credit, n *node) []Term {
	var all []Term
	for _, credit := range credits {
		if credit.node == n || credit.node == nil {
			all = append(all, Term{credit.score, credit.cause})
		}
	}
	return all
}

// chain follows what holds a primitive back, through the resources that it waits for.
func (c *cluster) chain(r *resource, visited []*resource) []string {
	if slices.Contains(visited, r) {
		return nil
	}
	sentence, culprits := c.holdUp(r)
	if sentence == "" {
		return nil
	}
	for _, culprit := range culprits {
		for inner := range culprit.primitives() {
			if rest := c.chain(inner, append(visited, r)); rest != nil {
				return append([]string{sentence}, rest...)
			}
		}
	}
	return []string{sentence}
}

// holdUp says what holds a primitive back, and which other resources are to blame.
func (c *cluster) holdUp(r *resource) (sentence string, culprits []*resource) {
	switch {
	case r.blocked:
		return fmt.Sprintf("%s is blocked: %s.", r.id, r.reason), nil
	case !r.managed && c.lacksFenceDevice():
		return r.id + " is left alone: fencing is enabled, but there is no fence device.", nil
	case r.maintenance:
		return r.id + " is left alone: it is in maintenance.", nil
	case !r.managed:
		return r.id + " is left alone: it is not managed.", nil
	}
	for _, p := range []change{stopping, starting, promoting} {
		if s := r.called(p); s != nil && !s.included {
			if root := s.obstruction(); root.r != nil && root.r != r {
				culprits = append(culprits, root.r)
			}
			return fmt.Sprintf("%s cannot %s on %s: %s.", r.id, p.task(), s.node.name, s.whyNot()), culprits
		}
	}
	if r.target == nil {
		return c.whyNowhere(r)
	}
	if instance := r.promotionUnit(); instance != nil && r.next != cib.RolePromoted {
		worst := worstTerm(terms(instance.promotionCredits, r.target))
		if instance.promotionScore >= 0 {
			return fmt.Sprintf("%s is not promoted: promoted-max is %d, and others rank higher.", r.id, r.promotedMax), nil
		}
		return fmt.Sprintf("%s is not promoted on %s: %s.", r.id, r.target.name, worst.Cause), c.culprits(nil, worst.Cause)
	}
	return "", nil
}

// worstTerm returns the first of the lowest terms.
func worstTerm(all []Term) Term {
	var worst Term
	for _, term := range all {
		if term.Score < worst.Score {
			worst = term
		}
	}
	return worst
}

func (c *cluster) culprits(known []*resource, cause Cause) []*resource {
	if r := c.byName[cause.Detail]; r != nil && cause.Kind == CauseColocation && !slices.Contains(known, r) {
		return append(known, r)
	}
	return known
}

// whyNowhere names, for each group of nodes, what rules it out.
func (c *cluster) whyNowhere(r *resource) (sentence string, culprits []*resource) {
	if i := slices.IndexFunc(r.credits, func(credit credit) bool { return credit.node == nil }); i >= 0 {
		return fmt.Sprintf("%s is to stay stopped: %s.", r.id, r.credits[i].cause), nil
	}
	if len(r.scores) == 0 {
		return r.id + " has no node to run on: no location constraint allows it one.", nil
	}
	var reasons []string
	nodes := map[string][]string{}
	for _, entry := range r.scores {
		n := c.nodes[entry.node]
		reason := n.obstacle()
		if reason == "" {
			cause := worstTerm(terms(r.credits, n)).Cause
			reason, culprits = cause.String(), c.culprits(culprits, cause)
		} else if n.connection != nil && n.connection.target == nil {
			culprits = append(culprits, n.connection)
		}
		if nodes[reason] == nil {
			reasons = append(reasons, reason)
		}
		nodes[reason] = append(nodes[reason], n.name)
	}
	for i, reason := range reasons {
		reasons[i] = someOf(nodes[reason]) + ": " + reason
	}
	return fmt.Sprintf("%s has no node to run on (%s).", r.id, strings.Join(reasons, "; ")), culprits
}

// someOf lists a few names, and counts the rest.
func someOf(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

// obstruction follows what makes a step impossible, as far as the first step of
// another resource, or the root.
func (s *step) obstruction() *step {
	root := s
	for root.heldBy != nil && root.r != nil && root.r.contains(s.r) {
		root = root.heldBy
	}
	return root
}

// whyNot says in a phrase why a step that is needed is not in the plan.
func (s *step) whyNot() string {
	switch root := s.obstruction(); {
	case !s.impossible:
		return "the constraints form a loop"
	case root.r != nil && root.r != s.r && root.isMarker() && root.reason != "":
		return "it depends on " + root.r.id + ", and " + root.reason
	case root.r != nil && root.r != s.r && s.task == cib.TaskStop:
		return "it waits for " + root.r.id + ", which cannot " + root.verb()
	case root.r != nil && root.r != s.r:
		return "it depends on " + root.r.id + ", which cannot " + root.verb()
	case root.r == nil && root.node == nil:
		return "too few of the resources that it depends on can start"
	case root.r == nil:
		return "it waits for " + root.node.name + " to be fenced"
	case root != s:
		return "its " + root.verb() + " cannot be done, as " + root.reason
	}
	return s.reason
}
