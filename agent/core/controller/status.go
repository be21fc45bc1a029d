package controller

import (
	"maps"
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

type purpose bool

const (
	forPlanning purpose = true
	forShowing  purpose = false
)

// Status returns the cluster's status, with the actions in flight shown as
// pending. The result is immutable.
func (c *Controller) Status() *cib.Status { return c.status(forShowing) }

func (c *Controller) status(why purpose) *cib.Status {
	status := c.policy.newStatus()
	status.Succession, status.FeatureSet, status.Tickets = true, cib.FeatureSet, c.world.Ledger.Tickets
	if why == forShowing {
		// These flags are only for this controller's own plans, and not for a client that plans from the status.
		status.WindingDown, status.Leaving = false, false
	}
	ids := make(map[string]string, len(c.world.Config.Nodes))
	for _, configured := range c.world.Config.Nodes {
		ids[configured.Name] = configured.ID
		if !configured.Remote {
			c.node(configured.Name) // a configured node that is no controller is down
		}
	}
	for _, n := range c.nodes {
		p := n.presence
		if status.WindingDown && p != online {
			p = down // so that no stop waits for a node that is out of reach
		}
		id, configured := ids[n.name]
		if n.remote {
			id, configured = n.name, n.member.Standing != "" || len(n.records) > 0
		}
		if configured && !c.neverSeen(n, p) {
			state := n.nodeState(p, why)
			state.ID = id
			c.markVacant(n, &state)
			status.Nodes = append(status.Nodes, state)
		}
	}
	return status
}

// neverSeen reports whether a node has no place in the status yet.
func (c *Controller) neverSeen(n *node, p presence) bool {
	return p == unseen || p == awaited && n.member.Standing == "" && !c.world.Peers.Peer(n.name).Reachable()
}

// nodeState returns the node's part of a status. A plan sees the actions in flight only on a node without a session.
func (n *node) nodeState(p presence, why purpose) cib.NodeState {
	if p != n.presence || why == forShowing && n.attached && len(n.flights) > 0 {
		return *n.describe(p, true)
	}
	if n.state == nil {
		n.state = n.describe(p, !n.attached)
	}
	return *n.state
}

// ShutdownAttribute is the transient attribute by which a node asks to leave.
const ShutdownAttribute = "shutdown"

func (n *node) describe(p presence, withFlights bool) *cib.NodeState {
	state := &cib.NodeState{Name: n.name, Remote: n.remote, Join: cib.JoinDown, Expected: cib.JoinMember}
	switch {
	case n.remote:
		state.Join, state.Expected = "", ""
		state.InCluster, state.Fenced = p != down, n.member.Standing == ledger.Fenced
	case p == online:
		state.InCluster, state.Online, state.Join = true, true, cib.JoinMember
	case p == awaited:
		state.InCluster, state.Online, state.Join, state.Expected = true, true, cib.JoinPending, cib.JoinDown
	case p == down:
		state.Expected = cib.JoinDown
	}
	if p != down {
		// A node that is lost on its way out has not left cleanly.
		state.Attributes = slices.DeleteFunc(slices.Concat(n.attributes, n.member.Unfenced), func(a cib.Pair) bool {
			return p == lost && a.Name == ShutdownAttribute
		})
	}
	records := n.records
	if withFlights && len(n.flights) > 0 {
		records = n.withFlights()
	}
	state.Resources = make([]cib.History, 0, len(records))
	for _, id := range slices.Sorted(maps.Keys(records)) {
		record := records[id]
		if p == down && record.History.ShutdownLock == 0 {
			continue
		}
		state.Resources = append(state.Resources, record.History)
		for _, failure := range record.Failures {
			count, last := failure.Attributes(id)
			state.Attributes = append(state.Attributes, count, last)
		}
	}
	return state
}

// withFlights returns the records with the actions in flight as pending
// operations. For a node that has gone silent, this is how a plan learns that a
// start may have happened there.
func (n *node) withFlights() map[string]cib.Record {
	records := maps.Clone(n.records)
	for _, f := range n.flights {
		a := &f.Action
		if !n.showsAsPending(a) {
			continue
		}
		record := records[a.Resource]
		record.History.ID, record.History.Agent = a.Resource, a.Agent
		record.History.Operations = append(slices.Clip(record.History.Operations), cib.Operation{
			ID: cib.OperationKey(a.Resource, a.Task, 0), Task: a.Task, Call: -1,
			Outcome: cib.OutcomePending, Code: cib.ExitUnknown, Expect: a.Expect, FeatureSet: cib.FeatureSet,
			MigrateSource: a.Meta.Get("migrate_source"), MigrateTarget: a.Meta.Get("migrate_target"),
		})
		records[a.Resource] = record
	}
	return records
}

func (n *node) showsAsPending(a *cib.Action) bool {
	switch {
	case !n.attached:
		return activates(a)
	case a.Agent.IsConnection() && a.Task == cib.TaskStart:
		return false // a pending start counts as active, and would show its remote as online
	}
	return activates(a) || a.Kind == cib.ActionRun && (a.Task == cib.TaskStop || a.Task == cib.TaskDemote)
}
