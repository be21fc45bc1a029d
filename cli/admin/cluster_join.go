package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/phrase"
	"systole/internal/version"
	"systole/ops"
	"systole/ops/membership"
	"systole/ops/view"
)

// machineFlags adds the flags that describe this machine.
func machineFlags(cmd *cobra.Command, address string) *membership.Machine {
	m := &membership.Machine{Root: paths.FromEnvironment()}
	cmd.Flags().StringVar(&m.Addresses, "address", "",
		"this node's `ADDRESS[:PORT][,ADDRESS...]`, one for each link; by default "+address)
	cmd.Flags().StringVar(&m.Name, "node", "", "be the node `NAME`, for an agent that will be run with --node")
	cmd.Flags().BoolVar(&m.Check, "dry-run", false, "change nothing; make the checks, and say what would be done")
	return m
}

// showPlace prints the machine's place in the cluster: the intended one for a dry run, and otherwise the actual one.
func (a *app) showPlace(m *membership.Machine, place membership.Place, intent, result, next string) error {
	node := place.Node + " (" + strings.Join(place.Addresses, ", ") + ")"
	if m.Check {
		return a.would(nil, fmt.Sprintf(intent, place.Cluster, node))
	}
	return a.show(place, func(p *printer) {
		p.line(result, place.Cluster, node)
		if !place.Started {
			p.line("This machine has no systemd unit for Systole, so run the agent yourself: systole agent%s",
				phrase.Labelled(" --node ", m.Name))
		}
		if next != "" {
			p.line("%s", next)
		}
	})
}

func (a *app) clusterInit() *cobra.Command {
	cmd := verb("init NAME", "Make this machine a cluster of one", cobra.ExactArgs(1),
		"systole cluster init shop", "systole cluster init shop --address 192.0.2.1,198.51.100.1")
	cmd.Long = `Makes this machine a cluster of one, under its host name, and starts its agent.
Other machines then join with the command that "systole cluster token" prints.`
	m := machineFlags(cmd, "that of the default route")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		place, err := membership.Init(cmd.Context(), *m, args[0])
		if err != nil {
			return err
		}
		return a.showPlace(m, place, "create the cluster %s, with the node %s", "Created the cluster %s, with the node %s.",
			"To add a machine, run: systole cluster token")
	}
	return cmd
}

func (a *app) clusterToken() *cobra.Command {
	cmd := verb("token", "Print the command with which one more machine joins", cobra.NoArgs,
		"systole cluster token", "systole cluster token --witness", "systole cluster token --remote --node r1 --expires 10m")
	cmd.Long = `Prints the command to run on another machine. Its token works once, and only with this
controller, whose key it names: a stranger in the path learns nothing. Until it is used or
expires, whoever has it can join, so pass it on as you would a password.`
	witness := cmd.Flags().Bool("witness", false, "the machine only votes, and runs nothing")
	remote := cmd.Flags().Bool("remote", false, "the machine is a remote node: it runs resources, and has no vote and no key")
	node := cmd.Flags().String("node", "", "only a machine named `NAME` may use it")
	lifetime := new(waitFlag)
	cmd.Flags().Var(lifetime, "expires", "it expires after `DURATION` (default 1h)")
	cmd.MarkFlagsMutuallyExclusive("witness", "remote")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request := api.InviteRequest{Purpose: api.JoinAsController, Node: *node, Lifetime: time.Duration(*lifetime)}
		if *witness {
			request.Purpose = api.JoinAsWitness
		} else if *remote {
			request.Purpose = api.JoinAsRemote
		}
		invitation, err := membership.Invite(cmd.Context(), a.cluster(), request)
		if err != nil {
			return err
		}
		return a.show(invitation, func(p *printer) { p.line("%s", invitation.Command) })
	}
	return cmd
}

// maxToken is far above the size of any token.
const maxToken = 4 << 10

func (a *app) clusterJoin() *cobra.Command {
	cmd := verb("join CONTROLLER TOKEN", "Make this machine a node of a cluster (- reads the token from standard input)",
		cobra.ExactArgs(2),
		"systole cluster join 192.0.2.1 st1-...", "systole cluster join 192.0.2.1 - --address 192.0.2.2 <token.txt")
	cmd.Long = `Makes this machine a node, under its host name, and starts its agent. "systole cluster token"
prints this command. Before anything is changed, each controller checks the name, the
addresses, TCP and UDP in both directions, packets of full size, and the version.

A machine that was reinstalled under its old name and addresses joins in the same way.`
	m := machineFlags(cmd, "those from which the controller is reached")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		token := args[1]
		if token == "-" {
			read, err := a.readInput("-", maxToken)
			if err != nil {
				return err
			}
			token = string(read)
		}
		place, err := membership.Join(cmd.Context(), *m, args[0], token)
		if err != nil {
			return err
		}
		if place.ClusterVersion != version.Number {
			a.warn("this machine has Systole %s, and the cluster %s", version.Number, place.ClusterVersion)
		}
		return a.showPlace(m, place, "join the cluster %s, as the node %s", "Joined the cluster %s, as the node %s.", "")
	}
	return cmd
}

func (a *app) clusterLeave() *cobra.Command {
	cmd := verb("leave", "Take this machine out of its cluster, and delete its key and state", cobra.NoArgs,
		"systole cluster leave --yes")
	cmd.Long = `Drains this node, stops its agent, has the other controllers remove it, and deletes the
cluster's key, settings and state from this machine. It can then join any cluster.

A remote node is first removed on a controller, with "systole remote remove".`
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	force := cmd.Flags().Bool("force", false, "leave even if services would stop; if the cluster cannot be reached, only forget it")
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, _ []string) (outcome, error) {
		if err := a.confirmUnless(*yes || *force, c, "This deletes the cluster's key and state from this machine."); err != nil {
			return outcome{}, err
		}
		removed, err := membership.Leave(ctx, c, paths.FromEnvironment(), *force, a.waiter(cmd, c))
		return outcome{final: true, message: phrase.Either(removed, "This machine has left the cluster",
			"This machine has forgotten the cluster. If the cluster still lists it, remove it there")}, err
	})
}

func (a *app) clusterDestroy() *cobra.Command {
	cmd := verb("destroy", "Stop all services, and delete the cluster from every controller", cobra.NoArgs,
		"systole cluster backup last.tar.gz", "systole cluster destroy --yes")
	cmd.Long = `Stops all services in order. Every controller then ends its agent, and deletes the
cluster's key, settings, configuration, logs and audit trail. The services' own data stays.`
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, _ []string) (outcome, error) {
		if err := a.confirmUnless(*yes, c, "This stops every service, and deletes the cluster from all controllers."); err != nil {
			return outcome{}, err
		}
		remaining, err := membership.Destroy(ctx, c, paths.FromEnvironment(), a.waiter(cmd, c))
		result := outcome{final: true, message: "The cluster is destroyed"}
		if len(remaining) > 0 {
			result.warnings = []string{"its files are still on " + view.Names(remaining) + "; there run: systole cluster leave --force"}
		}
		return result, err
	})
}

// confirmUnless asks the user before a change to this machine. Such a change cannot be made on a file.
func (a *app) confirmUnless(sure bool, c *ops.Cluster, question string) error {
	if err := c.NeedLive(); err != nil || sure || c.DryRun != nil {
		return err
	}
	return a.confirm(question)
}
