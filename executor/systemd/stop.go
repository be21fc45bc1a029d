package systemd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"systole/cib"
	"systole/executor/driver"
)

// stop ends a unit and all that systemd stops with it, such as the units that are PartOf= it.
// It succeeds only once every one of them is down.
func (d *Driver) stop(ctx context.Context, a *cib.Action, s state) (driver.Result, error) {
	d.watch(a.Resource, "")
	before, err := d.bus.pulledDown(ctx, s)
	if err != nil {
		return driver.Result{}, err
	}
	_, err = os.Stat(stopMarkPath(s.name))
	resumed := err == nil
	after := before
	if slices.ContainsFunc(before, func(unit state) bool { return !unit.down() || unit.hasJob }) {
		if s.result != "timeout" {
			_ = writeRuntimeFile(stopMarkPath(s.name), "") // It matters only after a restart of the agent.
		}
		if after, err = d.stopAll(ctx, before); err != nil {
			return driver.Result{}, err
		}
	}
	os.Remove(stopMarkPath(s.name))
	for i, unit := range after {
		// A timeout that came before this stop, in a start for one, is no fault of the stop.
		stoppedByUs := resumed || !before[i].down() && before[i].result != "timeout"
		if !unit.down() {
			return driver.Exitf(cib.ExitError, "after its stop, %s", unit), nil
		}
		if stoppedByUs && unit.cutShort() {
			return driver.Exitf(cib.ExitError, "systemd cut the stop of %s short, so it may not have cleaned up", unit.name), nil
		}
	}
	d.bus.release(s.name)
	return driver.Result{}, nil
}

// pulledDown returns a unit, followed by every unit that its stop propagates to. Systole's own is left out.
func (b *bus) pulledDown(ctx context.Context, unit state) ([]state, error) {
	units, seen := []state{unit}, map[string]bool{unit.name: true, ownUnit: true}
	for i := 0; i < len(units); i++ {
		for _, name := range units[i].stopsToo {
			if seen[name] {
				continue
			}
			seen[name] = true
			next, err := b.state(ctx, name)
			if err != nil {
				return nil, err
			}
			units = append(units, next)
		}
	}
	return units, nil
}

// stopAll queues the stop of the first unit, which systemd propagates to the others, and returns
// their states once none has a job left.
func (d *Driver) stopAll(ctx context.Context, units []state) ([]state, error) {
	finished, err := d.bus.queue(ctx, units[0].name, "replace", (*dbus.Conn).StopUnitContext)
	if err != nil {
		return nil, err
	}
	units = slices.Clone(units)
	for hurried := map[string]bool{}; ; {
		pending := map[string]state{}
		for i := range units {
			if units[i], err = d.bus.state(ctx, units[i].name); err != nil {
				return nil, err
			}
			if !units[i].settled() {
				pending[units[i].name] = units[i]
			}
		}
		if len(pending) == 0 {
			return units, nil
		}
		if err := d.bus.hurry(ctx, pending, hurried); err != nil {
			return nil, err
		}
		select {
		case <-finished:
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return nil, fmt.Errorf("out of time, and %s", pending[slices.Min(slices.Collect(maps.Keys(pending)))])
		}
	}
}

// hurry ends a deadlock that arises while Systole's own unit is being stopped: a managed unit is ordered to
// stop after Systole, which waits for it. Each pending stop is released from all ordering once no other
// pending unit must stop before it, so the units keep their order among themselves.
func (b *bus) hurry(ctx context.Context, pending map[string]state, hurried map[string]bool) error {
	own, err := b.state(ctx, ownUnit)
	if err != nil || !own.hasJob {
		return err
	}
	for name, unit := range pending {
		// Units stop in the opposite order of their starts.
		waits := slices.ContainsFunc(unit.before, func(later string) bool { _, found := pending[later]; return found })
		if waits || hurried[name] || !unit.hasJob {
			continue
		}
		hurried[name] = true
		// A unit with RefuseManualStop= refuses, and is then stopped in systemd's own time.
		if _, err := b.queue(ctx, name, "ignore-dependencies", (*dbus.Conn).StopUnitContext); err != nil && !isAnswer(err) {
			return err
		}
	}
	return nil
}
