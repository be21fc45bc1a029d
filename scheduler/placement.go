package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

type progress uint8

const (
	undecided progress = iota
	deciding
	decided
)

// placement is where a resource should run, and what that rests on.
type placement struct {
	scores  scores
	credits []credit
	// apart are the scores that set an instance apart, and drawn is true once they are applied.
	apart []credit
	drawn bool
	// follows are the colocations that name it as dependent, followers as primary.
	follows, followers []*colocation
	progress           progress
	merging            bool
	// target is the node that a primitive should run on, or nil.
	target *node

	// exclusive confines it, and its probes, to the nodes of certain constraints.
	exclusive, controllersOnly bool
	unprobed, thresholdReached nodeSet

	// promotionLocations are a clone's location constraints for the promoted role.
	promotionLocations []location
	promotionBan       *Cause
	// promotionScore ranks an instance for promotion; a negative one rules it out.
	promotionScore   cib.Score
	promotionCredits []credit
	// promise is the best promotion score that an instance has on any node.
	promise cib.Score
}

func (r *resource) decided() bool { return r.progress == decided }

// location returns the node that a primitive or a group is placed on.
func (r *resource) location() *node {
	for member := range r.primitives() {
		if member.target != nil {
			return member.target
		}
	}
	return nil
}

// nextRole is the role that r is planned to have; for a group, the highest of its members'.
func (r *resource) nextRole() cib.Role {
	role := cib.RoleUnknown
	for member := range r.primitives() {
		role = max(role, member.next)
	}
	return role
}

// place chooses a node and a role for every resource.
func (c *cluster) place() {
	c.checkFencing()
	order := c.tops
	if c.options.Strategy != cib.StrategyDefault {
		c.readCapacities()
		order = c.byNeed()
	}
	// Connections go first, since they decide which remote nodes there are.
	for _, r := range order {
		if r.guest != nil {
			c.placeResource(r, r.destination())
		}
	}
	for _, r := range order {
		c.placeResource(r, nil)
	}
}

// destination returns the target of a migration that is under way, or nil.
func (r *resource) destination() *node {
	if r.partial == nil {
		return nil
	}
	return r.partial.target
}

// placeResource places r, and first all that it follows. It takes the preferred
// node if none is better.
func (c *cluster) placeResource(r *resource, preferred *node) {
	if r.parent != nil && r.parent.progress == undecided {
		c.placeResource(r.parent, preferred)
	}
	if r.progress != undecided {
		return
	}
	r.progress = deciding
	switch r.Kind {
	case cib.KindPrimitive:
		c.placePrimitive(r, preferred)
	case cib.KindGroup:
		for _, member := range r.children {
			c.placeResource(member, preferred)
		}
	case cib.KindClone:
		c.placeClone(r)
	case cib.KindBundle:
		c.placeBundle(r)
	}
	r.progress = decided
	// A later member of a group passes on to the earlier ones where it has to be.
	for _, l := range r.followers {
		if d := l.dependent; l.score >= cib.Infinity && d.parent != nil && d.parent != r.parent && d.parent.Kind == cib.KindGroup && d.progress == undecided {
			c.follow(d, l)
		}
	}
}

// weigh applies a primitive's colocations to its scores.
func (c *cluster) weigh(r *resource) {
	primaries, dependents := r.primaries(), r.dependents()
	// What must hold is applied first, so that no preference can get in its way.
	for _, mandatory := range []bool{true, false} {
		for _, l := range primaries {
			if l.mandatory() == mandatory {
				c.placeResource(l.primary, nil)
				c.follow(r, l)
			}
		}
		for _, l := range dependents {
			if l.mandatory() == mandatory && l.sways(r) {
				c.heed(r, l)
			}
		}
	}
}

func (c *cluster) placePrimitive(r *resource, preferred *node) {
	c.weigh(r)
	switch {
	case r.next == cib.RoleStopped:
		c.banAll(r, nil, r.stopCause())
	case r.next > r.role && c.noQuorum == cib.QuorumFreeze:
		r.next = r.role
	}
	if c.lacksFenceDevice() {
		r.managed = false
	}
	switch {
	case !r.managed:
		r.next = r.role
		c.assign(r, r.current())
	case c.options.StopAll:
		c.banAll(r, nil, Cause{CauseOption, "stop-all-resources=true"})
		c.assign(r, nil)
	case r.replica != nil && r == r.replica.inner && r.scores.of(r.replica.node) >= 0 && !r.replica.node.standby:
		// It has only the one node, and stands or falls with its container.
		c.assign(r, r.replica.node)
	default:
		c.assign(r, c.choose(r, c.reserveCapacity(r, preferred)))
	}
	if r.guest != nil {
		r.guest.expectConnection()
	}
}

func (r *resource) stopCause() Cause {
	if r.roleLimit == cib.RoleStopped {
		return Cause{CauseOption, "target-role=Stopped"}
	}
	return Cause{CauseFailure, r.reason}
}

// expectConnection brings a remote node up or down, as its connection is planned.
func (n *node) expectConnection() {
	if n.connection.target == nil || n.connection.next == cib.RoleStopped {
		n.shutdown = true
		return
	}
	n.online = true
	if n.unseen {
		n.unclean, n.reset = false, false
	}
}

// choose picks the best node for a primitive, or nil if it may run on none.
func (c *cluster) choose(r *resource, preferred *node) *node {
	var best *node
	var bestScore cib.Score
	current := r.current()
	for _, e := range r.scores {
		if e.score < bestScore {
			continue
		}
		n := c.nodes[e.node]
		if n.usable() && (best == nil || e.score > bestScore || c.compareNodes(n, best, current) < 0) {
			best, bestScore = n, e.score
		}
	}
	switch {
	case best == nil:
	case preferred != nil && preferred.usable() && r.scores.of(preferred) == bestScore:
		return preferred
	case bestScore > 0 && current != nil && current.usable() && r.scores.of(current) == bestScore && (r.instance < 0 || !r.unique):
		// Unique instances are left free to spread out again, and so is what no
		// score draws to any node.
		return current
	}
	return best
}

// compareNodes breaks a tie between nodes of equal score, the better first.
func (c *cluster) compareNodes(a, b, current *node) int {
	order := 0
	if c.options.Strategy == cib.StrategyBalanced {
		order = b.free.compare(a.free)
	}
	if order == 0 && c.options.Strategy != cib.StrategyMinimal {
		order = cmp.Or(cmp.Compare(a.load, b.load), trueFirst(a == current, b == current))
	}
	if order != 0 {
		return order
	}
	return cmp.Compare(a.name, b.name)
}

// assign puts a primitive on a node, or nowhere.
func (c *cluster) assign(r *resource, n *node) {
	r.target, r.progress = n, decided
	switch {
	case n == nil:
		r.next = cib.RoleStopped
		return
	case r.next == cib.RoleUnknown && !r.promotable:
		r.next = cib.RoleStarted
	}
	n.load++
	n.free.take(c.demand(r))
}

// unassign undoes the placement of a primitive.
func (c *cluster) unassign(r *resource) {
	if n := r.target; n != nil {
		n.load--
		n.free.give(c.demand(r))
	}
	r.target = nil
}

func (c *cluster) placeClone(clone *resource) {
	for _, l := range clone.primaries() {
		c.placeResource(l.primary, nil)
	}
	c.spread(clone, clone.instances, clone.perNode)
	if clone.promotable {
		c.promote(clone)
	}
}

// placeBundle places the containers, and then all that goes with each.
func (c *cluster) placeBundle(bundle *resource) {
	for _, l := range bundle.primaries() {
		c.placeResource(l.primary, nil)
	}
	c.spread(bundle, len(bundle.replicas), bundle.Bundle.ReplicasPerHost)
	for _, rep := range bundle.replicas {
		if rep.address != nil {
			c.placeResource(rep.address, nil)
		}
		if rep.connection == nil {
			continue
		}
		if host := rep.container.target; host != nil && host.connection != nil {
			// A controller reaches a container on a remote node by way of that node.
			colocate(&colocation{id: bundle.id, dependent: rep.connection, primary: host.connection, score: cib.Infinity})
		}
		c.placeResource(rep.connection, nil)
	}
	if inner := bundle.innerClone(); inner != nil {
		inner.progress = deciding
		for _, instance := range inner.children {
			c.placeResource(instance, nil)
		}
		if inner.promotable {
			c.promote(inner)
		}
		inner.progress = decided
	}
}

// byNeed orders the resources for a cluster of limited capacity: those of higher
// priority first, then those that most want to stay, then those that most want a node.
func (c *cluster) byNeed() []*resource {
	type need struct {
		r      *resource
		scores scores
	}
	needs := make([]need, len(c.tops))
	for i, r := range c.tops {
		needs[i] = need{r, c.wishes(r)}
	}
	score := func(n need, on *node) cib.Score {
		switch {
		case on == nil:
			return -cib.Infinity
		case !on.usable():
			return min(0, n.scores.of(on)) // A node that is out of use draws nothing, but its bans still count.
		}
		return n.scores.of(on)
	}
	slices.SortStableFunc(needs, func(a, b need) int {
		order := cmp.Or(cmp.Compare(b.r.priority, a.r.priority), cmp.Compare(score(b, b.r.current()), score(a, a.r.current())))
		for i := 0; order == 0 && i < len(c.nodes); i++ {
			order = cmp.Compare(score(b, c.nodes[i]), score(a, c.nodes[i]))
		}
		return order
	})
	order := make([]*resource, len(needs))
	for i, n := range needs {
		order[i] = n.r
	}
	return order
}

// wishes gives a resource's scores together with those of all that it follows.
func (c *cluster) wishes(r *resource) scores {
	if r.Kind == cib.KindGroup && len(r.children) > 0 {
		r = r.spokesman(true)
	}
	table := slices.Clone(r.scores)
	c.mergePartners(table, r, 1, listening{placing: r, upward: true})
	return table
}
