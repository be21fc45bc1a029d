package admin

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

func (a *app) attributeCommand() *cobra.Command {
	list := verb("list [NAME]", "Show node attributes and capacities, without secrets",
		cobra.MaximumNArgs(1), "systole attribute list --node n1")
	only := a.nodeFlag(list, "only those of `NODE`")
	list.RunE = func(cmd *cobra.Command, args []string) error {
		attributes, err := view.Attributes(cmd.Context(), a.cluster(), *only, optional(args, 0), true)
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
	get := verb("get NAME", "Print one attribute's value; a transient one outranks a permanent one",
		cobra.ExactArgs(1), "systole attribute get rack --node n1")
	of := a.nodeFlag(get, "of `NODE`, not of this node")
	get.RunE = func(cmd *cobra.Command, args []string) error {
		node, err := a.nodeOrHere(cmd.Context(), *of)
		if err != nil {
			return err
		}
		found, err := view.Attributes(cmd.Context(), a.cluster(), node, args[0], false)
		if err != nil || len(found) == 0 {
			return cmp.Or(err, api.Errorf(api.CodeNotFound, "%s has no attribute %q", node, args[0]))
		}
		return a.show(found[0], func(p *printer) { p.line("%s", found[0].Value) })
	}
	set := verb("set NAME=VALUE...", "Set node attributes", cobra.MinimumNArgs(1),
		"systole attribute set rack=2 --node n1", "systole attribute set ready=1 --transient")
	remove := verb("delete NAME...", "Delete node attributes", cobra.MinimumNArgs(1), "systole attribute delete rack --node n1")
	cmd := group("attribute", "Show and set the node attributes that rules read", "systole attribute\n"+set.Example, list, get,
		a.attributeChange(set, parsePairs),
		a.attributeChange(removal(remove), parseNames))
	cmd.RunE = list.RunE
	return cmd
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
			return outcome{}, err
		case *transient:
			return shared(change.TransientAttributes(ctx, c, node, pairs))
		}
		return commit(ctx, c, note(cmd, args)+" of "+node, func(d *define.Document) (outcome, error) {
			return done(d.SetNodePairs(node, cib.InstanceAttributes, pairs), "Updated %s", node)
		})
	})
}
