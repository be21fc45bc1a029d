package controller

import (
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
)

// copyInterval is how often changed records and new events go into the ledger.
const copyInterval = time.Second

// latest returns the last operation that a history holds, or nil.
func latest(history cib.History) (last *cib.Operation) {
	for i := range history.Operations {
		if op := &history.Operations[i]; last == nil || op.Call > last.Call {
			last = op
		}
	}
	return last
}

// MayBeActive is false only if the record's last word is that the resource is
// stopped, or that the node lacks what it takes to run it.
func MayBeActive(record cib.Record) bool {
	switch op := latest(record.History); {
	case op == nil:
		return false
	case op.IsProbe():
		absent := op.Code == cib.ExitNotRunning || op.Code == cib.ExitNotInstalled || op.Code == cib.ExitInvalidParameter
		return op.Outcome != cib.OutcomeNotInstalled && (op.Outcome != cib.OutcomeDone || !absent)
	default:
		return op.Task != cib.TaskStop || op.Outcome != cib.OutcomeDone || op.Code != cib.ExitOK
	}
}

func (n *node) holdsAnything() bool {
	for _, record := range n.records {
		if MayBeActive(record) {
			return true
		}
	}
	return len(n.flights) > 0
}

// takeRecord stores an executor's record. Shutdown locks are the controller's
// to keep, since they outlive the node's boot; a start ends one.
func (c *Controller) takeRecord(n *node, record cib.Record) {
	if n.owed[record.History.ID] = record.Owed; len(record.Owed) == 0 {
		delete(n.owed, record.History.ID)
	}
	record.Owed, record.History.ShutdownLock = nil, 0
	if !MayBeActive(record) {
		record.History.ShutdownLock = n.records[record.History.ID].History.ShutdownLock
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
	if record.Empty() && record.History.ShutdownLock == 0 {
		delete(n.records, id)
	} else {
		n.records[id] = record
	}
	n.uncopied[id], n.state = true, nil
	c.touch()
}

// trackConnection keeps up with which controller hosts a remote's connection.
func (c *Controller) trackConnection(host *node, record cib.Record) {
	remote := c.node(record.History.ID)
	remote.remote, remote.doubted = true, remote.doubted || len(record.Failures) > 0
	switch {
	case connected(record):
		// The source of a migration keeps its link, and serves until the target has one.
		if remote.host == nil || host.answered && latest(record.History).Task != cib.TaskMigrateTo {
			remote.host = host
		}
	case remote.host == host:
		// It may have been started elsewhere while this host was lost.
		remote.host = nil
		for _, other := range c.nodes {
			if !other.remote && other != host && connected(other.records[remote.name]) {
				remote.host = other
			}
		}
	}
}

func connected(record cib.Record) bool {
	op := latest(record.History)
	return op != nil && op.Outcome == cib.OutcomeDone && op.Code == cib.ExitOK && op.Task != cib.TaskStop
}

// worthCopying returns what the ledger should hold in place of a record. A
// resource that is plainly stopped needs no copy.
func worthCopying(id string, record cib.Record) cib.Record {
	if MayBeActive(record) || len(record.Failures) > 0 || record.History.ShutdownLock != 0 {
		return record
	}
	return cib.Record{History: cib.History{ID: id}}
}

func sameRecord(a, b cib.Record) bool {
	return a.History.ShutdownLock == b.History.ShutdownLock &&
		slices.Equal(a.History.Operations, b.History.Operations) && slices.Equal(a.Failures, b.Failures)
}

// pendingCopy returns what the ledger lacks.
func (c *Controller) pendingCopy() (batch ledger.Copy) {
	l := c.world.Ledger
	for _, n := range c.nodes {
		var records []cib.Record
		for _, id := range slices.Sorted(maps.Keys(n.uncopied)) {
			want := worthCopying(id, n.records[id])
			if sameRecord(want, l.Records[n.name][id]) {
				delete(n.uncopied, id)
			} else if n.member.MayHold() || want.Empty() && want.History.ShutdownLock == 0 {
				records = append(records, want)
			}
		}
		if len(records) > 0 {
			batch.Nodes = append(batch.Nodes, ledger.NodeCopy{Node: n.name, Boot: n.member.Boot, Records: records})
		}
	}
	batch.Events = c.timeline.uncopied(l)
	return batch
}

func (c *Controller) proposeCopy() {
	if c.world.Now < c.copyAt {
		return
	}
	c.copyAt = c.world.Now + copyInterval
	if batch := c.pendingCopy(); len(batch.Nodes)+len(batch.Events) > 0 {
		c.addProposal("copy", ledger.Command{Copy: &batch})
	}
}

// Copied reports whether the ledger has all that this controller has seen, and
// hurries the next copy if not. An elected node that leaves waits for it.
func (c *Controller) Copied() bool {
	batch := c.pendingCopy()
	if len(batch.Nodes)+len(batch.Events) > 0 {
		c.copyAt = 0
		return false
	}
	return true
}

// locksCopied reports whether the ledger has a node's shutdown locks, which
// must be there before its departure is.
func (c *Controller) locksCopied(n *node) bool {
	for id := range n.uncopied {
		if n.records[id].History.ShutdownLock != c.world.Ledger.Records[n.name][id].History.ShutdownLock {
			c.copyAt = 0
			return false
		}
	}
	return true
}
