package order

import (
	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// This file has the rules by which one step makes another needed or impossible without an edge between them.

// applyWithinPrimitive applies the rules that tie the steps of one primitive together.
func (g *Graph) applyWithinPrimitive(s *step) {
	if s.Needed && s.ifNeededRuledOutBy != nil {
		g.ruleOut(s, s.ifNeededRuledOutBy)
	}
	if s.Impossible && s.isNeededToMigrate() {
		g.abandonMigration(s.owner)
	}
	switch {
	case s.Purpose == steps.Start:
		g.applyStart(s)
	case s.Purpose == steps.Stop && s.Needed:
		g.applyStop(s)
	case s.Purpose == steps.Promote && s.Impossible && s.Node != nil:
		g.ruleOutColocated(s)
	case s.Purpose == steps.Demote && s.Needed && s.ruledOutBy != nil:
		g.ruleOutOtherPromotions(s)
	}
}

// applyStart makes a primitive's stops needed if it has to start again, or if it is active where it could
// not start. An unmanaged primitive is not stopped, but still passes a restart on to its dependents.
func (g *Graph) applyStart(start *step) {
	r := start.owner
	restarts := start.Needed && (r.Managed() || r.Blocked())
	for _, stop := range r.stops() {
		if restarts || start.Impossible && r.Managed() && !stop.Impossible {
			g.need(stop, start)
		}
		if stop.Impossible && stop.Needed {
			g.ruleOut(start, stop)
		}
	}
	// A blocked resource does not stop those that are only colocated with it, unless some resource is also ordered after it.
	if start.Impossible && (!r.Blocked() || start.isRequiredByOthers()) {
		g.ruleOutColocated(start)
	}
}

// applyStop demotes a primitive before a needed stop, and starts it again if the stop is possible.
func (g *Graph) applyStop(stop *step) {
	r := stop.owner
	for _, demote := range r.begins(steps.Demote) {
		g.need(demote, stop)
	}
	g.need(r.start(), stop)
	if !stop.Impossible {
		return
	}
	g.ruleOut(r.start(), stop)
	// Its demotion has failed, so only the stop can end that role.
	if r.MayBePromoted() && r.Role() != cib.RolePromoted {
		g.ruleOutOtherPromotions(stop)
	}
}

// isRequiredByOthers reports whether another resource cannot do without a step.
func (s *step) isRequiredByOthers() bool {
	for e := s.out; e != nil; e = e.nextOut {
		if e.has(required|requiredToChange) && e.then.owner != s.owner {
			return true
		}
	}
	return false
}

// ruleOutOtherPromotions keeps other instances from taking the place of one that cannot leave the promoted role.
func (g *Graph) ruleOutOtherPromotions(cause *step) {
	clone := cause.owner.Clone()
	if clone == nil {
		return // An agent can answer "promoted" outside a clone too.
	}
	for other := range clone.Primitives() {
		for _, promote := range g.of(other).begins(steps.Promote) {
			if other.Role() != cib.RolePromoted {
				g.ruleOut(promote, cause)
			}
		}
	}
}

// justBecameImpossible reports whether a change has become impossible for
// every primitive in a resource. It returns true only the first time.
func (g *Graph) justBecameImpossible(c change) bool {
	remaining, watched := g.stillPossible[c]
	if !watched {
		for member := range c.Primitives() {
			remaining = append(remaining, g.of(member).begins(c.purpose)...)
		}
	}
	hadAny := len(remaining) > 0
	for len(remaining) > 0 && remaining[0].Impossible {
		remaining = remaining[1:]
	}
	g.stillPossible[c] = remaining
	return hadAny && len(remaining) == 0
}

// ruleOutColocated keeps the mandatory dependents of a resource from starting, if that resource cannot
// start or cannot be promoted. A group or a clone counts as unable only if every primitive in it is.
func (g *Graph) ruleOutColocated(cause *step) {
	primary := colocationUnit(cause.Resource)
	// If the primary has no node, the placement has seen to its dependents.
	if !g.justBecameImpossible(g.of(primary).change(cause.Purpose)) || g.placement.Target(primary) == nil {
		return
	}
	// Active dependents are spared in two cases: a replica keeps its address,
	// and an interleaved clone that only waits for its partner stops nothing.
	sparesActive := primary.Replica() != nil || primary.Cloning().Interleave && !cause.byColocation
	for _, l := range g.placement.Dependents(primary) {
		needsPromoted := l.PrimaryRole() == cib.RolePromoted && primary.Promotable()
		if !l.Requires() || needsPromoted != (cause.Purpose == steps.Promote) {
			continue
		}
		for dependent := range l.Dependent().Primitives() {
			if !sparesActive || !dependent.Active() {
				g.ruleOutRole(dependent, l.DependentRole(), cause)
			}
		}
	}
}

// ruleOutRole keeps a primitive from the role that a colocation names: from being promoted, or else from starting.
func (g *Graph) ruleOutRole(r *state.Resource, role cib.Role, cause *step) {
	change := steps.Start
	if role == cib.RolePromoted {
		change = steps.Promote
	}
	for _, s := range g.of(r).begins(change) {
		s.byColocation = s.byColocation || !s.Impossible
		g.ruleOut(s, cause)
	}
}
