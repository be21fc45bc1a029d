package order

import (
	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// addListed adds a primitive's step from the list, and files it under its purpose.
func (g *Graph) addListed(listed steps.Step) *step {
	s := g.add(listed)
	r := s.owner
	if s.Purpose != steps.Probe {
		r.listed = append(r.listed, s)
	}
	switch s.Purpose {
	case steps.Start, steps.Stop, steps.Promote, steps.Demote:
		phase := &r.phases[s.Purpose]
		phase.begins = append(phase.begins, s)
		phase.ends = phase.begins
	case steps.CleanUp:
		r.cleanUps = append(r.cleanUps, s)
	case steps.Reload:
		r.reloads = append(r.reloads, s)
	case steps.MigrateFrom:
		r.migration = &migration{from: s}
	case steps.MigrateTo:
		r.migration.to = s
	case steps.Probe:
		r.probes = append(r.probes, s)
	case steps.Monitor, steps.MonitorStopped:
		r.monitors = append(r.monitors, s)
	default:
	}
	return s
}

// addPrimitive adds the steps of one primitive, in the order reload, demote, stop, start, promote, monitor.
func (g *Graph) addPrimitive(r *resource) {
	for listed := range g.list.Of(r.Resource) {
		g.addListed(listed)
	}
	demotions, promotions := r.begins(steps.Demote), r.begins(steps.Promote)
	g.orderAfter(r.cleanUps, r.start(), sequence)
	g.orderAfter(r.stops(), r.start(), sequence)
	g.orderAll(demotions, r.stops(), sequence)
	g.orderAll(demotions, promotions, sequence)
	g.orderBefore(r.start(), promotions, required)
	g.orderAll(r.reloads, demotions, sequence)
	g.orderAll(r.reloads, r.stops(), sequence)
	g.orderOwnMigration(r)
	for _, s := range r.listed {
		g.orderRecurring(r, s)
	}
}

// orderRecurring orders a step that starts or cancels a recurring operation. It leaves any other alone.
func (g *Graph) orderRecurring(r *resource, s *step) {
	switch s.Purpose {
	case steps.Monitor:
		g.order(r.start(), s, required|triggers)
		g.orderAfter(r.reloads, s, triggers)
		g.orderAfter(r.begins(steps.Promote), s, required)
		if s.Expect != cib.ExitPromoted {
			g.orderAfter(r.begins(steps.Demote), s, required)
		}
	case steps.MonitorStopped:
		g.order(stepOn(r.stops(), s.Node), s, required|triggers)
	case steps.CancelForRole:
		g.orderBefore(s, r.begins(steps.Demote), sequence)
		g.orderBefore(s, r.begins(steps.Promote), sequence)
	case steps.CancelForStart:
		g.order(s, r.start(), sequence)
	case steps.CancelRemoved:
		g.orderAfter(r.stops(), s, sequence)
	default:
	}
}

// stepOn returns the first of some steps that is on a node, or nil.
func stepOn(among []*step, n *state.Node) *step {
	for _, s := range among {
		if s.Node == n {
			return s
		}
	}
	return nil
}

func (g *Graph) addChores() {
	for listed := range g.list.Chores() {
		s := g.addListed(listed)
		if s.Purpose == steps.Forget {
			g.orderForget(s)
			continue
		}
		if s.owner.Removed() {
			g.orderBefore(s, s.owner.stops(), sequence)
		}
		if s.owner.IsConnection() {
			g.order(s, s.owner.start(), sequence)
		}
	}
}

// orderForget erases a history only once the resource has stopped, and before it starts again.
func (g *Graph) orderForget(s *step) {
	r := s.owner
	for _, stop := range r.stops() {
		if stop.Node == s.Node || g.list.Liveness(stop.Node).Online {
			g.order(stop, s, required)
		} else {
			g.order(stop, s, sequence)
		}
	}
	if s.Task == steps.TaskDelete {
		g.order(s, r.start(), sequence)
	}
	if r.Anonymous() {
		// The history is that of whichever instance is on the node.
		g.orderAfter(g.of(r.Clone()).ends(steps.Stop), s, droppable)
	}
}

// orderCapacity frees a node's capacity before anything else takes it.
func (g *Graph) orderCapacity() {
	if g.options.Strategy == cib.StrategyDefault {
		return
	}
	milestones := make([]*step, len(g.nodes))
	freed := func(n *state.Node) *step {
		if milestones[n.Index()] == nil {
			s := g.milestone(nil, "capacity-freed")
			s.Node, s.Needed, milestones[n.Index()] = n, true, s
		}
		return milestones[n.Index()]
	}
	for primitive := range g.cluster.Primitives() {
		r, target := g.of(primitive), g.placement.Target(primitive)
		if !g.placement.UsesCapacity(primitive) || !r.Managed() {
			continue
		}
		for _, stop := range r.stops() {
			g.order(stop, freed(stop.Node), sequence)
		}
		if target != nil {
			g.order(freed(target), r.start(), sequence)
		}
		if r.migration != nil {
			// Two resources that swap nodes would wait for each other for ever.
			g.order(freed(target), r.migration.to, droppable)
		}
	}
}
