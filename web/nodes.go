package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"systole/cib"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

type nodePath struct {
	Node string `path:"node"`
}

// NodeDetail is one node, with all that is known of it.
type NodeDetail struct {
	view.Node
	Attributes []view.Attribute `json:"attributes"`
	FailCounts []view.FailCount `json:"fail_counts"`
	Fences     []view.Fence     `json:"fences"`
}

// Values sets names; an empty value removes one.
type Values struct {
	Values values `json:"values"`
}

type nodeValues struct {
	nodePath
	Body Values
}

func nodeRoutes() []route {
	switching := func(toggle change.Switch, summary string) route {
		return editing(steer("/nodes/{node}/"+toggle.Verb, toggle.Verb+"-node", summary),
			func(_ context.Context, d *define.Document, in nodePath) (change.Outcome, error) {
				return toggle.Nodes(d, []string{in.Node})
			})
	}
	setting := func(part string, kind cib.SetKind, summary string) route {
		return editing(alter(http.MethodPatch, "/nodes/{node}/"+part, "set-"+part+"-of-node", summary),
			func(_ context.Context, d *define.Document, in nodeValues) (change.Outcome, error) {
				return change.Done(d.SetNodePairs(in.Node, kind, in.Body.Values.pairs()), "Updated %s", in.Node)
			})
	}
	return []route{
		viewing(
			get("/nodes", "list-nodes", "List the nodes"),
			func(now *view.Cluster, _ none) ([]view.Node, error) { return now.Nodes(), nil },
		),
		answering(get("/nodes/{node}", "show-node", "Show a node, with its attributes, failures and fencings"), showNode),
		answering(get("/attributes", "list-attributes", "List the attributes and capacities of all nodes"),
			func(r *request, _ none) ([]view.Attribute, error) {
				return view.Attributes(r.ctx, r.cluster, "", "", true)
			}),
		switching(change.Standby, "Move all resources off a node"),
		switching(change.Unstandby, "Let a node run resources again"),
		switching(change.Maintenance, "Leave the resources on a node as they are, unwatched"),
		switching(change.Unmaintenance, "End a node's maintenance"),
		changing(steer("/nodes/{node}/cleanup", "cleanup-node", "Forget the failures on a node"),
			func(r *request, in nodePath) (change.Outcome, error) {
				return change.Cleanup(r.ctx, r.cluster, ops.Cleanup{Node: in.Node})
			}),
		setting("attributes", cib.InstanceAttributes, "Set a node's permanent attributes"),
		setting("utilization", cib.Utilization, "Set a node's capacity"),
		changing(alter(http.MethodPatch, "/nodes/{node}/transient-attributes", "set-transient-attributes-of-node",
			"Set attributes that last until the node reboots"),
			func(r *request, in nodeValues) (change.Outcome, error) {
				return change.TransientAttributes(r.ctx, r.cluster, in.Node, in.Body.Values.pairs())
			}),
	}
}

func showNode(r *request, in nodePath) (NodeDetail, error) {
	now, err := view.Read(r.ctx, r.cluster)
	if err != nil {
		return NodeDetail{}, err
	}
	name, nodes := now.SpellNode(in.Node), now.Nodes()
	if err := now.CheckNode(name); err != nil {
		return NodeDetail{}, err
	}
	attributes, unread := view.Attributes(r.ctx, r.cluster, "", "", true)
	counts, err := now.FailCounts("")
	return NodeDetail{
		Node:       nodes[slices.IndexFunc(nodes, func(n view.Node) bool { return n.Name == name })],
		Attributes: slices.DeleteFunc(attributes, func(a view.Attribute) bool { return a.Node != name }),
		FailCounts: slices.DeleteFunc(counts, func(f view.FailCount) bool { return f.Node != name }),
		Fences:     slices.DeleteFunc(view.Fences(now.Cluster.Fences), func(f view.Fence) bool { return f.Target != name }),
	}, cmp.Or(unread, err)
}
