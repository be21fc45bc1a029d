package controller

import (
	"fmt"
	"slices"

	"systole/agent/ledger"
	"systole/cib"
)

// A node that leaves does not stop what the cluster may not manage, as in
// maintenance. The scheduler takes a node that has left to hold nothing, so the
// ledger notes what it left running, and that is not started or promoted
// anywhere else until the node has come back or been fenced.

// leftRunning returns what must run only once, and is active on a departing node.
// A guest's own resources go with its container.
func (c *Controller) leftRunning(n *node) (left []ledger.Holding) {
	if c.isGuest(n) || !n.holdsAnything() {
		return nil
	}
	state := c.current.inspect().Node(n.name)
	if state == nil {
		return nil
	}
	for _, r := range state.Running {
		if r.Managed || r.Agent.Class == "stonith" || r.Agent.IsConnection() || !MayBeActive(n.records[r.HistoryID]) {
			continue
		}
		if anonymous := r.ID != r.HistoryID; !anonymous || r.Role == cib.RolePromoted {
			left = append(left, ledger.Holding{Node: n.name, Resource: r.HistoryID, OnlyPromoted: anonymous})
		}
	}
	return left
}

// holdings returns what departed nodes have left running.
func (c *Controller) holdings() (all []ledger.Holding) {
	for _, n := range c.nodes {
		all = append(all, n.member.Left...)
	}
	return all
}

// holder returns the node that has left running what a step would activate, or "".
func (g gate) holder(s *step) string {
	at := slices.IndexFunc(g.left, func(h ledger.Holding) bool {
		return h.Resource == s.Resource && activates(s.Action) && (!h.OnlyPromoted || s.Task == cib.TaskPromote)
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
	return reasons
}
