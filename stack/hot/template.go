package hot

import (
	"slices"

	"systole/stack/value"
)

// template is a parsed file. All checks that need no parameter's value have been made.
type template struct {
	at         *place
	version    *version
	sections   *value.Map
	parameters []*parameter
	// The sections of these names.
	conditions, resources, outputs *value.Map
	// files and nested hold what get_file and type name, by the reference as it is written.
	files  map[string]string
	nested map[string]*template
}

func newTemplate(sections *value.Map, at *place) (*template, error) {
	const versionKey = "heat_template_version"
	byName, names := versions()
	t := &template{at: at, sections: sections, files: map[string]string{}, nested: map[string]*template{}}
	if !sections.Has(versionKey) {
		return nil, at.errorf("%s is missing; the newest is 2021-04-16", versionKey)
	}
	t.version = byName[value.Text(sections.Get(versionKey))]
	if t.version == nil {
		return nil, at.key(sections, versionKey).errorf("unknown version; the versions are %s", names)
	}
	known := []string{versionKey, "description", "parameter_groups", "parameters", "resources", "outputs"}
	if _, err := mapAt(at, sections, t.version.with(known, conditionSection, "conditions")...); err != nil {
		return nil, err
	}
	for _, read := range []func() error{t.readParameters, t.checkGroups, t.readConditions, t.readResources, t.readOutputs} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *template) place(section string) *place { return t.at.key(t.sections, section) }

// section gives a section that is a map or empty, and checks each entry.
func (t *template) section(name string, check func(value.Entry, *place) error) (*value.Map, error) {
	if !value.Truthy(t.sections.Get(name)) {
		return nil, nil
	}
	at := t.place(name)
	m, err := mapAt(at, t.sections.Get(name))
	for i := 0; i < m.Len() && err == nil; i++ {
		err = check(m.Entries()[i], at.entry(m.Entries()[i]))
	}
	return m, err
}

func (t *template) parameter(name string) *parameter {
	if i := slices.IndexFunc(t.parameters, func(p *parameter) bool { return p.name == name }); i >= 0 {
		return t.parameters[i]
	}
	return nil
}

func (t *template) readParameters() error {
	_, err := t.section("parameters", func(e value.Entry, at *place) error {
		p, err := newParameter(e, at, t.version)
		t.parameters = append(t.parameters, p)
		return err
	})
	return err
}

func (t *template) checkGroups() error {
	if !value.Truthy(t.sections.Get("parameter_groups")) {
		return nil
	}
	at := t.place("parameter_groups")
	groups, ok := t.sections.Get("parameter_groups").(value.List)
	if !ok {
		return at.errorf("this must be a list")
	}
	grouped := map[string]bool{}
	for i, item := range groups {
		group, err := mapAt(at.index(i), item)
		if err != nil {
			return err
		}
		at := at.index(i).key(group, "parameters")
		members, ok := group.Get("parameters").(value.List)
		if !ok {
			return at.errorf("a group needs a list of parameters")
		}
		for _, member := range members {
			name := value.Text(member)
			if t.parameter(name) == nil {
				return at.errorf("there is no parameter %s", name)
			}
			if grouped[name] {
				return at.errorf("parameter %s is already in a group", name)
			}
			grouped[name] = true
		}
	}
	return nil
}

func (t *template) readConditions() (err error) {
	if t.sections.Has("conditions") {
		t.conditions, err = mapAt(t.place("conditions"), t.sections.Get("conditions"))
	}
	return err
}

func (t *template) readResources() (err error) {
	known := t.version.with([]string{"type", "description", "properties",
		"metadata", "depends_on", "update_policy", "deletion_policy"},
		conditionSection, "condition", "external_id")
	t.resources, err = t.section("resources", func(e value.Entry, at *place) error {
		m, err := mapAt(at, e.Value, known...)
		switch {
		case err != nil:
			return err
		case !m.Has("type"):
			return at.errorf("a resource needs a type")
		case slices.Contains([]byte(e.Name()), '/'):
			return at.errorf("a resource's name cannot hold a slash")
		}
		for _, field := range m.Entries() {
			if want, ok := resourceKeyFits(field); !ok {
				return at.entry(field).wrap(wrongKind("this", want, field.Value))
			}
		}
		return nil
	})
	return err
}

// resourceKeyFits checks the type of a key of a resource. Where a string is wanted, a map may be a
// function that gives one.
func resourceKeyFits(e value.Entry) (want string, ok bool) {
	_, isText := e.Value.(value.String)
	_, isMap := e.Value.(*value.Map)
	_, isList := e.Value.(value.List)
	_, isBool := e.Value.(value.Bool)
	switch e.Name() {
	case "type", "description":
		return "a string", isText
	case "depends_on":
		return "a string or a list", isText || isList
	case "condition":
		return "a condition", isText || isMap || isBool
	case "deletion_policy", "external_id":
		return "a string", isText || isMap
	}
	return "a map", isMap
}

func (t *template) readOutputs() (err error) {
	t.outputs, err = t.section("outputs", func(e value.Entry, at *place) error {
		m, err := mapAt(at, e.Value)
		if err == nil && !m.Has("value") {
			return at.errorf("an output needs a value")
		}
		return err
	})
	return err
}
