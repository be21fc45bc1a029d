package hot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"systole/stack/value"
)

// An instance is a created resource, as get_resource and get_attr see it.
type instance interface {
	reference() (value.Value, error)
	attribute(name string, path value.List) (value.Value, error)
	attributes() (*value.Map, error)
}

// declaration is an entry of the resources section.
type declaration struct {
	at       *place
	name     string
	written  *value.Map
	parts    map[string]expression // the keys that may hold functions
	instance instance
}

// definition is a resource with its functions resolved, or a member of a group.
type definition struct {
	at *place
	// path ends in the resource's own name.
	path     []string
	typeName string
	// registry is that of the stack or group around the resource.
	registry *registry
	// properties are resolved on demand, since OS::Heat::None never reads them.
	properties             func() (*Fields, error)
	metadata, updatePolicy *value.Map
	policy, inherited      DeletionPolicy
	externalID             string
}

func (d *definition) name() string { return d.path[len(d.path)-1] }

func (d *definition) effectivePolicy() DeletionPolicy {
	if d.policy == Delete {
		return cmp.Or(d.inherited, Delete)
	}
	return d.policy
}

func resourceParts() []string {
	return []string{"properties", "metadata", "update_policy", "deletion_policy", "external_id"}
}

// declare gives nil for a resource whose condition is false.
func (s *stack) declare(e value.Entry, at *place) (*declaration, error) {
	d := &declaration{at: at, name: e.Name(), parts: map[string]expression{}}
	d.written, _ = e.Value.(*value.Map)
	for _, key := range resourceParts() {
		var err error
		if d.parts[key], err = s.compile(d.written.Get(key), at.key(d.written, key), false); err != nil {
			return nil, err
		}
	}
	if enabled, err := s.enabled(d.written, at); !enabled || err != nil {
		return nil, err
	}
	if s.template.parameter(d.name) != nil {
		return nil, at.errorf("a parameter has the same name")
	}
	if d.written.Has("external_id") && value.Truthy(d.written.Get("depends_on")) {
		return nil, at.key(d.written, "depends_on").errorf("an external resource cannot depend on others")
	}
	return d, nil
}

func (s *stack) createDependencies(d *declaration) error {
	names, isList := d.written.Get("depends_on").(value.List)
	if !isList && d.written.Has("depends_on") {
		names = value.List{d.written.Get("depends_on")}
	}
	for _, name := range names {
		if other, exists := s.declared[value.Text(name)]; exists && other == nil {
			continue
		}
		if _, err := s.instance(name); err != nil {
			return d.at.key(d.written, "depends_on").wrap(err)
		}
	}
	for _, key := range resourceParts() {
		if err := s.createReferred(d.parts[key]); err != nil {
			return err
		}
	}
	return nil
}

func (s *stack) create(d *declaration) (instance, error) {
	if err := s.createDependencies(d); err != nil {
		return nil, err
	}
	resolved := value.NewMap(len(d.parts))
	for _, key := range resourceParts()[1:] {
		v, err := s.evaluate(d.parts[key])
		if err != nil {
			return nil, err
		}
		resolved.Put(key, v)
	}
	f := newFields(resolved, d.written, d.at)
	policies := s.template.version.with([]string{"Delete", "Retain", "Snapshot"},
		lowerCasePolicies, "delete", "retain", "snapshot")
	policy := cmp.Or(f.Choice("deletion_policy", policies...), "Delete")
	def := &definition{
		at: d.at, path: append(slices.Clone(s.path), d.name), typeName: value.Text(d.written.Get("type")), registry: s.registry,
		metadata: value.Merge(f.rawMap("metadata")), updatePolicy: value.Merge(f.rawMap("update_policy")),
		policy: DeletionPolicy(strings.ToUpper(policy[:1]) + policy[1:]), externalID: f.Text("external_id"),
		properties: func() (*Fields, error) { return s.properties(d.parts["properties"]) },
	}
	if s.facade != nil {
		def.inherited = s.facade.effectivePolicy()
	}
	if err := f.Err(); err != nil {
		return nil, err
	}
	return s.instantiate(def)
}

func (s *stack) properties(e expression) (*Fields, error) {
	if is[*call](e.value) {
		return nil, e.at.errorf("a function can give a property, but not the whole map of them")
	}
	v, err := s.evaluate(e)
	m, _ := v.(*value.Map)
	return newFields(m, e.value, e.at), err
}

const (
	noneType   = "OS::Heat::None"
	valueType  = "OS::Heat::Value"
	groupType  = "OS::Heat::ResourceGroup"
	chainType  = "OS::Heat::ResourceChain"
	randomType = "OS::Heat::RandomString"
)

func (s *stack) typeNames() []string {
	return append([]string{noneType, valueType, groupType, chainType, randomType}, slices.Sorted(maps.Keys(s.Types))...)
}

// findType follows the registry to a template or to a type that is built in.
func (s *stack) findType(name string, r *registry, seen map[string]bool) (target, bool) {
	const longestChain = 100
	if t := s.template.nested[name]; t != nil {
		return target{name, t}, true
	}
	if seen[name] || len(seen) > longestChain {
		return target{}, false
	}
	seen[name] = true
	for _, to := range r.lookup(name) {
		if to, found := s.follow(to, r, seen); found {
			return to, true
		}
	}
	return target{name: name}, slices.Contains(s.typeNames(), name)
}

func (s *stack) follow(to target, r *registry, seen map[string]bool) (target, bool) {
	if to.template != nil {
		return to, true
	}
	return s.findType(to.name, r, seen)
}

func (s *stack) typeOf(d *definition) (target, error) {
	to, found := s.findType(d.typeName, d.registry, map[string]bool{})
	if own, mapped := cmp.Or(d.registry.resources[d.name()], &registry{}).types[d.typeName]; mapped {
		if own.template != nil && found {
			if err := checkFacade(own.template, to); err != nil {
				return to, err
			}
		}
		to, found = s.follow(own, d.registry, map[string]bool{})
	}
	if !found {
		return to, fmt.Errorf("unknown type %s; a type is a file whose name ends in .yaml or .template, "+
			"a name in the resource_registry, or one of %s",
			d.typeName, strings.Join(s.typeNames(), ", "))
	}
	return to, nil
}

// checkFacade checks a template that replaces a type for a single resource. It must have the
// same required properties as the usual target of that type, and all of its outputs.
func checkFacade(provider *template, usual target) error {
	if usual.template == nil && usual.name != noneType {
		return nil
	}
	facade := cmp.Or(usual.template, &template{})
	for _, pair := range [][2]*template{{provider, facade}, {facade, provider}} {
		for _, p := range pair[0].parameters {
			if p.fallback.value == nil && pair[1].parameter(p.name) == nil {
				return fmt.Errorf("%s cannot stand in for %s: only one of them takes the required property %s",
					provider.at.file, usual.name, p.name)
			}
		}
	}
	for _, e := range facade.outputs.Entries() {
		if !provider.outputs.Has(e.Name()) {
			return fmt.Errorf("%s cannot stand in for %s: it lacks the output %s", provider.at.file, usual.name, e.Name())
		}
	}
	return nil
}

func (s *stack) instantiate(d *definition) (instance, error) {
	s.resources++
	if s.resources > MaxResources {
		return nil, d.at.errorf("the stack has more than %d resources", MaxResources)
	}
	to, err := s.typeOf(d)
	if err != nil {
		return nil, d.at.key(nil, "type").wrap(err)
	}
	id := cmp.Or(d.externalID, s.uuid(strings.Join(d.path[len(s.path):], "/")))
	custom := s.Types[to.name]
	switch {
	case to.name == noneType || custom != nil && d.externalID != "":
		return none{id}, nil
	case d.policy == Snapshot && custom == nil:
		return nil, d.at.errorf("%s cannot have the deletion policy Snapshot", d.typeName)
	case d.updatePolicy.Len() > 0 && to.name != groupType:
		return nil, d.at.errorf("%s takes no update_policy", d.typeName)
	case len(d.path) > MaxNesting && (to.template != nil || to.name == groupType || to.name == chainType):
		return nil, d.at.errorf("templates and groups nest more than %d deep", MaxNesting)
	}
	f, err := d.properties()
	if err != nil {
		return nil, err
	}
	var made Resource
	switch {
	case to.template != nil:
		return s.nest(d, to.template, f)
	case to.name == groupType:
		return s.newGroup(d, id, f)
	case to.name == chainType:
		return s.newChain(d, id, f)
	case to.name == valueType:
		made = newValue(id, f)
	case to.name == randomType:
		made = s.newRandom(d, f)
	default:
		made = custom(&Definition{Path: d.path, Type: to.name, Properties: f, Policy: d.effectivePolicy()})
	}
	return plain{made}, f.Err()
}

// plain is a resource whose attributes are known once it is created.
type plain struct{ Resource }

func (p plain) reference() (value.Value, error) { return value.String(p.ID), nil }
func (p plain) attributes() (*value.Map, error) { return value.Merge(p.Attributes), nil }

func (p plain) attribute(name string, path value.List) (value.Value, error) {
	if !p.Attributes.Has(name) && name != "show" {
		return nil, fmt.Errorf("the resource has no attribute %s; it has %s", name, value.JSON(p.Attributes.Keys()))
	}
	return selectPath(p.Attributes.Get(name), path), nil
}

// none is an OS::Heat::None. It has every attribute, and each is null.
type none struct{ id string }

func (n none) reference() (value.Value, error)                 { return value.String(n.id), nil }
func (none) attributes() (*value.Map, error)                   { return &value.Map{}, nil }
func (none) attribute(string, value.List) (value.Value, error) { return nil, nil }

// newValue checks the value against its type, but does not convert it.
func newValue(id string, f *Fields) Resource {
	v, kind := f.Value("value"), parameterType(f.Choice("type", parameterTypes()...))
	if !f.values.Has("value") {
		f.Require("value")
	}
	if err := kind.check(v); err != nil && v != nil && kind != "" {
		f.Fail("value", "%v", err)
	}
	return Resource{id, value.NewMap(1).Put("value", v)}
}
