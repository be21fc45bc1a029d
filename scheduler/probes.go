package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// listProbes asks each node about the resources that it has not reported on.
// Nothing starts until every node where it could be active has answered.
func (c *cluster) listProbes() {
	if !c.options.Probes {
		return
	}
	var nodes []*node
	for _, n := range c.nodes {
		switch {
		case !n.online && n.kind == Remote && n.connection != nil && c.reach(n) == reachLost:
			c.condemn(n, "its connection cannot be recovered")
		case n.probeable():
			nodes = append(nodes, n)
		}
	}
	for _, top := range c.tops {
		c.probeResource(top, nodes)
	}
}

func (n *node) probeable() bool { return n.online && !n.unclean && n.discovery && n.replica == nil }

func (c *cluster) probeResource(r *resource, nodes []*node) {
	if r.exclusive && r.parent == nil && r.Kind != cib.KindBundle {
		nodes = nil
		for _, e := range r.scores {
			if n := c.nodes[e.node]; n.probeable() {
				nodes = append(nodes, n)
			}
		}
	}
	switch {
	case r.isPrimitive():
		for _, n := range nodes {
			c.probe(r, n)
		}
	case r.Kind == cib.KindBundle:
		c.probeBundle(r, nodes)
	case r.Kind == cib.KindClone && !r.unique:
		c.probeAnonymous(r, nodes)
	default:
		for _, child := range r.children {
			c.probeResource(child, nodes)
		}
	}
}

// probeAnonymous probes one instance on each node: any finds what all would.
func (c *cluster) probeAnonymous(clone *resource, nodes []*node) {
	if len(clone.children) == 0 {
		return
	}
	placed := make(map[*node]*resource, len(clone.children))
	for _, instance := range slices.Backward(clone.children) {
		placed[instance.location()] = instance
	}
	// Where none is placed, the probe is that of one whose start it can spare.
	first := max(0, slices.IndexFunc(clone.children, func(r *resource) bool { return r.location() != nil }))
	for _, n := range nodes {
		instance := placed[n]
		if here := clone.instanceOn[n]; len(here) > 0 {
			instance = here[0]
		} else if instance == nil {
			instance = clone.children[first]
		}
		for r := range instance.primitives() {
			c.probe(r, n)
		}
	}
}

func (c *cluster) probeBundle(bundle *resource, nodes []*node) {
	for _, rep := range bundle.replicas {
		for _, n := range nodes {
			if rep.address != nil {
				c.probe(rep.address, n)
			}
			// A peer that is found on a host leaves no room there for another.
			if probe := c.probe(rep.container, n); probe != nil && bundle.Bundle.ReplicasPerHost == 1 {
				for _, peer := range bundle.replicas {
					if start := peer.container.phases[starting].steps[0]; peer != rep && start.node == n {
						c.order(probe, start, plain)
					}
				}
			}
			if rep.connection == nil {
				continue
			}
			// The connection has no address until the container has started.
			link := gates
			if len(rep.connection.active)+len(rep.container.active) > 0 {
				link = yielding
			}
			c.orderEach(rep.container.phases[starting].steps, []*step{c.probe(rep.connection, n)}, link)
		}
		if rep.inner != nil && rep.node.online && !rep.node.unclean {
			c.probe(rep.inner, rep.node)
		}
	}
}

// probe adds the probe of a primitive on a node, if one is called for.
func (c *cluster) probe(r *resource, n *node) *step {
	model := r.model()
	if r.knownOn(n) || r.orphan || model.unprobed.has(n) || r.container != nil && r.guest == nil ||
		n.kind == Remote && model.controllersOnly && !r.holdsGuest() || n.kind == Guest && (model.controllersOnly || r.holdsGuest()) ||
		model.exclusive && !model.scores.has(n) {
		return nil
	}
	if n.kind == Remote && n.connection != nil && c.reach(n) == reachLost && c.canFence(n) {
		// The fencing gives the answer that the node cannot.
		c.condemn(n, r.id+" may be active there, and its connection cannot be recovered")
		return nil
	}
	// What one instance of a clone finds bears on where the others go.
	starts := cmp.Or(r.clone(), r).phases[starting].steps
	if container := n.container(); container != nil {
		switch {
		case container.role == cib.RoleStopped:
			// Nothing can be active in it, once it is known to be down everywhere.
			c.awaitProbes(container, cmp.Or(r.clone(), r.top()).phases[starting].steps[0], false)
			return nil
		case n.reset || container.failed || container.next == cib.RoleStopped || container.target != container.current():
			c.orderEach(container.phases[stopping].steps, cmp.Or(r.clone(), r.top()).phases[starting].steps, advisory|yielding)
			return nil
		}
	}
	probe := c.run(r, cib.TaskMonitor, n, true)
	probe.expect, probe.reason = cib.ExitNotRunning, "its state there is not known"
	if slices.Contains(r.active, n) {
		probe.expect = r.runningCode()
	}
	r.probes = append(r.probes, probe)
	c.awaitUnfencing(r, probe, plain)
	link := gatesIdle
	if !n.heard {
		// Constraints may have the node's connection wait for this very resource.
		link |= yielding
	}
	if r.replica != nil && r == r.replica.inner {
		// No other replica can be found there, so the others go on without an answer.
		c.orderEach([]*step{probe}, r.phases[starting].steps, link)
		link &^= gatesIdle
	}
	c.orderEach([]*step{probe}, starts, link)
	c.orderEach([]*step{probe}, r.reloads, plain)
	if r.migration != nil {
		c.order(probe, r.migration.first(), plain)
	}
	for _, monitor := range r.monitors {
		if monitor.node == n && monitor.expect == cib.ExitNotRunning && r.managed {
			c.order(probe, monitor, gates)
		}
	}
	return probe
}

func (r *resource) runningCode() cib.ExitCode {
	if r.role == cib.RolePromoted {
		return cib.ExitPromoted
	}
	return cib.ExitOK
}

// probeWait is a step that comes after a resource's stop.
type probeWait struct {
	r    *resource
	then *step
	// local is true if only the probe on the step's own node matters.
	local bool
}

// awaitProbes notes that a step waits for a resource to stop. A probe may yet
// find that resource active, so the step waits for its probes too.
func (g *graph) awaitProbes(r *resource, then *step, local bool) {
	if r.isPrimitive() {
		g.afterProbes = append(g.afterProbes, probeWait{r, then, local})
	}
}

// orderProbes has probes come before the stops that their results could change.
func (c *cluster) orderProbes() {
	for _, wait := range c.afterProbes {
		if wait.then.planned() {
			for _, probe := range wait.r.probes {
				if !wait.local || wait.then.node == nil || wait.then.node == probe.node {
					c.order(probe, wait.then, yielding)
				}
			}
		}
	}
	// Only the groups of resources in which something stops need to be searched.
	stirred := map[int]bool{}
	for r := range c.primitives() {
		if len(r.undoing(starting))+len(r.undoing(promoting)) > 0 {
			stirred[r.top().group] = true
		}
	}
	for _, top := range c.tops {
		if !stirred[top.group] {
			continue
		}
		for r := range top.primitives() {
			if len(r.probes) > 0 {
				c.orderEach(r.probes, c.restartsAfter(r), yielding)
			}
		}
	}
}

// undoing lists the planned steps that undo a start or a promotion.
func (r *resource) undoing(p change) []*step {
	var steps []*step
	for _, s := range r.phases[p.opposite()].steps {
		if s.planned() && !s.implied {
			steps = append(steps, s)
		}
	}
	return steps
}

// restartsAfter lists the stops and demotions of all that restarts because r
// starts. If a probe finds r already active, none of them is called for.
func (c *cluster) restartsAfter(r *resource) []*step {
	var restarts []*step
	seen := map[*step]bool{}
	var visit func(s *step)
	visit = func(s *step) {
		if seen[s] {
			return
		}
		seen[s] = true
		if p, ok := changeOf(s.task); ok && p.rising() && s.kind == cib.ActionRun && s.r != r {
			restarts = append(restarts, s.r.undoing(p)...)
		}
		for e := s.out; e != nil; e = e.nextOut {
			if e.spreadsStart(r) {
				visit(e.then)
			}
		}
	}
	if r.parent == nil || r.parent.Kind != cib.KindClone || r.parent.location() != nil {
		visit(r.phases[starting].steps[0])
	}
	for _, peer := range r.peers() {
		restarts = append(restarts, peer.undoing(starting)...)
	}
	return restarts
}

// spreadsStart reports whether an edge leads on from the start of r to other starts.
func (e *edge) spreadsStart(r *resource) bool {
	first, then := e.first, e.then
	switch {
	case e.has(wakes) && then.interval == 0, then.task == cib.TaskPromote && then.r == first.r:
		return true
	case !e.has(sums):
		return false
	case first.hasPart(then):
		return first.r != nil && first.r.Kind != cib.KindBundle && !first.r.contains(r)
	}
	// One member that is found active does not spare what follows its group.
	return then.r == nil || then.r.Kind != cib.KindGroup || then.r.parent != nil
}

// peers lists the copies of r whose stops wait for its probes: containers that
// exclude one another, the members of cloned groups, and ordered instances.
func (r *resource) peers() (peers []*resource) {
	if r.replica != nil && r == r.replica.container && r.parent.Bundle.ReplicasPerHost == 1 {
		return slices.DeleteFunc(r.parent.copies(), func(peer *resource) bool { return peer == r })
	}
	clone := r.clone()
	if clone == nil || r.parent == clone && !clone.ordered {
		return nil
	}
	for other := range clone.primitives() {
		stays := other.target == other.current()
		// The members of r's own group that restart in order have no need of its probes.
		// Nor have those of an ordered group that stops for good.
		grouped := r.parent != clone && (!r.parent.ordered || other.parent.location() != nil && (other.parent != r.parent || !stays))
		inTurn := clone.ordered && (stays || other.instance+1 == r.instance)
		if other != r && (grouped || inTurn) {
			peers = append(peers, other)
		}
	}
	return peers
}
