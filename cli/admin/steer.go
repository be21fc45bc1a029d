package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/procedure"
	"systole/ops/view"
)

// waiter returns the wait for a command that cannot do without one: as long as --wait says, or else defaultWait.
func (a *app) waiter(cmd *cobra.Command, c *ops.Cluster) procedure.Waiter {
	timeout := cmp.Or(time.Duration(*cmd.Flags().Lookup("wait").Value.(*waitFlag)), defaultWait)
	var said string
	return procedure.Waiter{
		Timeout: timeout,
		Settle:  func(ctx context.Context) error { return a.settle(ctx, c, timeout) },
		Doing: func(what string) {
			if what != said && !a.output.json {
				p := newPrinter(a.stderr)
				p.line("waiting: %s", what)
				_ = p.flush()
			}
			said = what
		},
	}
}

func (a *app) resourceDeleteCommand(noun, example string) *cobra.Command {
	cmd := verb("delete ID...", "Stop, and then remove with all constraints",
		cobra.MinimumNArgs(1), "systole "+noun+" delete "+example)
	force := cmd.Flags().Bool("force", false, "remove it at once, even if it is still running")
	return a.changing(removal(completing(cmd, a.resources())),
		func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			if noun != "resource" {
				root, err := c.Document(ctx)
				if err == nil {
					err = checkNoun(define.Open(root), noun, args)
				}
				if err != nil {
					return outcome{}, err
				}
			}
			return done(procedure.Delete(ctx, c, args, *force, a.waiter(cmd, c)), "Deleted %s", strings.Join(args, ", "))
		})
}

// checkNoun keeps a verb of "fence" or "bundle" from acting on another kind of resource.
func checkNoun(d *define.Document, noun string, ids []string) error {
	return each(ids, func(id string) error {
		e, _, err := d.Resource(id)
		if err != nil {
			return err
		}
		holdsDevice := false
		for inner := range cib.NewElement("").Append(e).Walk() {
			holdsDevice = holdsDevice || inner.Get("class") == agents.ClassFence || inner.Get("template") != ""
		}
		if noun == "fence" && !holdsDevice || noun == "bundle" && e.Name != "bundle" {
			return api.Errorf(api.CodeInvalid, "%s is not a %s; use systole resource for it",
				id, strings.Replace(noun, "fence", "fence device", 1))
		}
		return nil
	})
}

func (a *app) resourceMoveCommand() *cobra.Command {
	cmd := verb("move ID [NODE]", "Move a resource, or its promoted role, and leave no constraint behind", cobra.RangeArgs(1, 2),
		"systole resource move web n2", "systole resource move db-clone --dry-run")
	cmd.Long = `Moves a resource to NODE, or else to the best other node, and waits until it is there.
A move that the cluster would undo, or that would leave the resource stopped, is refused
before anything is touched. For a promotable resource, it is the promoted role that moves.`
	cmd.Flags().Bool("promoted", false, "as in pcs; it is implied")
	return a.changing(completing(cmd, a.resources(), a.nodes(), nil),
		func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			to, err := procedure.Move(ctx, c, args[0], optional(args, 1), a.waiter(cmd, c))
			return done(err, "%s is on %s", args[0], to)
		})
}

// optional returns an argument, or "" if there are too few.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func (a *app) resourceRestartCommand() *cobra.Command {
	cmd := verb("restart ID [NODE]", "Stop a resource and start it again, with all that depends on it", cobra.RangeArgs(1, 2),
		"systole resource restart web", "systole resource restart db-clone n2")
	return a.changing(completing(cmd, a.resources(), a.nodes(), nil),
		func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			ctx, cancel := context.WithTimeout(ctx, a.waiter(cmd, c).Timeout)
			defer cancel()
			bar := a.newProgress()
			defer bar.clear()
			return shared(change.Restart(ctx, c, args[0], optional(args, 1), bar.report))
		})
}

func (a *app) resourceBanCommand() *cobra.Command {
	cmd := verb("ban ID NODE", "Keep a resource off a node until it is cleared",
		cobra.ExactArgs(2), "systole resource ban web n1 --for 2h")
	promoted := cmd.Flags().Bool("promoted", false, "ban only the promoted role")
	lifetime := new(waitFlag)
	cmd.Flags().Var(lifetime, "for", "end the ban after `DURATION`")
	return a.editing(forceable(completing(cmd, a.resources(), a.nodes(), nil)),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			pin := ops.Pin{Resource: args[0], Node: args[1], Promoted: *promoted}
			if *lifetime > 0 {
				pin.Until = time.Now().Add(time.Duration(*lifetime))
			}
			result, err := shared(change.Ban(d, pin))
			return a.expecting(result, err, pin.Resource)
		})
}

func (a *app) resourceClearCommand() *cobra.Command {
	cmd := verb("clear ID [NODE]", "Lift a resource's bans, and what other tools' moves left behind",
		cobra.RangeArgs(1, 2), "systole resource clear web")
	return a.editing(completing(cmd, a.resources(), a.nodes(), nil),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return shared(change.Clear(d, args[0], optional(args, 1)))
		})
}

func (a *app) cleanupCommand(name, short string, refresh bool) *cobra.Command {
	cmd := verb(name+" [ID]", short, cobra.MaximumNArgs(1), "systole resource "+name+" web --wait",
		"systole resource "+name+" --node n2")
	node := a.nodeFlag(cmd, "only on `NODE`")
	return a.changing(completing(cmd, a.resources(), nil),
		func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			result, err := shared(change.Cleanup(ctx, c, ops.Cleanup{Resource: optional(args, 0), Node: *node, Refresh: refresh}))
			return a.expecting(result, err, args...)
		})
}

func (a *app) nodeFlag(cmd *cobra.Command, usage string) *string {
	node := cmd.Flags().String("node", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("node", a.nodes().complete)
	return node
}

func (a *app) failCountCommand() *cobra.Command {
	cmd := verb("failcount [ID]", "Show how often resources have failed on each node",
		cobra.MaximumNArgs(1), "systole resource failcount web")
	return a.viewing(completing(cmd, a.resources(), nil), func(cluster *view.Cluster, args []string) error {
		counts, err := cluster.FailCounts(optional(args, 0))
		if err != nil {
			return err
		}
		return a.show(counts, func(p *printer) {
			var rows [][]string
			for _, f := range counts {
				rows = append(rows, []string{f.Resource, f.Node, f.Count.String(), f.Threshold.String(), f.Last.Format(time.DateTime)})
			}
			p.list("failures", rows, "RESOURCE", "NODE", "COUNT", "THRESHOLD", "LAST")
		})
	})
}
