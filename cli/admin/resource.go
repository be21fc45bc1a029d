package admin

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
)

func (a *app) resourceCommand() *cobra.Command {
	return group("resource", "Create, change and steer the services that the cluster runs",
		"systole resource create ip IPaddr2 ip=192.0.2.10 --group web\nsystole resource move web n2\nsystole resource cleanup web",
		a.resourceListCommand(), a.resourceConfigCommand(),
		a.resourceCreateCommand(), a.resourceUpdateCommand("resource", "ip ip=192.0.2.11 op monitor interval=5s"),
		a.resourceDeleteCommand("resource", "web"),
		a.switchCommand("resource", change.Enable, "Let resources run"),
		a.switchCommand("resource", change.Disable, "Stop resources, and keep them stopped"),
		a.resourceRestartCommand(), a.resourceMoveCommand(), a.resourceBanCommand(), a.resourceClearCommand(),
		a.cleanupCommand("cleanup", "Forget failures, so that resources are tried again", false),
		a.cleanupCommand("refresh", "Forget what is known of resources, and probe them again", true),
		a.failCountCommand(), a.resourceDebugCommand(), a.resourceTraceCommand(), a.resourceUntraceCommand(),
		a.switchCommand("resource", change.Manage, "Have the cluster start and stop resources again"),
		a.switchCommand("resource", change.Unmanage, "Have the cluster leave resources as they are"),
		a.resourcePairsCommand("meta", cib.MetaAttributes, "Set a resource's meta attributes",
			"web resource-stickiness=100 migration-threshold=3"),
		a.resourcePairsCommand("utilization", cib.Utilization,
			"Set what a resource needs of a node's capacity", "db cpu=2 memory=4096"),
		a.operationCommand(),
		a.defaultsCommand("resource defaults", "rsc_defaults", "resource-stickiness=100", "resource ocf::IPaddr2"),
		a.groupCommand(), a.ungroupCommand("ungroup"),
		a.cloneCommand("clone", "Run a resource or a group on several nodes"),
		a.cloneCommand("promotable", "Run a resource on several nodes, and promote it on one"),
		a.uncloneCommand(),
	)
}

// parseResource reads [NAME=VALUE]... and the clauses that may follow.
func parseResource(r *define.Resource, words []string, keywords ...string) error {
	for _, c := range clauses(words, keywords...) {
		var err error
		switch {
		case c.keyword == "":
			err = addPairs(&r.Params, c.words)
		case c.keyword == "meta" && r.Clone != nil:
			err = addPairs(&r.Clone.Meta, c.words)
		case c.keyword == "meta":
			err = addPairs(&r.Meta, c.words)
		case c.keyword == "op":
			var operations []cib.OperationSpec
			operations, err = parseOperations(c.words)
			r.Operations = append(r.Operations, operations...)
		case c.keyword == "bundle" && len(c.words) == 1:
			r.Bundle = c.words[0]
		case c.keyword == "bundle":
			err = usagef("bundle takes one word, the bundle's id")
		default:
			r.Clone = new(define.Clone)
			*r.Clone, err = parseClone(c.keyword, c.words)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseClone reads [ID] [meta] [NAME=VALUE]...
func parseClone(keyword string, words []string) (clone define.Clone, err error) {
	clone.Promotable = keyword == "promotable"
	if len(words) > 0 && !isPair(words[0]) && words[0] != "meta" {
		clone.ID, words = words[0], words[1:]
	}
	if len(words) > 0 && words[0] == "meta" {
		words = words[1:]
	}
	clone.Meta, err = parsePairs(words)
	return clone, err
}

func (a *app) resourceCreateCommand() *cobra.Command {
	cmd := verb("create ID AGENT [NAME=VALUE]... [op ACTION [NAME=VALUE]...]... "+
		"[meta NAME=VALUE...] [clone|promotable [ID] [NAME=VALUE]... | bundle ID]",
		"Add a resource", cobra.MinimumNArgs(2),
		"systole resource create ip IPaddr2 ip=192.0.2.10 cidr_netmask=24 --group web",
		"systole resource create nginx systemd:nginx op monitor interval=10s --group web --wait",
		"systole resource create db redis --secret requirepass promotable notify=true")
	cmd.Long = `Adds a resource. Its parameters are checked against the agent's metadata, and
the operations that the agent suggests are added. "systole agents list" and
"systole agents describe AGENT" show what there is.`
	return a.createCommand(completing(cmd, nil, agentNames(""), parameterNames), false)
}

// createCommand makes cmd create a resource or a fence device.
func (a *app) createCommand(cmd *cobra.Command, fenceDevice bool) *cobra.Command {
	var flags define.Resource
	cmd.Flags().StringVar(&flags.Group, "group", "", "put it in the group `ID`, which is made if need be")
	positionFlags(cmd, &flags.Position)
	cmd.Flags().BoolVar(&flags.NoDefaultOperations, "no-default-ops", false, "add no operations but those given")
	disabled := cmd.Flags().Bool("disabled", false, "do not start it yet")
	validate := cmd.Flags().Bool("agent-validation", false, "also run the agent's validate-all on this node")
	secrets := a.secretFlag(cmd)
	_ = cmd.RegisterFlagCompletionFunc("group", a.ids("group").complete)
	return a.editing(forceable(cmd), func(ctx context.Context, d *define.Document, args []string) (_ outcome, err error) {
		r := flags
		r.ID, r.AgentName = args[0], args[1]
		if fenceDevice && !strings.Contains(r.AgentName, ":") {
			r.AgentName = agents.ClassFence + ":" + r.AgentName
		}
		if r.Params, err = secrets(); err != nil {
			return outcome{}, err
		}
		if err := parseResource(&r, args[2:], "op", "meta", "clone", "promotable", "bundle"); err != nil {
			return outcome{}, err
		}
		if *disabled {
			r.Meta = cib.Pairs{{Name: "target-role", Value: cib.RoleStopped.String()}}.Fill(r.Meta)
		}
		e, err := d.CreateResource(ctx, r)
		if err == nil && fenceDevice {
			err = checkNoun(d, "fence", args[:1])
		}
		if err == nil && *validate {
			err = define.AskAgent(ctx, e)
		}
		result, err := done(err, "Created %s (%s)", r.ID, ops.AgentOf(e))
		return a.expecting(result, err, r.Clone.IDFor(r.ID))
	})
}

func positionFlags(cmd *cobra.Command, at *define.Position) {
	cmd.Flags().StringVar(&at.Before, "before", "", "put it before the group's member `ID`")
	cmd.Flags().StringVar(&at.After, "after", "", "put it after the group's member `ID`")
	cmd.MarkFlagsMutuallyExclusive("before", "after")
}

func (a *app) resourceUpdateCommand(noun, example string) *cobra.Command {
	cmd := verb("update ID [NAME=VALUE]... [op ACTION [NAME=VALUE]...]... [meta NAME=VALUE...]",
		"Change parameters, operations or meta attributes; NAME= removes one",
		cobra.MinimumNArgs(1), "systole "+noun+" update "+example)
	secrets := a.secretFlag(cmd)
	return a.editing(forceable(completing(cmd, a.resources(), nil)),
		func(ctx context.Context, d *define.Document, args []string) (_ outcome, err error) {
			var r define.Resource
			if r.Params, err = secrets(); err != nil {
				return outcome{}, err
			}
			if err := parseResource(&r, args[1:], "op", "meta"); err != nil {
				return outcome{}, err
			}
			r.ID = args[0]
			if err := checkNoun(d, noun, args[:1]); err != nil {
				return outcome{}, err
			}
			result, err := done(d.UpdateResource(ctx, r.PrimitiveSpec), "Updated %s", r.ID)
			return a.expecting(result, err, r.ID)
		})
}

// switchCommand makes a verb that sets or lifts one meta attribute.
func (a *app) switchCommand(noun string, toggle change.Switch, short string) *cobra.Command {
	name := toggle.Verb
	cmd := verb(name+" ID|TAG...", short, cobra.MinimumNArgs(1),
		"systole "+noun+" "+name+" "+phrase.Either(noun == "fence", "ipmi1", "web")+" --wait")
	return a.editing(completing(cmd, a.ids(append(define.ResourceKinds(), "tag")...)),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			switched, err := toggle.Resources(d, args)
			if wrongNoun := checkNoun(d, noun, switched.IDs); wrongNoun != nil {
				return outcome{}, wrongNoun
			}
			result, err := shared(switched, err)
			return a.expecting(result, err, switched.IDs...)
		})
}

func (a *app) resourcePairsCommand(name string, kind cib.SetKind, short, example string) *cobra.Command {
	cmd := verb(name+" ID NAME=VALUE...", short+"; NAME= removes one", cobra.MinimumNArgs(2), "systole resource "+name+" "+example)
	return a.editing(forceable(completing(cmd, a.resources(), nil)),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			pairs, err := parsePairs(args[1:])
			if err == nil {
				err = d.SetResourcePairs(args[0], kind, pairs)
			}
			return done(err, "Updated %s", args[0])
		})
}

func (a *app) operationCommand() *cobra.Command {
	change := func(cmd *cobra.Command, past string,
		edit func(context.Context, *define.Document, string, cib.OperationSpec) error) *cobra.Command {
		return a.editing(completing(cmd, a.ids("primitive"), nil),
			func(ctx context.Context, d *define.Document, args []string) (outcome, error) {
				options, err := parsePairs(args[2:])
				if err == nil {
					err = edit(ctx, d, args[0], cib.OperationSpec{Task: cib.Task(args[1]), Options: options})
				}
				return done(err, "%s %s of %s", past, args[1], args[0])
			})
	}
	add := verb("add ID ACTION [NAME=VALUE]...", "Add an operation", cobra.MinimumNArgs(2),
		"systole resource op add db monitor interval=5s role=Promoted")
	remove := verb("remove ID ACTION [interval=DURATION] [role=ROLE]", "Remove the operations that match",
		cobra.MinimumNArgs(2), "systole resource op remove db monitor interval=5s")
	return group("op", "Add and remove operations, and set their defaults", add.Example,
		change(forceable(add), "Added", func(ctx context.Context, d *define.Document, id string, op cib.OperationSpec) error {
			return d.AddOperation(ctx, id, op)
		}),
		change(removal(remove), "Removed", func(_ context.Context, d *define.Document, id string, op cib.OperationSpec) error {
			return d.RemoveOperations(id, op)
		}),
		a.defaultsCommand("resource op defaults", "op_defaults", "timeout=60s", "op monitor"))
}

// removal lets a verb be called both delete and remove, as in pcs.
func removal(cmd *cobra.Command) *cobra.Command {
	cmd.Aliases = []string{phrase.Either(cmd.Name() == "delete", "remove", "delete")}
	return cmd
}

// removeCommand makes the verb that removes elements by id.
func (a *app) removeCommand(thing, example string, names ...string) *cobra.Command {
	cmd := verb("delete ID...", "Remove "+thing+"s", cobra.MinimumNArgs(1), example)
	return a.editing(removal(completing(cmd, a.ids(names...))),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(each(args, func(id string) error { return d.Remove(thing, id, names...) }), "Removed %s", strings.Join(args, ", "))
		})
}

func (a *app) defaultsCommand(path, section, values, rule string) *cobra.Command {
	update := verb("update NAME=VALUE...", "Set defaults; NAME= removes one", cobra.MinimumNArgs(1),
		"systole "+path+" update "+values, "systole "+path+" update "+values+" --rule '"+rule+"'")
	condition := update.Flags().String("rule", "", "change the set of defaults that holds only where `RULE` does")
	remove := verb("remove ID...", "Remove sets of defaults", cobra.MinimumNArgs(1), "systole "+path+" remove "+section+"-ruled")
	sets := a.fromDocument(func(d *define.Document) (ids []string) {
		for set := range d.Section(section).Elements() {
			ids = append(ids, set.ID())
		}
		return ids
	})
	cmd := group("defaults", "Show and set the defaults", "systole "+path+"\n"+update.Example,
		a.editing(forceable(update), func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			pairs, err := parsePairs(args)
			if err != nil {
				return outcome{}, err
			}
			return done(d.SetDefaults(section, *condition, pairs), "Updated the defaults")
		}),
		a.editing(removal(completing(remove, sets)), func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(each(args, func(id string) error { return d.RemoveDefaults(section, id) }), "Removed %s", strings.Join(args, ", "))
		}))
	return a.sectionCommand(cmd, section, "defaults")
}

func (a *app) groupCommand() *cobra.Command {
	add := verb("add GROUP ID...", "Put resources in a group, which starts them in order on one node",
		cobra.MinimumNArgs(2), "systole resource group add web ip nginx")
	var at define.Position
	positionFlags(add, &at)
	return group("group", "Keep resources together and in order", add.Example,
		a.editing(completing(add, a.ids("group"), a.ids("primitive")),
			func(_ context.Context, d *define.Document, args []string) (outcome, error) {
				result, err := done(d.AddToGroup(args[0], args[1:], at), "Added %s to %s", strings.Join(args[1:], ", "), args[0])
				return a.expecting(result, err, args[0])
			}),
		removal(a.ungroupCommand("group remove")))
}

func (a *app) ungroupCommand(path string) *cobra.Command {
	cmd := verb(strings.TrimPrefix(path, "group ")+" GROUP [ID]...", "Take resources, or all, out of a group",
		cobra.MinimumNArgs(1), "systole resource "+path+" web nginx")
	return a.editing(completing(cmd, a.ids("group"), a.ids("primitive")),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(d.Ungroup(args[0], args[1:]), "Updated %s", args[0])
		})
}

func (a *app) cloneCommand(name, short string) *cobra.Command {
	cmd := verb(name+" ID [CLONE-ID] [NAME=VALUE]...", short, cobra.MinimumNArgs(1),
		"systole resource "+name+" db clone-max=2 notify=true")
	return a.editing(forceable(completing(cmd, a.ids("primitive", "group"), nil)),
		func(ctx context.Context, d *define.Document, args []string) (outcome, error) {
			clone, err := parseClone(name, args[1:])
			if err == nil {
				err = d.CloneResource(ctx, args[0], clone)
			}
			result, err := done(err, "Created %s", clone.IDFor(args[0]))
			return a.expecting(result, err, clone.IDFor(args[0]))
		})
}

func (a *app) uncloneCommand() *cobra.Command {
	cmd := verb("unclone ID", "Run a cloned resource on one node again", cobra.ExactArgs(1), "systole resource unclone db-clone")
	return a.editing(completing(cmd, a.ids("clone"), nil),
		func(_ context.Context, d *define.Document, args []string) (outcome, error) {
			return done(d.Unclone(args[0]), "Uncloned %s", args[0])
		})
}
