package scheduler

import (
	"slices"

	"systole/cib"
)

// migration moves a resource without stopping it. Its stop then only cleans up
// the source, and its start only marks the arrival. If the migration is
// abandoned, those two do the move.
type migration struct {
	// to is nil if that half has already run.
	to, from  *step
	abandoned bool
}

// mayMigrate reports whether r is healthy, and can be reached at both ends to the last.
func (r *resource) mayMigrate() bool {
	source := r.current()
	return r.migratable && r.managed && !r.migrationBroken && !r.restart && !r.failed && !r.startPending && len(r.dangling) == 0 &&
		r.role == cib.RoleStarted && r.target != nil && !source.unclean && !r.target.unclean &&
		(source.connection == nil || source.connection.next != cib.RoleStopped)
}

func (c *cluster) listMigration(r *resource, resuming bool) {
	source := r.current()
	route := nonEmpty("migrate_source", source.name, "migrate_target", r.target.name)
	m := &migration{from: c.run(r, cib.TaskMigrateFrom, r.target, true)}
	m.from.extra = route
	if !resuming {
		m.to = c.run(r, cib.TaskMigrateTo, source, true)
		m.to.extra = route
		if r.guest == nil {
			// Should the source be lost meanwhile, its history tells where else to look.
			m.to.extra = route.Fill(nonEmpty("record_pending", "true"))
		}
	}
	r.migration = m
	c.order(m.to, m.from, plain)
	c.orderEach([]*step{m.from}, r.phases[stopping].steps, plain)
	c.orderEach([]*step{m.from}, r.phases[starting].steps, plain)
}

// first returns the step with which the migration goes on.
func (m *migration) first() *step {
	if m.to != nil {
		return m.to
	}
	return m.from
}

func (s *step) partOfMigration() bool {
	return s.r.migration != nil && (s.task == cib.TaskStart || s.task == cib.TaskStop ||
		s.task == cib.TaskMigrateTo || s.task == cib.TaskMigrateFrom)
}

// migrates reports whether all that a stop stands for moves without stopping.
func (s *step) migrates() bool {
	if s.isMarker() && s.r.replicated() {
		// Instances that only stop leave the others where they are, to migrate to.
		return s.task == cib.TaskStop && !s.r.phases[starting].steps[0].needed
	}
	if s.isMarker() {
		return !slices.ContainsFunc(s.parts, func(part *step) bool { return part.needed && !part.migrates() })
	}
	return s.r.migration != nil && !s.r.migration.abandoned
}

func (c *cluster) abandonMigration(r *resource) {
	if m := r.migration; m != nil && !m.abandoned {
		m.abandoned = true
		for _, s := range slices.Concat(r.phases[stopping].steps, r.phases[starting].steps) {
			c.enqueue(s)
		}
	}
}

// orderMigrations extends an order between two resources to their migrations,
// which start and stop them at once.
func (c *cluster) orderMigrations(first *resource, firstChange change, then *resource, thenChange change, link effect) {
	if m := first.migration; m != nil && firstChange == stopping && link == advisory {
		// Cleaning up the source is no reason to wait; the arrival is.
		c.orderEach([]*step{m.from}, then.phases[thenChange].steps, advisory|yielding)
	}
	if then.migration == nil || first == then {
		return
	}
	begin := then.migration.first()
	switch {
	case firstChange == starting && thenChange == starting && first.migration != nil:
		c.order(first.migration.from, begin, plain)
		c.orderEach(first.phases[starting].ends, []*step{begin}, unlessMigrating)
	case firstChange == stopping && thenChange == stopping:
		c.orderEach(first.phases[stopping].ends, []*step{begin}, unlessMigrating)
		c.awaitProbes(first, begin, false)
	case firstChange.rising() && then.migration.to == nil:
		// Half of it has run, and it must not be left hanging.
	case firstChange.rising() && thenChange == starting, firstChange == demoting && thenChange == stopping:
		c.orderEach(first.phases[firstChange].ends, []*step{begin}, yielding)
	}
}

// applyMigration reads a migrate_to that succeeded. The migration may have
// finished, be under way, or have failed on the target.
func (p *replay) applyMigration(op *cib.Operation) {
	r, target := p.r, p.cluster.node(op.MigrateTarget)
	there := p.operationsOn(target)
	from := findHalf(there, cib.TaskMigrateFrom, op)
	sourceMovedOn := movedOn(p.rec.operations, op, true)
	if from != nil && sourceMovedOn {
		return
	}
	targetMovedOn := from != nil && movedOn(there, from, true) || from == nil && movedOn(there, op, false)
	switch {
	case sourceMovedOn && targetMovedOn:
		return
	case from != nil && from.Outcome == cib.OutcomeDone && from.Code == cib.ExitOK:
		p.role = cib.RoleStopped
		r.dangling = append(r.dangling, p.node)
		return
	}
	p.role = cib.RoleStarted
	onTarget := !targetMovedOn && target != nil && target.seemsOnline()
	if onTarget {
		p.markActive(r, target)
	}
	if onTarget && (from == nil || from.Outcome == cib.OutcomePending) {
		if p.node.online && !sourceMovedOn {
			r.partial = &route{p.node, target}
		}
	} else if !sourceMovedOn {
		r.failed, r.mustStop, r.migrationBroken = true, true, true
		r.because("its migration did not finish")
	}
}

// applyFailedMigration reads a half of a migration that failed: the resource may
// be active at either end.
func (p *replay) applyFailedMigration(op *cib.Operation) {
	p.role = cib.RoleStarted
	otherName, otherHalf := op.MigrateTarget, cib.TaskMigrateFrom
	if op.Task == cib.TaskMigrateFrom {
		otherName, otherHalf = op.MigrateSource, cib.TaskMigrateTo
	}
	other := p.cluster.node(otherName)
	there := p.operationsOn(other)
	since, local := op, false
	if half := findHalf(there, otherHalf, op); half != nil {
		since, local = half, true
	}
	switch {
	case len(there) > 0 && !movedOn(there, since, local):
		if other.seemsOnline() {
			p.markActive(p.r, other)
		}
	case op.Task == cib.TaskMigrateTo && !movedOn(p.rec.operations, op, true):
		p.r.dangling = append(p.r.dangling, p.node)
	}
}

// seemsOnline is online for use while history is read. The history of a remote
// node's connection may be yet to come, so its own state stands in for that.
func (n *node) seemsOnline() bool {
	return n.online || n.isRemote() && n.state != nil && n.state.InCluster && !n.wasFenced && !n.unclean
}

func findHalf(operations []*cib.Operation, task cib.Task, of *cib.Operation) *cib.Operation {
	for _, op := range slices.Backward(operations) {
		if op.Task == task && op.MigrateSource == of.MigrateSource && op.MigrateTarget == of.MigrateTarget {
			return op
		}
	}
	return nil
}

// movedOn reports whether a history says anything of the resource's state after
// an operation. Call numbers compare only within one node.
func movedOn(operations []*cib.Operation, since *cib.Operation, local bool) bool {
	return slices.ContainsFunc(operations, func(op *cib.Operation) bool {
		later := op.Changed > since.Changed
		if local || op.Changed == 0 || since.Changed == 0 {
			later = op.Call > since.Call && since.Call >= 0
		}
		if !local && op.Ordered.Term != 0 && since.Ordered.Term != 0 {
			later = op.Ordered.Compare(since.Ordered) > 0
		}
		switch op.Task {
		case cib.TaskStart, cib.TaskStop, cib.TaskMigrateTo, cib.TaskMigrateFrom:
			return later
		default:
			return later && op.IsProbe() && op.Outcome == cib.OutcomeDone
		}
	})
}
