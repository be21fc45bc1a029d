package controller

import (
	"slices"
	"sync"

	"systole/cib"
	"systole/internal/api"
)

// trimReplaced cuts a replaced plan down to the notifications that it still has to
// send and the steps that lead to them. It reports whether any are left.
//
// A notification that the replaced plan cannot reach is dropped. Either the next plan has the same
// notification, or the executor's record lists it as owed and [Controller.sendOwedNotifications] sends it.
func (c *Controller) trimReplaced(t, next *transition) bool {
	kept := map[*step]bool{}
	unreachable := sync.OnceValue(func() map[*step]bool { return c.unreachableSteps(t, next) })
	// A step that is kept may be a "pre" notification, whose "post" is then owed as well.
	for grown := len(t.announced)+len(t.fenced) > 0; grown; {
		announced := len(t.announced)
		for i := range t.steps {
			if s := &t.steps[i]; !s.ended() && !kept[s] && s.owed() && !unreachable()[s] {
				s.ancestors(kept, (*step).markAnnounced)
			}
		}
		grown = len(t.announced) > announced
	}
	if len(kept) == 0 {
		return false
	}
	for i := range t.steps {
		if s := &t.steps[i]; !kept[s] {
			s.finish(false)
		}
	}
	return true
}

// owed reports whether a step is a "post" notification that no later plan would
// repeat: its "pre" has been sent, or it reports what a fencing has stopped.
func (s *step) owed() bool {
	if !s.notifies(post) {
		return false
	}
	notice := s.notice()
	if s.transition.announced[notice] {
		return true
	}
	reportsLoss := notice.task == cib.TaskStop || notice.task == cib.TaskDemote
	return reportsLoss && len(s.transition.fenced) > 0 && s.followsFence()
}

func (s *step) followsFence() (found bool) {
	s.ancestors(map[*step]bool{}, func(a *step) { found = found || a.afterFence })
	return found
}

// unreachableSteps returns the steps of a replaced plan that wait for a fencing, a
// departure, a node that takes no orders, or a start or promotion that the next
// plan does not endorse.
func (c *Controller) unreachableSteps(t, next *transition) map[*step]bool {
	endorsed := c.endorsed(t, next)
	return t.behind(func(s *step) bool {
		switch n := c.byName[s.Node]; {
		case s.Kind == cib.ActionMilestone:
			return false
		case s.Kind == cib.ActionFence, s.Kind == cib.ActionDepart:
			return true
		case n == nil, !n.ready(), n.remote && n.host == nil:
			return true
		case !activates(s.Action), s.state != api.StepWaiting:
			return false
		}
		return !endorsed[keyOf(s.Action)] || t.busyGroups[s.Group]
	})
}

// endorsed returns the starts and promotions that the replaced plan may still make: those that the next plan would
// make too, with no work before them that the replaced plan lacks. It returns none while a node has yet to answer,
// and none that a departed node may have left running, since no plan knows what those nodes hold.
func (c *Controller) endorsed(t, next *transition) map[actionKey]bool {
	if slices.ContainsFunc(c.nodes, (*node).unanswered) {
		return nil
	}
	unfinished := map[actionKey]bool{}
	for i := range t.steps {
		if s := &t.steps[i]; !s.ended() {
			unfinished[keyOf(s.Action)] = true
		}
	}
	afterNewWork := next.behind(func(s *step) bool { return s.isWork() && !unfinished[keyOf(s.Action)] })
	endorsed, gate := map[actionKey]bool{}, c.policy.gate()
	for i := range next.steps {
		if s := &next.steps[i]; activates(s.Action) && !afterNewWork[s] && gate.leftRunningOn(s) == "" {
			endorsed[keyOf(s.Action)] = true
		}
	}
	return endorsed
}

// isWork reports whether a step is a fencing, or an action other than a notification or a recurring monitor.
func (s *step) isWork() bool {
	return s.fences() || s.Kind == cib.ActionRun && s.Task != cib.TaskNotify && s.Interval == 0
}
