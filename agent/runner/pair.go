package runner

import (
	"context"

	"systole/agent/core"
)

// tendPair does what the core asks of half of a pair.
func (r *Runner) tendPair(ctx context.Context, out *core.Output) {
	if out.Surroundings != nil {
		r.config.Store.Observe(out.Surroundings)
	}
	weighing := out.Weighing
	if weighing == nil {
		return
	}
	r.tasks.Go(func() {
		var err error
		if command, handsOver := weighing.Run(); handsOver {
			limited, cancel := context.WithTimeout(ctx, r.World().Peers.Timing.Tolerance)
			defer cancel()
			err = r.config.Store.Propose(limited, command)
		}
		r.post(ctx, func() { r.core.Weighed(r.config.Heartbeats.Now(), err) })
	})
}

// ReachDevices tries the devices that would fence a node, in a way that changes nothing.
func (r *Runner) ReachDevices(ctx context.Context, node string) error {
	w := r.present()
	if w.Policy == nil {
		return errUnconfigured
	}
	return r.config.Fences.Reach(ctx, w.Order(node, w.Policy.Action, nil))
}
