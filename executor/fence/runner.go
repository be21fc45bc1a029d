package fence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/secrets"
	"systole/internal/wake"
)

// ErrNoDevice is wrapped in the error of a fencing for which no device was tried.
var ErrNoDevice = errors.New("no fence device")

// Runner runs fence agents on this node. An agent is killed when its context ends,
// and when this process does.
type Runner struct {
	log      *slog.Logger
	metadata agents.Cache
	mu       sync.Mutex
	gates    map[string]*gate
	slowest  time.Duration
}

// NewRunner returns a Runner. A node should have one, so that pcmk_action_limit
// covers all that it asks of a device.
func NewRunner(logger *slog.Logger) *Runner { return &Runner{log: logger, gates: map[string]*gate{}} }

func (r *Runner) open(ctx context.Context, configured cib.FenceDevice) (*device, error) {
	metadata, err := r.metadata.Start(configured.Agent).Wait(ctx)
	if err != nil {
		return nil, err
	}
	var private []string
	if configured.Params, private, err = secrets.Expand(configured.ID, configured.Params); err != nil {
		return nil, err
	}
	for _, p := range metadata.Parameters {
		if p.Private {
			private = append(private, configured.Params.Get(p.Name))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gates[configured.ID] == nil {
		r.gates[configured.ID] = &gate{changed: make(chan struct{})}
	}
	return &device{configured, options(configured.Params), metadata, r.gates[configured.ID], private}, nil
}

// with opens a device and uses it, both within a timeout.
func (r *Runner) with(ctx context.Context, configured cib.FenceDevice, timeout time.Duration, use func(context.Context, *device) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	d, err := r.open(ctx, configured)
	if err == nil {
		err = use(ctx, d)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", configured.ID, err)
	}
	r.noteAnswer(time.Since(began))
	return nil
}

// Fence reboots a target, or turns it off or on, and returns the devices that did
// it. runner is this node's name. timeout is each device's time for each action,
// unless it sets its own; Budget gives the total.
//
// "On" runs every device that unfences the target. Only if there is none does it
// go through the levels, as the other actions do.
func (r *Runner) Fence(ctx context.Context, t Topology, target Target, runner string, action cib.Task, timeout time.Duration) ([]string, error) {
	ways := Candidates(t, target, runner)
	if action == cib.TaskOn {
		if unfencers := r.unfencers(ctx, t, target); len(unfencers) > 0 {
			ways = [][]cib.FenceDevice{unfencers}
		}
	}
	if len(ways) == 0 {
		return nil, fmt.Errorf("%w can fence %s from %s", ErrNoDevice, target.Name, runner)
	}
	var failures []string
	for _, way := range ways {
		err := r.runLevel(ctx, way, target, runner, action, timeout)
		if err == nil {
			return ids(way), nil
		}
		r.log.Warn("a fence device failed", "target", target.Name, "action", action, "error", err)
		if failures = append(failures, err.Error()); ctx.Err() != nil {
			break
		}
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func ids(devices []cib.FenceDevice) []string {
	names := make([]string, len(devices))
	for i, d := range devices {
		names[i] = d.ID
	}
	return names
}

// unfencers returns the devices that must let a target in before it runs resources.
func (r *Runner) unfencers(ctx context.Context, t Topology, target Target) []cib.FenceDevice {
	return slices.DeleteFunc(slices.Concat(Candidates(Topology{Devices: t.Devices}, target, "")...), func(configured cib.FenceDevice) bool {
		d, err := r.open(ctx, configured)
		return !configured.Unfences && (err != nil || !d.unfences())
	})
}

func (r *Runner) runLevel(ctx context.Context, level []cib.FenceDevice, target Target, runner string, action cib.Task, timeout time.Duration) error {
	for _, configured := range level {
		if err := r.knows(ctx, configured, target, timeout); err != nil {
			return err
		}
	}
	for _, step := range steps(action, len(level)) {
		for _, configured := range level {
			err := r.act(ctx, configured, target, runner, step, timeout)
			switch {
			case err == nil:
			case step != cib.TaskOn || action == cib.TaskOn:
				return err
			case !errors.Is(err, errOnTarget):
				r.log.Warn("a node is fenced, but was not turned on again", "target", target.Name, "error", err)
			}
		}
	}
	return nil
}

func (r *Runner) knows(ctx context.Context, configured cib.FenceDevice, target Target, timeout time.Duration) error {
	if timeout = options(configured.Params).checkTimeout(timeout); timeout == 0 {
		return nil
	}
	return r.with(ctx, configured, timeout, func(ctx context.Context, d *device) error { return d.knows(ctx, target) })
}

var errOnTarget = errors.New("only the node itself can run this device's unfencing")

func (r *Runner) act(ctx context.Context, configured cib.FenceDevice, target Target, runner string, action cib.Task, timeout time.Duration) error {
	o := options(configured.Params)
	if shortest, longest := o.delay(action, target.Name); longest > 0 {
		delay := shortest + rand.N(longest-shortest+1)
		r.log.Info("delaying fencing", "target", target.Name, "device", configured.ID, "delay", delay)
		wake.After(ctx, delay) // if ctx ends, the agent is not started
	}
	return r.with(ctx, configured, o.timeout(action, timeout), func(ctx context.Context, d *device) error {
		if action == cib.TaskOn && d.unfencesOnTarget() && runner != target.Name {
			return errOnTarget
		}
		_, err := d.insist(ctx, action, target)
		return err
	})
}

// ErrNoStatus is wrapped in the error of a device that cannot tell a node's power.
var ErrNoStatus = errors.New("the agent cannot tell whether a node has power")

// harmlessTimeout bounds a question whose context has no earlier deadline.
const harmlessTimeout = time.Minute

// Power asks a device once, and at once, whether a target is on.
func (r *Runner) Power(ctx context.Context, configured cib.FenceDevice, target Target) (on bool, err error) {
	err = r.with(ctx, configured, options(configured.Params).timeout(taskStatus, harmlessTimeout), func(ctx context.Context, d *device) error {
		if !d.options.mayFence(target.Name) {
			return errUnknownTarget
		}
		if !d.metadata.Supports(string(taskStatus)) && d.options.get("pcmk_status_action") == "" {
			return ErrNoStatus
		}
		exit, err := d.call(ctx, taskStatus, target)
		on = exit.Code == exitOK
		return err
	})
	return on && err == nil, err
}

// Monitor asks a device whether it works.
func (r *Runner) Monitor(ctx context.Context, configured cib.FenceDevice, timeout time.Duration) error {
	return r.with(ctx, configured, options(configured.Params).timeout(cib.TaskMonitor, timeout), func(ctx context.Context, d *device) error {
		_, err := d.insist(ctx, cib.TaskMonitor, Target{})
		return err
	})
}

// Finding is what a harmless trial of one device showed.
type Finding struct {
	Device string
	// Level counts the ways to fence the target from 1, in the order they are tried.
	Level int
	// Power is "on" or "off", or "" if the agent cannot tell.
	Power string
	Took  time.Duration
	// Err says why the device would not fence the target.
	Err error
}

// Check tries each device that would fence a target from this node, without
// turning anything off. It returns nothing if there is no such device.
func (r *Runner) Check(ctx context.Context, t Topology, target Target, runner string, timeout time.Duration) []Finding {
	var findings []Finding
	for i, way := range Candidates(t, target, runner) {
		for _, configured := range way {
			began := time.Now()
			power, err := r.try(ctx, configured, target, timeout)
			findings = append(findings, Finding{configured.ID, i + 1, power, time.Since(began), err})
		}
	}
	return findings
}

func (r *Runner) try(ctx context.Context, configured cib.FenceDevice, target Target, timeout time.Duration) (power string, err error) {
	if err := r.knows(ctx, configured, target, timeout); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch on, err := r.Power(ctx, configured, target); {
	case errors.Is(err, ErrNoStatus):
		return "", r.Monitor(ctx, configured, timeout)
	case err != nil:
		return "", err
	case on:
		return "on", nil
	default:
		return "off", nil
	}
}
