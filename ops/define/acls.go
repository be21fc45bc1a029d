package define

import (
	"cmp"
	"slices"

	"systole/cib"
)

// Permission is one line of an ACL role.
type Permission struct {
	// Kind is read, write or deny. Scope is xpath or id, and says what Object is.
	Kind, Scope, Object string
}

// Permit adds permissions to a role, which it makes if need be.
func (d *Document) Permit(id string, permissions []Permission) error {
	role, _, err := d.Find("role", id, "acl_role")
	if err != nil {
		if err := d.claim(id); err != nil {
			return err
		}
		role = d.EnsureSection("acls").Add("acl_role", "id", id)
	}
	for _, p := range permissions {
		scope := map[string]string{"xpath": "xpath", "id": "reference"}[p.Scope]
		if scope == "" || !slices.Contains([]string{"read", "write", "deny"}, p.Kind) {
			return invalid("a permission is read, write or deny, and then xpath XPATH or id ID; not %s %s", p.Kind, p.Scope)
		}
		role.Add("acl_permission", "id", d.NewID(id, p.Kind), "kind", p.Kind, scope, p.Object)
	}
	return nil
}

// Assign gives roles to a user (acl_target) or a group (acl_group), whose entry it makes if need be.
func (d *Document) Assign(kind, name string, roles []string) error {
	holder, _, _ := d.Find("user", name, kind)
	holder = cmp.Or(holder, cib.NewElement(kind, "id", name))
	for _, role := range roles {
		if _, _, err := d.Find("role", role, "acl_role"); err != nil {
			return err
		}
		addReference(holder, "role", role)
	}
	if acls := d.EnsureSection("acls"); !slices.Contains(acls.Children, holder) {
		acls.Append(holder)
	}
	return nil
}

// Unassign takes roles from a user or a group, or removes its entry if none is named.
func (d *Document) Unassign(kind, name string, roles []string) error {
	holder, acls, err := d.Find("user or group", name, kind)
	if err != nil {
		return err
	}
	if len(roles) == 0 {
		// The entry is removed directly. Its id is a login name, which a
		// resource may share, so references to that id must stay.
		acls.Remove(holder)
	}
	return d.removeReferences(holder, roles)
}
