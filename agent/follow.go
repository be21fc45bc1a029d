package agent

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/inputs"
	"systole/agent/runner"
	"systole/internal/settings"
)

// followLedger passes changes in the ledger on to the parts of the agent that need them.
func (d *daemon) followLedger() {
	var tolerance time.Duration
	var controllers []settings.Controller
	seen := &ledger.State{}
	d.Runner.Observe(func(turn runner.Turn) {
		timing := turn.Timing()
		d.Heartbeats.SetTiming(timing)
		if timing.Tolerance != tolerance {
			tolerance = timing.Tolerance
			d.Mesh.SetTolerance(tolerance)
			d.Store.SetTolerance(tolerance)
		}
		if !slices.EqualFunc(turn.Store.Controllers, controllers, settings.Controller.Equal) {
			controllers = turn.Store.Controllers
			d.Attributes.SetControllers(controllers)
		}
		if state := turn.World.Ledger; state != seen {
			d.followMembers(seen, state)
			seen = state
		}
	})
}

func (d *daemon) followMembers(before, now *ledger.State) {
	for name, member := range now.Members {
		was, known := before.Members[name]
		switch {
		case known && was.Boot == member.Boot && was.MayHold() == member.MayHold():
		case member.MayHold():
			d.Attributes.SetBoot(name, member.Boot)
			d.Runner.AttributesChanged(name)
		default:
			d.retireAttributes(name, member.Boot)
		}
	}
}

// retireAttributes hides the attributes of a boot that has ended.
func (d *daemon) retireAttributes(node string, boot uint64) {
	if node == d.Self && boot == d.claim.Boot {
		d.lastAttributes = d.ownAttributes()
	}
	// The attribute table is told the boot first, so that it notices a node that comes back with a lower number.
	if known, _ := d.Attributes.Published(node); known < boot {
		d.Attributes.SetBoot(node, boot)
	}
	d.Attributes.Retire(node, boot)
}

// logEvents writes the cluster's events to the log of the node on which they arise.
func (d *daemon) logEvents() {
	d.Runner.Observe(func(turn runner.Turn) {
		for _, event := range turn.Output.Events {
			level := slog.LevelInfo
			if event.Failed {
				level = slog.LevelWarn
			}
			attributes := []slog.Attr{slog.String("kind", string(event.Kind))}
			if event.Cause != "" {
				attributes = append(attributes, slog.String("cause", event.Cause))
			}
			if event.Act != "" {
				attributes = append(attributes, slog.String("after", event.Act))
			}
			d.Logger.LogAttrs(context.Background(), level, event.Text, attributes...)
		}
	})
}

// keepInputs records what each plan was made from.
func (d *daemon) keepInputs() {
	keeper := inputs.NewKeeper(d.Root.State("inputs"), d.Logger)
	d.tasks = append(d.tasks, keeper.Run)
	d.Runner.Observe(func(turn runner.Turn) {
		if turn.Output.Planned != nil {
			keeper.Keep(*turn.Output.Planned)
		}
	})
}
