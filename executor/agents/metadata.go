package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
)

// Metadata is what an agent says of itself.
type Metadata struct {
	Agent                cib.Agent
	Summary, Description string
	// Modern is true if the agent follows OCF 1.1 or later.
	Modern     bool
	Parameters []Parameter
	Actions    []Action
	// XML is the document that the rest was read from.
	XML string
}

// Parameter is one of an agent's parameters.
type Parameter struct {
	Name                 string
	Summary, Description string
	// Type is string, integer, boolean, select, or a word of the agent's own.
	Type, Default string
	// Choices are the values of a select.
	Choices                               []string
	Required, Unique, Reloadable, Private bool
	Deprecated                            bool
	// Obsoletes names an older parameter that may stand in for this one.
	Obsoletes string
	// Usage is a fence agent's option for it, such as "-n, --plug=[id]".
	Usage string
}

// Action is an action that an agent advertises, with its suggested settings.
type Action struct {
	Name                           string
	Timeout, Interval, Role, Depth string
	// Automatic and OnTarget are said of a fence agent's "on": that every node
	// needs it before it runs resources, and that the node must run it itself.
	Automatic, OnTarget bool
}

// Parameter returns the parameter with a name, or nil.
func (m *Metadata) Parameter(name string) *Parameter {
	if i := slices.IndexFunc(m.Parameters, func(p Parameter) bool { return p.Name == name }); i >= 0 {
		return &m.Parameters[i]
	}
	return nil
}

// Action returns the first action with a name, and whether there is one.
func (m *Metadata) Action(name string) (Action, bool) {
	if i := slices.IndexFunc(m.Actions, func(a Action) bool { return a.Name == name }); i >= 0 {
		return m.Actions[i], true
	}
	return Action{}, false
}

// Supports reports whether the agent advertises an action.
func (m *Metadata) Supports(action string) bool {
	_, ok := m.Action(action)
	return ok
}

// ParseMetadata reads an agent's <resource-agent> document.
func ParseMetadata(agent cib.Agent, text string) (*Metadata, error) {
	root, err := cib.ParseString(strings.ToValidUTF8(text, "?"))
	if err != nil {
		return nil, fmt.Errorf("the metadata of %s is not XML: %w", agent, err)
	}
	if root.Name != "resource-agent" {
		return nil, fmt.Errorf("the metadata of %s is a <%s>, not a <resource-agent>", agent, root.Name)
	}
	m := &Metadata{
		Modern: prose(root, "version") >= "1.1",
		Agent:  agent, XML: text,
		Summary: cmp.Or(prose(root, "shortdesc"), root.Get("shortdesc")), Description: prose(root, "longdesc"),
	}
	for e := range root.Child("parameters").Named("parameter") {
		m.Parameters = append(m.Parameters, readParameter(e))
	}
	for e := range root.Child("actions").Named("action") {
		m.Actions = append(m.Actions, Action{
			Name: e.Get("name"), Timeout: e.Get("timeout"), Interval: e.Get("interval"), Role: e.Get("role"), Depth: e.Get("depth"),
			Automatic: flag(e, "automatic") || flag(e, "required"), OnTarget: flag(e, "on_target"),
		})
	}
	return m, nil
}

func readParameter(e *cib.Element) Parameter {
	content := e.Child("content")
	p := Parameter{
		Name: e.Get("name"), Summary: prose(e, "shortdesc"), Description: prose(e, "longdesc"),
		Type: content.Get("type"), Default: content.Get("default"), Obsoletes: e.Get("obsoletes"),
		Required: flag(e, "required"), Unique: flag(e, "unique") || e.Get("unique-group") != "",
		Reloadable: flag(e, "reloadable"), Private: flag(e, "private"),
		Deprecated: flag(e, "deprecated") || e.Child("deprecated") != nil, Usage: e.Child("getopt").Get("mixed"),
	}
	for option := range content.Named("option") {
		p.Choices = append(p.Choices, option.Get("value"))
	}
	return p
}

func flag(e *cib.Element, name string) bool { return e.Get(name) == "1" || e.Get(name) == "true" }

func prose(e *cib.Element, name string) string {
	if child := e.Child(name); child != nil {
		return strings.TrimSpace(child.Text)
	}
	return ""
}
