package controller

import (
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
)

// collect processes all steps that have ended, so that a new plan sees their effects.
func (c *Controller) collect() {
	for _, t := range c.transitions() {
		t.committing = slices.DeleteFunc(t.committing, c.finishIfCommitted)
		c.resolve(t)
		if len(t.fenced) == 0 {
			continue // as in most turns, and sorting would allocate
		}
		for _, name := range slices.Sorted(maps.Keys(t.fenced)) {
			c.reviewPresence(c.node(name)) // what the node held may just have been forgotten
		}
	}
	before := len(c.finishing)
	c.finishing = slices.DeleteFunc(c.finishing, func(t *transition) bool { return t.remaining == 0 })
	if len(c.finishing) < before {
		c.invalidatePlan()
	}
}

// resolve handles the steps whose last predecessor has ended. It ends the milestones
// and the steps that follow a failure, and marks the others as ready.
func (c *Controller) resolve(t *transition) {
	for len(t.unblocked) > 0 {
		s := t.unblocked[0]
		t.unblocked = t.unblocked[1:]
		switch {
		case s.ended():
		case s.afterFailure && !c.outlivesFailure(s):
			s.finish(false)
		case s.Kind != cib.ActionMilestone:
			t.ready = append(t.ready, s)
		default:
			if guest := c.byName[s.Node]; s.fences() && guest != nil {
				t.fenced[s.Node], guest.gone = true, true
				c.forgetNode(guest)
			}
			s.finish(true)
		}
	}
}

// outlivesFailure reports whether a step is still carried out although an action before it has failed.
// That is true of a notification that an instance which may be running still has to receive.
func (c *Controller) outlivesFailure(s *step) bool {
	return s.owed() && c.node(s.Node).records[s.Resource].History.MayBeActive()
}

// dispatcher is one pass over the steps that are ready.
type dispatcher struct {
	*Controller
	gate gate
}

// dispatch begins every step that can begin.
func (c *Controller) dispatch() {
	if !c.planIsValid() {
		return
	}
	d := &dispatcher{c, c.policy.gate()}
	c.window.expire(c.world.Now)
	for _, t := range c.transitions() {
		for again := true; again && c.planIsValid(); {
			t.ready = slices.DeleteFunc(t.ready, func(s *step) bool { return s.state != api.StepWaiting || d.try(s) })
			t.committing = slices.DeleteFunc(t.committing, c.finishIfCommitted)
			again = len(t.unblocked) > 0
			c.resolve(t)
		}
	}
}

// try begins a step, or records in the step why it must wait.
func (d *dispatcher) try(s *step) (begun bool) {
	if s.node == nil {
		s.node = d.node(s.Node)
	}
	switch {
	case d.held(s, beforeAnyStep...):
		return false
	case d.policy.skips(s), s.probesUnreachableRemote():
		s.finish(true)
	case s.Kind == cib.ActionFence:
		s.beginCommitting()
		d.demandFence(s.Action)
	case s.Kind == cib.ActionDepart:
		if d.held(s, (*dispatcher).holdForStrayMigration) {
			return false
		}
		s.beginCommitting()
		d.policy.beginDeparture(s)
	case s.Kind != cib.ActionRun && s.node.away():
		d.editHistory(s)
		s.finish(true)
	case d.held(s, forSafety...):
		return false
	case s.repeatsNotification():
		s.begin()
		s.finish(true)
	case d.held(s, beforeSending...):
		return false
	default:
		d.throttle.count(d.world.Now, s.Action)
		d.backoff.count(d.world.Now, s)
		s.begin()
		d.send(s.node, *s.Action, s)
	}
	return true
}

// editHistory changes the records of a node that is away, as its executor would.
// It never erases the record that a resource may be active there.
func (c *Controller) editHistory(s *step) {
	if record := s.node.records[s.Resource]; s.Kind != cib.ActionForget || !record.History.MayBeActive() {
		c.setRecord(s.node, record.Apply(s.Action, cib.Operation{}))
	}
}

// finishIfCommitted ends a fencing or a departure that the ledger shows, and reports whether the step has ended.
func (c *Controller) finishIfCommitted(s *step) bool {
	n := c.node(s.Node)
	switch {
	case s.ended():
		return true
	case s.Kind == cib.ActionDepart && !c.policy.departed(n):
		return false
	case s.Kind == cib.ActionFence && !c.dropDemandIfMet(s.Action):
		return false
	case s.fences():
		s.transition.fenced[s.Node] = true
		if n.member.Standing == ledger.Fenced {
			c.forgetNode(n)
		}
	}
	s.finish(true)
	return true
}
