package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/ops/define"
)

func (a *app) aclCommand() *cobra.Command {
	enforce := func(name, short, value string) *cobra.Command {
		return a.editing(verb(name, short, cobra.NoArgs, "systole acl "+name),
			func(_ context.Context, d *define.Document, _ []string) (outcome, error) {
				return done(d.SetProperties(pairsOf("enable-acl", value)), "ACLs are %sd", name)
			})
	}
	holders := func(noun, kind, name string) *cobra.Command {
		add := verb("add NAME ROLE...", "Give roles to a "+noun, cobra.MinimumNArgs(2), "systole acl "+noun+" add "+name+" observer")
		add.Aliases = []string{"create"}
		remove := verb("remove NAME [ROLE]...", "Take roles, or all, from a "+noun,
			cobra.MinimumNArgs(1), "systole acl "+noun+" remove "+name)
		return group(noun, "Say which roles a "+noun+" has", add.Example,
			a.listEdit(completing(add, nil, a.ids("acl_role")), func(d *define.Document, name string, roles []string) error {
				return d.Assign(kind, name, roles)
			}),
			a.listEdit(removal(remove), func(d *define.Document, name string, roles []string) error {
				return d.Unassign(kind, name, roles)
			}))
	}
	permit := verb("add ROLE [read|write|deny xpath|id WHAT]...",
		"Add permissions to a role, which is made if need be", cobra.MinimumNArgs(1),
		"systole acl role add observer read xpath /cib")
	permit.Aliases = []string{"create"}
	return a.sectionCommand(group("acl", "Limit what the members of the group haclient may do",
		"systole acl\n"+permit.Example+"\nsystole acl group add staff observer\nsystole acl enable",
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
			a.removeCommand("role or permission", "systole acl role delete observer", "acl_role", "acl_permission")),
		holders("user", "acl_target", "backup"), holders("group", "acl_group", "staff"),
	), "acls", "ACLs")
}
