package controller

import (
	"maps"
	"slices"

	"systole/cib"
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
