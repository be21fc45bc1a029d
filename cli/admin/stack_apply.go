package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/stacks"
	"systole/ops/view"
	"systole/scheduler"
	"systole/stack"
)

// prepareFunc makes a deployment from a command's arguments.
type prepareFunc func(c *ops.Cluster, args []string) (*stacks.Deployment, error)

// deploymentFlags say how far a command takes its deployment.
type deploymentFlags struct {
	dryRun, noWait, rollback bool
	revision                 uint64
	wait                     *waitFlag
}

func addStackForceFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false,
		"only warn of an agent that this node lacks, or a name that the agent or the cluster does not know")
}

// fromTemplate gives cmd the flags of plan and apply.
func fromTemplate(cmd *cobra.Command) prepareFunc {
	readOptions, force := addTemplateFlags(cmd), addStackForceFlag(cmd)
	adopt := cmd.Flags().Bool("adopt", false, "take over what exists under the same ids and belongs to no stack")
	reuse := cmd.Flags().Bool("reuse-parameters", false, "give the parameters that are left out their last values")
	reset := cmd.Flags().Bool("reset-parameters", false, "let the parameters that are left out go back to their defaults")
	cmd.MarkFlagsMutuallyExclusive("reuse-parameters", "reset-parameters")
	cmd.Args = cobra.ExactArgs(1)
	return func(c *ops.Cluster, args []string) (*stacks.Deployment, error) {
		rendering, err := readOptions(args)
		options := stacks.TemplateOptions{Options: rendering, Adopt: *adopt}
		if *reuse {
			options.LeftOut = stacks.ReuseLeftOut
		} else if *reset {
			options.LeftOut = stacks.ResetLeftOut
		}
		d := stacks.Template(c, options)
		d.Force = *force
		return d, err
	}
}

func (a *app) stackPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan NAME --template FILE", Short: "Show what applying would change, and what would stop, start and restart",
		Example: "systole stack plan web --template web.yaml --environment site.yaml",
	}
	return a.deploying(cmd, &deploymentFlags{dryRun: true}, fromTemplate(cmd))
}

func (a *app) stackApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply NAME --template FILE", Short: "Create or update a stack in one step, and wait for its effect",
		Example: `systole stack apply web --template web.yaml --environment site.yaml
systole stack apply web --template web.yaml --revision 41 --rollback   # just what was planned, or nothing`,
	}
	prepare, flags := fromTemplate(cmd), addDeploymentFlags(cmd)
	cmd.Flags().BoolVar(&flags.rollback, "rollback", false,
		"restore the version before, if the cluster does not settle with all of it running")
	cmd.MarkFlagsMutuallyExclusive("rollback", "no-wait")
	return a.deploying(cmd, flags, prepare)
}

func (a *app) stackDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Stop and remove what a stack owns, by each resource's deletion policy",
		Example: "systole stack delete web --dry-run\nsystole stack delete web", Args: cobra.ExactArgs(1),
	}
	purge := cmd.Flags().Bool("purge", false, "discard the stack's snapshots too")
	return a.deploying(cmd, addDeploymentFlags(cmd), func(c *ops.Cluster, args []string) (*stacks.Deployment, error) {
		return stacks.Deletion(c, args[0], *purge), nil
	})
}

func (a *app) bundleApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply FILE", Short: "Create, update or remove one bundle as a file describes it, and say whether anything changed",
		Example: "systole bundle apply haproxy.yaml", Args: cobra.ExactArgs(1),
	}
	force := addStackForceFlag(cmd)
	return a.deploying(cmd, addDeploymentFlags(cmd), func(c *ops.Cluster, args []string) (*stacks.Deployment, error) {
		d, err := stacks.Bundle(c, args[0])
		if err == nil {
			d.Force = *force
		}
		return d, err
	})
}

func addDeploymentFlags(cmd *cobra.Command) *deploymentFlags {
	flags := &deploymentFlags{wait: addWaitFlag(cmd)}
	cmd.Flags().Lookup("wait").Usage = "wait for at most `TIMEOUT`, in place of update_settle_secs or 10m"
	cmd.Flags().BoolVar(&flags.noWait, "no-wait", false, "end once the change is committed")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "change nothing; show the difference, and what would stop and start")
	cmd.Flags().Uint64Var(&flags.revision, "revision", 0,
		"refuse unless the configuration is still at revision `N`, which the plan names")
	cmd.MarkFlagsMutuallyExclusive("wait", "no-wait")
	return flags
}

// deploymentReport is what plan, apply and delete print.
type deploymentReport struct {
	Changed  bool               `json:"changed"`
	Revision uint64             `json:"base_revision"`
	Changes  []stack.Change     `json:"changes"`
	Drift    []stack.Drift      `json:"drift"`
	Kept     []stack.Drift      `json:"kept"`
	Actions  []scheduler.Change `json:"actions"`
	Diff     string             `json:"diff"`
}

func (a *app) deploying(cmd *cobra.Command, flags *deploymentFlags, prepare prepareFunc) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, c := cmd.Context(), a.cluster()
		d, err := prepare(c, args)
		if err != nil {
			return err
		}
		step := d.Commit
		d.Revision = flags.revision
		if flags.dryRun {
			step = d.Preview
		}
		summary, err := step(ctx)
		if err != nil {
			return asProblems(err)
		}
		a.warnAll(summary.Warnings)
		report := deploymentReport{
			Changed: summary.Changed, Revision: summary.Revision, Changes: append([]stack.Change{}, summary.Changes...),
			Drift: append([]stack.Drift{}, summary.Drift...), Kept: append([]stack.Drift{}, summary.Kept...),
			Actions: summary.Forecast.Changes, Diff: define.Diff(ctx, "now", summary.Before, "after", summary.After, nil),
		}
		err = a.show(report, func(p *printer) { p.deployment(report, summary, flags.dryRun) })
		if err != nil || flags.dryRun || !c.IsLive() {
			return err
		}
		return asProblems(a.awaitOrRollBack(ctx, c, d, flags, summary.Changed))
	}
	return cmd
}

func asProblems(err error) error {
	if errors.As(err, new(*stacks.Shortfall)) {
		return problemsf("%v", err)
	}
	return err
}

func (p *printer) deployment(report deploymentReport, summary *stacks.Summary, dryRun bool) {
	if len(report.Drift) > 0 {
		p.line("%s", p.bold("Drift"))
		p.table("  ", p.driftRows(report.Drift))
	}
	if len(report.Kept) > 0 {
		p.line("%s", p.bold("Kept"))
		p.table("  ", p.driftRows(report.Kept))
	}
	if !report.Changed {
		p.line("Nothing to change.")
		return
	}
	var rows [][]string
	for _, change := range report.Changes {
		rows = append(rows, []string{string(change.Verb), change.Subject, p.faint(change.Type)})
	}
	if len(rows) == 0 {
		rows = [][]string{{"update", "the stack's record"}}
	}
	if !dryRun {
		p.line("Changed:")
		p.table("  ", rows)
		return
	}
	p.line("%s", p.bold("Changes"))
	p.table("  ", rows)
	p.line("")
	p.diff(report.Diff)
	p.line("")
	p.forecast(summary.Forecast)
	p.newErrors(summary.Now, summary.Forecast)
	if report.Revision != 0 {
		p.line("\n%s", p.faint(fmt.Sprintf("To make just this change or none, add --revision %d.", report.Revision)))
	}
}

// awaitEffect waits, within one timeout, for the cluster to settle and for the promotions that are yet to come.
func (a *app) awaitEffect(ctx context.Context, c *ops.Cluster, d *stacks.Deployment, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := a.settle(ctx, c, timeout); err != nil {
		return err
	}
	bar := a.newProgress()
	defer bar.clear()
	return d.AwaitPromotions(ctx, func(ids []string) { bar.show("the promotion of " + view.Names(ids)) })
}

// awaitOrRollBack waits for a committed deployment to take effect. If it
// does not, it is rolled back if the user asked for that.
func (a *app) awaitOrRollBack(
	ctx context.Context, c *ops.Cluster, d *stacks.Deployment, flags *deploymentFlags, changed bool,
) error {
	timeout := cmp.Or(time.Duration(*flags.wait), d.Controls().Settle)
	if flags.rollback && timeout == 0 { // a rollback needs a verdict
		timeout = stack.DefaultSettle
	}
	if flags.noWait || timeout == 0 {
		if leaving := d.Leaving(); len(leaving) > 0 {
			a.warn("left disabled, until this is run again and waits: %s", strings.Join(leaving, ", "))
		}
		return nil
	}
	mayRollBack := flags.rollback && changed
	finish := func(d *stacks.Deployment, mayRollBack bool) error {
		if err := a.awaitEffect(ctx, c, d, timeout); err != nil {
			return err
		}
		warnings, err := d.Conclude(ctx, mayRollBack)
		a.warnAll(warnings)
		return err
	}
	err := finish(d, mayRollBack)
	if err == nil && changed {
		return a.tell("The cluster has settled.")
	}
	if !mayRollBack || api.CodeOf(err) != api.CodeTimeout && !errors.As(err, new(*stacks.Shortfall)) {
		return err
	}
	back, failure := d.Rollback(ctx)
	if failure != nil {
		return problemsf("%v\nThe rollback failed too: %v", err, failure)
	}
	failure = finish(back, false)
	if failure != nil {
		return problemsf("%v\nThe version before is restored, but: %v", err, failure)
	}
	return problemsf("%v\nThe version before is restored.", err)
}
