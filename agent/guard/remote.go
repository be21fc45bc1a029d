package guard

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/codec"
	"systole/internal/paths"
	"systole/internal/wake"
)

// Renew is the elected node's call to a remote node. With no grant, it only asks whether the node is alive.
var Renew = api.Method[*Grant, Answer]{Name: "renew-lease", Right: api.RightAdmin, Repeatable: true}

// Grant gives a remote node its terms.
type Grant struct {
	Boot  uint64
	Terms Terms
	// Heard is the clock of the node's last answer, or 0 if the node is being fenced. Its lease runs from then.
	Heard time.Duration
}

// Answer is a remote node's reply to [Renew].
type Answer struct {
	Boot     uint64
	Clock    time.Duration
	Problems []string
}

// tendInterval is how often a remote node with a watchdog looks after it.
const tendInterval = 100 * time.Millisecond

// Remote is the guard of a remote node, which knows of the cluster only what the elected node tells it.
type Remote struct {
	*Guard
	// granted wakes Run. It sleeps while the node has no terms.
	granted chan struct{}
	mu      sync.Mutex
	grant   Grant
}

// NewRemote returns a guard that goes on with the grant that the last run of the agent had in this boot.
func NewRemote(node string, boot uint64, root paths.Root, logger *slog.Logger) *Remote {
	config := Config{Node: node, Boot: boot, Root: root, Logger: logger, Now: sinceBoot}
	r := &Remote{Guard: New(config), granted: make(chan struct{}, 1)}
	content, _ := os.ReadFile(r.file()) // it is absent in a new boot
	if saved, err := codec.Unmarshal[Grant](content); err == nil && saved.Boot == boot {
		r.grant = saved
	}
	return r
}

func (r *Remote) file() string { return r.config.Root.Run("lease") }

// sinceBoot reads a clock that a restart of the agent does not set back.
func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Linux always has it
	return time.Duration(now.Nano())
}

// Handle has the guard answer [Renew].
func (r *Remote) Handle(mux api.Mux) {
	Renew.Handle(mux, func(_ context.Context, _ api.Caller, grant *Grant) (Answer, error) {
		answer := Answer{Boot: r.config.Boot, Clock: sinceBoot(), Problems: r.Problems()}
		if grant == nil || grant.Boot != r.config.Boot {
			return answer, nil
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		grant.Heard = max(grant.Heard, r.grant.Heard)
		return answer, r.setGrant(*grant)
	})
}

func (r *Remote) setGrant(grant Grant) error {
	r.grant = grant
	wake.Nudge(r.granted)
	content, err := codec.Marshal(grant)
	if err != nil {
		return err
	}
	return os.WriteFile(r.file(), content, 0o600)
}

// Release ends the node's terms. Call it when the cluster has let the node go, and nothing runs on it.
func (r *Remote) Release() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.grant.Boot == 0 {
		return nil
	}
	return r.setGrant(Grant{})
}

// Run looks after the watchdog until the context ends, and passes on each promise.
func (r *Remote) Run(ctx context.Context, promised func(watchdog.Promise)) {
	var promise watchdog.Promise
	for {
		r.mu.Lock()
		terms, heard := r.grant.Terms, r.grant.Heard
		r.mu.Unlock()
		terms.Remote = true
		if heard > 0 {
			timeout := cmp.Or(terms.Committed.Watchdog, promise.Watchdog, cib.WatchdogTimeout(terms.Tolerance))
			terms.Lease = heard + watchdog.RemoteLease(timeout, promise.Disks != "" || terms.Committed.Disks != "")
		}
		promise = r.Tend(ctx, terms)
		promised(promise)
		var tick <-chan time.Time
		if terms.Binding() || r.Armed() {
			tick = time.After(tendInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-r.granted:
		case <-r.Messages():
		case <-tick:
		}
	}
}
