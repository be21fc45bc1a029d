package state

import (
	"slices"
	"strings"
	"time"

	"systole/cib"
)

// Failure is one entry in the history of a primitive on a node.
type Failure struct {
	Resource  *Resource
	Operation *cib.Operation
	record    *Record
}

// Node returns the node where the operation ran.
func (f Failure) Node() *Node { return f.record.node }

// failCount is what one node attribute says of the failures of one operation.
type failCount struct {
	// id has the instance number, if the attribute has one.
	id string
	// operation is TASK_MILLISECONDS, or empty for a count of all operations.
	operation string
	count     cib.Score
	last      int64
}

// readFailCount notes an attribute if it is fail-count-ID#OPERATION or last-failure-ID#OPERATION.
func (c *Cluster) readFailCount(n *Node, attribute cib.Pair) {
	var entry failCount
	counted, isCount := strings.CutPrefix(attribute.Name, "fail-count-")
	timed, isTime := strings.CutPrefix(attribute.Name, "last-failure-")
	switch {
	case isCount:
		entry.id, entry.operation, _ = strings.Cut(counted, "#")
		entry.count = cib.ScoreOr(attribute.Value, 0)
	case isTime:
		entry.id, entry.operation, _ = strings.Cut(timed, "#")
		entry.last = unixTime(attribute.Value)
	default:
		return
	}
	if n.failCounts == nil {
		n.failCounts = map[string][]failCount{}
	}
	id := cib.BaseName(entry.id)
	if n.failCounts[id] == nil {
		c.failedOn[id] = append(c.failedOn[id], n)
	}
	n.failCounts[id] = append(n.failCounts[id], entry)
}

// NodesWithFailCounts lists the nodes that have a fail count for a primitive, or for another instance of it.
func (c *Cluster) NodesWithFailCounts(r *Resource) []*Node {
	return c.failedOn[cib.BaseName(r.config.ID)]
}

// counts reports whether a fail count is about r. All anonymous instances share theirs.
func (entry failCount) counts(r *Resource) bool { return entry.id == r.id || r.Anonymous() }

// RecordedFailures sums a primitive's failures on a node, expired or not, and gives the Unix time of the last.
func (r *Resource) RecordedFailures(n *Node) (count cib.Score, last int64) {
	for _, entry := range n.failCounts[cib.BaseName(r.config.ID)] {
		if entry.counts(r) {
			count, last = count.Add(entry.count), max(last, entry.last)
		}
	}
	return count, last
}

func (r *Resource) demotionFailedOn(n *Node) bool {
	return slices.ContainsFunc(n.failCounts[cib.BaseName(r.config.ID)], func(entry failCount) bool {
		return entry.count > 0 && entry.operation == "demote_0" && entry.counts(r)
	})
}

// FailCount counts a primitive's failures on a node. They all expire together, failure-timeout after the last.
func (c *Cluster) FailCount(r *Resource, n *Node) cib.Score {
	count, last := r.RecordedFailures(n)
	if count == 0 || last == 0 || r.failureTimeout == 0 || c.failureAwaitsAdmin(r, n) {
		return count
	}
	end := time.Unix(last, 0).Add(r.failureTimeout)
	if c.now.After(end) {
		return 0
	}
	c.recheck(end.Add(time.Second))
	return count
}

// failureAwaitsAdmin reports whether a node's history has a failure with on-fail=block, which never expires.
func (c *Cluster) failureAwaitsAdmin(r *Resource, n *Node) bool {
	rec := r.Record(n)
	return rec != nil && slices.ContainsFunc(rec.operations, func(op *cib.Operation) bool {
		return op.Code != op.Expect && c.Call(r, op.Task, op.Interval, n).meta.Get("on_fail") == "block"
	})
}

// expire reports whether an entry of a history is too old to count as a failure, and if so has it cleared.
func (c *Cluster) expire(f Failure) bool {
	r, n := f.Resource, f.Node()
	if !c.outlivedTimeout(f) || c.awaitsFencing(f) || c.FailCount(r, n) > 0 {
		return false
	}
	if recorded, _ := r.RecordedFailures(n); recorded > 0 {
		c.addChore(cib.ActionClearFailures, r, n, "its failure has expired")
	} else if r.reconnectInterval > 0 && f.record.isLastFailure(f.Operation) {
		c.addChore(cib.ActionClearFailures, r, n, "it is time to reconnect")
	}
	return true
}

func (c *Cluster) outlivedTimeout(f Failure) bool {
	timeout, at := f.Resource.failureTimeout, f.Operation.Changed
	return timeout > 0 && at > 0 && !c.now.Before(time.Unix(at, 0).Add(timeout))
}

// awaitsFencing reports whether a failure is the loss of a remote node that has yet to be fenced.
// Such a failure does not expire, so the node is not connected again before it is fenced.
func (c *Cluster) awaitsFencing(f Failure) bool {
	r, op := f.Resource, f.Operation
	lost := r.IsConnection() && op.Task == cib.TaskMonitor && op.Interval > 0
	return lost && r.reconnectInterval > 0 && c.options.Fencing && !r.connectedNode.fencedEarlier
}

// ReasonChangedSinceFailure is the reason for clearing a failure that happened under other parameters.
const ReasonChangedSinceFailure = "its parameters have changed since it failed"

// LastFailures lists the failed starts and monitors that a change of parameters would clear.
func (c *Cluster) LastFailures() []Failure { return c.lastFailures }

// FailedWithOtherParameters reports whether the parameters have changed since a failure. host is as for [Cluster.CallParams].
func (c *Cluster) FailedWithOtherParameters(f Failure, host *Node) bool {
	if f.Resource.Removed() || f.Operation.Digests.All == "" {
		return false
	}
	return c.compareDigests(f.Resource, f.Operation, f.Node(), host) != Unchanged
}

// clearObsoleteFailures clears the failures of removed resources, and those that a change of parameters may have fixed.
func (c *Cluster) clearObsoleteFailures() {
	for _, f := range c.lastFailures {
		// The parameters of a bundle's connection are known only once its container is placed.
		if !f.Resource.IsBundleConnection() && c.FailedWithOtherParameters(f, nil) {
			c.addChore(cib.ActionClearFailures, f.Resource, f.Node(), ReasonChangedSinceFailure)
		}
	}
	for _, r := range c.topLevel {
		for _, n := range c.NodesWithFailCounts(r) {
			if r.Removed() && n.liveness.Healthy() && !n.liveness.ShuttingDown && c.FailCount(r, n) > 0 {
				c.addChore(cib.ActionClearFailures, r, n, "it is no longer configured")
			}
		}
	}
}
