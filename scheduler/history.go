package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// condition is what history says of a resource.
type condition struct {
	// role is where it stands, and next where it should: RoleUnknown until decided.
	role, next cib.Role
	// active are the nodes where it is, or may be, active.
	active []*node
	// reported holds the nodes that have said what state it is in.
	reported nodeSet
	records  []*record

	failed bool
	// mayBePromoted is true if its demotion has failed, and no stop has succeeded since.
	mayBePromoted bool
	// blocked is true if it is left alone because it cannot safely be acted on.
	blocked bool
	// mustStop is true if it has to stop, even if it then starts in the same place.
	mustStop     bool
	startPending bool
	// restart is true if it has to stop and start again though it has not failed.
	restart bool
	// pending is the operation that is under way, if any.
	pending *cib.Operation
	// partial is a migration of which only the first half has run.
	partial *route
	// dangling are sources of finished migrations that have not yet been stopped.
	dangling []*node
	// migrationBroken is true if a migration failed, so that only a restart is safe.
	migrationBroken bool
	// bans are the nodes that failures rule out; a nil node stands for all.
	bans []ban
	// lock is the node that it must wait for, after that node's clean shutdown.
	lock *node
	// heldContainer is true for a connection whose container is no longer configured.
	heldContainer bool

	// alias is the name in an anonymous instance's history. Old ones have a number.
	alias string

	// The search for an anonymous clone's instances.
	instanceOn map[*node][]*resource
	firstIdle  int
}

type route struct{ source, target *node }

type ban struct {
	node  *node
	cause Cause
}

// record is the history of one resource on one node.
type record struct {
	node    *node
	history *cib.History
	// operations are in the order in which they ran.
	operations []*cib.Operation
	// failures are those that went wrong and have not expired.
	failures []*cib.Operation
	// stale are recurring operations that must be started afresh.
	stale []*cib.Operation
	// role is where the history leaves the resource on this node.
	role cib.Role
}

func (r *resource) record(n *node) *record {
	var found *record
	for _, rec := range r.records {
		// Old histories can have several entries for one anonymous instance.
		if rec.node == n && (found == nil || rec.role > found.role) {
			found = rec
		}
	}
	return found
}

// knownOn reports whether a node has said what state a primitive is in.
func (r *resource) knownOn(n *node) bool {
	if r.anonymous() {
		return r.known.has(n)
	}
	return r.reported.has(n)
}

// readHistory replays each node's history. A remote node's counts only once its
// connection is known to be up, and a connection may run on another remote.
func (c *cluster) readHistory() {
	waiting := c.nodesInStatusOrder()
	for progress := true; progress; {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(n *node) bool {
			ready := c.historyCounts(n)
			if ready {
				c.replayNode(n)
			}
			return ready
		})
		progress = len(waiting) < before
		waiting, c.late = append(waiting, c.late...), nil
	}
	for _, n := range waiting {
		// What an absent node last ran matters only if fencing can make sure of it.
		if c.options.Fencing {
			c.replayNode(n)
		}
	}
	c.recoverContainers()
	for _, n := range c.nodes {
		if n.isRemote() {
			c.readRemote(n)
		}
		n.heard = n.online
	}
}

// nodesInStatusOrder keeps the numbers of anonymous instances the same from plan to plan.
func (c *cluster) nodesInStatusOrder() []*node {
	byState := make(map[*cib.NodeState]*node, len(c.nodes))
	for _, n := range c.nodes {
		byState[n.state] = n
	}
	var nodes []*node
	for i := range c.status.Nodes {
		if n := byState[&c.status.Nodes[i]]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (c *cluster) historyCounts(n *node) bool {
	switch {
	case !n.isRemote():
		return n.online || c.options.Fencing || c.options.ShutdownLock
	case n.connection == nil:
		return false
	case n.container() != nil:
		return n.connection.role == cib.RoleStarted && n.container().role == cib.RoleStarted
	}
	return n.connection.role == cib.RoleStarted || c.options.ShutdownLock
}

func (c *cluster) replayNode(n *node) {
	if n.isRemote() {
		c.readRemote(n)
	}
	var orphans []*record
	for i := range n.state.Resources {
		history := &n.state.Resources[i]
		if len(history.Operations) == 0 && history.ShutdownLock == 0 {
			continue
		}
		r := c.owner(history, n)
		c.readLock(r, n, history)
		if r.anonymous() && len(r.active) == 0 {
			r.alias = history.ID
		}
		if len(history.Operations) == 0 {
			continue
		}
		if !r.orphan && history.Agent == r.Agent && onlyFoundStopped(history) {
			r.markKnown(n)
			continue
		}
		rec := &record{node: n, history: history, operations: inOrder(history.Operations)}
		r.records = append(r.records, rec)
		c.replay(r, rec)
		if r.orphan && history.Container != "" {
			orphans = append(orphans, rec)
		}
	}
	for _, rec := range orphans {
		c.adoptContainer(c.byName[rec.history.ID], c.byName[rec.history.Container])
	}
}

// onlyFoundStopped recognises most of a large status: one probe that found nothing.
func onlyFoundStopped(history *cib.History) bool {
	op := &history.Operations[0]
	return len(history.Operations) == 1 && op.IsProbe() && op.Outcome == cib.OutcomeDone &&
		op.Code == cib.ExitNotRunning && op.Expect == cib.ExitNotRunning
}

func (r *resource) markKnown(n *node) {
	if r.anonymous() {
		r.known.add(n)
	} else {
		r.reported.add(n)
	}
}

// inOrder sorts operations by when they ran. One that is pending has no call
// number yet, so it goes last, unless something has finished since it began.
func inOrder(operations []cib.Operation) []*cib.Operation {
	sorted := make([]*cib.Operation, len(operations))
	for i := range operations {
		sorted[i] = &operations[i]
	}
	slices.SortStableFunc(sorted, func(a, b *cib.Operation) int {
		if a.Call >= 0 && b.Call >= 0 {
			return cmp.Or(cmp.Compare(a.Call, b.Call), cmp.Compare(a.Changed, b.Changed))
		}
		if a.Changed == 0 || b.Changed == 0 {
			return cmp.Or(cmp.Compare(a.Transition, b.Transition), cmp.Compare(b.Call, a.Call))
		}
		return cmp.Or(cmp.Compare(a.Changed, b.Changed), cmp.Compare(b.Call, a.Call))
	})
	return sorted
}

// owner finds the resource that a history belongs to, making an orphan if there is none.
func (c *cluster) owner(history *cib.History, n *node) *resource {
	r := c.byName[history.ID]
	if r == nil {
		r = c.byName[baseName(history.ID)]
		if r != nil && !r.anonymous() {
			r = nil
		}
	}
	switch {
	case r == nil || !r.isPrimitive():
		return c.addOrphan(history)
	case r.anonymous() && r.replica != nil && n.replica != nil && n.replica.inner.definition == r.definition:
		return n.replica.inner
	case r.anonymous():
		return c.anonymousInstance(r, n)
	case r.instance >= 0 && r.id != history.ID:
		// The clone was anonymous when this ran.
		return c.addOrphan(history)
	}
	return r
}

// anonymousInstance picks the instance that stands for a node's copy of an
// anonymous clone: the one that is active there, or else one that is idle.
func (c *cluster) anonymousInstance(first *resource, n *node) *resource {
	clone := first.clone()
	member := func(instance *resource) *resource {
		if instance.isPrimitive() {
			return instance
		}
		return instance.children[slices.Index(instance.members, first.definition)]
	}
	if here := clone.instanceOn[n]; len(here) > 0 {
		for _, instance := range here {
			if r := member(instance); len(r.active) == 0 {
				return r
			}
		}
		return member(c.addOrphanInstance(clone))
	}
	for ; clone.firstIdle < len(clone.children); clone.firstIdle++ {
		if instance := clone.children[clone.firstIdle]; len(instance.active) == 0 && !instance.any(isBlocked) {
			// An instance that needs no fencing is given up with its node, and must
			// not keep the clone from starting another.
			if instance.requires < requiresFencing && (!n.online || n.unclean) && n.kind != Guest && !instance.orphan {
				break
			}
			return member(instance)
		}
	}
	return member(c.addOrphanInstance(clone))
}

func isBlocked(r *resource) bool { return r.blocked }

// markActive records that a resource is, or may be, active on a node.
func (c *cluster) markActive(r *resource, n *node) {
	if slices.Contains(r.active, n) {
		return
	}
	r.active = append(r.active, n)
	n.running = append(n.running, r)
	for inner, outer := r, r.parent; outer != nil; inner, outer = outer, outer.parent {
		if outer.Kind == cib.KindClone {
			if outer.instanceOn == nil {
				outer.instanceOn = map[*node][]*resource{}
			}
			if !slices.Contains(outer.instanceOn[n], inner) {
				outer.instanceOn[n] = append(outer.instanceOn[n], inner)
			}
		}
		if !outer.reported.has(n) {
			outer.reported.add(n)
			outer.active = append(outer.active, n)
		}
	}
	if n.maintenance {
		r.managed, r.maintenance = false, true
	}
	if len(r.active) > 1 && r.managed {
		r.recoverMultiple()
	}
}

// recoverMultiple applies the values of multiple-active that bear on placement.
func (r *resource) recoverMultiple() {
	switch r.multipleActive {
	case recoverStopOnly:
		r.bans = append(r.bans, ban{cause: Cause{CauseOption, "multiple-active=stop_only"}})
	case recoverBlock:
		whole := r
		if p := r.parent; p != nil && p.Kind != cib.KindClone && p.multipleActive == recoverBlock {
			whole = p
		}
		for member := range whole.primitives() {
			member.block("it is active on several nodes, and multiple-active is block")
		}
	default:
	}
}

func (r *resource) block(reason string) {
	r.managed, r.blocked, r.reason = false, true, reason
}
