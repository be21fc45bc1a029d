package controller

import (
	"slices"
	"time"

	"systole/cib"
)

// flight is an order that has been sent and has not ended.
type flight struct {
	cib.Order
	node *node
	// step is the step that waits for it, or nil if no plan does.
	step *step
	// recheck is true for a probe that a plan waits for, although it is not one of the plan's steps.
	recheck bool
	// countsUntil is when the order stops counting towards [windowSize], or 0 if it does not count.
	countsUntil time.Duration
	// since is when it was sent, or when this controller learned of it.
	since time.Duration
}

// actionKey identifies an action by what it does, so that it can be recognised in another plan.
type actionKey struct {
	node, resource string
	task           cib.Task
	interval       time.Duration
}

func keyOf(a *cib.Action) actionKey { return actionKey{a.Node, a.Resource, a.Task, a.Interval} }

// sameAction reports whether two actions on one node would do the same.
func sameAction(a, b *cib.Action) bool {
	if a.Kind != b.Kind || keyOf(a) != keyOf(b) || a.Expect != b.Expect {
		return false
	}
	return slices.Equal(a.Params, b.Params) && (a.Task != cib.TaskNotify || slices.Equal(a.Meta, b.Meta))
}

// activates reports whether an action can make a resource active or promoted
// where it was not.
func activates(a *cib.Action) bool {
	return a.Kind == cib.ActionRun && (a.Task == cib.TaskStart || a.Task == cib.TaskPromote || a.Task.IsMigration())
}

// send gives an order to a node that is ready.
func (c *Controller) send(n *node, action cib.Action, s *step) *flight {
	action.After = nil
	if action.Task == cib.TaskStart && !c.world.Options.StartFailureIsFatal {
		action.Meta = append(slices.Clip(action.Meta), cib.Pair{Name: "start_failure_is_fatal", Value: "false"})
	}
	if action.Task == cib.TaskPromote {
		for _, other := range c.nodes {
			clear(other.toldOfDemotion)
		}
	}
	f := &flight{Order: cib.Order{Stamp: c.stamp(), Action: action}, node: n, step: s, since: c.world.Now}
	n.flights = append(n.flights, f)
	c.inFlight++
	if n.remote {
		c.window.add(c.world.Now, f)
	}
	c.noteCheck(f)

	at := slices.IndexFunc(c.out.Deliveries, func(d Delivery) bool { return d.Session.Stamp == n.session.Stamp })
	if at < 0 {
		at, c.out.Deliveries = len(c.out.Deliveries), append(c.out.Deliveries, Delivery{Session: n.session})
	}
	c.out.Deliveries[at].Orders = append(c.out.Deliveries[at].Orders, f.Order)
	return f
}

// takeResult takes the result of an order.
func (c *Controller) takeResult(f *flight, result cib.Operation) {
	action := &f.Action
	result.Expect = action.Expect
	// A failed notification changes nothing: there is no recovery from one.
	ok := action.Kind != cib.ActionRun || action.Task == cib.TaskNotify || result.AsExpected()
	c.noteResult(f, result)
	if notifies(action, post) && noticeOf(action).task == cib.TaskDemote {
		f.node.toldOfDemotion[action.Resource] = noticeOf(action)
	}
	if action.Kind == cib.ActionForget {
		c.setLock(f.node, action.Resource, 0)
		if c.world.Config.Resource(cib.BaseName(action.Resource)) != nil {
			c.invalidatePlan() // Its agent has changed, and the new one must probe before it starts.
		}
	} else if action.Kind == cib.ActionClearFailures {
		c.invalidatePlan() // The plan still avoided that node.
	} else if ok && action.Lock != 0 {
		c.setLock(f.node, action.Resource, action.Lock)
	}
	c.endFlight(f, ok)
}

// endFlight forgets an order, and ends the step that waited for it.
func (c *Controller) endFlight(f *flight, ok bool) {
	f.node.flights = slices.DeleteFunc(f.node.flights, func(other *flight) bool { return other == f })
	f.node.state = nil
	c.inFlight--
	c.window.remove(f)
	if f.Action.Task == cib.TaskMigrateTo {
		clear(c.checked)
	}
	if f.step != nil {
		f.step.finish(ok)
	}
	planned := f.recheck || f.step != nil && f.step.transition == c.current
	if !ok || !planned {
		c.invalidatePlan()
	}
}

// reconcileFlights replaces the orders believed to be in flight on a node by the node's own
// list. That adds orders of earlier terms. It removes those that the node has finished or
// never received, and the node's records show which of the two it was.
func (c *Controller) reconcileFlights(n *node, orders []cib.Order) {
	for _, f := range slices.Clone(n.flights) {
		if !slices.ContainsFunc(orders, func(o cib.Order) bool { return o.Stamp == f.Stamp }) {
			c.endFlight(f, false)
		}
	}
	for _, order := range orders {
		if !slices.ContainsFunc(n.flights, func(f *flight) bool { return f.Stamp == order.Stamp }) {
			n.flights = append(n.flights, &flight{Order: order, node: n, since: c.world.Now})
			c.inFlight++
		}
	}
}
