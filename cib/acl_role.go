package cib

import "slices"

// RoleACL returns the permissions of one role, for a user who has only that. They hold whatever
// enable-acl says. A role that does not exist permits nothing.
func RoleACL(root *Element, user, role string) *ACL {
	acl := &ACL{user: user}
	for e := range root.Child("configuration").Child("acls").Named("acl_role") {
		if e.ID() == role {
			acl.permissions = slices.Collect(e.Named("acl_permission"))
		}
	}
	return acl
}
