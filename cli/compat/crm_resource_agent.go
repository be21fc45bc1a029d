package compat

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/executor"
	"systole/executor/agents"
	"systole/internal/paths"
	"systole/internal/phrase"
)

func (c *call) listStandards(string) error {
	c.printList("standards", "", agents.Classes())
	return nil
}

// listProviders lists all OCF providers, or those of one agent.
func (c *call) listProviders(agentType string) error {
	var providers []string
	for _, agent := range agents.List(agents.ClassOCF) {
		if (agentType == "" || agent.Type == agentType) && !slices.Contains(providers, agent.Provider) {
			providers = append(providers, agent.Provider)
		}
	}
	if len(providers) == 0 {
		return exitf(exitNoSuch, "there is no OCF provider%s", phrase.Labelled(" for ", agentType))
	}
	c.printNames(cib.NewElement("providers", "standard", agents.ClassOCF).SetNonEmpty("agent", agentType), "provider", providers)
	return nil
}

func (c *call) printNames(list *cib.Element, kind string, names []string) {
	for _, name := range names {
		c.printf("%s\n", name)
		list.Add(kind).Text = name
	}
	c.emit(list)
}

// agentTypes returns the type of each agent of a provider, or of any for "".
func agentTypes(all []cib.Agent, provider string) (types []string) {
	for _, agent := range all {
		if provider == "" || agent.Provider == provider {
			types = append(types, agent.Type)
		}
	}
	return types
}

func (c *call) listAgents(argument string) error {
	class, provider, _ := strings.Cut(argument, ":")
	types := agentTypes(agents.List(class), provider)
	if len(types) == 0 {
		return exitf(exitError, "no agent of %s is installed", argument)
	}
	c.printNames(cib.NewElement("agents", "standard", class).SetNonEmpty("provider", provider), "agent", types)
	return nil
}

func (c *call) showAgent(name string) error {
	agent, err := agents.Parse(name)
	if err != nil {
		return exitf(exitNoSuch, "%q does not name an agent, as ocf:heartbeat:IPaddr2 does", name)
	}
	return c.showMetadata(agent)
}

func (c *call) showMetadata(agent cib.Agent) error {
	metadata, err := agents.Describe(c.ctx, agent)
	if err != nil {
		return exitf(exitCodeOf(err), "cannot get the metadata of %s: %w", agent, err)
	}
	c.printf("%s\n", strings.TrimRight(metadata.XML, "\n"))
	c.emit(&cib.Element{Name: "metadata", Text: metadata.XML})
	return nil
}

// forcedTask returns the task that a command runs outside the cluster's control, or "".
func forcedTask(command string) cib.Task {
	task, forced := strings.CutPrefix(command, "force-")
	return cib.Task(phrase.Either(forced, phrase.Either(task == "check", string(cib.TaskMonitor), task), ""))
}

const taskValidate cib.Task = "validate-all"

// runNamedAgent runs the agent of --resource, or else the one that --class and --agent name.
func (c *call) runNamedAgent(level string) error {
	command, _ := c.resourceCommand()
	verb := command.key()
	agent := cib.Agent{Class: c.value("class"), Provider: c.value("provider"), Type: c.value("agent")}
	params, err := namedValues(c.values("option"))
	switch named := c.has("resource"); {
	case err != nil:
		return err
	case named && (agent != cib.Agent{} || len(params) > 0):
		return usagef("--resource cannot be used with --class, --agent, --provider and --option")
	case named:
		return viewing((*resourceCall).runAgent)(c, level)
	case agent.Class == "" || agent.Type == "":
		return usagef("give --resource, or --class and --agent")
	}
	if _, err := agents.Path(agent); err != nil {
		return usagef("the agent %s is not installed", agent)
	}
	task := cmp.Or(forcedTask(verb), taskValidate)
	return c.runOnce(verb, level, "", &cib.Action{
		Kind: cib.ActionRun, Task: task, Resource: "test", Agent: agent, Params: params,
	})
}

// runAgent runs the agent of the named resource on this node.
func (v *resourceCall) runAgent(level string) error {
	node, err := v.cluster().LocalNode(v.ctx)
	if err != nil {
		return err
	}
	resource, task := v.resource(), cmp.Or(forcedTask(v.verb), taskValidate)
	if resource.Kind == cib.KindClone && len(resource.Children) > 0 {
		changes := task == cib.TaskStart || task == cib.TaskPromote || task == cib.TaskDemote
		if changes && slices.Contains(resource.Nodes, node) && !v.has("force") {
			return exitf(exitUnsafe, "the cluster has %s active on this node, so --%s needs --force", v.id, v.verb)
		}
		resource = resource.Children[0]
	}
	if resource.Kind != cib.KindPrimitive {
		return exitf(exitUnimplemented, "--%s runs one agent, so name a primitive, and not a %s", v.verb, resource.Kind)
	}
	action := v.seen.Action(resource, task, 0, node)
	return v.runOnce(v.verb, level, v.id, &action)
}

// runOnce runs an action with the overrides on the command line, and ends with the agent's exit code.
func (c *call) runOnce(verb, level, id string, action *cib.Action) error {
	overrides, err := namedValues(c.args)
	if err != nil {
		return err
	}
	if _, err := strconv.ParseUint(cmp.Or(level, "0"), 10, 16); err != nil {
		return usagef("the check level must be a whole number, not %q", level)
	}
	if action.Timeout, err = c.duration("timeout", action.Timeout); err != nil {
		return err
	}
	e := cib.NewElement("resource-agent-action", "action", verb, "class", action.Agent.Class, "type", action.Agent.Type)
	list := e.SetNonEmpty("rsc", id).SetNonEmpty("provider", action.Agent.Provider).Add("overrides")
	for _, pair := range overrides {
		c.printf("For this run, %s has %s=%s\n", cmp.Or(id, action.Resource), pair.Name, pair.Value)
		list.Add("override", "name", pair.Name, "value", pair.Value).SetNonEmpty("rsc", id)
	}
	if level != "" {
		overrides = append(overrides, cib.Pair{Name: "OCF_CHECK_LEVEL", Value: level})
	}
	action.Params = overrides.Fill(action.Params)
	if len(c.values("verbose")) >= 2 {
		action.Trace()
	}

	result := executor.Once(c.ctx, executor.Config{Root: paths.FromEnvironment(), Node: action.Node}, action)
	answer, outcome := c.dialect().Code(result.Code), c.dialect().Outcome(result.Outcome)
	e.Add("agent-status", "code", strconv.Itoa(int(result.Code)), "message", answer,
		"execution_code", strconv.Itoa(int(result.Outcome)), "execution_message", outcome).SetNonEmpty("reason", result.Reason)
	subject := "Operation " + verb + phrase.Labelled(" for ", id) + " (" + action.Agent.String() + ")"
	if result.Outcome == cib.OutcomeDone {
		c.printf("%s returned %d (%s%s)\n", subject, int(result.Code), answer, phrase.Labelled(": ", result.Reason))
	} else {
		c.printf("%s could not be executed (%s%s)\n", subject, outcome, phrase.Labelled(": ", result.Reason))
	}
	if output := result.Stdout + result.Stderr; output != "" {
		e.Append(commandElement(int(result.Code), result.Stdout, result.Stderr))
		c.printf("%s\n", output)
	}
	c.emit(e)
	if code := exitCode(result.Code); code != exitOK {
		return exitf(code, "Error performing operation: %w", code)
	}
	return nil
}

// commandElement reports what an agent printed.
func commandElement(code int, stdout, stderr string) *cib.Element {
	e := cib.NewElement("command", "code", strconv.Itoa(code))
	for _, stream := range []cib.Pair{{Name: "stdout", Value: stdout}, {Name: "stderr", Value: stderr}} {
		if stream.Value != "" {
			e.Add("output", "source", stream.Name).Text = stream.Value
		}
	}
	return e
}
