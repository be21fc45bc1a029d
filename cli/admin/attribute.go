package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/define"
	"systole/scheduler"
)

func (a *app) attributeCommand() *cobra.Command {
	list := verb("list [NAME]", "Show node attributes and capacities, without secrets", cobra.MaximumNArgs(1), "systole attribute list --node n1")
	only := a.nodeFlag(list, "only those of `NODE`")
	list.RunE = func(cmd *cobra.Command, args []string) error {
		attributes, err := a.attributes(cmd.Context(), *only, optional(args, 0), true)
		if err != nil {
			return err
		}
		return a.show(attributes, func(p *printer) {
			var rows [][]string
			for _, at := range attributes {
				rows = append(rows, []string{at.Node, at.Name, at.Value, at.Kind})
			}
			p.list("attributes", rows, "NODE", "NAME", "VALUE", "KIND")
		})
	}
	get := verb("get NAME", "Print one attribute's value; a transient one outranks a permanent one", cobra.ExactArgs(1), "systole attribute get rack --node n1")
	of := a.nodeFlag(get, "of `NODE`, not of this node")
	get.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := a.nodeOrHere(cmd.Context(), *of)
		if err != nil {
			return err
		}
		found, err := a.attributes(cmd.Context(), node, args[0], false)
		if err != nil || len(found) == 0 {
			return cmp.Or(err, api.Errorf(api.CodeNotFound, "%s has no attribute %q", node, args[0]))
		}
		return a.show(found[0], func(p *printer) { p.line("%s", found[0].Value) })
	}
	set := verb("set NAME=VALUE...", "Set node attributes", cobra.MinimumNArgs(1), "systole attribute set rack=2 --node n1", "systole attribute set ready=1 --transient")
	remove := verb("delete NAME...", "Delete node attributes", cobra.MinimumNArgs(1), "systole attribute delete rack --node n1")
	cmd := group("attribute", "Show and set the node attributes that rules read", "systole attribute\n"+set.Example, list, get,
		a.attributeChange(set, parsePairs),
		a.attributeChange(removal(remove), parseNames))
	cmd.RunE = list.RunE
	return cmd
}

type nodeAttribute struct {
	Node  string `json:"node"`
	Name  string `json:"name"`
	Value string `json:"value"`
	// Kind is transient, private, permanent or utilization.
	Kind string `json:"kind"`
}

// attributes lists those of a node and a name. An empty one matches all.
func (a *app) attributes(ctx context.Context, node, name string, masked bool) ([]nodeAttribute, error) {
	c := a.cluster()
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
		if nodes, _, err = a.mask(ctx, nodes); err != nil {
			return nil, err
		}
	}
	found := []nodeAttribute{}
	add := func(owner, kind string, pairs cib.Pairs) {
		for _, pair := range pairs {
			if masked && cib.LooksSecret(pair.Name) {
				pair.Value = cib.Redacted
			}
			if cmp.Or(node, owner) == owner && cmp.Or(name, pair.Name) == pair.Name {
				found = append(found, nodeAttribute{owner, pair.Name, pair.Value, kind})
			}
		}
	}
	if c.IsLive() {
		// The status has no private attribute, nor a value that is still dampened.
		current, err := api.GetAttributes.Call(ctx, c, api.AttributeQuery{Node: node, AllNodes: node == "", Name: name})
		if err != nil {
			return nil, err
		}
		for _, at := range current {
			add(at.Node, phrase.Either(at.Private, "private", "transient"), cib.Pairs{{Name: at.Name, Value: at.Value}})
		}
	} else {
		status, err := cib.ReadStatus(root)
		if err != nil {
			return nil, err
		}
		for _, state := range status.Nodes {
			add(state.Name, "transient", state.Attributes)
		}
	}
	for e := range nodes.Named("node") {
		add(e.Get("uname"), "permanent", define.Pairs(e, "instance_attributes"))
		add(e.Get("uname"), "utilization", define.Pairs(e, "utilization"))
	}
	slices.SortStableFunc(found, func(a, b nodeAttribute) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name)) })
	return found, nil
}

func (a *app) attributeChange(cmd *cobra.Command, parse func([]string) (cib.Pairs, error)) *cobra.Command {
	of := a.nodeFlag(cmd, "of `NODE`, not of this node")
	transient := cmd.Flags().Bool("transient", false, "the kind that lasts until the node reboots")
	return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
		pairs, err := parse(args)
		if err != nil {
			return outcome{}, err
		}
		node, err := a.nodeOrHere(ctx, *of)
		switch {
		case err != nil:
		case !*transient:
			return commit(ctx, c, note(cmd, args)+" of "+node, func(d *define.Document) (outcome, error) {
				return done(d.SetNodePairs(node, "instance_attributes", pairs), "Updated %s", node)
			})
		case c.DryRun != nil:
			if err := a.checkNames(ctx, "", node); err != nil {
				return outcome{}, err
			}
			return supposing(func(s *scheduler.Simulation) {
				for _, pair := range pairs {
					s.SetAttribute(node, pair.Name, pair.Value)
				}
			})
		default:
			err = setTransient(ctx, c, node, pairs)
		}
		return done(err, "Updated %s", node)
	})
}

func setTransient(ctx context.Context, c *ops.Cluster, node string, pairs cib.Pairs) (err error) {
	for _, pair := range pairs {
		attribute := ops.Attribute{Scope: ops.ScopeTransient, Node: node, Name: pair.Name}
		if pair.Value == "" {
			_, err = c.DeleteAttribute(ctx, attribute)
		} else {
			err = c.SetAttribute(ctx, attribute, pair.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
