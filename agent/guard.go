package agent

import (
	"context"
	"slices"
	"time"

	"systole/agent/core"
	"systole/agent/guard"
	"systole/agent/server"
	"systole/cib/fencing"
	"systole/internal/wake"
)

// watchdogHolder is this node's guard, and those of the remote nodes while it is elected.
type watchdogHolder struct {
	*guard.Guard
	remotes *server.Leases
}

func (h watchdogHolder) problems() []string { return slices.Concat(h.Problems(), h.remotes.Problems()) }

func (h watchdogHolder) disarm() { h.Retire() }

// keepWatchdog looks after the watchdog on each heartbeat, and on a message from a shared disk.
func (d *daemon) keepWatchdog() {
	d.guard.remotes = server.NewLeases(d.server)
	d.guard.Guard = guard.New(guard.Config{Node: d.Self, Boot: d.claim.Boot, Incarnation: d.claim.Incarnation,
		Root: d.Root, Logger: d.Logger, Now: d.Heartbeats.Now})
	d.Runner.SeeRemote = d.server.SeeRemote
	beats := make(chan struct{}, 1)
	d.Heartbeats.Subscribe(func() { wake.Nudge(beats) })
	d.tasks = append(d.tasks, d.guard.remotes.Run, d.server.CompleteDevices, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-beats:
			case <-d.guard.Messages():
			}
			d.tendWatchdog(ctx)
		}
	})
}

func (d *daemon) tendWatchdog(ctx context.Context) {
	world, view := d.Runner.World(), d.Store.View()
	if world.Config == nil {
		return // A watchdog that the last run of the agent armed goes on counting.
	}
	world.Ledger, world.Peers = view.State, d.Heartbeats.View()
	guarding := fencing.GuardingOf(world.Policy.Topology, world.Options, d.Self)
	terms := guard.Terms{Terms: core.WatchdogTerms(world.World, guarding, d.claim.Identity, view.View), DiskList: guarding.Disks}
	d.promises.Set(d.guard.Tend(ctx, terms))
	d.Runner.Guarded.Store(d.guard.Armed())
}

// awaitWatchdogGrace returns once the watchdog would wait out a restart of the agent, or the context has ended.
func (d *daemon) awaitWatchdogGrace(ctx context.Context) {
	for d.guard.AwaitsGrace() && wake.After(ctx, 10*time.Millisecond) {
	}
}
