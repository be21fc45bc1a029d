package executor

import (
	"context"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
	"systole/executor/instance"
	"systole/executor/process"
)

// call is one action on its way through a driver, with what was known of its
// resource when it began. Its methods run without the executor's lock.
type call struct {
	e *Executor
	// asked is the action as ordered, and told as the agent last got it.
	asked, told *cib.Action
	record      cib.Record
	running     *instance.Instance
}

func (e *Executor) newCall(r *resource, a *cib.Action) *call {
	return &call{e: e, asked: a, told: r.running.Address(a), record: r.record, running: r.running}
}

func (c *call) run(ctx context.Context, a *cib.Action) driver.Result {
	c.told = a
	return c.runFor(ctx, timeout(a))
}

// runFor runs the action that the call has come to, within a time limit.
func (c *call) runFor(ctx context.Context, limit time.Duration) driver.Result {
	a := *c.told
	if a.Task == cib.TaskReloadAgent && c.reloadsByOlderRules(ctx) {
		a.Task = cib.TaskReload
	}
	return c.e.drivers.run(ctx, &a, c.record, limit)
}

// reloadsByOlderRules reports whether the agent takes up new parameters in "reload",
// as agents did before OCF 1.1 gave that name to the reloading of the service itself.
func (c *call) reloadsByOlderRules(ctx context.Context) bool {
	metadata, err := c.metadata(ctx)
	return err == nil && metadata != nil && reloadTask(metadata) == cib.TaskReload
}

// metadata returns what an OCF agent says of itself, or nil for another class.
func (c *call) metadata(ctx context.Context) (*agents.Metadata, error) {
	if c.told.Agent.Class != agents.ClassOCF || c.e.config.Agents != nil {
		return nil, nil
	}
	return c.e.metadata.Start(c.told.Agent).Wait(ctx)
}

// clearWay stops an instance with another definition before a start. A plan has
// usually stopped it, but not if its history was cleared and no probe followed.
func (c *call) clearWay() (failure driver.Result, cleared bool) {
	if c.asked.Task != cib.TaskStart || !c.running.OutdatedBy(c.asked) {
		return driver.Result{}, true
	}
	// The stop ends with this process, so that the next cannot take its answer for the start's.
	answer := c.run(process.Track(context.Background(), process.Tracker{Tied: true}), c.running.StopBefore(c.asked))
	if !answer.Succeeded() {
		answer.Reason = "its earlier definition could not be stopped: " + answer.Reason
		return answer, false
	}
	c.told, c.running = c.asked, nil
	return driver.Result{}, true
}

// asksTwice reports whether the call may put its question about two definitions.
func (c *call) asksTwice() bool {
	return c.asked.Task == cib.TaskMonitor && c.running.OutdatedBy(c.asked)
}

// ask gets the agent's answer about the running instance. It turns to the
// configured definition only where that instance proves to be none.
func (c *call) ask(ctx context.Context) driver.Result {
	addressed := c.told
	answer := c.runFor(ctx, timeout(addressed))
	switch {
	case c.asksTwice() && !answer.Running():
		// An admin may have stopped the old instance by hand, and started the new one.
		second := c.run(ctx, c.asked)
		if second.Running() || c.disproves(answer) {
			return second
		}
		c.told = addressed
	case c.asked.Task == cib.TaskStop && c.disproves(answer) && c.mendedSinceFailure():
		return c.run(ctx, c.asked)
	}
	return answer
}

// disproves reports whether an answer says that the instance is not running, or never could have.
func (c *call) disproves(answer driver.Result) bool {
	if answer.Unrunnable || answer.Outcome == cib.OutcomeNoSecrets {
		return !c.running.IsConfirmed()
	}
	switch answer.Code {
	case cib.ExitNotRunning, cib.ExitInvalidParameter, cib.ExitNotInstalled, cib.ExitNotConfigured:
		return answer.Outcome == cib.OutcomeDone
	default:
		return false
	}
}

// mendedSinceFailure reports whether a definition that never ran has since been replaced.
func (c *call) mendedSinceFailure() bool {
	return !c.running.IsConfirmed() && !c.asked.Removed && c.running.OutdatedBy(c.asked)
}

// judge says what it means that an agent cannot be run. That is no fault of the
// node, so it must not have the node fenced; but neither does it prove that a
// running resource has stopped.
func (c *call) judge(ctx context.Context, answer driver.Result) driver.Result {
	stops := c.asked.Task == cib.TaskStop
	if stops && !answer.Succeeded() && !c.running.IsConfirmed() && c.neverWorked(ctx, answer) {
		answer.Unrunnable = true
	}
	if !answer.Unrunnable {
		return answer
	}
	if answer.Reason == "" {
		answer.Reason = process.LastLine(answer.Stderr)
	}
	switch {
	case stops && c.nothingRan():
		return driver.Result{}
	case stops:
		answer.Outcome, answer.Code = cib.OutcomeErrorHard, cib.ExitNotInstalled
		answer.Reason += "; mend the agent, then clean the resource up"
	case c.asked.IsProbe() && c.running.IsConfirmed():
		answer.Outcome, answer.Code = cib.OutcomeErrorHard, cib.ExitError
	case c.asked.IsProbe():
		answer.Outcome, answer.Code = cib.OutcomeNotInstalled, cib.ExitNotInstalled
	}
	return answer
}

// neverWorked reports whether an agent that has failed cannot even describe itself,
// as when it lacks a library.
func (c *call) neverWorked(ctx context.Context, answer driver.Result) bool {
	if answer.Outcome != cib.OutcomeDone || c.running == nil {
		return false
	}
	_, err := c.metadata(ctx)
	return err != nil
}

// nothingRan reports whether the only reason for a stop is an action whose agent was never executed.
func (c *call) nothingRan() bool {
	history := c.record.History
	last, failure := history.Slot(cib.LastSlot(history.ID)), history.Slot(cib.FailureSlot(history.ID))
	if c.running != nil || last == nil || failure == nil || failure.Outcome != cib.OutcomeNotInstalled {
		return false
	}
	return last.Task == cib.TaskStart && last.Outcome == cib.OutcomeNotInstalled || last.Leaves(cib.Stopped) < cib.Active
}

// result turns the agent's answer into an entry for the history.
func (c *call) result(answer driver.Result, took time.Duration) cib.Operation {
	result := c.asked.Operation()
	result.Outcome, result.Code, result.Took = answer.Outcome, answer.Code, took
	result.Reason = c.e.reason(c.told, answer, &result)
	result.WasPromoted = c.running != nil && c.running.Promoted && !result.AsExpected()
	result.Digests.All = instance.Digest(c.asked, c.told)
	if ran := c.e.config.Ran; ran != nil {
		ran(c.asked, result, func() string { return c.e.blankPrivate(c.told, answer.Output()) })
	}
	return result
}

// leaves returns the instance that runs after the call.
func (c *call) leaves(result *cib.Operation) *instance.Instance {
	if c.told.Task != c.asked.Task {
		return c.running // The way could not be cleared.
	}
	return c.running.After(c.told, result)
}
