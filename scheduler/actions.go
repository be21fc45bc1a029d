package scheduler

import (
	"slices"

	"systole/cib"
)

// listActions adds the steps that take each resource from its role to its next.
func (c *cluster) listActions() {
	for _, top := range c.tops {
		c.listResource(top)
	}
	c.listChores()
}

func (c *cluster) listResource(r *resource) {
	for _, child := range r.children {
		c.listResource(child)
	}
	switch r.Kind {
	case cib.KindPrimitive:
		c.listPrimitive(r)
	case cib.KindGroup:
		c.listGroup(r)
	case cib.KindClone:
		c.listClone(r)
	case cib.KindBundle:
		c.listBundle(r)
	}
}

// run adds a step that runs a resource's agent, and sees whether it could.
func (c *cluster) run(r *resource, task cib.Task, n *node, needed bool) *step {
	s := c.add(cib.ActionRun, task, r, n)
	s.needed = needed && n != nil && (r.managed || task == cib.TaskMonitor)
	rising := task == cib.TaskStart || task == cib.TaskPromote
	switch {
	case n == nil:
		s.impossible = true
	case !n.online && (n.kind != Guest || n.reset):
		s.impossible, s.reason = true, n.name+" is offline"
	case n.pending:
		s.impossible, s.reason = true, n.name+" is still joining"
	case rising && r.requires >= requiresQuorum && c.haltedByQuorum(r):
		s.impossible, s.reason = true, "the cluster has no quorum"
	}
	return s
}

func (c *cluster) haltedByQuorum(r *resource) bool {
	switch c.noQuorum {
	case cib.QuorumIgnore:
		return false
	case cib.QuorumFreeze:
		return len(r.active) == 0 || r.next > r.role
	case cib.QuorumDemote:
		return r.role < cib.RoleUnpromoted
	default:
		return true
	}
}

func (c *cluster) addTo(r *resource, p change, n *node, needed bool) *step {
	s := c.run(r, p.task(), n, needed)
	phase := &r.phases[p]
	phase.steps = append(phase.steps, s)
	phase.ends = phase.steps
	return s
}

func (c *cluster) listPrimitive(r *resource) {
	if r.next == cib.RoleUnknown {
		r.next = max(r.role, cib.RoleStarted)
	}
	current := r.current()
	moving := current != nil && r.target != nil && current != r.target
	resuming := r.partial != nil && r.partial.target == r.target && len(r.active) == 2 && r.mayMigrate()
	crowded := r.activeCount() > 1 && !resuming
	if crowded {
		r.because("it is active on several nodes")
	}
	// A failure that calls for no stop calls for a demotion.
	repromote := r.failed && !r.mustStop && r.role == cib.RolePromoted && r.next == cib.RolePromoted
	interrupt := moving || crowded || r.failed && r.mustStop || r.restart || r.blocked
	stop := interrupt || r.next == cib.RoleStopped
	// With stop_unexpected, the copy that is in the right place goes on running.
	spared := crowded && r.multipleActive == recoverStopUnexpected && slices.Contains(r.active, r.target) &&
		r.next > cib.RoleStopped && !r.failedOn(r.target)

	for _, n := range r.active {
		if r.role == cib.RolePromoted {
			c.addTo(r, demoting, n, stop || repromote || r.next < cib.RolePromoted).implied = spared && n == r.target
		}
		// After a failed migration it may be active without being started, which a start mends.
		if n != r.target || !resuming && r.role > cib.RoleStopped {
			s := c.addTo(r, stopping, n, stop)
			s.implied = spared && n == r.target
			if !r.managed {
				s.impossible, s.reason = true, "it is not managed"
			}
		}
	}
	target := r.target
	if r.next == cib.RoleStopped {
		target = nil
	}
	start := c.addTo(r, starting, target, interrupt || r.role == cib.RoleStopped)
	start.implied = spared
	if r.blocked && r.mustStop {
		start.impossible, start.reason = true, r.reason // Nothing may count on it.
	}
	start.shown = r.startPending && !stop
	if r.next == cib.RolePromoted {
		promote := c.addTo(r, promoting, target, interrupt || repromote || r.role < cib.RolePromoted)
		promote.implied = spared && r.role == cib.RolePromoted
	}
	for _, n := range r.dangling {
		if slices.Contains(r.active, n) {
			continue
		}
		stray := c.run(r, cib.TaskStop, n, true)
		stray.reason = "a migration left it behind"
		r.strays = append(r.strays, stray)
		c.order(stray, start, plain)
	}
	c.orderLifecycle(r)
	if resuming || moving && !crowded && r.partial == nil && r.mayMigrate() {
		c.listMigration(r, resuming)
	}
	c.listMonitors(r)
}

func (r *resource) failedOn(n *node) bool {
	rec := r.record(n)
	return rec == nil || len(rec.failures) > 0
}

// activeCount counts the nodes where r is active. What needs no fencing is taken
// to have gone with a node that is lost.
func (r *resource) activeCount() int {
	count := 0
	for _, n := range r.active {
		if r.requires >= requiresFencing || n.online && !n.unclean {
			count++
		}
	}
	return count
}

// orderLifecycle orders the steps of one primitive: demote, stop, start, promote.
func (c *cluster) orderLifecycle(r *resource) {
	steps := func(p change) []*step { return r.phases[p].steps }
	c.orderEach(steps(stopping), steps(starting), plain)
	c.orderEach(steps(demoting), steps(stopping), plain)
	c.orderEach(steps(demoting), steps(promoting), plain)
	c.orderEach(steps(starting), steps(promoting), gates)
	for _, n := range r.reloadOn {
		reload := c.run(r, cib.TaskReloadAgent, n, true)
		reload.reason = "its parameters have changed"
		r.reloads = append(r.reloads, reload)
	}
	c.orderEach(r.reloads, steps(demoting), plain)
	c.orderEach(r.reloads, steps(stopping), plain)
}

// frame gives a group, a clone or a bundle the markers that begin and end a
// change of its members.
func (c *cluster) frame(r *resource, p change, members []*resource, link effect) (begin, end *step) {
	begin, end = c.marker(r, p.task()), c.marker(r, p.doneLabel())
	for _, member := range members {
		begin.parts = append(begin.parts, member.phases[p].steps...)
		end.parts = append(end.parts, member.phases[p].ends...)
		if p == stopping {
			c.awaitProbes(member, end, false)
		}
	}
	for _, part := range begin.parts {
		c.order(begin, part, link)
	}
	for _, part := range end.parts {
		c.order(part, end, link)
	}
	c.order(begin, end, plain)
	r.phases[p] = phase{steps: []*step{begin}, ends: []*step{end}}
	return begin, end
}

// changes lists the changes of role that r can undergo.
func (r *resource) changes() []change {
	all := []change{starting, stopping, promoting, demoting}
	if r.promotable {
		return all
	}
	return all[:2]
}

// orderPhases has a collective finish each change before it begins the next.
func (c *cluster) orderPhases(r *resource) {
	sequence := []change{demoting, stopping, starting, promoting}
	for i, earlier := range sequence {
		for _, later := range sequence[i+1:] {
			c.orderEach(r.phases[earlier].ends, r.phases[later].steps, plain)
			if notice := r.phases[later].notice; notice != nil {
				c.orderEach(r.phases[earlier].ends, []*step{notice.before}, plain)
			}
		}
	}
}

func (c *cluster) listGroup(group *resource) {
	for _, p := range group.changes() {
		_, end := c.frame(group, p, group.children, sums)
		// A group is up only when all of it is.
		end.least = len(end.parts)
		if p == promoting && len(end.parts) < len(group.children) {
			end.impossible = true
		}
		if p.rising() && len(group.children) > 0 && !slices.ContainsFunc(end.parts, func(s *step) bool { return s.node != nil }) {
			group.phases[p].steps[0].impossible = true
		}
	}
	c.orderPhases(group)
	var lastActive *resource
	for i, member := range group.children {
		if i == 0 || !group.ordered {
			if len(member.active) > 0 {
				lastActive = member
			}
			continue
		}
		previous := group.children[i-1]
		c.orderResources(previous, starting, member, starting, gates|wakes)
		c.orderResources(member, stopping, previous, stopping, holds|gatesChange)
		if group.promotable {
			c.orderResources(previous, promoting, member, promoting, gates|wakes)
			c.orderResources(member, demoting, previous, demoting, plain)
		}
		if len(member.active) == 0 {
			continue
		}
		if len(previous.active) == 0 {
			// It runs ahead of its turn, so it makes way for those before it.
			c.orderResources(member, stopping, previous, starting, gatesChange)
			if lastActive != nil {
				c.orderResources(member, stopping, lastActive, stopping, plain)
			}
		}
		lastActive = member
	}
}

func (c *cluster) listClone(clone *resource) {
	for _, p := range clone.changes() {
		begin, end := c.frame(clone, p, clone.children, sums)
		anyOf(p, begin, end)
		if clone.notify {
			c.addNotice(clone, p)
		}
	}
	c.orderPhases(clone)
}

// anyOf has a change count as possible as long as it is for one instance.
func anyOf(p change, markers ...*step) {
	for _, marker := range markers {
		if p.rising() || len(marker.parts) > 0 {
			marker.least = 1
		}
	}
}

// listBundle frames a bundle's changes. To other resources, it starts and stops
// with its containers, and is promoted and demoted with what is in them.
func (c *cluster) listBundle(bundle *resource) {
	inner := bundle.innerClone()
	for _, p := range bundle.changes() {
		members := bundle.copies()
		if p == promoting || p == demoting {
			members = inner.children
		}
		begin, end := c.frame(bundle, p, members, sums)
		anyOf(p, begin, end)
		if inner != nil {
			c.order(begin, inner.phases[p].steps[0], shows)
			c.order(inner.phases[p].ends[0], end, shows)
		}
	}
	c.orderPhases(bundle)
	for _, rep := range bundle.replicas {
		if rep.address != nil {
			c.orderResources(rep.address, starting, rep.container, starting, gates)
			c.orderResources(rep.container, stopping, rep.address, stopping, holds)
		}
	}
}

// TaskUnlock marks an ActionForget for a node that is down, whose shutdown lock
// has ended. Only the cluster's copy of the history is there to be erased.
const TaskUnlock cib.Task = "unlock"

const taskDelete cib.Task = "delete"

// chore is an action on a resource's history.
type chore struct {
	kind   cib.ActionKind
	r      *resource
	node   *node
	reason string
	step   *step
}

func (c *cluster) housekeeping(kind cib.ActionKind, r *resource, n *node, reason string) {
	for _, known := range r.chores {
		if known.kind == kind && known.node == n {
			return
		}
	}
	added := &chore{kind: kind, r: r, node: n, reason: reason}
	r.chores, c.chores = append(r.chores, added), append(c.chores, added)
}

func (c *cluster) listChores() {
	for _, chore := range c.chores {
		r, n := chore.r, chore.node
		s := c.add(chore.kind, "", r, n)
		s.needed, s.reason, chore.step = true, chore.reason, s
		if chore.kind == cib.ActionForget {
			if s.task = taskDelete; !n.online {
				s.task = TaskUnlock
			}
			for _, stop := range r.phases[stopping].steps {
				if stop.node == n || stop.node.online {
					c.order(stop, s, gates)
				} else {
					c.order(stop, s, plain)
				}
			}
			if n.online {
				c.orderEach([]*step{s}, r.phases[starting].steps, plain)
			}
			if r.anonymous() {
				c.orderEach(r.clone().phases[stopping].ends, []*step{s}, yielding)
			}
			continue
		}
		s.task, s.impossible = "clear_failcount", !n.online && !n.isRemote() || n.unclean
		if r.orphan {
			c.orderEach([]*step{s}, r.phases[stopping].steps, plain)
		}
		if r.guest != nil {
			c.orderEach([]*step{s}, r.phases[starting].steps, plain)
		}
	}
}
