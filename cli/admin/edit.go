package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

// verb makes a command from its usage line, its summary and its examples.
func verb(use, short string, args cobra.PositionalArgs, examples ...string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, Example: strings.Join(examples, "\n")}
}

// editFunc changes a document. It is called again if someone else commits first.
type editFunc func(ctx context.Context, d *define.Document, args []string) (outcome, error)

// editing makes cmd a command that commits one edit of the configuration.
func (a *app) editing(cmd *cobra.Command, edit editFunc) *cobra.Command {
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		return commit(ctx, c, note(cmd, args), func(d *define.Document) (outcome, error) {
			if cmd.Flags().Lookup("force") == nil {
				return edit(ctx, d, args)
			}
			var result outcome
			force, _ := cmd.Flags().GetBool("force")
			err := change.Doubting(d, force, func() (err error) {
				result, err = edit(ctx, d, args)
				return err
			})
			return result, err
		})
	})
}

// commit makes one edit of the configuration, under a note for the history.
func commit(
	ctx context.Context, c *ops.Cluster, note string, edit func(*define.Document) (outcome, error),
) (result outcome, err error) {
	changed, err := change.Commit(ctx, c, note, func(d *define.Document) (err error) {
		result, err = edit(d)
		return err
	})
	if !changed {
		result.message = change.Unchanged
	}
	return result, err
}

// forceable adds --force, which accepts an edit that is probably a mistake.
func forceable(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("force", false, "go on although a check fails")
	return cmd
}

// note words a command for the configuration's history. Any value but a boolean may be a secret, and is left out.
func note(cmd *cobra.Command, args []string) string {
	words := strings.Fields(cmd.CommandPath())[1:]
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok && value != "" && value != "true" && value != "false" {
			arg = name + "=..."
		}
		words = append(words, arg)
	}
	return fmt.Sprintf("%.160s", strings.Join(words, " "))
}

// each applies an edit to every name, and stops at the first error.
func each(names []string, edit func(name string) error) error {
	for _, name := range names {
		if err := edit(name); err != nil {
			return err
		}
	}
	return nil
}

// view reads the cluster. A file with an execution-date is viewed as of that time.
func (a *app) view(ctx context.Context) (*view.Cluster, error) { return view.Read(ctx, a.cluster()) }

// reading makes cmd a command that shows part of the configuration, after [define.MaskEvident]. A
// command that shows resources must also call [define.MaskPrivate] on them.
func (a *app) reading(cmd *cobra.Command, show func(d *define.Document, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := view.Document(cmd.Context(), a.cluster())
		if err != nil {
			return err
		}
		return show(d, args)
	}
	return cmd
}

// expecting adds to an outcome the check, after --wait, that resources are as their configuration asks.
func (a *app) expecting(result outcome, err error, ids ...string) (outcome, error) {
	result.verify = func(ctx context.Context) (string, error) {
		cluster, err := a.view(ctx)
		if err != nil {
			return "", err
		}
		var lines []string
		for _, id := range ids {
			r, _ := cluster.Resource(id)
			if why := cluster.Shortfall(id); why != "" {
				return "", problemsf("%s", why)
			}
			lines = append(lines, id+" is "+string(r.State))
			if len(r.Instances) > 0 {
				lines[len(lines)-1] = id + phrase.Either(r.Promotable, " runs: ", " runs on ") + places(r)
			}
		}
		return strings.Join(lines, "\n"), nil
	}
	return result, err
}

// places words where a resource runs.
func places(r view.Resource) string {
	promoted := r.Hosts(cib.RolePromoted)
	if !r.Promotable || len(r.Instances) == 0 {
		return view.Names(r.Hosts(cib.RoleUnknown))
	}
	text := "none promoted"
	if len(promoted) > 0 {
		text = "promoted on " + view.Names(promoted)
	}
	if others := r.Hosts(cib.RoleUnpromoted); len(others) > 0 {
		text += "; unpromoted on " + view.Names(others)
	}
	return text
}
