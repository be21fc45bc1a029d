package controller

import (
	"fmt"
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
)

// The most running actions, and the most held ones, that a progress report lists.
const (
	maxRunningShown = 100
	maxHeldShown    = 500
)

// outline returns an action without its parameters, which may hold secrets.
func outline(a *cib.Action) cib.Action {
	bare := *a
	bare.Params, bare.OperationParams, bare.Meta = nil, nil, nil
	return bare
}

// Idle reports whether no order is in flight on a node that can be reached.
func (c *Controller) Idle() bool {
	return len(c.finishing) == 0 && !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.attached && len(n.flights) > 0 })
}

// Settled reports whether there is nothing left to do.
func (c *Controller) Settled() bool {
	if !c.planIsValid() || c.historyChanged || c.current.remaining > 0 {
		return false
	}
	return c.Idle() && !slices.ContainsFunc(c.nodes, (*node).joining)
}

// joining reports whether a node is on its way to taking orders.
func (n *node) joining() bool {
	if n.presence != online {
		return n.open()
	}
	return !n.remote && (!n.attached || n.flushing)
}

// Progress says what is left to do, and what it waits for.
func (c *Controller) Progress() api.Progress {
	progress := api.Progress{Settled: c.Settled(), Waiting: c.waiting(), Held: c.heldActions()}
	for _, t := range c.transitions() {
		progress.Remaining += t.remaining
		for _, s := range t.committing {
			progress.Running, progress.Ages = append(progress.Running, outline(s.Action)), append(progress.Ages, 0)
		}
	}
	for _, n := range c.nodes {
		room := max(0, maxRunningShown-len(progress.Running))
		for _, f := range n.flights[:min(len(n.flights), room)] {
			progress.Running, progress.Ages = append(progress.Running, outline(&f.Action)), append(progress.Ages, c.world.Now-f.since)
		}
	}
	return progress
}

// heldSteps returns the steps that a rule held back when they were last tried.
func (c *Controller) heldSteps() (held []*step) {
	for _, t := range c.transitions() {
		for i := range t.steps {
			if s := &t.steps[i]; s.state == api.StepWaiting && s.currentHold().applies() {
				held = append(held, s)
			}
		}
	}
	return held
}

// heldActions lists the held steps, and then for each other resource the first of its steps that waits for one of them.
func (c *Controller) heldActions() (actions []api.HeldAction) {
	type waiter struct{ step, cause *step }
	var queue []waiter
	visited, listed := map[*step]bool{}, map[string]bool{}
	for _, s := range c.heldSteps() {
		queue, visited[s] = append(queue, waiter{s, s}), true
	}
	for ; len(queue) > 0 && len(actions) < maxHeldShown; queue = queue[1:] {
		s, cause := queue[0].step, queue[0].cause
		if s == cause || s.Kind == cib.ActionRun && !listed[s.Resource] {
			listed[s.Resource] = true
			actions = append(actions, heldAction(s, cause))
		}
		for _, next := range s.next {
			if !visited[next] && !next.ended() {
				queue, visited[next] = append(queue, waiter{next, cause}), true
			}
		}
	}
	return actions
}

// heldAction describes a step that waits because cause is held. The two may be the same step.
func heldAction(s, cause *step) api.HeldAction {
	hold := cause.currentHold()
	action := api.HeldAction{
		Resource: s.Resource, Action: s.String(), Rule: hold.rule.name, Reason: hold.reason(cause), IsProblem: hold.rule.needsAdmin,
	}
	if s != cause {
		action.Behind = cause.String()
	}
	return action
}

// waiting describes what the cluster is waiting for, if that will not end soon by itself.
func (c *Controller) waiting() (reasons []string) {
	if !c.policy.mayAct() {
		reasons = append(reasons, c.world.Self+" is elected, but does nothing until a majority answers its heartbeats")
	}
	if n := c.awaitedController(); n != nil {
		reasons = append(reasons, fmt.Sprintf("waiting for %s to join, or for its time to run out", n.name))
	}
	if took := c.world.Now - c.jobBegan; c.job != nil && took > c.world.Peers.Timing.Tolerance {
		const text = "the scheduler has been planning for %s, and no action begins until it has finished"
		reasons = append(reasons, fmt.Sprintf(text, took.Round(time.Second)))
	}
	for _, d := range c.fenceDemands() {
		if err := d.Obstacle(c.world.World); err != nil {
			reasons = append(reasons, err.Error())
		}
	}
	var held []string
	for _, s := range c.heldSteps() {
		if hold := s.currentHold(); hold.rule.needsAdmin {
			held = append(held, hold.reason(s))
		}
	}
	slices.Sort(held)
	return append(reasons, slices.Compact(held)...)
}

// Problems returns what an admin should know, each as a sentence.
func (c *Controller) Problems() []string {
	problems := c.waiting()
	if c.current != nil {
		problems = slices.Concat(c.current.plan.Problems, problems)
	}
	return problems
}

// Steps returns the plan being carried out, or the last one that had actions.
func (c *Controller) Steps() (steps []api.Step) {
	if c.lastBusy == nil {
		return nil
	}
	for i := range c.lastBusy.steps {
		s := &c.lastBusy.steps[i]
		steps = append(steps, api.Step{Action: outline(s.Action), State: s.state})
	}
	return steps
}

// Online reports whether a node is admitted and has answered.
func (c *Controller) Online(name string) bool {
	n := c.byName[name]
	return n != nil && n.presence == online
}
