package define

import (
	"slices"
	"strings"

	"systole/cib"
)

// resourceAttributes lists the attributes by which a constraint names a resource.
func resourceAttributes() []string { return []string{"rsc", "with-rsc", "first", "then"} }

// renameReferences changes the constraints that name one resource to name another.
func (d *Document) renameReferences(from, to string) {
	for e := range d.Section("constraints").Walk() {
		for _, name := range resourceAttributes() {
			if e.Get(name) == from {
				e.Set(name, to)
			}
		}
		if e.Name == "resource_ref" && e.ID() == from {
			e.Set("id", to)
		}
	}
}

// Remove deletes the element with an id and one of the names. With it go the
// constraints and other references that would dangle, and a group or clone left empty.
func (d *Document) Remove(thing, id string, names ...string) error {
	e, _, err := d.Find(thing, id, names...)
	if err == nil {
		d.drop(e)
	}
	return err
}

// RemoveResources is Remove for several resources, of which one may be inside another.
func (d *Document) RemoveResources(ids []string) (err error) {
	resources := make([]*cib.Element, len(ids))
	for i, id := range ids {
		if resources[i], _, err = d.Resource(id); err != nil {
			return err
		}
	}
	d.drop(resources...)
	return nil
}

// drop removes elements. It then removes what refers to them or is left empty, and repeats that until nothing changes.
func (d *Document) drop(elements ...*cib.Element) {
	for len(elements) > 0 {
		doomed, gone := map[*cib.Element]bool{}, map[string]bool{}
		for e := range cib.NewElement("").Append(elements...).Walk() {
			doomed[e] = true
			if e.ID() != "" && !isReference(e) {
				gone[e.ID()] = true
			}
		}
		elements = nil
		for e := range cib.NewElement("").Append(d.Root.Child("configuration")).Walk() {
			had := len(e.Children)
			e.Children = slices.DeleteFunc(e.Children, func(child *cib.Element) bool { return doomed[child] })
			if len(e.Children) < had && isLeftEmpty(e) || dangles(e, gone) {
				elements = append(elements, e)
			}
		}
	}
}

// isReference reports whether an element's id is another element's.
func isReference(e *cib.Element) bool {
	return e.Name == "resource_ref" || e.Name == "obj_ref" || e.Name == "role"
}

// isLeftEmpty reports whether an element that has lost a child now has none that gives it a purpose.
func isLeftEmpty(e *cib.Element) bool {
	switch e.Name {
	case "group", "clone", "master":
		return len(resourcesIn(e)) == 0
	case "resource_set":
		return e.Child("resource_ref") == nil
	case "rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket":
		return e.Child("resource_set") == nil
	case "tag", "fencing-topology":
		return len(slices.Collect(e.Elements())) == 0
	}
	return false
}

func (d *Document) dropIfHollow(e *cib.Element) {
	if isLeftEmpty(e) {
		d.drop(e)
	}
}

// dangles reports whether an element names something that is gone.
func dangles(e *cib.Element, gone map[string]bool) bool {
	switch e.Name {
	case "rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket":
		return slices.ContainsFunc(resourceAttributes(), func(name string) bool { return gone[e.Get(name)] })
	case "acl_permission":
		return gone[e.Get("reference")]
	case "fencing-level":
		// A level without one of its devices would report a node as off that still has power.
		return slices.ContainsFunc(strings.Split(e.Get("devices"), ","), func(device string) bool {
			return gone[strings.TrimSpace(device)]
		})
	}
	return isReference(e) && gone[e.ID()]
}
