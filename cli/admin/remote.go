package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/phrase"
	"systole/internal/settings"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

// maxCredential is far above the size of any credential.
const maxCredential = 64 << 10

// drainPatience bounds the wait for a node's resources to move, before it is removed.
const drainPatience = 10 * time.Minute

func (a *app) remoteCommand() *cobra.Command {
	return group("remote", "Add and remove remote and guest nodes",
		`systole remote credential r1 | ssh r1 systole remote join -
systole remote add r1 192.0.2.21 --wait`,
		a.remoteList(), a.remoteCredential(), a.remoteJoin(), a.remoteAdd(), a.remoteRemove(), a.remoteRevoke())
}

func (a *app) remoteCredential() *cobra.Command {
	return &cobra.Command{
		Use: "credential NAME", Short: "Print the credential for a remote or guest node", Args: cobra.ExactArgs(1),
		Example: "systole remote credential r1 | ssh r1 systole remote join -",
		RunE: func(cmd *cobra.Command, args []string) error {
			credential, err := api.IssueCredential.Call(cmd.Context(), a.cluster(), args[0])
			if err != nil {
				return err
			}
			return a.show(struct {
				Node       string `json:"node"`
				Credential string `json:"credential"`
			}{args[0], string(credential)}, func(p *printer) { p.line("%s", strings.TrimSpace(string(credential))) })
		},
	}
}

func (a *app) remoteJoin() *cobra.Command {
	cmd := &cobra.Command{
		Use: "join FILE", Short: "Make this machine a remote node, with a credential (- for standard input)", Args: cobra.ExactArgs(1),
		Example: "systole remote join r1.credential\nsystole remote join - --listen 192.0.2.21:3122",
	}
	listen := cmd.Flags().String("listen", "",
		"listen on `[ADDRESS:]PORT` (default: every address, port "+settings.DefaultRemotePort+")")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		credential, err := a.readInput(args[0], maxCredential)
		if err != nil {
			return err
		}
		name, err := settings.JoinAsRemote(paths.FromEnvironment(), credential, *listen)
		if err != nil {
			return api.Errorf(api.CodeInvalid, "cannot join with %s: %v", phrase.Either(args[0] == "-", "standard input", args[0]), err)
		}
		return a.say(fmt.Sprintf(
			"This machine is the remote node %s. Start its agent (systemctl reload-or-restart systole), and on a controller run: "+
				"systole remote add %[1]s ADDRESS", name))
	}
	return cmd
}

func (a *app) remoteAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME [ADDRESS[:PORT][,ADDRESS...]]", Short: "Connect the cluster to a remote or guest node",
		Args:    cobra.RangeArgs(1, 2),
		Example: "systole remote add r1 192.0.2.21 --wait\nsystole remote add guest1 192.0.2.31 --guest vm1",
	}
	guest := cmd.Flags().String("guest", "", "the node is the machine that `RESOURCE` runs")
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		spec := define.Remote{Name: args[0], Address: strings.Join(args[1:], ""), Guest: *guest}
		err := c.Edit(ctx, "add the node "+spec.Name, func(root *cib.Element) error { return define.Open(root).AddRemote(spec) })
		return outcome{message: "Added the node " + spec.Name, verify: func(ctx context.Context) (string, error) {
			state, err := c.Read(ctx)
			if err != nil {
				return "", err
			}
			if node := state.Inspect().Node(spec.Name); node == nil || !node.Online {
				return "", problemsf("%s is not online; systole status says why", spec.Name)
			}
			return spec.Name + " is online", nil
		}}, err
	})
}

func (a *app) remoteRemove() *cobra.Command {
	return a.changing(&cobra.Command{
		Use: "remove NAME", Aliases: []string{"delete"}, Args: cobra.ExactArgs(1),
		Short:   "Move a remote or guest node's resources away, remove it and revoke its credential",
		Example: "systole remote remove r1",
	}, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		settle := func(ctx context.Context) error { return a.settle(ctx, c, drainPatience) }
		result, err := change.RemoveRemote(ctx, c, args[0], settle)
		if errors.As(err, new(*change.UndrainedError)) {
			err = problemsf("%v", err)
		}
		return shared(result, err)
	})
}

func (a *app) remoteRevoke() *cobra.Command {
	return a.changing(&cobra.Command{
		Use: "revoke NAME", Short: "Void a node's credential; if it runs resources, it is then fenced", Args: cobra.ExactArgs(1),
		Example: "systole remote revoke r1 --dry-run\nsystole remote revoke r1",
	}, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		a.warnIfUnknown(ctx, "", args[0])
		return shared(change.RevokeRemote(ctx, c, args[0]))
	})
}

func (a *app) remoteList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the remote and guest nodes", Args: cobra.NoArgs, Example: "systole remote list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := a.cluster().Read(cmd.Context())
			if err != nil {
				return err
			}
			remotes := view.Remotes(state.Inspect())
			return a.show(remotes, func(p *printer) {
				var rows [][]string
				for _, r := range remotes {
					rows = append(rows, []string{r.Name, p.presence(r.Online), r.Address, r.Port, cmp.Or(r.Guest, "-"), cmp.Or(r.Host, "-")})
				}
				p.list("remote or guest nodes", rows, "NODE", "STATE", "ADDRESS", "PORT", "GUEST OF", "CONNECTED BY")
			})
		},
	}
}
