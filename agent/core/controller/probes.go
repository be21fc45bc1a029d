package controller

import (
	"slices"

	"systole/cib"
	"systole/scheduler"
)

// taskProbed labels the milestone at which a group's first probes have ended.
const taskProbed cib.Task = "probed"

// probe asks a node about a resource, outside any plan. It returns nil for a resource that the plan did not know.
func (c *Controller) probe(t *transition, n *node, id, reason string) *flight {
	r := t.inspect().Resource(id)
	if r == nil {
		return nil
	}
	probe := t.inspect().Action(r, cib.TaskMonitor, 0, n.name)
	probe.Expect, probe.Reason = cib.ExitNotRunning, reason
	return c.send(n, probe, nil)
}

// orderAfterProbes is the rule [ruleProbes], for a plan that was made without knowing everything, as
// after a cleanup. The scheduler takes what it does not know to be stopped, and
// has only starts wait for the probes. But it may also mean to promote a second
// instance, to stop a dependent, or to count a guest as fenced. So nothing else is
// done in a group until its probes have borne the plan out.
func (c *Controller) orderAfterProbes(plan *scheduler.Plan) {
	probes := c.firstProbesByGroup(plan)
	if len(probes) == 0 {
		return
	}
	milestones := map[int]int{}
	for i := range len(plan.Actions) {
		a := &plan.Actions[i]
		group, acts := a.Group, a.Kind == cib.ActionRun && !a.IsProbe() && !connectsGuest(a)
		if fences(a) && c.node(a.Node).remote {
			group, acts = plan.Group(a.Node), true
		}
		if !acts || probes[group] == nil {
			continue
		}
		if _, made := milestones[group]; !made {
			milestones[group] = len(plan.Actions)
			plan.Actions = append(plan.Actions, cib.Action{ID: len(plan.Actions), Task: taskProbed, After: probes[group], Group: group})
		}
		plan.Actions[i].After = append(plan.Actions[i].After, milestones[group])
	}
}

// connectsGuest reports whether an action starts a guest's connection. That touches no service, and if it waited
// for the probes in other guests, the probes in its own would only begin when those have ended.
func connectsGuest(a *cib.Action) bool {
	return a.Task == cib.TaskStart && a.Agent.IsConnection() && a.Meta.Get("container") != ""
}

// firstProbesByGroup returns the probes of online nodes that follow no other work. Making work wait for
// a probe that follows work could form a loop.
func (c *Controller) firstProbesByGroup(plan *scheduler.Plan) map[int][]int {
	isOrFollowsWork, probes := make([]bool, len(plan.Actions)), map[int][]int{}
	for i := range plan.Actions {
		a := &plan.Actions[i]
		// Clearing failures changes what the plan knows, as a probe does, and so comes first too.
		informs := a.IsProbe() || a.Kind == cib.ActionClearFailures
		isWork := fences(a) || a.Kind != cib.ActionMilestone && !informs
		isOrFollowsWork[i] = isWork || slices.ContainsFunc(a.After, func(first int) bool { return isOrFollowsWork[first] })
		if informs && !isOrFollowsWork[i] && c.node(a.Node).presence == online {
			probes[a.Group] = append(probes[a.Group], i)
		}
	}
	return probes
}
