package admin

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops"
	"systole/ops/stacks"
	"systole/ops/view"
	"systole/stack"
)

func (a *app) stackExportCommand() *cobra.Command {
	cmd := verb("export", "Print the configuration as a template, with its secrets as hidden parameters", cobra.NoArgs,
		"systole stack export >site.yaml", "systole stack apply site --template site.yaml --adopt",
		"systole stack export -f cluster.xml")
	withSecrets := cmd.Flags().Bool("with-secrets", false, "make passwords and the like the defaults of their parameters")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		exported, err := stacks.Export(cmd.Context(), a.cluster(), *withSecrets)
		if err != nil {
			return err
		}
		if exported.Secrets > 0 && !*withSecrets {
			a.warn("left out %s; this cluster keeps its own values, and --with-secrets includes them",
				count(exported.Secrets, "secret"))
		}
		if len(exported.LeftOut) > 0 {
			a.warn("left out %s, which no stack manages", strings.Join(exported.LeftOut, " and "))
		}
		if a.output.json {
			return writeJSON(a.stdout, map[string]string{"template": string(exported.Template)})
		}
		_, err = a.stdout.Write(exported.Template)
		return err
	}
	return cmd
}

func (a *app) stackHistoryCommand() *cobra.Command {
	cmd := verb("history NAME", "List a stack's kept versions: when, who and what",
		cobra.ExactArgs(1), "systole stack history web")
	return a.readingStacks(cmd, func(found []*stack.Stack, _ *cib.Element, _ []string) error {
		history := stacks.History(found[0])
		return a.show(history, func(p *printer) {
			var rows [][]string
			for _, v := range history {
				at := ""
				if !v.At.IsZero() {
					at = v.At.Local().Format(time.DateTime)
				}
				rows = append(rows, []string{strconv.Itoa(v.Number), at, v.By, v.Note, view.Names(v.Changes)})
			}
			p.list("versions", rows, "VERSION", "AT", "BY", "HOW", "CHANGES")
		})
	})
}

func (a *app) stackRollbackCommand() *cobra.Command {
	cmd := verb("rollback NAME [VERSION]",
		"Apply an earlier version of a stack again; by default the one before", cobra.RangeArgs(1, 2),
		"systole stack rollback web --dry-run", "systole stack rollback web 3")
	return a.deploying(cmd, addDeploymentFlags(cmd), func(c *ops.Cluster, args []string) (*stacks.Deployment, error) {
		if len(args) == 1 {
			return stacks.ToVersion(c, args[0], 0), nil
		}
		number, err := strconv.Atoi(args[1])
		if err != nil || number < 1 {
			return nil, usagef("%q is not a version; systole stack history %s lists them", args[1], args[0])
		}
		return stacks.ToVersion(c, args[0], number), nil
	})
}
