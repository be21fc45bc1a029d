package controller

import (
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
)

func (s *step) begin() {
	s.state = api.StepRunning
	if s.notifies("pre") {
		s.transition.announced[s.notice()] = true
	}
}

// collect takes in all that has ended, so that a new plan sees its effects.
func (c *Controller) collect() {
	for _, t := range c.transitions() {
		t.errands = slices.DeleteFunc(t.errands, c.errandDone)
		c.resolve(t)
		for _, name := range slices.Sorted(maps.Keys(t.fenced)) {
			c.judge(c.node(name)) // what it held may just have been forgotten
		}
	}
	before := len(c.finishing)
	c.finishing = slices.DeleteFunc(c.finishing, func(t *transition) bool { return t.remaining == 0 })
	c.dirty = c.dirty || len(c.finishing) < before
}

// resolve ends the unblocked steps that need nobody, and readies the others.
func (c *Controller) resolve(t *transition) {
	for len(t.unblocked) > 0 {
		s := t.unblocked[0]
		t.unblocked = t.unblocked[1:]
		switch {
		case s.ended():
		case s.tainted && (!s.owed() || !MayBeActive(c.node(s.Node).records[s.Resource])):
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

// dispatch begins every step that can begin.
func (c *Controller) dispatch() {
	gate := c.gate()
	c.window.expire(c.world.Now)
	for _, t := range c.transitions() {
		for again := true; again && !c.dirty; {
			t.ready = slices.DeleteFunc(t.ready, func(s *step) bool { return s.state != api.StepWaiting || c.try(s, gate) })
			t.errands = slices.DeleteFunc(t.errands, c.errandDone)
			again = len(t.unblocked) > 0
			c.resolve(t)
		}
	}
}

// try begins a step, or reports that it must wait.
func (c *Controller) try(s *step, gate gate) (begun bool) {
	if s.node == nil {
		s.node = c.node(s.Node)
	}
	t, n := s.transition, s.node
	switch {
	case n.remote && s.Kind == cib.ActionRun && c.window.full():
		return false
	case t == c.current && c.held(s), c.solo() && !c.allowedAlone(s):
		return false
	case c.solo() && s.Kind != cib.ActionDepart && (s.Agent.IsConnection() && !c.isGuest(c.node(s.Resource)) || n.remote && !c.isGuest(n)):
		s.finish(true) // a remote is the majority's to recover
	case s.Kind == cib.ActionFence, s.Kind == cib.ActionDepart:
		if s.Kind == cib.ActionDepart && (!c.solo() && !c.locksCopied(n) || !c.harboursNothing(t, n)) {
			return false
		}
		s.begin()
		t.errands = append(t.errands, s)
		c.beginErrand(s)
	case s.Kind != cib.ActionRun && !n.attached && (n.presence == down || n.presence == lost):
		// The history of a node that is away is the controller's to edit, except
		// for what says that a resource may be active there.
		if record := n.records[s.Resource]; s.Kind != cib.ActionForget || !MayBeActive(record) {
			c.setRecord(n, record.Apply(s.Action, cib.Operation{}))
		}
		s.finish(true)
	case s.IsProbe() && n.remote && n.member.Standing != "" && (n.presence == down || n.presence == awaited) && n.host == nil && t.concerns[n.name] == 0:
		// Nothing is going to connect to it: its connection is unmanaged. If it may
		// hold resources, the gate keeps them from starting elsewhere.
		s.finish(true)
	case !n.ready() || gate.unflushed || gate.bars(s) || gate.holder(s) != "":
		return false
	case n.repeats(s):
		s.begin()
		s.finish(true)
	case c.atLimit(n, s.Action) || !c.accountedFor(s) || !c.throttle.allow(c.world.Now, s.Action):
		return false
	default:
		s.begin()
		c.send(n, *s.Action, s)
	}
	return true
}

// held reports whether a step must wait for an action in flight that its plan
// does not know of: one in its group, or on a node that it would let go of.
func (c *Controller) held(s *step) bool {
	t := s.transition
	if s.Kind == cib.ActionFence || s.Kind == cib.ActionDepart {
		return s.Kind == cib.ActionDepart && t.heldNodes[s.Node]
	}
	return s.deferred() || t.heldGroups[s.Group] || s.Task == cib.TaskStop && s.Agent.IsConnection() && t.heldNodes[s.Resource]
}

func (c *Controller) atLimit(n *node, a *cib.Action) bool {
	options := &c.world.Options
	if options.BatchLimit > 0 && c.inFlight >= options.BatchLimit || options.NodeActionLimit > 0 && len(n.flights) >= options.NodeActionLimit {
		return true
	}
	if options.MigrationLimit == 0 || a.Task != cib.TaskMigrateTo {
		return false
	}
	source, target := a.Node, a.Meta.Get("migrate_target")
	migrations := map[string]int{}
	for _, other := range c.nodes {
		for _, f := range other.flights {
			if f.Action.Task == cib.TaskMigrateTo || f.Action.Task == cib.TaskMigrateFrom {
				migrations[f.Action.Meta.Get("migrate_source")]++
				migrations[f.Action.Meta.Get("migrate_target")]++
			}
		}
	}
	return max(migrations[source], migrations[target]) >= options.MigrationLimit
}

func (c *Controller) beginErrand(s *step) {
	switch {
	case s.Kind == cib.ActionFence:
		c.demand(s.Action)
	case c.solo():
		c.out.MayLeave = c.out.MayLeave || s.Node == c.world.Self
	default:
		s.transition.departing[s.Node] = true
	}
}

// errandDone ends a fencing or a departure that the ledger shows.
func (c *Controller) errandDone(s *step) bool {
	n := c.node(s.Node)
	switch {
	case s.ended():
		return true
	case s.Kind == cib.ActionDepart && n.member.MayHold() && !c.solo():
		return false
	case s.Kind == cib.ActionFence && !c.met(s.Action):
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
