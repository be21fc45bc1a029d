package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/cli/ops"
	"systole/cli/ops/define"
	"systole/cli/ops/view"
	"systole/internal/api"
	"systole/scheduler"
)

func (a *app) nodeCommand() *cobra.Command {
	list := verb("list", "Show the nodes", cobra.NoArgs, "systole node list")
	list.Aliases = []string{"status"}
	return a.viewing(group("node", "Take nodes out of service, and bring them back", "systole node\nsystole node standby n2 --wait",
		a.viewing(list, a.showNodes),
		a.nodeSwitchCommand("standby", "Move all resources off nodes", "standby", "on"),
		a.nodeSwitchCommand("unstandby", "Let nodes run resources again", "standby", ""),
		a.nodeSwitchCommand("maintenance", "Leave the resources on nodes as they are, unwatched", "maintenance", "on"),
		a.nodeSwitchCommand("unmaintenance", "End the maintenance of nodes", "maintenance", ""),
		a.nodePairsCommand("attribute", "instance_attributes", "Set a node's permanent attributes", "rack=2"),
		a.nodePairsCommand("utilization", "utilization", "Set a node's capacity", "cpu=8 memory=16384"),
	), a.showNodes)
}

// nodeOrHere returns the name, or this node's if it is empty.
func (a *app) nodeOrHere(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, nil
	}
	return a.cluster().LocalNode(ctx)
}

func (a *app) nodeSwitchCommand(name, short, attribute, value string) *cobra.Command {
	cmd := verb(name+" [NODE]...", short+"; this node if none is named", cobra.ArbitraryArgs, "systole node "+name+" n2 --wait")
	all := cmd.Flags().Bool("all", false, "all nodes")
	return a.editing(completing(cmd, a.nodes()), func(ctx context.Context, d *define.Document, nodes []string) (outcome, error) {
		if *all {
			nodes = d.NodeNames()
		} else if len(nodes) == 0 {
			here, err := a.nodeOrHere(ctx, "")
			if err != nil {
				return outcome{}, err
			}
			nodes = []string{here}
		}
		state := map[bool]string{true: "In ", false: "Out of "}[value != ""] + attribute
		result, err := done(each(nodes, func(node string) error {
			return d.SetNodePairs(node, "instance_attributes", cib.Pairs{{Name: attribute, Value: value}})
		}), "%s: %s", state, view.Names(nodes))
		result.verify = a.nothingStopped
		return result, err
	})
}

func (a *app) nodePairsCommand(name, kind, short, example string) *cobra.Command {
	cmd := verb(name+" NODE NAME=VALUE...", short+"; NAME= removes one", cobra.MinimumNArgs(2), "systole node "+name+" n1 "+example)
	return a.editing(completing(cmd, a.nodes(), nil), func(_ context.Context, d *define.Document, args []string) (outcome, error) {
		pairs, err := parsePairs(args[1:])
		if err == nil {
			err = d.SetNodePairs(args[0], kind, pairs)
		}
		return done(err, "Updated %s", args[0])
	})
}

func (a *app) attributeCommand() *cobra.Command {
	list := verb("list [NAME]", "Show node attributes and capacities, without secrets", cobra.MaximumNArgs(1), "systole attribute list --node n1")
	only := a.nodeFlag(list, "only those of `NODE`")
	list.RunE = func(cmd *cobra.Command, args []string) error {
		attributes, err := a.attributes(cmd.Context(), *only, optional(args, 0))
		if err != nil {
			return err
		}
		for i, at := range attributes {
			if cib.LooksSecret(at.Name) {
				attributes[i].Value = cib.Redacted
			}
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
		found, err := a.attributes(cmd.Context(), node, args[0])
		if err != nil || len(found) == 0 {
			return cmp.Or(err, api.Errorf(api.CodeNotFound, "%s has no attribute %q", node, args[0]))
		}
		return a.show(found[0], func(p *printer) { p.line("%s", found[0].Value) })
	}
	set := verb("set NAME=VALUE...", "Set node attributes", cobra.MinimumNArgs(1), "systole attribute set rack=2 --node n1", "systole attribute set ready=1 --transient")
	remove := verb("delete NAME...", "Delete node attributes", cobra.MinimumNArgs(1), "systole attribute delete rack --node n1")
	cmd := group("attribute", "Show and set the node attributes that rules read", "systole attribute\n"+set.Example, list, get,
		a.attributeChange(set, parsePairs),
		a.attributeChange(removal(remove), func(names []string) (cib.Pairs, error) { return unset(names), nil }))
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
func (a *app) attributes(ctx context.Context, node, name string) ([]nodeAttribute, error) {
	cluster, err := a.view(ctx)
	if err == nil && node != "" {
		node = cluster.SpellNode(node)
		err = cluster.CheckNode(node)
	}
	if err != nil {
		return nil, err
	}
	found := []nodeAttribute{}
	add := func(owner, kind string, pairs cib.Pairs) {
		for _, pair := range pairs {
			if cmp.Or(node, owner) == owner && cmp.Or(name, pair.Name) == pair.Name {
				found = append(found, nodeAttribute{owner, pair.Name, pair.Value, kind})
			}
		}
	}
	if c := a.cluster(); c.IsLive() {
		// The status has no private attribute, nor a value that is still dampened.
		current, err := api.GetAttributes.Call(ctx, c, api.AttributeQuery{AllNodes: true})
		if err != nil {
			return nil, err
		}
		for _, at := range current {
			add(at.Node, map[bool]string{true: "private", false: "transient"}[at.Private], cib.Pairs{{Name: at.Name, Value: at.Value}})
		}
	} else {
		for _, state := range cluster.Status.Nodes {
			add(state.Name, "transient", state.Attributes)
		}
	}
	for e := range ops.Section(cluster.Root, "nodes").Named("node") {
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
			err = c.Edit(ctx, note(cmd, args)+" of "+node, func(root *cib.Element) error {
				return define.Open(root).SetNodePairs(node, "instance_attributes", pairs)
			})
		case c.DryRun != nil:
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

func (a *app) propertyCommand() *cobra.Command {
	names := func(suffix string) lister {
		return func(context.Context, []string) (names []string) {
			for _, option := range cib.ClusterOptions.All() {
				names = append(names, option.Name+suffix)
			}
			return names
		}
	}
	change := func(cmd *cobra.Command, parse func([]string) (cib.Pairs, error)) *cobra.Command {
		return a.editing(cmd, func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			pairs, err := parse(args)
			if err == nil {
				err = d.SetProperties(pairs)
			}
			result, err := done(err, "Updated the properties")
			result.verify = a.nothingStopped
			return result, err
		})
	}
	set := verb("set NAME=VALUE...", "Set cluster properties", cobra.MinimumNArgs(1), "systole property set tolerance=5s", "systole property set maintenance-mode=true")
	remove := verb("unset NAME...", "Return properties to their defaults", cobra.MinimumNArgs(1), "systole property unset maintenance-mode")
	describe := verb("describe [NAME]", "Show what properties mean, and their defaults", cobra.MaximumNArgs(1), "systole property describe tolerance")
	describe.Aliases = []string{"defaults"}
	describe.RunE = func(_ *cobra.Command, args []string) error { return a.describeProperties(optional(args, 0)) }
	return a.listing(group("property", "Show and set the options of the whole cluster", "systole property\n"+set.Example,
		change(forceable(completing(set, names("="))), parsePairs),
		change(completing(remove, names("")), func(names []string) (cib.Pairs, error) { return unset(names), nil }),
		completing(describe, names(""), nil),
	), "properties that are set", func(d *define.Document, _ []string) error {
		values := map[string]string{}
		for _, pair := range define.Pairs(d.Section("crm_config"), "cluster_property_set") {
			values[pair.Name] = pair.Value
		}
		return a.show(values, func(p *printer) {
			for _, name := range slices.Sorted(maps.Keys(values)) {
				p.line("%s", define.Spell(cib.Pair{Name: name, Value: values[name]}))
			}
		})
	})
}

func (a *app) ticketCommand() *cobra.Command {
	show := func(cluster *view.Cluster, _ []string) error {
		tickets := cluster.Tickets()
		return a.show(tickets, func(p *printer) { p.list("tickets", ticketRows(tickets), "TICKET", "STATE") })
	}
	change := func(name, short, attribute string, value bool) *cobra.Command {
		cmd := verb(name+" TICKET", short, cobra.ExactArgs(1), "systole ticket "+name+" site-a --wait")
		return a.changing(cmd, func(ctx context.Context, c *ops.Cluster, args []string) (outcome, error) {
			if err := a.checkTicket(ctx, args[0], name == "grant"); err != nil {
				return outcome{}, err
			}
			if c.DryRun != nil {
				return supposing(func(s *scheduler.Simulation) {
					*map[string]*bool{"granted": &s.Ticket(args[0]).Granted, "standby": &s.Ticket(args[0]).Standby}[attribute] = value
				})
			}
			return done(c.SetTicket(ctx, args[0], pairsOf(attribute, strconv.FormatBool(value))), "Updated the ticket %s", args[0])
		})
	}
	return a.viewing(group("ticket", "Grant and revoke the tickets that resources depend on", "systole ticket\nsystole ticket grant site-a",
		a.viewing(verb("list", "Show the tickets", cobra.NoArgs, "systole ticket list"), show),
		change("grant", "Grant a ticket; be sure that no other site holds it", "granted", true),
		change("revoke", "Revoke a ticket, which invokes each constraint's loss-policy", "granted", false),
		change("standby", "Stop what depends on a ticket, without invoking a loss-policy", "standby", true),
		change("unstandby", "End a ticket's standby", "standby", false),
	), show)
}

// checkTicket refuses an unknown name: who believes a mistyped ticket revoked may grant
// the real one at a second site. A grant may come before its constraints, and is only warned of.
func (a *app) checkTicket(ctx context.Context, id string, granting bool) error {
	cluster, err := a.view(ctx)
	if err != nil {
		return err
	}
	var known []string
	for _, ticket := range cluster.Tickets() {
		known = append(known, ticket.ID)
	}
	switch {
	case slices.Contains(known, id):
	case granting:
		a.warn("no constraint names the ticket %s", id)
	default:
		return define.NotFound("ticket", id, known)
	}
	return nil
}

func ticketRows(tickets []view.Ticket) (rows [][]string) {
	for _, ticket := range tickets {
		state := []string{map[bool]string{true: "granted", false: "revoked"}[ticket.Granted]}
		if ticket.Standby {
			state = append(state, "standby")
		}
		rows = append(rows, []string{ticket.ID, strings.Join(state, ", ")})
	}
	return rows
}

func (a *app) describeProperties(name string) error {
	var names []string
	shown := []parameter{}
	for _, option := range cib.ClusterOptions.All() {
		spellings := append([]string{option.Name}, option.Aliases...)
		if names = append(names, spellings...); name == "" && option.NoEffect == "" || slices.Contains(spellings, name) {
			shown = append(shown, parameter{Name: strings.Join(spellings, ", "), Type: string(option.Type), Default: option.Default, Choices: option.Choices, Summary: meaning(option)})
		}
	}
	if len(shown) == 0 {
		return define.NotFound("property", name, names)
	}
	return a.show(shown, func(p *printer) { p.parameters(shown, true) })
}

func meaning(option cib.Option) string {
	if option.NoEffect != "" {
		return "No effect: " + option.NoEffect
	}
	return option.Summary
}
