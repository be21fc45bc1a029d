package web

import (
	"context"
	"net/http"

	"systole/ops/define"
)

// Permissions are lines of an ACL role.
type Permissions struct {
	Permissions []Permission `json:"permissions"`
}

// Permission is one line of an ACL role.
type Permission struct {
	Kind   string `json:"kind" enum:"read,write,deny"`
	Scope  string `json:"scope" enum:"xpath,id"`
	Object string `json:"object"`
}

// Roles names ACL roles.
type Roles struct {
	Roles []string `json:"roles"`
}

func aclRoutes() []route {
	all := []route{
		updating(
			alter(http.MethodPost, "/acls/roles/{id}/add", "add-to-acl-role", "Add permissions to a role, which is made if need be"),
			func(_ context.Context, d *define.Document, id string, body Permissions) error {
				var permissions []define.Permission
				for _, permission := range body.Permissions {
					permissions = append(permissions, define.Permission(permission))
				}
				return d.Permit(id, permissions)
			},
		),
		removing("/acls/roles", "role or permission", "acl_role", "acl_permission"),
	}
	for noun, kind := range map[string]string{"user": "acl_target", "group": "acl_group"} {
		path := "/acls/" + noun + "s/{id}"
		all = append(all,
			updating(alter(http.MethodPost, path+"/add", "give-roles-to-"+noun, "Give roles to a "+noun),
				func(_ context.Context, d *define.Document, id string, body Roles) error {
					return d.Assign(kind, id, body.Roles)
				}),
			updating(alter(http.MethodPost, path+"/remove", "take-roles-from-"+noun, "Take roles from a "+noun),
				func(_ context.Context, d *define.Document, id string, body Roles) error {
					return d.Unassign(kind, id, body.Roles)
				}))
	}
	return all
}
