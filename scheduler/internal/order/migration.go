package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/steps"
)

// migration moves a primitive without stopping it. Its stop then only cleans up the source,
// and its start only marks the arrival. If the migration is abandoned, those two do the move.
type migration struct {
	// to is nil if that half has already run.
	to, from  *step
	abandoned bool
}

// next returns the step with which the migration goes on.
func (m *migration) next() *step {
	if m.to != nil {
		return m.to
	}
	return m.from
}

func (g *Graph) orderOwnMigration(r *resource) {
	if m := r.migration; m != nil {
		g.order(m.to, m.from, sequence)
		g.orderBefore(m.from, r.stops(), sequence)
		g.order(m.from, r.start(), sequence)
	}
}

// orderMigrations extends an order between two changes to the resources' migrations, which start and stop them at once.
func (g *Graph) orderMigrations(first, then change, effect effect) {
	if first.migration != nil && first.purpose == steps.Stop && effect == optional {
		// The second resource waits for the migration to arrive, and not for the stop that cleans up the source.
		g.orderBefore(first.migration.from, then.beginning(), optional|droppable)
	}
	if then.migration == nil || first.resource == then.resource {
		return
	}
	ends, next := first.ends(first.purpose), then.migration.next()
	both := func(purpose steps.Purpose) bool { return first.purpose == purpose && then.purpose == purpose }
	switch {
	case both(steps.Start) && first.migration != nil:
		g.order(first.migration.from, next, sequence)
		g.orderAfter(ends, next, unlessMigrating)
	case both(steps.Stop):
		g.orderAfter(ends, next, unlessMigrating)
		g.awaitProbes(first.resource, next)
	case first.purpose.Raises() && then.migration.to == nil:
		// Half of the migration has run, and it must not be left hanging.
	case first.purpose.Raises() && then.purpose == steps.Start, first.purpose == steps.Demote && then.purpose == steps.Stop:
		g.orderAfter(ends, next, droppable)
	}
}

// isNeededToMigrate reports whether a primitive's migration cannot go ahead without a step.
func (s *step) isNeededToMigrate() bool {
	return s.owner.migration != nil && (s.Task == cib.TaskStart || s.Task == cib.TaskStop || s.Task.IsMigration())
}

// migrates reports whether a step's resource moves without stopping. For a milestone, that must hold of all its needed parts.
func (s *step) migrates() bool {
	switch {
	case !s.isMilestone():
		return s.owner.migration != nil && !s.owner.migration.abandoned
	case s.owner.Replicated():
		// Instances that only stop leave the others where they are, for a dependent to migrate to.
		return s.Task == cib.TaskStop && !s.owner.start().Needed
	}
	return !slices.ContainsFunc(s.parts, func(part *step) bool { return part.Needed && !part.migrates() })
}

func (g *Graph) abandonMigration(r *resource) {
	if m := r.migration; m != nil && !m.abandoned {
		m.abandoned = true
		for _, stop := range r.stops() {
			g.enqueue(stop)
		}
		g.enqueue(r.start())
	}
}
