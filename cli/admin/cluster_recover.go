package admin

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/api"
)

// recovery is a step that may lose changes.
type recovery struct {
	method           api.Method[api.None, api.None]
	check            api.Method[api.None, api.Recovery]
	intent           func(api.Recovery) string
	warning, message string
}

// recoveryCommand makes the command of a recovery, which does nothing without --yes.
func (a *app) recoveryCommand(cmd *cobra.Command, r recovery) *cobra.Command {
	cmd.Args = cobra.NoArgs
	sure, dryRun := cmd.Flags().Bool("yes", false, "accept the loss of changes"), addCheckFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			held, err := r.check.Call(cmd.Context(), a.cluster(), api.None{})
			return a.would(err, r.intent(held))
		}
		if !*sure {
			return api.Errorf(api.CodeInvalid, "%s. If you are sure, add --yes", r.warning)
		}
		if _, err := r.method.Call(cmd.Context(), a.cluster(), api.None{}); err != nil {
			return err
		}
		return a.say(r.message)
	}
	return cmd
}

func (a *app) clusterForce() *cobra.Command {
	return a.recoveryCommand(&cobra.Command{
		Use: "force", Short: "Go on with this node alone, after the loss of a majority",
		Long: `Go on with this node alone, after the loss of a majority.

Make sure first that the other controllers are off. This node becomes the only
voter, with the configuration that it holds: changes that only the others have
are lost. It then fences the controllers that may still run resources, and starts
those here.

The node begins a new lineage. A controller that comes back with its old store
stays apart until you run "systole cluster rejoin" on it; a reinstalled one joins
by itself.`,
		Example: "systole cluster force --yes",
	}, recovery{
		method: api.Force, check: api.CheckForce,
		intent: func(held api.Recovery) string {
			intent := fmt.Sprintf("go on alone with revision %d of the configuration", held.Revision)
			if len(held.Holders) > 0 {
				intent += ", and take " + strings.Join(held.Holders, ", ") + " for lost"
			}
			return intent
		},
		warning: "this makes this node the only voter, and loses the changes that only other controllers hold; they must be off",
		message: "This node now goes on alone. On each controller that comes back with its old store, run: " +
			"systole cluster rejoin --yes",
	})
}

func (a *app) clusterRejoin() *cobra.Command {
	return a.recoveryCommand(&cobra.Command{
		Use: "rejoin", Short: "Give up this node's history, and catch up from controllers that went on without it",
		Long: `Give up this node's history, and catch up from controllers that went on without it.

Its store is moved to /var/lib/systole/store.old, and the changes that only it
holds are lost. "systole cluster backup" saves them first.`,
		Example: "systole cluster backup before-rejoin.tar.gz\nsystole cluster rejoin --yes",
	}, recovery{
		method: api.Rejoin, check: api.CheckRejoin,
		intent: func(held api.Recovery) string {
			return fmt.Sprintf("set aside this node's store, which is at revision %d, and catch up", held.Revision)
		},
		warning: "this sets this node's store aside, and loses the changes that only it holds",
		message: "This node has caught up, and rejoins the cluster",
	})
}

func (a *app) clusterKeyCommand() *cobra.Command {
	return group("key", "Change the cluster's key", "systole cluster key rotate",
		a.keyVerb(api.RotateKey, api.CheckRotateKey, "rotate", "Give every controller a new key, while the cluster runs",
			"give every controller a new key"),
		a.keyVerb(api.RetireKeys, api.CheckRetireKeys, "retire",
			"Stop accepting older keys, once every remote node has been connected", "stop accepting older keys"))
}

func (a *app) keyVerb(method, check api.Method[api.None, api.Rotation], verb, short, intent string) *cobra.Command {
	cmd := &cobra.Command{Use: verb, Short: short, Args: cobra.NoArgs, Example: "systole cluster key " + verb}
	dryRun := addCheckFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			rotation, err := check.Call(cmd.Context(), a.cluster(), api.None{})
			if len(rotation.Remotes) > 0 {
				intent += ", and still accept the old one for the sake of " + strings.Join(rotation.Remotes, ", ")
			}
			return a.would(err, intent)
		}
		rotation, err := method.Call(cmd.Context(), a.cluster(), api.None{})
		if err != nil {
			return err
		}
		message := fmt.Sprintf("Every controller now uses the key %s, and accepts no other", rotation.Key)
		if len(rotation.Remotes) > 0 {
			message = fmt.Sprintf("Every controller now uses the key %s. The old one is still accepted, for the sake of %s. "+
				"A remote node gets its new credential when it is connected; once all have been, run: systole cluster key retire",
				rotation.Key, strings.Join(rotation.Remotes, ", "))
		}
		return a.say(message)
	}
	return cmd
}
