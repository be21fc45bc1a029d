package pair

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/boot"
	"systole/agent/core/ledger"
	"systole/agent/heartbeat"
	"systole/agent/runner"
	"systole/agent/store"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/scheduler"
)

// Config is what a Runner needs.
type Config struct {
	Self       string
	Identity   boot.Identity
	Store      *store.Store
	Heartbeats *heartbeat.Service
	Runner     *runner.Runner
	Fences     *fence.Runner
	Logger     *slog.Logger
}

// Runner runs a [Machine] against the real world.
type Runner struct {
	Config
	machine Machine
	// turned and moved follow the runner's turns: each one, and those that may have moved work.
	turned, moved chan struct{}
	problem       atomic.Pointer[string]
	// abort ends the fencing that is under way, if any.
	abort atomic.Pointer[context.CancelFunc]
}

// NewRunner returns a runner that follows the runner. Call it before the
// store and the runner run.
func NewRunner(config Config) *Runner {
	r := &Runner{Config: config, turned: make(chan struct{}, 1), moved: make(chan struct{}, 1)}
	r.problem.Store(new(""))
	var seen store.View
	r.Runner.Observe(func(turn runner.Turn) {
		paired := turn.Store.Peer(r.Self) != ""
		if was := r.Runner.Paired.Swap(paired); paired || was {
			wake.Nudge(r.turned)
		}
		if paired && turn.Store.Leading && (len(turn.Output.Events) > 0 || turn.Store.State != seen.State || !seen.Leading) {
			wake.Nudge(r.moved)
		}
		seen = turn.Store
	})
	if r.Store.View().Peer(r.Self) != "" {
		r.Runner.Paired.Store(true)
		r.Store.Hold()
	}
	return r
}

// Problems returns what the node is waiting for.
func (r *Runner) Problems() []string {
	if problem := *r.problem.Load(); problem != "" {
		return []string{problem}
	}
	return nil
}

// Run does the pair's work until the context ends.
func (r *Runner) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { r.passFirstShot(ctx) })
	for judged := false; ; {
		select {
		case <-r.turned:
		case <-ctx.Done():
			return nil
		}
		s, paired := r.situation()
		if !paired {
			if r.Store.View().Peer(r.Self) == "" {
				r.Store.Release()
				r.problem.Store(new(""))
			}
			continue
		}
		if !judged && !MustHold(s) {
			r.Store.Release()
			s.Held = false
		}
		judged = true
		r.take(ctx, s, r.machine.Advance(s))
	}
}

func (r *Runner) situation() (Situation, bool) {
	half, paired := r.Store.Half()
	peers, world := r.Heartbeats.View(), r.Runner.World()
	s := Situation{
		Self: r.Self, Identity: r.Identity, Now: r.Heartbeats.Now(), Half: half,
		Other: peers.Peer(half.Peer), Timing: peers.Timing, Options: world.Options, Slowest: r.Fences.Slowest(),
		Result: r.Runner.Result.Load(),
	}
	if policy := world.Policy; policy != nil && !s.Other.Reachable() {
		s.PeersDelay = fence.LongestDelay(policy.Topology, policy.Target(r.Self), half.Peer, policy.Action)
	}
	// The policy must be that of the newest configuration, or a device just added would be missed.
	return s, paired && world.Ledger != nil && world.Ledger.Config().Number == half.Applied.Config().Number
}

func (r *Runner) take(ctx context.Context, s Situation, step Step) {
	if old := r.problem.Swap(&step.Problem); *old != step.Problem && step.Problem != "" {
		r.Logger.Warn(step.Problem)
	}
	var err error
	switch {
	case step.Alone != nil:
		err = r.goAlone(ctx, s, *step.Alone)
	case step.Release:
		r.Store.Release()
	case step.ForgetShot:
		err = r.Store.ForgetShot()
	case step.Arm:
		err = r.Store.Arm(s.Boot)
	}
	if err != nil {
		r.Logger.Debug("a step of the pair failed", "error", err)
	}
}

func (r *Runner) goAlone(ctx context.Context, s Situation, alone Alone) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.abort.Store(&cancel)
	err := r.Store.GoAlone(s.End, func() ([]ledger.Command, error) {
		if !alone.Fence {
			return Record(s, nil, time.Now()), nil
		}
		r.Logger.Warn("fencing the other node of the pair", "node", s.Peer, "cause", alone.Reason)
		done := api.Fence{Action: s.Options.FenceAction, Reason: alone.Reason, Runner: r.Self, Began: time.Now()}
		var err error
		done.Devices, err = r.Runner.FenceNow(ctx, s.Peer)
		done.Ended = time.Now()
		return Record(s, &done, done.Ended), err
	})
	switch {
	case err == nil:
		r.Logger.Warn("going on without the other node of the pair", "node", s.Peer, "cause", alone.Reason)
	case !errors.Is(err, store.ErrOvertaken):
		r.machine.Failed(r.Heartbeats.Now(), err)
	}
	return err
}

// Confirm takes an admin's word that the peer is off, when no node is elected to record it.
func (r *Runner) Confirm(record api.Fence) error {
	s, paired := r.situation()
	// The store is stopped while a device is being tried, which the admin's word makes needless.
	for tries := 30; !paired && tries > 0 && r.Store.View().Peer(r.Self) == record.Target; tries-- {
		if abort := r.abort.Load(); abort != nil {
			(*abort)()
		}
		time.Sleep(s.Timing.Interval())
		s, paired = r.situation()
	}
	if !paired || s.Peer != record.Target || !s.Ready() && !s.Held {
		return api.Errorf(api.CodeNoQuorum, "%s has no quorum, and may lack the latest changes; see: systole cluster force --help", r.Self)
	}
	return r.Store.GoAlone(s.End, func() ([]ledger.Command, error) { return Record(s, &record, record.Ended), nil })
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
		peer := view.Peer(r.Self)
		if status == nil || peer == "" {
			continue
		}
		interval := r.Heartbeats.View().Timing.Interval()
		if node := Deserving(scheduler.Inspect(config, status, time.Now()), view.State, r.Self, peer); node != view.State.FirstShot.Node {
			limited, cancel := context.WithTimeout(ctx, 30*interval)
			if r.Store.Propose(limited, ledger.Command{Term: view.Term, FirstShot: &ledger.FirstShot{Node: node}}) != nil {
				wake.Nudge(r.moved)
			}
			cancel()
		}
		wake.After(ctx, interval)
	}
}
