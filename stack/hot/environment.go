package hot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"systole/stack/value"
)

// environment is all the environment files and the command's parameters, merged.
type environment struct {
	parameters, defaults map[string]given
	registry             *registry
	// strategies says how a later file's value is merged with an earlier one, by the parameter's name or under "default".
	strategies map[string]string
}

func (r *render) readEnvironments(top *template) (*environment, error) {
	env := &environment{map[string]given{}, map[string]given{}, newRegistry(), map[string]string{}}
	for _, path := range r.Environments {
		sections, err := r.files.document(path, nil)
		if err == nil {
			err = env.add(sections, &place{file: path}, top, r.files)
		}
		if err != nil {
			return nil, err
		}
	}
	for name, text := range r.Parameters {
		env.parameters[name] = given{value.String(text), &place{file: "--parameter " + name}}
	}
	for _, name := range slices.Sorted(maps.Keys(env.parameters)) {
		if top.parameter(name) == nil {
			return nil, env.parameters[name].at.errorf("%s has no parameter %s", top.at.file, name)
		}
	}
	return env, nil
}

func (env *environment) add(sections *value.Map, at *place, top *template, f *files) error {
	order := []string{
		"parameter_merge_strategies", "parameters", "parameter_defaults",
		"resource_registry", "encrypted_param_names", "event_sinks",
	}
	if _, err := mapAt(at, sections, order...); err != nil {
		return err
	}
	for _, name := range order {
		e, present := sections.Entry(name)
		if !present {
			continue
		}
		if err := env.addSection(name, e.Value, at.entry(e), top, f); err != nil {
			return err
		}
	}
	return nil
}

func (env *environment) addSection(name string, section value.Value, at *place, top *template, f *files) error {
	if name == "encrypted_param_names" || name == "event_sinks" {
		if list, ok := section.(value.List); !ok || len(list) > 0 {
			return at.errorf("this section is not supported, and must be an empty list")
		}
		return nil
	}
	m, err := mapAt(at, section)
	if err != nil {
		return err
	}
	if name == "resource_registry" {
		return env.registry.add(m, at, f, true)
	}
	for _, e := range m.Entries() {
		switch name {
		case "parameters":
			env.merge(env.parameters, e, at, top)
		case "parameter_defaults":
			env.merge(env.defaults, e, at, top)
		default:
			strategy := value.Text(e.Value)
			if !slices.Contains([]string{"overwrite", "merge", "deep_merge"}, strategy) {
				return at.entry(e).errorf("the strategy must be overwrite, merge or deep_merge")
			}
			if earlier := env.strategies[e.Name()]; earlier != "" && earlier != strategy {
				return at.entry(e).errorf("an earlier environment chose %s", earlier)
			}
			env.strategies[e.Name()] = strategy
		}
	}
	return nil
}

func (env *environment) merge(into map[string]given, e value.Entry, at *place, top *template) {
	v, earlier := e.Value, into[e.Name()].value
	strategy := cmp.Or(env.strategies[e.Name()], env.strategies["default"], "overwrite")
	if p := top.parameter(e.Name()); p != nil && earlier != nil && v != nil && strategy != "overwrite" {
		// A value that cannot be converted is reported later, when it is bound to the parameter.
		a, errA := p.kind.convert(earlier)
		b, errB := p.kind.convert(v)
		if errA == nil && errB == nil {
			v = merged(a, b, strategy == "deep_merge")
		}
	}
	into[e.Name()] = given{v, at.entry(e)}
}

// merged joins strings and lists, and updates a map.
func merged(earlier, later value.Value, deep bool) value.Value {
	switch a := earlier.(type) {
	case value.String:
		if b, ok := later.(value.String); ok {
			return a + b
		}
	case value.List:
		if b, ok := later.(value.List); ok {
			return slices.Concat(a, b)
		}
	case *value.Map:
		if b, ok := later.(*value.Map); ok {
			m := value.Merge(a)
			for _, e := range b.Entries() {
				if deep {
					e.Value = merged(a.Get(e.Name()), e.Value, true)
				}
				m.Add(e)
			}
			return m
		}
	}
	return later
}

// registry maps resource types to other types or to templates.
type registry struct {
	types map[string]target
	// resources holds the mappings for single resources, by name. Each is itself
	// a registry, for the resources of that one's nested template.
	resources map[string]*registry
}

// target is the name of a type, or a template.
type target struct {
	name     string
	template *template
}

func newRegistry() *registry { return &registry{map[string]target{}, map[string]*registry{}} }

func (r *registry) add(m *value.Map, at *place, f *files, top bool) error {
	for _, e := range m.Entries() {
		var err error
		at := at.entry(e)
		switch v := e.Value.(type) {
		case *value.Map:
			if top && e.Name() == "resources" {
				err = r.add(v, at, f, false)
				break
			}
			r.resources[e.Name()] = cmp.Or(r.resources[e.Name()], newRegistry())
			err = r.resources[e.Name()].add(v, at, f, false)
		default:
			err = r.addType(e, at, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *registry) addType(e value.Entry, at *place, f *files) (err error) {
	text, isText := e.Value.(value.String)
	to := target{name: string(text)}
	switch {
	case e.Name() == "hooks" || e.Name() == "restricted_actions" || e.Name() == "base_url":
		if value.Truthy(e.Value) {
			return at.errorf("%s is not supported", e.Name())
		}
		return nil
	case !isText || !strings.Contains(to.name, "::") && !isTemplateFile(to.name):
		return at.errorf("this must be a resource type, or a file whose name ends in .yaml or .template")
	case isTemplateFile(to.name):
		to.template, err = f.nestedTemplate(to.name, at)
	}
	r.types[e.Name()] = to
	return err
}

// lookup returns the targets that a type is mapped to, by precedence. A
// pattern that ends in * comes before the exact name, as in Heat.
func (r *registry) lookup(name string) []target {
	var targets []target
	for i := range len(name) + 1 {
		if to, ok := r.types[name[:i]+"*"]; ok && to.template == nil && to.name != name {
			if prefix, isPattern := strings.CutSuffix(to.name, "*"); isPattern {
				to.name = prefix + name[i:]
			}
			targets = append(targets, to)
		}
	}
	if to, ok := r.types[name]; ok {
		targets = append(targets, to)
	}
	return targets
}

// inside gives the registry for what is nested in a resource. If the resource's own type led to the
// template, that mapping is left out, so that the template can wrap the type that it stands for.
func (r *registry) inside(resource string, t *template) *registry {
	inner := &registry{types: maps.Clone(r.types), resources: cmp.Or(r.resources[resource], newRegistry()).resources}
	maps.DeleteFunc(inner.types, func(_ string, to target) bool { return t != nil && to.template == t })
	return inner
}

// gives reports whether a parameter of the top template gets a value from outside it.
func (env *environment) gives(name string) bool {
	return env.parameters[name].value != nil || env.defaults[name].value != nil
}
