package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/cli/backup"
	"systole/internal/api"
	"systole/internal/durable"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/ops"
	"systole/ops/define"
)

func (a *app) clusterBackup() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Save the settings, the key, the configuration, " +
			"the stacks and the tickets (- for standard output)", Args: cobra.ExactArgs(1),
		Long: `Save the settings, the key, the configuration, the stacks and the tickets, as a .tar.gz file.

The file holds the cluster's key and every password in its configuration. It is
made readable only by you, and replaces no file.`,
		Example: "systole cluster backup shop.tar.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			saved, err := api.TakeBackup.Call(cmd.Context(), a.cluster(), api.None{})
			if err != nil {
				return err
			}
			if saved.Stale {
				a.warn("this node has no quorum, so there may be later changes than revision %d", saved.Revision)
			}
			archive, err := backup.Pack(saved)
			if err != nil {
				return err
			}
			if args[0] == "-" {
				_, err = a.stdout.Write(archive)
				return err
			}
			if err := createPrivate(args[0], archive); err != nil {
				return err
			}
			return a.say(fmt.Sprintf("Saved revision %d to %s", saved.Revision, args[0]))
		},
	}
}

// createPrivate writes a new file that only its owner may read, whole or not at all.
func createPrivate(path string, content []byte) error {
	err := durable.CreateFile(path, content, 0o600)
	if errors.Is(err, os.ErrExist) {
		return api.Errorf(api.CodeInvalid, "%s already exists", path)
	}
	if inner, ok := errors.AsType[*os.PathError](err); ok { // which names a temporary file
		return fmt.Errorf("cannot write %s: %w", path, inner.Err)
	}
	return err
}

func (a *app) clusterRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Bring back a backup (- for standard input)", Args: cobra.ExactArgs(1),
		Long: `Bring back a backup.

In a running cluster this commits the backup's configuration and stacks. The
controllers and the key stay as they are, and so do the tickets that the cluster
has. Other tickets come back without their grant, since another site may hold it now.

On a machine that is not set up it writes the backup's settings and key. Do that on
each controller, start the agents, and run the command once more.`,
		Example: "systole cluster restore shop.tar.gz --wait",
	}
	dryRun, wait := addDryRunFlag(cmd), addWaitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		saved, err := a.readBackup(args[0])
		if err != nil {
			return err
		}
		if *dryRun {
			return a.dryRun(cmd.Context(), a.cluster(), restoring(saved), nil)
		}
		c, root := a.cluster(), paths.FromEnvironment()
		if err := c.NeedLive(); err != nil {
			return err
		}
		if _, err := os.Stat(root.Settings(settings.FileName)); errors.Is(err, os.ErrNotExist) && !settings.IsRemote(root) {
			if err := setUpFrom(root, saved); err != nil {
				return err
			}
			return a.say(fmt.Sprintf(
				"Wrote %s. Once every controller has that folder and its agent runs, run this command again to restore the configuration",
				root.Settings()))
		}
		saved.Settings, saved.Key = nil, nil
		reply, err := api.RestoreBackup.Call(cmd.Context(), c, saved)
		if err != nil {
			return err
		}
		for _, ticket := range saved.Tickets {
			if ticket.Granted {
				a.warn("the ticket %s was granted when the backup was made; a restore grants none, since another site may hold it now",
					ticket.ID)
			}
		}
		return a.conclude(cmd.Context(), c, outcome{message: fmt.Sprintf("Restored the backup as revision %d", reply.Revision)},
			time.Duration(*wait))
	}
	return cmd
}

// restoring returns the edit that has the same effect as a restore, for a dry run.
func restoring(saved api.Backup) changeFunc {
	return func(ctx context.Context, c *ops.Cluster, _ []string) (outcome, error) {
		source, err := cib.Parse(saved.Config)
		if err != nil {
			return outcome{}, err
		}
		written, err := c.AgentState(ctx)
		if err != nil {
			return outcome{}, err
		}
		return outcome{}, c.Edit(ctx, "restore", func(root *cib.Element) error {
			d := define.Open(root)
			d.Force = true
			_, err := d.Import(ctx, source, written)
			return err
		})
	}
}

func (a *app) readBackup(path string) (api.Backup, error) {
	source, err := a.openInput(path)
	if err != nil {
		return api.Backup{}, err
	}
	defer source.Close()
	saved, err := backup.Unpack(source)
	if err != nil {
		return saved, api.Errorf(api.CodeInvalid, "%s: %v", path, err)
	}
	return saved, nil
}

func setUpFrom(root paths.Root, saved api.Backup) error {
	cluster, settingsErr := settings.Parse(saved.Settings)
	secrets, keyErr := keys.Parse(saved.Key)
	if err := errors.Join(settingsErr, keyErr); err != nil {
		return api.Errorf(api.CodeInvalid, "the backup's settings or key cannot be read: %v", err)
	}
	return cluster.CreateWith(root, secrets)
}
