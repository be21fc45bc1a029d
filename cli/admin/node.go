package admin

import (
	"context"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops/change"
	"systole/ops/define"
)

func (a *app) nodeCommand() *cobra.Command {
	list := verb("list", "Show the nodes", cobra.NoArgs, "systole node list")
	list.Aliases = []string{"status"}
	return a.viewing(group("node", "Take nodes out of service, and bring them back", "systole node\nsystole node standby n2 --wait",
		a.viewing(list, a.showNodes),
		a.nodeDrainCommand(), a.nodeUndrainCommand(),
		a.nodeSwitchCommand(change.Standby, "Move all resources off nodes"),
		a.nodeSwitchCommand(change.Unstandby, "Let nodes run resources again"),
		a.nodeSwitchCommand(change.Maintenance, "Leave the resources on nodes as they are, unwatched"),
		a.nodeSwitchCommand(change.Unmaintenance, "End the maintenance of nodes"),
		a.nodePairsCommand("attribute", cib.InstanceAttributes, "Set a node's permanent attributes", "rack=2"),
		a.nodePairsCommand("utilization", cib.Utilization, "Set a node's capacity", "cpu=8 memory=16384"),
	), a.showNodes)
}

// nodeOrHere returns the name, or this node's if it is empty.
func (a *app) nodeOrHere(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, nil
	}
	if a.distant.client != nil {
		return "", usagef("name the node, since with --cluster this machine is none")
	}
	return a.cluster().LocalNode(ctx)
}

func (a *app) nodeSwitchCommand(toggle change.Switch, short string) *cobra.Command {
	name := toggle.Verb
	cmd := verb(name+" [NODE]...", short+"; this node if none is named", cobra.ArbitraryArgs, "systole node "+name+" n2 --wait")
	all := cmd.Flags().Bool("all", false, "all nodes")
	return a.editing(completing(cmd, a.nodes()), func(ctx context.Context, d *define.Document, nodes []string) (outcome, error) {
		if *all && len(nodes) > 0 {
			return outcome{}, usagef("give either nodes or --all")
		} else if *all {
			nodes = d.NodeNames()
		} else if len(nodes) == 0 {
			here, err := a.nodeOrHere(ctx, "")
			if err != nil {
				return outcome{}, err
			}
			nodes = []string{here}
		}
		result, err := shared(toggle.Nodes(d, nodes))
		result.verify = a.nothingStopped
		return result, err
	})
}

func (a *app) nodePairsCommand(name string, kind cib.SetKind, short, example string) *cobra.Command {
	cmd := verb(name+" NODE NAME=VALUE...", short+"; NAME= removes one", cobra.MinimumNArgs(2), "systole node "+name+" n1 "+example)
	return a.editing(completing(cmd, a.nodes(), nil), func(_ context.Context, d *define.Document, args []string) (outcome, error) {
		pairs, err := parsePairs(args[1:])
		if err == nil {
			err = d.SetNodePairs(args[0], kind, pairs)
		}
		return done(err, "Updated %s", args[0])
	})
}
