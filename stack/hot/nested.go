package hot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"systole/stack/value"
)

// nested is a resource whose type is a template. Its attributes are the template's outputs.
type nested struct{ *stack }

func (s *stack) nest(d *definition, t *template, f *Fields) (instance, error) {
	values := map[string]given{}
	for _, p := range t.parameters {
		v := f.Value(p.name)
		if !f.values.Has(p.name) {
			if p.fallback.value == nil && s.environment.defaults[p.name].value == nil {
				f.Require(p.name)
			}
			continue
		}
		converted, err := p.kind.fromProperty(v)
		if err != nil {
			f.Fail(p.name, "%v", err)
		}
		s.secrets.follow(v, converted)
		values[p.name] = given{converted, f.place(p.name)}
	}
	if err := f.Err(); err != nil {
		return nil, err
	}
	inner := &stack{render: s.render, template: t, registry: d.registry.inside(d.name(), t), path: d.path, facade: d}
	return nested{inner}, inner.within(inner.build(values))
}

func (n nested) reference() (value.Value, error) {
	if n.outputs["OS::stack_id"] != nil {
		return n.output("OS::stack_id")
	}
	return value.String(cmp.Or(n.facade.externalID, n.uuid(""))), nil
}

func (n nested) attributes() (*value.Map, error) { return n.allOutputs() }

func (n nested) attribute(name string, path value.List) (value.Value, error) {
	if rest, ok := strings.CutPrefix(name, "resource."); ok {
		return memberAttribute(rest, path, func(member string) (instance, error) { return n.instance(value.String(member)) })
	}
	v, err := n.output(name)
	return selectPath(v, path), err
}

// memberAttribute answers for "resource.MEMBER" and "resource.MEMBER.ATTRIBUTE".
func memberAttribute(spec string, path value.List, find func(string) (instance, error)) (value.Value, error) {
	name, attribute, named := strings.Cut(spec, ".")
	member, err := find(name)
	switch {
	case err != nil:
		return nil, err
	case named:
		return member.attribute(attribute, path)
	case len(path) > 0:
		return member.attribute(value.Text(path[0]), path[1:])
	}
	return member.reference()
}

// group is a ResourceGroup or a ResourceChain. An attribute of its members is a list over them.
type group struct {
	id      string
	names   []string
	members []instance
	removed []string
}

func (s *stack) newGroup(d *definition, id string, f *Fields) (instance, error) {
	g := &group{id: id}
	count, indexVar := int(min(f.Number("count", 1, 0), MaxResources+1)), cmp.Or(f.Text("index_var"), "%index%")
	if len(indexVar) < 3 {
		f.Fail("index_var", "this must be at least 3 characters long")
	}
	for _, policy := range f.Maps("removal_policies") {
		g.removed = append(g.removed, policy.Texts("resource_list")...)
	}
	slices.Sort(g.removed)
	g.removed = slices.Compact(g.removed)
	f.Choice("removal_policies_mode", "append", "update")
	f.Require("resource_def")
	member := f.Map("resource_def")
	member.Require("type")
	typeName, properties, metadata := member.Text("type"), member.rawMap("properties"), member.rawMap("metadata")
	if err := cmp.Or(f.Err(), checkGroupUpdatePolicy(d)); err != nil {
		return nil, err
	}
	// A member's property that is null takes its default, unlike a property of an ordinary resource.
	set := &value.Map{}
	for _, e := range properties.Entries() {
		if e.Value != nil {
			set.Add(e)
		}
	}
	for i, room := 0, value.MaxDocument; len(g.names) < count; i++ {
		name := strconv.Itoa(i)
		if _, gone := slices.BinarySearch(g.removed, name); gone {
			continue
		}
		sub := substitution{placeholder: indexVar, with: value.String(name), room: &room}
		own, _ := sub.apply(set).(*value.Map)
		s.secrets.follow(set, own)
		if err := cmp.Or(sub.err, s.charge(own)); err != nil {
			return nil, member.at.wrap(err)
		}
		fields := newFields(own, member.source.Get("properties"), member.place("properties"))
		added := &definition{at: member.at, path: []string{name}, typeName: typeName, metadata: metadata}
		if err := g.add(s, d, added, fields); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// checkGroupUpdatePolicy accepts Heat's batches. They have no effect, since a stack changes in one step.
func checkGroupUpdatePolicy(d *definition) error {
	f := newFields(d.updatePolicy, nil, d.at.key(nil, "update_policy"))
	rolling := f.Map("rolling_update")
	rolling.Int("min_in_service", 0, 0)
	for _, batches := range []*Fields{rolling, f.Map("batch_create")} {
		batches.Int("max_batch_size", 1, 1)
		batches.Number("pause_time", 0, 0)
	}
	return f.Err()
}

func (s *stack) newChain(d *definition, id string, f *Fields) (instance, error) {
	f.Require("resources")
	f.Bool("concurrent", false)
	g, types, properties := &group{id: id}, f.Texts("resources"), f.rawMap("resource_properties")
	err := f.Err()
	for i := 0; i < len(types) && err == nil; i++ {
		err = g.add(s, d, &definition{at: f.place("resources").index(i), path: []string{strconv.Itoa(i)}, typeName: types[i]},
			newFields(properties, f.source.Get("resource_properties"), f.place("resource_properties")))
	}
	return g, err
}

// add completes a member's definition from the group's, and creates it.
func (g *group) add(s *stack, whole, member *definition, properties *Fields) error {
	member.path = slices.Concat(whole.path, member.path)
	member.registry = whole.registry.inside(whole.name(), nil)
	member.metadata, member.updatePolicy = value.Merge(member.metadata), &value.Map{}
	member.policy, member.inherited = Delete, whole.effectivePolicy()
	member.properties = func() (*Fields, error) { return properties, nil }
	created, err := s.instantiate(member)
	g.names, g.members = append(g.names, member.name()), append(g.members, created)
	return err
}

func (g *group) reference() (value.Value, error) { return value.String(g.id), nil }

// each calls a function for every member, and returns the results by the member's name.
func (g *group) each(ask func(instance) (value.Value, error)) (*value.Map, error) {
	answers := value.NewMap(len(g.members))
	for i, member := range g.members {
		v, err := ask(member)
		if err != nil {
			return nil, err
		}
		answers.Put(g.names[i], v)
	}
	return answers, nil
}

func (g *group) attributes() (*value.Map, error) {
	refs, err := g.each(instance.reference)
	return value.NewMap(3).Put("refs", refs.Values()).Put("refs_map", refs).Put("removed_rsrc_list",
		value.Strings(g.removed)), err
}

func (g *group) attribute(name string, path value.List) (value.Value, error) {
	if rest, ok := strings.CutPrefix(name, "resource."); ok {
		return memberAttribute(rest, path, func(member string) (instance, error) {
			if i := slices.Index(g.names, member); i >= 0 {
				return g.members[i], nil
			}
			return nil, fmt.Errorf("the group has no member %s", member)
		})
	}
	switch name {
	case "refs":
		all, err := g.attributes()
		return selectPath(all.Get(name), path), err
	case "refs_map", "removed_rsrc_list":
		all, err := g.attributes()
		return all.Get(name), err
	case "attributes":
		if len(path) == 0 {
			return nil, errors.New("attributes must be followed by the name of an attribute of the members")
		}
		return g.each(func(member instance) (value.Value, error) { return member.attribute(value.Text(path[0]), path[1:]) })
	}
	answers, err := g.each(func(member instance) (value.Value, error) { return member.attribute(name, path) })
	return answers.Values(), err
}
