package cib

import "slices"

// This file says how a result is recorded: which slot it goes to, and what counts
// as a failure. The executor and the simulators share it. Every function returns a
// new value, and leaves the slices of the old one alone.

// TaskReportedFailure is the task of a failure that no operation found.
const TaskReportedFailure Task = "asyncmon"

// IsReload reports whether a task has a running resource take up new parameters.
func (t Task) IsReload() bool { return t == TaskReload || t == TaskReloadAgent }

// EndsMonitors reports whether an action ends its resource's recurring
// operations, because their answers would mean nothing during and after it.
func (a *Action) EndsMonitors() bool {
	if a.Kind != ActionRun {
		return a.Kind == ActionForget
	}
	return slices.Contains([]Task{TaskStop, TaskPromote, TaskDemote, TaskMigrateTo}, a.Task)
}

// Operation describes an action as a history would, with a result of success.
// The caller adds the call number, the time, the digests and the true result.
func (a *Action) Operation() Operation {
	op := Operation{ID: LastSlot(a.Resource), Task: a.Task, Interval: a.Interval, Expect: a.Expect, FeatureSet: FeatureSet}
	switch {
	case a.Kind == ActionFail:
		op.ID, op.Task, op.Interval = FailureSlot(a.Resource), TaskReportedFailure, 0
		op.Code, op.Expect, op.Reason = ExitError, ExitOK, a.Reason
	case a.Interval > 0:
		op.ID = OperationKey(a.Resource, a.Task, a.Interval)
	case a.Task.IsMigration():
		op.MigrateSource, op.MigrateTarget = a.Meta.Get("migrate_source"), a.Meta.Get("migrate_target")
	}
	return op
}

// Apply returns the record after an action of any kind. Only ActionRun and
// ActionFail have a result.
func (r Record) Apply(a *Action, result Operation) Record {
	r.History.ID = a.Resource
	before := r.History
	r.History = before.Apply(a, result)
	switch a.Kind {
	case ActionForget:
		return Record{History: r.History}
	case ActionClearFailures:
		r.Failures, r.Relapses = nil, 0
	case ActionRun, ActionFail:
		r.Owed, r.Relapses = owed(r, a), relapses(r.Relapses, before, &result)
		r.Failures = counted(r.Failures, &result, a.Meta.Get("start_failure_is_fatal") != "false")
	default:
	}
	return r
}

// Apply returns the history after an action of any kind. It is the part of
// [Record.Apply] for callers that keep fail counts as node attributes.
func (h History) Apply(a *Action, result Operation) History {
	switch a.Kind {
	case ActionForget:
		return History{ID: h.ID}
	case ActionCancel:
		return h.without(OperationKey(a.Resource, a.Task, a.Interval))
	case ActionClearFailures:
		return h.without(FailureSlot(a.Resource))
	case ActionRun, ActionFail:
		return h.withResult(a, result)
	default:
		return h
	}
}

// Repeats reports whether a recurring operation's result is the one on record.
func (h History) Repeats(result Operation) bool {
	last := h.Slot(result.ID)
	return last != nil && last.Outcome == result.Outcome && last.Code == result.Code
}

func (h History) withResult(a *Action, result Operation) History {
	if result.Task == TaskNotify {
		return h
	}
	promoted := h.Presence() == Promoted
	if !result.AsExpected() && promoted {
		result.WasPromoted = true
	}
	if result.Task.IsReload() && result.AsExpected() {
		result.Task = reloadedAs(promoted)
	}
	if a.Agent != (Agent{}) {
		h.Agent = a.Agent
	}
	if container := a.Meta.Get("container"); container != "" && a.Agent.IsConnection() {
		h.Container = container
	}
	failureSlot := FailureSlot(a.Resource)
	if a.EndsMonitors() {
		h.Operations = slices.DeleteFunc(slices.Clone(h.Operations),
			func(op Operation) bool { return op.Interval > 0 && op.ID != failureSlot })
	}
	h = h.with(result)
	if result.Task != TaskMonitor && a.Kind == ActionRun {
		h.ShutdownLock = a.Lock
		// The result of an earlier probe is now out of date, and so are its digests.
		if found := h.Slot(failureSlot); found != nil && found.FoundHealthy() {
			h = h.without(failureSlot)
		}
	}
	if !result.AsExpected() {
		result.ID = failureSlot
		h = h.with(result)
	}
	return h
}

// reloadedAs returns the task under which a successful reload is recorded. The
// entry replaces that of the start or promotion, and has the new parameters.
func reloadedAs(promoted bool) Task {
	if promoted {
		return TaskPromote
	}
	return TaskStart
}

// FailureCount is what a result adds to its operation's fail count. Probes
// and migrations add nothing: the scheduler recovers from those by their history alone.
func (o *Operation) FailureCount(startIsFatal bool) int {
	switch {
	case o.AsExpected():
		return 0
	case o.Task == TaskStop, o.Task == TaskStart && startIsFatal:
		return int(Infinity)
	case o.Interval > 0, o.Task.IsReload(), slices.Contains([]Task{TaskStart, TaskPromote, TaskDemote, TaskReportedFailure}, o.Task):
		return 1
	default:
		return 0
	}
}

func counted(counts []FailCount, result *Operation, startIsFatal bool) []FailCount {
	step := result.FailureCount(startIsFatal)
	if step == 0 {
		return counts
	}
	counts = slices.Clone(counts)
	i := slices.IndexFunc(counts, func(c FailCount) bool { return c.Task == result.Task && c.Interval == result.Interval })
	if i < 0 {
		i, counts = len(counts), append(counts, FailCount{Task: result.Task, Interval: result.Interval})
	}
	counts[i].Count, counts[i].Last = min(counts[i].Count+step, int(Infinity)), result.Changed
	return counts
}

// relapseWithin is the time after a start, in seconds, within which a failure counts as a relapse.
const relapseWithin = 10

// relapses returns the number of relapses in a row after a result. A relapse is a failure soon after a start or promotion.
func relapses(count int, before History, result *Operation) int {
	last := before.Slot(LastSlot(before.ID))
	switch {
	case result.FailureCount(false) == 0, result.Task == TaskStop, result.Task == TaskDemote:
		return count
	case result.Task == TaskStart, last != nil && result.Changed-last.Changed < relapseWithin:
		return count + 1
	default:
		return 0
	}
}

func (h History) with(op Operation) History {
	h = h.without(op.ID)
	h.Operations = append(h.Operations, op)
	return h
}

func (h History) without(slot string) History {
	h.Operations = slices.DeleteFunc(slices.Clone(h.Operations), func(op Operation) bool { return op.ID == slot })
	return h
}

// owed returns the "post" notifications that a resource still has to receive after an
// action. The resource's node keeps them, since the plan is lost if the elected node is.
func owed(record Record, a *Action) []Action {
	half, about := a.Meta.Get("notify_type"), a.Meta.Get("notify_operation")
	switch {
	case a.Task == TaskStop:
		return nil
	case a.Task == TaskStart && a.Meta.Get("notify_start_resource") != "":
		half, about = "pre", string(TaskStart)
	case a.Task != TaskNotify:
		return record.Owed
	}
	rest := slices.DeleteFunc(slices.Clone(record.Owed), func(post Action) bool {
		return post.Meta.Get("notify_operation") == about
	})
	if half != "pre" {
		return rest
	}
	post := *a
	post.Task = TaskNotify
	post.Meta = Pairs{{Name: "notify_type", Value: "post"}, {Name: "notify_operation", Value: about}}.Fill(a.Meta)
	if a.Task == TaskStart {
		post.Meta = slices.DeleteFunc(post.Meta, func(p Pair) bool { return p.Name == "name" || p.Name == "on_fail" })
	}
	return append(rest, post)
}
