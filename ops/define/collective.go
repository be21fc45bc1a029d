package define

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"systole/cib"
	"systole/ops"
)

// isWrapper reports whether an element is a clone or a bundle, which runs copies of the one resource in it.
func isWrapper(e *cib.Element) bool {
	return e.Name == "clone" || e.Name == "master" || e.Name == "bundle"
}

func resourcesIn(e *cib.Element) []*cib.Element {
	return slices.DeleteFunc(slices.Collect(e.Elements()), func(child *cib.Element) bool { return !child.IsResource() })
}

// replace puts other elements in a child's place.
func replace(parent, child *cib.Element, with ...*cib.Element) {
	i := slices.Index(parent.Children, child)
	parent.Children = slices.Replace(parent.Children, i, i+1, with...)
}

// Position is a place in a group. The zero value is its end.
type Position struct{ Before, After string }

// AddToGroup moves primitives into a group, which it makes if need be.
func (d *Document) AddToGroup(id string, members []string, at Position) error {
	group, _, err := d.Find("group", id, "group")
	if err != nil {
		if err := d.claim(id); err != nil {
			return err
		}
		group = d.Group(id, nil)
		d.EnsureSection("resources").Append(group)
	}
	var moved []*cib.Element
	for _, member := range members {
		e, parent, err := d.Resource(member)
		switch {
		case err != nil:
			return err
		case e.Name != "primitive":
			return invalid("%s is a %s, and a group holds only primitives", member, e.Name)
		case isWrapper(parent):
			return invalid("%s is in the %s %s, and must leave it first", member, parent.Name, parent.ID())
		}
		parent.Remove(e)
		moved = append(moved, e)
		if parent != group {
			d.dropIfHollow(parent)
		}
	}
	i := len(group.Children)
	if neighbour := cmp.Or(at.Before, at.After); neighbour != "" {
		i = slices.IndexFunc(group.Children, func(e *cib.Element) bool { return e.ID() == neighbour })
		if i < 0 {
			return invalid("%s is not one of the other members of %s", neighbour, id)
		}
		if at.Before == "" {
			i++
		}
	}
	group.Children = slices.Insert(group.Children, i, moved...)
	return nil
}

// Ungroup takes members out of a group, or all if none is named. An empty group is removed.
func (d *Document) Ungroup(id string, members []string) error {
	group, parent, err := d.Find("group", id, "group")
	if err != nil {
		return err
	}
	leaving := resourcesIn(group)
	for _, member := range members {
		if !slices.ContainsFunc(leaving, func(e *cib.Element) bool { return e.ID() == member }) {
			return invalid("%s is not in the group %s", member, id)
		}
	}
	leaving = slices.DeleteFunc(leaving, func(e *cib.Element) bool {
		return len(members) > 0 && !slices.Contains(members, e.ID())
	})
	if isWrapper(parent) && len(leaving) == len(resourcesIn(group)) {
		return invalid("%s is cloned; first run: systole resource unclone %[1]s", id)
	}
	for _, e := range leaving {
		group.Remove(e)
		d.inherit(e, group)
		d.inherit(e, parent)
		d.Section("resources").Append(e)
	}
	d.dropIfHollow(group)
	return nil
}

// inherit copies target-role and is-managed to a resource that leaves its parent, so that it stays stopped or unmanaged.
func (d *Document) inherit(e, parent *cib.Element) {
	own := d.Values(e, cib.MetaAttributes)
	for _, pair := range d.Values(parent, cib.MetaAttributes) {
		role, _ := cib.ParseRole(pair.Value)
		stopped := pair.Name == "target-role" && role == cib.RoleStopped
		if (stopped || pair.Name == "is-managed" || pair.Name == "maintenance") && own.Get(pair.Name) == "" {
			d.SetPairs(e, cib.MetaAttributes, cib.Pairs{pair})
		}
	}
}

// Clone describes a clone.
type Clone struct {
	// ID is RESOURCE-clone if empty.
	ID         string
	Promotable bool
	Meta       cib.Pairs
}

// IDFor returns the clone's id, or the resource's own if there is no clone.
func (c *Clone) IDFor(resource string) string {
	if c == nil {
		return resource
	}
	return cmp.Or(c.ID, resource+"-clone")
}

// CloneResource has a primitive or a group run on several nodes.
func (d *Document) CloneResource(ctx context.Context, id string, spec Clone) error {
	e, parent, err := d.Resource(id)
	switch {
	case err != nil:
		return err
	case isWrapper(e):
		return invalid("%s is a %s, which cannot be cloned", id, e.Name)
	case parent.Name != "resources":
		return invalid("%s is in the %s %s, and must leave it first", id, parent.Name, parent.ID())
	}
	if spec.Promotable {
		spec.Meta = cib.Pairs{{Name: "promotable", Value: "true"}}.Fill(spec.Meta)
		metadata, err := d.metadata(ctx, ops.AgentOf(e))
		if err == nil && !metadata.Supports(string(cib.TaskPromote)) && !d.Force {
			return d.doubt(fmt.Errorf("%s cannot be promotable, since %s has no promote action", id, metadata.Agent))
		}
	}
	if err := d.claim(spec.IDFor(id)); err != nil {
		return err
	}
	replace(parent, e, d.Clone(spec.IDFor(id), spec.Meta, e))
	d.renameReferences(id, spec.IDFor(id))
	return d.checkOptions(cib.ResourceOptions, false, spec.Meta)
}

// Unclone turns a clone back into a single resource. The id is that of the clone or of the resource in it.
func (d *Document) Unclone(id string) error {
	clone, parent, err := d.Resource(id)
	if err != nil {
		return err
	}
	if !isWrapper(clone) {
		clone = parent
	}
	inner := resourcesIn(clone)
	if clone.Name != "clone" && clone.Name != "master" || len(inner) == 0 {
		return invalid("%s is not cloned", id)
	}
	d.inherit(inner[0], clone)
	replace(d.Section("resources"), clone, inner[0])
	d.renameReferences(clone.ID(), inner[0].ID())
	clone.Remove(inner[0])
	d.drop(clone)
	return nil
}
