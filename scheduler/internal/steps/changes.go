package steps

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

const (
	reasonParameters = "its parameters have changed"
	reasonAgent      = "its agent has changed"
	reasonRemoved    = "it is no longer configured"
)

// findChanges finds the primitives whose definitions have changed since they started.
func (l *List) findChanges() {
	for r := range l.cluster.Primitives() {
		for _, rec := range r.Records() {
			switch {
			case !l.placement.Usable(rec.Node()):
				l.of(r).restart = l.of(r).restart || l.needsRestartToLeave(r, rec)
			case rec.Agent() != r.Agent():
				l.noteChangedAgent(r, rec.Node())
			case r.Orphan():
				l.forgetOrphan(r, rec.Node())
			case r.ActiveOn(rec.Node()):
				l.compareOperations(r, rec)
			}
		}
	}
	l.clearChangedBundleConnections()
}

// needsRestartToLeave reports whether a primitive that has to leave a node must restart instead of migrating. It must if its
// definition has changed beyond what a reload can apply, since a live migration would keep the old definition. This applies
// only in a running cluster (Status.Succession). For a status from a file, the plan migrates it as Pacemaker does.
func (l *List) needsRestartToLeave(r *state.Resource, rec *state.Record) bool {
	if !r.AllowsMigration() || !l.cluster.Status().Succession || !r.ActiveOn(rec.Node()) {
		return false
	}
	return rec.Agent() != r.Agent() || slices.ContainsFunc(rec.SinceStart(), func(op *cib.Operation) bool {
		return op.Interval == 0 && l.difference(r, op, rec.Node()) == state.Changed
	})
}

func (l *List) forgetOrphan(r *state.Resource, n *state.Node) {
	// All anonymous instances share one history, so that of a spare instance must not be erased.
	if !r.Anonymous() && r.Managed() && !r.Failed() {
		l.addChore(state.Chore{Kind: cib.ActionForget, Resource: r, Node: n, Reason: reasonRemoved})
	}
}

func (l *List) noteChangedAgent(r *state.Resource, n *state.Node) {
	own := l.of(r)
	own.restart = own.restart || r.ActiveOn(n)
	own.because(reasonAgent)
	l.unfenceAgain(r, n)
	// A spare instance may hold the history that belongs to the first instance. If that one has failed, the history is kept.
	standsForFailed := r.Anonymous() && r.Orphan() && r.Clone().Children()[0].Any((*state.Resource).Failed)
	if !r.Failed() && !standsForFailed {
		l.addChore(state.Chore{Kind: cib.ActionForget, Resource: r, Node: n, Reason: reasonAgent})
	}
}

// compareOperations compares each operation since a primitive's start on a node against its present definition.
func (l *List) compareOperations(r *state.Resource, rec *state.Record) {
	n := rec.Node()
	for _, op := range rec.SinceStart() {
		difference := l.difference(r, op, n)
		if difference == state.Unchanged {
			continue
		}
		if op.Interval > 0 {
			l.of(r).outdated = append(l.of(r).outdated, op)
		} else {
			l.reloadOrRestart(r, n, difference)
		}
		if l.cluster.FailCount(r, n) > 0 {
			l.addChore(state.Chore{Kind: cib.ActionClearFailures, Resource: r, Node: n, Reason: state.ReasonChangedSinceFailure})
		}
	}
}

func (l *List) difference(r *state.Resource, op *cib.Operation, n *state.Node) state.Difference {
	switch {
	case !showsParameters(op), op.Interval > 0 && r.InMaintenance():
		return state.Unchanged
	case op.Interval > 0 && r.Operation(op.Task, op.Interval) == nil:
		return state.Changed
	}
	return l.cluster.Compare(r, op, n, l.containerTarget(r))
}

// showsParameters reports whether an operation's recorded parameters are the
// ones still in use, by the running resource or by a recurring operation.
func showsParameters(op *cib.Operation) bool {
	switch op.Task {
	case cib.TaskStart, cib.TaskMigrateFrom, cib.TaskPromote:
		return true
	case cib.TaskDemote:
		// A demotion overwrites the start in the history, so only its digest can show a change.
		return op.AsExpected()
	default:
		return op.Interval > 0 || op.IsProbe() && op.Code != cib.ExitNotRunning
	}
}

func (l *List) reloadOrRestart(r *state.Resource, n *state.Node, difference state.Difference) {
	own := l.of(r)
	l.unfenceAgain(r, n)
	switch {
	case difference == state.Changed || r.StartPending():
		own.restart = true
		own.because(reasonParameters)
	case r.Managed() && !r.Failed() && !slices.Contains(own.reloadOn, n):
		own.reloadOn = append(own.reloadOn, n)
	}
}
