package executor

import (
	"context"
	"time"

	"systole/cib"
	"systole/executor/instance"
	"systole/executor/process"
)

// A cleanup erases a history, and counts on a probe to write it again. No plan
// probes for a resource that has been removed, or whose discovery is turned off, and
// so none would ever stop it. The executor then makes that probe itself.

// planRecall has a running resource probed if its history is still empty after a while.
func (e *Executor) planRecall(r *resource) {
	if !r.forgotten() {
		return
	}
	time.AfterFunc(instance.RecallAfter, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		r.recall = true
		e.wake(r)
	})
}

func (r *resource) forgotten() bool { return r.running != nil && len(r.record.History.Operations) == 0 }

func (e *Executor) recall(r *resource) {
	r.recall = false
	if !r.forgotten() {
		return
	}
	probe := r.running.Probe(r.name(), e.config.Node)
	c := e.newCall(r, probe)
	var result cib.Operation
	live := e.unlocked(func() {
		ctx, began := process.Track(context.Background(), process.Tracker{Tied: true}), time.Now()
		metadata := e.lookUp(probe)
		result = c.result(c.judge(ctx, c.ask(ctx)), time.Since(began))
		addDigests(&result, probe, metadata, began.Add(timeout(probe)))
	})
	if !live {
		return
	}
	r.running = c.leaves(&result)
	if result.Leaves(cib.Stopped) < cib.Active {
		// The history stays empty, since this says nothing of the definition that is configured.
		e.note(r)
		return
	}
	e.record(r, probe, cib.Update{Result: e.numbered(result)})
}
