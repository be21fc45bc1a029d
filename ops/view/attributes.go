package view

import (
	"cmp"
	"context"
	"slices"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
)

// Attribute is one value of one node.
type Attribute struct {
	Node  string `json:"node"`
	Name  string `json:"name"`
	Value string `json:"value"`
	// Kind is transient, private, permanent or utilization.
	Kind string `json:"kind"`
}

// Attributes lists those of a node and a name. An empty one matches all.
func Attributes(ctx context.Context, c *ops.Cluster, node, name string, masked bool) ([]Attribute, error) {
	root, err := c.AttributeDocument(ctx, ops.Attribute{Scope: ops.ScopePermanent, Node: node})
	if err != nil {
		return nil, err
	}
	if node != "" {
		e, err := ops.FindNode(root, node)
		if err != nil {
			return nil, err
		}
		node = e.Get("uname")
	}
	nodes := ops.Section(root, "nodes")
	if masked {
		if nodes, _, err = Mask(ctx, c, nodes); err != nil {
			return nil, err
		}
	}
	found := []Attribute{}
	add := func(owner, kind string, pairs cib.Pairs) {
		for _, pair := range pairs {
			if masked && cib.LooksSecret(pair.Name) {
				pair.Value = cib.Redacted
			}
			if cmp.Or(node, owner) == owner && cmp.Or(name, pair.Name) == pair.Name {
				found = append(found, Attribute{owner, pair.Name, pair.Value, kind})
			}
		}
	}
	transient, err := transientAttributes(ctx, c, root, node, name)
	if err != nil {
		return nil, err
	}
	for _, at := range transient {
		add(at.Node, at.Kind, cib.Pairs{{Name: at.Name, Value: at.Value}})
	}
	document := cib.NewBuilder(root)
	for e := range nodes.Named("node") {
		add(e.Get("uname"), "permanent", document.Values(e, cib.InstanceAttributes))
		add(e.Get("uname"), "utilization", document.Values(e, cib.Utilization))
	}
	slices.SortStableFunc(
		found,
		func(a, b Attribute) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name)) },
	)
	return found, nil
}

// transientAttributes asks a live cluster for the transient and private values of a node and a name.
// For a file, it returns all those in the status.
func transientAttributes(ctx context.Context, c *ops.Cluster, root *cib.Element, node, name string) ([]Attribute, error) {
	var found []Attribute
	if c.IsLive() {
		// The status has no private attribute, nor a value that is still dampened.
		current, err := api.GetAttributes.Call(ctx, c, api.AttributeQuery{Node: node, AllNodes: node == "", Name: name})
		if err != nil {
			return nil, err
		}
		for _, at := range current {
			found = append(found, Attribute{at.Node, at.Name, at.Value, phrase.Either(at.Private, "private", "transient")})
		}
		return found, nil
	}
	status, err := cib.ReadStatus(root)
	if err != nil {
		return nil, err
	}
	for _, state := range status.Nodes {
		for _, pair := range state.Attributes {
			found = append(found, Attribute{state.Name, pair.Name, pair.Value, "transient"})
		}
	}
	return found, nil
}
