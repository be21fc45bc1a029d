package runner

import (
	"context"
	"errors"
	"time"

	"systole/agent/core"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/executor/fence"
)

func (r *Runner) fence(ctx context.Context, out *core.Output) {
	policy := r.core.World.Policy
	for _, off := range out.Off {
		r.config.Heartbeats.SawOff(off.Node, off.Boot)
	}
	for _, question := range out.Ask {
		r.tasks.Go(func() { r.ask(ctx, policy, question) })
	}
	for _, attempt := range out.Attempts {
		r.tasks.Go(func() {
			result := r.attempt(ctx, policy, attempt)
			r.Result.Store(&result)
			r.conclude(ctx, result)
		})
	}
	if out.Detained {
		r.config.Logger.Error("this node cannot leave without quorum while it runs services that it may not stop; unless quorum returns, its watchdog resets it")
	}
	if out.FenceSelf {
		r.tasks.Go(func() {
			r.config.Logger.Error("fencing this node, since it has no quorum and no-quorum-policy says so")
			if _, err := r.FenceNow(ctx, r.config.Self); err != nil {
				r.config.Logger.Error("this node could not fence itself, so it only stops its resources", "error", err)
			}
		})
	}
}

func (r *Runner) ask(ctx context.Context, policy *fencer.Policy, question fencer.Question) {
	limited, cancel := context.WithTimeout(ctx, policy.Timeout)
	defer cancel()
	power := fencer.PowerOff
	if on, err := r.config.Fences.Power(limited, question.Device, policy.Target(question.Node)); err != nil {
		r.config.Logger.Debug("no power status", "device", question.Device.ID, "node", question.Node, "error", err)
		power = fencer.PowerUnknown
	} else if on {
		power = fencer.PowerOn
	}
	r.post(ctx, func() { r.core.Inquiry.Answer(r.config.Heartbeats.Now(), question, power) })
}

// attempt runs a committed attempt, and kills its agents at its deadline.
func (r *Runner) attempt(ctx context.Context, policy *fencer.Policy, a ledger.Attempt) ledger.Conclude {
	ctx, cancel := context.WithTimeout(ctx, a.NotAfter-r.config.Heartbeats.Now())
	defer cancel()
	result := ledger.Conclude{ID: a.ID}
	err := errors.New("its deadline had passed before it could begin")
	if ctx.Err() == nil {
		result.Devices, err = r.config.Fences.Fence(ctx, policy.Topology, policy.Target(a.Target), r.config.Self, a.Action, policy.Timeout)
	}
	if result.At = time.Now(); err != nil {
		result.Error = err.Error()
	}
	return result
}

// conclude brings a result to whichever node is elected, however long that takes.
func (r *Runner) conclude(ctx context.Context, result ledger.Conclude) {
	for {
		changed := r.config.Store.View().Changed
		limited, cancel := context.WithTimeout(ctx, proposalTimeout)
		err := r.config.Store.Propose(limited, ledger.Command{Conclude: &result})
		if cancel(); err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(r.World().Peers.Timing.Interval()):
		}
	}
}

// FenceNow runs the devices against a node from here, with nothing committed.
// Only half of a pair, or a node that fences itself, has that right.
func (r *Runner) FenceNow(ctx context.Context, node string) (devices []string, err error) {
	policy := r.World().Policy
	if policy == nil {
		return nil, errors.New("the cluster has no configuration yet")
	}
	target, action := policy.Target(node), policy.Action
	ctx, cancel := context.WithTimeout(ctx, fence.Budget(policy.Topology, target, action, policy.Timeout))
	defer cancel()
	return r.config.Fences.Fence(ctx, policy.Topology, target, r.config.Self, action, policy.Timeout)
}
