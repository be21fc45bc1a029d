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

// templateType is a resource template: an agent, with parameters and operations that several primitives share.
func templateType(d *declaration) string {
	d.Require("agent")
	e := d.withOperations(d.id(), d.agent("systemd", "service", "lsb", "stonith"), d.plainPairs("params"), "10s")
	e.Name = "template"
	return d.add("resources", e)
}

func (d *declaration) primitive(id string) *cib.Element {
	if !d.Has("template") {
		d.Require("agent")
		return d.buildPrimitive(id, d.agent("systemd", "service", "lsb"), d.plainPairs("params"), "10s")
	}
	// Default operations would override those of the template, so the primitive gets none.
	d.exactlyOne("agent", "template")
	return d.withOperations(id, cib.Agent{}, d.plainPairs("params"), "10s").Set("template", d.Text("template"))
}

// agent reads an OCF agent, or one of the other classes that are given.
func (d *declaration) agent(classes ...string) cib.Agent {
	switch words := strings.Split(d.Text("agent"), ":"); {
	case len(words) == 3 && words[0] == "ocf" && !slices.Contains(words, ""):
		return cib.Agent{Class: "ocf", Provider: words[1], Type: words[2]}
	case len(words) >= 2 && slices.Contains(classes, words[0]) && words[1] != "":
		return cib.Agent{Class: words[0], Type: strings.Join(words[1:], ":")}
	}
	d.Fail("agent", "an agent is ocf:PROVIDER:TYPE, systemd:UNIT, service:NAME or lsb:NAME")
	return cib.Agent{}
}

// operationAttributes are those of an <op> that a template can give, beside its name.
func operationAttributes() []string {
	return []string{
		"interval", "timeout", "role", "on-fail", "enabled", "start-delay", "interval-origin", "record-pending", "description",
	}
}

// withOperations reads what all primitives and resource templates share.
func (d *declaration) withOperations(id string, agent cib.Agent, params cib.Pairs, monitorInterval string) *cib.Element {
	e := d.builder.Primitive(cib.PrimitiveSpec{
		ID: id, Agent: agent, Params: params, Meta: d.plainPairs("meta"), Utilization: d.plainPairs("utilization"),
	})
	for _, f := range d.Maps("operations") {
		f.Require("name")
		op := d.reading(f)
		spec := cib.OperationSpec{
			Task: cib.Task(f.Text("name")), Options: op.attributes(append(operationAttributes(), "OCF_CHECK_LEVEL")...),
		}
		if spec.Task == cib.TaskMonitor {
			spec.Options = with(spec.Options, "interval", cmp.Or(spec.Options.Get("interval"), monitorInterval))
		}
		if op.Has("OCF_CHECK_LEVEL") && op.Has("params") {
			op.Fail("OCF_CHECK_LEVEL", "with params, give this among them")
		}
		e.Ensure("operations").Append(op.addSets(d.builder.Operation(id, spec), "params", "meta"))
	}
	return d.describe(e)
}

// buildPrimitive builds a primitive with its default operations. One without a
// monitor gets one, since its failure would otherwise go unnoticed.
func (d *declaration) buildPrimitive(id string, agent cib.Agent, params cib.Pairs, monitorInterval string) *cib.Element {
	e := d.withOperations(id, agent, params, monitorInterval)
	if !d.Bool("default_operations", true) {
		return e
	}
	d.openToDefaults = append(d.openToDefaults, e)
	operations := e.Ensure("operations")
	isMonitor := func(op *cib.Element) bool { return op.Get("name") == string(cib.TaskMonitor) }
	if !slices.ContainsFunc(operations.Children, isMonitor) {
		operations.Append(d.builder.Operation(id, monitor(monitorInterval, "")))
		d.defaultMonitors[e] = true
	}
	return e
}

func monitor(interval, role string) cib.OperationSpec {
	return cib.OperationSpec{Task: cib.TaskMonitor, Options: with(with(nil, "interval", interval), "role", role)}
}

// monitorPromoted adds a default monitor for the promoted role, since each role needs its own.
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
	params := with(d.plainPairs("params"), "pcmk_host_list", strings.Join(d.Texts("hosts"), " "))
	return d.add("resources", d.buildPrimitive(d.id(), agent, params, "60s"))
}

func remoteNodeType(d *declaration) string {
	agent := cib.Agent{Class: "ocf", Provider: "pacemaker", Type: "remote"}
	// Without an interval, a remote that was fenced stays out until an admin cleans up.
	params := with(d.attributes("server", "port"), "reconnect_interval", cmp.Or(d.Text("reconnect_interval"), "10s"))
	if d.Has("params") {
		d.Fail("params", "a remote node has the properties server, port and reconnect_interval instead")
	}
	return d.add("resources", d.buildPrimitive(d.id(), agent, params, "30s"))
}

// takeIn moves another resource of the stack, of one of the given kinds, into the one being declared.
func (d *declaration) takeIn(key, id string, kinds ...string) *cib.Element {
	i := slices.IndexFunc(d.Objects, func(o Object) bool { return o.ID() == id })
	if i < 0 || !slices.Contains(kinds, d.Objects[i].Definition.Name) {
		d.Fail(key, "%s must be a %s of this stack that is in no other resource; refer to it with get_resource",
			id, strings.Join(kinds, " or "))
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
	return d.add("resources", d.describe(d.builder.Group(d.id(), d.plainPairs("meta"), members...)))
}

func cloneType(d *declaration) string {
	d.Require("resource")
	child, meta := d.inner("primitive", "group"), d.plainPairs("meta")
	if d.Bool("promotable", false) {
		meta = with(meta, "promotable", "true")
	}
	if cib.BoolOr(meta.Get("promotable"), false) {
		d.monitorPromoted(child)
	}
	return d.add("resources", d.describe(d.builder.Clone(d.id(), meta, child)))
}
