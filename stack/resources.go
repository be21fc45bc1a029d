package stack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"systole/cib"
	"systole/stack/value"
)

func primitiveType(d *declaration) string { return d.add("resources", d.primitive(d.id())) }

func (d *declaration) primitive(id string) *cib.Element {
	d.Require("agent")
	var agent cib.Agent
	switch words := strings.Split(d.Text("agent"), ":"); {
	case len(words) == 3 && words[0] == "ocf" && !slices.Contains(words, ""):
		agent = cib.Agent{Class: "ocf", Provider: words[1], Type: words[2]}
	case len(words) >= 2 && slices.Contains([]string{"systemd", "service", "lsb"}, words[0]) && words[1] != "":
		agent = cib.Agent{Class: words[0], Type: strings.Join(words[1:], ":")}
	default:
		d.Fail("agent", "an agent is ocf:PROVIDER:TYPE, systemd:UNIT, service:NAME or lsb:NAME")
	}
	return d.buildPrimitive(id, agent, d.pairs("params"), "10s")
}

// buildPrimitive reads what all primitives share. A resource that nobody monitors is never
// recovered, so one without a monitor gets one.
func (d *declaration) buildPrimitive(id string, agent cib.Agent, params cib.Pairs, monitorInterval string) *cib.Element {
	spec := cib.PrimitiveSpec{ID: id, Description: d.Text("description"), Agent: agent, Params: params,
		Meta: d.pairs("meta"), Utilization: d.pairs("utilization")}
	monitored := false
	for _, f := range d.Maps("operations") {
		f.Require("name")
		op := cib.OperationSpec{Task: cib.Task(f.Text("name")), Options: d.reading(f).attributes("interval", "timeout", "role", "on-fail",
			"enabled", "start-delay", "interval-origin", "record-pending", "description", "OCF_CHECK_LEVEL")}
		if op.Task == cib.TaskMonitor {
			monitored = true
			op.Options = with(op.Options, "interval", cmp.Or(op.Options.Get("interval"), monitorInterval))
		}
		spec.Operations = append(spec.Operations, op)
	}
	e := d.builder.Primitive(spec)
	if !monitored {
		e.Ensure("operations").Append(d.builder.Operation(id, monitor(monitorInterval, "")))
		d.defaultMonitors[e] = true
	}
	return e
}

func monitor(interval, role string) cib.OperationSpec {
	return cib.OperationSpec{Task: cib.TaskMonitor, Options: with(with(nil, "interval", interval), "role", role)}
}

// monitorPromoted completes the default monitors of what can be promoted, since each role needs its own.
func (d *declaration) monitorPromoted(e *cib.Element) {
	for _, part := range parts(e) {
		if d.defaultMonitors[part] {
			part.Child("operations").Append(d.builder.Operation(part.ID(), monitor("9s", "Promoted")))
		}
	}
}

func fenceDeviceType(d *declaration) string {
	d.Require("agent")
	agent := cib.Agent{Class: "stonith", Type: strings.TrimPrefix(d.Text("agent"), "stonith:")}
	params := with(d.pairs("params"), "pcmk_host_list", strings.Join(d.Texts("hosts"), " "))
	return d.add("resources", d.buildPrimitive(d.id(), agent, params, "60s"))
}

func remoteNodeType(d *declaration) string {
	agent := cib.Agent{Class: "ocf", Provider: "pacemaker", Type: "remote"}
	// Without an interval, a remote that was fenced stays out until an admin cleans up.
	params := with(d.attributes("server", "port"), "reconnect_interval", cmp.Or(d.Text("reconnect_interval"), "10s"))
	return d.add("resources", d.buildPrimitive(d.id(), agent, params, "30s"))
}

// takeIn moves another resource of the stack, of one of the given kinds, into the one being declared.
func (d *declaration) takeIn(key, id string, kinds ...string) *cib.Element {
	i := slices.IndexFunc(d.Objects, func(o Object) bool { return o.ID() == id })
	if i < 0 || !slices.Contains(kinds, d.Objects[i].Definition.Name) {
		d.Fail(key, "%s must be a %s of this stack that is in no other resource; refer to it with get_resource", id, strings.Join(kinds, " or "))
		return cib.NewElement("primitive")
	}
	o := d.Objects[i]
	d.Objects = slices.Delete(d.Objects, i, i+1)
	maps.Copy(d.policies, o.Policies)
	return o.Definition.Element
}

// inner reads the resource inside a clone or a bundle: a reference, or a primitive's properties.
func (d *declaration) inner(kinds ...string) *cib.Element {
	if _, inline := d.Value("resource").(*value.Map); !inline {
		return d.takeIn("resource", d.Text("resource"), kinds...)
	}
	own := d.reading(d.Map("resource"))
	own.Require("name")
	return own.primitive(own.id())
}

func groupType(d *declaration) string {
	var members []*cib.Element
	for _, id := range d.Texts("members") {
		members = append(members, d.takeIn("members", id, "primitive"))
	}
	if len(members) == 0 {
		d.Fail("members", "a group needs at least one member")
	}
	return d.add("resources", d.builder.Group(d.id(), d.pairs("meta"), members...).SetNonEmpty("description", d.Text("description")))
}

func cloneType(d *declaration) string {
	d.Require("resource")
	child, meta := d.inner("primitive", "group"), d.pairs("meta")
	if d.Bool("promotable", false) {
		meta = with(meta, "promotable", "true")
	}
	if cib.BoolOr(meta.Get("promotable"), false) {
		d.monitorPromoted(child)
	}
	return d.add("resources", d.builder.Clone(d.id(), meta, child).SetNonEmpty("description", d.Text("description")))
}
