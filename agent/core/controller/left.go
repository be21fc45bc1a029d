package controller

import (
	"fmt"
	"slices"
	"strings"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/scheduler"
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
	left := c.exclusive(n, nil)
	if len(left) == 0 {
		return nil
	}
	for _, guest := range c.current.inspect().Nodes {
		if guest.Container != "" && MayBeActive(n.records[guest.Container]) {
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
			if id := replica.Inner.HistoryID; latest(c.node(guest.Name).records[id].History) == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// exclusive returns what a node may hold that no other may have as well, given
// the resources whose state there is unknown. A clone's promoted role is let off
// only if the node has said that its instance is not promoted.
func (c *Controller) exclusive(n *node, unknown []string) (held []ledger.Holding) {
	for _, f := range n.flights {
		if activates(&f.Action) && outlivesAgent(f.Action.Agent) {
			unknown = append(unknown, f.Action.Resource)
		}
	}
	ids := slices.Clone(unknown)
	for id, record := range n.records {
		if MayBeActive(record) && outlivesAgent(record.History.Agent) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if !c.hasInstances(id) {
			held = append(held, ledger.Holding{Resource: id})
		}
		record := n.records[id]
		unpromoted := n.answered && !slices.Contains(unknown, id) && plainlyRunning(record) && latest(record.History).Task != cib.TaskPromote
		if !unpromoted && c.hasInstances(unnumbered(id)) {
			held = append(held, ledger.Holding{Resource: unnumbered(id), OnlyPromoted: true})
		}
	}
	return held
}

// unnumbered returns the name that the instances of a unique clone share.
func unnumbered(id string) string {
	name, _, _ := strings.Cut(id, ":")
	return name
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
	if len(g.left) == 0 {
		return ""
	}
	promotes := s.Task == cib.TaskPromote || s.notifies("pre") && s.notice().task == string(cib.TaskPromote)
	at := slices.IndexFunc(g.left, func(h ledger.Holding) bool {
		if h.OnlyPromoted {
			return promotes && h.Resource == unnumbered(s.Resource)
		}
		return activates(s.Action) && h.Resource == s.Resource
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
