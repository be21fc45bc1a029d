// Package history holds the executor's rules for what it remembers: which stamps
// it accepts, which slot a result goes to, and what counts as a failure. It has no
// I/O and no clock, so that a simulation can run the same rules.
//
// Every function returns a new record, and leaves the slices of the old one alone.
package history

import (
	"slices"

	"systole/cib"
)

const infinity = int(cib.Infinity)

// TaskReportedFailure is the task of a failure that no operation found.
const TaskReportedFailure cib.Task = "asyncmon"

// EndsMonitors reports whether an action ends its resource's recurring
// operations, because their answers would mean nothing during and after it.
func EndsMonitors(a *cib.Action) bool {
	if a.Kind != cib.ActionRun {
		return a.Kind == cib.ActionForget
	}
	switch a.Task {
	case cib.TaskStop, cib.TaskPromote, cib.TaskDemote, cib.TaskMigrateTo:
		return true
	default:
		return false
	}
}

// Operation describes an action as a history would, with a result of success.
// The caller adds the call number, the time, the digests and the true result.
func Operation(a *cib.Action) cib.Operation {
	op := cib.Operation{
		ID: cib.LastSlot(a.Resource), Task: a.Task, Interval: a.Interval, Expect: a.Expect, FeatureSet: cib.FeatureSet,
	}
	switch {
	case a.Kind == cib.ActionFail:
		op.ID, op.Task, op.Interval = cib.FailureSlot(a.Resource), TaskReportedFailure, 0
		op.Code, op.Expect, op.Reason = cib.ExitError, cib.ExitOK, a.Reason
	case a.Interval > 0:
		op.ID = cib.OperationKey(a.Resource, a.Task, a.Interval)
	case a.Task == cib.TaskMigrateTo || a.Task == cib.TaskMigrateFrom:
		op.MigrateSource, op.MigrateTarget = a.Meta.Get("migrate_source"), a.Meta.Get("migrate_target")
	}
	return op
}

// Apply returns the record after an action of any kind. Only ActionRun and
// ActionFail have a result.
func Apply(record cib.Record, a *cib.Action, result cib.Operation) cib.Record {
	record.History.ID = a.Resource
	switch a.Kind {
	case cib.ActionForget:
		return cib.Record{History: cib.History{ID: a.Resource}}
	case cib.ActionCancel:
		return without(record, cib.OperationKey(a.Resource, a.Task, a.Interval))
	case cib.ActionClearFailures:
		record.Failures = nil
		return without(record, cib.FailureSlot(a.Resource))
	case cib.ActionRun, cib.ActionFail:
		return withResult(record, a, result)
	default:
		return record
	}
}

// Repeats reports whether a recurring operation's result is the one on record.
func Repeats(record cib.Record, result cib.Operation) bool {
	last, ok := slot(record, result.ID)
	return ok && last.Outcome == result.Outcome && last.Code == result.Code
}

// Started reports whether the last thing done to a resource left it running.
func Started(record cib.Record) bool {
	last, ok := slot(record, cib.LastSlot(record.History.ID))
	gone := last.Task == cib.TaskStop || last.Task == cib.TaskMigrateTo
	return ok && !gone && last.Outcome == cib.OutcomeDone && last.Code.Plain() == cib.ExitOK
}

// OnlyFound reports whether an operation is a probe that found a healthy resource.
func OnlyFound(op cib.Operation) bool {
	code := op.Code.Plain()
	return op.IsProbe() && op.Outcome == cib.OutcomeDone && (code == cib.ExitOK || code == cib.ExitPromoted)
}

func withResult(record cib.Record, a *cib.Action, result cib.Operation) cib.Record {
	if record.Owed = owed(record, a); result.Task == cib.TaskNotify {
		return record
	}
	if a.Agent != (cib.Agent{}) {
		record.History.Agent = a.Agent
	}
	if container := a.Meta.Get("container"); container != "" && a.Agent.IsConnection() {
		record.History.Container = container
	}
	if EndsMonitors(a) {
		record.History.Operations = slices.DeleteFunc(slices.Clone(record.History.Operations),
			func(op cib.Operation) bool { return op.Interval > 0 && op.ID != cib.FailureSlot(a.Resource) })
	}
	if result.Task == cib.TaskReload || result.Task == cib.TaskReloadAgent {
		result.Task = reloadedAs(record, result)
	}
	record = with(record, result)
	if result.Task != cib.TaskMonitor && a.Kind == cib.ActionRun {
		record.History.ShutdownLock = a.Lock
		// What a probe found is out of date now, and its digests with it.
		if found, _ := slot(record, cib.FailureSlot(a.Resource)); OnlyFound(found) {
			record = without(record, found.ID)
		}
	}
	if result.AsExpected() {
		return record
	}
	result.ID = cib.FailureSlot(a.Resource)
	record = with(record, result)
	record.Failures = counted(record.Failures, result, a.Meta.Get("start_failure_is_fatal") != "false")
	return record
}

// reloadedAs names the task that a reload is recorded as. One that succeeded
// stands for the action that gave the resource its role, with the new
// parameters; one that failed stands for a monitor that found it failed.
func reloadedAs(record cib.Record, result cib.Operation) cib.Task {
	last, _ := slot(record, cib.LastSlot(record.History.ID))
	switch {
	case !result.AsExpected():
		return cib.TaskMonitor
	case last.Task == cib.TaskPromote, last.Code.Plain() == cib.ExitPromoted:
		return cib.TaskPromote
	default:
		return cib.TaskStart
	}
}

// counted adds a failure to the fail counts. Probes and migrations add nothing:
// the scheduler recovers from those by their history alone.
func counted(counts []cib.FailCount, failure cib.Operation, startIsFatal bool) []cib.FailCount {
	step := 1
	switch {
	case failure.Task == cib.TaskStop, failure.Task == cib.TaskStart && startIsFatal:
		step = infinity
	case failure.Interval == 0 &&
		!slices.Contains([]cib.Task{cib.TaskStart, cib.TaskPromote, cib.TaskDemote, TaskReportedFailure}, failure.Task):
		return counts
	}
	counts = slices.Clone(counts)
	i := slices.IndexFunc(counts, func(c cib.FailCount) bool { return c.Task == failure.Task && c.Interval == failure.Interval })
	if i < 0 {
		i, counts = len(counts), append(counts, cib.FailCount{Task: failure.Task, Interval: failure.Interval})
	}
	counts[i].Count, counts[i].Last = min(counts[i].Count+step, infinity), failure.Changed
	return counts
}

func slot(record cib.Record, id string) (cib.Operation, bool) {
	for _, op := range record.History.Operations {
		if op.ID == id {
			return op, true
		}
	}
	return cib.Operation{}, false
}

func with(record cib.Record, op cib.Operation) cib.Record {
	record = without(record, op.ID)
	record.History.Operations = append(record.History.Operations, op)
	return record
}

func without(record cib.Record, id string) cib.Record {
	record.History.Operations = slices.DeleteFunc(slices.Clone(record.History.Operations),
		func(op cib.Operation) bool { return op.ID == id })
	return record
}
