package define

import (
	"slices"

	"systole/cib"
)

// Tag adds resources to a tag, which it makes if need be.
func (d *Document) Tag(id string, resources []string) error {
	tag, _, err := d.Find("tag", id, "tag")
	if err != nil {
		if err := d.claim(id); err != nil {
			return err
		}
		tag = d.EnsureSection("tags").Add("tag", "id", id)
	}
	for _, resource := range resources {
		if _, _, err := d.Resource(resource); err != nil {
			return err
		}
		addReference(tag, "obj_ref", resource)
	}
	return nil
}

func addReference(parent *cib.Element, name, id string) {
	if !slices.ContainsFunc(parent.Children, func(e *cib.Element) bool { return e.ID() == id }) {
		parent.Add(name, "id", id)
	}
}

// Untag takes resources out of a tag. A tag that is left empty is removed.
func (d *Document) Untag(id string, resources []string) error {
	tag, _, err := d.Find("tag", id, "tag")
	if err != nil {
		return err
	}
	return d.removeReferences(tag, resources)
}

func (d *Document) removeReferences(parent *cib.Element, ids []string) error {
	for _, id := range ids {
		i := slices.IndexFunc(parent.Children, func(e *cib.Element) bool { return e.ID() == id })
		if i < 0 {
			return invalid("%s does not have %s", parent.ID(), id)
		}
		d.drop(parent.Children[i])
	}
	return nil
}
