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
	"systole/internal/wake"
)

// ErrNoDevice is wrapped in the error of a fencing for which no device was tried.
var ErrNoDevice = errors.New("no fence device")

// Order is one fencing or unfencing.
type Order struct {
	Topology Topology
	Target   Target
	// Runner is this node's name.
	Runner string
	Action cib.Task
	// Timeout is each device's time for each action, unless it sets its own. Budget gives the total.
	Timeout time.Duration
	// Only, if not empty, are the devices of the one way to try.
	Only []string
	// Delivered, if set, reports whether a message on these disks is sure to reach the target.
	Delivered func(ids []string) bool
	// Verify, if set, is called when a way has reported a fencing. If it fails, the next way is tried.
	Verify func(context.Context, Report) error
}

func (o Order) delivered(disks Disks) bool { return o.Delivered == nil || o.Delivered(disks.IDs) }

// Report is a way's word that it has fenced a node.
type Report struct {
	Devices []cib.FenceDevice
	// LeavesRunning is true if it cuts the node off from its data, and not from its power.
	LeavesRunning bool
	// Disks have been given a message, which the node has yet to obey.
	Disks Disks
}

// Fence reboots a target, or turns it off or on, and returns the devices that did it.
//
// "On" runs every device that unfences the target. Only if there is none does it
// go through the levels, as the other actions do.
func (r *Runner) Fence(ctx context.Context, order Order) ([]string, error) {
	ways := r.ways(ctx, order)
	if len(ways) == 0 {
		return nil, fmt.Errorf("%w can fence %s from %s", ErrNoDevice, order.Target.Name, order.Runner)
	}
	var failures []string
	for _, way := range ways {
		report, err := r.runLevel(ctx, way, order)
		if err == nil && order.Verify != nil && order.Action != cib.TaskOn {
			err = order.Verify(ctx, report)
		}
		if err == nil {
			return IDs(way), nil
		}
		r.log.Warn("a fence device failed", "target", order.Target.Name, "action", order.Action, "error", err)
		failures = append(failures, err.Error())
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func (r *Runner) ways(ctx context.Context, order Order) [][]cib.FenceDevice {
	if order.Action == cib.TaskOn {
		if unfencers := r.unfencers(ctx, order.Topology, order.Target); len(unfencers) > 0 {
			return [][]cib.FenceDevice{unfencers}
		}
	}
	return Keep(Candidates(order.Topology, order.Target, order.Runner), order.Only)
}

// unfencers returns the devices that must let a target in before it runs resources.
func (r *Runner) unfencers(ctx context.Context, t Topology, target Target) []cib.FenceDevice {
	all := slices.Concat(Candidates(Topology{Devices: t.Devices}, target, "")...)
	return slices.DeleteFunc(all, func(configured cib.FenceDevice) bool {
		d, err := r.open(ctx, configured)
		return !configured.Unfences && (err != nil || !d.unfences())
	})
}

func (r *Runner) runLevel(ctx context.Context, level []cib.FenceDevice, order Order) (Report, error) {
	report := Report{Devices: level}
	for _, configured := range level {
		if err := r.knows(ctx, configured, order.Target, order.Timeout); err != nil {
			return report, err
		}
	}
	for _, step := range steps(order.Action, len(level)) {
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
func (r *Runner) knows(ctx context.Context, configured cib.FenceDevice, target Target, timeout time.Duration) error {
	timeout = max(timeout, options(configured.Params).checkTimeout(timeout))
	return r.with(ctx, configured, timeout, func(ctx context.Context, d *device) error {
		if err := d.flaw(); err != nil {
			return err
		}
		return d.knows(ctx, target)
	})
}

var errOnTarget = errors.New("only the node itself can run this device's unfencing")

func (r *Runner) act(ctx context.Context, configured cib.FenceDevice, order Order, action cib.Task, report *Report) error {
	o := options(configured.Params)
	if shortest, longest := o.delay(action, order.Target.Name); longest > 0 {
		delay := shortest + rand.N(longest-shortest+1)
		r.log.Info("delaying fencing", "target", order.Target.Name, "device", configured.ID, "delay", delay)
		wake.After(ctx, delay) // if ctx ends, the agent is not started
	}
	return r.with(ctx, configured, o.longestTimeout(action, order.Timeout), func(ctx context.Context, d *device) (err error) {
		ctx, cancel := context.WithTimeout(ctx, o.timeoutAsSent(action, d.metadata, order.Timeout))
		defer cancel()
		report.LeavesRunning = report.LeavesRunning || d.unfences()
		switch {
		case IsDisk(d.Agent) && action == cib.TaskOn:
			// A node clears its own slot when it has booted.
		case IsDisk(d.Agent):
			report.Disks, err = d.send(ctx, order, action)
		case action == cib.TaskOn && d.unfencesOnTarget() && order.Runner != order.Target.Name:
			err = errOnTarget
		default:
			_, err = d.insist(ctx, action, order.Target)
		}
		return err
	})
}
