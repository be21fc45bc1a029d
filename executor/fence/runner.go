package fence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/executor/secrets"
)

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

// builtInMetadata stands for that of the agents whose work is done here.
func builtInMetadata(agent cib.Agent) *agents.Metadata {
	return &agents.Metadata{Agent: agent, Actions: []agents.Action{{Name: string(cib.TaskReboot)}}}
}

// Describe returns the metadata of a fence agent. It is read once, and this waits only while it is being read.
func (r *Runner) Describe(ctx context.Context, agent cib.Agent) (*agents.Metadata, error) {
	if fencing.IsBuiltIn(agent) {
		return builtInMetadata(agent), nil
	}
	return r.metadata.Start(agent).Wait(ctx)
}

// Flaw says why a device is never used, as far as this node can tell before the context ends.
func (r *Runner) Flaw(ctx context.Context, configured cib.FenceDevice) error {
	metadata, err := r.Describe(ctx, configured.Agent)
	if err != nil {
		return nil //nolint:nilerr // another node may have the agent
	}
	return (&device{FenceDevice: configured, metadata: metadata}).flaw()
}

func (r *Runner) open(ctx context.Context, configured cib.FenceDevice) (*device, error) {
	metadata, err := r.Describe(ctx, configured.Agent)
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
	return &device{configured, optionsOf(configured.Params), metadata, r.gateOf, private}, nil
}

// gateOf returns the gate of a device's id, or of a disk's path.
func (r *Runner) gateOf(name string) *gate {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gates[name] == nil {
		r.gates[name] = &gate{changed: make(chan struct{})}
	}
	return r.gates[name]
}

// with opens a device and uses it, both within a timeout.
func (r *Runner) with(
	ctx context.Context, configured cib.FenceDevice, timeout time.Duration, use func(context.Context, *device) error,
) error {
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

// ErrNoStatus is wrapped in the error of a device that cannot tell a node's power.
var ErrNoStatus = errors.New("the agent cannot tell whether a node has power")

// harmlessTimeout bounds a question whose context has no earlier deadline.
const harmlessTimeout = time.Minute

// Power asks a device once, and at once, whether a target is on.
func (r *Runner) Power(ctx context.Context, configured cib.FenceDevice, target fencing.Target) (on bool, err error) {
	timeout := optionsOf(configured.Params).Timeout(fencing.TaskStatus, harmlessTimeout)
	err = r.with(ctx, configured, timeout, func(ctx context.Context, d *device) error {
		if !d.options.MayFence(target.Name) {
			return errUnknownTarget
		}
		if err := d.flaw(); err != nil {
			return err
		}
		if !d.metadata.Supports(string(fencing.TaskStatus)) && d.options.Get("pcmk_status_action") == "" || fencing.IsBuiltIn(d.Agent) {
			return ErrNoStatus
		}
		if !d.options.passesTarget(d.metadata) {
			// It would answer for its own machine, whichever node that is.
			if err := d.knows(ctx, target); err != nil {
				return err
			}
		}
		exit, err := d.call(ctx, fencing.TaskStatus, target)
		on = exit.Code == exitOK
		return err
	})
	return on && err == nil, err
}

// Monitor asks a device whether it works.
func (r *Runner) Monitor(ctx context.Context, configured cib.FenceDevice, timeout time.Duration) error {
	timeout = optionsOf(configured.Params).Timeout(cib.TaskMonitor, timeout)
	return r.with(ctx, configured, timeout, func(ctx context.Context, d *device) (err error) {
		switch {
		case fencing.IsDisk(d.Agent):
			_, err = d.onDisks(ctx, anyMajority, hasSlot(""))
		case !fencing.IsBuiltIn(d.Agent):
			_, err = d.insist(ctx, cib.TaskMonitor, fencing.Target{})
		}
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

// Check tries each device that an order would use, without turning anything off.
// It returns nothing if there is no such device.
func (r *Runner) Check(ctx context.Context, order fencing.Order) []Finding {
	var findings []Finding
	for i, way := range fencing.Candidates(order.Topology, order.Target, order.Runner) {
		for _, configured := range way {
			began := time.Now()
			power, err := r.try(ctx, configured, order)
			findings = append(findings, Finding{configured.ID, i + 1, power, time.Since(began), err})
		}
	}
	return findings
}

// Reach returns nil as soon as all devices of one of an order's ways have answered a harmless question.
func (r *Runner) Reach(ctx context.Context, order fencing.Order) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ways := fencing.Candidates(order.Topology, order.Target, order.Runner)
	answers := make(chan error, len(ways))
	for _, way := range ways {
		go func() {
			var err error
			for i := 0; i < len(way) && err == nil; i++ {
				_, err = r.try(ctx, way[i], order)
			}
			answers <- err
		}()
	}
	err := fmt.Errorf("%w can fence %s from %s", ErrNoDevice, order.Target.Name, order.Runner)
	for i := 0; i < len(ways) && err != nil; i++ {
		err = <-answers
	}
	return err
}

func (r *Runner) try(ctx context.Context, configured cib.FenceDevice, order fencing.Order) (power string, err error) {
	if fencing.IsDisk(configured.Agent) {
		return "", r.tryDisks(ctx, configured, order)
	}
	if err := r.knows(ctx, configured, order.Target, order.Timeout); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, order.Timeout)
	defer cancel()
	switch on, err := r.Power(ctx, configured, order.Target); {
	case errors.Is(err, ErrNoStatus):
		return "", r.Monitor(ctx, configured, order.Timeout)
	case err != nil:
		return "", err
	case on:
		return "on", nil
	default:
		return "off", nil
	}
}

func (r *Runner) tryDisks(ctx context.Context, configured cib.FenceDevice, order fencing.Order) error {
	return r.with(ctx, configured, order.Timeout, func(ctx context.Context, d *device) error {
		disks, err := d.onDisks(ctx, order.IsDelivered, hasSlot(order.Target.Name))
		if err == nil && !order.IsDelivered(disks) {
			return fmt.Errorf("%s does not watch these disks with an armed watchdog", order.Target.Name)
		}
		return err
	})
}
