package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

func (a *app) fenceCommand() *cobra.Command {
	create := verb("create ID AGENT [NAME=VALUE]... [op ACTION [NAME=VALUE]...]... [meta NAME=VALUE...]", "Add a fence device",
		cobra.MinimumNArgs(2),
		"systole fence create ipmi1 fence_ipmilan ip=192.0.2.101 username=admin lanplus=1 pcmk_host_list=n1 --secret password")
	show := func(cluster *view.Cluster, _ []string) error {
		devices := cluster.FenceDevices()
		return a.show(devices, func(p *printer) {
			p.list("fence devices", p.resourceRows(devices, false), "DEVICE", "AGENT", "STATE", "WATCHED FROM")
		})
	}
	list := verb("status", "Show the fence devices", cobra.NoArgs, "systole fence status")
	list.Aliases = []string{"list"}
	cmd := group("fence", "Set up fence devices, try them, and fence nodes",
		create.Example+"\nsystole fence check\nsystole fence history",
		a.viewing(list, show),
		a.elementsCommand("fence", "ipmi1", "fence devices", []string{"primitive"}, func(e *cib.Element) bool {
			return e.Get("class") == agents.ClassFence
		}),
		a.createCommand(completing(create, nil, agentNames(agents.ClassFence), parameterNames), true),
		a.resourceUpdateCommand("fence", "ipmi1 --secret password"), a.resourceDeleteCommand("fence", "ipmi1"),
		a.switchCommand("fence", change.Enable, "Let devices be used"),
		a.switchCommand("fence", change.Disable, "Keep devices from being used"),
		a.fenceLevelCommand(), a.fenceDiskCommand(), a.fenceCheckCommand(), a.fenceTestCommand(),
		a.fenceNodeCommand(), a.fenceConfirmCommand(), a.fenceHistoryCommand())
	cmd.Aliases = []string{"stonith"}
	return a.viewing(cmd, show)
}

func (a *app) fenceLevelCommand() *cobra.Command {
	add := verb("add LEVEL TARGET DEVICE...", "Set the devices of a level, from 1 to 9; all must succeed", cobra.MinimumNArgs(3),
		"systole fence level add 1 n1 ipmi1", "systole fence level add 2 regexp%^n pdu-a pdu-b",
		"systole fence level add 2 attrib%rack=1 pdu-rack1")
	remove := verb("remove LEVEL [TARGET]", "Remove a level, of one target or of all", cobra.RangeArgs(1, 2),
		"systole fence level remove 2 n1")
	clear := verb("clear [TARGET]", "Remove all levels, of one target or of all", cobra.MaximumNArgs(1),
		"systole fence level clear n1")
	return a.listing(group("level", "Say which devices are tried for a node, and in which order",
		"systole fence level\n"+add.Example,
		a.editing(forceable(completing(add, nil, a.nodes(), a.ids("primitive"))),
			func(_ context.Context, d *define.Document, args []string) (outcome, error) {
				devices := strings.FieldsFunc(strings.Join(args[2:], ","), func(r rune) bool { return r == ',' })
				return done(d.AddLevel(args[0], args[1], devices), "Set level %s of %s", args[0], args[1])
			}),
		a.editing(removal(remove), func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(d.RemoveLevels(args[0], optional(args, 1)), "Removed level %s", args[0])
		}),
		a.editing(clear, func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(d.RemoveLevels("", optional(args, 0)), "Removed the levels")
		}),
	), "levels", func(d *define.Document, _ []string) error {
		levels, rows := []view.Element{}, [][]string{}
		for e := range d.Section("fencing-topology").Named("fencing-level") {
			levels, rows = append(levels, view.ElementOf(e)), append(rows,
				[]string{define.LevelTarget(e), e.Get("index"), e.Get("devices")})
		}
		slices.SortFunc(rows, slices.Compare)
		return a.show(levels, func(p *printer) { p.list("fencing levels", rows, "TARGET", "LEVEL", "DEVICES") })
	})
}

func (a *app) fenceCheckCommand() *cobra.Command {
	cmd := verb("check", "Try each device harmlessly, from each peer of each node", cobra.NoArgs, "systole fence check")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		bar := a.newProgress()
		bar.show("asking each device for the power state of each node")
		checks, err := view.CheckFencing(cmd.Context(), a.cluster())
		if bar.clear(); err != nil {
			return err
		}
		failed := 0
		err = a.show(checks, func(p *printer) {
			var rows [][]string
			for _, check := range checks {
				answer := p.good("ok") + ", power " + cmp.Or(check.Power, "unknown")
				if check.Error != "" {
					answer = p.bad("failed") + ": " + check.Error
				}
				rows = append(rows,
					[]string{cmp.Or(check.Target, "-"), cmp.Or(check.Device, "-"), view.Names(check.From), answer})
			}
			p.list("other node to fence", rows, "NODE", "DEVICE", "ASKED FROM", "ANSWER")
		})
		for _, check := range checks {
			if check.Error != "" {
				failed++
			}
		}
		if err == nil && failed > 0 {
			var advice string
			if slices.ContainsFunc(checks, func(c view.FenceCheck) bool { return c.Error != "" && c.Device != "" }) {
				advice = "; " + view.LoginAdvice
			}
			return problemsf("%d of %s failed%s", failed, count(len(checks), "check"), advice)
		}
		return err
	}
	return cmd
}

func (a *app) fenceNodeCommand() *cobra.Command {
	cmd := verb("node NODE", "Fence a node now", cobra.ExactArgs(1), "systole fence node n2", "systole fence node n2 --off --yes")
	cmd.Aliases = []string{"fence"}
	off := cmd.Flags().Bool("off", false, "leave it off, whatever fencing-action says")
	on := cmd.Flags().Bool("on", false, "unfence it: power it on, or give it back its access")
	cmd.MarkFlagsMutuallyExclusive("off", "on")
	return a.fencing(cmd, func(node string) (api.FenceRequest, string) {
		switch {
		case *on:
			return api.FenceRequest{Target: node, Action: cib.TaskOn}, ""
		case *off:
			return api.FenceRequest{Target: node, Action: cib.TaskOff}, "This cuts the power of " + node + "."
		}
		return api.FenceRequest{Target: node}, "This cuts the power of " + node + "."
	})
}

func (a *app) fenceConfirmCommand() *cobra.Command {
	cmd := verb("confirm NODE", "Vouch that a node is off, when no device can tell", cobra.ExactArgs(1),
		"systole fence confirm n2")
	return a.fencing(cmd, func(node string) (api.FenceRequest, string) {
		return api.FenceRequest{Target: node, Confirm: true}, "If " + node +
			" is in fact running, its services will run twice, which can destroy data."
	})
}

// fencing makes cmd send a request for a node, after the user has agreed to its warning.
func (a *app) fencing(cmd *cobra.Command, prepare func(node string) (request api.FenceRequest, warning string)) *cobra.Command {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return a.changing(completing(cmd, a.nodes(), nil), func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		request, warning := prepare(args[0])
		if c.DryRun != nil {
			return shared(change.Fence(ctx, c, request))
		}
		// The name is checked first, so that the user is not asked to confirm a
		// mistyped one. With --yes, the cluster checks it.
		if !*yes && warning != "" {
			if err := a.checkNames(ctx, "", args[0]); err != nil {
				return outcome{}, err
			}
			if err := a.confirm(warning); err != nil {
				return outcome{}, err
			}
		}
		bar := a.newProgress()
		defer bar.clear()
		bar.show("fencing of " + request.Target)
		return shared(change.Fence(ctx, c, request))
	})
}

func (a *app) fenceHistoryCommand() *cobra.Command {
	cmd := completing(verb("history [NODE]", "Show who fenced whom, and what they had seen", cobra.MaximumNArgs(1),
		"systole fence history n2"), a.nodes(), nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		history, err := a.cluster().FenceHistory(cmd.Context(), optional(args, 0))
		if err != nil {
			return err
		}
		if len(history) == 0 {
			a.warnIfUnknown(cmd.Context(), "", optional(args, 0))
		}
		return a.show(view.Fences(history), func(p *printer) {
			if len(history) == 0 {
				p.line("No node has been fenced.")
			}
			for _, f := range history {
				result := p.caution("under way")
				switch f.State {
				case api.FenceDone:
					result = p.good("done") + " in " + f.Ended.Sub(f.Began).Round(time.Millisecond).String()
				case api.FenceFailed:
					result = p.bad("failed") + ": " + f.Error
				}
				p.line("%s  %s of %s %s", f.Began.Local().Format(time.DateTime), f.Action, p.bold(f.Target), result)
				if p.line("  decided by %s: %s", f.Origin, f.Reason); f.Runner != "" {
					p.line("  run by %s", strings.TrimSuffix(f.Runner+" with "+strings.Join(f.Devices, ", "), " with "))
				} else if len(f.Devices) > 0 {
					p.line("  by its own %s", strings.Join(f.Devices, ", "))
				}
			}
		})
	}
	cleanup := verb("cleanup [NODE]", "Forget the attempts that have ended, and ask the devices afresh", cobra.MaximumNArgs(1),
		"systole fence history cleanup")
	cmd.AddCommand(a.changing(completing(cleanup, a.nodes(), nil),
		func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			if a.warnIfUnknown(ctx, "", optional(args, 0)); c.DryRun != nil {
				return outcome{}, nil
			}
			return done(c.ForgetFences(ctx, optional(args, 0)), "Forgot the fencing history")
		}))
	return cmd
}
