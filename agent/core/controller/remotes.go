package controller

import (
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

// The scheduler counts on a remote whose connection it is about to start. If that
// remote is dead, a service that is moved or recovered to it stays down until the
// start has failed on every controller. This file keeps that from happening.

// doubt makes plans give nothing to a remote that is known to hold nothing and may
// well be dead: it was fenced, it left in this term, or a connection to it has
// failed. They still try to connect, and use the node once it is online.
func (c *Controller) doubt(n *node, state *cib.NodeState) {
	if !n.remote || n.presence != down || n.member.Standing == "" || n.member.MayHold() || c.isGuest(n) {
		return
	}
	// A node that has left needs no fencing before it is tried again.
	state.Fenced = true
	if n.doubted || n.member.Standing == ledger.Fenced {
		state.Attributes = cib.Pairs{{Name: "standby", Value: "on"}}
	}
}

// checkUnwatched asks after the connection of a remote that keeps a plan waiting,
// if no monitor would tell of its loss, as when maintenance has just ended.
func (c *Controller) checkUnwatched(n *node) {
	tolerance, host := c.world.Peers.Timing.Tolerance, n.host
	if host == nil || n.attached || !host.ready() || c.solo() || c.current == nil || c.world.Now < max(n.sought, n.askedAt)+tolerance {
		return
	}
	watched := slices.ContainsFunc(host.records[n.name].History.Operations, func(op cib.Operation) bool {
		return op.Interval > 0 && op.ID != cib.FailureSlot(n.name)
	})
	if !watched && slices.ContainsFunc(c.current.ready, func(s *step) bool { return s.Node == n.name }) {
		n.askedAt = c.world.Now
		c.probe(c.current, host, n.name, "its node does not answer")
	}
}

// stranded returns the remotes on which the plan must stop something before it will
// connect to them again, as on the source of a migration. Only fencing ends that wait.
func (c *Controller) stranded() (remotes []*node) {
	t := c.current
	if c.dirty || t == nil || !c.world.Options.Fencing {
		return nil
	}
	for _, s := range t.ready {
		n := s.node
		if n == nil || s.Task != cib.TaskStop || !n.remote || n.attached || n.host != nil || !n.member.MayHold() || c.isGuest(n) || t.heldGroups[t.plan.Group(n.name)] {
			continue
		}
		waiting := 0
		for later := range t.behind(func(other *step) bool { return other == s }) {
			if later.Kind != cib.ActionMilestone && later.Agent.IsConnection() && later.Resource == n.name {
				waiting++
			}
		}
		if waiting > 0 && waiting == t.concerns[n.name] {
			remotes = append(remotes, n)
		}
	}
	return remotes
}

// deferMoves notes the stops and demotions that make way for a start on a remote
// that is not connected yet. Those that its connection itself needs go ahead.
func (c *Controller) deferMoves(t *transition) {
	targets, needed := map[int][]*node{}, map[*step]bool{}
	absent := func(name string) *node {
		if n := c.byName[name]; n != nil && n.remote && n.presence == down && !c.isGuest(n) {
			return n
		}
		return nil
	}
	for i := range t.steps {
		s := &t.steps[i]
		if s.Kind != cib.ActionRun || s.Task != cib.TaskStart {
			continue
		}
		if s.Agent.IsConnection() && absent(s.Resource) != nil {
			s.ancestors(needed, func(*step) {})
		} else if n := absent(s.Node); n != nil {
			targets[s.Group] = append(targets[s.Group], n)
		}
	}
	for i := range t.steps {
		if s := &t.steps[i]; (s.Task == cib.TaskStop || s.Task == cib.TaskDemote || s.Task == cib.TaskMigrateTo) && !needed[s] {
			s.awaits = targets[s.Group]
		}
	}
}

// deferred reports whether a step makes way for a remote that is still absent.
func (s *step) deferred() bool {
	return slices.ContainsFunc(s.awaits, func(n *node) bool { return n.presence == down })
}
