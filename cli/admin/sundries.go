package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/cli/ops/define"
)

func (a *app) alertCommand() *cobra.Command {
	const tail = " [description=TEXT] [options NAME=VALUE...] [meta NAME=VALUE...]"
	// change makes a verb whose first words, as many as named, are ids.
	change := func(cmd *cobra.Command, named int, edit func(d *define.Document, id string, spec define.Alert) (outcome, error)) *cobra.Command {
		secrets := a.secretFlag(cmd)
		return a.editing(forceable(completing(cmd, a.ids("alert", "recipient"), nil)), func(_ context.Context, d *define.Document, args []string) (_ outcome, err error) {
			var spec define.Alert
			if spec.Options, err = secrets(); err != nil {
				return outcome{}, err
			}
			if address, secret := spec.Options.Lookup("value"); secret {
				spec.Attributes = pairsOf("value", address)
				spec.Options = slices.DeleteFunc(slices.Clone(spec.Options), func(p cib.Pair) bool { return p.Name == "value" })
			}
			for _, c := range clauses(args[named:], "options", "meta") {
				if err := addPairs(map[string]*cib.Pairs{"": &spec.Attributes, "options": &spec.Options, "meta": &spec.Meta}[c.keyword], c.words); err != nil {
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
	const example = "systole alert create id=mail path=/usr/local/bin/alert-mail\nsystole alert recipient add mail value=ops@example.com"
	return a.sectionCommand(group("alert", "Run a program when a node, a fence or a resource changes", "systole alert\n"+example,
		change(verb("create path=PROGRAM [id=ID]"+tail, "Add an alert", cobra.MinimumNArgs(1), example), 0, create),
		change(verb("update ID [path=PROGRAM]"+tail, "Change an alert", cobra.MinimumNArgs(1), "systole alert update mail meta timeout=60s"), 1, update),
		a.removeCommand("delete", "alert", "systole alert delete mail", "alert"),
		group("recipient", "Say whom an alert goes to", "systole alert recipient add mail value=ops@example.com",
			change(verb("add ALERT value=ADDRESS [id=ID]"+tail, "Add a recipient", cobra.MinimumNArgs(1),
				"systole alert recipient add mail value=ops@example.com", "systole alert recipient add chat --secret value"), 1, create),
			change(verb("update ID [value=ADDRESS]"+tail, "Change a recipient", cobra.MinimumNArgs(1),
				"systole alert recipient update mail-recipient value=night@example.com"), 1, update),
			a.removeCommand("delete", "recipient", "systole alert recipient delete mail-recipient", "recipient")),
	), "alerts", "alerts")
}

// listEdit makes a verb that takes a name and a list of others.
func (a *app) listEdit(cmd *cobra.Command, edit func(d *define.Document, name string, others []string) error) *cobra.Command {
	return a.editing(cmd, func(_ context.Context, d *define.Document, args []string) (outcome, error) {
		return done(edit(d, args[0], args[1:]), "Updated %s", args[0])
	})
}

func (a *app) tagCommand() *cobra.Command {
	add := verb("add TAG ID...", "Tag resources; the tag is made if need be", cobra.MinimumNArgs(2), "systole tag add shop web db\nsystole resource disable shop")
	add.Aliases = []string{"create"}
	drop := verb("drop TAG ID...", "Take resources out of a tag", cobra.MinimumNArgs(2), "systole tag drop shop db")
	return a.sectionCommand(group("tag", "Name sets of resources, for constraints and for enable and disable", "systole tag\n"+add.Example,
		a.listEdit(completing(add, a.ids("tag"), a.resources()), (*define.Document).Tag),
		a.listEdit(completing(drop, a.ids("tag"), a.resources()), (*define.Document).Untag),
		a.removeCommand("delete", "tag", "systole tag delete shop", "tag"),
	), "tags", "tags")
}

func (a *app) aclCommand() *cobra.Command {
	enforce := func(name, short, value string) *cobra.Command {
		return a.editing(verb(name, short, cobra.NoArgs, "systole acl "+name), func(_ context.Context, d *define.Document, _ []string) (outcome, error) {
			return done(d.SetProperties(pairsOf("enable-acl", value)), "ACLs are %sd", name)
		})
	}
	holders := func(noun, kind, name string) *cobra.Command {
		add := verb("add NAME ROLE...", "Give roles to a "+noun, cobra.MinimumNArgs(2), "systole acl "+noun+" add "+name+" observer")
		add.Aliases = []string{"create"}
		remove := verb("remove NAME [ROLE]...", "Take roles, or all, from a "+noun, cobra.MinimumNArgs(1), "systole acl "+noun+" remove "+name)
		return group(noun, "Say which roles a "+noun+" has", add.Example,
			a.listEdit(completing(add, nil, a.ids("acl_role")), func(d *define.Document, name string, roles []string) error { return d.Assign(kind, name, roles) }),
			a.listEdit(removal(remove), func(d *define.Document, name string, roles []string) error { return d.Unassign(kind, name, roles) }))
	}
	permit := verb("add ROLE [read|write|deny xpath|id WHAT]...", "Add permissions to a role, which is made if need be", cobra.MinimumNArgs(1),
		"systole acl role add observer read xpath /cib")
	permit.Aliases = []string{"create"}
	return a.sectionCommand(group("acl", "Limit what the members of the group haclient may do", "systole acl\n"+permit.Example+"\nsystole acl group add staff observer\nsystole acl enable",
		enforce("enable", "Enforce the ACLs", "true"), enforce("disable", "Let every member of haclient do everything", "false"),
		group("role", "Say what a role may read and write", permit.Example,
			a.listEdit(permit, func(d *define.Document, role string, words []string) error {
				var permissions []define.Permission
				for three := range slices.Chunk(words, 3) {
					if len(three) < 3 {
						return usagef("a permission has three words, as in read xpath /cib; not %q", strings.Join(three, " "))
					}
					permissions = append(permissions, define.Permission{Kind: three[0], Scope: three[1], Object: three[2]})
				}
				return d.Permit(role, permissions)
			}),
			a.removeCommand("delete", "role or permission", "systole acl role delete observer", "acl_role", "acl_permission")),
		holders("user", "acl_target", "backup"), holders("group", "acl_group", "staff"),
	), "acls", "ACLs")
}
