package web

import (
	"context"
	"net/http"
	"strings"
	"time"

	"systole/internal/api"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/membership"
	"systole/ops/view"
)

// Addresses are those of a controller.
type Addresses struct {
	Addresses []string `json:"addresses" doc:"One ADDRESS[:PORT] for each network link, best first"`
}

func (a Addresses) of(node string) string { return node + "=" + strings.Join(a.Addresses, ",") }

// NewController is a controller to add.
type NewController struct {
	Name string `json:"name"`
	Addresses
	Witness  bool   `json:"witness,omitempty" doc:"The node only votes, and runs nothing"`
	Replaces string `json:"replaces,omitempty" doc:"A controller that has left or has been fenced, and whose place it takes"`
}

// NewRemote is a remote or guest node to add.
type NewRemote struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty" doc:"ADDRESS[:PORT][,ADDRESS...]; by default the name"`
	Guest   string `json:"guest_of,omitempty" doc:"The resource that runs the machine, for a guest node"`
}

// Credential lets a remote or guest node join.
type Credential struct {
	Credential string `json:"credential" doc:"What systole remote join takes. It is a secret"`
}

func memberRoutes() []route {
	type readdressed struct {
		nodePath
		Body Addresses
	}
	return append(
		remoteRoutes(),
		answering(
			own(http.MethodPost, "/invitations", "invite-node", "Make the command with which one more machine joins"),
			invite,
		).costing(waiting),
		answering(get("/controllers", "list-controllers", "Show the controllers, their votes, and the answering node's links to them"),
			func(r *request, _ none) (view.Membership, error) { return view.ReadMembership(r.ctx, r.cluster) }).costing(waiting),
		checking(own(http.MethodPost, "/controllers", "add-controller", "Add or replace a controller; it votes once it has caught up"),
			api.ChangeControllers, api.CheckControllers, func(in struct{ Body NewController }) (api.ControllerChange, string) {
				node := in.Body
				return api.ControllerChange{Add: node.of(node.Name), Remove: node.Replaces, Witness: node.Witness}, "Added " + node.Name
			}),
		checking(own(http.MethodPatch, "/controllers/{node}", "readdress-controller", "Set a controller's addresses"),
			api.ChangeControllers, api.CheckControllers, func(in readdressed) (api.ControllerChange, string) {
				return api.ControllerChange{Readdress: in.Body.of(in.Node)}, "Set the addresses of " + in.Node
			}),
		checking(
			own(http.MethodDelete, "/controllers/{node}", "remove-controller", "Remove a controller that has left or has been fenced"),
			api.ChangeControllers,
			api.CheckControllers,
			func(in nodePath) (api.ControllerChange, string) {
				return api.ControllerChange{Remove: in.Node}, "Removed " + in.Node
			},
		),
		checking(own(http.MethodPost, "/key/rotate", "rotate-key", "Give every controller a new key, and so a new web authority"),
			api.RotateKey, api.CheckRotateKey, func(none) (api.None, string) { return api.None{}, "Rotated the key" }),
		checking(own(http.MethodPost, "/key/retire", "retire-keys", "Have every controller accept only the key in use"),
			api.RetireKeys, api.CheckRetireKeys, func(none) (api.None, string) { return api.None{}, "Retired the older keys" }),
	)
}

func remoteRoutes() []route {
	return []route{
		viewing(get("/remotes", "list-remotes", "List the remote and guest nodes"),
			func(now *view.Cluster, _ none) ([]view.Remote, error) { return view.Remotes(now.Live), nil }),
		editing(alter(http.MethodPost, "/remotes", "add-remote", "Connect the cluster to a remote or guest node"),
			func(_ context.Context, d *define.Document, in struct{ Body NewRemote }) (change.Outcome, error) {
				node := define.Remote{Name: in.Body.Name, Address: in.Body.Address, Guest: in.Body.Guest}
				return change.Done(d.AddRemote(node), "Added the node %s", node.Name)
			}),
		changing(
			own(
				http.MethodDelete,
				"/remotes/{node}",
				"remove-remote",
				"Move a node's resources away, remove it and revoke its credential",
			),
			func(r *request, in nodePath) (change.Outcome, error) {
				return change.RemoveRemote(r.ctx, r.cluster, in.Node, r.settle)
			},
		),
		answering(
			own(http.MethodGet, "/remotes/{node}/credential", "show-credential", "Show the credential for a remote or guest node"),
			func(r *request, in nodePath) (Credential, error) {
				credential, err := api.IssueCredential.Call(r.ctx, r.cluster, in.Node)
				return Credential{string(credential)}, err
			},
		).costing(waiting),
		changing(
			own(
				http.MethodPost,
				"/remotes/{node}/revoke",
				"revoke-credential",
				"Void a node's credential; if it runs resources, it is fenced",
			),
			func(r *request, in nodePath) (change.Outcome, error) {
				return change.RevokeRemote(r.ctx, r.cluster, in.Node)
			},
		),
	}
}

// Invited says which machine may join, and as what.
type Invited struct {
	As       string `json:"as" enum:"controller,witness,remote"`
	Node     string `json:"node,omitempty" doc:"Only a machine of this name may"`
	Lifetime span   `json:"lifetime,omitempty" doc:"By default 1h"`
}

func invite(r *request, in struct{ Body Invited }) (membership.Invitation, error) {
	purposes := map[string]api.Purpose{"controller": api.JoinAsController, "witness": api.JoinAsWitness, "remote": api.JoinAsRemote}
	request := api.InviteRequest{Purpose: purposes[in.Body.As], Node: in.Body.Node, Lifetime: time.Duration(in.Body.Lifetime)}
	return membership.Invite(r.ctx, r.cluster, request)
}
