// Package fence runs fence devices: their agents, and the shared disks whose work Systole does itself.
// Whether a node should be fenced is decided elsewhere.
package fence

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/wake"
)

// ErrNoDevice is wrapped in the error of a fencing for which no device was tried.
var ErrNoDevice = errors.New("no fence device")

// Verifier checks a way's report of a fencing. If it fails, the next way is tried. A nil one believes each report.
type Verifier func(context.Context, fencing.Report) error

// Fence reboots a target, or turns it off or on, and returns the devices that did it.
//
// "On" runs every device that unfences the target. Only if there is none does it
// go through the levels, as the other actions do.
func (r *Runner) Fence(ctx context.Context, order fencing.Order, verify Verifier) ([]string, error) {
	ways := r.ways(ctx, order)
	if len(ways) == 0 {
		return nil, fmt.Errorf("%w can fence %s from %s", ErrNoDevice, order.Target.Name, order.Runner)
	}
	var failures []string
	for _, way := range ways {
		report, err := r.runLevel(ctx, way, order)
		if err == nil && verify != nil && order.Action != cib.TaskOn {
			err = verify(ctx, report)
		}
		if err == nil {
			return fencing.IDs(way), nil
		}
		r.log.Warn("a fence device failed", "target", order.Target.Name, "action", order.Action, "error", err)
		failures = append(failures, err.Error())
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func (r *Runner) ways(ctx context.Context, order fencing.Order) [][]cib.FenceDevice {
	if order.Action == cib.TaskOn {
		if unfencers := r.unfencers(ctx, order.Topology, order.Target); len(unfencers) > 0 {
			return [][]cib.FenceDevice{unfencers}
		}
	}
	return fencing.Keep(fencing.Candidates(order.Topology, order.Target, order.Runner), order.Only)
}

// unfencers returns the devices that must let a target in before it runs resources.
func (r *Runner) unfencers(ctx context.Context, t fencing.Topology, target fencing.Target) []cib.FenceDevice {
	all := slices.Concat(fencing.Candidates(fencing.Topology{Devices: t.Devices}, target, "")...)
	return slices.DeleteFunc(all, func(configured cib.FenceDevice) bool {
		d, err := r.open(ctx, configured)
		return !configured.Unfences && (err != nil || !d.unfences())
	})
}

func (r *Runner) runLevel(ctx context.Context, level []cib.FenceDevice, order fencing.Order) (fencing.Report, error) {
	report := fencing.Report{Devices: level}
	for _, configured := range level {
		if err := r.knows(ctx, configured, order.Target, order.Timeout); err != nil {
			return report, err
		}
	}
	for _, step := range fencing.Steps(order.Action, len(level)) {
		for _, configured := range level {
			err := r.act(ctx, configured, order, step, &report)
			switch {
			case err == nil:
			case step != cib.TaskOn || order.Action == cib.TaskOn:
				return report, err
			case !errors.Is(err, errOnTarget):
				r.log.Warn("a node is fenced, but was not turned on again", "target", order.Target.Name, "error", err)
			}
		}
	}
	return report, nil
}

// knows returns an error unless a device may be used, and is for the target.
func (r *Runner) knows(ctx context.Context, configured cib.FenceDevice, target fencing.Target, timeout time.Duration) error {
	timeout = max(timeout, optionsOf(configured.Params).CheckTimeout(timeout))
	return r.with(ctx, configured, timeout, func(ctx context.Context, d *device) error {
		if err := d.flaw(); err != nil {
			return err
		}
		return d.knows(ctx, target)
	})
}

var errOnTarget = errors.New("only the node itself can run this device's unfencing")

func (r *Runner) act(
	ctx context.Context, configured cib.FenceDevice, order fencing.Order, action cib.Task, report *fencing.Report,
) error {
	o := optionsOf(configured.Params)
	if shortest, longest := o.Delay(action, order.Target.Name); longest > 0 {
		delay := shortest + rand.N(longest-shortest+1)
		r.log.Info("delaying fencing", "target", order.Target.Name, "device", configured.ID, "delay", delay)
		wake.After(ctx, delay) // if ctx ends, the agent is not started
	}
	return r.with(ctx, configured, o.LongestTimeout(action, order.Timeout), func(ctx context.Context, d *device) (err error) {
		ctx, cancel := context.WithTimeout(ctx, o.timeoutAsSent(action, d.metadata, order.Timeout))
		defer cancel()
		report.LeavesRunning = report.LeavesRunning || d.unfences()
		switch {
		case fencing.IsDisk(d.Agent) && action == cib.TaskOn:
			// A node clears its own slot when it has booted.
		case fencing.IsDisk(d.Agent):
			report.Disks, err = d.send(ctx, order, action)
		case action == cib.TaskOn && d.unfencesOnTarget() && order.Runner != order.Target.Name:
			err = errOnTarget
		default:
			_, err = d.insist(ctx, action, order.Target)
		}
		return err
	})
}
