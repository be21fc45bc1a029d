package pair

import (
	"context"
	"slices"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/liveness"
	"systole/agent/core/pair"
	"systole/internal/api"
	"systole/internal/wake"
)

// reach is the outcome of this node's tries to reach its devices, during one silence of the partner.
type reach struct {
	answered time.Duration
	// err is why they were not reached, and failure why the last shot failed.
	err, failure error
}

// partnerIsOverdue reports whether the partner has been silent for longer than it may be, while this node needs its vote.
func (r *Runner) partnerIsOverdue() (liveness.Peer, bool) {
	view, peers := r.Store.View(), r.Heartbeats.View()
	other := peers.Peer(view.Partner)
	patience := pair.Patience(other, peers.Timing, view.State.Members[view.Partner])
	return other, view.Partner != "" && !view.Leading && !other.Reachable() && other.Silence >= patience
}

// reachDevices checks that the devices answer, whenever the partner is overdue and no fencing is under way, until they do.
func (r *Runner) reachDevices(ctx context.Context) {
	for failures := 0; ; {
		select {
		case <-r.overdue:
		case <-ctx.Done():
			return
		}
		partner, overdue := r.partnerIsOverdue()
		before := r.reach.Load()
		// The node with the first shot needs no answer, and is about to use the devices.
		aboutToShoot := r.Store.View().State.FirstShot.Node == r.Self && partner.Silence < 2*r.Heartbeats.View().Timing.Tolerance
		if !overdue || aboutToShoot || r.shooting.Load() || before.answered > 0 {
			continue
		}
		if before.err == nil {
			failures = 0
		}
		err := r.ask(ctx, partner.Name)
		result := reach{err: err, failure: before.failure}
		if err == nil {
			result.answered = r.Heartbeats.View().Peer(partner.Name).Silence
		}
		// If the partner was heard meanwhile, the answer belongs to an earlier silence.
		if r.reach.CompareAndSwap(before, &result) && err != nil {
			failures++
			r.untilHeard(ctx, func(ctx context.Context) { wake.After(ctx, fencer.Pause(failures)) })
		}
	}
}

func (r *Runner) ask(ctx context.Context, partner string) (err error) {
	w := r.Runner.World()
	// A device that gave no status while all was well may still be able to fence.
	gaveNoStatus := func(f api.DeviceFinding) bool { return f.Kind == api.NoAnswer && f.Node == partner }
	if w.Policy == nil || !w.Policy.Enabled || slices.ContainsFunc(w.Findings(), gaveNoStatus) {
		return nil
	}
	r.untilHeard(ctx, func(ctx context.Context) { err = r.Fences.Reach(ctx, w.Order(partner, w.Policy.Action, nil)) })
	return err
}

// shoot fences the partner, and gives up if the partner is heard again first.
func (r *Runner) shoot(ctx context.Context, partner string, grace time.Duration) (devices []string, err error) {
	r.shooting.Store(true)
	defer r.shooting.Store(false)
	fire := func(ctx context.Context) { devices, err = r.Runner.FenceNow(ctx, partner, grace) }
	if r.Heartbeats.View().Peer(partner).Reachable() {
		fire(ctx) // silence is not why it is fenced
	} else {
		r.untilHeard(ctx, fire)
	}
	if err != nil {
		r.reach.Store(&reach{failure: err})
	}
	return devices, err
}

// untilHeard runs a function with a context that ends when [pair.CallsOff] is true.
func (r *Runner) untilHeard(ctx context.Context, work func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer cancel()
		for {
			view, peers := r.Store.View(), r.Heartbeats.View()
			heard := pair.CallsOff(peers.Peer(view.Partner), view.State.Members[view.Partner])
			if heard || !wake.After(ctx, peers.Timing.Interval()/4) {
				return
			}
		}
	}()
	work(ctx)
	cancel()
	<-watched
}
