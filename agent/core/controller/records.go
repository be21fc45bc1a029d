package controller

import (
	"slices"

	"systole/cib"
)

// plainlyRunning reports whether a history says that the resource runs well on its own node.
func plainlyRunning(history cib.History) bool { return history.Healthy() && holdsItself(history) }

// saysNothing reports whether a record holds no information.
func saysNothing(record cib.Record) bool { return record.Empty() && record.History.ShutdownLock == 0 }

func sameRecord(a, b cib.Record) bool {
	return a.History.ShutdownLock == b.History.ShutdownLock &&
		slices.Equal(a.History.Operations, b.History.Operations) && slices.Equal(a.Failures, b.Failures)
}

// emptyRecord returns a resource's record on the node with all operations and failures left out.
func (n *node) emptyRecord(id string) cib.Record {
	return cib.Record{History: cib.History{ID: id, Agent: n.records[id].History.Agent}}
}

func (n *node) holdsAnything() bool {
	for _, record := range n.records {
		if record.History.MayBeActive() {
			return true
		}
	}
	return len(n.flights) > 0
}

// hasInstances reports whether several nodes may run a resource under one name.
func (c *Controller) hasInstances(id string) bool {
	for r := c.world.Config.Resource(id); r != nil; r = r.Parent {
		if r.Kind == cib.KindClone || r.Kind == cib.KindBundle {
			return true
		}
	}
	return false
}

// takeRecord stores an executor's record. The controller keeps a shutdown lock itself,
// since the lock must outlive the node's boot. A start ends the resource's lock.
func (c *Controller) takeRecord(n *node, record cib.Record) {
	id := record.History.ID
	if len(record.Owed) > 0 {
		n.owed[id] = record.Owed
	} else {
		delete(n.owed, id)
	}
	record.Owed, record.History.ShutdownLock = nil, 0
	if !record.History.MayBeActive() {
		record.History.ShutdownLock = n.records[id].History.ShutdownLock
	}
	c.setRecord(n, record)
}

func (c *Controller) setLock(n *node, resource string, at int64) {
	if record, known := n.records[resource]; known && record.History.ShutdownLock != at {
		record.History.ShutdownLock = at
		c.setRecord(n, record)
	}
}

func (c *Controller) setRecord(n *node, record cib.Record) {
	id := record.History.ID
	if record.History.Agent.IsConnection() || n.records[id].History.Agent.IsConnection() {
		c.trackConnection(n, record)
	}
	if sameRecord(record, n.records[id]) {
		return
	}
	if saysNothing(record) {
		delete(n.records, id)
	} else {
		n.records[id] = record
	}
	n.uncopied[id], n.state = true, nil
	c.noteHistoryChanged()
}
