package steps

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// The tasks of the steps that act on a history.
const (
	// TaskUnlock is a Forget on a node that is down, whose shutdown lock has ended.
	// Only the cluster's copy of the history is there to be erased.
	TaskUnlock cib.Task = "unlock"
	TaskDelete cib.Task = "delete"
	taskClear  cib.Task = "clear_failcount"
)

// addChore lists a chore, unless it is listed already for another reason.
func (l *List) addChore(chore state.Chore) {
	s := Step{Kind: chore.Kind, Resource: chore.Resource, Node: chore.Node, Needed: true, Reason: chore.Reason}
	chore.Reason = ""
	if l.choreSet[chore] {
		return
	}
	l.choreSet[chore] = true
	switch liveness := l.Liveness(s.Node); {
	case s.Kind == cib.ActionClearFailures:
		// Fencing erases the failures anyway. A remote node's can be cleared while it is down.
		s.Purpose, s.Task = ClearFailures, taskClear
		s.Impossible = liveness.Unclean || liveness.FenceDue || !liveness.Online && s.Node.IsController()
	case liveness.Online:
		s.Purpose, s.Task = Forget, TaskDelete
	default:
		s.Purpose, s.Task = Forget, TaskUnlock
	}
	l.chores = append(l.chores, s)
}
