// Package access decides what the holder of a token may do. It makes and checks
// tokens, and stands between their holders and the agent's API.
package access

import (
	"strings"

	"systole/internal/api"
)

// Role is what a token lets its holder do.
type Role string

// The roles. A role of the form acl:NAME has the permissions of the ACL role NAME.
const (
	// Viewer reads everything but secrets.
	Viewer Role = "viewer"
	// Operator may also enable, move and clean up existing resources, and fence nodes.
	Operator Role = "operator"
	// Admin does everything. Whoever may define a resource may run any program as root.
	Admin Role = "admin"
)

const aclPrefix = "acl:"

// ParseRole reads a role's name. The name of an ACL role keeps its letter case.
func ParseRole(text string) (Role, error) {
	if len(text) > len(aclPrefix) && strings.EqualFold(text[:len(aclPrefix)], aclPrefix) {
		return Role(aclPrefix + text[len(aclPrefix):]), nil
	}
	if role := Role(strings.ToLower(text)); role == Viewer || role == Operator || role == Admin {
		return role, nil
	}
	return "", api.Errorf(api.CodeInvalid, "a role is viewer, operator, admin or acl:NAME, not %q", text)
}

// ACL returns the ACL role that the role stands for, or "".
func (r Role) ACL() string {
	if name, isACL := strings.CutPrefix(string(r), aclPrefix); isACL {
		return name
	}
	return ""
}

// IsMasked reports whether secrets are kept from the role.
func (r Role) IsMasked() bool { return r != Admin && r.ACL() == "" }

// Need is the right that a request requires. Each includes those before it.
type Need uint8

// The needs.
const (
	Watch Need = iota + 1
	Steer
	// Define changes the configuration in any way.
	Define
	// Own covers what is outside the configuration: tokens, keys, controllers, stacks and secrets.
	Own
)

// Meets reports whether the role has a right. For an ACL role, the agent then also checks each part of the change.
func (r Role) Meets(need Need) bool {
	switch {
	case r == Admin:
		return true
	case r.ACL() != "":
		return need <= Define
	case r == Operator:
		return need <= Steer
	}
	return r == Viewer && need == Watch
}

// Least is the lowest of the fixed roles that meets the need.
func (n Need) Least() Role {
	switch n {
	case Watch:
		return Viewer
	case Steer:
		return Operator
	}
	return Admin
}
