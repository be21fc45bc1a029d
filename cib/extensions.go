package cib

import (
	"slices"
	"strings"
)

// Extensions lists what a configuration says in ways that Systole reads but Pacemaker's schema refuses. They matter
// only to someone who means to hand the configuration to Pacemaker, or to a client that checks it. Each is an [*Error].
func Extensions(root *Element) (found []error) {
	for e, parent := range root.Child("configuration").Walk() {
		if why := extension(e, parent); why != "" {
			found = append(found, e.Errorf("Pacemaker's schema does not allow %s", why))
		}
	}
	return found
}

func extension(e, parent *Element) string {
	has := func(name string) bool {
		_, present := e.Lookup(name)
		return present
	}
	switch {
	case e.SetKind() == Utilization && parent.IsResource() && parent.Name != "primitive":
		return "utilization in a " + parent.Name
	case parent.Name == "constraints" && has("description"):
		return "a description on a constraint"
	case e.Name == "rsc_order" && has("score") && has("kind"):
		return "both kind and score"
	case e.Name == "date_expression" && !has("operation"):
		return "a date expression without an operation"
	case e.Name == "fencing-level" && e.Get("devices") == "":
		return "a level without devices"
	case e.Name == "acl_group" && !isID(e.ID()):
		return "this id"
	case e.Name == "port-mapping" && has("range") && (e.Get("range") == "" || strings.Trim(e.Get("range"), digits+"-") != ""):
		return "a range other than FIRST-LAST"
	}
	return looseSpelling(e)
}

// looseSpelling finds a boolean or a role that is spelled in a way that only Systole reads.
func looseSpelling(e *Element) string {
	exact := map[string][]string{
		"boolean": {"true", "false", "1", "0"},
		"role":    {"Started", "Stopped", "Promoted", "Unpromoted", "Master", "Slave"},
	}
	s := shapes()[e.Name]
	if s == nil {
		return ""
	}
	for _, attribute := range s.attributes {
		value, present := e.Lookup(attribute.name)
		choices := exact[attribute.kind]
		if present && choices != nil && !attribute.freeText && !slices.Contains(choices, value) {
			return attribute.name + `="` + value + `"; write one of ` + strings.Join(choices, ", ")
		}
	}
	return ""
}
