package ops

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
)

// Scope is where an attribute is kept.
type Scope uint8

// The scopes. The last three belong to a node.
const (
	ScopeProperty Scope = iota
	ScopeResourceDefaults
	ScopeOperationDefaults
	ScopePermanent
	ScopeUtilization
	// ScopeTransient lasts until the node reboots.
	ScopeTransient
)

// Section is the part of a CIB that holds the scope.
func (s Scope) Section() string {
	return [...]string{"crm_config", "rsc_defaults", "op_defaults", "nodes", "nodes", "status"}[s]
}

func (s Scope) kind() cib.SetKind {
	switch s {
	case ScopeProperty:
		return cib.PropertySet
	case ScopeResourceDefaults, ScopeOperationDefaults:
		return cib.MetaAttributes
	case ScopeUtilization:
		return cib.Utilization
	}
	return cib.InstanceAttributes
}

// Attribute selects cluster properties, defaults or node attributes.
type Attribute struct {
	Scope Scope
	// Node is this node if empty.
	Node string
	// Name selects one attribute, and Pattern, a regular expression, several. A
	// query with neither selects all.
	Name, Pattern string
	// SetID and PairID are as in [cib.Sets].
	SetID, PairID string
	// Await makes a change to a transient attribute wait until the other controllers have it.
	Await bool
}

// Sets returns the sets in which the attribute is kept, and adds their owner to
// the document if need be. The Node must be named.
func (a Attribute) Sets(root *cib.Element) (cib.Sets, error) {
	sets := cib.Sets{Root: root, SetID: a.SetID, PairID: a.PairID, Kind: a.Scope.kind()}
	if a.Scope < ScopePermanent {
		sets.Owner = root.Ensure("configuration").Ensure(a.Scope.Section())
		return sets, nil
	}
	node, err := FindNode(root, a.Node)
	if err != nil {
		return sets, err
	}
	sets.Owner = node
	if a.Scope == ScopeTransient {
		sets.Owner = transientOwner(root, node)
	}
	return sets, nil
}

func transientOwner(root, node *cib.Element) *cib.Element {
	var state *cib.Element
	for e := range root.Child("status").Named("node_state") {
		if e.ID() == node.ID() {
			state = e
		}
	}
	if state == nil {
		state = root.Ensure("status").Add("node_state", "id", node.ID())
	}
	if owner := state.Child("transient_attributes"); owner != nil {
		return owner
	}
	return state.Add("transient_attributes", "id", node.ID())
}

// selects returns a function that reports whether an attribute's name is selected.
func (a Attribute) selects() (func(name string) bool, error) {
	if a.Pattern == "" {
		return func(name string) bool { return a.Name == "" || name == a.Name }, nil
	}
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "%v", err)
	}
	return pattern.MatchString, nil
}

// LocalNode returns this node's name.
func (c *Cluster) LocalNode(ctx context.Context) (string, error) {
	if !c.IsLive() {
		return os.Hostname()
	}
	identity, err := api.Identify.Call(ctx, c, api.None{})
	return identity.Node, err
}

func (c *Cluster) withNode(ctx context.Context, a Attribute) (_ Attribute, err error) {
	if a.Node == "" && a.Scope >= ScopePermanent {
		a.Node, err = c.LocalNode(ctx)
	}
	return a, err
}

// gossiped reports whether the attribute is a transient one of a running cluster, and so is not kept in the document.
func (c *Cluster) gossiped(a Attribute) bool { return c.IsLive() && a.Scope == ScopeTransient }

// derived reports whether the selection may include attributes that nobody sets, such as fail
// counts. The cluster works those out from histories and departures when it reports its status.
func (a Attribute) derived() bool {
	return a.Name == "" || a.Name == "shutdown" || strings.HasPrefix(a.Name, "fail-count-") ||
		strings.HasPrefix(a.Name, "last-failure-")
}

// Attributes returns the selected attributes. Private ones are left out.
func (c *Cluster) Attributes(ctx context.Context, a Attribute) ([]cib.Entry, error) {
	if c.gossiped(a) && !a.derived() {
		values, err := api.GetAttributes.Call(ctx, c, api.AttributeQuery{Node: a.Node, Name: a.Name})
		if len(values) == 0 || values[0].Private {
			return nil, err
		}
		return []cib.Entry{{Name: values[0].Name, Value: values[0].Value}}, err
	}
	a, err := c.withNode(ctx, a)
	if err != nil {
		return nil, err
	}
	root, err := c.AttributeDocument(ctx, a)
	if err != nil {
		return nil, err
	}
	_, entries, err := a.find(root)
	return entries, err
}

// AttributeDocument returns the smallest form of the document that has the attribute's scope, and its node if it names one.
func (c *Cluster) AttributeDocument(ctx context.Context, a Attribute) (*cib.Element, error) {
	request := api.ReadRequest{WithStatus: a.Scope == ScopeTransient, NoHistory: true, Abridged: true}
	root, err := c.document(ctx, request)
	if err != nil || a.Node == "" || !c.IsLive() {
		return root, err
	}
	if _, err := FindNode(root, a.Node); err == nil {
		return root, nil
	}
	// A remote node without attributes has no <node> element. It appears
	// only as a resource, and as a member if it has ever joined.
	identity, err := api.Identify.Call(ctx, c, api.None{})
	if err != nil || slices.ContainsFunc(identity.Nodes, func(n api.Node) bool { return n.Remote && n.Name == a.Node }) {
		addRemoteNode(root, a.Node)
		return root, err
	}
	request.Abridged = false
	return c.document(ctx, request)
}

func (a Attribute) find(root *cib.Element) (cib.Sets, []cib.Entry, error) {
	selects, err := a.selects()
	if err != nil {
		return cib.Sets{}, nil, err
	}
	sets, err := a.Sets(root)
	return sets, slices.DeleteFunc(sets.Find(""), func(e cib.Entry) bool { return !selects(e.Name) }), err
}

// SetAttribute gives the selected attributes a value. "value++" and "value+=N"
// add to the present one.
func (c *Cluster) SetAttribute(ctx context.Context, a Attribute, value string) error {
	if c.gossiped(a) {
		_, err := act(ctx, c, api.SetAttribute, api.AttributeUpdate{
			Node: a.Node, Name: a.Name, Pattern: a.Pattern, Value: value, Await: a.Await,
		})
		return err
	}
	a, err := c.withNode(ctx, a)
	if err != nil {
		return err
	}
	return c.Edit(ctx, a.note("set"), func(root *cib.Element) error {
		sets, found, err := a.find(root)
		switch {
		case err != nil:
			return err
		case a.Pattern == "" && len(found) > 1:
			return &cib.AmbiguousError{Entries: found}
		case a.Pattern == "" && len(found) == 0 && a.Name == "":
			return api.Errorf(api.CodeInvalid, "a new attribute needs a name")
		case a.Pattern == "" && len(found) == 0:
			_, _, err = sets.Put(a.Name, cib.Incremented("value", "", value))
		}
		for _, entry := range found {
			entry.SetValue(cib.Incremented("value", entry.Value, value))
		}
		return err
	})
}

// DeleteAttribute deletes the selected attributes, and returns those that the document held.
func (c *Cluster) DeleteAttribute(ctx context.Context, a Attribute) (deleted []cib.Entry, err error) {
	if c.gossiped(a) {
		_, err := act(ctx, c, api.SetAttribute, api.AttributeUpdate{
			Node: a.Node, Name: a.Name, Pattern: a.Pattern, Delete: true, Await: a.Await,
		})
		return nil, err
	}
	if a, err = c.withNode(ctx, a); err != nil {
		return nil, err
	}
	err = c.Edit(ctx, a.note("delete"), func(root *cib.Element) (err error) {
		// find may add an empty owner element. It is run on a copy, so that the document stays unchanged if nothing is deleted.
		if _, deleted, err = a.find(root.Clone()); err != nil || len(deleted) == 0 {
			return err
		}
		if a.Pattern == "" && len(deleted) > 1 {
			return &cib.AmbiguousError{Entries: deleted}
		}
		_, deleted, err = a.find(root)
		for _, entry := range deleted {
			entry.Remove()
		}
		return err
	})
	return deleted, err
}

func (a Attribute) note(verb string) string {
	what := [...]string{"property", "resource default", "operation default", "attribute", "utilization", "attribute"}[a.Scope]
	note := fmt.Sprintf("%s %s %s%s", verb, what, a.Name, a.Pattern)
	if a.Scope >= ScopePermanent {
		note += " of " + a.Node
	}
	return note
}
