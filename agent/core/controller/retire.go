package controller

import (
	"slices"
	"sync"

	"systole/cib"
	"systole/internal/api"
)

// retire cuts a replaced plan down to the notifications that it owes and what
// leads to them, and reports whether any are left.
//
// One that it cannot reach is let go. The next plan has the same news to give,
// and gives it when it is true, or else the executor's record says that it is owed.
func (c *Controller) retire(t, next *transition) bool {
	kept := map[*step]bool{}
	unattainable := sync.OnceValue(func() map[*step]bool { return c.unattainable(t, next) })
	for grown := len(t.announced)+len(t.fenced) > 0; grown; {
		grown = false
		for i := range t.steps {
			if s := &t.steps[i]; !s.ended() && !kept[s] && s.owed() && !unattainable()[s] {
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

// unattainable returns the steps of a replaced plan that wait for a fencing, a
// departure, a node that takes no orders, or a start or promotion that the next
// plan does not endorse.
func (c *Controller) unattainable(t, next *transition) map[*step]bool {
	endorsed := c.endorsed(t, next)
	return t.behind(func(s *step) bool {
		switch n := c.byName[s.Node]; {
		case s.Kind == cib.ActionMilestone:
			return false
		case s.Kind == cib.ActionFence, s.Kind == cib.ActionDepart, n == nil, !n.ready(), n.remote && n.host == nil:
			return true
		}
		return activates(s.Action) && s.state == api.StepWaiting && (!endorsed[deedOf(s.Action)] || t.heldGroups[s.Group])
	})
}

// endorsed returns what the next plan would do after no other work than the
// replaced one has left. Only the next knows all that has happened, and not even
// it knows what a node holds that has left, or has yet to answer.
func (c *Controller) endorsed(t, next *transition) map[deed]bool {
	if slices.ContainsFunc(c.nodes, (*node).unverified) {
		return nil
	}
	left, endorsed := map[deed]bool{}, map[deed]bool{}
	for i := range t.steps {
		if s := &t.steps[i]; !s.ended() {
			left[deedOf(s.Action)] = true
		}
	}
	novel := next.behind(func(s *step) bool {
		works := s.fences() || s.Kind == cib.ActionRun && s.Task != cib.TaskNotify && s.Interval == 0
		return works && !left[deedOf(s.Action)]
	})
	gate := c.gate()
	for i := range next.steps {
		if s := &next.steps[i]; activates(s.Action) && !novel[s] && gate.holder(s) == "" {
			endorsed[deedOf(s.Action)] = true
		}
	}
	return endorsed
}
