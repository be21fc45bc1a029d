package admin

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

func (a *app) configCommand() *cobra.Command {
	return group("config", "Export and import the whole configuration, and go back in its history",
		"systole config export >cluster.xml\nsystole config import cluster.xml --dry-run\nsystole config history",
		a.exportCommand(), a.importCommand(), a.historyCommand(), a.diffCommand(), a.rollbackCommand())
}

func (a *app) exportCommand() *cobra.Command {
	cmd := verb("export [REVISION]", "Print the configuration as CIB XML, without its secrets", cobra.MaximumNArgs(1),
		"systole config export >cluster.xml", "systole config export --with-secrets >backup.xml",
		"systole config export --with-status >now.xml")
	secrets := cmd.Flags().Bool("with-secrets", false, "include passwords and the like")
	status := cmd.Flags().Bool("with-status", false, "include the status, so that simulate and --dry-run work on the file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, c := cmd.Context(), a.cluster()
		read := c.Document
		if len(args) > 0 && *status {
			return usagef("only the present configuration has a status; leave out the revision or --with-status")
		} else if len(args) > 0 {
			read = func(ctx context.Context) (*cib.Element, error) { return a.version(ctx, args[0]) }
		} else if *status {
			read = c.CIB
		}
		root, err := read(ctx)
		if err != nil {
			return err
		}
		if !*status {
			root.Ensure("status").Children = nil
		}
		if !*secrets {
			var taken []string
			if root, taken, err = view.Mask(ctx, c, root); err != nil {
				return err
			}
			if len(taken) > 0 && !a.output.json {
				a.warn("left out %s; an import into this cluster keeps them, and --with-secrets includes them",
					count(len(taken), "secret"))
			}
		}
		if a.output.json {
			return writeJSON(a.stdout, view.ElementOf(root))
		}
		_, err = a.stdout.Write(root.XML())
		return err
	}
	return cmd
}

// version reads a configuration that is named by a revision number, a file, or - for standard input.
func (a *app) version(ctx context.Context, name string) (*cib.Element, error) {
	if number, err := strconv.ParseUint(name, 10, 64); err == nil {
		return view.Configuration(ctx, a.cluster(), number)
	}
	if name != "-" {
		return ops.File(name).Document(ctx)
	}
	data, err := a.readInput(name, cib.MaxDocumentSize+1)
	if err != nil {
		return nil, err
	}
	root, err := cib.Parse(data)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "standard input: %v", err)
	}
	return root, nil
}

// replacing makes cmd replace the configuration by the version that its argument names.
func (a *app) replacing(cmd *cobra.Command, trusted bool, message string) *cobra.Command {
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		source, err := a.version(ctx, args[0])
		if err != nil {
			return outcome{}, err
		}
		forced, _ := cmd.Flags().GetBool("force")
		return commit(ctx, c, note(cmd, args)+ops.CopyNote(source), func(d *define.Document) (outcome, error) {
			d.Force = forced || trusted
			result, err := change.Replace(ctx, c, d, source, fmt.Sprintf(message, args[0]))
			if err != nil {
				return outcome{}, fmt.Errorf("%s: %w", args[0], err)
			}
			return outcome{message: result.Message, verify: a.nothingStopped}, nil
		})
	})
}

func (a *app) importCommand() *cobra.Command {
	cmd := verb("import FILE", "Replace the configuration by a CIB file's; - is standard input", cobra.ExactArgs(1),
		"systole config import cluster.xml --dry-run", "systole config import cluster.xml --wait")
	return a.replacing(forceable(cmd), false, "Imported %s")
}

func (a *app) rollbackCommand() *cobra.Command {
	isRevision := func(_ *cobra.Command, args []string) error {
		if _, err := strconv.ParseUint(args[0], 10, 64); err != nil {
			return fmt.Errorf("%q is not a revision; systole config history lists them", args[0])
		}
		return nil
	}
	cmd := verb("rollback REVISION", "Go back to an earlier configuration, as a new revision",
		cobra.MatchAll(cobra.ExactArgs(1), isRevision), "systole config rollback 41 --dry-run")
	return a.replacing(cmd, true, "Went back to revision %s")
}

func (a *app) historyCommand() *cobra.Command {
	cmd := verb("history", "List the kept revisions: when, who and what", cobra.NoArgs, "systole config history")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		revisions, err := api.Revisions.Call(cmd.Context(), a.cluster(), api.RevisionsRequest{})
		if err != nil {
			return err
		}
		return a.show(view.Revisions(revisions), func(p *printer) {
			var rows [][]string
			for _, r := range revisions {
				rows = append(rows, []string{
					strconv.FormatUint(r.Number, 10), r.At.Local().Format(time.DateTime), r.User + "@" + r.Node, r.Note,
				})
			}
			p.list("revisions", rows, "REVISION", "AT", "BY", "CHANGE")
		})
	}
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	cmd := verb("diff [FROM [TO]]",
		"Compare two revisions or files; TO is the present one, and FROM the one before it", cobra.MaximumNArgs(2),
		"systole config diff", "systole config diff 40 42", "systole config diff cluster.xml")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		diff, err := view.Difference(cmd.Context(), a.cluster(), args, a.version)
		if err != nil {
			return err
		}
		return a.show(map[string]string{"diff": diff}, func(p *printer) { p.diff(diff) })
	}
	return cmd
}
