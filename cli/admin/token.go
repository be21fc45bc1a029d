package admin

import (
	"cmp"
	"context"
	"encoding/pem"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/ops"
	"systole/ops/access"
)

func (a *app) accessTokenCommand() *cobra.Command {
	list := verb("list", "Show the tokens", cobra.NoArgs, "systole token list")
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		tokens, err := access.List(cmd.Context(), a.cluster())
		if err != nil {
			return err
		}
		return a.show(tokens, func(p *printer) {
			var rows [][]string
			for _, t := range tokens {
				rows = append(rows, []string{t.Name, string(t.Role), t.State, t.Expires.Local().Format(time.DateTime), t.Creator})
			}
			p.list("tokens", rows, "TOKEN", "ROLE", "STATE", "EXPIRES", "MADE BY")
		})
	}
	revoke := a.checkable(verb("revoke NAME", "Void a token, on every controller", cobra.ExactArgs(1), "systole token revoke alice"),
		func(ctx context.Context, c *ops.Cluster, args []string) error {
			if err := access.Revoke(ctx, c, args[0]); err != nil || c.DryRun != nil {
				return a.would(err, "revoke the token "+args[0])
			}
			return a.say("Revoked the token " + args[0])
		})
	cmd := group("token", "Let people and programs use the console and the HTTP API from other machines",
		`systole property set web-listen=5480
systole token create alice --role operator
SYSTOLE_TOKEN=... systole --cluster n1,n2,n3 status`,
		list, a.accessTokenCreate(), revoke, a.authorityCommand())
	cmd.RunE = list.RunE
	return cmd
}

// checkable gives cmd a --dry-run that only makes the checks. run sees it as the cluster's DryRun being set.
func (a *app) checkable(cmd *cobra.Command, run func(context.Context, *ops.Cluster, []string) error) *cobra.Command {
	dryRun := addCheckFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c := a.cluster()
		if *dryRun {
			c.DryRun = func(ops.Change) {}
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}

func (a *app) accessTokenCreate() *cobra.Command {
	cmd := verb("create NAME", "Make a token and print it; it is shown only this once", cobra.ExactArgs(1),
		"systole token create alice --role operator", "systole token create wallboard --expires 365d")
	cmd.Long = `Makes a token. A viewer reads all but secrets. An operator also steers: standby,
maintenance, enable, disable, restart, move, ban, cleanup, tickets and fencing. Only an
admin defines resources, since that runs programs as root. acl:ROLE has the permissions
of an ACL role.`
	roleName := cmd.Flags().String("role", string(access.Viewer), "`ROLE` is viewer, operator, admin or acl:ROLE")
	lifetime := new(waitFlag)
	cmd.Flags().Var(lifetime, "expires", "end it after `DURATION`, in place of 30d")
	return a.checkable(cmd, func(ctx context.Context, c *ops.Cluster, args []string) error {
		role, err := access.ParseRole(*roleName)
		if err != nil {
			return usagef("--role: %v", err)
		}
		text, err := access.Create(ctx, c, args[0], role, cmp.Or(time.Duration(*lifetime), access.DefaultLifetime))
		if err != nil || c.DryRun != nil {
			return a.would(err, "make the token "+args[0])
		}
		return a.show(map[string]string{"name": args[0], "token": text}, func(p *printer) { p.line("%s", text) })
	})
}

func (a *app) authorityCommand() *cobra.Command {
	cmd := verb("authority", "Print the certificate with which browsers and curl can verify the controllers", cobra.NoArgs,
		"systole token authority >cluster-ca.pem")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		authority, err := access.Authority(cmd.Context(), a.cluster())
		if err != nil {
			return err
		}
		text := strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw})))
		return a.show(map[string]string{"certificate": text}, func(p *printer) { p.line("%s", text) })
	}
	return cmd
}
