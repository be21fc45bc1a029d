package stack

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"systole/cib"
	"systole/stack/hot"
)

// ExportOptions say how a configuration becomes a template.
type ExportOptions struct {
	// Masked is the document with its secrets replaced by [cib.Redacted], and otherwise the same.
	Masked *cib.Element
	// WithSecrets makes the secrets the defaults of their parameters.
	WithSecrets bool
	// AgentState is what resource agents write, which stays out of the template.
	AgentState map[cib.AttributeKey]bool
}

// Exported is a template that declares what a configuration has.
type Exported struct {
	Template []byte
	// Secrets counts its hidden parameters.
	Secrets int
	// LeftOut names the parts of the configuration that no stack manages.
	LeftOut []string
}

// exporter writes a template from the normal forms of a configuration's elements.
type exporter struct {
	ExportOptions
	// root is a copy of the document in which each secret is replaced by a marker. secrets has their values, by marker.
	root       *cib.Element
	secrets    map[string]string
	normalizer *normalizer

	parameters, resources *yaml.Node
	// names has the names that the template's resources and parameters use.
	// declared has the ids of the resources written so far.
	names    *cib.Builder
	declared map[string]bool
	// owner is the id of the element that is being written.
	owner string
}

// Export turns a configuration into a template. It renders the template again, and fails with the names of
// the elements that would not come out the same.
func Export(root *cib.Element, options ExportOptions) (*Exported, error) {
	x := &exporter{
		ExportOptions: options, root: cib.NewElement("cib").Append(root.Child("configuration").Clone()),
		secrets:    map[string]string{},
		parameters: newMap(), resources: newMap(), names: cib.NewBuilder(root), declared: map[string]bool{},
	}
	x.markSecrets(x.root.Child("configuration"), options.Masked.Child("configuration"))
	x.normalizer = newNormalizer(x.root)
	refusals := x.writeSettings()
	configuration := x.root.Child("configuration")
	for _, section := range []string{"resources", "constraints", "fencing-topology", "tags", "alerts"} {
		for e := range configuration.Child(section).Elements() {
			x.writeObject(x.normalizer.normal(e))
		}
	}
	template, err := x.template()
	if err := cmp.Or(err, errors.Join(refusals...)); err != nil {
		return nil, err
	}
	if err := verifyExport(template, root); err != nil {
		return nil, err
	}
	exported := &Exported{Template: template, Secrets: len(x.parameters.Content) / 2}
	if len(slices.Collect(configuration.Child("acls").Elements())) > 0 {
		exported.LeftOut = append(exported.LeftOut, "the ACLs")
	}
	return exported, nil
}

// markSecrets replaces each masked value by a marker. A marker is a text that
// no XML document can hold, so no real value is mistaken for one.
func (x *exporter) markSecrets(e, masked *cib.Element) {
	for i, attr := range e.Attrs {
		if masked.Get(attr.Name) == cib.Redacted {
			marker := fmt.Sprint("\x00", len(x.secrets))
			x.secrets[marker], e.Attrs[i].Value = attr.Value, marker
		}
	}
	for i, child := range e.Children {
		x.markSecrets(child, masked.Children[i])
	}
}

func (x *exporter) template() ([]byte, error) {
	top := newMap()
	put(top, "heat_template_version", scalar("wallaby"))
	properties := x.normalizer.document.Values(x.root.Child("configuration").Child("crm_config"), cib.PropertySet)
	if name := properties.Get("cluster-name"); name != "" {
		put(top, "description", scalar("The configuration of cluster "+name+"."))
	}
	put(top, "parameters", x.parameters)
	put(top, "resources", x.resources)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(top), encoder.Close()); err != nil {
		return nil, err
	}
	if text.Len() > hot.MaxFileSize || len(x.resources.Content)/2 > hot.MaxResources {
		return nil, fmt.Errorf("the configuration makes %d resources in %d KiB, and a template may have %d in %d KiB",
			len(x.resources.Content)/2, text.Len()>>10, hot.MaxResources, hot.MaxFileSize>>10)
	}
	return []byte(text.String()), nil
}

// verifyExport makes sure that adopting a configuration with its template would change nothing.
func verifyExport(template []byte, root *cib.Element) error {
	want, err := Render(hot.Options{Template: "the template", Text: string(template)})
	if err != nil {
		return fmt.Errorf("a template cannot say this: %w", err)
	}
	plan, err := Apply(root.Clone(), want, nil, true)
	if err != nil {
		return fmt.Errorf("a template cannot say this: %w", err)
	}
	var refusals []error
	present, declared, normalizer := indexOf(root), want.owners(), newNormalizer(root)
	for _, change := range plan.Changes {
		found, isObject := present[change.Subject]
		switch {
		case change.Verb == Adopt:
		case isObject && declared[change.Subject] != nil:
			lost := differences(normalizer.normal(found.Element), normalizer.normal(declared[change.Subject].Definition.Element))
			refusals = append(refusals, found.Errorf("a template cannot say all of this%s", lost))
		default:
			refusals = append(refusals, fmt.Errorf("a template cannot say %s as it is", change.Subject))
		}
	}
	return errors.Join(refusals...)
}

// declare adds a resource to the template.
func (x *exporter) declare(name, kind string, properties *yaml.Node) {
	resource := newMap()
	put(resource, "type", scalar("Systole::"+kind))
	put(resource, "properties", properties)
	put(x.resources, name, resource)
}

// text spells a value of the configuration. A secret becomes a hidden parameter, named after its owner and its key.
func (x *exporter) text(key, value string) *yaml.Node {
	secret, isSecret := x.secrets[value]
	if !isSecret {
		return scalar(value)
	}
	if !x.WithSecrets {
		secret = cib.Redacted
	}
	name, parameter := x.names.NewID(x.owner, key), newMap()
	put(parameter, "type", scalar("string"))
	put(parameter, "hidden", scalar("true"))
	put(parameter, "default", quoted(secret))
	put(x.parameters, name, inOneLine(parameter))
	return call("get_param", name)
}

// pairs spells names and values as a map.
func (x *exporter) pairs(pairs cib.Pairs) *yaml.Node {
	m := newMap()
	for _, pair := range pairs {
		put(m, pair.Name, x.text(pair.Name, pair.Value))
	}
	return inOneLineIfShort(m)
}

// writeSettings declares the properties, the defaults and the nodes' attributes.
func (x *exporter) writeSettings() (refusals []error) {
	configuration := x.root.Child("configuration")
	x.writeSection(configuration.Child("crm_config"), cib.PropertySet, "properties", "Properties")
	x.writeSection(configuration.Child("rsc_defaults"), cib.MetaAttributes, "resource-defaults", "ResourceDefaults")
	x.writeSection(configuration.Child("op_defaults"), cib.MetaAttributes, "operation-defaults", "OperationDefaults")
	for node := range configuration.Child("nodes").Named("node") {
		x.owner = node.Get("uname")
		properties := newMap()
		put(properties, "node", quotedIfNeeded(x.owner))
		for _, part := range []struct {
			key  string
			kind cib.SetKind
		}{{"attributes", cib.InstanceAttributes}, {"utilization", cib.Utilization}} {
			sets := x.normalizer.document.Sets(node, part.kind)
			if sets.Blocks().Conditional() {
				refusals = append(refusals, node.Errorf("a template cannot say %s of a node that depend on a rule", part.key))
			}
			put(properties, part.key, x.pairs(x.adminsSettings(sets.Values(), x.owner, part.kind)))
		}
		if len(properties.Content) > 2 {
			x.declare(x.names.NewID("node", x.owner), "NodeAttributes", properties)
		}
	}
	return refusals
}

// writeSection declares the values of a section, such as rsc_defaults, one by one. If any of its
// sets has a rule, the sets are declared whole instead, which keeps their precedence. The set
// cib-bootstrap-options is the exception, since it always has the highest.
func (x *exporter) writeSection(section *cib.Element, kind cib.SetKind, name, resourceType string) {
	x.owner = name
	blocks := x.normalizer.document.Sets(section, kind).Blocks()
	whole := blocks.Conditional()
	if whole {
		blocks = slices.DeleteFunc(blocks, func(b cib.Block) bool { return b.ID != cib.BootstrapOptions || b.Rule != nil })
	}
	scope, _ := cib.ScopeOf(section, kind)
	if values := x.adminsSettings(scope.Obeyed(blocks.Fill(nil, nil)), "", kind); len(values) > 0 {
		properties := newMap()
		put(properties, "values", x.pairs(values))
		x.declare(x.names.NewID(name), resourceType, properties)
	}
	for set := range section.Sets(kind) {
		normal := x.normalizer.normal(set)
		isDeclared := set.ID() == cib.BootstrapOptions && normal.Child("rule") == nil
		if !whole || isDeclared || len(x.adminsSettings(pairsOf(normal), "", kind)) == 0 {
			continue
		}
		properties := x.set(normal)
		put(properties, "name", quotedIfNeeded(set.ID()))
		if normal.Get("score") == "" {
			put(properties, "score", scalar("0"))
		}
		x.declare(set.ID(), resourceType, properties)
	}
}

// adminsSettings drops the attributes that resource agents write, and the properties that identify this particular cluster.
func (x *exporter) adminsSettings(pairs cib.Pairs, node string, kind cib.SetKind) cib.Pairs {
	notes := []string{"cluster-name", "dc-version", "cluster-infrastructure", "last-lrm-refresh"}
	return slices.DeleteFunc(slices.Clone(pairs), func(pair cib.Pair) bool {
		isNote := kind == cib.PropertySet && slices.Contains(notes, pair.Name)
		return isNote || x.AgentState[cib.AttributeKey{Node: node, Kind: kind, Name: pair.Name}]
	})
}

func pairsOf(set *cib.Element) (pairs cib.Pairs) {
	for pair := range set.Named("nvpair") {
		pairs = append(pairs, cib.Pair{Name: pair.Get("name"), Value: pair.Get("value")})
	}
	return pairs
}
