package compat

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
)

func crmadmin() tool {
	return tool{
		summary: "Show the elected node, whether a node is busy, and the configured nodes.",
		formats: []string{"xml"},
		flags: []flag{
			{"-D --dc_lookup", "Show the elected node"},
			{"-S --status=NODE", "Show S_IDLE or S_TRANSITION_ENGINE for the elected node, and S_NOT_DC for another"},
			{"-P --pacemakerd", "Show whether this node's agent runs"},
			{"-N --nodes[=TYPES]", "List the nodes: all, or those of the types cluster, guest and remote"},
			{"-B --bash-export", "List them as shell commands"},
			{"-t --timeout=DURATION", "Give up after this long (default 30s)"},
			{"-q --quiet", "Show only the answer"},
			{"-i --ipc-name=NAME", ""},
			{"-H --health", ""},
		},
		run: func(c *call) error {
			verb := c.last("dc_lookup", "status", "pacemakerd", "nodes")
			switch verb.key {
			case "":
				return usagef("give a command, such as --dc_lookup; see --help")
			case "nodes":
				return c.listNodes(cmp.Or(verb.value, "all"))
			}
			stop, err := c.limit(30 * time.Second)
			if err != nil {
				return err
			}
			defer stop()
			return c.showControl(verb)
		},
	}
}

// limit makes the call end after the time in --timeout.
func (c *call) limit(otherwise time.Duration) (stop context.CancelFunc, err error) {
	length, err := c.duration("timeout", otherwise)
	if err == nil {
		c.ctx, stop = context.WithTimeout(c.ctx, length)
	}
	return stop, err
}

func (c *call) answer(brief, full string, e *cib.Element) {
	c.printf("%s\n", phrase.Either(c.has("quiet"), brief, full))
	c.emit(e)
}

func (c *call) showControl(verb setting) error {
	identity, err := api.Identify.Call(c.ctx, ops.Local(), api.None{})
	switch {
	case err != nil:
		return err
	case verb.key == "pacemakerd":
		now := monitor.Stamp(time.Now())
		c.answer("running", "Status of pacemakerd: 'Pacemaker is running' (last updated "+now+")",
			cib.NewElement("pacemakerd", "sys_from", "pacemakerd", "state", "running", "last_updated", now))
		return nil
	case verb.key == "dc_lookup" && identity.Elected == "":
		return exitf(exitTimeout, "no node is elected")
	case verb.key == "dc_lookup":
		c.answer(identity.Elected, "Designated Controller is: "+identity.Elected,
			cib.NewElement("dc", "node_name", identity.Elected))
		return nil
	}
	node, state := verb.value, "S_NOT_DC"
	switch {
	case !slices.ContainsFunc(identity.Nodes, func(n api.Node) bool { return n.Name == node && n.Online && !n.Remote }):
		return exitf(exitTimeout, "%s is no controller that is online", node)
	case identity.Elected == "":
		state = "S_ELECTION"
	case identity.Elected == node:
		// Long enough for a plan that is being made, and far too short for one that has actions.
		progress, err := api.Settle.Call(c.ctx, ops.Local(), api.SettleRequest{Patience: 20 * time.Millisecond})
		if err != nil {
			return err
		}
		state = phrase.Either(progress.Settled, "S_IDLE", "S_TRANSITION_ENGINE")
	}
	c.answer(state, "Controller on "+node+" in state "+state+": ok",
		cib.NewElement("crmd", "node_name", node, "state", state, "result", "ok"))
	return nil
}

func (c *call) listNodes(types string) error {
	root, err := c.cluster().Document(c.ctx)
	if err != nil {
		return err
	}
	list := cib.NewElement("nodes")
	add := func(kind, name, id string) {
		if strings.Contains(types, "all") || strings.Contains(types, kind) {
			list.Add("node", "type", kind, "name", name, "id", id)
			line := phrase.Either(c.has("bash-export"), "export "+name+"="+id, kind+" node: "+name+" ("+id+")")
			c.printf("%s\n", phrase.Either(c.has("quiet"), name, line))
		}
	}
	for node := range ops.Section(root, "nodes").Named("node") {
		if node.Get("type") != "remote" {
			add("cluster", node.Get("uname"), node.ID())
		}
	}
	for e := range ops.Section(root, "resources").Walk() {
		if e.Name == "nvpair" && e.Get("name") == "remote-node" {
			add("guest", e.Get("value"), e.Get("value"))
		}
	}
	for e := range ops.Section(root, "resources").Walk() {
		if e.Name == "primitive" && ops.AgentOf(e).IsConnection() {
			add("remote", e.ID(), e.ID())
		}
	}
	if len(list.Children) == 0 {
		c.infof("No nodes configured")
	}
	c.emit(list)
	return nil
}
