package executor

import (
	"context"
	"slices"
	"time"

	"systole/cib"
	"systole/executor/process"
)

// monitorGrace is how long an order such as a stop waits for a running monitor to finish,
// before the monitor is killed and its run is forgotten.
const monitorGrace = time.Second

// monitor is a recurring operation.
type monitor struct {
	action cib.Action
	timer  *time.Timer
	due    bool
	// once marks a check that follows an event, and is not repeated.
	once bool
	// failing is true if its last run has reported a failure.
	failing bool
}

func (e *Executor) addMonitor(r *resource, action cib.Action, first time.Duration) {
	m := &monitor{action: action}
	m.timer = time.AfterFunc(first, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		m.due = true
		e.wake(r)
	})
	r.monitors = append(r.monitors, m)
}

func (r *resource) dropMonitors(which func(*monitor) bool) {
	r.monitors = slices.DeleteFunc(r.monitors, func(m *monitor) bool {
		if which(m) {
			m.timer.Stop()
		}
		return which(m)
	})
}

func (r *resource) pauseMonitors() {
	for _, m := range r.monitors {
		m.timer.Stop()
	}
	if r.interrupt != nil {
		r.interrupt()
	}
}

// hurryMonitor bounds how long an order waits for a running monitor, unless the resource is to go on
// in its role. Monitors change things too, and one that is killed halfway may never make up for it.
func (r *resource) hurryMonitor(order *cib.Action) {
	goesOn := order.Kind == cib.ActionRun && !order.EndsMonitors()
	if r.interrupt != nil && !goesOn {
		time.AfterFunc(monitorGrace, r.interrupt)
	}
}

// suspect has a resource's monitors run as soon as its orders allow.
func (e *Executor) suspect(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r := e.resources[name]; r != nil {
		r.suspected = true
		e.wake(r)
	}
}

// dueMonitor takes the next monitor that should run, or returns nil.
func (r *resource) dueMonitor() *monitor {
	if r.suspected {
		r.suspected = false
		for _, m := range r.monitors {
			// Confirming a known failure would only hold up the orders that recover from it.
			m.due = m.due || m.action.Task == cib.TaskMonitor && !m.failing
		}
		if len(r.monitors) == 0 && r.link != nil {
			// A lost link is news even if nobody asked for it to be monitored.
			check := &monitor{action: *r.link, once: true}
			check.action.Task, check.action.Expect = cib.TaskMonitor, cib.ExitOK
			return check
		}
	}
	i := slices.IndexFunc(r.monitors, func(m *monitor) bool { return m.due })
	if i < 0 {
		return nil
	}
	m := r.monitors[i]
	m.due = false
	r.monitors = append(slices.Delete(r.monitors, i, i+1), m) // so that none starves another
	return m
}

// repeat runs a monitor once more. A result like the last costs nothing further.
func (e *Executor) repeat(r *resource, m *monitor) {
	ctx, interrupt := context.WithCancel(process.Track(context.Background(), process.Tracker{Tied: true}))
	defer interrupt()
	r.interrupt = interrupt
	a, c := &m.action, e.newCall(r, &m.action)
	var result cib.Operation
	e.repeats.Add(1)
	live := e.unlocked(func() {
		defer e.repeats.Done()
		defer e.pace.enter()()
		began := time.Now()
		answer := c.ask(ctx)
		result = c.result(answer, time.Since(began))
		c.keepWatch(&result, process.Uptime())
	})
	r.interrupt = nil
	if !live || ctx.Err() != nil {
		m.due = true
		return
	}
	if m.once {
		if !result.AsExpected() {
			failure := &cib.Action{Kind: cib.ActionFail, Resource: a.Resource, Reason: result.Reason}
			r.link = nil
			e.record(r, failure, cib.Update{Result: e.numbered(failure.Operation())})
		}
		return
	}
	m.timer.Reset(untilNext(a, time.Now()))
	m.failing = !result.AsExpected()
	r.running = c.leaves(&result)
	if !r.record.History.Repeats(result) {
		e.record(r, a, cib.Update{Result: e.numbered(result)})
	} else if r.running != c.running {
		e.note(r)
	}
}

// untilNext is the wait between a monitor's runs: its interval, or what keeps it in
// step with its interval-origin.
func untilNext(a *cib.Action, now time.Time) time.Duration {
	if text := a.Meta.Get("interval_origin"); text != "" {
		if origin, err := cib.ParseTime(text); err == nil {
			return a.Interval - (now.Sub(origin)%a.Interval+a.Interval)%a.Interval
		}
	}
	return a.Interval
}
