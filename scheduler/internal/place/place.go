// Package place is the scheduler's third stage. It chooses a node and a role for
// each primitive, from the scores, the colocations and the nodes' capacity.
package place

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// Placement is the result of the stage.
type Placement struct {
	cluster *state.Cluster
	scores  *score.Scores
	options cib.Options
	// tieRules are those of the placement-strategy.
	tieRules []tieRule
	// resources and nodes are held by index.
	resources []resource
	nodes     []node

	// instanceSites caches where the instances of a colocation's primary are placed.
	instanceSites map[*score.Colocation]map[string][]*state.Resource
	// demands caches what each configured primitive needs of a node.
	demands map[*cib.Resource]amounts
	// walks counts the walks along colocations. Each marks what it has reached with its number.
	walks int
	// draft and trial are scratch tables.
	draft, trial score.Table
	// leaders is scratch space for the nodes that share a resource's highest score.
	leaders []*node
}

type progress uint8

const (
	undecided progress = iota
	deciding
	decided
)

// resource holds a resource's placement, and the scores and colocations that it follows from.
type resource struct {
	*state.Resource
	sheet                 score.Sheet
	primaries, dependents []*score.Colocation
	progress              progress
	// target is the node of a primitive, or nil. next is its role, which is RoleUnknown while that is open.
	target *state.Node
	next   cib.Role
	// reachedIn is the number of the last walk that reached the resource.
	reachedIn int
	promotion
}

// node is a node with what has been placed on it so far.
type node struct {
	*state.Node
	liveness state.Liveness
	usable   bool
	// load counts the primitives that are placed here, and free is the capacity that they leave.
	load int
	free amounts
}

// Decide chooses a node and a role for every resource.
func Decide(c *state.Cluster, scores *score.Scores) *Placement {
	p := newPlacement(c, scores)
	order := c.TopLevel()
	if p.countsCapacity() {
		order = p.inOrderOfClaims(order)
	}
	p.placeConnections(order)
	for _, r := range order {
		p.place(p.of(r), nil)
	}
	for primitive := range c.Primitives() {
		if r := p.of(primitive); r.next == cib.RoleUnknown {
			r.next = max(r.Role(), cib.RoleStarted)
		}
	}
	return p
}

func newPlacement(c *state.Cluster, scores *score.Scores) *Placement {
	p := &Placement{
		cluster: c, scores: scores, options: c.Options(), tieRules: tieRulesOf(c.Options().Strategy),
		resources: make([]resource, len(c.Resources())), nodes: make([]node, len(c.Nodes())),
		instanceSites: map[*score.Colocation]map[string][]*state.Resource{}, demands: map[*cib.Resource]amounts{},
	}
	for i, r := range c.Resources() {
		p.resources[i] = resource{
			Resource: r, sheet: scores.Sheet(r), next: r.RoleCeiling(), primaries: scores.Primaries(r),
			dependents: scores.Dependents(r),
		}
	}
	for i, n := range c.Nodes() {
		p.nodes[i].Node = n
		p.nodes[i].setLiveness(n.Liveness())
		if p.countsCapacity() {
			p.nodes[i].free = readAmounts(c.Capacity(n))
		}
	}
	return p
}

func (n *node) setLiveness(l state.Liveness) { n.liveness, n.usable = l, n.Obstacle(l) == "" }

func (p *Placement) of(r *state.Resource) *resource { return &p.resources[r.Index()] }

func (p *Placement) node(n *state.Node) *node { return &p.nodes[n.Index()] }

// Target returns the node that a primitive is placed on, or nil. For any other
// resource it is the node of the first primitive in it that has one.
func (p *Placement) Target(r *state.Resource) *state.Node {
	if r.IsPrimitive() {
		return p.of(r).target
	}
	for member := range r.Primitives() {
		if n := p.of(member).target; n != nil {
			return n
		}
	}
	return nil
}

// NextRole returns the role that a primitive is to have; for any other resource, the highest in it.
func (p *Placement) NextRole(r *state.Resource) cib.Role {
	if r.IsPrimitive() {
		return p.of(r).next
	}
	role := cib.RoleUnknown
	for member := range r.Primitives() {
		role = max(role, p.of(member).next)
	}
	return role
}

// Sheet returns a copy of the scores from which a resource's node was chosen.
func (p *Placement) Sheet(r *state.Resource) score.Sheet { return p.of(r).sheet.Copy() }

// Reason says in a phrase why a primitive cannot be left as it is, whatever its node. It may be empty.
func (p *Placement) Reason(r *state.Resource) string {
	return cmp.Or(r.Reason(), p.of(r).sheet.StopReason())
}

// Dependents is like [score.Scores.Dependents], with the colocations that depend on the placement.
func (p *Placement) Dependents(r *state.Resource) []*score.Colocation { return p.of(r).dependents }

// Liveness returns a node's liveness once the connections have been started or stopped as placed.
func (p *Placement) Liveness(n *state.Node) state.Liveness { return p.node(n).liveness }

// Usable reports whether a node can run resources at all.
func (p *Placement) Usable(n *state.Node) bool { return p.node(n).usable }

// place places r, after placing its parent and its primaries. The preferred node, which may be nil, wins a tie.
func (p *Placement) place(r *resource, preferred *state.Node) {
	if parent := r.Parent(); parent != nil && p.of(parent).progress == undecided {
		p.place(p.of(parent), preferred)
	}
	if r.progress != undecided {
		return
	}
	r.progress = deciding
	switch r.Config().Kind {
	case cib.KindPrimitive:
		p.placePrimitive(r, preferred)
	case cib.KindGroup:
		for _, member := range r.Children() {
			p.place(p.of(member), preferred)
		}
	case cib.KindClone:
		p.placeClone(r)
	case cib.KindBundle:
		p.placeBundle(r)
	}
	r.progress = decided
	p.bindGroupMembers(r)
}

func (p *Placement) placePrimaries(r *resource) {
	for _, l := range r.primaries {
		p.place(p.of(l.Primary()), nil)
	}
}

func (p *Placement) placePrimitive(r *resource, preferred *state.Node) {
	roomiest := p.evaluate(r, &r.sheet)
	switch {
	case !r.Managed():
		r.next = r.Role()
		p.assign(r, r.CurrentNode())
	case r.IsBundlePrimitive() && p.staysWithContainer(r):
		p.assign(r, r.Replica().Node())
	default:
		p.assign(r, p.bestNode(r, cmp.Or(preferred, roomiest)))
	}
}

// evaluate completes a primitive's scores with its colocations, its target role and the nodes' capacity. If no
// node has room for the primitive and all that must run with it, evaluate returns the node with the most room.
func (p *Placement) evaluate(r *resource, sheet *score.Sheet) (roomiest *state.Node) {
	p.applyColocations(r, sheet)
	switch {
	case r.next == cib.RoleStopped && r.TargetRole() == cib.RoleStopped:
		sheet.BanEverywhere(state.ByOption("target-role=Stopped"))
	case r.next == cib.RoleStopped:
		sheet.BanEverywhere(state.ByFailure(p.Reason(r.Resource)))
	case !r.Managed():
	case p.options.StopAll:
		sheet.BanEverywhere(state.ByOption("stop-all-resources=true"))
	default:
		return p.applyCapacity(r, sheet)
	}
	return nil
}

// assign puts a primitive on a node, or nowhere if n is nil.
func (p *Placement) assign(r *resource, n *state.Node) {
	if r.next > r.Role() && p.cluster.QuorumPolicy() == cib.QuorumFreeze {
		r.next = r.Role()
	}
	r.target, r.progress = n, decided
	if n == nil {
		r.next = cib.RoleStopped
	} else {
		p.node(n).load++
		p.node(n).free.take(p.demand(r.Resource))
	}
	if r.next == cib.RoleUnknown && !r.Promotable() {
		r.next = cib.RoleStarted
	}
	if r.IsConnection() {
		p.followConnection(r)
	}
}

// isOpen reports whether a resource could be placed on an entry's node.
func (p *Placement) isOpen(e score.Entry) bool { return e.Score >= 0 && p.nodes[e.Node].usable }

// anyOpen reports whether a table leaves a node to choose.
func (p *Placement) anyOpen(table score.Table) bool { return slices.ContainsFunc(table, p.isOpen) }

// countOpen counts the nodes that a table leaves to choose from.
func (p *Placement) countOpen(table score.Table) (count int) {
	for _, e := range table {
		if p.isOpen(e) {
			count++
		}
	}
	return count
}

// trueFirst compares two conditions for a sort in which those that meet the condition go first.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
