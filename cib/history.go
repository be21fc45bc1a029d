package cib

import (
	"cmp"
	"slices"
	"strings"
)

// This file says how a history is read: in which order its operations ran, and
// where they leave the resource.

// SplitInstance parts "db:1" into "db" and "1". The number is empty if there is none.
func SplitInstance(id string) (resource, number string) {
	colon := strings.LastIndexByte(id, ':')
	if colon <= 0 || colon == len(id)-1 || strings.TrimLeft(id[colon+1:], "0123456789") != "" {
		return id, ""
	}
	return id[:colon], id[colon+1:]
}

// BaseName returns a resource's id without the number of a clone's instance.
func BaseName(id string) string {
	resource, _ := SplitInstance(id)
	return resource
}

// IsMigration reports whether a task is either half of a live migration.
func (t Task) IsMigration() bool { return t == TaskMigrateTo || t == TaskMigrateFrom }

// Slot returns the operation in a slot, such as [LastSlot], or nil.
func (h History) Slot(id string) *Operation {
	if i := slices.IndexFunc(h.Operations, func(op Operation) bool { return op.ID == id }); i >= 0 {
		return &h.Operations[i]
	}
	return nil
}

// compareOperations orders two operations of one node by when they ran. One that is
// pending has no call number yet, so it goes last, unless the other has finished since it began.
func compareOperations(a, b *Operation) int {
	switch {
	case a.Call >= 0 && b.Call >= 0:
		return cmp.Or(cmp.Compare(a.Call, b.Call), cmp.Compare(a.Changed, b.Changed))
	case a.Changed == 0 || b.Changed == 0:
		return cmp.Or(cmp.Compare(a.Transition, b.Transition), cmp.Compare(b.Call, a.Call))
	default:
		return cmp.Or(cmp.Compare(a.Changed, b.Changed), cmp.Compare(b.Call, a.Call))
	}
}

// InOrder returns the operations in the order in which they ran.
func (h History) InOrder() []*Operation {
	return h.appendInOrder(make([]*Operation, 0, len(h.Operations)))
}

func (h History) appendInOrder(sorted []*Operation) []*Operation {
	for i := range h.Operations {
		sorted = append(sorted, &h.Operations[i])
	}
	slices.SortStableFunc(sorted, compareOperations)
	return sorted
}

// Latest returns the operation that ran last, or nil.
func (h History) Latest() (last *Operation) {
	for i := range h.Operations {
		if op := &h.Operations[i]; last == nil || compareOperations(op, last) > 0 {
			last = op
		}
	}
	return last
}

// RanAfter reports whether an operation is known to have ended after another. On one node, the call numbers
// decide. Across nodes, the stamps of their orders decide, or the nodes' clocks if there are no stamps.
func (o *Operation) RanAfter(other *Operation, sameNode bool) bool {
	switch {
	case !sameNode && o.Ordered.Term != 0 && other.Ordered.Term != 0:
		return o.Ordered.Compare(other.Ordered) > 0
	case sameNode || o.Changed == 0 || other.Changed == 0:
		return o.Call > other.Call && other.Call >= 0
	default:
		return o.Changed > other.Changed
	}
}

// Presence is the most that a resource may be on a node, such as stopped, active or promoted. The values are in rising order.
type Presence uint8

// The values of [Presence]. If a failure leaves the state uncertain, the higher value applies.
const (
	// Absent means that the node has not reported on the resource, or is unable to run it.
	Absent Presence = iota
	Stopped
	Active
	Promoted
)

// String names a presence.
func (p Presence) String() string { return [...]string{"absent", "stopped", "active", "promoted"}[p] }

// Presence returns where a history leaves its resource.
func (h History) Presence() (presence Presence) {
	var room [4]*Operation // Few histories have more, so this seldom allocates.
	for _, op := range h.appendInOrder(room[:0]) {
		presence = op.Leaves(presence)
	}
	return presence
}

// MayBeActive is false only if the history proves that the node does not hold the
// resource, or is empty.
func (h History) MayBeActive() bool { return h.Presence() >= Active }

// Healthy reports whether the last operation found the resource running, or left it so.
func (h History) Healthy() bool {
	last := h.Latest()
	return last != nil && last.AnswersRunning() && h.MayBeActive()
}

// Leaves returns a resource's presence after an operation, given its presence before.
func (o *Operation) Leaves(before Presence) Presence {
	if o.WasPromoted {
		before = Promoted
	}
	answered, code := o.Outcome == OutcomeDone, o.Code.Plain()
	switch {
	case o.Outcome == OutcomeCancelled, o.Task == TaskNotify:
		return before
	case o.Unavailable():
		return Absent
	case o.Task == TaskPromote, code == ExitPromoted, code == ExitFailedPromoted:
		return Promoted
	case o.Outcome == OutcomePending && o.Task == TaskMonitor:
		return before
	case o.provesStopped():
		return Stopped
	case o.Task == TaskDemote && answered && (code == ExitOK || code == ExitNotRunning):
		return Active
	case o.Task == TaskDemote:
		return Promoted
	case answered && code == ExitOK && (o.Task == TaskStart || o.IsProbe()):
		return Active
	default:
		return max(before, Active)
	}
}

// provesStopped reports whether an operation is a successful stop, a probe that found nothing, or a successful monitor
// for the role Stopped. Any other "not running" is a failure, which may have left parts of the resource running.
func (o *Operation) provesStopped() bool {
	switch {
	case o.Outcome != OutcomeDone:
		return false
	case o.Task == TaskStop:
		return o.Code == ExitOK
	default:
		return o.Code == ExitNotRunning && (o.IsProbe() || o.Expect == ExitNotRunning)
	}
}

// Unavailable reports whether the operation is a probe that found the node unable
// to run the resource, which therefore is not running there.
func (o *Operation) Unavailable() bool {
	answered := o.Outcome == OutcomeDone || o.Outcome == OutcomeError
	lacking := o.Code == ExitNotInstalled || o.Code == ExitInvalidParameter
	return o.IsProbe() && (o.Outcome == OutcomeNotInstalled || answered && lacking)
}

// FoundHealthy reports whether the operation is a probe that found the resource running well.
func (o *Operation) FoundHealthy() bool { return o.IsProbe() && o.AnswersRunning() }

// CouldNotRun reports whether the operation is a stop whose agent could not be
// executed. The resource may still be active, but its node is not at fault.
func (o *Operation) CouldNotRun() bool {
	return o.Task == TaskStop && o.Outcome == OutcomeErrorHard && o.Code == ExitNotInstalled
}

// AnswersRunning reports whether the agent gave the answer of a healthy resource, in either role.
func (o *Operation) AnswersRunning() bool {
	code := o.Code.Plain()
	return o.Outcome == OutcomeDone && (code == ExitOK || code == ExitPromoted)
}
