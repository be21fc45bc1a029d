package scheduler

import (
	"slices"

	"systole/cib"
)

// current returns the operations that ran since the resource last started or
// stopped on a node. Where the start is no longer in the history, the last
// change of role stands for it.
func (rec *record) current() []*cib.Operation {
	from, started := 0, false
	for i, op := range rec.operations {
		switch {
		case op.Task == cib.TaskStart || op.Task == cib.TaskMigrateFrom:
			from, started = i, true
		case op.Task == cib.TaskStop && op.Outcome != cib.OutcomePending:
			// Even a stop that fails has ended the recurring operations.
			from, started = i+1, false
		case !started && (op.Task == cib.TaskPromote || op.Task == cib.TaskDemote):
			from = i
		}
	}
	return rec.operations[from:]
}

// recurring returns the recurring operations that a node is running for a
// resource, with or without those that have yet to give their first result.
func (rec *record) recurring(pending bool) []*cib.Operation {
	if rec == nil || !rec.node.heard {
		return nil
	}
	var running []*cib.Operation
	for _, op := range rec.current() {
		// The entry for the last failure stays when its operation is cancelled.
		if op.Interval > 0 && op.ID != cib.FailureSlot(rec.history.ID) && op.Outcome != cib.OutcomeCancelled && (pending || op.Outcome != cib.OutcomePending) {
			running = slices.DeleteFunc(running, func(earlier *cib.Operation) bool { return sameOperation(earlier, op) })
			running = append(running, op)
		}
	}
	return running
}

func sameOperation(a, b *cib.Operation) bool { return a.Task == b.Task && a.Interval == b.Interval }

func findOperation(operations []*cib.Operation, config *cib.OperationConfig) *cib.Operation {
	for _, op := range operations {
		if op.Task == config.Task && op.Interval == config.Interval {
			return op
		}
	}
	return nil
}

// recurs reports whether a configured operation is one that is kept running.
func (c *cluster) recurs(d *definition, config *cib.OperationConfig) bool {
	if config.Interval == 0 || !config.Enabled {
		return false
	}
	_, changesRole := changeOf(config.Task)
	for i := range d.Operations {
		if other := &d.Operations[i]; other != config && other.Task == config.Task && other.Interval == config.Interval {
			// A node tells operations apart by these two alone.
			c.problem("The %s of %s every %v is not run: it is configured twice.", config.Task, d.ID, config.Interval)
			return false
		}
	}
	return !changesRole &&
		config.Task != cib.TaskMigrateTo && config.Task != cib.TaskMigrateFrom && config.Task != cib.TaskReloadAgent
}

// listMonitors starts the recurring operations that suit a primitive's next role,
// and cancels the others.
func (c *cluster) listMonitors(r *resource) {
	c.cancelObsolete(r)
	if r.maintenance || r.blocked {
		return
	}
	for i := range r.Operations {
		config := &r.Operations[i]
		switch {
		case !c.recurs(r.definition, config):
		case config.Role == cib.RoleStopped:
			c.listStoppedMonitor(r, config)
		case r.target != nil && r.next != cib.RoleStopped && !r.target.maintenance:
			c.listMonitor(r, config)
		}
	}
}

func (c *cluster) listMonitor(r *resource, config *cib.OperationConfig) {
	rec := r.record(r.target)
	running := findOperation(rec.recurring(false), config)
	roleChanges := slices.Concat(r.phases[demoting].steps, r.phases[promoting].steps)
	if config.Role != r.next && (config.Role != cib.RoleUnknown || r.next == cib.RolePromoted) {
		endsAnyway := running == nil || r.mustStop && r.next == cib.RolePromoted && findOperation(rec.failures, config) != nil ||
			r.restart && findOperation(rec.stale, config) != nil
		if !endsAnyway && (config.Role != cib.RolePromoted || running.Expect == cib.ExitPromoted) {
			cancel := c.cancel(r, running, r.target, "it does not suit the resource's next role")
			c.orderEach([]*step{cancel}, roleChanges, plain)
		}
		return
	}
	monitor := c.addMonitor(r, config, r.target, running == nil || findOperation(rec.stale, config) != nil)
	if r.next == cib.RolePromoted {
		monitor.expect = cib.ExitPromoted
	}
	c.orderEach(r.phases[starting].steps, []*step{monitor}, gates|wakes)
	c.orderEach(r.reloads, []*step{monitor}, wakes)
	c.orderEach(r.phases[promoting].steps, []*step{monitor}, gates)
	if r.next != cib.RolePromoted {
		c.orderEach(r.phases[demoting].steps, []*step{monitor}, gates)
	}
}

func (c *cluster) addMonitor(r *resource, config *cib.OperationConfig, n *node, needed bool) *step {
	monitor := c.run(r, config.Task, n, needed)
	monitor.interval, monitor.needed = config.Interval, needed && !n.unclean
	r.monitors = append(r.monitors, monitor)
	return monitor
}

// listStoppedMonitor watches for a resource on each node where it should not run.
func (c *cluster) listStoppedMonitor(r *resource, config *cib.OperationConfig) {
	if r.anonymous() {
		c.problem("The monitor of %s for the Stopped role is ignored: its clone is anonymous.", r.ID)
		return
	}
	for _, n := range c.nodes {
		rec := r.record(n)
		running := findOperation(rec.recurring(false), config)
		if n == r.target && r.next != cib.RoleStopped {
			if running != nil {
				c.orderEach([]*step{c.cancel(r, running, n, "the resource is to run here")}, r.phases[starting].steps, plain)
			}
			continue
		}
		if !n.online || n.unclean || n.maintenance || n.replica != nil {
			continue
		}
		monitor := c.addMonitor(r, config, n, running == nil || findOperation(rec.stale, config) != nil)
		monitor.expect = cib.ExitNotRunning
		for _, stop := range r.phases[stopping].steps {
			if stop.node == n {
				c.order(stop, monitor, gates|wakes)
			}
		}
	}
}

// cancelObsolete ends the recurring operations that are no longer configured,
// and all of them in maintenance.
func (c *cluster) cancelObsolete(r *resource) {
	for _, rec := range r.records {
		n := rec.node
		if !n.usable() && !n.maintenance || !slices.Contains(r.active, n) || r.orphan && !r.maintenance {
			continue
		}
		for _, op := range rec.recurring(true) {
			switch {
			case r.maintenance || n.maintenance:
				c.cancel(r, op, n, "the resource is in maintenance")
			case c.options.CancelRemovedActions && r.target != nil && (!r.blocked || !r.failed) && r.operation(op.Task, op.Interval) == nil:
				c.orderEach(r.phases[stopping].steps, []*step{c.cancel(r, op, n, "it is no longer configured")}, plain)
			}
		}
	}
}

func (c *cluster) cancel(r *resource, op *cib.Operation, n *node, reason string) *step {
	s := c.add(cib.ActionCancel, op.Task, r, n)
	s.interval, s.needed, s.reason = op.Interval, true, reason
	r.cancels = append(r.cancels, s)
	return s
}
