// Package conductor runs a controller node's mind against the real world. One
// goroutine owns the mind: it takes in news, advances, and starts what the mind
// wants done. It wakes on each heartbeat, each change in the store, each
// session's message and each call that must see the controller.
package conductor

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/boot"
	"systole/agent/controller"
	"systole/agent/ledger"
	"systole/agent/mind"
	"systole/agent/pulse"
	"systole/agent/store"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/wake"
)

// Config is what a Conductor needs.
type Config struct {
	Self     string
	Identity boot.Identity
	Store    *store.Store
	Pulse    *pulse.Pulse
	Fences   *fence.Runner
	Logger   *slog.Logger
	// Attributes returns what plans may see of a node.
	Attributes func(node string) cib.Pairs
	// Dial opens the stream of a session.
	Dial func(context.Context, controller.Session) (net.Conn, error)
	// Updated, if set, also hears what executors tell the elected node. It must not block.
	Updated func(controller.Session, []cib.Update)
}

// Turn is the node's state just after the mind has advanced. It is valid only
// during the call that receives it, though all that World holds is immutable.
type Turn struct {
	*mind.Mind
	Store store.View
	// Will is what the mind has just asked for.
	Will *mind.Will
}

// Elected returns the controller if this node is the elected one, or else nil.
func (t Turn) Elected() *controller.Controller {
	if t.Controller == nil || t.Controller.Term() == 0 {
		return nil
	}
	return t.Controller
}

// inboxSize bounds the news that waits. When it is full, senders wait.
const inboxSize = 4096

// Conductor owns a mind.
type Conductor struct {
	config Config
	mind   *mind.Mind
	// Paired and Guarded are as in [mind.Senses].
	Paired, Guarded atomic.Bool
	// Result is that of this node's last attempt to fence, which half of a pair may be unable to commit.
	Result atomic.Pointer[ledger.Conclude]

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
	sessions  map[cib.Stamp]*openSession
}

// New returns a conductor that has yet to run.
func New(config Config) *Conductor {
	c := &Conductor{
		config: config, mind: mind.New(config.Self, config.Identity),
		inbox: make(chan func(), inboxSize), nudged: make(chan struct{}, 1), stopped: make(chan struct{}),
		changed: map[string]bool{}, sessions: map[cib.Stamp]*openSession{},
	}
	c.world.Store(&controller.World{})
	config.Pulse.Subscribe(c.nudge)
	return c
}

// Observe has a function called after every turn, on the conductor's goroutine.
// It must be quick, and never block. Observe before Run.
func (c *Conductor) Observe(observer func(Turn)) { c.observers = append(c.observers, observer) }

// World returns what the node knew at its last turn. Its Config is nil until there is one.
func (c *Conductor) World() controller.World { return *c.world.Load() }

func (c *Conductor) nudge() { wake.Nudge(c.nudged) }

// AttributesChanged never blocks. The next turn reads the node's attributes
// before it takes in any later news.
func (c *Conductor) AttributesChanged(node string) {
	c.changedMu.Lock()
	c.changed[node] = true
	c.changedMu.Unlock()
	c.nudge()
}

// post has a function run on the conductor's goroutine, unless the context ends first.
func (c *Conductor) post(ctx context.Context, news func()) {
	select {
	case c.inbox <- news:
	case <-ctx.Done():
	case <-c.stopped:
	}
}

// Run conducts until the mind meets its fate or the context ends.
func (c *Conductor) Run(ctx context.Context) mind.Fate {
	ctx, cancel := context.WithCancel(ctx)
	defer c.tasks.Wait()
	defer close(c.stopped)
	defer cancel()
	for {
		turn := c.turn(ctx)
		if turn.Will.Fate != mind.Stay {
			return turn.Will.Fate
		}
		select {
		case <-ctx.Done():
			return mind.Stay
		case <-turn.Store.Changed:
		case <-c.nudged:
		case news := <-c.inbox:
			news()
		}
		for range len(c.inbox) {
			(<-c.inbox)()
		}
	}
}

func (c *Conductor) turn(ctx context.Context) Turn {
	c.changedMu.Lock()
	var changed map[string]bool
	if len(c.changed) > 0 {
		changed, c.changed = c.changed, map[string]bool{}
	}
	c.changedMu.Unlock()
	for node := range changed {
		c.mind.SetAttributes(node, c.config.Attributes(node))
	}

	view, peers := c.config.Store.View(), c.config.Pulse.View()
	will := c.mind.Advance(mind.Senses{
		Now: c.config.Pulse.Now(), Wall: time.Now(), Ledger: view.State, Peers: peers,
		Leader: view.Leader, Term: view.Term, Leading: view.Leading, Paired: c.Paired.Load(), Guarded: c.Guarded.Load(),
	})
	world := c.mind.World
	c.world.Store(&world)
	c.keepSessions(ctx, &will)
	for _, p := range will.Proposals {
		c.attemptOnce(ctx, p.Key, func(ctx context.Context) error { return c.config.Store.Propose(ctx, p.Command) })
	}
	if will.StepDown {
		c.attemptOnce(ctx, "step down", c.config.Store.Handover)
	}
	c.fence(ctx, &will)
	if will.Planned != nil {
		c.nudge() // a plan may have found that it needs another
	}

	turn := Turn{c.mind, view, &will}
	for _, observer := range c.observers {
		observer(turn)
	}
	c.waiters = slices.DeleteFunc(c.waiters, func(w *waiter) bool { return w.try(turn) })
	return turn
}

// proposalTimeout bounds the wait for a commit. The mind asks again if it still cares.
const proposalTimeout = 10 * time.Second

// attemptOnce calls the store in the background, unless a call with that key is under way.
func (c *Conductor) attemptOnce(ctx context.Context, key string, call func(context.Context) error) {
	if !c.outbox.Take(c.mind.World.Now, key) {
		return
	}
	c.tasks.Go(func() {
		limited, cancel := context.WithTimeout(ctx, proposalTimeout)
		defer cancel()
		err := call(limited)
		if err != nil {
			c.config.Logger.Debug("not committed", "proposal", key, "error", err)
		}
		c.post(ctx, func() { c.outbox.Done(c.config.Pulse.Now(), key, err) })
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

// Await calls a function after each turn, on the conductor's goroutine, until
// it returns true. It is never called once Await has returned.
func (c *Conductor) Await(ctx context.Context, holds func(Turn) bool) error {
	w := &waiter{holds: holds, done: make(chan struct{})}
	c.post(ctx, func() { c.waiters = append(c.waiters, w) })
	err := ErrStopped
	select {
	case <-w.done:
		return nil
	case <-c.stopped:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandoned = true
	return err
}

// Do calls a function once, on the conductor's goroutine. If it changes the
// mind, the next turn follows at once.
func (c *Conductor) Do(ctx context.Context, act func(Turn)) error {
	return c.Await(ctx, func(turn Turn) bool {
		act(turn)
		c.nudge()
		return true
	})
}
