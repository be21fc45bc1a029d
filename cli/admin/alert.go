package admin

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops/define"
)

func (a *app) alertCommand() *cobra.Command {
	const tail = " [description=TEXT] [options NAME=VALUE...] [meta NAME=VALUE...]"
	// change makes a command whose first arguments are ids. named says how many.
	change := func(cmd *cobra.Command, named int,
		edit func(d *define.Document, id string, spec define.Alert) (outcome, error)) *cobra.Command {
		secrets := a.secretFlag(cmd)
		return a.editing(forceable(completing(cmd, a.ids("alert", "recipient"), nil)),
			func(_ context.Context, d *define.Document, args []string) (_ outcome, err error) {
				var spec define.Alert
				if spec.Options, err = secrets(); err != nil {
					return outcome{}, err
				}
				if address, secret := spec.Options.Lookup("value"); secret {
					spec.Attributes = pairsOf("value", address)
					spec.Options = slices.DeleteFunc(slices.Clone(spec.Options), func(p cib.Pair) bool { return p.Name == "value" })
				}
				for _, c := range clauses(args[named:], "options", "meta") {
					lists := map[string]*cib.Pairs{"": &spec.Attributes, "options": &spec.Options, "meta": &spec.Meta}
					if err := addPairs(lists[c.keyword], c.words); err != nil {
						return outcome{}, err
					}
				}
				return edit(d, optional(args[:named], 0), spec)
			})
	}
	create := func(d *define.Document, of string, spec define.Alert) (outcome, error) {
		id, err := d.CreateAlert(of, spec)
		return done(err, "Created %s", id)
	}
	update := func(d *define.Document, id string, spec define.Alert) (outcome, error) {
		return done(d.UpdateAlert(id, spec), "Updated %s", id)
	}
	const example = "systole alert create id=mail path=/usr/local/bin/alert-mail\nsystole alert recipient add mail " +
		"value=ops@example.com"
	return a.sectionCommand(group("alert", "Run a program when a node, a fence or a resource changes", "systole alert\n"+example,
		change(verb("create path=PROGRAM [id=ID]"+tail, "Add an alert", cobra.MinimumNArgs(1), example), 0, create),
		change(verb("update ID [path=PROGRAM]"+tail, "Change an alert", cobra.MinimumNArgs(1),
			"systole alert update mail meta timeout=60s"), 1, update),
		a.removeCommand("alert", "systole alert delete mail", "alert"),
		group("recipient", "Say whom an alert goes to", "systole alert recipient add mail value=ops@example.com",
			change(verb("add ALERT value=ADDRESS [id=ID]"+tail, "Add a recipient", cobra.MinimumNArgs(1),
				"systole alert recipient add mail value=ops@example.com", "systole alert recipient add chat --secret value"), 1, create),
			change(verb("update ID [value=ADDRESS]"+tail, "Change a recipient", cobra.MinimumNArgs(1),
				"systole alert recipient update mail-recipient value=night@example.com"), 1, update),
			a.removeCommand("recipient", "systole alert recipient delete mail-recipient", "recipient")),
	), "alerts", "alerts")
}
