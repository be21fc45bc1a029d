package web

import (
	"context"
	"time"

	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/procedure"
	"systole/ops/view"
)

type idPath struct {
	ID string `path:"id"`
}

// ResourceDetail is one resource, with all that is known of it.
type ResourceDetail struct {
	view.Resource
	Configuration *view.Element     `json:"configuration,omitempty" doc:"Without secrets; absent if the resource was removed"`
	Constraints   []view.Constraint `json:"constraints"`
	FailCounts    []view.FailCount  `json:"fail_counts"`
}

// Place narrows a change to one node.
type Place struct {
	Node string `json:"node,omitempty"`
}

type placed struct {
	idPath
	Body Place
}

// Ban keeps a resource off a node.
type Ban struct {
	Node     string `json:"node"`
	Promoted bool   `json:"promoted,omitempty" doc:"Ban only the promoted role"`
	For      span   `json:"for,omitempty" doc:"End the ban after this long, such as 2h"`
}

type banned struct {
	idPath
	Body Ban
}

func resourceRoutes() []route {
	acting := func(verb, summary string) operation { return steer("/resources/{id}/"+verb, verb+"-resource", summary) }
	switching := func(toggle change.Switch, summary string) route {
		return editing(acting(toggle.Verb, summary), func(_ context.Context, d *define.Document, in idPath) (change.Outcome, error) {
			return toggle.Resources(d, []string{in.ID})
		})
	}
	cleaning := func(op operation, refresh bool) route {
		return changing(op, func(r *request, in placed) (change.Outcome, error) {
			return change.Cleanup(r.ctx, r.cluster, ops.Cleanup{Resource: in.ID, Node: in.Body.Node, Refresh: refresh})
		})
	}
	return []route{
		viewing(get("/resources", "list-resources", "List the resources, each before those inside it"),
			func(now *view.Cluster, _ none) ([]view.Resource, error) { return now.Within("") }),
		answering(
			get("/resources/{id}", "show-resource", "Show a resource, with its configuration, constraints and failures"),
			showResource,
		),
		viewing(
			get("/resources/{id}/explanation", "explain-resource", "Say why a resource, or one instance such as db:1, is where it is"),
			explain,
		),
		viewing(get("/fail-counts", "list-fail-counts", "Show how often resources have failed on each node"),
			func(now *view.Cluster, _ none) ([]view.FailCount, error) { return now.FailCounts("") }),
		switching(change.Enable, "Let a resource, or those of a tag, run"),
		switching(change.Disable, "Stop a resource, or those of a tag, and keep it stopped"),
		switching(change.Manage, "Have the cluster start and stop a resource again"),
		switching(change.Unmanage, "Have the cluster leave a resource as it is"),
		changing(acting("restart", "Stop a resource and start it again, with all that depends on it"),
			func(r *request, in placed) (change.Outcome, error) {
				return change.Restart(r.ctx, r.cluster, in.ID, in.Body.Node, nil)
			}),
		changing(acting("move", "Move a resource, or its promoted role, to a node or else to the best other one"),
			func(r *request, in placed) (change.Outcome, error) {
				to, err := procedure.Move(r.ctx, r.cluster, in.ID, in.Body.Node, r.waiter())
				return change.Done(err, "%s is on %s", in.ID, to)
			}),
		editing(acting("ban", "Keep a resource off a node until it is cleared"), ban),
		editing(acting("clear", "Lift a resource's bans, and what moves left behind"),
			func(_ context.Context, d *define.Document, in placed) (change.Outcome, error) {
				return change.Clear(d, in.ID, in.Body.Node)
			}),
		cleaning(acting("cleanup", "Forget a resource's failures, so that it is tried again"), false),
		cleaning(acting("refresh", "Forget what is known of a resource, and probe it again"), true),
		changing(steer("/cleanup", "cleanup-all", "Forget all failures"),
			func(r *request, _ none) (change.Outcome, error) {
				return change.Cleanup(r.ctx, r.cluster, ops.Cleanup{})
			}),
	}
}

func showResource(r *request, in idPath) (ResourceDetail, error) {
	now, err := view.Read(r.ctx, r.cluster)
	if err != nil {
		return ResourceDetail{}, err
	}
	detail := ResourceDetail{Constraints: []view.Constraint{}}
	if detail.FailCounts, err = now.FailCounts(in.ID); err != nil {
		return ResourceDetail{}, err
	}
	detail.Resource, _ = now.Resource(in.ID)
	hidden, err := r.cluster.HiddenPlaces(r.ctx)
	if err != nil {
		return ResourceDetail{}, err
	}
	define.MaskEvident(now.Root, hidden)
	d := define.Open(now.Root)
	if e, _, missing := d.Resource(in.ID); missing == nil {
		define.MaskPrivate(r.ctx, d.Root, e)
		detail.Configuration = new(view.ElementOf(e))
		detail.Constraints, err = view.Constraints(d, in.ID)
	}
	return detail, err
}

// maxAccounts bounds the instances that are explained in full. Each has a score for
// every node, so explaining all of a large clone would take megabytes.
const maxAccounts = 32

func explain(now *view.Cluster, in idPath) (view.Explanation, error) {
	explanation, err := now.Explain(in.ID)
	explanation.Instances = explanation.Instances[:min(len(explanation.Instances), maxAccounts)]
	return explanation, err
}

func ban(_ context.Context, d *define.Document, in banned) (change.Outcome, error) {
	pin := ops.Pin{Resource: in.ID, Node: in.Body.Node, Promoted: in.Body.Promoted}
	if in.Body.For > 0 {
		pin.Until = time.Now().Add(time.Duration(in.Body.For))
	}
	return change.Ban(d, pin)
}
