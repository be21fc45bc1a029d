package compat

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/executor/agents"
	"systole/executor/fence"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/internal/wake"
	"systole/ops"
)

const fenceTimeout = 2 * time.Minute

func stonithAdmin() tool {
	configured := unsupported("devices and levels are part of the configuration; use systole fence")
	return tool{
		summary: "Fence nodes, and show fence devices and the history of fencing.",
		formats: []string{"xml"},
		flags: []flag{
			{"-B --reboot=NODE", "Reboot a node"},
			{"-F --fence=NODE", "Turn a node off"},
			{"-U --unfence=NODE", "Turn a node on"},
			{"-C --confirm=NODE", "Vouch that a node is off"},
			{"-y --delay=SECONDS", "Wait this long before fencing"},
			{"--tolerance=SECONDS", "Do nothing if the same fencing succeeded this recently"},
			{"-T --tag=TEXT", "Say who asks, for the history"},
			{"-H --history=NODE", "Show the last fencing of a node, or of any for *; with --verbose, every attempt"},
			{"-c --cleanup", "With --history: forget it"},
			{"-b --broadcast", "With --history: accepted, since all nodes share one history"},
			{"-h --last=NODE", "Show when a node was last fenced"},
			{"-n --as-node-id", "With --last: the node is given by its id"},
			{"-L --list-registered", "List the enabled devices"},
			{"-l --list=NODE", "List the devices that may fence a node"},
			{"-s --list-targets=DEVICE", "Ask a device what it can fence"},
			{"-Q --query=DEVICE", "Ask a device whether it works"},
			{"-I --list-installed", "List the installed agents"},
			{"-M --metadata", "Show the metadata of --agent"},
			{"-K --validate", "Have --agent check its options"},
			{"-a --agent=AGENT", "A fence agent"},
			{"-o --option=NAME=VALUE", "An option for --validate"},
			{"-e --env-option=NAME", "An option whose value is in OCF_RESKEY_NAME"},
			{"-v --device=ID", "The device's name, for the output of --validate"},
			{"-t --timeout=SECONDS", "Give up after this long (default 120)"},
			{"-q --quiet", "Say less"},
			{"-R --register=DEVICE", configured},
			{"-D --deregister=DEVICE", configured},
			{"-r --register-level=TARGET", configured},
			{"-d --deregister-level=TARGET", configured},
			{"-i --index=LEVEL", configured},
		},
		run: func(c *call) error {
			c.use(ops.Local())
			verb := c.last("reboot", "fence", "unfence", "confirm", "history", "last", "list-registered", "list",
				"list-targets", "query", "list-installed", "metadata", "validate")
			usesDevice := verb.key == "reboot" || verb.key == "fence" || verb.key == "unfence"
			if usesDevice && c.has("delay") && c.value("delay") != "-1" {
				length, err := c.duration("delay", 0)
				if err != nil {
					return err
				}
				wake.After(c.ctx, length)
			}
			stop, err := c.limit(fenceTimeout)
			if err != nil {
				return err
			}
			defer stop()
			switch verb.key {
			case "":
				return usagef("give a command, such as --reboot NODE; see --help")
			case "reboot", "fence", "unfence", "confirm":
				return c.fenceNode(verb)
			case "history":
				return c.showFenceHistory(verb.value)
			case "last":
				return c.showLastFence(verb.value)
			case "list-installed", "metadata", "validate":
				return c.askFenceAgent(verb.key)
			}
			return c.askFenceDevices(verb)
		},
	}
}

func (c *call) fenceNode(verb setting) error {
	tasks := map[string]cib.Task{"reboot": cib.TaskReboot, "fence": cib.TaskOff, "confirm": cib.TaskOff, "unfence": cib.TaskOn}
	request := api.FenceRequest{
		Target: verb.value, Confirm: verb.key == "confirm", Reason: "requested by " + cmp.Or(c.value("tag"), c.name),
		Action: tasks[verb.key],
	}
	tolerance, err := c.duration("tolerance", 0)
	if err != nil {
		return err
	}
	if tolerance > 0 {
		history, err := c.cluster().FenceHistory(c.ctx, request.Target)
		if err != nil || slices.ContainsFunc(history, func(f api.Fence) bool {
			return f.State == api.FenceDone && f.Action == request.Action && time.Since(f.Ended) < tolerance
		}) {
			return err
		}
	}
	_, err = c.cluster().Fence(c.ctx, request)
	return err
}

// lastFenced returns the last attempt that took a node down, or nil.
func lastFenced(history []api.Fence) *api.Fence {
	for i, f := range slices.Backward(history) {
		if f.State == api.FenceDone && f.Action != cib.TaskOn {
			return &history[i]
		}
	}
	return nil
}

func (c *call) showFenceHistory(node string) error {
	selected := phrase.Either(node == "*", "", node)
	if c.has("cleanup") {
		c.infof("cleaning up fencing-history for node %s", node)
		return c.cluster().ForgetFences(c.ctx, selected)
	}
	history, err := c.cluster().FenceHistory(c.ctx, selected)
	if err != nil {
		return err
	}
	label := "completed"
	switch last := lastFenced(history); {
	case c.has("quiet") && !c.xml():
		if last != nil {
			c.printf("%d\n", last.Ended.Unix())
		}
		return nil
	case c.has("verbose") || c.xml():
	case last == nil:
		history = nil
	default:
		history, label = []api.Fence{*last}, "last-successful"
	}
	list := cib.NewElement("list", "name", "fencing history", "count", strconv.Itoa(len(history)))
	for _, f := range slices.Backward(history) {
		c.printf("%s\n", monitor.FenceLine(&f, label))
		list.Append(monitor.FenceElement(&f))
	}
	c.printf("%s found\n", monitor.Plural(len(history), "event"))
	c.emit(list)
	return nil
}

func (c *call) showLastFence(node string) error {
	name := node
	if c.has("as-node-id") {
		identity, err := api.Identify.Call(c.ctx, c.cluster(), api.None{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(identity.Nodes, func(n api.Node) bool { return n.ID == node }); i >= 0 {
			name = identity.Nodes[i].Name
		}
	}
	history, err := c.cluster().FenceHistory(c.ctx, name)
	if last := lastFenced(history); last != nil {
		c.printf("Node %s last fenced at: %s\n", node, monitor.Clock(last.Ended.Unix()))
		c.emit(cib.NewElement("last-fenced", "target", node, "when", monitor.Stamp(last.Ended)))
	} else if err == nil {
		c.printf("Node %s has never been fenced\n", node)
	}
	return err
}

// printList writes one item a line. title and kind name the list and its items in XML.
func (c *call) printList(title, kind string, items []string) {
	list := cib.NewElement("list", "name", title, "count", strconv.Itoa(len(items)))
	for _, item := range items {
		c.printf("%s\n", item)
		list.Add("item").SetNonEmpty("name", kind).Text = item
	}
	c.emit(list)
}

func (c *call) printDevices(title string, names []string) {
	c.printList(title, "device", names)
	c.printf("%s found\n", monitor.Plural(len(names), "fence device"))
}

// timeLeft is how long a context with a deadline still has.
func timeLeft(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}

func (c *call) askFenceDevices(verb setting) error {
	list, err := api.ListDevices.Call(c.ctx, c.cluster(), phrase.Either(verb.key == "list", verb.value, ""))
	if err != nil {
		return err
	}
	if verb.key == "list" || verb.key == "list-registered" {
		c.printDevices("registered fence devices", list.IDs)
		return nil
	}
	question := api.DeviceQuestion{
		Device: verb.value, Revision: list.Revision, Plugs: verb.key == "list-targets", Timeout: timeLeft(c.ctx),
	}
	plugs, err := api.AskDevice.Call(c.ctx, c.cluster(), question)
	if err == nil && question.Plugs {
		c.printList("fence targets", "", plugs)
	}
	return err
}

func (c *call) askFenceAgent(verb string) error {
	agent := cib.Agent{Class: agents.ClassFence, Type: c.value("agent")}
	switch {
	case verb == "list-installed":
		c.printDevices("installed fence devices", agentTypes(agents.List(agents.ClassFence), ""))
		return nil
	case agent.Type == "":
		return usagef("name the agent with --agent")
	case verb == "metadata":
		return c.showMetadata(agent)
	}
	params, err := namedValues(c.values("option"))
	if err != nil {
		return err
	}
	for _, name := range c.values("env-option") {
		value, set := os.LookupEnv("OCF_RESKEY_" + name)
		if !set {
			return usagef("--env-option %s: OCF_RESKEY_%[1]s is not set", name)
		}
		params = append(params, cib.Pair{Name: name, Value: value})
	}
	device := cib.FenceDevice{ID: c.value("device"), Agent: agent, Params: params}
	stdout, stderr, err := fence.NewRunner(slog.New(slog.DiscardHandler)).Validate(c.ctx, device, timeLeft(c.ctx))
	result := cib.NewElement("validate", "agent", agent.Type).SetNonEmpty("device", c.value("device")).
		Set("valid", strconv.FormatBool(err == nil))
	c.emit(result.Append(commandElement(int(exitCodeOf(err)), stdout, stderr)))
	c.infof("Validation of %s%s %s%s", agent.Type, phrase.Labelled(" on ", c.value("device")),
		phrase.Either(err == nil, "succeeded", "failed"),
		phrase.Labelled("\n", strings.TrimSpace(stdout+stderr)))
	return err
}
