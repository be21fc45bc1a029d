package agent

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/agent/runner"
	"systole/agent/supervisor"
	"systole/internal/api"
)

// The errors of [Run] that its caller must tell apart.
var (
	// ErrRestart asks for the binary on disk to be executed in place of this process.
	ErrRestart = errors.New("the agent must restart")
	// ErrExpelled means that the agent must stay down until an admin starts it.
	ErrExpelled = errors.New("the cluster has fenced this node, so it has stopped its resources and left; " +
		"start the agent again to rejoin")
)

// minGrace is the least time that a restarting agent is given to be heard again.
const minGrace = 30 * time.Second

// handleSignals leaves the cluster on SIGTERM or SIGINT, and restarts in place on SIGHUP.
func (d *daemon) handleSignals(ctx context.Context, signals <-chan os.Signal, stop context.CancelCauseFunc) {
	supervisor.Ready()
	alive, stopAlive := supervisor.Ticker()
	defer stopAlive()
	leaving := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-alive:
			// systemd's watchdog is notified only while the runner is responsive.
			if d.Runner.Do(ctx, func(runner.Turn) {}) == nil {
				supervisor.Alive()
			}
		case sig := <-signals:
			switch {
			case leaving:
				d.Logger.Info("this node is already leaving; systole status shows what it waits for")
			case sig == syscall.SIGHUP:
				supervisor.Reloading()
				d.askForGrace(ctx)
				d.saveActs(ctx)
				d.saveEvents(ctx)
				d.handOver(ctx)
				restartInPlace(d.Root, stop)
				return // Later signals are for the next process.
			default:
				leaving = true
				supervisor.Stopping()
				d.saveActs(ctx)
				d.leave(ctx)
			}
		}
	}
}

func (d *daemon) leave(ctx context.Context) {
	d.Logger.Info("leaving the cluster; resources move away first")
	now := time.Now()
	update := api.AttributeUpdate{Node: d.Self, Name: controller.ShutdownAttribute, Value: strconv.FormatInt(now.Unix(), 10)}
	if err := d.Attributes.Set(update); err != nil {
		d.Logger.Warn("cannot tell the cluster that this node is leaving", "error", err)
	}
	_ = d.Runner.Do(ctx, func(turn runner.Turn) { turn.Leave(now) })
}

// askForGrace keeps the cluster from fencing this node while its agent restarts.
// Without a grace the restart still goes ahead: it takes far less than the tolerance.
func (d *daemon) askForGrace(ctx context.Context) {
	d.Logger.Info("restarting in place; resources keep running")
	tolerance := d.Heartbeats.View().Timing.Tolerance
	ctx, cancel := context.WithTimeout(ctx, tolerance)
	defer cancel()
	restart := ledger.Restart{Node: d.Self, Boot: d.claim.Boot, Incarnation: d.claim.Incarnation, Grace: max(minGrace, 10*tolerance)}
	if err := d.Store.Propose(ctx, ledger.Command{Restart: &restart}); err != nil {
		d.Logger.Warn("restarting without a grace", "error", err)
		return
	}
	d.awaitWatchdogGrace(ctx)
}

// saveActs has the audit trail take the acts that only this node knows.
func (d *daemon) saveActs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, d.Heartbeats.View().Timing.Tolerance/3)
	defer cancel()
	if err := d.server.SaveActs(ctx); err != nil {
		d.Logger.Warn("the latest acts are only in the log, and not in the audit trail", "error", err)
	}
}

// saveEvents waits until the ledger has the events that only this node knows, if it is the elected one.
// A busy cluster always has newer ones, so the wait is short.
func (d *daemon) saveEvents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, d.Heartbeats.View().Timing.Tolerance/3)
	defer cancel()
	saved := func(turn runner.Turn) bool { return turn.Elected() == nil || turn.Elected().Copied() }
	if err := d.Runner.Await(ctx, saved); err != nil {
		d.Logger.Debug("restarting before the latest events are stored", "error", err)
	}
}

// handOver passes the leadership to another node if this one has it, so that the cluster need not wait for an election.
func (d *daemon) handOver(ctx context.Context) {
	if view := d.Store.View(); !view.Leading || len(view.Voters) < 2 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, d.Heartbeats.View().Timing.Tolerance)
	defer cancel()
	if err := d.Store.Handover(ctx); err != nil {
		d.Logger.Debug("no other node took over", "error", err)
	}
}

// retire is the last step of leaving. It makes sure that the others can go on without this node.
func (d *daemon) retire(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, d.Heartbeats.View().Timing.Tolerance)
	defer cancel()
	if err := d.Store.Retire(ctx); err != nil {
		d.Logger.Debug("no other node took over", "error", err)
	}
}
