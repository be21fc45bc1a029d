package steps

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// listMonitors starts the recurring operations that suit a primitive's next role, and cancels the others.
func (l *List) listMonitors(r *state.Resource) {
	for _, rec := range r.Records() {
		l.cancelUnwanted(r, rec)
	}
	if r.InMaintenance() || r.Blocked() {
		return
	}
	target := l.placement.Target(r)
	if l.placement.NextRole(r) == cib.RoleStopped {
		target = nil
	}
	for i := range r.Config().Operations {
		switch config := &r.Config().Operations[i]; {
		case !l.recurs(r, config):
		case config.Role == cib.RoleStopped:
			l.listStoppedMonitor(r, config, target)
		case target == nil || target.Mode().Maintenance:
		case suitsRole(config, l.placement.NextRole(r)):
			l.listMonitor(r, config, target)
		default:
			l.cancelForRole(r, config, target)
		}
	}
}

// recurs reports whether a configured operation is one that is kept running.
func (l *List) recurs(r *state.Resource, config *cib.OperationConfig) bool {
	if config.Interval == 0 || !config.Enabled {
		return false
	}
	operations := r.Config().Operations
	for i := range operations {
		// A node tells operations apart by their task and their interval alone.
		if other := &operations[i]; other != config && other.Task == config.Task && other.Interval == config.Interval {
			l.cluster.Problemf("The %s of %s every %v is not run: it is configured twice.", config.Task, r.Config().ID,
				config.Interval)
			return false
		}
	}
	_, changesRole := RoleChange(config.Task)
	return !changesRole && !config.Task.IsMigration() && config.Task != cib.TaskReloadAgent
}

// suitsRole reports whether a recurring operation is for a role. One that names none is for any but Promoted.
func suitsRole(config *cib.OperationConfig, role cib.Role) bool {
	return config.Role == role || config.Role == cib.RoleUnknown && role != cib.RolePromoted
}

// find returns the entry of a history that belongs to a configured operation, or nil.
func find(operations []*cib.Operation, config *cib.OperationConfig) *cib.Operation {
	for _, op := range operations {
		if op.Task == config.Task && op.Interval == config.Interval {
			return op
		}
	}
	return nil
}

// isStale reports whether a recurring operation has to be started afresh, because its
// failure has expired or its parameters have changed.
func (l *List) isStale(r *state.Resource, rec *state.Record, config *cib.OperationConfig) bool {
	outdated := slices.ContainsFunc(rec.SinceStart(), func(op *cib.Operation) bool {
		return op.Task == config.Task && op.Interval == config.Interval && slices.Contains(l.of(r).outdated, op)
	})
	return outdated || find(rec.Expired(), config) != nil
}

func (l *List) addMonitor(purpose Purpose, r *state.Resource, config *cib.OperationConfig, n *state.Node) *Step {
	rec := r.Record(n)
	s := l.add(l.Call(purpose, config.Task, r, n, false))
	s.Interval = config.Interval
	s.Needed = !l.Liveness(n).Unclean && (find(rec.Recurring(false), config) == nil || l.isStale(r, rec, config))
	return s
}

func (l *List) listMonitor(r *state.Resource, config *cib.OperationConfig, target *state.Node) {
	monitor := l.addMonitor(Monitor, r, config, target)
	if l.placement.NextRole(r) == cib.RolePromoted {
		monitor.Expect = cib.ExitPromoted
	}
}

// cancelForRole cancels a running monitor that does not suit a primitive's next role, unless a stop ends it anyway.
func (l *List) cancelForRole(r *state.Resource, config *cib.OperationConfig, target *state.Node) {
	rec := r.Record(target)
	running := find(rec.Recurring(false), config)
	if running == nil {
		return
	}
	causesRecovery := r.MustStop() && l.placement.NextRole(r) == cib.RolePromoted && find(rec.Failures(), config) != nil
	changedWithResource := l.mustRestart(r) && l.isStale(r, rec, config)
	// The history knows a monitor only by its interval. One that does not expect "promoted" ran under an older configuration.
	isAnother := config.Role == cib.RolePromoted && running.Expect != cib.ExitPromoted
	if !causesRecovery && !changedWithResource && !isAnother {
		l.addCancel(CancelForRole, r, running, target, "it does not suit the resource's next role")
	}
}

// listStoppedMonitor watches for a primitive on each node but its target, which may be nil.
func (l *List) listStoppedMonitor(r *state.Resource, config *cib.OperationConfig, target *state.Node) {
	if r.Anonymous() {
		l.cluster.Problemf("The monitor of %s for the Stopped role is ignored: its clone is anonymous.", r.Config().ID)
		return
	}
	for _, n := range l.cluster.Nodes() {
		if n == target {
			if running := find(r.Record(n).Recurring(false), config); running != nil {
				l.addCancel(CancelForStart, r, running, n, "the resource is to run here")
			}
		} else if l.Liveness(n).Healthy() && !n.Mode().Maintenance && n.Replica() == nil {
			l.addMonitor(MonitorStopped, r, config, n).Expect = cib.ExitNotRunning
		}
	}
}

// cancelUnwanted ends the recurring operations on a node that are no longer configured, and all of them in maintenance.
func (l *List) cancelUnwanted(r *state.Resource, rec *state.Record) {
	n := rec.Node()
	reachable := l.placement.Usable(n) || n.Mode().Maintenance
	if !reachable || !r.ActiveOn(n) || r.Orphan() && !r.InMaintenance() {
		return
	}
	// Nothing is cancelled if a stop will end the operations anyway, or if the resource is blocked by a failure.
	goesOn := l.placement.Target(r) != nil && (!r.Blocked() || !r.Failed())
	for _, op := range rec.Recurring(true) {
		switch {
		case r.InMaintenance() || n.Mode().Maintenance:
			l.addCancel(CancelForMaintenance, r, op, n, "the resource is in maintenance")
		case l.options.CancelRemovedActions && goesOn && r.Operation(op.Task, op.Interval) == nil:
			l.addCancel(CancelRemoved, r, op, n, reasonRemoved)
		}
	}
}

func (l *List) addCancel(purpose Purpose, r *state.Resource, op *cib.Operation, n *state.Node, reason string) {
	l.add(Step{
		Purpose: purpose, Kind: cib.ActionCancel, Task: op.Task, Interval: op.Interval, Resource: r, Node: n,
		Needed: true, Impossible: l.isDown(n), Reason: reason,
	})
}
