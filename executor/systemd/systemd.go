// Package systemd runs systemd units as resources, over D-Bus.
//
// A job's result is only a hint that it is time to look. Every verdict comes from
// the unit's state once it has no job, so a signal that is lost when systemd
// re-executes costs a moment and no more.
package systemd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
)

const pollEvery = 200 * time.Millisecond

// Driver runs units through the system's systemd.
type Driver struct {
	bus *bus
	mu  sync.Mutex
	// watched gives the unit of each resource that has a recurring monitor.
	watched map[string]string
}

// New returns a driver, which connects when it first runs an action.
func New() *Driver { return &Driver{bus: newBus(), watched: map[string]string{}} }

// Run implements driver.Driver.
func (d *Driver) Run(ctx context.Context, a *cib.Action) driver.Result {
	if !agents.SystemdRuns() {
		if a.Task == cib.TaskStop {
			return driver.Result{}
		}
		return driver.Exitf(cib.ExitNotInstalled, "systemd does not run on this node")
	}
	var act func(context.Context, *cib.Action, state) (driver.Result, error)
	switch a.Task {
	case cib.TaskStart:
		act = d.start
	case cib.TaskStop:
		act = d.stop
	case cib.TaskMonitor, "status":
		act = d.monitor
	default:
		return driver.Exitf(cib.ExitUnimplemented, "a systemd unit has no action %s", a.Task)
	}
	s, err := d.bus.state(ctx, agents.UnitName(a.Agent.Type))
	if a.Task == cib.TaskStop && isInvalidName(err) {
		return driver.Result{}
	} else if isInvalidName(err) {
		return driver.Exitf(cib.ExitNotConfigured, "%v", err)
	}
	var result driver.Result
	if err == nil {
		result, err = act(ctx, a, s)
	}
	if err != nil {
		return driver.NoVerdict(ctx, err)
	}
	return result
}

func (d *Driver) start(ctx context.Context, _ *cib.Action, s state) (driver.Result, error) {
	if s.load != "loaded" && !s.up() {
		return driver.Exitf(cib.ExitNotInstalled, "%s", s), nil
	}
	if err := d.bus.claim(ctx, s); err != nil {
		return driver.Result{}, fmt.Errorf("keeping systemd from restarting %s: %w", s.name, err)
	}
	os.Remove(stopMarkPath(s.name))
	if s.active == "failed" {
		// The cluster counts failures itself: systemd's start limit must not refuse it.
		// Were the limit to stay, the start would say so.
		_ = d.bus.call(ctx, func(ctx context.Context, conn *dbus.Conn) error { return conn.ResetFailedUnitContext(ctx, s.name) })
	}
	finished, err := d.bus.queue(ctx, s.name, "replace", (*dbus.Conn).StartUnitContext)
	if err != nil {
		return driver.Result{}, err
	}
	s, err = d.await(ctx, state{name: s.name, active: "waiting for its job"}, finished, state.settled)
	switch {
	case err != nil, s.up():
		return driver.Result{}, err
	case s.active == "inactive":
		return driver.Exitf(cib.ExitNotRunning,
			"%s ended at once: a Condition= is not met, or it needs RemainAfterExit=yes", s.name), nil
	default:
		return driver.Exitf(cib.ExitNotRunning, "after its start, %s", s), nil
	}
}

func (d *Driver) monitor(ctx context.Context, a *cib.Action, s state) (driver.Result, error) {
	recurring := a.Interval > 0
	shouldRun := recurring && a.Expect == cib.ExitOK
	if recurring && d.watch(a.Resource, s.name) {
		var err error
		if s, err = d.bus.state(ctx, s.name); err != nil { // no change can fall between this and the signals
			return driver.Result{}, err
		}
	}
	// A unit that dies has failed now, however long the clearing up takes. A probe
	// waits, since its "not running" lets the resource start elsewhere.
	known := func(s state) bool {
		return s.settled() || s.active == "reloading" || shouldRun && s.dying()
	}
	s, err := d.await(ctx, s, nil, known)
	switch {
	case err != nil:
		return driver.Result{}, err
	case s.up():
		if shouldRun {
			_ = d.bus.claim(ctx, s) // for a unit that was found running; the next monitor tries again
		}
		return driver.Result{}, nil
	case s.load == "not-found" && a.IsProbe():
		return driver.Exitf(cib.ExitNotInstalled, "%s", s), nil
	case a.IsProbe():
		return driver.Exit(cib.ExitNotRunning), nil
	default:
		return driver.Exitf(cib.ExitNotRunning, "%s", s), nil
	}
}

type jobRequest func(conn *dbus.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)

// queue asks for a job, and returns a channel that hints at its end.
func (b *bus) queue(ctx context.Context, unit, mode string, request jobRequest) (finished chan string, err error) {
	err = b.call(ctx, func(ctx context.Context, conn *dbus.Conn) error {
		finished = make(chan string, 1) // the library blocks every job on a result that nobody takes
		_, err := request(conn, ctx, unit, mode, finished)
		return err
	})
	return finished, err
}

func (d *Driver) await(ctx context.Context, s state, hint <-chan string, enough func(state) bool) (state, error) {
	for !enough(s) {
		select {
		case <-hint:
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return s, fmt.Errorf("out of time, and %s", s)
		}
		next, err := d.bus.state(ctx, s.name)
		if err != nil {
			return s, err
		}
		s = next
	}
	return s, nil
}

// watch notes a resource's unit, or with "" forgets it, and reports a change.
func (d *Driver) watch(resource, unit string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.watched[resource]
	d.watched[resource] = unit
	if unit == "" {
		delete(d.watched, resource)
	}
	return before != unit
}

// Watch implements driver.Watcher.
func (d *Driver) Watch(ctx context.Context, suspect func(resource string)) {
	defer d.bus.close()
	each := func(visit func(resource, unit string)) {
		d.mu.Lock()
		watched := maps.Clone(d.watched)
		d.mu.Unlock()
		for resource, unit := range watched {
			visit(resource, unit)
		}
	}
	all := func(resource, _ string) { suspect(resource) }
	var redial <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case change := <-d.bus.changes:
			if active, ok := change.Changed["ActiveState"]; ok && active.Value() != "active" {
				each(func(resource, unit string) {
					if unit == change.UnitName {
						suspect(resource)
					}
				})
			}
		case <-d.bus.overflow: //nolint:errcheck // it says only that signals were dropped
			each(all)
		case <-d.bus.connected:
			each(all)
			redial = time.After(time.Second)
		case <-redial:
			attempt, cancel := context.WithTimeout(ctx, callTimeout)
			_, _ = d.bus.connection(attempt) // the library does not tell of a lost one
			cancel()
			redial = time.After(time.Second)
		}
	}
}
