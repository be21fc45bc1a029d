package executor

import (
	"context"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
	"systole/executor/ocf"
	"systole/executor/process"
)

// restore takes a resource up again from its last note.
func (e *Executor) restore(n note) {
	e.calls = max(e.calls, n.Calls)
	if n.empty() {
		return
	}
	e.mu.Lock() // timers may fire at once
	defer e.mu.Unlock()
	r := e.resource(n.Record.History.ID)
	r.record, r.queue, r.link, r.relink = n.Record, n.Queue, n.Link, n.Link != nil
	r.running = n.Running
	e.planRecall(r)
	for _, action := range n.Monitors {
		// Events were missed meanwhile, so each runs at once unless it is meant not to.
		var first time.Duration
		if startDelay(&action) > 0 {
			first = untilNext(&action, time.Now())
		}
		e.addMonitor(r, action, first)
	}
}

// resume ends an action that an earlier executor began. It waits for the agent, if
// that still runs. Where the agent's answer is lost, it gets one afresh.
func (c *call) resume(ctx context.Context, p progress, token string) driver.Result {
	a := c.told
	left := func() time.Duration { return p.Deadline - process.Uptime() }
	if p.Process.PID == 0 {
		p.Process, _ = process.Find(token)
	}
	waiting, cancel := context.WithTimeout(ctx, left())
	defer cancel()
	if exit, known := process.Adopt(waiting, p.Process); known && a.Agent.Class == agents.ClassOCF && !c.asksTwice() {
		return ocf.Interpret(exit)
	}

	switch a.Task {
	case cib.TaskMonitor, cib.TaskReload, cib.TaskReloadAgent:
		return c.ask(ctx)
	case cib.TaskStart, cib.TaskStop, cib.TaskPromote, cib.TaskDemote:
		// Agents must make these safe to repeat. But one whose time has passed may no
		// longer be wanted, and so is only checked on.
		if left() > time.Second {
			return c.runFor(ctx, left())
		}
		if c.e.reached(ctx, a, c.record) {
			return driver.Result{}
		}
		return driver.Result{
			Outcome: cib.OutcomeTimeout, Code: cib.ExitError, Reason: "did not finish in time, across a restart of Systole",
		}
	default:
		return driver.Result{Outcome: cib.OutcomeError, Code: cib.ExitError, Reason: "its result was lost in a restart of Systole"}
	}
}

// reached reports whether a resource is in the state that an action aims at.
func (e *Executor) reached(ctx context.Context, a *cib.Action, record cib.Record) bool {
	wanted := cib.ExitOK
	switch a.Task {
	case cib.TaskStop:
		wanted = cib.ExitNotRunning
	case cib.TaskPromote:
		wanted = cib.ExitPromoted
	}
	probe := *a
	probe.Task = cib.TaskMonitor
	answer := e.drivers.run(ctx, &probe, record, timeout(a))
	return answer.Outcome == cib.OutcomeDone && answer.Code.Plain() == wanted
}

// followLink keeps track of whether a connection is meant to be up.
func (r *resource) followLink(a *cib.Action, result *cib.Operation) {
	if a.Kind != cib.ActionRun || !a.Agent.IsConnection() {
		return
	}
	switch up := result.Outcome == cib.OutcomeDone && result.Code == cib.ExitOK; {
	case a.Task == cib.TaskStop || a.Task == cib.TaskMigrateTo:
		r.link = nil
	case up && a.Interval == 0:
		start := *a
		start.Task = cib.TaskStart
		r.link = &start
	}
}

// relink makes again a connection that ended with the last process. If that fails,
// the monitor that follows says so.
func (e *Executor) relink(r *resource) {
	link, record := r.link, r.record
	r.relink = false
	if e.unlocked(func() { e.drivers.run(context.Background(), link, record, timeout(link)) }) {
		r.suspected = true
	}
}
