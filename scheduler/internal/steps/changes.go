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
				l.of(r).restart = l.of(r).restart || l.isTooOldToMigrate(r, rec)
			case rec.Agent() != r.Agent():
				l.noteChangedAgent(r, rec.Node())
			case r.Orphan():
				l.forgetOrphan(r, rec.Node())
			case r.ActiveOn(rec.Node()):
				l.compareOperations(r, rec)
			}
		}
	}
	l.clearCuredBundleConnections()
}

// isTooOldToMigrate reports whether a primitive that has to leave a node runs there with a definition that no reload
// can bring up to date. A live migration would keep that definition. Only a running cluster, which has Succession,
// is held to this: for a status that Pacemaker wrote, the plan is Pacemaker's, which migrates the resource.
func (l *List) isTooOldToMigrate(r *state.Resource, rec *state.Record) bool {
	if !r.AllowsMigration() || !l.cluster.Status().Succession || !r.ActiveOn(rec.Node()) {
		return false
	}
	return rec.Agent() != r.Agent() || slices.ContainsFunc(rec.SinceStart(), func(op *cib.Operation) bool {
		return op.Interval == 0 && l.difference(r, op, rec.Node()) == state.Changed
	})
}

func (l *List) forgetOrphan(r *state.Resource, n *state.Node) {
	// The history of a spare anonymous instance is also that of the others.
	if !r.Anonymous() && r.Managed() && !r.Failed() {
		l.addChore(state.Chore{Kind: cib.ActionForget, Resource: r, Node: n, Reason: reasonRemoved})
	}
}

func (l *List) noteChangedAgent(r *state.Resource, n *state.Node) {
	own := l.of(r)
	own.restart = own.restart || r.ActiveOn(n)
	own.because(reasonAgent)
	l.unfenceAgain(r, n)
	// A spare instance only holds the history of the first, where that is idle.
	standsForFailed := r.Anonymous() && r.Orphan() && r.Clone().Children()[0].Any((*state.Resource).Failed)
	if !r.Failed() && !standsForFailed {
		l.addChore(state.Chore{Kind: cib.ActionForget, Resource: r, Node: n, Reason: reasonAgent})
	}
}

// compareOperations holds what has run since a primitive started on a node against its present definition.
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
			l.addChore(state.Chore{Kind: cib.ActionClearFailures, Resource: r, Node: n, Reason: state.ReasonFailureCured})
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

// showsParameters reports whether a running resource, or its recurring operation, still has the parameters of an operation.
func showsParameters(op *cib.Operation) bool {
	switch op.Task {
	case cib.TaskStart, cib.TaskMigrateFrom, cib.TaskPromote:
		return true
	case cib.TaskDemote:
		// It has taken the start's place in the history, so nothing else would show a change.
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
