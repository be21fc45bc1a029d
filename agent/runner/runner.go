// Package runner connects a controller's core to the clock, the network and the disk. One goroutine owns the core:
// it passes messages in, advances the core, and starts the work that the core asks for. It wakes on each heartbeat,
// each change in the store, each message of a session and each call that needs the controller.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core"
	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/heartbeat"
	"systole/agent/store"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/wake"
)

// Config is what a Runner needs.
type Config struct {
	Self       string
	Identity   liveness.Identity
	Store      *store.Store
	Heartbeats *heartbeat.Service
	Fences     *fence.Runner
	Logger     *slog.Logger
	// Attributes returns what plans may see of a node.
	Attributes func(node string) cib.Pairs
	// Dial opens the stream of a session.
	Dial func(context.Context, controller.Session) (net.Conn, error)
	// Updated, if set, also hears what executors tell the elected node. It must not block.
	Updated func(controller.Session, []cib.Update)
}

// Turn is the node's state just after the core has advanced. It is valid only
// during the call that receives it, though all that World holds is immutable.
type Turn struct {
	*core.Node
	Store store.View
	// Output is what the core has just asked for.
	Output *core.Output
}

// inboxSize bounds the messages that wait for the runner. When the inbox is full, senders wait.
const inboxSize = 4096

// Runner owns a core.
type Runner struct {
	config Config
	core   *core.Node
	// Guarded is as in [core.Input].
	Guarded atomic.Bool
	// SeeRemote returns the boot of a remote node, if it answers. Set it before Run.
	SeeRemote func(ctx context.Context, node string) (boot uint64, err error)

	inbox   chan func()
	nudged  chan struct{}
	stopped chan struct{}
	tasks   sync.WaitGroup
	world   atomic.Pointer[controller.World]

	changedMu sync.Mutex
	changed   map[string]bool

	observers []func(Turn)
	waiters   []*waiter
	outbox    ledger.Outbox
	planner   planner
	secrets   stackSecrets
	sessions  map[cib.Stamp]*drivenSession
}

// New returns a runner that has yet to run.
func New(config Config) *Runner {
	r := &Runner{
		config: config, core: core.New(config.Self, config.Identity),
		inbox: make(chan func(), inboxSize), nudged: make(chan struct{}, 1), stopped: make(chan struct{}),
		changed: map[string]bool{}, sessions: map[cib.Stamp]*drivenSession{},
	}
	r.world.Store(&controller.World{})
	config.Heartbeats.Subscribe(r.nudge)
	config.Store.FenceWith(r)
	return r
}

// Observe has a function called after every turn, on the runner's goroutine.
// It must be quick, and never block. Observe before Run.
func (r *Runner) Observe(observer func(Turn)) { r.observers = append(r.observers, observer) }

// World returns what the node knew at its last turn. Its Config is nil until there is one.
func (r *Runner) World() controller.World { return *r.world.Load() }

func (r *Runner) nudge() { wake.Nudge(r.nudged) }

// AttributesChanged tells the runner that a node's attributes have changed, and never
// blocks. The next turn reads them before it processes any later message.
func (r *Runner) AttributesChanged(node string) {
	r.changedMu.Lock()
	r.changed[node] = true
	r.changedMu.Unlock()
	r.nudge()
}

// post has a function run on the runner's goroutine, unless the context ends first.
func (r *Runner) post(ctx context.Context, news func()) {
	select {
	case r.inbox <- news:
	case <-ctx.Done():
	case <-r.stopped:
	}
}

// Run advances the core until it gives a reason to exit, or the context ends.
func (r *Runner) Run(ctx context.Context) core.ExitReason {
	ctx, cancel := context.WithCancel(ctx)
	defer r.tasks.Wait()
	defer close(r.stopped)
	defer cancel()
	for {
		turn := r.turn(ctx)
		if turn.Output.Exit != core.Stay {
			return turn.Output.Exit
		}
		select {
		case <-ctx.Done():
			return core.Stay
		case <-turn.Store.Changed:
		case <-r.nudged:
		case news := <-r.inbox:
			news()
		}
		for range len(r.inbox) {
			(<-r.inbox)()
		}
	}
}

func (r *Runner) turn(ctx context.Context) Turn {
	r.changedMu.Lock()
	var changed map[string]bool
	if len(r.changed) > 0 {
		changed, r.changed = r.changed, map[string]bool{}
	}
	r.changedMu.Unlock()
	for node := range changed {
		r.core.SetAttributes(node, r.config.Attributes(node))
	}

	view, peers := r.config.Store.View(), r.config.Heartbeats.View()
	out := r.core.Advance(core.Input{
		Now: r.config.Heartbeats.Now(), Wall: time.Now(), Ledger: view.State, Peers: peers,
		Leader: view.Leader, Term: view.Term, Leading: view.Leading, Partner: view.Partner,
		Guarded: r.Guarded.Load(), SlowestDevice: r.config.Fences.Slowest(),
	})
	world := r.core.World
	r.world.Store(&world)
	r.keepSessions(ctx, &out)
	for _, p := range out.Proposals {
		r.attemptOnce(ctx, p.Key, func(ctx context.Context) error { return r.config.Store.Propose(ctx, p.Command) })
	}
	if out.StepDown {
		r.attemptOnce(ctx, "step down", r.config.Store.Handover)
	}
	r.fence(ctx, &out)
	r.tendPair(ctx, &out)
	r.plan(ctx, out.Job)

	turn := Turn{r.core, view, &out}
	for _, observer := range r.observers {
		observer(turn)
	}
	r.waiters = slices.DeleteFunc(r.waiters, func(w *waiter) bool { return w.try(turn) })
	return turn
}

// proposalTimeout bounds the wait for a commit. The core proposes the command again if it is still needed.
const proposalTimeout = 10 * time.Second

// attemptOnce calls the store in the background, unless a call with that key is under way.
func (r *Runner) attemptOnce(ctx context.Context, key string, call func(context.Context) error) {
	if !r.outbox.Take(r.core.World.Now, key) {
		return
	}
	r.tasks.Go(func() {
		limited, cancel := context.WithTimeout(ctx, proposalTimeout)
		defer cancel()
		err := call(limited)
		if err != nil {
			r.config.Logger.Debug("not committed", "proposal", key, "error", err)
		}
		r.post(ctx, func() { r.outbox.Done(r.config.Heartbeats.Now(), key, err) })
	})
}

// ErrStopped is returned for a call that the agent's end has cut short.
var ErrStopped = errors.New("the agent is stopping")

type waiter struct {
	mu        sync.Mutex
	holds     func(Turn) bool
	abandoned bool
	done      chan struct{}
}

func (w *waiter) try(turn Turn) (over bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.abandoned && w.holds(turn) {
		close(w.done)
		return true
	}
	return w.abandoned
}

// Await calls a function after each turn, on the runner's goroutine, until
// it returns true. It is never called once Await has returned.
func (r *Runner) Await(ctx context.Context, holds func(Turn) bool) error {
	w := &waiter{holds: holds, done: make(chan struct{})}
	r.post(ctx, func() { r.waiters = append(r.waiters, w) })
	err := ErrStopped
	select {
	case <-w.done:
		return nil
	case <-r.stopped:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandoned = true
	return err
}

// Do calls a function once, on the runner's goroutine. If it changes the
// core, the next turn follows at once.
func (r *Runner) Do(ctx context.Context, act func(Turn)) error {
	return r.Await(ctx, func(turn Turn) bool {
		act(turn)
		r.nudge()
		return true
	})
}
