package controller

import (
	"maps"
	"slices"

	"systole/cib"
	"systole/internal/api"
)

// notice identifies one announcement to a clone: its "pre" and "post" halves share it.
type notice struct{ task, instances, nodes string }

func noticeOf(a *cib.Action) notice {
	task := a.Meta.Get("notify_operation")
	return notice{task, a.Meta.Get("notify_" + task + "_resource"), a.Meta.Get("notify_" + task + "_uname")}
}

func notifies(a *cib.Action, half string) bool {
	return a.Kind == cib.ActionRun && a.Task == cib.TaskNotify && a.Meta.Get("notify_type") == half
}

func (s *step) notice() notice            { return noticeOf(s.Action) }
func (s *step) notifies(half string) bool { return notifies(s.Action, half) }

// repeats reports whether a step would tell an instance what an earlier plan has
// told it: a first half whose second is still to come, or a demotion that is only
// implied, which no history shows until the fencing that implies it is over.
func (n *node) repeats(s *step) bool {
	if s.Kind != cib.ActionRun || s.Task != cib.TaskNotify {
		return false
	}
	news := s.notice()
	awaited := slices.ContainsFunc(n.owed[s.Resource], func(post cib.Action) bool { return noticeOf(&post) == news })
	// Agents publish their positions before a promotion, and those must be fresh.
	if awaited || news.task == string(cib.TaskPromote) {
		return s.notifies("pre") && news.task != string(cib.TaskPromote)
	}
	return n.mourned[s.Resource] == news && !slices.ContainsFunc(s.transition.plan.Actions, func(a cib.Action) bool {
		return a.Kind == cib.ActionRun && a.Task == cib.TaskDemote && a.Group == s.Group
	})
}

func (c *Controller) indebted() bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return len(n.owed) > 0 })
}

// payDebts sends the "post" notifications that no plan is going to: their plan
// ended with its term, or their session broke. Each holds back its group.
func (c *Controller) payDebts() {
	t := c.current
	if c.solo() || !c.indebted() ||
		slices.ContainsFunc(c.nodes, func(n *node) bool { return n.presence == lost || n.presence == awaited || n.unflushed() }) {
		return // what they would report may not be true yet
	}
	type debt struct{ node, resource, task string }
	planned := map[debt]bool{}
	for i := range t.steps {
		if s := &t.steps[i]; s.notifies("post") {
			planned[debt{s.Node, s.Resource, s.notice().task}] = true
		}
	}
	busy := maps.Clone(t.heldGroups)
	for _, n := range c.nodes {
		for _, id := range slices.Sorted(maps.Keys(n.owed)) {
			for _, post := range n.owed[id] {
				group := t.plan.Group(id)
				if n.ready() && !busy[group] && !planned[debt{n.name, id, noticeOf(&post).task}] && t.concerns[n.name] == 0 && t.manages(id) {
					t.heldGroups[group], t.heldNodes[n.name] = true, true
					c.send(n, post, nil)
				}
			}
		}
	}
}

func (t *transition) manages(id string) bool {
	r := t.inspect().Resource(id)
	return r != nil && r.Managed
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
		case a.Kind == cib.ActionFence, a.Kind == cib.ActionDepart, n == nil, !n.ready(), n.remote && n.host == nil:
			attainable = false
		case activates(a.Action) && a.state == api.StepWaiting && (c.surprised || s.transition.provisional || s.transition.heldGroups[a.Group]):
			attainable = false // it was planned without knowing all that is active
		}
	})
	return attainable
}
