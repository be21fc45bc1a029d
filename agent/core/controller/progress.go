package controller

import (
	"fmt"
	"slices"

	"systole/cib"
	"systole/internal/api"
)

// maxShown bounds the running actions that a progress report lists.
const maxShown = 100

// outline returns an action without its parameters, which may hold secrets.
func outline(a *cib.Action) cib.Action {
	bare := *a
	bare.Params, bare.Meta = nil, nil
	return bare
}

// Idle reports whether no order is in flight on a node that can be reached.
func (c *Controller) Idle() bool {
	return len(c.finishing) == 0 && !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.attached && len(n.flights) > 0 })
}

// Settled reports whether there is nothing left to do.
func (c *Controller) Settled() bool {
	return !c.dirty && !c.stale && c.current.remaining == 0 && c.Idle() &&
		!slices.ContainsFunc(c.nodes, func(n *node) bool {
			return n.open() && n.presence != online || !n.remote && n.presence == online && (!n.attached || n.flushing)
		})
}

// Progress says what is left to do, and what it waits for.
func (c *Controller) Progress() api.Progress {
	progress := api.Progress{Settled: c.Settled(), Waiting: c.waiting()}
	for _, t := range c.transitions() {
		progress.Remaining += t.remaining
		for _, s := range t.errands {
			progress.Running = append(progress.Running, outline(s.Action))
		}
	}
	for _, n := range c.nodes {
		for _, f := range n.flights[:min(len(n.flights), max(0, maxShown-len(progress.Running)))] {
			progress.Running = append(progress.Running, outline(&f.Action))
		}
	}
	return progress
}

func (c *Controller) waiting() (reasons []string) {
	if n := c.awaitedController(); n != nil {
		reasons = append(reasons, fmt.Sprintf("waiting for %s to join, or for its time to run out", n.name))
	}
	for _, d := range c.fenceDemands() {
		if err := d.Obstacle(c.world.World); err != nil {
			reasons = append(reasons, err.Error())
		}
	}
	if g := c.gate(); len(g.keepers) > 0 && slices.ContainsFunc(c.current.ready, g.bars) {
		reasons = append(reasons, fmt.Sprintf("nothing starts until %s has answered or been fenced, since it may hold resources", g.keepers[0].name))
	}
	return append(reasons, c.waitingForHolders()...)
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
