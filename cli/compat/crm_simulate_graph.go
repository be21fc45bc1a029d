package compat

import (
	"bufio"
	"cmp"
	"io"
	"strconv"

	"systole/cib"
	"systole/scheduler"
)

// graphWriter spells a plan as Pacemaker's <transition_graph>. It appends bytes
// and builds no elements, since a large plan has tens of thousands of actions.
type graphWriter struct {
	actions []cib.Action
	nodeIDs map[string]string
	// names hold the tag and identifying attributes of each action written so far.
	names [][]byte
	text  []byte
}

func writeGraph(w io.Writer, config *cib.Config, plan *scheduler.Plan) error {
	g := graphWriter{actions: plan.Actions, nodeIDs: map[string]string{}, names: make([][]byte, len(plan.Actions))}
	for _, n := range config.Nodes {
		g.nodeIDs[n.Name] = n.ID
	}
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = out.WriteString("<transition_graph transition_id=\"1\">\n") // Flush reports any error.
	for i := range g.actions {
		g.text = g.text[:0]
		g.synapse(&g.actions[i])
		_, _ = out.Write(g.text)
	}
	_, _ = out.WriteString("</transition_graph>\n")
	return out.Flush()
}

// graphOperation gives the element and the operation by which a graph knows an action.
func graphOperation(a *cib.Action) (tag, operation string) {
	switch a.Kind {
	case cib.ActionRun:
		return "rsc_op", string(a.Task)
	case cib.ActionCancel:
		return "rsc_op", "cancel"
	case cib.ActionForget:
		if a.Task == scheduler.TaskUnlock {
			return "crm_event", "lrm_delete"
		}
		return "rsc_op", "delete"
	case cib.ActionClearFailures:
		return "crm_event", "clear_failcount"
	case cib.ActionFence:
		return "crm_event", "stonith"
	case cib.ActionDepart:
		return "crm_event", "do_shutdown"
	default:
		return "pseudo_event", string(a.Task)
	}
}

// graphKey gives the name of an action that is unique on its node.
func graphKey(a *cib.Action) string {
	_, operation := graphOperation(a)
	switch {
	case a.Kind == cib.ActionFence:
		return "stonith-" + a.Node + "-" + string(a.Task)
	case a.Resource == "" && a.Node == "":
		return operation
	case a.Resource == "":
		return operation + "-" + a.Node
	case a.Kind == cib.ActionRun && a.Task == cib.TaskNotify:
		operation = a.Meta.Get("notify_type") + "_notify_" + a.Meta.Get("notify_operation")
	case a.Kind == cib.ActionCancel:
		operation = string(a.Task)
	}
	return cib.OperationKey(a.Resource, cib.Task(operation), a.Interval)
}

func (g *graphWriter) add(parts ...string) {
	for _, part := range parts {
		g.text = append(g.text, part...)
	}
}

func (g *graphWriter) attribute(name, value string) {
	if value != "" {
		g.text = cib.AppendAttribute(g.text, name, value)
	}
}

func (g *graphWriter) synapse(a *cib.Action) {
	tag, operation := graphOperation(a)
	id := strconv.Itoa(a.ID)
	g.add(`  <synapse id="`, id, "\">\n    <action_set>\n      ")
	from := len(g.text)
	g.add("<", tag)
	g.attribute("id", id)
	g.attribute("operation", operation)
	g.attribute("operation_key", graphKey(a))
	g.attribute("on_node", a.Node)
	g.attribute("on_node_uuid", cmp.Or(g.nodeIDs[a.Node], a.Node))
	g.names[a.ID] = append([]byte(nil), g.text[from:]...)
	g.add(">\n")
	if a.Kind != cib.ActionMilestone && a.Resource != "" {
		g.add("        <primitive")
		g.attribute("id", a.Resource)
		if a.Instance != a.Resource {
			g.attribute("long-id", a.Instance)
		}
		g.attribute("class", a.Agent.Class)
		g.attribute("provider", a.Agent.Provider)
		g.attribute("type", a.Agent.Type)
		g.add("/>\n")
	}
	g.attributes(a)
	g.add("      </", tag, ">\n    </action_set>\n    <inputs>\n")
	for _, first := range a.After {
		g.add("      <trigger>\n        ")
		g.text = append(g.text, g.names[first]...)
		g.add("/>\n      </trigger>\n")
	}
	g.add("    </inputs>\n  </synapse>\n")
}

func (g *graphWriter) attributes(a *cib.Action) {
	g.add("        <attributes")
	for _, pair := range a.Meta {
		if isAttributeName(pair.Name) {
			g.add(" CRM_meta")
			underscore := len(g.text)
			g.text = cib.AppendAttribute(g.text, pair.Name, pair.Value)
			g.text[underscore] = '_'
		}
	}
	switch {
	case a.Kind == cib.ActionFence:
		g.attribute("CRM_meta_stonith_action", string(a.Task))
	case a.Kind == cib.ActionCancel:
		g.attribute("CRM_meta_operation", string(a.Task))
	case a.Expect != cib.ExitOK:
		g.attribute("CRM_meta_op_target_rc", strconv.Itoa(int(a.Expect)))
	}
	for _, pair := range a.Params {
		if isAttributeName(pair.Name) {
			g.text = cib.AppendAttribute(g.text, pair.Name, pair.Value)
		}
	}
	g.add("/>\n")
}

// isAttributeName reports whether XML allows a name. A graph leaves out the others.
func isAttributeName(name string) bool {
	for i, c := range []byte(name) {
		letter := c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z'
		mayFollow := c == '-' || c == '.' || '0' <= c && c <= '9'
		if !letter && (i == 0 || !mayFollow) {
			return false
		}
	}
	return name != ""
}
