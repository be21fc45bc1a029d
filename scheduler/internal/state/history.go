package state

import (
	"slices"

	"systole/cib"
)

// readHistory replays each node's history. A remote node's history counts once
// its connection is known to be up, and a connection may run on another remote node.
func (c *Cluster) readHistory() {
	waiting := c.nodesInStatusOrder()
	for progress := true; progress; {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(n *Node) bool {
			ready := c.historyCounts(n)
			if ready {
				c.replayNode(n)
			}
			return ready
		})
		progress = len(waiting) < before
		waiting, c.unread = append(waiting, c.unread...), nil
	}
	for _, n := range waiting {
		// The history of an absent node is read only if fencing is enabled. Without fencing, the node counts as off.
		if c.options.Fencing {
			c.replayNode(n)
		}
	}
	c.restartContainers()
	for _, n := range c.nodes {
		n.deriveRemoteLiveness()
	}
}

// nodesInStatusOrder lists the nodes that have a status. Reading them in the
// status's order keeps the numbers of anonymous instances the same from plan to plan.
func (c *Cluster) nodesInStatusOrder() []*Node {
	byStatus := make(map[*cib.NodeState]*Node, len(c.nodes))
	for _, n := range c.nodes {
		byStatus[n.status] = n
	}
	var nodes []*Node
	for i := range c.status.Nodes {
		if n := byStatus[&c.status.Nodes[i]]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// historyCounts reports whether a node's history can be read now. A shutdown
// lock is kept in the history of a node that is down.
func (c *Cluster) historyCounts(n *Node) bool {
	switch {
	case n.kind == Controller:
		return n.liveness.Online || c.options.Fencing || c.options.ShutdownLock
	case n.connection == nil:
		return false
	}
	return n.isConnected() || c.options.ShutdownLock && n.Container() == nil
}

func (c *Cluster) replayNode(n *Node) {
	n.deriveRemoteLiveness()
	var contained []*cib.History
	for i := range n.status.Resources {
		history := &n.status.Resources[i]
		if len(history.Operations) == 0 && history.ShutdownLock == 0 {
			continue
		}
		r := c.owner(history, n)
		c.readLock(r, n, history)
		c.readOperations(r, n, history)
		if r.orphan && r.container == nil && history.Container != "" {
			contained = append(contained, history)
		}
	}
	// An orphan's container may be an orphan that comes later in the same history.
	for _, history := range contained {
		c.byID[history.ID].putIn(c.byID[history.Container])
	}
}

func (c *Cluster) readOperations(r *Resource, n *Node, history *cib.History) {
	if r.Anonymous() && len(r.active) == 0 {
		r.recordedID = history.ID
	}
	switch {
	case len(history.Operations) == 0:
	case !r.orphan && history.Agent == r.Agent() && onlyFoundStopped(history):
		r.markKnown(n) // This is most of a large status, so it gets no record.
	default:
		rec := &Record{node: n, history: history, operations: history.InOrder()}
		r.records = append(r.records, rec)
		c.replay(r, rec)
	}
}

// onlyFoundStopped reports whether a history is one probe that found nothing.
func onlyFoundStopped(history *cib.History) bool {
	op := &history.Operations[0]
	return len(history.Operations) == 1 && op.IsProbe() && op.Expect == cib.ExitNotRunning && op.AsExpected()
}

// owner finds the primitive that a history belongs to, making an orphan if there is none.
func (c *Cluster) owner(history *cib.History, n *Node) *Resource {
	r := c.byID[history.ID]
	if r == nil {
		// Old histories number the instances of anonymous clones.
		if numbered := c.byID[cib.BaseName(history.ID)]; numbered != nil && numbered.Anonymous() {
			r = numbered
		}
	}
	switch {
	case r == nil || !r.IsPrimitive():
		return c.addOrphan(history)
	case r.Anonymous():
		if own := n.ownCopyOf(r); own != nil {
			return own
		}
		return c.anonymousOwner(r, n)
	case r.id != history.ID:
		// The clone is unique now, and was anonymous when this history was written.
		return c.addOrphan(history)
	}
	return r
}
