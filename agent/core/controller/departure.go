package controller

import (
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/scheduler"
)

func (c *Controller) proposeDepartures() {
	if c.current == nil {
		return
	}
	var departure ledger.Depart
	for _, n := range c.nodes {
		leaves := n.member.MayHold() && (c.current.departing[n.name] || n.gone || c.remoteHasLeft(n))
		if !leaves {
			continue
		}
		left := c.leftRunning(n)
		busy := len(left) > 0 || c.current.departing[n.name] && n.runsServices()
		if c.world.Ledger.Detains(n.name, busy) {
			continue
		}
		departure.Boots = append(departure.Boots, ledger.Boot{Node: n.name, Boot: n.member.Boot})
		departure.Left = append(departure.Left, left...)
		if busy {
			departure.Busy = append(departure.Busy, n.name)
		}
	}
	if len(departure.Boots) > 0 {
		c.addProposal("depart", ledger.Command{Depart: &departure})
	}
}

// remoteHasLeft reports whether a remote node is known to hold nothing, and no connection to
// it is running or about to. For a guest, the history of its container decides.
func (c *Controller) remoteHasLeft(n *node) bool {
	if !n.remote || n.attached || n.host != nil {
		return false
	}
	if !c.planIsValid() || c.current.concerns[n.name] > 0 || c.unansweredController() != nil {
		return false
	}
	return c.isGuest(n) || !c.world.Options.Fencing || n.answered && !n.holdsAnything()
}

// A node that leaves does not stop unmanaged resources, as in maintenance. But the scheduler assumes
// that a node that has left holds nothing. So the ledger records what the node left running, and none of
// that is started or promoted elsewhere until the node has returned or been fenced.

// leftRunning returns the resources that must not run twice, and that will stay active on a departing node or in its guests.
func (c *Controller) leftRunning(n *node) []ledger.Holding {
	if c.isGuest(n) || !c.current.departing[n.name] {
		return nil
	}
	left := c.exclusive(n, nil)
	if len(left) == 0 {
		return nil
	}
	for _, guest := range c.current.inspect().Nodes {
		if guest.Container != "" && n.records[guest.Container].History.MayBeActive() {
			left = append(left, c.exclusive(c.node(guest.Name), c.unprobed(guest))...)
		}
	}
	for i := range left {
		left[i].Node = n.name
	}
	return left
}

// unprobed returns the resources that a guest may run without a record of them, as after a cleanup.
func (c *Controller) unprobed(guest scheduler.Node) (ids []string) {
	for i := range c.current.steps {
		if s := &c.current.steps[i]; s.Node == guest.Name && s.IsProbe() && !s.ended() {
			ids = append(ids, s.Resource)
		}
	}
	// No probe is planned for a guest that nothing connects to.
	if bundle := c.current.inspect().Resource(guest.Bundle); bundle != nil {
		for _, replica := range bundle.Replicas {
			if replica.Inner == nil || replica.Container.ID != guest.Container {
				continue
			}
			if id := replica.Inner.HistoryID; c.node(guest.Name).records[id].History.Latest() == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// exclusive returns the resources and promoted roles that may be active on a node, and must not be
// active on another too. unknown are the resources whose state on the node is not known. A clone's
// promoted role is left out only if the node has reported that its instance is not promoted.
func (c *Controller) exclusive(n *node, unknown []string) (held []ledger.Holding) {
	for _, f := range n.flights {
		if activates(&f.Action) && outlivesAgent(f.Action.Agent) {
			unknown = append(unknown, f.Action.Resource)
		}
	}
	ids := slices.Clone(unknown)
	for id, record := range n.records {
		if record.History.MayBeActive() && outlivesAgent(record.History.Agent) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if !c.hasInstances(id) {
			held = append(held, ledger.Holding{Resource: id})
		}
		history := n.records[id].History
		unpromoted := n.answered && !slices.Contains(unknown, id) && plainlyRunning(history) && history.Presence() != cib.Promoted
		if !unpromoted && c.hasInstances(cib.BaseName(id)) {
			held = append(held, ledger.Holding{Resource: cib.BaseName(id), OnlyPromoted: true})
		}
	}
	return held
}

// outlivesAgent reports whether a resource goes on when Systole ends on its node.
func outlivesAgent(agent cib.Agent) bool { return agent.Class != "stonith" && !agent.IsConnection() }
