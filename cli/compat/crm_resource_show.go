package compat

import (
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/internal/phrase"
	"systole/ops"
)

func (v *resourceCall) resourceReport() *monitor.Report {
	return &monitor.Report{
		State: v.seen, Status: v.state.Status, Dialect: v.dialect(), Sections: monitor.Resources, Inactive: true, Placeless: true,
	}
}

func (v *resourceCall) list(string) error {
	if len(v.seen.Resources) == 0 {
		v.printf("NO resources configured\n")
		return nil
	}
	v.printf("%s", v.resourceReport().Outline().Text())
	v.emit(v.resourceReport().XML()...)
	return nil
}

func (v *resourceCall) listIDs(string) error {
	var ids []string
	for _, top := range v.seen.Resources {
		for _, primitive := range top.Primitives() {
			ids = append(ids, primitive.ID)
		}
	}
	if len(ids) == 0 {
		v.printf("NO resources configured\n")
		return exitNoSuch
	}
	v.printList(phrase.Either(v.dialect().Pacemaker2, "Resource Names", "resource names"), "resource", ids)
	return nil
}

// currentOperations returns the operations since a resource last started, or none of those up to its last stop.
func currentOperations(operations []*cib.Operation) []*cib.Operation {
	for i, op := range slices.Backward(operations) {
		switch {
		case op.Task == cib.TaskStart || op.Task == cib.TaskMigrateFrom:
			return operations[i:]
		case op.Task == cib.TaskStop && op.Code == cib.ExitOK:
			return operations[i+1:]
		}
	}
	return operations
}

// listsOperationsOn reports whether a node's operations are listed. They are not if
// --node names another node, or if the node is offline and fencing is disabled.
func (v *resourceCall) listsOperationsOn(name string) bool {
	node := v.seen.Node(name)
	if node == nil || v.node != "" && node.Name != v.node {
		return false
	}
	return node.Online || v.seen.Options.Fencing
}

func (v *resourceCall) listOperations(string) error {
	list := cib.NewElement("operations")
	for _, node := range v.state.Status.Nodes {
		if !v.listsOperationsOn(node.Name) {
			continue
		}
		for i := range node.Resources {
			if history := &node.Resources[i]; v.id == "" || history.ID == v.id {
				v.listHistory(list, node.Name, history)
			}
		}
	}
	v.emit(list)
	return nil
}

func (v *resourceCall) listHistory(list *cib.Element, node string, history *cib.History) {
	resource := v.seen.Resource(history.ID)
	if resource == nil {
		return
	}
	operations, subject := monitor.Operated(history, true), v.resourceReport().PrimitiveLine(resource)
	if v.verb == "list-operations" {
		operations = currentOperations(operations)
	}
	for _, op := range operations {
		key, changed := cib.OperationKey(history.ID, op.Task, op.Interval), monitor.Clock(op.Changed)
		outcome, took := v.dialect().Outcome(op.Outcome), strconv.FormatInt(op.Took.Milliseconds(), 10)
		v.printf("%s: %s (node=%s, call=%d, rc=%d, last-rc-change='%s', exec=%sms): %s\n",
			subject, key, node, op.Call, int(op.Code), changed, took, outcome)
		list.Add("operation", "op", key, "node", node, "call", strconv.Itoa(op.Call), "rc", strconv.Itoa(int(op.Code)),
			"status", outcome, "rsc", history.ID, "agent", operationAgent(history.Agent), "last-rc-change", changed,
			"exec-time", took)
	}
}

// operationAgent spells an agent as the list of operations does, which keeps the colon of a missing provider.
func operationAgent(agent cib.Agent) string {
	return agent.Class + ":" + agent.Provider + ":" + agent.Type
}

func (v *resourceCall) locate(string) error {
	list := cib.NewElement("nodes", "resource", v.id)
	instances := v.instances
	switch resource := v.resource(); resource.Kind {
	case cib.KindClone:
		instances = resource.Children
	case cib.KindBundle:
		instances = nil
		for _, replica := range resource.Replicas {
			instances = append(instances, replica.Container)
		}
		for _, replica := range resource.Replicas {
			if replica.Inner != nil {
				instances = append(instances, replica.Inner)
			}
		}
	default:
	}
	for _, instance := range slices.Backward(instances) {
		for _, node := range slices.Backward(instance.Nodes) {
			promoted := instance.Role == cib.RolePromoted
			line := "resource " + v.id + " is running on: " + node + phrase.Either(promoted, " Promoted", "")
			v.printf("%s\n", phrase.Either(v.has("quiet"), node, line))
			list.Add("node").SetNonEmpty("state", phrase.Either(promoted, "promoted", "")).Text = node
		}
	}
	if len(list.Children) == 0 && !v.has("quiet") && !v.xml() {
		v.warnf("resource %s is NOT running", v.id)
	}
	v.emit(list)
	return nil
}

func (v *resourceCall) why(string) error {
	resources := v.seen.Resources
	switch {
	case v.id != "":
		resources = v.instances[:1]
	case v.node != "":
		resources = v.seen.Node(v.node).Running
	}
	list := cib.NewElement("reason")
	for _, resource := range resources {
		runs := len(resource.Nodes) > 0 && (v.node == "" || slices.Contains(resource.Nodes, v.node))
		v.printf("Resource %s is %srunning%s\n", resource.ID, phrase.Either(runs, "", "not "),
			phrase.Labelled(" on host ", v.node))
		e := list
		switch {
		case v.id == "":
			e = list.Ensure("resources").Add("resource", "id", resource.ID, "running", strconv.FormatBool(runs)).
				SetNonEmpty("host", v.node)
		case v.node == "":
			e.Set("running", strconv.FormatBool(runs))
		case runs:
			e.Set("running_on", v.node)
		}
		top := ops.Top(resource)
		restraints := ops.RestraintsOn(v.seen, top, v.node)
		e.Append(checkElement(top.ID, restraints))
		if !runs || restraints != (ops.Restraints{}) {
			v.explain(resource.ID)
		}
	}
	v.emit(list)
	return nil
}

// explain writes Systole's own account of why a resource is not running.
func (v *resourceCall) explain(id string) {
	if v.xml() {
		return
	}
	explanation, _ := v.now.Explain(id) // What is no longer configured has none.
	for _, line := range explanation.Lines {
		v.printf("  %s\n", line)
	}
}

// checkElement lists the restraints on a top-level resource.
func checkElement(id string, r ops.Restraints) *cib.Element {
	return cib.NewElement("check", "id", id).
		SetNonEmpty("remain_stopped", phrase.Either(r.Disabled, "true", "")).
		SetNonEmpty("promotable", phrase.Either(r.NeverPromoted, "false", "")).
		SetNonEmpty("unmanaged", phrase.Either(r.Unmanaged, "true", "")).
		SetNonEmpty("locked-to", r.LockedTo).
		SetNonEmpty("unhealthy", phrase.Either(r.Unhealthy, "true", ""))
}

func (v *resourceCall) element() (*cib.Element, error) {
	e, _, err := ops.FindResource(v.state.Root, v.resource().Config.ID)
	return e, err
}

// withTemplate returns a primitive with what its template gives.
func withTemplate(root, primitive *cib.Element) *cib.Element {
	for template := range ops.Section(root, "resources").Named("template") {
		if template.ID() == primitive.Get("template") {
			merged := template.Clone().Set("id", primitive.ID())
			merged.Name, merged.Children = primitive.Name, slices.Concat(merged.Children, primitive.Children)
			return merged
		}
	}
	return primitive
}

func (v *resourceCall) showXML(string) error {
	e, err := v.element()
	if err != nil {
		return err
	}
	if v.verb == "query-xml" {
		e = withTemplate(v.state.Root, e)
	}
	report := v.resourceReport()
	report.Placeless = false
	v.printf("%sResource XML:\n", report.Inside(v.resource()).Nested(0))
	v.printXML(e)
	config := cib.NewElement("resource_config").Append(report.ResourceElement(v.resource()))
	config.Add("xml").Text = string(e.XML())
	v.emit(config)
	return nil
}

func (v *resourceCall) showParameter(name string) error {
	resource := v.resource()
	pairs := resource.Meta
	switch kind := v.setKind(); {
	case v.usesElement():
		e, err := v.element()
		if err != nil {
			return err
		}
		pairs = nil
		for _, attr := range withTemplate(v.state.Root, e).Attrs {
			pairs = append(pairs, cib.Pair(attr))
		}
	case kind == cib.Utilization:
		pairs = v.seen.Utilization(resource)
	case kind == cib.InstanceAttributes:
		pairs = v.seen.Params(resource, strings.Join(resource.Nodes, " "))
	}
	if value, set := pairs.Lookup(name); set {
		v.printList("attributes", name, []string{value})
	} else {
		v.warnf("Attribute '%s' not found for '%s'", name, resource.ID)
	}
	return nil
}

func (v *resourceCall) showProperty(name string) error {
	e, err := v.element()
	if value, set := withTemplate(v.state.Root, e).Lookup(name); set {
		v.printList("properties", name, []string{value})
	}
	return err
}

// namedValues reads words of the form NAME=VALUE.
func namedValues(words []string) (pairs cib.Pairs, err error) {
	for _, word := range words {
		name, value, found := strings.Cut(word, "=")
		if !found || name == "" {
			return nil, usagef("%q is not of the form NAME=VALUE", word)
		}
		pairs = cib.Pairs{{Name: name, Value: value}}.Fill(pairs)
	}
	slices.Reverse(pairs)
	return pairs, nil
}
