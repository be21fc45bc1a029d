package controller

import (
	"slices"

	"systole/cib"
	"systole/scheduler"
)

// One edit can pass something like an address from one resource to another, as when a resource is renamed or
// two swap their parameters. The scheduler sees two unrelated resources. So a new definition is neither
// probed nor started until the old definitions of the same agent have stopped. Otherwise the probe would
// find the address that the stop then removes, or the address would be on two nodes.

// taskHandedOver labels the milestone at which an agent's old definitions have stopped.
const taskHandedOver cib.Task = "handed-over"

// orderHandovers makes the probes and starts of new definitions in a plan wait for the stops of old ones.
func (c *Controller) orderHandovers(plan *scheduler.Plan) {
	stops := c.stopsOfOldDefinitions(plan.Actions)
	if len(stops) == 0 {
		return
	}
	// An action that one of the stops waits for must not wait for the stops in turn, which would be a loop.
	earlier := make([]bool, len(plan.Actions))
	for _, ids := range stops {
		markEarlier(plan.Actions, ids, earlier)
	}
	milestones, hasRun := map[cib.Agent]int{}, map[string]bool{}
	for i := range earlier {
		a := &plan.Actions[i]
		takesUp := a.IsProbe() || a.Kind == cib.ActionRun && a.Task == cib.TaskStart
		ofAnother := func(stop int) bool { return cib.BaseName(plan.Actions[stop].Resource) != cib.BaseName(a.Resource) }
		if !takesUp || earlier[i] || !slices.ContainsFunc(stops[a.Agent], ofAnother) {
			continue
		}
		if _, known := hasRun[a.Resource]; !known {
			hasRun[a.Resource] = c.hasRunAsDefined(a)
		}
		if hasRun[a.Resource] {
			continue
		}
		agent := a.Agent
		if _, made := milestones[agent]; !made {
			milestones[agent] = len(plan.Actions)
			plan.Actions = append(plan.Actions, cib.Action{ID: len(plan.Actions), Task: taskHandedOver, After: stops[agent]})
		}
		plan.Actions[i].After = slices.Concat([]int{milestones[agent]}, plan.Actions[i].After)
	}
}

// stopsOfOldDefinitions returns the stops of resources that have been removed or changed, by the agent that runs them.
func (c *Controller) stopsOfOldDefinitions(actions []cib.Action) map[cib.Agent][]int {
	stops := map[cib.Agent][]int{}
	for i := range actions {
		a := &actions[i]
		if a.Kind != cib.ActionRun || a.Task != cib.TaskStop || !outlivesAgent(a.Agent) {
			continue
		}
		history := c.node(a.Node).records[a.Resource].History
		if a.Removed || history.MayBeActive() && !ranAsDefined(history, a) {
			stops[history.Agent] = append(stops[history.Agent], i)
		}
	}
	return stops
}

// hasRunAsDefined is [ranAsDefined] for the history of the node that ran the resource's latest operation.
func (c *Controller) hasRunAsDefined(a *cib.Action) bool {
	var latest cib.History
	for _, n := range c.nodes {
		history := n.records[a.Resource].History
		last, rival := lastRun(history), lastRun(latest)
		if last != nil && (rival == nil || last.RanAfter(rival, false)) {
			latest = history
		}
	}
	return ranAsDefined(latest, a)
}

// lastRun returns a history's last one-off operation, unless that is a probe that found nothing.
func lastRun(history cib.History) *cib.Operation {
	last := history.Slot(cib.LastSlot(history.ID))
	if last != nil && last.IsProbe() && !history.MayBeActive() {
		return nil
	}
	return last
}

// ranAsDefined reports whether a history shows that the resource runs, or last ran, as an action defines it.
func ranAsDefined(history cib.History, a *cib.Action) bool {
	last := lastRun(history)
	return last != nil && history.Agent == a.Agent && last.Digests.All == cib.Digest(cib.Digested(a.Params, 0, nil))
}

// markEarlier marks some actions, and all that they wait for.
func markEarlier(actions []cib.Action, ids []int, marked []bool) {
	for pending := slices.Clone(ids); len(pending) > 0; {
		id := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !marked[id] {
			marked[id] = true
			pending = append(pending, actions[id].After...)
		}
	}
}

// announceArrivals makes each live migration wait until its target has been told the resource's definition. By
// the time the target runs its agent, the configuration may have another definition, or none.
func (c *Controller) announceArrivals(plan *scheduler.Plan) {
	for i := range len(plan.Actions) {
		a := &plan.Actions[i]
		if a.Kind != cib.ActionRun || a.Task != cib.TaskMigrateTo || a.Agent.IsConnection() {
			continue
		}
		if slices.ContainsFunc(c.node(a.Node).flights, func(f *flight) bool { return sameAction(a, &f.Action) }) {
			continue // It has been announced, and the plan is about to adopt it.
		}
		arrival := a.Arrival()
		arrival.ID = len(plan.Actions)
		a.After = slices.Concat([]int{arrival.ID}, a.After)
		plan.Actions = append(plan.Actions, arrival)
	}
}
