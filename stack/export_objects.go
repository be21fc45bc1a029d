package stack

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"systole/cib"
)

// writeObject declares an element, given in its normal form, and before it the resources inside it.
func (x *exporter) writeObject(e *cib.Element) {
	for child := range e.Elements() {
		if child.IsResource() {
			x.writeObject(child)
		}
	}
	x.owner = e.ID()
	properties := newMap()
	kind := x.describe(e, properties)
	x.putSets(properties, e)
	x.putOperations(properties, e)
	x.putAttributes(properties, e, "description")
	x.declare(e.ID(), kind, properties)
	x.declared[e.ID()] = true
}

// describe writes the properties that are particular to an element's type, and returns that type.
func (x *exporter) describe(e *cib.Element, properties *yaml.Node) (kind string) {
	switch e.Name {
	case "primitive", "template":
		return x.describePrimitive(e, properties)
	case "group":
		put(properties, "members", x.references(e, "primitive"))
		return "Group"
	case "clone", "master":
		x.putInner(properties, e)
		return "Clone"
	case "bundle":
		x.describeBundle(e, properties)
		return "Bundle"
	case "fencing-level":
		x.putAttributes(properties, e, "level=index", "target", "target-pattern", "target-attribute", "target-value")
		devices := newList()
		for device := range strings.SplitSeq(e.Get("devices"), ",") {
			add(devices, x.reference(device))
		}
		put(properties, "devices", inOneLineIfShort(devices))
		return "FenceLevel"
	case "tag":
		put(properties, "resources", x.references(e, "obj_ref"))
		return "Tag"
	case "alert":
		x.describeAlert(e, properties)
		return "Alert"
	}
	return x.describeConstraint(e, properties)
}

func (x *exporter) describePrimitive(e *cib.Element, properties *yaml.Node) (kind string) {
	agent := cib.Agent{Class: e.Get("class"), Provider: e.Get("provider"), Type: e.Get("type")}
	switch {
	case e.Get("template") != "":
		put(properties, "template", x.reference(e.Get("template")))
	case e.Name == "primitive" && agent.Class == "stonith":
		put(properties, "agent", quotedIfNeeded(agent.Type))
		return "FenceDevice"
	default:
		put(properties, "agent", quotedIfNeeded(agent.String()))
	}
	if e.Name == "template" {
		return "Template"
	}
	return "Primitive"
}

func (x *exporter) putOperations(properties *yaml.Node, e *cib.Element) {
	operations := newList()
	for op := range e.Child("operations").Named("op") {
		item := newMap()
		x.putAttributes(item, op, append([]string{"name"}, operationAttributes()...)...)
		if op.Get("name") == string(cib.TaskMonitor) && op.Get("interval") == "" {
			put(item, "interval", scalar("0"))
		}
		x.putSets(item, op)
		add(operations, inOneLineIfShort(item))
	}
	put(properties, "operations", operations)
	if e.Name == "primitive" && e.Get("template") == "" {
		put(properties, "default_operations", scalar("false"))
	}
}

func (x *exporter) putInner(properties *yaml.Node, e *cib.Element) {
	if at := slices.IndexFunc(e.Children, (*cib.Element).IsResource); at >= 0 {
		put(properties, "resource", x.reference(e.Children[at].ID()))
	}
}

func (x *exporter) describeBundle(e *cib.Element, properties *yaml.Node) {
	runtime := e.Child("docker")
	if runtime == nil {
		runtime = e.Child("podman")
		put(properties, "container_backend", scalar("podman"))
	}
	x.putAttributes(properties, runtime, "image", "promoted-max", "run-command", "options")
	options := x.attributes(runtime, "network", "replicas-per-host")
	if runtime.Get("replicas") == "0" { // which the property of that name refuses
		x.putAttributes(options, runtime, "replicas")
	} else {
		x.putAttributes(properties, runtime, "replicas")
	}
	put(properties, "container_options", options)
	network, ports := newMap(), newList()
	x.putAttributes(network, e.Child("network"), "control-port", "ip-range-start", "host-interface", "host-netmask", "add-host")
	for port := range e.Child("network").Named("port-mapping") {
		add(ports, x.attributes(port, "port", "internal-port", "range"))
	}
	put(network, "port_maps", ports)
	put(properties, "network", inOneLineIfShort(network))
	storage := newMap()
	for mount := range e.Child("storage").Named("storage-mapping") {
		put(storage, mount.ID(), x.attributes(mount, "source-dir", "source-dir-root", "target-dir", "options"))
	}
	put(properties, "storage_maps", storage)
	x.putInner(properties, e)
}

func (x *exporter) describeConstraint(e *cib.Element, properties *yaml.Node) (kind string) {
	for _, side := range [][2]string{{"resource", "rsc"}, {"with", "with-rsc"}, {"first", "first"}, {"then", "then"}} {
		if id := e.Get(side[1]); id != "" {
			put(properties, side[0], x.reference(id))
		}
	}
	sets := newList()
	for set := range e.Named("resource_set") {
		item := newMap()
		put(item, "resources", x.references(set, "resource_ref"))
		x.putAttributes(item, set, append(resourceSetAttributes(), "score")...)
		add(sets, item)
	}
	put(properties, "sets", sets)
	x.putAttributes(properties, e, "resource_pattern=rsc-pattern", "ticket", "node", "score",
		"role", "role=rsc-role", "with_role=with-rsc-role", "first-action", "then-action", "kind", "symmetrical",
		"require-all", "node-attribute", "influence", "loss-policy", "resource-discovery")
	if rule := e.Child("rule"); rule != nil {
		put(properties, "rule", quotedIfNeeded(cib.RuleText(rule)))
		x.putAttributes(properties, rule, "score", "score-attribute", "role")
	}
	return map[string]string{"rsc_location": "Location", "rsc_colocation": "Colocation",
		"rsc_order": "Order", "rsc_ticket": "Ticket"}[e.Name]
}

func (x *exporter) describeAlert(e *cib.Element, properties *yaml.Node) {
	x.putAttributes(properties, e, "path")
	kinds, attributes, recipients := newList(), newList(), newList()
	for selection := range e.Child("select").Elements() {
		add(kinds, scalar(strings.TrimPrefix(selection.Name, "select_")))
		for attribute := range selection.Named("attribute") {
			add(attributes, quotedIfNeeded(attribute.Get("name")))
		}
	}
	for recipient := range e.Named("recipient") {
		item := newMap()
		put(item, "value", x.text("recipient", recipient.Get("value")))
		x.putAttributes(item, recipient, "description")
		x.putSets(item, recipient)
		add(recipients, inOneLineIfShort(item))
	}
	put(properties, "select", inOneLine(kinds))
	put(properties, "attributes", inOneLineIfShort(attributes))
	put(properties, "recipients", recipients)
}

// putSets writes an element's parameters, meta attributes and utilization: as a map, or as a list if rules decide.
func (x *exporter) putSets(properties *yaml.Node, e *cib.Element) {
	for _, property := range setProperties() {
		sets := slices.Collect(e.Sets(property.kind))
		if len(sets) == 1 && sets[0].Child("rule") == nil && sets[0].Get("score") == "" {
			put(properties, property.key, x.pairs(pairsOf(sets[0])))
			continue
		}
		list := newList()
		for _, set := range sets {
			add(list, x.set(set))
		}
		put(properties, property.key, list)
	}
}

func (x *exporter) set(set *cib.Element) *yaml.Node {
	item := newMap()
	if rule := set.Child("rule"); rule != nil {
		put(item, "rule", quotedIfNeeded(cib.RuleText(rule)))
	}
	x.putAttributes(item, set, "score")
	put(item, "values", x.pairs(pairsOf(set)))
	return item
}

// putAttributes writes those of the named attributes that an element has. Each is ATTRIBUTE, or PROPERTY=ATTRIBUTE.
func (x *exporter) putAttributes(properties *yaml.Node, e *cib.Element, names ...string) {
	for _, name := range names {
		key, attribute, renamed := strings.Cut(name, "=")
		if !renamed {
			key, attribute = strings.ReplaceAll(name, "-", "_"), name
		}
		if value := e.Get(attribute); value != "" {
			put(properties, key, x.text(key, value))
		}
	}
}

func (x *exporter) attributes(e *cib.Element, names ...string) *yaml.Node {
	m := newMap()
	x.putAttributes(m, e, names...)
	return inOneLineIfShort(m)
}

// reference names a resource: by get_resource if the template has declared it, and else by its id.
func (x *exporter) reference(id string) *yaml.Node {
	if x.declared[id] {
		return call("get_resource", id)
	}
	return quotedIfNeeded(id)
}

// references lists the resources that an element's children of one name stand for.
func (x *exporter) references(e *cib.Element, name string) *yaml.Node {
	list := newList()
	for child := range e.Named(name) {
		add(list, x.reference(child.ID()))
	}
	return inOneLineIfShort(list)
}
