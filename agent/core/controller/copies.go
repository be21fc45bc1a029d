package controller

import (
	"maps"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
)

// The ledger has a delayed copy of the executors' records, so that a newly elected node can plan for a dead one.

// copyInterval is how often changed records and new events go into the ledger.
const copyInterval = time.Second

// worthCopying returns what the ledger should hold in place of a record. A
// resource that is plainly stopped needs no copy.
func worthCopying(id string, record cib.Record) cib.Record {
	if record.History.MayBeActive() || len(record.Failures) > 0 || record.History.ShutdownLock != 0 {
		return record
	}
	return cib.Record{History: cib.History{ID: id}}
}

// pendingCopy returns the records and events that the ledger does not have yet.
func (c *Controller) pendingCopy() (batch ledger.Copy) {
	l := c.world.Ledger
	for _, n := range c.nodes {
		var records []cib.Record
		for _, id := range slices.Sorted(maps.Keys(n.uncopied)) {
			want := worthCopying(id, n.records[id])
			if sameRecord(want, l.Records[n.name][id]) {
				delete(n.uncopied, id)
			} else if n.member.MayHold() || saysNothing(want) {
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
// hurries the next copy if not. An elected node that leaves waits for that.
func (c *Controller) Copied() bool {
	batch := c.pendingCopy()
	if len(batch.Nodes)+len(batch.Events) > 0 {
		c.copyAt = 0
		return false
	}
	return true
}

// locksCopied reports whether the ledger has a node's shutdown locks, and hurries the
// next copy if not. The locks must be committed before the node's departure is.
func (c *Controller) locksCopied(n *node) bool {
	for id := range n.uncopied {
		if n.records[id].History.ShutdownLock != c.world.Ledger.Records[n.name][id].History.ShutdownLock {
			c.copyAt = 0
			return false
		}
	}
	return true
}

// dropOutdatedCopies is called when a node reports that it runs a resource. It forgets that the
// resource ran on nodes that have not answered. The ledger's copy for those nodes dates from
// before a move, and would make a plan restart the resource as active twice.
func (c *Controller) dropOutdatedCopies(live cib.Record) {
	id := live.History.ID
	if !plainlyRunning(live.History) || c.hasInstances(id) {
		return
	}
	for _, n := range c.nodes {
		if copied := n.records[id].History; !n.answered && copied.MayBeActive() && !copied.Latest().Task.IsMigration() {
			c.setRecord(n, n.emptyRecord(id))
		}
	}
}
