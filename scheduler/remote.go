package scheduler

import "systole/cib"

// reach is what becomes of a remote node's connection in this plan.
type reach uint8

const (
	// reachAlive is a connection that is up.
	reachAlive reach = iota
	// reachComing is one that is not up, but will be.
	reachComing
	// reachClosing is one that is stopped cleanly.
	reachClosing
	// reachLost is one that has failed and cannot be started anywhere.
	reachLost
)

func (c *cluster) reach(n *node) reach {
	connection := n.connection
	host := connection.current()
	hostLost := host != nil && (host.unclean || !host.online)
	switch {
	case connection.next != cib.RoleStopped && connection.target != nil:
		if host == nil || hostLost || connection.partial != nil && len(connection.active) > 1 {
			return reachComing
		}
		return reachAlive
	case host != nil && host.unclean:
		return reachLost
	case !connection.failed:
		return reachClosing
	case connection.reconnect > 0 && n.wasFenced:
		// The node was fenced, and waits out its reconnect_interval.
		return reachComing
	}
	return reachLost
}

// eachStep calls visit with each of a primitive's steps that runs on a node.
func (r *resource) eachStep(visit func(*step)) {
	lists := [...][]*step{
		r.phases[starting].steps, r.phases[stopping].steps, r.phases[promoting].steps, r.phases[demoting].steps,
		r.probes, r.monitors, r.reloads, r.strays, r.cancels,
	}
	for _, list := range lists {
		for _, s := range list {
			if s.node != nil {
				visit(s)
			}
		}
	}
	for _, chore := range r.chores {
		if chore.step.task == taskDelete {
			visit(chore.step)
		}
	}
	if m := r.migration; m != nil {
		if visit(m.from); m.to != nil {
			visit(m.to)
		}
	}
}

// condemnUnreachable fences the remote nodes on which something has to be stopped
// or checked, though their connection is lost.
func (c *cluster) condemnUnreachable() {
	for r := range c.primitives() {
		r.eachStep(func(s *step) {
			n := s.node
			if n.connection == nil {
				return
			}
			if container := n.container(); container != nil {
				if container.failed && s.task != cib.TaskMonitor {
					c.condemn(n, "its container has failed")
				}
			} else if (s.task == cib.TaskStop || s.task == cib.TaskMonitor && s.interval == 0) && c.reach(n) == reachLost {
				c.condemn(n, r.id+" may be active there, and its connection cannot be recovered")
			}
		})
	}
}

// orderRemotes orders what happens on remote and guest nodes with their connections.
func (c *cluster) orderRemotes() {
	for r := range c.primitives() {
		r.eachStep(func(s *step) {
			n := s.node
			if n.connection == nil {
				return
			}
			if s.task == cib.TaskStart && r.migration == nil {
				// It is not stopped where it runs until its destination can be reached.
				for _, stop := range r.phases[stopping].steps {
					if stop.node != n {
						c.orderEach(n.connection.phases[starting].steps, []*step{stop}, yielding)
					}
				}
			}
			switch {
			case s.implied && n.reset && (n.kind == Guest || c.reach(n) == reachComing || c.reach(n) == reachLost):
				// It is the fencing that takes this step, not the connection.
			case n.container() != nil:
				c.orderInGuest(s, n.connection, n.container())
			default:
				c.orderOnRemote(s, n.connection, c.reach(n))
			}
		})
	}
}

// leaving reports whether a step is ordered as a stop is. Each half of a migration is.
func (s *step) leaving() bool {
	return s.task == cib.TaskStop || s.task == cib.TaskMigrateTo || s.task == cib.TaskMigrateFrom
}

// awaitsConnection says how a step waits for the start of its node's connection. If
// that start has to wait for a probe, the connection that is up now will do for it.
func (s *step) awaitsConnection() effect {
	if s.task == cib.TaskMonitor && s.node.heard {
		return gates | yielding
	}
	return gates
}

// orderBeforeStop has a step use a connection before that closes.
func (c *cluster) orderBeforeStop(s *step, connection *resource) {
	for _, stop := range connection.phases[stopping].steps {
		if s.task == cib.TaskMigrateFrom {
			c.order(s, stop, yielding) // It may be waiting for a probe over the next connection.
		} else {
			c.order(s, stop, plain)
		}
		if s.task == cib.TaskStop {
			c.awaitProbes(s.r, stop, false)
		}
	}
	if m := connection.migration; m != nil && s.r.migration == nil && s.task == cib.TaskStop {
		c.order(s, m.first(), yielding)
		c.awaitProbes(s.r, m.first(), false)
	}
}

func (c *cluster) orderInGuest(s *step, connection, container *resource) {
	steps := []*step{s}
	switch {
	case s.task == cib.TaskMigrateFrom && !s.node.heard:
		c.orderEach(connection.phases[starting].steps, steps, gates)
	case s.task == cib.TaskStart || s.task == cib.TaskPromote:
		c.orderEach(container.phases[starting].steps, steps, gates|wakes)
		c.orderEach(connection.phases[starting].steps, steps, gates)
	case s.leaving() || s.task == cib.TaskDemote:
		if !container.failed {
			c.orderBeforeStop(s, connection)
		}
	case s.kind == cib.ActionForget:
		c.orderEach(connection.phases[starting].steps, steps, gates|yielding)
	case s.kind == cib.ActionCancel:
		c.orderEach(steps, connection.phases[stopping].steps, plain)
	case s.interval > 0:
		// A recurring operation ends with the connection that began it.
		c.orderEach(connection.phases[starting].steps, steps, gates|wakes)
	default:
		c.orderEach(connection.phases[starting].steps, steps, s.awaitsConnection())
	}
}

func (c *cluster) orderOnRemote(s *step, connection *resource, reach reach) {
	steps, starts, stops := []*step{s}, connection.phases[starting].steps, connection.phases[stopping].steps
	switch {
	case s.task == cib.TaskMigrateFrom && !s.node.heard:
		c.orderEach(starts, steps, gates)
	case s.kind != cib.ActionRun && connection.migration != nil:
		c.orderEach(starts, steps, yielding)
	case s.leaving() && reach != reachComing, s.kind != cib.ActionRun && reach != reachComing:
		c.orderBeforeStop(s, connection)
	case s.task == cib.TaskDemote && reach != reachComing:
	case s.interval > 0 && s.kind == cib.ActionRun:
		c.orderEach(starts, steps, gates|wakes)
	case s.task == cib.TaskMonitor && reach == reachClosing:
		c.orderEach(steps, stops, plain)
	default:
		c.orderEach(starts, steps, s.awaitsConnection())
	}
}
