package executor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"systole/cib"
	"systole/executor/driver"
	"systole/executor/instance"
	"systole/executor/process"
)

// resource is the state of one resource, guarded by the executor's lock.
type resource struct {
	record cib.Record
	// running is the definition that the resource runs with, or nil.
	running *instance.Instance
	// queue holds the unfinished orders. Only the first may have begun.
	queue    []*job
	monitors []*monitor
	// link is the action that started a connection, while that is meant to be up.
	link *cib.Action
	// relink is true while the link has yet to be made again after a restart.
	relink bool
	// suspected is true while an event has yet to be followed by a monitor.
	suspected bool
	// recall is true while a probe is due for an instance that has lost its history.
	recall bool
	// busy is true while a goroutine works for the resource.
	busy bool
	// interrupt ends the monitor that is running, if one is.
	interrupt context.CancelFunc
}

// job is an order and how far it has come.
type job struct {
	Order    cib.Order
	Progress progress
}

type progress struct {
	// Deadline is the process.Uptime at which the action times out: 0 until it begins.
	Deadline time.Duration
	// Process is the agent that runs it.
	Process process.Identity
}

func (r *resource) name() string { return r.record.History.ID }

func (e *Executor) resource(name string) *resource {
	if e.resources[name] == nil {
		e.resources[name] = &resource{record: cib.Record{History: cib.History{ID: name}}}
	}
	return e.resources[name]
}

func (e *Executor) wake(r *resource) {
	if !r.busy && e.phase == running {
		r.busy = true
		go e.work(r)
	}
}

// work does all that is due for a resource: orders first, then monitors. Its steps
// hold the lock, and give it up only while they wait for a driver.
func (e *Executor) work(r *resource) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.phase == running {
		if r.relink {
			e.relink(r)
		} else if len(r.queue) > 0 {
			e.carryOut(r, r.queue[0])
		} else if r.recall {
			e.recall(r)
		} else if m := r.dueMonitor(); m != nil {
			e.repeat(r, m)
		} else {
			break
		}
	}
	r.busy = false
	if r.note().empty() && e.resources[r.name()] == r {
		delete(e.resources, r.name())
	}
}

// unlocked runs f without the lock, and reports whether the executor still runs.
func (e *Executor) unlocked(f func()) bool {
	e.mu.Unlock()
	f()
	e.mu.Lock()
	return e.phase == running
}

func (e *Executor) carryOut(r *resource, j *job) {
	a := &j.Order.Action
	if a.EndsMonitors() {
		r.dropMonitors(func(*monitor) bool { return true })
	} else if a.Kind == cib.ActionCancel || a.Kind == cib.ActionRun && a.Interval > 0 {
		r.dropMonitors(func(m *monitor) bool { return m.action.Task == a.Task && m.action.Interval == a.Interval })
	}

	var result cib.Operation
	recorded, delay := a, startDelay(a)
	switch {
	case a.Kind == cib.ActionFail:
		result = e.numbered(a.Operation())
	case a.Kind != cib.ActionRun:
		r.running = r.running.AfterOrder(a)
	case a.Interval > 0 && delay > 0:
		// No plan should wait for a delayed monitor. Until it has run, the resource
		// is taken to be as the actions before it left it.
		result = a.Operation()
		result.Code, result.Digests.All = a.Expect, digest(a, nil)
		result = e.numbered(result)
	default:
		c := e.newCall(r, a)
		if !e.unlocked(func() { result = e.perform(r, j, c, delay) }) {
			return
		}
		result, delay = e.numbered(result), a.Interval
		r.running, recorded = c.leaves(&result), instance.RecordedAs(a, c.told)
	}

	if a.Kind == cib.ActionRun && a.Interval > 0 {
		e.addMonitor(r, *a, delay)
	}
	if a.Kind == cib.ActionRun && a.Interval == 0 {
		result.Ordered = j.Order.Stamp
	}
	r.followLink(recorded, &result)
	r.queue = slices.Delete(r.queue, 0, 1)
	e.record(r, recorded, cib.Update{Finished: true, Stamp: j.Order.Stamp, Result: result})
	e.planRecall(r)
}

// numbered gives a result its place in the node's history.
func (e *Executor) numbered(result cib.Operation) cib.Operation {
	e.calls++
	result.Call, result.Changed = e.calls, time.Now().Unix()
	return result
}

// record enters a result in the history, notes it, and only then tells of it.
func (e *Executor) record(r *resource, a *cib.Action, update cib.Update) {
	r.record = r.record.Apply(a, update.Result)
	update.Record = r.record
	e.note(r)
	e.publish(update)
	if result := update.Result; result.Call > 0 {
		e.logResult(a, result)
		if e.config.Recorded != nil {
			e.config.Recorded(a.Resource, result)
		}
	}
}

func (e *Executor) logResult(a *cib.Action, result cib.Operation) {
	switch {
	case !result.AsExpected() && !result.FoundHealthy():
		e.log.Warn("action failed", "resource", a.Resource, "task", result.Task, "outcome", result.Outcome.String(),
			"answer", result.Code.String(), "reason", result.Reason, "took", result.Took)
	case a.Task != cib.TaskMonitor && a.Task != cib.TaskNotify:
		e.log.Info("action done", "resource", a.Resource, "task", a.Task, "took", result.Took)
	}
}

// perform runs an order's agent. It is called without the lock.
func (e *Executor) perform(r *resource, j *job, c *call, delay time.Duration) cib.Operation {
	a := &j.Order.Action
	metadata := e.lookUp(a)
	token := fmt.Sprint(e.config.Node, "/", e.config.Boot, "/", a.Resource, "/", j.Order.Stamp)
	ctx := process.Track(context.Background(), process.Tracker{Token: token, Started: func(id process.Identity) {
		e.advance(r, j, func() { j.Progress.Process = id })
	}})

	accepted, uptime := time.Now(), process.Uptime()
	began := accepted
	var answer driver.Result
	if j.Progress.Deadline != 0 {
		answer = c.resume(ctx, j.Progress, token)
	} else {
		time.Sleep(delay)
		leave := e.pace.enter()
		began = time.Now()
		answer = e.begin(ctx, r, j, c)
		leave()
	}
	result := c.result(c.judge(ctx, answer), time.Since(began))
	result.Queued = began.Sub(accepted)
	e.dropScore(a, &result)
	c.keepWatch(&result, uptime)
	if c.told.Agent == a.Agent {
		addDigests(&result, c.told, metadata, began.Add(timeout(a)))
	}
	return result
}

// begin notes that a job has begun, and then has its agent run.
func (e *Executor) begin(ctx context.Context, r *resource, j *job, c *call) driver.Result {
	if failure, cleared := c.clearWay(); !cleared {
		return failure
	}
	if !e.advance(r, j, func() { j.Progress.Deadline = process.Uptime() + timeout(c.told) }) {
		return driver.Result{} // The executor has ended, and records nothing more.
	}
	return c.ask(ctx)
}

// advance changes a job's progress and notes that, unless the job or the executor has ended.
func (e *Executor) advance(r *resource, j *job, change func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase == running && len(r.queue) > 0 && r.queue[0] == j {
		change()
		e.journal.add(note{Record: cib.Record{History: cib.History{ID: r.name()}}, Progress: &j.Progress})
	}
	return e.phase == running
}

// startDelay is how long an action waits before it first runs.
func startDelay(a *cib.Action) time.Duration {
	milliseconds, _ := strconv.Atoi(a.Meta.Get("start_delay"))
	return max(0, time.Duration(milliseconds)*time.Millisecond)
}
