package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// addFencing adds the steps of the nodes, and orders the resources' steps with them.
func (g *Graph) addFencing() {
	var fences, departures []*step
	for listed := range g.list.OfNodes() {
		s, n := g.add(listed), g.node(listed.Node)
		switch s.Purpose {
		case steps.Unfence:
			n.unfence = s
		case steps.Depart:
			n.depart, departures = s, append(departures, s)
		default:
			n.fence = s
			if s.Kind == cib.ActionFence {
				fences = append(fences, s)
			}
		}
	}
	g.orderDepartures(departures)
	g.orderGuestFencing()
	g.orderNodeSteps(fences, departures)
	for _, kind := range [...]state.NodeKind{state.Controller, state.Remote, state.Guest} {
		g.orderRecovery(kind)
	}
	g.orderUnfencing()
}

// orderDepartures has a controller leave only once it has stopped all, and has answered its probes.
func (g *Graph) orderDepartures(departures []*step) {
	if len(departures) == 0 {
		return
	}
	for _, s := range g.steps {
		if s.BeforeDeparture {
			g.order(s, g.node(s.Node).depart, required)
		} else if s.Purpose == steps.Probe {
			g.order(s, g.node(s.Node).depart, droppable)
		}
	}
}

// orderNodeSteps fences the elected node last, since that ends the plan, and the
// others one at a time unless concurrent-fencing allows more.
func (g *Graph) orderNodeSteps(fences, departures []*step) {
	last := g.cluster.Elected()
	if g.cluster.Status().Succession {
		last = nil // The next elected node takes the plan up.
	}
	var previous *step
	for _, fence := range fences {
		if fence.Node == last {
			g.orderAfter(fences, fence, sequence)
		} else if !g.options.ConcurrentFencing {
			g.order(previous, fence, sequence)
			previous = fence
		}
	}
	// The elected node's departure also ends the plan, so it waits for the other departures and for all fencing.
	g.orderAfter(slices.Concat(departures, fences), stepOn(departures, last), sequence)
}

// fencing is the nodes of one kind that the plan fences.
type fencing struct {
	nodes []*state.Node
	// done is one milestone after all their fencings, which saves an edge for each pair of a node and a resource.
	done   *step
	effect effect
}

// orderRecovery holds back what could still be running on the fenced nodes of one kind until they are fenced.
func (g *Graph) orderRecovery(kind state.NodeKind) {
	var f fencing
	for _, n := range g.cluster.Nodes() {
		if n.Kind() == kind && g.node(n).fence != nil {
			f.nodes = append(f.nodes, n)
		}
	}
	if len(f.nodes) == 0 {
		return
	}
	f.done = g.milestone(nil, "fenced")
	f.done.Needed = true
	for _, n := range f.nodes {
		g.order(g.node(n).fence, f.done, sequence)
	}
	if kind == state.Guest {
		f.effect = droppable // Stopping a guest's container can depend on a start.
	}
	for primitive := range g.cluster.Primitives() {
		r := g.of(primitive)
		for _, s := range r.listed {
			if g.isDoneByFencing(s) && s.Node.Kind() == kind {
				g.orderImpliedStop(s)
			}
		}
		g.awaitFencing(r, f)
	}
}

// isDoneByFencing reports whether a step is a stop or a demotion on a node that is fenced.
func (g *Graph) isDoneByFencing(s *step) bool {
	return s.Implied && !s.Purpose.Raises() && g.node(s.Node).fence != nil
}

// arrivals lists the steps that make a primitive active, or promoted, on a node.
func (r *resource) arrivals() []*step {
	arrivals := slices.Concat(r.starts(), r.begins(steps.Promote))
	if r.migration != nil {
		arrivals = append(arrivals, r.migration.next())
	}
	return arrivals
}

// awaitFencing holds a primitive back until some nodes are fenced. A primitive that requires only
// quorum waits just for the nodes where it could be active, and which have not reported on it.
func (g *Graph) awaitFencing(r *resource, f fencing) {
	switch r.Requires() {
	case state.RequiresNothing:
	case state.RequiresQuorum:
		silent := slices.DeleteFunc(slices.Clone(f.nodes), func(n *state.Node) bool { return !g.mayBeActiveUnseen(n, r) })
		if len(silent) == len(f.nodes) {
			g.order(f.done, r.start(), f.effect)
			return
		}
		for _, n := range silent {
			g.order(g.node(n).fence, r.start(), f.effect)
		}
	default:
		g.orderBefore(f.done, r.arrivals(), f.effect)
	}
}

// mayBeActiveUnseen reports whether a primitive could be active on a node that has not reported on it.
func (g *Graph) mayBeActiveUnseen(n *state.Node, r *resource) bool {
	couldRun := g.scores.Candidates(r.Resource).Has(n) || g.options.Symmetric && couldBeStartedByHand(r.Resource, n)
	// In a cloned group, what the node said may have been about another instance's member.
	saidOfOther := r.Anonymous() && r.Parent().IsGroup() && r.Record(n) == nil
	return couldRun && (!r.KnownOn(n) || saidOfOther)
}

// orderImpliedStop has a stop or a demotion on a fenced node count as done only once the node is fenced.
func (g *Graph) orderImpliedStop(s *step) {
	r, fence := s.owner, g.node(s.Node).fence
	effect := required
	if s.Node.Kind() == state.Guest {
		// Constraints may order the container's stop, which fences the guest, after the resource's stop. The
		// edge is then dropped, which is safe because the resource's start still waits for the fencing.
		effect |= droppable
		g.orderBefore(fence, r.arrivals(), required)
	} else if r.Requires() < state.RequiresFencing {
		return
	}
	if s.Node.Replica() != nil {
		g.orderReplicaFencing(r, fence)
		return
	}
	g.order(fence, s, effect)
	if s.Purpose == steps.CleanUp {
		// The source of a migration is dealt with before its target is.
		g.orderBefore(fence, r.stops(), droppable)
	}
	if s.Task == cib.TaskStop && r.Parent() != nil && r.Replica() == nil {
		g.orderBefore(fence, g.of(r.Top()).stops(), effect&droppable)
	}
}

// orderUnfencing restarts what needs unfencing around each unfencing of its node.
func (g *Graph) orderUnfencing() {
	if !g.cluster.UsesUnfencing() {
		return
	}
	for _, s := range g.steps {
		switch {
		case s.AfterUnfencing && s.Purpose == steps.Start:
			g.order(g.node(s.Node).unfence, s, triggers)
		case s.AfterUnfencing:
			g.order(g.node(s.Node).unfence, s, sequence)
		case s.Purpose == steps.Stop && g.cluster.NeedsUnfencing(s.Resource):
			g.order(s, g.node(s.Node).unfence, droppable)
		}
	}
}
