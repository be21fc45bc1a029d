package admin

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/paths"
)

const nodeOperand = "NODE=ADDRESS[:PORT][,ADDRESS...]"

func (a *app) clusterNodeCommand() *cobra.Command {
	return group("node", "Add, remove and replace controllers, and change their links",
		`systole cluster node add n4=192.0.2.4
systole cluster node set n1=192.0.2.1,198.51.100.1`,
		a.clusterNodeAdd(), a.clusterNodeRemove(), a.clusterNodeReplace(), a.clusterNodeSet())
}

// changingControllers makes cmd a command that changes the controllers. Describe words the
// change twice: as an intent for a dry run, and as the message once it is made.
func (a *app) changingControllers(
	cmd *cobra.Command, describe func(args []string) (change api.ControllerChange, intent, message string),
) *cobra.Command {
	dryRun := addCheckFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		change, intent, message := describe(args)
		if *dryRun {
			_, err := api.CheckControllers.Call(cmd.Context(), a.cluster(), change)
			return a.would(err, intent)
		}
		if _, err := api.ChangeControllers.Call(cmd.Context(), a.cluster(), change); err != nil {
			return err
		}
		if change.Add != "" {
			message += fmt.Sprintf(". Copy %s from this node to it, and there run: systemctl enable --now systole",
				paths.FromEnvironment().Settings())
		}
		return a.say(message)
	}
	return cmd
}

func nodeName(operand string) string {
	name, _, _ := strings.Cut(operand, "=")
	return name
}

func (a *app) clusterNodeAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add " + nodeOperand, Short: "Add a controller; it votes once it has caught up", Args: cobra.ExactArgs(1),
		Example: "systole cluster node add n4=192.0.2.4\nsystole cluster node add w=w.example.com --witness",
	}
	witness := cmd.Flags().Bool("witness", false, "the node only votes, and runs nothing")
	return a.changingControllers(cmd, func(args []string) (api.ControllerChange, string, string) {
		return api.ControllerChange{Add: args[0], Witness: *witness}, "add " + nodeName(args[0]), "Added " + nodeName(args[0])
	})
}

func (a *app) clusterNodeRemove() *cobra.Command {
	return a.changingControllers(&cobra.Command{
		Use: "remove NODE", Aliases: []string{"delete"}, Args: cobra.ExactArgs(1),
		Short:   "Remove a controller that has left or has been fenced",
		Example: "ssh n4 systemctl disable --now systole\nsystole cluster node remove n4",
	}, func(args []string) (api.ControllerChange, string, string) {
		return api.ControllerChange{Remove: args[0]}, "remove " + args[0],
			"Removed " + args[0] + ". It still holds the key; unless you wipe it, run: systole cluster key rotate"
	})
}

func (a *app) clusterNodeReplace() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replace OLD " + nodeOperand, Args: cobra.ExactArgs(2),
		Short: "Put a new controller in the place of one that has left or has been fenced",
		Long: `Put a new controller in the place of one that has left or has been fenced.

A machine that is reinstalled under the same name and address needs no command:
copy /etc/systole to it, and start its agent.`,
		Example: "systole cluster node replace n3 n4=192.0.2.4",
	}
	witness := cmd.Flags().Bool("witness", false, "the new node only votes, and runs nothing")
	return a.changingControllers(cmd, func(args []string) (api.ControllerChange, string, string) {
		nodes := args[0] + " with " + nodeName(args[1])
		return api.ControllerChange{Remove: args[0], Add: args[1], Witness: *witness}, "replace " + nodes, "Replaced " + nodes
	})
}

func (a *app) clusterNodeSet() *cobra.Command {
	return a.changingControllers(&cobra.Command{
		Use: "set " + nodeOperand, Short: "Set a controller's addresses, one for each network link", Args: cobra.ExactArgs(1),
		Example: "systole cluster node set n1=192.0.2.1,198.51.100.1",
	}, func(args []string) (api.ControllerChange, string, string) {
		what := "the addresses of " + nodeName(args[0])
		return api.ControllerChange{Readdress: args[0]}, "set " + what, "Set " + what
	})
}
