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
	ids := make(map[string]string, len(c.world.Config.Nodes))
	status := &cib.Status{Quorate: !c.solo(), Succession: true, FeatureSet: cib.FeatureSet, Tickets: c.world.Ledger.Tickets}
	for _, configured := range c.world.Config.Nodes {
		ids[configured.Name] = configured.ID
		if !configured.Remote {
			c.node(configured.Name) // one that is no controller is down
		}
	}
	if !c.solo() {
		status.ElectedID = ids[c.world.Self]
	}
	for _, n := range c.nodes {
		p := n.presence
		if why == forPlanning && p != online && c.windsDown() {
			p = down
		}
		id, configured := ids[n.name]
		if n.remote {
			id, configured = n.name, n.member.Standing != "" || len(n.records) > 0
		}
		if !configured || p == unseen || p == awaited && n.member.Standing == "" && !c.world.Peers.Peer(n.name).Reachable() {
			continue
		}
		if n.state == nil {
			n.state = n.describe(n.presence, !n.attached)
		}
		state := *n.state
		if p != n.presence || why == forShowing && n.attached && len(n.flights) > 0 {
			state = *n.describe(p, true)
		}
		if why == forPlanning {
			c.doubt(n, &state)
		}
		state.ID = id
		status.Nodes = append(status.Nodes, state)
	}
	return status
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
		if !activates(a) && (!n.attached || a.Kind != cib.ActionRun || a.Task != cib.TaskStop && a.Task != cib.TaskDemote) {
			continue
		}
		if n.attached && a.Agent.IsConnection() && a.Task == cib.TaskStart {
			continue // a pending start counts as active, and would show its remote as online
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
