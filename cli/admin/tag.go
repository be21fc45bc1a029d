package admin

import (
	"context"

	"github.com/spf13/cobra"

	"systole/ops/define"
)

// listEdit makes a verb that takes a name and a list of others.
func (a *app) listEdit(cmd *cobra.Command, edit func(d *define.Document, name string, others []string) error) *cobra.Command {
	return a.editing(cmd, func(_ context.Context, d *define.Document, args []string) (outcome, error) {
		return done(edit(d, args[0], args[1:]), "Updated %s", args[0])
	})
}

func (a *app) tagCommand() *cobra.Command {
	add := verb("add TAG ID...", "Tag resources; the tag is made if need be", cobra.MinimumNArgs(2),
		"systole tag add shop web db\nsystole resource disable shop")
	add.Aliases = []string{"create"}
	drop := verb("drop TAG ID...", "Take resources out of a tag", cobra.MinimumNArgs(2), "systole tag drop shop db")
	return a.sectionCommand(group("tag", "Name sets of resources, for constraints and for enable and disable",
		"systole tag\n"+add.Example,
		a.listEdit(completing(add, a.ids("tag"), a.resources()), (*define.Document).Tag),
		a.listEdit(completing(drop, a.ids("tag"), a.resources()), (*define.Document).Untag),
		a.removeCommand("tag", "systole tag delete shop", "tag"),
	), "tags", "tags")
}
