package web

import (
	"context"
	"net/http"

	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

// Alert is an alert, or one of its recipients. In an update, an empty value removes its name.
type Alert struct {
	Attributes values `json:"attributes,omitempty" doc:"Its id and description, and an alert's path or a recipient's value"`
	Options    values `json:"options,omitempty"`
	Meta       values `json:"meta,omitempty"`
}

func (a Alert) spec() define.Alert {
	return define.Alert{Attributes: a.Attributes.pairs(), Options: a.Options.pairs(), Meta: a.Meta.pairs()}
}

// sundryRoutes are those of tickets, tags and alerts.
func sundryRoutes() []route {
	ticket := func(toggle change.Switch, summary string) route {
		return changing(steer("/tickets/{id}/"+toggle.Verb, toggle.Verb+"-ticket", summary),
			func(r *request, in idPath) (change.Outcome, error) { return toggle.Ticket(r.ctx, r.cluster, in.ID) })
	}
	return []route{
		viewing(get("/tickets", "list-tickets", "List the tickets"),
			func(now *view.Cluster, _ none) ([]view.Ticket, error) { return now.Tickets(), nil }),
		ticket(change.Grant, "Grant a ticket; be sure that no other site holds it"),
		ticket(change.Revoke, "Revoke a ticket, which invokes each constraint's loss-policy"),
		ticket(change.TicketStandby, "Stop what depends on a ticket, without invoking a loss-policy"),
		ticket(change.TicketUnstandby, "End a ticket's standby"),

		updating(alter(http.MethodPost, "/tags/{id}/add", "add-to-tag", "Tag resources; the tag is made if need be"),
			func(_ context.Context, d *define.Document, id string, body Members) error {
				return d.Tag(id, body.Resources)
			}),
		updating(alter(http.MethodPost, "/tags/{id}/remove", "remove-from-tag", "Take resources out of a tag"),
			func(_ context.Context, d *define.Document, id string, body Members) error {
				return d.Untag(id, body.Resources)
			}),
		removing("/tags", "tag", "tag"),

		editing(alter(http.MethodPost, "/alerts", "create-alert", "Add an alert"),
			func(_ context.Context, d *define.Document, in struct{ Body Alert }) (change.Outcome, error) {
				return created(d.CreateAlert("", in.Body.spec()))
			}),
		editing(alter(http.MethodPost, "/alerts/{id}/recipients", "add-recipient-to", "Add a recipient to an alert"),
			func(_ context.Context, d *define.Document, in withID[Alert]) (change.Outcome, error) {
				return created(d.CreateAlert(in.ID, in.Body.spec()))
			}),
		updating(alter(http.MethodPatch, "/alerts/{id}", "update-alert", "Change an alert or a recipient"),
			func(_ context.Context, d *define.Document, id string, body Alert) error {
				return d.UpdateAlert(id, body.spec())
			}),
		removing("/alerts", "alert or recipient", "alert", "recipient"),
	}
}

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
