package cib

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Builder makes configuration elements, and gives each an id that no other
// element has. It checks nothing else: validate the document afterwards.
type Builder struct {
	root   *Element
	reader *configReader
	taken  map[string]bool
}

// NewBuilder returns a builder that avoids the ids in a document, which may be nil.
func NewBuilder(root *Element) *Builder {
	b := &Builder{root: root, reader: newConfigReader(root), taken: map[string]bool{}}
	for e := range cmp.Or(root.Child("configuration"), root).Walk() {
		// A node's id is a number, which is no XML id.
		if e.Name != "node" {
			b.taken[e.ID()] = true
		}
	}
	return b
}

func isLetter(c rune) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }

func isDigit(c rune) bool { return c >= '0' && c <= '9' }

// idCharacter reports whether an id may have a character: at its beginning if first, or else further on.
func idCharacter(c rune, first bool) bool {
	if isLetter(c) || c == '_' {
		return true
	}
	return !first && (isDigit(c) || c == '-' || c == '.')
}

// Claim reserves an id that a user chose, or says why it cannot be used.
func (b *Builder) Claim(id string) error {
	for i, c := range id {
		if !idCharacter(c, i == 0) {
			return fmt.Errorf("%q cannot be an id: begin with a letter, and use only letters, digits, '-', '_' and '.'", id)
		}
	}
	if id == "" || b.taken[id] {
		return fmt.Errorf("the id %q is in use already", id)
	}
	b.taken[id] = true
	return nil
}

// NewID joins the parts that are not empty into a free id, and reserves it.
func (b *Builder) NewID(parts ...string) string {
	var text strings.Builder
	for _, part := range parts {
		if part != "" && text.Len() > 0 {
			text.WriteByte('-')
		}
		for _, c := range part {
			if idCharacter(c, text.Len() == 0) {
				text.WriteRune(c)
			}
		}
	}
	stem := cmp.Or(text.String(), "id")
	id := stem
	for n := 1; b.taken[id]; n++ {
		id = stem + "-" + strconv.Itoa(n)
	}
	b.taken[id] = true
	return id
}

// Named makes an element with the given id and attributes. Empty values are left out.
func (b *Builder) Named(name, id string, attributes Pairs) *Element {
	b.taken[id] = true
	e := NewElement(name, "id", id)
	for _, pair := range attributes {
		e.SetNonEmpty(pair.Name, pair.Value)
	}
	return e
}

// AddSet gives owner a set of pairs, such as its meta attributes, unless there are none.
func (b *Builder) AddSet(owner *Element, kind SetKind, pairs Pairs) {
	if len(pairs) > 0 {
		owner.Append(b.Set(kind, b.NewID(owner.ID(), string(kind)), pairs))
	}
}

// Set makes a set of pairs with the given id.
func (b *Builder) Set(kind SetKind, id string, pairs Pairs) *Element {
	set := b.Named(string(kind), id, nil)
	for _, pair := range pairs {
		set.Add("nvpair", "id", b.NewID(id, pair.Name), "name", pair.Name, "value", pair.Value)
	}
	return set
}

// OperationSpec describes an <op>.
type OperationSpec struct {
	Task Task
	// Options are interval, timeout, role, on-fail and the like, and OCF_CHECK_LEVEL.
	Options Pairs
}

// Operation makes an <op> of a resource. Without an interval it runs once.
func (b *Builder) Operation(resource string, spec OperationSpec) *Element {
	interval := cmp.Or(spec.Options.Get("interval"), "0s")
	id := spec.Options.Get("id")
	if id == "" {
		id = b.NewID(resource, string(spec.Task), "interval", interval)
	}
	op := b.Named("op", id, Pairs{{"name", string(spec.Task)}, {"interval", interval}})
	for _, option := range spec.Options {
		if IsOperationParameter(option.Name) {
			b.AddSet(op, InstanceAttributes, Pairs{option})
		} else {
			op.SetNonEmpty(option.Name, option.Value)
		}
	}
	return op
}

// PrimitiveSpec describes a <primitive>.
type PrimitiveSpec struct {
	ID, Description           string
	Agent                     Agent
	Params, Meta, Utilization Pairs
	Operations                []OperationSpec
}

// Primitive makes a <primitive>.
func (b *Builder) Primitive(spec PrimitiveSpec) *Element {
	e := b.Named("primitive", spec.ID, Pairs{
		{"class", spec.Agent.Class}, {"provider", spec.Agent.Provider},
		{"type", spec.Agent.Type}, {"description", spec.Description},
	})
	b.AddSet(e, InstanceAttributes, spec.Params)
	b.AddSet(e, MetaAttributes, spec.Meta)
	b.AddSet(e, Utilization, spec.Utilization)
	for _, op := range spec.Operations {
		e.Ensure("operations").Append(b.Operation(spec.ID, op))
	}
	return e
}

// Group makes a <group>.
func (b *Builder) Group(id string, meta Pairs, members ...*Element) *Element {
	e := b.Named("group", id, nil)
	b.AddSet(e, MetaAttributes, meta)
	return e.Append(members...)
}

// Clone makes a <clone> of a primitive or a group. The meta attribute
// promotable=true makes it promotable.
func (b *Builder) Clone(id string, meta Pairs, child *Element) *Element {
	e := b.Named("clone", id, nil)
	b.AddSet(e, MetaAttributes, meta)
	return e.Append(child)
}

// BundleSpec describes a <bundle>. Each list of pairs holds the attributes of one element.
type BundleSpec struct {
	ID string
	// Runtime is docker or podman.
	Runtime            string
	Container, Network Pairs
	Ports, Storage     []Pairs
	Meta               Pairs
	// Primitive is the resource inside, or nil.
	Primitive *Element
}

// Bundle makes a <bundle>.
func (b *Builder) Bundle(spec BundleSpec) *Element {
	e := b.Named("bundle", spec.ID, nil)
	fill := func(name string, attributes Pairs) {
		for _, pair := range attributes {
			e.Ensure(name).SetNonEmpty(pair.Name, pair.Value)
		}
	}
	e.Add(spec.Runtime)
	fill(spec.Runtime, spec.Container)
	fill("network", spec.Network)
	for _, port := range spec.Ports {
		e.Ensure("network").Append(b.PortMapping(spec.ID, port))
	}
	for _, mount := range spec.Storage {
		e.Ensure("storage").Append(b.StorageMapping(spec.ID, mount))
	}
	b.AddSet(e, MetaAttributes, spec.Meta)
	if spec.Primitive != nil {
		e.Append(spec.Primitive)
	}
	return e
}

// PortMapping makes a bundle's <port-mapping>.
func (b *Builder) PortMapping(bundle string, attributes Pairs) *Element {
	return b.Identified("port-mapping", attributes, bundle, "port-map", attributes.Get("port"), attributes.Get("range"))
}

// StorageMapping makes a bundle's <storage-mapping>.
func (b *Builder) StorageMapping(bundle string, attributes Pairs) *Element {
	return b.Identified("storage-mapping", attributes, bundle, "storage-map")
}

// Identified makes an element whose id is among its attributes, or else is made from the parts.
func (b *Builder) Identified(name string, attributes Pairs, idParts ...string) *Element {
	id := attributes.Get("id")
	if id == "" {
		id = b.NewID(idParts...)
	}
	return b.Named(name, id, attributes)
}

// RemoteConnection describes the resource that connects to a remote node. An empty server or port is the default.
func RemoteConnection(name, server, port string) PrimitiveSpec {
	// reconnect_interval lets a remote node return by itself after it was fenced
	// or shut down. Without it, the node stays out until an admin cleans up.
	params := Pairs{{"server", server}, {"port", port}, {"reconnect_interval", "10s"}}
	return PrimitiveSpec{
		ID: name, Agent: Agent{"ocf", "pacemaker", "remote"},
		Params: slices.DeleteFunc(params, func(p Pair) bool { return p.Value == "" }),
		Operations: []OperationSpec{
			{Task: TaskStart, Options: Pairs{{"timeout", "20s"}}},
			{Task: TaskMonitor, Options: Pairs{{"interval", "60s"}, {"timeout", "30s"}}},
		},
	}
}
