package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/watchdog"
	"systole/agent/guard"
	"systole/internal/wake"
)

// watchdogHolder holds the node's watchdog.
type watchdogHolder struct {
	mu      sync.Mutex
	keeper  watchdog.Keeper
	retired bool
	problem atomic.Pointer[string]
}

func (g *watchdogHolder) problems() []string {
	if problem := g.problem.Load(); problem != nil && *problem != "" {
		return []string{*problem}
	}
	return nil
}

// disarm lets the watchdog go for good, once nobody counts on it to end a service.
func (g *watchdogHolder) disarm() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keeper.Disarm()
	g.retired = true
}

// keepWatchdog looks after the watchdog on each heartbeat.
func (d *daemon) keepWatchdog() {
	d.guard.keeper.Open = func(timeout time.Duration) (watchdog.Device, error) {
		return guard.Open(filepath.Join(string(d.Root), "dev/watchdog"), d.Root.Run("watchdog.feeder"), timeout)
	}
	beats := make(chan struct{}, 1)
	d.Heartbeats.Subscribe(func() { wake.Nudge(beats) })
	d.tasks = append(d.tasks, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-beats:
				d.tendWatchdog()
			}
		}
	})
}

func (d *daemon) tendWatchdog() {
	g := &d.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	world, member := d.Runner.World(), d.Store.View().State.Members[d.Self]
	if g.retired || world.Config == nil {
		return
	}
	peers := d.Heartbeats.View()
	situation := watchdog.Situation{Now: d.Heartbeats.Now(), Lease: peers.Lease, Tolerance: peers.Timing.Tolerance}
	if member.Boot == d.claim.Boot {
		situation.Wanted = member.Standing == ledger.Admitted && world.Options.Fencing && world.Options.WatchdogTimeout != 0
		situation.Committed = member.Watchdog
	}
	problem := ""
	if situation.Wanted && len(peers.Peers) == 2 {
		// Each half of a split pair would reset itself, or neither would.
		situation.Wanted, problem = false, "a pair can fence by watchdog only with a witness; add one, or a fence device"
	}
	promise := g.keeper.Advance(situation)
	d.Runner.Guarded.Store(g.keeper.Armed())
	d.sessions.promise(promise)
	if g.keeper.Err != nil {
		problem = fmt.Sprintf("the watchdog of %s is not armed: %v", d.Self, g.keeper.Err)
	}
	g.problem.Store(&problem)
}
