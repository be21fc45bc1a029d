package admin

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/procedure"
	"systole/ops/view"
)

func (a *app) clusterStop() *cobra.Command {
	cmd := verb("stop", "Stop all services in order, with no failover, so that the machines can be powered off", cobra.NoArgs,
		"systole cluster stop --reason 'the power goes at noon'", "systole cluster stop --dry-run")
	cmd.Long = `Stops every service in order, and notes where each ran. Once the command has returned,
the machines may go down and come up in any order: none is fenced, and no watchdog is
armed. The services stay stopped until "systole cluster start".`
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, _ []string) (outcome, error) {
		return done(procedure.Stop(ctx, c, a.waiter(cmd, c)),
			"All services have stopped, and the machines may be powered off. To bring them back: systole cluster start")
	})
}

func (a *app) clusterStart() *cobra.Command {
	cmd := verb("start", "Wait for the nodes of a stopped cluster, and bring each service back where it was", cobra.NoArgs,
		"systole cluster start", "systole cluster start --wait=30m")
	cmd.Long = `Waits for each node that was online at "systole cluster stop", turns fencing on again, and
starts each service, and promotes each primary, where it was. It leaves no constraint behind.`
	force := cmd.Flags().Bool("force", false, "wait for no node; one that has not shut down cleanly is fenced")
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, _ []string) (outcome, error) {
		differences, err := procedure.Start(ctx, c, *force, a.waiter(cmd, c))
		return outcome{message: "The cluster is running", warnings: differences}, err
	})
}

func (a *app) nodeDrainCommand() *cobra.Command {
	cmd := verb("drain [NODE]", "Move all resources off a node, and wait until it may be shut down", cobra.MaximumNArgs(1),
		"systole node drain n2", "systole node drain n2 --dry-run")
	cmd.Long = `Puts a node in standby, this one if none is named, and waits until it runs nothing. It
refuses if the other nodes could not run every service, or would have no quorum without
this node and those that are drained already.`
	force := cmd.Flags().Bool("force", false, "drain it even if services would stop, or quorum be lost")
	return a.changing(completing(cmd, a.nodes(), nil), func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		node, err := a.nodeOrHere(ctx, optional(args, 0))
		if err == nil {
			err = procedure.Drain(ctx, c, node, *force, a.waiter(cmd, c))
		}
		return done(err, "%s is drained. Afterwards, run: systole node undrain %[1]s", node)
	})
}

func (a *app) nodeUndrainCommand() *cobra.Command {
	cmd := verb("undrain [NODE]", "Let a drained node run resources again", cobra.MaximumNArgs(1), "systole node undrain n2 --wait")
	return a.changing(completing(cmd, a.nodes(), nil), func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		node, err := a.nodeOrHere(ctx, optional(args, 0))
		if err == nil {
			err = procedure.Undrain(ctx, c, node)
		}
		return outcome{message: node + " may run resources again", verify: a.nothingStopped}, err
	})
}

func (a *app) clusterRoll() *cobra.Command {
	cmd := verb("roll [-- COMMAND...]", "Drain each node in turn, run a command or reboot there, and wait for health",
		cobra.ArbitraryArgs,
		"systole cluster roll --reboot", "systole cluster roll --reboot -- apt-get -y upgrade",
		"systole cluster roll --reboot --resume")
	cmd.Long = `Takes the nodes one at a time: drains the node, runs COMMAND there as root, reboots it if
asked, lets it work again, and waits until the cluster is as healthy as before. Nodes with
a promoted resource come last, so that it moves once. No ssh is needed.

The roll stops at the first trouble, and leaves that node drained. Go on with the same
command and --resume, on any controller. Before it reboots the node that it runs on, it hands
the rest to another controller, and ends. --wait bounds each single wait.`
	var roll procedure.Roll
	cmd.Flags().BoolVar(&roll.Reboot, "reboot", false, "reboot each node, after the command if there is one")
	cmd.Flags().StringSliceVar(&roll.Nodes, "node", nil, "take only `NODE`; may be repeated")
	cmd.Flags().BoolVar(&roll.Resume, "resume", false, "go on with the roll that has stopped")
	abandon := cmd.Flags().Bool("abandon", false, "give up the roll that has stopped")
	dryRun := addCheckFlag(cmd)
	addWaitFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("resume", "abandon", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("resume", "node")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, c := cmd.Context(), a.cluster()
		roll.Command, roll.Done = args, func(text string) { _ = a.tell(text) }
		switch {
		case *abandon:
			node, err := procedure.AbandonRoll(ctx, c)
			if err != nil {
				return err
			}
			return a.say("The roll is given up" + phrase.Labelled("; once its node is well, run: systole node undrain ", node))
		case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
			return usagef("put -- before the command, and name nodes with --node")
		case len(args) == 0 && !roll.Reboot:
			return usagef("give a command after --, or --reboot, or both")
		case *dryRun:
			now, err := view.Read(ctx, c)
			if err != nil {
				return err
			}
			order, err := roll.Order(now)
			return a.would(err, "take, in this order: "+strings.Join(order, ", "))
		}
		successor, err := roll.Run(ctx, c, a.waiter(cmd, c))
		if err != nil {
			return err
		}
		if successor != "" {
			return a.say("This node reboots now, and " + successor + " takes the roll over. To follow it there: systole status --watch")
		}
		return a.say("The roll is complete")
	}
	return cmd
}
