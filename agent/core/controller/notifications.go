package controller

import (
	"maps"
	"slices"

	"systole/cib"
)

// half says whether a notification is sent before or after the change that it reports.
type half string

const (
	pre  half = "pre"
	post half = "post"
)

// notice identifies one change that a clone is notified of. Its "pre" and "post" notifications have the same notice.
type notice struct {
	task             cib.Task
	instances, nodes string
}

func noticeOf(a *cib.Action) notice {
	task := a.Meta.Get("notify_operation")
	return notice{cib.Task(task), a.Meta.Get("notify_" + task + "_resource"), a.Meta.Get("notify_" + task + "_uname")}
}

func notifies(a *cib.Action, h half) bool {
	return a.Kind == cib.ActionRun && a.Task == cib.TaskNotify && a.Meta.Get("notify_type") == string(h)
}

func (s *step) notice() notice       { return noticeOf(s.Action) }
func (s *step) notifies(h half) bool { return notifies(s.Action, h) }

// repeatsNotification reports whether a step would tell an instance what an earlier plan has told it.
func (s *step) repeatsNotification() bool {
	if s.Kind != cib.ActionRun || s.Task != cib.TaskNotify {
		return false
	}
	news := s.notice()
	awaitsPost := slices.ContainsFunc(s.node.owed[s.Resource], func(owed cib.Action) bool { return noticeOf(&owed) == news })
	switch {
	case news.task == cib.TaskPromote:
		return false // agents publish their positions before a promotion, and those must be fresh
	case awaitsPost:
		return s.notifies(pre)
	}
	// A demotion that a fencing implies appears in every new plan, since no history shows it until the fencing is over.
	return s.node.toldOfDemotion[s.Resource] == news && !s.transition.demotesIn(s.Group)
}

func (t *transition) demotesIn(group int) bool {
	return slices.ContainsFunc(t.plan.Actions, func(a cib.Action) bool {
		return a.Kind == cib.ActionRun && a.Task == cib.TaskDemote && a.Group == group
	})
}

func (c *Controller) owesNotifications() bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return len(n.owed) > 0 })
}

// postKey names a "post" notification to one instance.
type postKey struct {
	place
	task cib.Task
}

// sendOwedNotifications sends the "post" notifications that no plan will, because their plan ended with its term or
// their session broke. Other actions in the resource's group wait until the notification has ended.
func (c *Controller) sendOwedNotifications(t *transition) {
	unsettled := func(n *node) bool { return n.presence == lost || n.presence == awaited || n.unflushed() }
	if !c.owesNotifications() || slices.ContainsFunc(c.nodes, unsettled) {
		return // what the notifications would report may not be true yet
	}
	planned := map[postKey]bool{}
	for i := range t.steps {
		if s := &t.steps[i]; s.notifies(post) {
			planned[postKey{place{s.Node, s.Resource}, s.notice().task}] = true
		}
	}
	busyBefore := maps.Clone(t.busyGroups)
	for _, n := range c.nodes {
		if !n.ready() || t.concerns[n.name] > 0 {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(n.owed)) {
			for _, owed := range n.owed[id] {
				if !busyBefore[t.plan.Group(id)] && !planned[postKey{place{n.name, id}, noticeOf(&owed).task}] && t.manages(id) {
					t.markBusy(id, n.name)
					c.send(n, owed, nil)
				}
			}
		}
	}
}

func (t *transition) manages(id string) bool {
	r := t.inspect().Resource(id)
	return r != nil && r.Managed
}
