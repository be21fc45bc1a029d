package compat

import (
	"cmp"
	"context"
	"errors"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/procedure"
	"systole/ops/view"
	"systole/scheduler"
)

// resourceCommand is one thing that crm_resource does.
type resourceCommand struct {
	flag
	// needsResource is true if it cannot do without --resource.
	needsResource bool
	run           func(c *call, argument string) error
}

func resourceCommands() []resourceCommand {
	return []resourceCommand{
		{flag{"-L --list", "List the resources and their state; the default"}, false, viewing((*resourceCall).list)},
		{flag{"-l --list-raw --list-cts", "List the id of each primitive"}, false, viewing((*resourceCall).listIDs)},
		{flag{"-O --list-operations", "List the operations since the last stop"}, false, viewing((*resourceCall).listOperations)},
		{flag{"-o --list-all-operations", "List all recorded operations"}, false, viewing((*resourceCall).listOperations)},
		{flag{"-W --locate", "Show where the resource runs"}, true, viewing((*resourceCall).locate)},
		{flag{"-Y --why", "Show why resources are not running"}, false, viewing((*resourceCall).why)},
		{flag{"-q --query-xml", "Show the resource's XML, with its template merged in"}, true, viewing((*resourceCall).showXML)},
		{flag{"-w --query-xml-raw", "Show the resource's XML as it is"}, true, viewing((*resourceCall).showXML)},
		{flag{"-a --constraints", "Show the resource's locations and colocations"}, true, viewing((*resourceCall).constraints)},
		{flag{"-A --stack", "The same as --constraints --recursive"}, true, viewing((*resourceCall).constraints)},
		{flag{"--digests", "Show the digests on --node; NAME=VALUE overrides"}, true, viewing((*resourceCall).digests)},
		{flag{"-g --get-parameter=NAME", "Show a parameter"}, true, viewing((*resourceCall).showParameter)},
		{flag{"-G --get-property=NAME", ""}, true, viewing((*resourceCall).showProperty)},
		{flag{"-S --set-property=NAME", ""}, true, editing((*resourceCall).setProperty)},
		{flag{"-p --set-parameter=NAME", "Set a parameter to --parameter-value"}, true, editing((*resourceCall).setParameter)},
		{flag{"-d --delete-parameter=NAME", "Delete a parameter"}, true, editing((*resourceCall).deleteParameter)},
		{flag{"-M --move", "Send the resource to --node, or else ban it from where it is"}, true, editing((*resourceCall).move)},
		{flag{"-B --ban", "Keep the resource off --node, or else off the node where it is"}, true, editing((*resourceCall).ban)},
		{flag{"-U --clear", "Undo --move and --ban"}, false, editing((*resourceCall).clear)},
		{flag{"-D --delete", "Delete the resource, whose element --resource-type names"}, true, (*call).deleteResource},
		{flag{"-C --cleanup", "Forget failures, and probe again"}, false, (*call).cleanUpResources},
		{flag{"-R -P --refresh --reprobe", "Forget all history, and probe again"}, false, (*call).cleanUpResources},
		{flag{"-F --fail", "Act as if the resource had failed on --node"}, true, (*call).failResource},
		{flag{"--restart", "Stop the resource and start it again"}, true, (*call).restartResource},
		{flag{"--wait", "Wait until the cluster has nothing left to do"}, false, (*call).waitUntilSettled},
		{flag{"--list-options=KIND", "List the options of a primitive, or of fencing"}, false, (*call).listResourceOptions},
		{flag{"--list-standards", "List the classes of agent"}, false, (*call).listStandards},
		{flag{"--list-ocf-providers", "List the OCF providers"}, false, (*call).listProviders},
		{flag{"--list-ocf-alternatives=AGENT", "List the providers of an OCF agent"}, false, (*call).listProviders},
		{flag{"--list-agents=CLASS:PROVIDER", "List agents"}, false, (*call).listAgents},
		{flag{"--show-metadata=AGENT", "Show an agent's metadata"}, false, (*call).showAgent},
		{flag{"--validate[=LEVEL]", "Have the agent check --resource, or each --option"}, false, (*call).runNamedAgent},
		{flag{"--force-check[=LEVEL]", "Run the agent's monitor here, bypassing the cluster"}, false, (*call).runNamedAgent},
		{flag{"--force-start", "Run the agent's start here, bypassing the cluster"}, false, (*call).runNamedAgent},
		{flag{"--force-stop", "Run the agent's stop here, bypassing the cluster"}, false, (*call).runNamedAgent},
		{flag{"--force-promote", "Run the agent's promote here, bypassing the cluster"}, false, (*call).runNamedAgent},
		{flag{"--force-demote", "Run the agent's demote here, bypassing the cluster"}, false, (*call).runNamedAgent},
	}
}

func crmResource() tool {
	flags := []flag{{"-r --resource=ID", "The resource"}}
	for _, command := range resourceCommands() {
		flags = append(flags, command.flag)
	}
	return tool{
		summary:  "Show, change, move and clean up resources, and run their agents.",
		formats:  []string{"xml"},
		operands: "[NAME=VALUE]...",
		flags: append(flags, []flag{
			{"-N -H --node --host-uname=NODE", "The node"},
			{"-v --parameter-value=VALUE", "The value for --set-parameter"},
			{"-m --meta", "Use meta attributes in place of parameters"},
			{"-z --utilization", "Use the resource's demands in place of parameters"},
			{"--element", "Use the attributes of the resource's own element in place of parameters"},
			{"-s --set-name=ID", "Use the set with this id"},
			{"-i --nvpair=ID", "Use the <nvpair> with this id"},
			{"--recursive", "Follow colocations"},
			{"-u --lifetime=DURATION", "How long a move or ban lasts, in ISO 8601"},
			{"--promoted --master", "Move or ban only the promoted role"},
			{"-e --expired", "Clear only the moves and bans that have ended"},
			{"-n --operation=OPERATION", "Clean up only where this operation failed"},
			{"-I --interval=DURATION", "That operation's interval"},
			{"-t --resource-type=ELEMENT", "primitive, group, clone or bundle"},
			{"--class=CLASS", "The agent's class, for --validate"},
			{"--provider=PROVIDER", "The agent's provider, for --validate"},
			{"--agent=TYPE", "The agent's type, for --validate"},
			{"--option=NAME=VALUE", "A parameter for --validate"},
			{"-T --timeout=DURATION", "Give up after this long"},
			{"-f --force", "Take the resource as named, and not its parent or children; with --move, ban its node too"},
			{"-Q --quiet", "Say less"},
			{"-x --xml-file=FILE", "Use this CIB file"},
			{"--all", "With --list-options: list those without effect too"},
		}...),
		run: func(c *call) error {
			command, argument := c.resourceCommand()
			if c.has("xml-file") {
				c.use(ops.File(c.value("xml-file")))
			}
			runsAgent := command.key() == "validate" || forcedTask(command.key()) != ""
			switch {
			case len(c.args) > 0 && !runsAgent && command.key() != "digests":
				return c.strayWords()
			case c.has("expired") && command.key() != "clear":
				return usagef("--expired needs --clear")
			case c.last("class", "provider", "agent").key != "" && !runsAgent:
				return usagef("--class, --provider and --agent are for --validate and the --force- commands")
			case c.value("resource") == "" && (command.needsResource || command.key() == "clear" && !c.has("expired")):
				return usagef("--%s needs --resource", command.key())
			}
			return command.run(c, argument)
		},
	}
}

// resourceCommand returns the last command on the line, and its argument.
func (c *call) resourceCommand() (resourceCommand, string) {
	commands := resourceCommands()
	for _, s := range slices.Backward(c.given) {
		if i := slices.IndexFunc(commands, func(command resourceCommand) bool { return command.key() == s.key }); i >= 0 {
			return commands[i], s.value
		}
	}
	return commands[0], ""
}

// resourceCall is a call of crm_resource, with the cluster's state and what its flags name.
type resourceCall struct {
	*call
	verb  string
	state *ops.State
	now   *view.Cluster
	seen  *scheduler.State
	// id is --resource, and instances are all that it stands for.
	id        string
	instances []*scheduler.Resource
	// node is --node as the cluster spells it, or "".
	node string
	// said is what an edit has to report once it is committed.
	said []string
	// settings holds the values that an edit has set, for XML output.
	settings cib.Element
}

func (c *call) onResource(state *ops.State) (v *resourceCall, err error) {
	command, _ := c.resourceCommand()
	now := view.At(state, time.Now())
	v = &resourceCall{call: c, verb: command.key(), state: state, now: now, seen: now.Live, id: c.value("resource")}
	if v.id != "" {
		if v.instances, err = ops.Instances(v.seen, v.id); err != nil {
			return nil, exitf(exitNoSuch, "Resource '%s' not found", v.id) // pcs looks for these words.
		}
	}
	if name := c.value("node"); name != "" {
		node := v.seen.Node(name)
		if node == nil {
			return nil, exitf(exitNoSuch, "Node '%s' not found", name)
		}
		v.node = node.Name
	}
	return v, nil
}

func (v *resourceCall) resource() *scheduler.Resource { return v.instances[0] }

func viewing(show func(*resourceCall, string) error) func(*call, string) error {
	return func(c *call, argument string) error {
		read := c.cluster().Read
		if c.has("get-parameter") && (c.has("meta") || c.has("utilization")) {
			read = c.cluster().ReadWithoutHistory
		}
		state, err := read(c.ctx)
		if err != nil {
			return err
		}
		v, err := c.onResource(state)
		if err != nil {
			return err
		}
		return show(v, argument)
	}
}

func editing(change func(*resourceCall, string) error) func(*call, string) error {
	return func(c *call, argument string) error {
		command, _ := c.resourceCommand()
		var v *resourceCall
		_, err := c.cluster().Apply(c.ctx, ops.Editor{
			Note: "crm_resource --" + command.key() + phrase.Labelled(" ", argument) +
				phrase.Labelled(" --resource ", c.value("resource")),
			WithStatus: command.key() == "move" || command.key() == "ban",
			Change: func(draft *ops.Draft) error {
				state, err := draft.State()
				if err == nil {
					v, err = c.onResource(state)
				}
				if err != nil {
					return err
				}
				return change(v, argument)
			},
		})
		if err != nil {
			return err
		}
		for _, line := range v.said {
			c.infof("%s", line)
		}
		if len(v.settings.Children) > 0 && !c.dialect().Pacemaker2 {
			c.emit(cib.NewElement("resource-settings").Append(v.settings.Children...))
		}
		return nil
	}
}

func (c *call) deleteResource(string) error {
	id, kind := c.value("resource"), c.value("resource-type")
	if kind == "" {
		return exitf(c.either(exitNoSuch, exitUsage), "--delete needs --resource-type")
	}
	return procedure.DeleteElement(c.ctx, c.cluster(), id, kind)
}

func (c *call) cleanUpResources(string) error {
	interval, err := c.duration("interval", 0)
	if err != nil {
		return err
	}
	return c.cleanUp(ops.Cleanup{
		Resource: c.value("resource"), Node: c.value("node"), Exact: c.has("force"),
		Task: cib.Task(c.value("operation")), Interval: interval, Refresh: c.last("cleanup", "refresh").key == "refresh",
	})
}

func (c *call) cleanUp(selection ops.Cleanup) error {
	where := cmp.Or(selection.Node, "all nodes")
	if !c.cluster().IsLive() {
		c.printf("Nothing was cleaned up on %s: a file has no agents to probe again\n", where)
		return nil
	}
	cleaned, err := c.cluster().Cleanup(c.ctx, selection)
	if err != nil {
		return err
	}
	if selection.Resource == "" || len(cleaned) == 0 {
		c.infof("Cleaned up %s on %s", cmp.Or(selection.Resource, "all resources"), where)
		return nil
	}
	for _, history := range cleaned {
		c.infof("Cleaned up %s on %s", history.Resource, history.Node)
	}
	return nil
}

func (c *call) failResource(string) (err error) {
	request := api.FailRequest{Resource: c.value("resource"), Node: c.value("node"), Reason: "failed by crm_resource"}
	if request.Node == "" {
		if request.Node, err = c.cluster().LocalNode(c.ctx); err != nil {
			return err
		}
	}
	return c.cluster().Fail(c.ctx, request)
}

// settlePatience is how long a wait lasts without --timeout.
const settlePatience = time.Hour

func (c *call) restartResource(string) error {
	stop, err := c.limit(settlePatience)
	if err != nil {
		return err
	}
	defer stop()
	// A signal must leave time to let the resource run again.
	ctx, release := signal.NotifyContext(c.ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	return c.cluster().Restart(ctx, c.value("resource"), c.value("node"), nil)
}

func (c *call) waitUntilSettled(string) error {
	if !c.cluster().IsLive() {
		return c.fileIsSettled()
	}
	stop, err := c.limit(settlePatience)
	if err != nil {
		return err
	}
	defer stop()
	err = c.cluster().Settle(c.ctx, nil)
	if unsettled, ok := errors.AsType[*ops.UnsettledError](err); ok {
		c.warnf("Still to be done:")
		for _, phrase := range ops.Pending(unsettled.Progress) {
			c.warnf("\t%s", phrase)
		}
		return exitf(exitTimeout, "the cluster has not settled in time")
	}
	return err
}

// fileIsSettled checks whether a file's plan is empty. It does not wait, since nothing carries that plan out.
func (c *call) fileIsSettled() error {
	state, err := c.cluster().Read(c.ctx)
	if err != nil {
		return err
	}
	actions := scheduler.Schedule(state.Config, state.Status, time.Now()).Actions
	if slices.ContainsFunc(actions, func(a cib.Action) bool {
		return a.Kind != cib.ActionMilestone && a.Task != cib.TaskNotify
	}) {
		return exitf(exitTimeout, "the file has actions pending: %w", context.DeadlineExceeded)
	}
	return nil
}
