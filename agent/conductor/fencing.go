package conductor

import (
	"context"
	"errors"
	"time"

	"systole/agent/fencer"
	"systole/agent/ledger"
	"systole/agent/mind"
	"systole/executor/fence"
)

func (c *Conductor) fence(ctx context.Context, will *mind.Will) {
	policy := c.mind.World.Policy
	for _, off := range will.Off {
		c.config.Pulse.SawOff(off.Node, off.Boot)
	}
	for _, question := range will.Ask {
		c.tasks.Go(func() { c.ask(ctx, policy, question) })
	}
	for _, attempt := range will.Attempts {
		c.tasks.Go(func() {
			result := c.attempt(ctx, policy, attempt)
			c.Result.Store(&result)
			c.conclude(ctx, result)
		})
	}
	if will.Detained {
		c.config.Logger.Error("this node cannot leave without quorum while it runs services that it may not stop; unless quorum returns, its watchdog resets it")
	}
	if will.FenceSelf {
		c.tasks.Go(func() {
			c.config.Logger.Error("fencing this node, since it has no quorum and no-quorum-policy says so")
			if _, err := c.FenceNow(ctx, c.config.Self); err != nil {
				c.config.Logger.Error("this node could not fence itself, so it only stops its resources", "error", err)
			}
		})
	}
}

func (c *Conductor) ask(ctx context.Context, policy *fencer.Policy, question fencer.Question) {
	limited, cancel := context.WithTimeout(ctx, policy.Timeout)
	defer cancel()
	power := fencer.PowerOff
	if on, err := c.config.Fences.Power(limited, question.Device, policy.Target(question.Node)); err != nil {
		c.config.Logger.Debug("no power status", "device", question.Device.ID, "node", question.Node, "error", err)
		power = fencer.PowerUnknown
	} else if on {
		power = fencer.PowerOn
	}
	c.post(ctx, func() { c.mind.Inquiry.Answer(c.config.Pulse.Now(), question, power) })
}

// attempt runs a committed attempt, and kills its agents at its deadline.
func (c *Conductor) attempt(ctx context.Context, policy *fencer.Policy, a ledger.Attempt) ledger.Conclude {
	ctx, cancel := context.WithTimeout(ctx, a.NotAfter-c.config.Pulse.Now())
	defer cancel()
	result := ledger.Conclude{ID: a.ID}
	err := errors.New("its deadline had passed before it could begin")
	if ctx.Err() == nil {
		result.Devices, err = c.config.Fences.Fence(ctx, policy.Topology, policy.Target(a.Target), c.config.Self, a.Action, policy.Timeout)
	}
	if result.At = time.Now(); err != nil {
		result.Error = err.Error()
	}
	return result
}

// conclude brings a result to whichever node is elected, however long that takes.
func (c *Conductor) conclude(ctx context.Context, result ledger.Conclude) {
	for {
		changed := c.config.Store.View().Changed
		limited, cancel := context.WithTimeout(ctx, proposalTimeout)
		err := c.config.Store.Propose(limited, ledger.Command{Conclude: &result})
		if cancel(); err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(c.World().Peers.Timing.Interval()):
		}
	}
}

// FenceNow runs the devices against a node from here, with nothing committed.
// Only half of a pair, or a node that fences itself, has that right.
func (c *Conductor) FenceNow(ctx context.Context, node string) (devices []string, err error) {
	policy := c.World().Policy
	if policy == nil {
		return nil, errors.New("the cluster has no configuration yet")
	}
	target, action := policy.Target(node), policy.Action
	ctx, cancel := context.WithTimeout(ctx, fence.Budget(policy.Topology, target, action, policy.Timeout))
	defer cancel()
	return c.config.Fences.Fence(ctx, policy.Topology, target, c.config.Self, action, policy.Timeout)
}
