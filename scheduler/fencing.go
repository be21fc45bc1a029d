package scheduler

import (
	"cmp"
	"slices"
	"strconv"

	"systole/cib"
)

// listFencing fences the unclean nodes, and lets go those that are shutting down.
func (c *cluster) listFencing() {
	c.condemnUnreachable()
	var fences, departures []*step
	idle := len(c.tops) > 0 && !slices.ContainsFunc(c.tops, func(r *resource) bool { return r.any(isManaged) })
	for _, n := range c.nodes {
		switch {
		case n.kind == Guest:
		case n.unclean && c.canFence(n) && idle:
			// Fencing would free nothing to be recovered, and the admin may be at work on the node.
			c.problem("%s will be fenced (%s) once any resource is managed.", n.name, n.fenceReason)
		case n.unclean && c.canFence(n):
			fences = append(fences, c.fence(n))
		case n.unclean:
			c.problem("%s must be fenced (%s), but cannot be: %s.", n.name, n.fenceReason, c.whyNoFencing())
		case n.kind == Controller && n.online && n.shutdown:
			departures = append(departures, c.depart(n))
		}
	}
	for _, n := range c.nodes {
		if n.kind == Guest && n.reset && c.canFence(n) {
			c.fenceGuest(n)
		}
	}
	c.orderFences(fences, departures)
	c.orderRecovery()
	c.listUnfencing()
	for _, chore := range c.chores {
		// Clearing the failure lets the node be dialled again, so it is fenced first.
		if chore.kind == cib.ActionClearFailures && chore.r.guest != nil && chore.r.reconnect > 0 {
			c.order(chore.r.guest.fence, chore.step, plain)
		}
	}
}

// lacksFenceDevice is like needsFenceDevice, but a removed device counts until it is forgotten.
func (c *cluster) lacksFenceDevice() bool { return c.needsFenceDevice() && !c.removedDevice }

func (c *cluster) needsFenceDevice() bool {
	return c.options.Fencing && len(c.devices) == 0 && !c.options.HaveWatchdog && c.options.WatchdogTimeout == 0
}

func (c *cluster) checkFencing() {
	if c.needsFenceDevice() && len(c.tops) > 0 {
		c.problem("Nothing can start: fencing is enabled, but there is no fence device. Add one, or set fencing-enabled=false.")
	}
}

func (c *cluster) whyNoFencing() string {
	switch {
	case !c.options.Fencing:
		return "fencing is disabled"
	case c.lacksFenceDevice():
		return "there is no fence device"
	}
	return "the cluster has no quorum"
}

func (c *cluster) fence(n *node) *step {
	n.fence = c.add(cib.ActionFence, c.options.FenceAction, nil, n)
	n.fence.needed, n.fence.reason = true, n.fenceReason
	n.fence.extra = c.deviceDigests(n)
	if delay := c.priorityDelay(n); delay > 0 {
		n.fence.extra = n.fence.extra.Fill(nonEmpty("priority_fencing_delay", strconv.Itoa(delay)))
	}
	return n.fence
}

// priorityDelay gives the seconds by which the fencing of a lost node waits if it
// ran the most important resources, so that it wins a race to fence.
func (c *cluster) priorityDelay(target *node) int {
	if c.options.PriorityFencingDelay <= 0 || target.kind != Controller || target.online {
		return 0
	}
	var priorities []int
	online := 0
	for _, n := range c.nodes {
		if n.kind == Controller {
			priorities = append(priorities, n.priority())
			if n.online {
				online++
			}
		}
	}
	highest := slices.Max(priorities)
	if online > len(priorities)/2 || highest == slices.Min(priorities) || target.priority() < highest {
		return 0
	}
	return int(c.options.PriorityFencingDelay.Seconds())
}

// priority sums the priorities of what runs on a node, and in its guests. A
// promoted instance counts one more.
func (n *node) priority() int {
	sum := 0
	for _, r := range n.running {
		if sum += int(r.priority); r.priority != 0 && r.role == cib.RolePromoted {
			sum++
		}
		for _, launched := range r.launched {
			if launched.guest != nil {
				sum += launched.guest.priority()
			}
		}
	}
	return sum
}

// TaskGuestFenced labels the milestone at which the guest Action.Node is known to
// be down, because its container has stopped or its host was fenced.
const TaskGuestFenced cib.Task = "guest-fenced"

// fenceGuest marks the moment at which a guest is known to be down.
func (c *cluster) fenceGuest(n *node) {
	n.fence = c.marker(nil, TaskGuestFenced)
	n.fence.node, n.fence.needed, n.fence.reason = n, true, cmp.Or(n.fenceReason, "its container has failed or is lost")
	container := n.container()
	stops := container.phases[stopping].steps
	if host := n.host(); host != nil && host.fence != nil && !host.online {
		stops = []*step{host.fence}
	} else if len(stops) == 0 {
		stops = n.connection.phases[stopping].steps
	}
	c.orderEach(stops, []*step{n.fence}, gates)
}

func (c *cluster) depart(n *node) *step {
	s := c.add(cib.ActionDepart, "shutdown", nil, n)
	s.needed, s.reason = true, "it is shutting down"
	for _, r := range n.running {
		if n.maintenance || r.maintenance || !r.managed && !r.blocked {
			continue
		}
		for _, stop := range r.phases[stopping].steps {
			if stop.node == n {
				stop.needed = true
				c.order(stop, s, gates)
			}
		}
	}
	for r := range c.primitives() {
		c.awaitProbes(r, s, true)
		for _, stray := range r.strays {
			if stray.node == n {
				c.order(stray, s, gates)
			}
		}
	}
	return s
}

// orderFences fences the elected node last, since that ends the plan, and the
// others one at a time unless concurrent-fencing allows more.
func (c *cluster) orderFences(fences, departures []*step) {
	var previous *step
	last := c.elected
	if c.status.Succession {
		last = nil
	}
	for _, fence := range fences {
		if fence.node == last {
			c.orderEach(fences, []*step{fence}, plain)
		} else if !c.options.ConcurrentFencing {
			c.order(previous, fence, plain)
			previous = fence
		}
	}
	if i := slices.IndexFunc(departures, func(s *step) bool { return s.node == last }); i >= 0 {
		// Its departure ends the plan too, so it waits for the others and for all fencing.
		c.orderEach(slices.Concat(departures, fences), departures[i:i+1], plain)
	}
}

// orderRecovery takes what ran on a fenced node as stopped by the fencing, and
// holds back what could still be running there until then.
func (c *cluster) orderRecovery() {
	for _, kind := range []NodeKind{Controller, Remote, Guest} {
		// One marker stands for all fences of a kind, since a storm can fence hundreds.
		all := c.marker(nil, "fenced")
		var fenced []*node
		for _, n := range c.nodes {
			if n.kind == kind && n.fence != nil {
				fenced, all.needed = append(fenced, n), true
				c.order(n.fence, all, plain)
			}
		}
		if len(fenced) == 0 {
			continue
		}
		for r := range c.primitives() {
			c.implyStops(r, kind)
			c.awaitFences(r, fenced, all)
		}
	}
}

// arrivals lists the steps that make a resource active, or promoted, on a node.
func (r *resource) arrivals() []*step {
	steps := slices.Concat(r.phases[starting].steps, r.phases[promoting].steps)
	if r.migration != nil {
		steps = append(steps, r.migration.first())
	}
	return steps
}

// awaitFences holds a resource back until some nodes are fenced. One that needs
// only quorum waits just for those where it could be, and that have not said.
func (c *cluster) awaitFences(r *resource, fenced []*node, all *step) {
	link := plain
	if fenced[0].kind == Guest {
		link = yielding // Stopping a guest's container can depend on a start.
	}
	cleared := func(n *node) bool {
		return !c.considered(r, n) || r.knownOn(n) && (!r.anonymous() || r.parent.Kind != cib.KindGroup || r.record(n) != nil)
	}
	switch {
	case r.requires >= requiresFencing:
		c.orderEach([]*step{all}, r.arrivals(), link)
	case r.requires == requiresNothing:
	case !slices.ContainsFunc(fenced, cleared):
		c.orderEach([]*step{all}, r.phases[starting].steps, link)
	default:
		for _, n := range fenced {
			if !cleared(n) {
				c.orderEach([]*step{n.fence}, r.phases[starting].steps, link)
			}
		}
	}
}

// considered reports whether a node is among those that a resource is scored
// for, even if it is then ruled out.
func (c *cluster) considered(r *resource, n *node) bool {
	r = r.model()
	return r.scores.has(n) || c.options.Symmetric && r.controllersOnly && (n.replica == nil || n.config != nil)
}

// implyStops has fencing take the place of a resource's stops on fenced nodes of one kind.
func (c *cluster) implyStops(r *resource, kind NodeKind) {
	for _, s := range slices.Concat(r.phases[stopping].steps, r.phases[demoting].steps, r.strays) {
		n := s.node
		if n.fence == nil || n.kind != kind {
			continue
		}
		s.implied, s.impossible, s.reason = true, false, n.name+" is fenced"
		link := gates
		if n.kind == Guest {
			// Constraints may have the container stop after the resource. Then the stop
			// comes first, in name only, and what counts is that the start waits.
			link |= yielding
			c.orderEach([]*step{n.fence}, r.arrivals(), gates)
		}
		switch {
		case n.replica != nil:
			// A bundle's container always stops after what is in it.
			clone := r.clone()
			if clone == nil {
				continue
			}
			c.orderEach([]*step{n.fence}, clone.phases[stopping].steps, yielding)
			if clone.notify {
				c.order(n.fence, clone.phases[stopping].notice.after, yielding)
			}
		case r.requires >= requiresFencing || n.kind == Guest:
			c.order(n.fence, s, link)
			if slices.Contains(r.strays, s) {
				// The source of a migration is dealt with before its target is.
				c.orderEach([]*step{n.fence}, r.phases[stopping].steps, yielding)
			}
			if s.task == cib.TaskStop && r.parent != nil && r.replica == nil {
				c.orderEach([]*step{n.fence}, r.top().phases[stopping].steps, link&yielding)
			}
		}
	}
}
