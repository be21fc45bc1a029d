package define

import (
	"slices"
	"strings"

	"systole/cib"
)

// resourceAttributes lists the attributes by which a constraint names a resource.
func resourceAttributes() []string { return []string{"rsc", "with-rsc", "first", "then"} }

// renameReferences has the constraints on one resource bear on another.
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
	e, parent, err := d.Find(thing, id, names...)
	if err == nil {
		d.drop(e, parent)
	}
	return err
}

func (d *Document) drop(e, parent *cib.Element) {
	parent.Remove(e)
	var gone []string
	for inner := range cib.NewElement("").Append(e).Walk() {
		if id := inner.ID(); id != "" && !isReference(inner) {
			gone = append(gone, id)
		}
	}
	d.dropReferences(gone)
	d.dropIfEmpty(parent)
}

// isReference reports whether an element's id is another element's.
func isReference(e *cib.Element) bool {
	return e.Name == "resource_ref" || e.Name == "obj_ref" || e.Name == "role"
}

// dropIfEmpty removes a container that has lost the last of what gave it meaning.
func (d *Document) dropIfEmpty(e *cib.Element) {
	var empty bool
	switch e.Name {
	case "group", "clone", "master":
		empty = len(resourcesIn(e)) == 0
	case "resource_set":
		empty = e.Child("resource_ref") == nil
	case "rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket":
		empty = e.Child("resource_set") == nil
	case "tag", "fencing-topology":
		empty = len(slices.Collect(e.Elements())) == 0
	}
	for other, parent := range d.Root.Walk() {
		if !empty {
			return
		}
		if other == e {
			d.drop(e, parent)
			return
		}
	}
}

func (d *Document) dropReferences(gone []string) {
	isGone := func(id string) bool { return slices.Contains(gone, id) }
	type place struct{ e, parent *cib.Element }
	var dangling []place
	for e, parent := range d.Root.Child("configuration").Walk() {
		dangles := isReference(e) && isGone(e.ID()) || e.Name == "acl_permission" && isGone(e.Get("reference"))
		if parent.Name == "constraints" {
			dangles = slices.ContainsFunc(resourceAttributes(), func(name string) bool { return isGone(e.Get(name)) })
		}
		if devices := strings.Split(e.Get("devices"), ","); e.Name == "fencing-level" && slices.ContainsFunc(devices, isGone) {
			// A level without one of its devices would report a node as off that still has power.
			dangles = true
		}
		if dangles {
			dangling = append(dangling, place{e, parent})
		}
	}
	for _, at := range dangling {
		d.drop(at.e, at.parent)
	}
}
