package controller

import (
	"slices"

	"systole/cib"
)

// windsDown reports whether a node without quorum must stop or demote what it
// holds. It then plans as if it were alone, so that no stop waits for a peer.
func (c *Controller) windsDown() bool {
	policy := c.world.Options.NoQuorum
	return c.solo() && (policy != cib.QuorumFreeze && policy != cib.QuorumIgnore || c.leaving())
}

func (c *Controller) leaving() bool {
	return c.node(c.world.Self).attributes.Get(ShutdownAttribute) != ""
}

// configuration returns what to plan by. A node that winds down counts on no
// fencing, not even its own, which may fail: it really stops all that it can.
func (c *Controller) configuration() *cib.Config {
	if !c.windsDown() {
		return c.world.Config
	}
	overrides := cib.Pairs{{Name: "fencing-enabled", Value: "false"}}
	if c.leaving() {
		overrides = append(overrides, cib.Pair{Name: "no-quorum-policy", Value: string(cib.QuorumStop)})
	}
	config := *c.world.Config
	config.Properties = slices.Concat(cib.Blocks{{Pairs: overrides}}, config.Properties)
	return &config
}

// keep notes what a node that has just lost quorum holds. A later welcome can
// only take from that: an elected node may have had the executor in between, and
// may count on what it saw.
func (c *Controller) keep(record cib.Record, first bool) {
	id, op := record.History.ID, latest(record.History)
	switch {
	case !MayBeActive(record) || op.Task == cib.TaskMigrateTo:
		delete(c.kept, id)
	case op.Task == cib.TaskPromote || op.Code.Plain() == cib.ExitPromoted:
		if first {
			c.kept[id] = cib.TaskPromote
		}
	case first || c.kept[id] != "":
		c.kept[id] = cib.TaskStart
	}
}

// allowedAlone reports whether a node without quorum may take a step. It never
// fences, and it may bring a resource back only to the role that it had here:
// the majority starts nothing that this node held before it has fenced it.
func (c *Controller) allowedAlone(s *step) bool {
	if s.Kind == cib.ActionFence {
		return false
	}
	kept := c.kept[s.Resource]
	return !activates(s.Action) || s.Task == kept || s.Task == cib.TaskStart && kept == cib.TaskPromote
}

// RunsServices reports whether anything is active on this node that would outlive its agent.
func (c *Controller) RunsServices() bool {
	for _, record := range c.node(c.world.Self).records {
		if MayBeActive(record) && outlivesAgent(record.History.Agent) {
			return true
		}
	}
	return false
}

// StatusAlone returns the status that a controller of term 0 would show, given
// this node's records. It is for a node that has no elected node to ask.
func (c *Controller) StatusAlone(records []cib.Record) *cib.Status {
	self := c.node(c.world.Self)
	self.records, self.answered = map[string]cib.Record{}, true
	for _, record := range records {
		c.setRecord(self, record)
	}
	c.reviewNodes()
	for _, n := range c.nodes {
		if n.presence != online && n.presence != down && !n.remote && c.world.Peers.Peer(n.name).Reachable() {
			n.presence = awaited
		}
	}
	return c.Status()
}
