package controller

import (
	"systole/cib"
)

// notice identifies one announcement to a clone: its "pre" and "post" halves share it.
type notice struct{ task, instances string }

func (s *step) notice() notice {
	task := s.Meta.Get("notify_operation")
	return notice{task, s.Meta.Get("notify_" + task + "_resource")}
}

func (s *step) notifies(half string) bool {
	return s.Kind == cib.ActionRun && s.Task == cib.TaskNotify && s.Meta.Get("notify_type") == half
}

// owed reports whether a step is a notification that no later plan would make
// again: its first half has gone out, or it reports what a fencing has stopped.
func (s *step) owed() bool {
	if !s.notifies("post") {
		return false
	}
	notice := s.notice()
	return s.transition.announced[notice] ||
		len(s.transition.fenced) > 0 && (notice.task == string(cib.TaskStop) || notice.task == string(cib.TaskDemote)) && s.followsFence()
}

func (s *step) followsFence() (found bool) {
	s.ancestors(map[*step]bool{}, func(a *step) { found = found || a.afterFence })
	return found
}

// retire cuts a replaced plan down to the notifications that it owes and what
// leads to them, and reports whether any are left.
//
// One that waits for a fencing, or for a node that is gone, is let go: the new
// plan has the same news to give, and gives it when it is true.
func (c *Controller) retire(t *transition) bool {
	kept := map[*step]bool{}
	for grown := len(t.announced)+len(t.fenced) > 0; grown; {
		grown = false
		for i := range t.steps {
			if s := &t.steps[i]; !s.ended() && !kept[s] && s.owed() && c.attainable(s) {
				s.ancestors(kept, func(a *step) {
					if a.notifies("pre") && !t.announced[a.notice()] {
						t.announced[a.notice()], grown = true, true
					}
				})
			}
		}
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

func (c *Controller) attainable(s *step) bool {
	attainable := true
	s.ancestors(map[*step]bool{}, func(a *step) {
		switch n := c.byName[a.Node]; {
		case a.Kind == cib.ActionMilestone:
		case a.Kind == cib.ActionFence, a.Kind == cib.ActionDepart, n == nil, n.presence != online, n.remote && n.host == nil:
			attainable = false
		}
	})
	return attainable
}
