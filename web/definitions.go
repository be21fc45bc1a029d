package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"systole/cib"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/procedure"
	"systole/ops/view"
)

// Operation is an action of a resource, with its settings.
type Operation struct {
	Task    cib.Task `json:"action"`
	Options values   `json:"options,omitempty" doc:"Such as interval, timeout and role"`
}

func (o Operation) spec() cib.OperationSpec {
	return cib.OperationSpec{Task: o.Task, Options: o.Options.pairs()}
}

// Settings are those of a primitive. In an update, an empty value removes its name.
type Settings struct {
	Parameters values      `json:"parameters,omitempty"`
	Meta       values      `json:"meta,omitempty"`
	Operations []Operation `json:"operations,omitempty"`
}

func (s Settings) spec(id string) cib.PrimitiveSpec {
	spec := cib.PrimitiveSpec{ID: id, Params: s.Parameters.pairs(), Meta: s.Meta.pairs()}
	for _, op := range s.Operations {
		spec.Operations = append(spec.Operations, op.spec())
	}
	return spec
}

// Position is a place in a group. Without either field it is the group's end.
type Position struct {
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Clone has a resource run on several nodes.
type Clone struct {
	ID         string `json:"id,omitempty" doc:"RESOURCE-clone by default"`
	Promotable bool   `json:"promotable,omitempty"`
	Meta       values `json:"meta,omitempty"`
}

func (c Clone) spec() define.Clone {
	return define.Clone{ID: c.ID, Promotable: c.Promotable, Meta: c.Meta.pairs()}
}

// NewResource is a resource or a fence device to add.
type NewResource struct {
	ID          string `json:"id"`
	Agent       string `json:"agent" doc:"Such as IPaddr2, systemd:nginx or fence_ipmilan"`
	Description string `json:"description,omitempty"`
	Settings
	NoDefaultOperations bool   `json:"no_default_operations,omitempty"`
	Group               string `json:"group,omitempty" doc:"A group to join, which is made if need be"`
	Position
	Bundle string `json:"bundle,omitempty" doc:"A bundle to run in"`
	Clone  *Clone `json:"clone,omitempty"`
}

// Members names resources.
type Members struct {
	Resources []string `json:"resources"`
}

// Joining names resources that join a group.
type Joining struct {
	Members
	Position
}

// Bundle is a set of containers. In an update, an empty value removes its name.
type Bundle struct {
	Runtime   string   `json:"runtime,omitempty" enum:"docker,podman"`
	Container values   `json:"container,omitempty" doc:"Such as image and replicas"`
	Network   values   `json:"network,omitempty"`
	Ports     []values `json:"ports,omitempty"`
	Storage   []values `json:"storage,omitempty"`
	Meta      values   `json:"meta,omitempty"`
	Remove    []string `json:"remove,omitempty" doc:"The ids of port and storage mappings to remove"`
}

// NewBundle is a bundle to add.
type NewBundle struct {
	ID string `json:"id"`
	Bundle
}

func (b Bundle) change(id string) define.BundleChange {
	spec := cib.BundleSpec{
		ID:        id,
		Runtime:   b.Runtime,
		Container: b.Container.pairs(),
		Network:   b.Network.pairs(),
		Meta:      b.Meta.pairs(),
	}
	for _, port := range b.Ports {
		spec.Ports = append(spec.Ports, port.pairs())
	}
	for _, mount := range b.Storage {
		spec.Storage = append(spec.Storage, mount.pairs())
	}
	return define.BundleChange{BundleSpec: spec, Remove: b.Remove}
}

// NewConstraint is a constraint to add. It has the attributes of its XML element.
type NewConstraint struct {
	Kind    string        `json:"kind" enum:"location,colocation,order,ticket"`
	Subject values        `json:"subject,omitempty" doc:"Such as rsc and node, rsc and with-rsc, or first and then"`
	Options values        `json:"options,omitempty" doc:"Such as id, score and kind"`
	Rule    string        `json:"rule,omitempty" doc:"A location's rule, such as: #uname eq n1"`
	Sets    []ResourceSet `json:"sets,omitempty"`
}

// ResourceSet is one set of a constraint.
type ResourceSet struct {
	Members
	Options values `json:"options,omitempty"`
}

// withID is the input of a route that has an id in its path, and a body.
type withID[Body any] struct {
	idPath
	Body Body
}

// updating makes a route that edits the thing whose id is in its path.
func updating[Body any](op operation, edit func(ctx context.Context, d *define.Document, id string, body Body) error) route {
	return editing(op, func(ctx context.Context, d *define.Document, in withID[Body]) (change.Outcome, error) {
		return change.Done(edit(ctx, d, in.ID, in.Body), "Updated %s", in.ID)
	})
}

// removing makes the route that removes an element with one of the names.
func removing(path, thing string, names ...string) route {
	op := alter(http.MethodDelete, path+"/{id}", "delete-"+strings.ReplaceAll(thing, " ", "-"), "Remove one "+thing)
	return editing(op, func(_ context.Context, d *define.Document, in idPath) (change.Outcome, error) {
		return change.Done(d.Remove(thing, in.ID, names...), "Removed %s", in.ID)
	})
}

func created(id string, err error) (change.Outcome, error) {
	return change.Outcome{Message: "Created " + id, IDs: []string{id}}, err
}

func definitionRoutes() []route {
	return slices.Concat(primitiveRoutes(), collectiveRoutes(), []route{
		reading(get("/constraints", "list-constraints", "List the constraints"),
			func(_ context.Context, d *define.Document, _ none) ([]view.Constraint, error) {
				return view.Constraints(d, "")
			}),
		editing(alter(http.MethodPost, "/constraints", "create-constraint", "Add a constraint, or change the options of one like it"),
			createConstraint),
		removing("/constraints", "constraint", define.ConstraintKinds()...),
		answering(get("/agents", "list-agents", "List the agents that the answering node has"),
			func(*request, none) ([]string, error) { return view.AgentNames(""), nil }),
		answering(get("/agents/{id}", "describe-agent", "Show an agent's parameters and actions"), describeAgent),
	})
}

func primitiveRoutes() []route {
	setting := func(part string, kind cib.SetKind, summary string) route {
		return updating(alter(http.MethodPatch, "/resources/{id}/"+part, "set-"+part+"-of-resource", summary),
			func(_ context.Context, d *define.Document, id string, body Values) error {
				return d.SetResourcePairs(id, kind, body.Values.pairs())
			})
	}
	return []route{
		editing(alter(http.MethodPost, "/resources", "create-resource", "Add a resource or a fence device"), createResource),
		updating(alter(http.MethodPatch, "/resources/{id}", "update-resource", "Change parameters, operations or meta attributes"),
			func(ctx context.Context, d *define.Document, id string, body Settings) error {
				return d.UpdateResource(ctx, body.spec(id))
			}),
		changing(alter(http.MethodDelete, "/resources/{id}", "delete-resource", "Stop a resource or bundle, and then remove it"),
			func(r *request, in idPath) (change.Outcome, error) {
				return change.Done(procedure.Delete(r.ctx, r.cluster, []string{in.ID}, r.options.Force, r.waiter()), "Deleted %s", in.ID)
			}),
		setting("meta", cib.MetaAttributes, "Set a resource's meta attributes"),
		setting("utilization", cib.Utilization, "Set what a resource needs of a node's capacity"),
		updating(alter(http.MethodPost, "/resources/{id}/operations", "add-operation-to", "Add an operation"),
			func(ctx context.Context, d *define.Document, id string, body Operation) error {
				return d.AddOperation(ctx, id, body.spec())
			}),
		updating(
			alter(http.MethodPost, "/resources/{id}/operations/remove", "remove-operation-from", "Remove the operations that match"),
			func(_ context.Context, d *define.Document, id string, body Operation) error {
				return d.RemoveOperations(id, body.spec())
			},
		),
	}
}

func collectiveRoutes() []route {
	return []route{
		editing(alter(http.MethodPost, "/resources/{id}/clone", "clone-resource", "Run a resource or a group on several nodes"),
			func(ctx context.Context, d *define.Document, in withID[Clone]) (change.Outcome, error) {
				clone := in.Body.spec()
				return created(clone.IDFor(in.ID), d.CloneResource(ctx, in.ID, clone))
			}),
		updating(alter(http.MethodPost, "/resources/{id}/unclone", "unclone-resource", "Run a cloned resource on one node again"),
			func(_ context.Context, d *define.Document, id string, _ none) error { return d.Unclone(id) }),
		updating(alter(http.MethodPost, "/groups/{id}/add", "add-to-group", "Put resources in a group, which is made if need be"),
			func(_ context.Context, d *define.Document, id string, body Joining) error {
				return d.AddToGroup(id, body.Resources, define.Position(body.Position))
			}),
		updating(alter(http.MethodPost, "/groups/{id}/remove", "remove-from-group", "Take resources out of a group"),
			func(_ context.Context, d *define.Document, id string, body Members) error {
				return d.Ungroup(id, body.Resources)
			}),
		editing(alter(http.MethodPost, "/bundles", "create-bundle", "Add a set of containers"),
			func(_ context.Context, d *define.Document, in struct{ Body NewBundle }) (change.Outcome, error) {
				return created(in.Body.ID, d.CreateBundle(in.Body.change(in.Body.ID)))
			}),
		updating(alter(http.MethodPatch, "/bundles/{id}", "update-bundle", "Change a bundle"),
			func(_ context.Context, d *define.Document, id string, body Bundle) error {
				return d.UpdateBundle(body.change(id))
			}),
		updating(
			alter(http.MethodPut, "/bundles/{id}", "reset-bundle", "Replace all of a bundle's settings, and keep the resource in it"),
			func(_ context.Context, d *define.Document, id string, body Bundle) error {
				return d.ResetBundle(body.change(id))
			},
		),
	}
}

func createResource(ctx context.Context, d *define.Document, in struct{ Body NewResource }) (change.Outcome, error) {
	body := in.Body
	resource := define.Resource{
		PrimitiveSpec: body.spec(body.ID), AgentName: body.Agent, NoDefaultOperations: body.NoDefaultOperations,
		Group: body.Group, Position: define.Position(body.Position), Bundle: body.Bundle,
	}
	resource.Description = body.Description
	if body.Clone != nil {
		resource.Clone = new(body.Clone.spec())
	}
	e, err := d.CreateResource(ctx, resource)
	if err != nil {
		return change.Outcome{}, err
	}
	return change.Outcome{Message: "Created " + body.ID + " (" + ops.AgentOf(e).String() + ")", IDs: []string{body.ID}}, nil
}

func createConstraint(_ context.Context, d *define.Document, in struct{ Body NewConstraint }) (change.Outcome, error) {
	body := in.Body
	if len(body.Subject)+len(body.Sets) == 0 {
		return change.Outcome{}, badField("body.subject", "it is required, unless there are sets")
	}
	constraint := define.Constraint{
		Kind:    "rsc_" + body.Kind,
		Subject: body.Subject.pairs(),
		Options: body.Options.pairs(),
		Rule:    body.Rule,
	}
	for _, set := range body.Sets {
		constraint.Sets = append(constraint.Sets, define.ResourceSet{Members: set.Resources, Options: set.Options.pairs()})
	}
	return created(d.AddConstraint(constraint))
}

// AgentDetail is an agent, and the document in which it describes itself.
type AgentDetail struct {
	view.Agent
	XML string `json:"xml"`
}

func describeAgent(r *request, in idPath) (AgentDetail, error) {
	metadata, err := view.DescribeAgent(r.ctx, in.ID)
	if err != nil {
		return AgentDetail{}, err
	}
	return AgentDetail{view.AgentOf(metadata), metadata.XML}, nil
}
