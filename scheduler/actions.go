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
