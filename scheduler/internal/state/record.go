package state

import (
	"slices"

	"systole/cib"
)

// Record is the history of one primitive on one node.
type Record struct {
	node    *Node
	history *cib.History
	// operations are in the order in which they ran.
	operations []*cib.Operation
	failures   []*cib.Operation
	expired    []*cib.Operation
	// role is where the history leaves the resource on this node.
	role cib.Role
}

// Records lists a primitive's histories. A node that has only probed it, and found it stopped, has none.
func (r *Resource) Records() []*Record { return r.records }

// Record returns a primitive's history on a node, or nil.
func (r *Resource) Record(n *Node) *Record {
	var found *Record
	for _, rec := range r.records {
		// Old histories can have several entries for one anonymous instance.
		if rec.node == n && (found == nil || rec.role > found.role) {
			found = rec
		}
	}
	return found
}

// Node returns the node that keeps the history.
func (rec *Record) Node() *Node { return rec.node }

// Agent returns the agent that ran the operations.
func (rec *Record) Agent() cib.Agent { return rec.history.Agent }

// Failures lists the operations that went wrong, and have not expired.
func (rec *Record) Failures() []*cib.Operation { return rec.failures }

// Expired lists the recurring operations whose failures have expired. Each must be started afresh to report again.
func (rec *Record) Expired() []*cib.Operation { return rec.expired }

// SinceStart lists the operations that ran since the resource last started or stopped on the node.
// If the start is no longer in the history, the list begins at the last promotion or demotion.
func (rec *Record) SinceStart() []*cib.Operation {
	from, started := 0, false
	for i, op := range rec.operations {
		switch {
		case op.Task == cib.TaskStart || op.Task == cib.TaskMigrateFrom:
			from, started = i, true
		case op.Task == cib.TaskStop && op.Outcome != cib.OutcomePending:
			// Even a stop that fails has ended the recurring operations.
			from, started = i+1, false
		case !started && (op.Task == cib.TaskPromote || op.Task == cib.TaskDemote):
			from = i
		}
	}
	return rec.operations[from:]
}

// Recurring lists the recurring operations that the node is running, with or
// without those that have yet to give their first result. rec may be nil.
func (rec *Record) Recurring(withPending bool) []*cib.Operation {
	if rec == nil || !rec.node.liveness.Online {
		return nil
	}
	var running []*cib.Operation
	for _, op := range rec.SinceStart() {
		// The entry for the last failure stays when its operation is cancelled.
		recurs := op.Interval > 0 && op.Outcome != cib.OutcomeCancelled && !rec.isLastFailure(op)
		if recurs && (withPending || op.Outcome != cib.OutcomePending) {
			running = slices.DeleteFunc(running, func(earlier *cib.Operation) bool { return SameOperation(earlier, op) })
			running = append(running, op)
		}
	}
	return running
}

func (rec *Record) isLastFailure(op *cib.Operation) bool {
	return op.ID == cib.FailureSlot(rec.history.ID)
}

// SameOperation reports whether two entries of one history are results of the same <op>.
func SameOperation(a, b *cib.Operation) bool { return a.Task == b.Task && a.Interval == b.Interval }
