package admin

import (
	"os"

	"github.com/spf13/cobra"

	"systole/cli/compat"
	"systole/internal/paths"
)

func (a *app) compatCommand() *cobra.Command {
	return group("compat", "Answer to the names of Pacemaker's tools",
		"systole compat link\nsystole compat unlink", a.compatLink(), a.compatUnlink())
}

func (a *app) compatLink() *cobra.Command {
	cmd := &cobra.Command{
		Use: "link", Args: cobra.NoArgs,
		Short: "Link Pacemaker's tool names to this program",
		Long: `Link crm_attribute, crm_mon, cibadmin and the rest to this program, at the paths
where agents, pcs and crmsh look for them. Run it on every node.

It also links ` + compat.CorosyncConf + ` to a list of the controllers, which
pcs reads and the agent keeps up to date.`,
		Example: "systole compat link\nsystole compat link --force   # on a node that has Pacemaker installed",
	}
	force := cmd.Flags().Bool("force", false, "set aside the files that are in the way, as NAME"+compat.SetAsideSuffix)
	cmd.RunE = func(*cobra.Command, []string) error {
		return a.changeLinks("Made %s; set %s aside.", func(root paths.Root, program string) (compat.Links, error) {
			return compat.Link(root, program, *force)
		})
	}
	return cmd
}

func (a *app) compatUnlink() *cobra.Command {
	return &cobra.Command{
		Use: "unlink", Args: cobra.NoArgs,
		Short:   "Remove the links, and put back the files that they replaced",
		Example: "systole compat unlink",
		RunE:    func(*cobra.Command, []string) error { return a.changeLinks("Removed %s; put %s back.", compat.Unlink) },
	}
}

func (a *app) changeLinks(message string, change func(paths.Root, string) (compat.Links, error)) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	links, err := change(paths.FromEnvironment(), program)
	if err != nil {
		return err
	}
	return a.show(links, func(p *printer) {
		p.line(message, count(len(links.Changed), "name"), count(len(links.SetAside), "file"))
	})
}
