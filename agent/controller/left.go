package controller

import (
	"fmt"
	"maps"
	"slices"

	"systole/agent/ledger"
	"systole/cib"
)

// A node that leaves does not stop what the cluster may not manage, as in
// maintenance. The scheduler takes a node that has left to hold nothing, so the
// ledger notes what it left running, and that is not started or promoted
// anywhere else until the node has come back or been fenced.

// leftRunning returns what must run only once, and is active on a node that the
// plan lets go or in the guests that it leaves running.
func (c *Controller) leftRunning(n *node) []ledger.Holding {
	if c.isGuest(n) || !c.current.departing[n.name] {
		return nil
	}
	left := c.exclusive(n)
	if len(left) == 0 {
		return nil
	}
	for _, guest := range c.current.inspect().Nodes {
		if guest.Container != "" && MayBeActive(n.records[guest.Container]) {
			left = append(left, c.exclusive(c.node(guest.Name))...)
		}
	}
	for i := range left {
		left[i].Node = n.name
	}
	return left
}

// exclusive returns what a node may hold that no other may have as well. An
// instance of a clone is let off only if the node has said that it is not promoted.
func (c *Controller) exclusive(n *node) (held []ledger.Holding) {
	records := n.withFlights()
	for _, id := range slices.Sorted(maps.Keys(records)) {
		record := records[id]
		rising := slices.ContainsFunc(n.flights, func(f *flight) bool { return f.Action.Resource == id && activates(&f.Action) })
		if !rising && !MayBeActive(record) || !outlivesAgent(record.History.Agent) {
			continue
		}
		unpromoted := n.answered && !rising && plainlyRunning(record) && latest(record.History).Task != cib.TaskPromote
		if instance := c.hasInstances(id); !instance || !unpromoted {
			held = append(held, ledger.Holding{Resource: id, OnlyPromoted: instance})
		}
	}
	return held
}

// holdings returns what departed nodes have left running.
func (c *Controller) holdings() (all []ledger.Holding) {
	for _, n := range c.nodes {
		all = append(all, n.member.Left...)
	}
	return all
}

// holder returns the node that has left running what a step would activate, or "".
// A promotion that must wait is not announced either, since that has to be fresh.
func (g gate) holder(s *step) string {
	at := slices.IndexFunc(g.left, func(h ledger.Holding) bool {
		return h.Resource == s.Resource && (s.Task == cib.TaskPromote || activates(s.Action) && !h.OnlyPromoted ||
			s.notifies("pre") && s.notice().task == string(cib.TaskPromote))
	})
	if at < 0 {
		return ""
	}
	return g.left[at].Node
}

func (c *Controller) waitingForHolders() (reasons []string) {
	if g := c.gate(); len(g.left) > 0 {
		for _, s := range c.current.ready {
			if node := g.holder(s); node != "" {
				reasons = append(reasons, fmt.Sprintf(
					"%s left with %s still running; start Systole there, or power it off and run: systole fence confirm %[1]s", node, s.Resource))
			}
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

// outlivesAgent reports whether a resource goes on when Systole ends on its node.
func outlivesAgent(agent cib.Agent) bool { return agent.Class != "stonith" && !agent.IsConnection() }
