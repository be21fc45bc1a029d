// Package pair joins half of a pair to the rest of its agent. It tells the store
// what the heartbeats and the configuration say, runs the fence devices when the
// store asks, and keeps the first shot with the more valuable work.
package pair

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/pair"
	"systole/agent/heartbeat"
	"systole/agent/runner"
	"systole/agent/store"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/wake"
	"systole/scheduler"
)

// Config is what a Runner needs.
type Config struct {
	Self       string
	Store      *store.Store
	Heartbeats *heartbeat.Service
	Runner     *runner.Runner
	Fences     *fence.Runner
}

// Runner does a pair's I/O. It is idle while the cluster is not a pair.
type Runner struct {
	Config
	// turned is signalled after each of the core's turns, and moved after those that may have moved a resource.
	turned, moved chan struct{}
	// overdue is signalled after the turns in which the partner has been silent for too long.
	overdue  chan struct{}
	reach    atomic.Pointer[reach]
	shooting atomic.Bool
}

// NewRunner returns a runner that follows the core. Call it before the store and the core run.
func NewRunner(config Config) *Runner {
	r := &Runner{Config: config, turned: make(chan struct{}, 1), moved: make(chan struct{}, 1), overdue: make(chan struct{}, 1)}
	r.reach.Store(&reach{})
	var seen store.View
	r.Runner.Observe(func(turn runner.Turn) {
		paired := turn.Store.Partner != ""
		if was := r.Runner.Paired.Swap(paired); paired || was {
			wake.Nudge(r.turned)
		}
		news := len(turn.Output.Events) > 0 || turn.Store.State != seen.State || !seen.Leading
		if paired && turn.Store.Leading && news {
			wake.Nudge(r.moved)
		}
		seen = turn.Store
	})
	r.Runner.Paired.Store(r.Store.View().Partner != "")
	r.Store.FenceWith(r.shoot)
	return r
}

// Run does the pair's work until the context ends.
func (r *Runner) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { r.passFirstShot(ctx) })
	tasks.Go(func() { r.reachDevices(ctx) })
	for {
		select {
		case <-r.turned:
			r.Store.Observe(r.surroundings())
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Runner) surroundings() pair.Surroundings {
	partner, peers, world := r.Store.View().Partner, r.Heartbeats.View(), r.Runner.World()
	s := pair.Surroundings{
		Wall: time.Now(), Other: peers.Peer(partner), Timing: peers.Timing,
		Options: world.Options, Revision: world.Ledger.Config().Number,
		Result: r.Runner.Result.Load(),
	}
	if _, overdue := r.partnerIsOverdue(); overdue && world.Policy != nil {
		wake.Nudge(r.overdue)
		reached := r.reach.Load()
		s.Devices = pair.PeersDevices(world.World, partner)
		s.Slowest, s.Answered, s.Unreached = r.Fences.Slowest(), reached.answered, cmp.Or(reached.err, reached.failure)
	} else {
		r.reach.Store(&reach{})
	}
	return s
}

// passFirstShot has the elected node keep the first shot with the more valuable work.
func (r *Runner) passFirstShot(ctx context.Context) {
	for {
		select {
		case <-r.moved:
		case <-ctx.Done():
			return
		}
		var status *cib.Status
		var config *cib.Config
		var view store.View
		_ = r.Runner.Do(ctx, func(turn runner.Turn) {
			if c := turn.Elected(); c != nil {
				status, config, view = c.Status(), turn.World.Config, turn.Store
			}
		})
		if status == nil || view.Partner == "" {
			continue
		}
		interval := r.Heartbeats.View().Timing.Interval()
		node := pair.Deserving(scheduler.Inspect(config, status, time.Now()), view.State, r.Self, view.Partner)
		if node != view.State.FirstShot.Node {
			limited, cancel := context.WithTimeout(ctx, 30*interval)
			if r.Store.Propose(limited, ledger.Command{Term: view.Term, FirstShot: &ledger.FirstShot{Node: node}}) != nil {
				wake.Nudge(r.moved)
			}
			cancel()
		}
		wake.After(ctx, interval)
	}
}
