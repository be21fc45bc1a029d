package controller

import (
	"slices"
	"sync"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

// staleAfter is how long a plan may go on being carried out once its own
// results have changed the history. Some actions are seen to be needed only by
// the next plan, and they should not wait for an unrelated slow start.
const staleAfter = 250 * time.Millisecond

// planning says when the next plan is due.
type planning struct {
	// dirty: something has happened that the plan did not count on, so nothing
	// more of it may begin.
	dirty bool
	// stale: something has happened that it did count on.
	stale   bool
	staleAt time.Duration
	// recheckAt is by the monotonic clock; the plan's own RecheckAt is by the wall.
	recheckAt time.Duration
}

func (c *Controller) touch() {
	if !c.stale {
		// Planning for a large cluster should leave time for carrying the plan out.
		c.stale, c.staleAt = true, c.world.Now+staleAfter+time.Duration(len(c.nodes))*time.Millisecond
	}
}

func (c *Controller) mustPlan() bool {
	if t := c.current; t != nil {
		at := t.plan.RecheckAt
		expired := c.world.Now >= c.recheckAt || !at.IsZero() && !c.world.Wall.Before(at)
		if expired || c.stale && (t.remaining == 0 || c.world.Now >= c.staleAt) && c.awaitedController() == nil {
			c.dirty = true
		}
	}
	return c.dirty && c.awaitedController() == nil
}

// awaitedController returns a controller without whose answer no plan can be made.
func (c *Controller) awaitedController() *node {
	for _, n := range c.nodes {
		if !n.remote && n.presence == awaited {
			return n
		}
	}
	return nil
}

func (c *Controller) plan() {
	status := c.status(forPlanning)
	config, wall := c.configuration(), c.world.Wall
	plan := scheduler.Schedule(config, status, wall)
	c.awaitProbes(plan)
	next := newTransition(plan)
	next.inspect = sync.OnceValue(func() *scheduler.State { return scheduler.Inspect(config, status, wall) })
	c.planning = planning{recheckAt: c.world.Now + recheckInterval(c.world.Options)}
	c.out.Planned = &Input{c.world.Ledger.Config(), status, c.world.Wall, next.remaining}

	c.finishing = slices.DeleteFunc(c.transitions(), func(t *transition) bool { return !c.retire(t, next) })
	if c.current = next; next.remaining > 0 {
		c.lastBusy = next
	} else {
		c.throttle.sweep(c.world.Now)
	}
	c.timeline.act.plannedWith(c.world.Now, next.remaining+c.inFlight > 0)
	c.deferMoves(next)
	c.resolve(next)
	c.adoptFlights()
	c.payDebts()
	c.demands = slices.DeleteFunc(c.demands, func(d fencer.Demand) bool { return !next.demands(d) })

	// Without a fencing in the plan, there is nothing that a fenced node's peers must be told.
	for _, n := range c.nodes {
		if !c.solo() && n.member.Standing == ledger.Fenced && n.holdsAnything() && next.concerns[n.name] == 0 {
			c.forgetNode(n)
			c.dirty = true
		}
	}
}

func recheckInterval(options cib.Options) time.Duration {
	if options.RecheckInterval <= 0 {
		return 24 * time.Hour
	}
	return options.RecheckInterval
}

// adoptFlights joins the new plan to what is under way. The plan was made as if
// the actions in flight had not begun. One that it would begin now becomes its
// own; any other holds back its group until it ends and the plan is made again.
func (c *Controller) adoptFlights() {
	t := c.current
	if c.inFlight == 0 && len(c.finishing) == 0 {
		return
	}
	hold := func(a *cib.Action) {
		t.heldGroups[t.plan.Group(a.Resource)], t.heldNodes[a.Node] = true, true
	}
	for _, old := range c.finishing {
		for i := range old.steps {
			if s := &old.steps[i]; !s.ended() && s.Kind != cib.ActionMilestone {
				hold(s.Action)
			}
		}
	}
	ready := map[whereabouts][]*step{}
	for _, s := range t.ready {
		ready[whereabouts{s.Node, s.Resource}] = append(ready[whereabouts{s.Node, s.Resource}], s)
	}
	for _, n := range c.nodes {
		for _, f := range n.flights {
			if f.step != nil && !f.step.ended() && slices.Contains(c.finishing, f.step.transition) {
				continue
			}
			f.step, f.recheck = nil, false
			if !n.attached {
				continue // the plan has seen it in the history, as pending
			}
			candidates := ready[whereabouts{n.name, f.Action.Resource}]
			at := slices.IndexFunc(candidates, func(s *step) bool { return s.state == api.StepWaiting && sameAction(s.Action, &f.Action) })
			if at < 0 {
				hold(&f.Action)
				continue
			}
			f.step = candidates[at]
			f.step.begin()
		}
	}
}
