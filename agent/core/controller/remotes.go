package controller

import (
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

// The scheduler places resources on a remote node whose connection it is about to start. If
// that node is dead, a service that is moved or recovered to it would stay down until the
// connection's start has failed on every controller. This file prevents that.

// isRemoteMachine reports whether a node is a remote, and not a guest.
func (c *Controller) isRemoteMachine(n *node) bool { return n.remote && !c.isGuest(n) }

// markVacant marks the status of a remote node that is known to hold nothing. It also marks the node as
// possibly dead if it was fenced, if it left in this term, or if a connection to it has failed.
func (c *Controller) markVacant(n *node, state *cib.NodeState) {
	bootIsOver := n.member.Standing == ledger.Fenced || n.member.Standing == ledger.Departed
	if n.presence == down && bootIsOver && c.isRemoteMachine(n) {
		state.Vacant = true
		state.Doubtful = n.connectionTried || n.member.Standing == ledger.Fenced
	}
}

// probesUnreachableRemote reports whether a step probes a remote that nothing is going to connect to, because
// its connection is unmanaged. If that remote may hold resources, the gate keeps them from starting elsewhere.
func (s *step) probesUnreachableRemote() bool {
	n := s.node
	if !s.IsProbe() || !n.remote || n.member.Standing == "" {
		return false
	}
	return (n.presence == down || n.presence == awaited) && n.host == nil && s.transition.concerns[n.name] == 0
}

// probeUnwatchedConnection probes the connection of a remote node that a plan is waiting for, if
// no monitor would report its loss. That happens when maintenance has just ended.
func (c *Controller) probeUnwatchedConnection(n *node) {
	if n.host == nil || n.attached || !n.host.ready() || c.current == nil {
		return
	}
	if c.job != nil || c.world.Now < max(n.soughtSince, n.probedAt)+c.world.Peers.Timing.Tolerance {
		return
	}
	watched := slices.ContainsFunc(n.host.records[n.name].History.Operations, func(op cib.Operation) bool {
		return op.Interval > 0 && op.ID != cib.FailureSlot(n.name)
	})
	if !watched && slices.ContainsFunc(c.current.ready, func(s *step) bool { return s.Node == n.name }) {
		n.probedAt = c.world.Now
		c.probe(c.current, n.host, n.name, "its node does not answer")
	}
}

// remotesThatWillNotAnswer returns the remote nodes that a start is waiting for, and that have no
// connection or do not answer their session. The start can go ahead only once they are fenced.
func (c *Controller) remotesThatWillNotAnswer() (remotes []*node) {
	if !c.planIsValid() || len(c.current.ready) == 0 {
		return nil
	}
	g := c.policy.gate()
	if !slices.ContainsFunc(c.current.ready, g.bars) {
		return nil
	}
	for _, n := range g.unanswered {
		if c.isRemoteMachine(n) && c.current.concerns[n.name] == 0 && (n.host == nil || c.ignoresSessions(n)) {
			remotes = append(remotes, n)
		}
	}
	return remotes
}

// strandedRemotes returns the remotes on which the plan must stop something before it will
// connect to them again, as on the source of a migration. Only fencing ends that wait.
func (c *Controller) strandedRemotes() (remotes []*node) {
	if !c.planIsValid() || !c.world.Options.Fencing {
		return nil
	}
	for _, s := range c.current.ready {
		if s.Task == cib.TaskStop && s.node != nil && c.lacksConnection(s.node) && s.precedesAllOfConnection() {
			remotes = append(remotes, s.node)
		}
	}
	return remotes
}

// lacksConnection reports whether a remote may hold resources, and no connection to it is running or in flight.
func (c *Controller) lacksConnection(n *node) bool {
	if n.attached || n.host != nil || !n.member.MayHold() {
		return false
	}
	return c.isRemoteMachine(n) && !c.current.busyGroups[c.current.plan.Group(n.name)]
}

// precedesAllOfConnection reports whether every remaining step that fences the
// step's node, or acts on its connection, waits for this step.
func (s *step) precedesAllOfConnection() bool {
	waiting := 0
	for later := range s.transition.behind(func(other *step) bool { return other == s }) {
		if later.Kind != cib.ActionMilestone && later.Agent.IsConnection() && later.Resource == s.Node {
			waiting++
		}
	}
	return waiting > 0 && waiting == s.transition.concerns[s.Node]
}

// markMovesToAbsentRemotes notes the stops and demotions that make way for a start on a remote
// that is not connected yet. It leaves out those that the remote's connection itself needs.
func (c *Controller) markMovesToAbsentRemotes(t *transition) {
	targets, needed := map[int][]*node{}, map[*step]bool{}
	absent := func(name string) *node {
		if n := c.byName[name]; n != nil && n.presence == down && c.isRemoteMachine(n) {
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
		s := &t.steps[i]
		makesWay := s.Task == cib.TaskStop || s.Task == cib.TaskDemote || s.Task == cib.TaskMigrateTo
		if makesWay && !needed[s] {
			s.makesWayFor = targets[s.Group]
		}
	}
}

// trackConnection records which controller hosts a remote node's connection.
func (c *Controller) trackConnection(host *node, record cib.Record) {
	remote := c.node(record.History.ID)
	remote.remote = true
	if len(record.Failures) > 0 {
		remote.connectionTried = true
	}
	switch {
	case record.History.Healthy():
		// The source of a migration stays the host until the target has connected.
		if remote.host == nil || host.answered && holdsItself(record.History) {
			remote.host = host
		}
	case remote.host == host:
		// The connection may have been started elsewhere while this host was lost.
		remote.host = nil
		for _, other := range c.nodes {
			if !other.remote && other != host && other.records[remote.name].History.Healthy() {
				remote.host = other
			}
		}
	}
}
