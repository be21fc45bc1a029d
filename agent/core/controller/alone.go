package controller

import (
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
)

// alone is the policy of a node without quorum. It drives only its own executor and
// the guests that run on it. It commits nothing and never fences.
type alone struct {
	*Controller
	// kept has the role of each resource that the node held when it lost quorum.
	kept map[string]cib.Presence
}

func newAlone(c *Controller) alone {
	// Orders from an earlier period without quorum may still be in flight, and new ones must have greater numbers.
	c.sequence = uint64(c.world.Now)
	c.note(api.Event{Kind: api.EventElection, Node: c.world.Self, Text: c.world.Self + " acts alone", Cause: "it has no quorum"})
	return alone{c, map[string]cib.Presence{}}
}

func (a alone) mayAct() bool { return true }

func (a alone) judge(n *node) presence {
	switch {
	case n.remote && n.attached:
		return online
	case n.remote:
		return n.remotePresence()
	case n.name != a.world.Self:
		return a.controllerPresence(n, func(*node, liveness.Peer) string { return "this node has no quorum" })
	case n.answered:
		return online
	}
	return awaited
}

func (a alone) route(n *node) (via string, reachable bool) {
	if !n.remote {
		return "", n.name == a.world.Self
	}
	via, reachable = n.hostRoute()
	return via, reachable && a.isGuest(n)
}

// A node that has been fenced must still be able to stop what it holds.
func (a alone) refusal(*node, ledger.Arrival) string { return "" }

// A node alone starts only what it held, so it need not wait for any other.
func (a alone) gate() gate { return gate{} }

// hold allows a resource to be started or promoted only up to the role that it had on this node. That is
// safe because the majority fences this node before it starts anything that was active here.
func (a alone) hold(s *step) hold {
	kept := a.kept[s.Resource]
	switch {
	case s.Kind == cib.ActionFence:
	case !activates(s.Action):
		return hold{}
	case s.Task == cib.TaskStart && kept >= cib.Active, s.Task == cib.TaskPromote && kept == cib.Promoted:
		return hold{}
	}
	return hold{ruleNoQuorum, a.world.Self}
}

// skips leaves remote nodes and their connections to the majority.
func (a alone) skips(s *step) bool {
	if s.Kind == cib.ActionDepart {
		return false
	}
	if s.Agent.IsConnection() && !a.isGuest(a.node(s.Resource)) {
		return true
	}
	return s.node.remote && !a.isGuest(s.node)
}

func (a alone) beginDeparture(s *step) {
	if s.Node == a.world.Self {
		a.out.MayLeave = true
	}
}

func (a alone) departed(*node) bool { return true }

func (a alone) newStatus() *cib.Status {
	leaving := a.node(a.world.Self).attributes.Get(ShutdownAttribute) != ""
	keepsRunning := a.world.Options.NoQuorum == cib.QuorumFreeze || a.world.Options.NoQuorum == cib.QuorumIgnore
	return &cib.Status{WindingDown: leaving || !keepsRunning, Leaving: leaving}
}

// recordReported notes the role that a resource had when the node lost quorum. A later report can only lower
// it: an elected node may have driven the executor in between, and may rely on what it saw.
func (a alone) recordReported(record cib.Record, firstReport bool) {
	id, held := record.History.ID, record.History.Presence()
	switch {
	case !holdsItself(record.History):
		delete(a.kept, id)
	case firstReport:
		a.kept[id] = held
	default:
		a.kept[id] = min(a.kept[id], held)
	}
}

func (a alone) ledgerChanged(*ledger.State)      {}
func (a alone) presenceChanging(*node, presence) {}
func (a alone) planTakenUp(*transition)          {}
func (a alone) advanced()                        {}

// RunsServices reports whether anything is active on this node that would outlive its agent.
func (c *Controller) RunsServices() bool { return c.node(c.world.Self).runsServices() }

func (n *node) runsServices() bool {
	for _, record := range n.records {
		if record.History.MayBeActive() && outlivesAgent(record.History.Agent) {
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
		unknown := n.presence != online && n.presence != down
		if unknown && !n.remote && c.world.Peers.Peer(n.name).Reachable() {
			n.presence = awaited
		}
	}
	return c.Status()
}
