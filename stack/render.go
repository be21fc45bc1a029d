package stack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"systole/cib"
	"systole/stack/hot"
	"systole/stack/value"
)

// resourceTypes are the types that become configuration.
func resourceTypes() map[string]func(*declaration) string {
	return map[string]func(*declaration) string{
		"Systole::Primitive":         primitiveType,
		"Systole::Template":          templateType,
		"Systole::Group":             groupType,
		"Systole::Clone":             cloneType,
		bundleTypeName:               bundleType,
		"Systole::FenceDevice":       fenceDeviceType,
		"Systole::FenceLevel":        fenceLevelType,
		"Systole::RemoteNode":        remoteNodeType,
		"Systole::Location":          locationType,
		"Systole::Colocation":        colocationType,
		"Systole::Order":             orderType,
		"Systole::Ticket":            ticketType,
		"Systole::Tag":               tagType,
		"Systole::Alert":             alertType,
		"Systole::NodeAttributes":    nodeAttributesType,
		"Systole::Properties":        func(d *declaration) string { return d.settings("crm_config", cib.PropertySet) },
		"Systole::ResourceDefaults":  func(d *declaration) string { return d.settings("rsc_defaults", cib.MetaAttributes) },
		"Systole::OperationDefaults": func(d *declaration) string { return d.settings("op_defaults", cib.MetaAttributes) },
	}
}

// Render evaluates a template. Options.Types is filled in here.
func Render(options hot.Options) (*Stack, error) {
	a := newAssembly(cmp.Or(options.Name, "stack"))
	if err := cib.NewBuilder(nil).Claim(a.Name); err != nil {
		return nil, fmt.Errorf("the stack's name: %w", err)
	}
	options.Types = map[string]hot.Type{}
	for name, build := range resourceTypes() {
		options.Types[name] = func(d *hot.Definition) hot.Resource {
			id := a.declare(d, build)
			return hot.Resource{ID: id, Attributes: value.NewMap(1).Put("name", value.String(id))}
		}
	}
	result, err := hot.Render(options)
	if err != nil {
		return nil, err
	}
	s := a.finish()
	s.Description, s.Random, s.secrets = strings.TrimSpace(result.Description), result.Random, result.Secrets
	s.Outputs = json.RawMessage(value.JSON(result.Outputs))
	if !json.Valid(s.Outputs) {
		return nil, fmt.Errorf("%s: an output holds an infinity or NaN, which JSON cannot", options.Template)
	}
	for _, p := range result.Parameters {
		s.addParameter(p)
	}
	return s, nil
}

// assembly gathers what a template's resources declare.
type assembly struct {
	*Stack
	builder *cib.Builder
	// defaultMonitors holds the monitors that were added because the template gave none.
	defaultMonitors map[*cib.Element]bool
}

func newAssembly(name string) *assembly {
	return &assembly{&Stack{Format: recordVersion, Name: name}, cib.NewBuilder(nil), map[*cib.Element]bool{}}
}

func (a *assembly) finish() *Stack {
	if a.Controls.Tries == 0 {
		a.Controls = defaultControls()
	}
	return a.Stack
}

// declaration is one resource of a template while its type reads it.
type declaration struct {
	*assembly
	// Fields is the map that is being read: the properties, or one within them.
	*hot.Fields
	properties *hot.Fields
	origin     Origin
	policy     hot.DeletionPolicy
	// policies has the deletion policies of the resources that are nested in this one.
	policies map[string]hot.DeletionPolicy
}

// declare runs a resource's type, and gives the id that get_resource returns.
func (a *assembly) declare(def *hot.Definition, build func(*declaration) string) string {
	d := &declaration{
		a, def.Properties, def.Properties, Origin{strings.Join(def.Path, "/"), def.Type},
		def.Policy, map[string]hot.DeletionPolicy{},
	}
	return build(d)
}

// reading returns a copy of the declaration that reads a nested map of its properties.
func (d *declaration) reading(f *hot.Fields) *declaration {
	inner := *d
	inner.Fields = f
	return &inner
}

// id returns the resource's id, which is its property "name" or else its path, and reserves that id.
func (d *declaration) id() string {
	return d.claim("name", cmp.Or(d.Text("name"), strings.ReplaceAll(d.origin.Resource, "/", "-")))
}

func (d *declaration) claim(key, id string) string {
	if err := d.builder.Claim(id); err != nil {
		d.Fail(key, "%v", err)
	}
	return id
}

// add makes an element an object of the stack.
func (d *declaration) add(section string, e *cib.Element) string {
	for inner := range cib.NewElement("").Append(e).Walk() {
		for _, attr := range inner.Attrs {
			d.checkText(attr.Value)
		}
	}
	policies := map[string]hot.DeletionPolicy{}
	for _, part := range parts(e) {
		if policy := cmp.Or(d.policies[part.ID()], d.policy); policy != hot.Delete {
			policies[part.ID()] = policy
		}
	}
	// A resource in a clone or a bundle cannot run without it, so retaining one retains the whole.
	if e.Name != "group" && slices.Contains(slices.Collect(maps.Values(policies)), hot.Retain) {
		for _, part := range parts(e) {
			policies[part.ID()] = hot.Retain
		}
	}
	d.remember(e)
	d.Objects = append(d.Objects, Object{Origin: d.origin, Section: section, Definition: Definition{e}, Policies: policies})
	return e.ID()
}

func isForbiddenInXML(r rune) bool {
	isControl := r < ' ' && !strings.ContainsRune("\t\n\r", r)
	return isControl || r == 0xfffe || r == 0xffff
}

func (d *declaration) checkText(text string) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isForbiddenInXML) {
		d.Fail("", "a value holds a control character or is not UTF-8, and the configuration cannot store that")
	}
}

// pairs reads a map of names and values. A null value leaves its name out.
func (d *declaration) pairs(key string) cib.Pairs {
	var pairs cib.Pairs
	f := d.Map(key)
	for _, name := range f.Keys() {
		if name == "" {
			d.Fail(key, "a name is empty")
		}
		if f.Has(name) {
			pairs = append(pairs, cib.Pair{Name: name, Value: f.Text(name)})
		}
	}
	return pairs
}

// attributes reads the properties that become XML attributes of the given names. A template may
// write a name with underscores, as is usual there, or as it is in the configuration.
func (d *declaration) attributes(names ...string) cib.Pairs {
	var pairs cib.Pairs
	for _, name := range names {
		key := strings.ReplaceAll(name, "-", "_")
		if !d.Has(key) && slices.Contains(d.Keys(), name) {
			key = name
		}
		if text := d.Text(key); text != "" {
			pairs = append(pairs, cib.Pair{Name: name, Value: text})
		}
	}
	return pairs
}

// with adds a pair in place of any of its name, unless the value is empty.
func with(pairs cib.Pairs, name, text string) cib.Pairs {
	if text == "" {
		return pairs
	}
	return append(slices.DeleteFunc(pairs, func(p cib.Pair) bool { return p.Name == name }), cib.Pair{Name: name, Value: text})
}

// exactlyOne records an error unless exactly one of the keys is given.
func (d *declaration) exactlyOne(keys ...string) {
	if len(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !d.Has(key) })) != 1 {
		d.Fail("", "give exactly one of %s", strings.Join(keys, ", "))
	}
}

// rule reads a rule in the language of pcs, as one string or as a list of its words.
func (d *declaration) rule(owner, key string) *cib.Element {
	rule, err := d.builder.Rule(owner, strings.Join(d.Texts(key), " "))
	if err != nil {
		d.Fail(key, "%v", err)
		return cib.NewElement("rule")
	}
	return rule
}

// Alone applies the stack to an empty cluster that has only the nodes that the
// stack names. It returns that document, and the stack's record.
func (s *Stack) Alone() (*cib.Element, *Stack, error) {
	root := cib.NewDocument()
	nodes := root.Child("configuration").Child("nodes")
	for _, setting := range s.Settings {
		if setting.Node != "" && cib.NodeNamed(root, setting.Node) == nil {
			nodes.Add("node", "id", fmt.Sprint(len(nodes.Children)+1), "uname", setting.Node)
		}
	}
	alone := *s
	alone.standsAlone = true
	plan, err := Apply(root, &alone, nil, false)
	if err != nil {
		return nil, nil, err
	}
	return root, plan.Next, nil
}

// External lists the resources that the stack names and does not declare.
func (s *Stack) External() []string {
	owners := s.owners()
	var ids []string
	for _, o := range s.Objects {
		ids = append(ids, slices.DeleteFunc(references(o.Definition.Element), func(id string) bool {
			return owners[id] != nil
		})...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Zones lists the distinct zone attributes of a configuration's nodes, for Fn::GetAZs.
func Zones(root *cib.Element) []string {
	var zones []string
	for node := range root.Child("configuration").Child("nodes").Named("node") {
		if pair, exists := (cib.Sets{Root: root, Owner: node, Kind: cib.InstanceAttributes}).Lookup("zone"); exists {
			zones = append(zones, pair.Value)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}
