package scheduler

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
)

// response is what is done about a failed operation.
type response uint8

// The responses, from the mildest to the gravest.
const (
	respondIgnore response = iota
	respondDemote
	respondRestart
	respondResetRemote
	respondRestartContainer
	respondBan
	respondBlock
	respondStop
	respondStandby
	respondFence
)

// passesOver reports whether a failure counts as a success. A stop does if its
// container is restarted, which stops the resource for certain.
func (r response) passesOver(op *cib.Operation) bool {
	return r == respondIgnore || r == respondRestartContainer && op.Task == cib.TaskStop
}

// responseTo reads an operation's on-fail, or gives the default for it.
func (c *cluster) responseTo(r *resource, op *cib.Operation, n *node) response {
	task, interval := op.Task, op.Interval
	call := c.call(r.definition, task, interval, n)
	switch configured := strings.ToLower(c.onFail(r, call)); configured {
	case "ignore", "nothing":
		return respondIgnore
	case "restart":
		return respondRestart
	case "block":
		return respondBlock
	case "stop":
		return respondStop
	case "standby":
		return respondStandby
	case "migrate":
		return respondBan
	case "demote":
		return respondDemote
	case "fence":
		if c.options.Fencing {
			return respondFence
		}
		return respondStop
	case "restart-container":
		if r.container != nil {
			return respondRestartContainer
		}
	}
	switch {
	case r.container != nil:
		return respondRestartContainer
	case r.guest != nil && !r.managed && task != cib.TaskStart && (task != cib.TaskMonitor || interval > 0):
		return respondStop
	case r.guest != nil && task != cib.TaskStart && (task != cib.TaskMonitor || interval > 0):
		return respondResetRemote
	case task != cib.TaskStop:
		return respondRestart
	case c.options.Fencing && !op.CouldNotRun():
		return respondFence
	}
	return respondBlock
}

// onFail gives an operation's on-fail, or "" if it has none. A disabled operation
// still says what to do about the failures that it found.
func (c *cluster) onFail(r *resource, k *call) string {
	if value := k.meta.Get("on_fail"); value != "" {
		return value
	}
	for i := range r.Operations {
		op := &r.Operations[i]
		if !op.Enabled && op.Task == k.task && op.Interval == k.interval {
			return op.Attributes.Get("on-fail")
		}
	}
	if k.task == cib.TaskDemote {
		return r.promotedOnFail()
	}
	return ""
}

// promotedOnFail gives the on-fail of the promoted role's monitor, which a demotion shares.
func (d *definition) promotedOnFail() string {
	for i := range d.Operations {
		op := &d.Operations[i]
		if value := op.Attributes.Get("on-fail"); op.Enabled && watchesPromoted(op) && value != "demote" {
			return value
		}
	}
	return ""
}

func watchesPromoted(op *cib.OperationConfig) bool {
	return op != nil && op.Task == cib.TaskMonitor && op.Interval > 0 && op.Role == cib.RolePromoted
}

// workable reports whether a value of on-fail can answer the failure of a call.
func (k *call) workable(onFail string) bool {
	if onFail == "demote" {
		return k.task == cib.TaskPromote || watchesPromoted(k.config)
	}
	return onFail != "stop" || k.task != cib.TaskStop
}

// failCount is what a node's attributes say of the failures of one operation.
type failCount struct {
	// id has the instance's number, if the attribute has one.
	id string
	// operation is TASK_MILLISECONDS, or empty for a count of all operations.
	operation string
	count     cib.Score
	last      int64
}

func (c *cluster) noteFailCount(n *node, attribute cib.Pair) {
	var entry failCount
	name, counts := strings.CutPrefix(attribute.Name, "fail-count-")
	if counts {
		entry.count = cib.ScoreOr(attribute.Value, 0)
	} else if name, counts = strings.CutPrefix(name, "last-failure-"); counts {
		entry.last = unixTime(attribute.Value)
	} else {
		return
	}
	entry.id, entry.operation, _ = strings.Cut(name, "#")
	if n.failures == nil {
		n.failures = map[string][]failCount{}
	}
	base := baseName(entry.id)
	if n.failures[base] == nil {
		c.troubled[base] = append(c.troubled[base], n)
	}
	n.failures[base] = append(n.failures[base], entry)
}

// unixTime reads a time in seconds, which is 0 if unreadable.
func unixTime(text string) int64 {
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return seconds
}

// recordedFailures sums a resource's failures on a node, expired or not.
func (r *resource) recordedFailures(n *node) (count cib.Score, last int64) {
	if len(n.failures) == 0 {
		return 0, 0
	}
	for _, entry := range n.failures[baseName(r.ID)] {
		if entry.id == r.id || r.anonymous() {
			count, last = count.Add(entry.count), max(last, entry.last)
		}
	}
	return count, last
}

// demotionFailed reports whether a node counts a failed demotion of a resource.
func (r *resource) demotionFailed(n *node) bool {
	return slices.ContainsFunc(n.failures[baseName(r.ID)], func(entry failCount) bool {
		return entry.count > 0 && entry.operation == "demote_0" && (entry.id == r.id || r.anonymous())
	})
}

// failures counts a resource's failures on a node, unless the last has expired.
func (c *cluster) failures(r *resource, n *node) cib.Score {
	count, last := r.recordedFailures(n)
	if count > 0 && last > 0 && r.failureTimeout > 0 && !c.blockedByFailure(r, n) {
		end := time.Unix(last, 0).Add(r.failureTimeout)
		if c.now.After(end) {
			return 0
		}
		c.recheck(end.Add(time.Second))
	}
	return count
}

// blockedByFailure reports whether a failure with on-fail=block is in a node's
// history. Such a failure waits for an admin, and so never expires.
func (c *cluster) blockedByFailure(r *resource, n *node) bool {
	rec := r.record(n)
	if rec == nil {
		return false
	}
	for _, op := range rec.operations {
		if op.Code != op.Expect && c.call(r.definition, op.Task, op.Interval, n).meta.Get("on_fail") == "block" {
			return true
		}
	}
	return false
}

// expired reports whether a failure is too old to count, and plans to clear it.
func (p *replay) expired(op *cib.Operation, verdict verdict) bool {
	r, n := p.r, p.node
	if op.ID == cib.FailureSlot(p.rec.history.ID) && (op.Task == cib.TaskStart || op.Task == cib.TaskMonitor) {
		p.suspects = append(p.suspects, suspect{r, p.rec, op})
	}
	if r.failureTimeout == 0 || op.Changed == 0 {
		return false
	}
	// A lost remote node is fenced before it is tried again, however long that takes.
	awaitsFencing := r.reconnect > 0 && p.options.Fencing && r.guest != nil && !r.guest.wasFenced
	if awaitsFencing && op.Task == cib.TaskMonitor && op.Interval > 0 ||
		p.now.Before(time.Unix(op.Changed, 0).Add(r.failureTimeout)) {
		return false
	}
	if recorded, _ := r.recordedFailures(n); recorded > 0 {
		if p.failures(r, n) > 0 {
			return false
		}
		p.clearFailures(r, n, "its failure has expired")
	} else if r.reconnect > 0 && op.ID == cib.FailureSlot(p.rec.history.ID) {
		p.clearFailures(r, n, "it is time to reconnect")
	}
	return verdict != succeeded && verdict != underWay
}

// suspect is a failure that can be judged only once all history is read.
type suspect struct {
	r   *resource
	rec *record
	op  *cib.Operation
}

func (c *cluster) clearFailures(r *resource, n *node, reason string) {
	c.housekeeping(cib.ActionClearFailures, r, n, reason)
}

// applyThresholds keeps a resource off the nodes where it has failed too often.
func (c *cluster) applyThresholds(r *resource) {
	troubled := c.troubled[baseName(r.ID)]
	for _, launched := range r.launched {
		troubled = slices.Concat(troubled, c.troubled[launched.ID])
	}
	for _, n := range troubled {
		count := c.failures(r, n)
		if r.orphan && r.parent == nil {
			if count > 0 && n.online && !n.shutdown && !n.unclean {
				c.clearFailures(r, n, "it is no longer configured")
			}
			continue
		}
		if slices.ContainsFunc(r.chores, func(k *chore) bool { return k.kind == cib.ActionClearFailures && k.node == n }) {
			continue
		}
		if r.replica == nil {
			for _, launched := range r.launched {
				count = count.Add(c.failures(launched, n))
			}
		}
		if count == 0 || r.threshold == 0 || count < r.threshold || c.ignoresFailures(r) {
			continue
		}
		whole := r
		if r.anonymous() && r.replica == nil {
			whole = r.clone()
		}
		if whole.thresholdReached.has(n) {
			continue
		}
		whole.thresholdReached.add(n)
		c.banAll(whole, n, Cause{CauseFailure, r.ID + " has failed there too often (migration-threshold)"})
	}
}

// ignoresFailures reports whether the resource has a failure that counts as a success.
func (c *cluster) ignoresFailures(r *resource) bool {
	for _, rec := range r.records {
		for _, op := range rec.failures {
			if c.responseTo(r, op, rec.node).passesOver(op) {
				return true
			}
		}
	}
	return false
}
