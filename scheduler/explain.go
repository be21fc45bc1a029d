package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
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

// NodeScore is a resource's score on one node.
type NodeScore struct {
	Node  string    `json:"node"`
	Score cib.Score `json:"score"`
	// Obstacle is the state, such as "in standby", that rules the node out whatever its score.
	Obstacle string `json:"obstacle,omitempty"`
	Terms    []Term `json:"terms,omitempty"`
}

// Term is one part of a score. It is 0 for a location constraint whose rule does not hold on the node.
type Term struct {
	Score cib.Score `json:"score"`
	Cause Cause     `json:"cause"`
}

// Explain gives the reasons for the placement of each primitive in a resource,
// or nil if there is no such resource. It plans again, keeping notes this time.
func (p *Plan) Explain(resourceID string) []Explanation {
	x := &explainer{decision: p.withTerms(), chains: map[*state.Resource][]string{}}
	subject := x.cluster.Resource(resourceID)
	if subject == nil {
		return nil
	}
	whole := subject
	if subject.ID() != resourceID {
		whole = subject.Top() // The id of what is in a clone stands for all its instances.
	}
	explanations := []Explanation{}
	for r := range whole.Primitives() {
		if whole == subject || r.Config() == subject.Config() || r.Parent().Config() == subject.Config() {
			explanations = append(explanations, x.explain(r))
		}
	}
	return explanations
}

// explainer words a decision that has kept the cause of every score.
type explainer struct {
	*decision
	// chains caches the results of chain. A resource is entered before its chain is worked out, which ends any loop.
	chains map[*state.Resource][]string
	// rules holds the location constraints that have rules, by the resource that they name, once they are asked for.
	rules map[*state.Resource][]state.Location
}

func (x *explainer) explain(r *state.Resource) Explanation {
	return Explanation{
		Resource: r.ID(), Role: r.Role().String(), Active: namesOf(r.ActiveNodes()),
		NextRole: x.graph.Outcome(r).String(), Target: nameOf(x.placement.Target(r)),
		Nodes: x.nodeScores(r), Promotion: x.promotionScore(r), Chain: x.chain(r),
	}
}

func (x *explainer) nodeScores(r *state.Resource) (nodes []NodeScore) {
	sheet := x.placement.Sheet(r)
	terms := make([][]Term, len(sheet.Table()))
	for _, term := range sheet.Terms() {
		if i, listed := sheet.Table().Find(term.Node); listed {
			terms[i] = append(terms[i], Term{term.Score, term.Cause})
		}
		for i := 0; term.Node == score.EveryNode && i < len(terms); i++ {
			terms[i] = append(terms[i], Term{term.Score, term.Cause})
		}
	}
	for i, e := range sheet.Table() {
		n := x.cluster.Nodes()[e.Node]
		nodes = append(nodes, NodeScore{n.Name(), e.Score, n.Obstacle(x.list.Liveness(n)), x.withRules(terms[i], r, n, false)})
	}
	return nodes
}

// promotionScore returns the promotion score of the instance that a primitive is promoted with, or nil.
func (x *explainer) promotionScore(r *state.Resource) *NodeScore {
	n := x.placement.Target(r)
	if n == nil || !r.Promotable() || !r.InInstance() {
		return nil
	}
	value, parts := x.placement.PromotionScore(r.Clone().Children()[r.InstanceNumber()])
	var terms []Term
	for _, term := range parts {
		terms = append(terms, Term{term.Score, term.Cause})
	}
	return &NodeScore{Node: n.Name(), Score: value, Terms: x.withRules(terms, r, n, true)}
}

// longestChain bounds a chain. A longer one keeps its beginning and its root, and loses its middle.
const longestChain = 16

// chain follows what holds a primitive back, through the resources that it waits for.
func (x *explainer) chain(r *state.Resource) []string {
	if chain, begun := x.chains[r]; begun {
		return chain
	}
	x.chains[r] = nil
	sentence, culprits := x.holdUp(r)
	if sentence == "" {
		return nil
	}
	chain := append([]string{sentence}, x.firstChainIn(culprits)...)
	if len(chain) > longestChain {
		chain = slices.Delete(chain, longestChain/2, longestChain/2+1)
		chain[longestChain/2] = "And so on."
	}
	x.chains[r] = chain
	return chain
}

func (x *explainer) firstChainIn(resources []*state.Resource) []string {
	for _, r := range resources {
		for primitive := range r.Primitives() {
			if chain := x.chain(primitive); chain != nil {
				return chain
			}
		}
	}
	return nil
}

// holdUp says what holds a primitive back, and which other resources are to blame.
func (x *explainer) holdUp(r *state.Resource) (sentence string, culprits []*state.Resource) {
	if !r.Managed() {
		return whyLeftAlone(r), nil
	}
	for _, change := range [...]steps.Purpose{steps.Stop, steps.Start, steps.Promote} {
		if v := x.graph.NeededChange(r, change); v != nil && !v.Planned {
			if v.Culprit != nil {
				culprits = append(culprits, v.Culprit)
			}
			return fmt.Sprintf("%s cannot %s on %s: %s.", r.ID(), change.Task(), v.Node.Name(), v.Reason), culprits
		}
	}
	if x.placement.Target(r) == nil {
		return x.whyNowhere(r)
	}
	promotion := x.promotionScore(r)
	switch {
	case promotion == nil || x.placement.NextRole(r) == cib.RolePromoted:
		return "", nil
	case promotion.Score < 0:
		cause := worstCause(promotion.Terms)
		return fmt.Sprintf("%s is not promoted on %s: %s.", r.ID(), promotion.Node, cause), x.addCulprit(nil, cause)
	}
	return x.whyNoRoomToPromote(r)
}

func whyLeftAlone(r *state.Resource) string {
	switch {
	case r.Blocked():
		return fmt.Sprintf("%s is blocked: %s.", r.ID(), r.Reason())
	case r.AwaitsFenceDevice():
		return r.ID() + " is left alone: fencing is enabled, but there is no fence device."
	case r.InMaintenance():
		return r.ID() + " is left alone: it is in maintenance."
	}
	return r.ID() + " is left alone: it is not managed."
}

// whyNoRoomToPromote explains an instance that is not promoted although its score allows it.
func (x *explainer) whyNoRoomToPromote(r *state.Resource) (sentence string, culprits []*state.Resource) {
	for other := range r.Clone().Primitives() {
		if !other.Managed() && other.MayBePromoted() {
			return fmt.Sprintf("%s is not promoted: %s may still be promoted.", r.ID(), other.ID()), []*state.Resource{other}
		}
	}
	if x.cluster.QuorumPolicy() == cib.QuorumFreeze {
		return r.ID() + " is not promoted: the cluster has no quorum.", nil
	}
	limits := fmt.Sprintf("promoted-max is %d", r.Cloning().PromotedMax)
	if r.Cloning().NodeMax > 1 {
		limits += fmt.Sprintf(", promoted-node-max is %d", r.Cloning().PromotedNodeMax)
	}
	return fmt.Sprintf("%s is not promoted: %s, and others rank higher.", r.ID(), limits), nil
}

// worstCause returns the cause of the first of the lowest terms.
func worstCause(terms []Term) Cause {
	var worst Term
	for _, term := range terms {
		if term.Score < worst.Score {
			worst = term
		}
	}
	return worst.Cause
}

func (x *explainer) addCulprit(known []*state.Resource, cause Cause) []*state.Resource {
	if r := x.cluster.Resource(cause.Detail); r != nil && cause.Kind == CauseColocation && !slices.Contains(known, r) {
		return append(known, r)
	}
	return known
}

// whyNowhere names, for each group of nodes, what rules it out.
func (x *explainer) whyNowhere(r *state.Resource) (sentence string, culprits []*state.Resource) {
	sheet := x.placement.Sheet(r)
	if sheet.StopReason() != "" {
		return fmt.Sprintf("%s is to stay stopped: %s.", r.ID(), sheet.StopReason()), nil
	}
	if len(sheet.Table()) == 0 {
		return r.ID() + " has no node to run on: no location constraint allows it one" + x.unmetRules(r) + ".", nil
	}
	var reasons []string
	nodes := map[string][]string{}
	for _, scored := range x.nodeScores(r) {
		reason, connection := scored.Obstacle, x.cluster.Node(scored.Node).Connection()
		if reason == "" {
			cause := worstCause(scored.Terms)
			reason, culprits = cause.String(), x.addCulprit(culprits, cause)
		} else if connection != nil && x.placement.Target(connection) == nil {
			culprits = append(culprits, connection)
		}
		if nodes[reason] == nil {
			reasons = append(reasons, reason)
		}
		nodes[reason] = append(nodes[reason], scored.Node)
	}
	for i, reason := range reasons {
		reasons[i] = someOf(nodes[reason]) + ": " + reason
	}
	return fmt.Sprintf("%s has no node to run on (%s).", r.ID(), strings.Join(reasons, "; ")), culprits
}

// someOf lists a few names, and counts the rest.
func someOf(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
