// Package define holds the edits that make and change the configuration:
// resources, groups, clones, bundles, constraints, fence levels, alerts, ACLs and
// tags. Each works on a document in memory, and leaves it to the caller to
// validate and commit the result.
package define

import (
	"cmp"
	"slices"
	"strings"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/ops"
)

// Document is a CIB that is being edited.
type Document struct {
	*cib.Builder
	Root *cib.Element
	// Force accepts an edit that is probably, but not certainly, a mistake.
	Force bool

	described agents.Cache
}

// Open prepares a <cib> element for edits, which change it in place.
func Open(root *cib.Element) *Document {
	return &Document{Builder: cib.NewBuilder(root), Root: root}
}

func invalid(format string, args ...any) error { return api.Errorf(api.CodeInvalid, format, args...) }

// doubt returns err, or nil if Force is set.
func (d *Document) doubt(err error) error {
	if err == nil || d.Force {
		return nil
	}
	return api.Errorf(cmp.Or(api.CodeOf(err), api.CodeInvalid), "%v\n(--force overrides this)", err)
}

// Section returns a child of <configuration>, or nil.
func (d *Document) Section(name string) *cib.Element { return ops.Section(d.Root, name) }

// EnsureSection returns a child of <configuration>, which it adds if need be.
func (d *Document) EnsureSection(name string) *cib.Element {
	return d.Root.Ensure("configuration").Ensure(name)
}

// IDs lists the ids of the elements with one of the given names.
func (d *Document) IDs(names ...string) []string {
	var ids []string
	for e := range d.Root.Child("configuration").Walk() {
		if slices.Contains(names, e.Name) {
			ids = append(ids, e.ID())
		}
	}
	return ids
}

// Find returns the element that has an id and one of the element names, and its
// parent. thing is what the error calls such an element, as in "resource".
func (d *Document) Find(thing, id string, names ...string) (e, parent *cib.Element, err error) {
	for e, parent := range d.Root.Child("configuration").Walk() {
		if e.ID() == id && slices.Contains(names, e.Name) {
			return e, parent, nil
		}
	}
	return nil, nil, ops.NotFound(thing, id, d.IDs(names...))
}

// ResourceKinds lists the names of the elements that are resources.
func ResourceKinds() []string { return []string{"primitive", "group", "clone", "master", "bundle"} }

// Resource returns the resource with an id, and its parent.
func (d *Document) Resource(id string) (e, parent *cib.Element, err error) {
	return ops.FindResource(d.Root, id)
}

// claim reserves an id that the user chose.
func (d *Document) claim(id string) error {
	if err := d.Claim(id); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// identified makes an element. If the attributes include an id, that must be unused. Otherwise the id is made from idParts.
func (d *Document) identified(name string, attributes cib.Pairs, idParts ...string) (*cib.Element, error) {
	if id := attributes.Get("id"); id != "" {
		if err := d.claim(id); err != nil {
			return nil, err
		}
	}
	return d.Identified(name, attributes, idParts...), nil
}

// only refuses an option whose name is not among those allowed, which are separated by spaces.
func only(what string, options cib.Pairs, allowed string) error {
	names := strings.Fields(allowed)
	for _, option := range options {
		if !slices.Contains(names, option.Name) {
			return invalid("%s has no option %q; it has %s", what, option.Name, strings.Join(names, ", "))
		}
	}
	return nil
}

// setAttributes changes an element's own attributes. An empty value removes one.
func setAttributes(e *cib.Element, attributes cib.Pairs) {
	for _, pair := range attributes {
		e.Set(pair.Name, pair.Value)
		if pair.Value == "" {
			e.Unset(pair.Name)
		}
	}
}

// NodeNames lists the controllers, and the remote and guest nodes that resources define.
func (d *Document) NodeNames() []string {
	var names []string
	for node := range d.Section("nodes").Named("node") {
		names = append(names, node.Get("uname"))
	}
	listed := map[string]bool{"": true}
	for _, name := range names {
		listed[name] = true
	}
	for e := range d.Section("resources").Walk() {
		name := d.Values(e, cib.MetaAttributes).Get("remote-node")
		if ops.AgentOf(e).IsConnection() {
			name = e.ID()
		}
		if !listed[name] {
			names, listed[name] = append(names, name), true
		}
	}
	return names
}

// Node returns a node's entry. A remote or guest node gets one on first use.
func (d *Document) Node(name string) (*cib.Element, error) {
	node, err := ops.FindNode(d.Root, name)
	if err != nil {
		return nil, ops.NotFound("node", name, d.NodeNames())
	}
	return node, nil
}

// CheckNode refuses an unknown node name, unless Force is set. Any name passes in a file that lists no nodes yet.
func (d *Document) CheckNode(name string) error {
	if known := d.NodeNames(); len(known) > 0 && !slices.Contains(known, name) {
		return d.doubt(ops.NotFound("node", name, known))
	}
	return nil
}
