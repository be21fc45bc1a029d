package define

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/executor/agents"
	"systole/ops"
)

// levelTarget reads NODE, regexp%PATTERN or attrib%NAME=VALUE.
func levelTarget(target string) cib.Pairs {
	if pattern, ok := strings.CutPrefix(target, "regexp%"); ok {
		return cib.Pairs{{Name: "target-pattern", Value: pattern}}
	}
	if attribute, ok := strings.CutPrefix(target, "attrib%"); ok {
		name, value, _ := strings.Cut(attribute, "=")
		return cib.Pairs{{Name: "target-attribute", Value: name}, {Name: "target-value", Value: value}}
	}
	return cib.Pairs{{Name: "target", Value: strings.TrimPrefix(target, "node%")}}
}

// LevelTarget spells whom a <fencing-level> is for, as [Document.AddLevel] reads it.
func LevelTarget(level *cib.Element) string {
	switch {
	case level.Get("target-pattern") != "":
		return "regexp%" + level.Get("target-pattern")
	case level.Get("target-attribute") != "":
		return "attrib%" + level.Get("target-attribute") + "=" + level.Get("target-value")
	}
	return level.Get("target")
}

// AddLevel sets the devices of one fencing level, from 1 to 9, of a target: NODE,
// regexp%PATTERN or attrib%NAME=VALUE.
func (d *Document) AddLevel(index, target string, devices []string) error {
	if n, err := strconv.Atoi(index); err != nil || n < 1 || n > 9 {
		return invalid("a level is a number from 1 to 9, not %q", index)
	}
	attributes := levelTarget(target)
	if node := attributes.Get("target"); node != "" {
		if err := d.CheckNode(node); err != nil {
			return err
		}
	}
	for _, device := range devices {
		e, _, err := d.Resource(device)
		if err == nil && e.Get("class") != agents.ClassFence && e.Get("template") == "" {
			err = fmt.Errorf("%s is not a fence device", device)
		}
		if err := d.doubt(err); err != nil && device != "watchdog" {
			return err
		}
	}
	attributes = append(attributes, cib.Pair{Name: "index", Value: index})
	attributes = append(attributes, cib.Pair{Name: "devices", Value: strings.Join(devices, ",")})
	if same := d.levels(index, target); len(same) > 0 {
		setAttributes(same[0], attributes)
	} else {
		d.EnsureSection("fencing-topology").Append(d.Identified("fencing-level", attributes, "fl", attributes[0].Value, index))
	}
	return nil
}

func (d *Document) levels(index, target string) []*cib.Element {
	return slices.DeleteFunc(slices.Collect(d.Section("fencing-topology").Named("fencing-level")), func(level *cib.Element) bool {
		return index != "" && level.Get("index") != index ||
			target != "" && LevelTarget(level) != strings.TrimPrefix(target, "node%")
	})
}

// RemoveLevels removes the levels with an index and a target. An empty one matches all.
func (d *Document) RemoveLevels(index, target string) error {
	levels := d.levels(index, target)
	if len(levels) == 0 && index+target != "" {
		return ops.NotFound("fencing level", strings.TrimSpace(index+" "+target), nil)
	}
	d.drop(levels...)
	return nil
}

// Alert describes an alert or one of its recipients.
type Alert struct {
	// Attributes are its id and description, and an alert's path or a recipient's value.
	Attributes, Options, Meta cib.Pairs
}

func (d *Document) fillAlert(e *cib.Element, spec Alert) error {
	main := map[string]string{"alert": "path", "recipient": "value"}[e.Name]
	if err := only("the "+e.Name, spec.Attributes, "id description "+main); err != nil {
		return err
	}
	setAttributes(e, spec.Attributes)
	if e.Get(main) == "" || e.Name == "alert" && !filepath.IsAbs(e.Get(main)) {
		return invalid("an alert needs path=/ABSOLUTE/PROGRAM, and a recipient needs value=ADDRESS")
	}
	d.SetPairs(e, cib.InstanceAttributes, spec.Options)
	d.SetPairs(e, cib.MetaAttributes, spec.Meta)
	return nil
}

// CreateAlert adds an alert, or a recipient if the id of an alert is given, and returns the new id.
func (d *Document) CreateAlert(of string, spec Alert) (string, error) {
	name, parent := "alert", d.EnsureSection("alerts")
	if of != "" {
		alert, _, err := d.Find("alert", of, "alert")
		if err != nil {
			return "", err
		}
		name, parent = "recipient", alert
	}
	e, err := d.identified(name, spec.Attributes, of, name)
	if err != nil {
		return "", err
	}
	parent.Append(e)
	return e.ID(), d.fillAlert(e, spec)
}

// UpdateAlert changes an alert or a recipient.
func (d *Document) UpdateAlert(id string, spec Alert) error {
	e, _, err := d.Find("alert or recipient", id, "alert", "recipient")
	if err != nil {
		return err
	}
	return d.fillAlert(e, spec)
}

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

// Permission is one line of an ACL role.
type Permission struct {
	// Kind is read, write or deny. Scope is xpath or id, and says what Object is.
	Kind, Scope, Object string
}

// Permit adds permissions to a role, which it makes if need be.
func (d *Document) Permit(id string, permissions []Permission) error {
	role, _, err := d.Find("role", id, "acl_role")
	if err != nil {
		if err := d.claim(id); err != nil {
			return err
		}
		role = d.EnsureSection("acls").Add("acl_role", "id", id)
	}
	for _, p := range permissions {
		scope := map[string]string{"xpath": "xpath", "id": "reference"}[p.Scope]
		if scope == "" || !slices.Contains([]string{"read", "write", "deny"}, p.Kind) {
			return invalid("a permission is read, write or deny, and then xpath XPATH or id ID; not %s %s", p.Kind, p.Scope)
		}
		role.Add("acl_permission", "id", d.NewID(id, p.Kind), "kind", p.Kind, scope, p.Object)
	}
	return nil
}

// Assign gives roles to a user (acl_target) or a group (acl_group), whose entry it makes if need be.
func (d *Document) Assign(kind, name string, roles []string) error {
	holder, _, _ := d.Find("user", name, kind)
	holder = cmp.Or(holder, cib.NewElement(kind, "id", name))
	for _, role := range roles {
		if _, _, err := d.Find("role", role, "acl_role"); err != nil {
			return err
		}
		addReference(holder, "role", role)
	}
	if acls := d.EnsureSection("acls"); !slices.Contains(acls.Children, holder) {
		acls.Append(holder)
	}
	return nil
}

// Unassign takes roles from a user or a group, or removes its entry if none is named.
func (d *Document) Unassign(kind, name string, roles []string) error {
	holder, acls, err := d.Find("user or group", name, kind)
	if err != nil {
		return err
	}
	if len(roles) == 0 {
		// Its id is a login name, which a resource may have too: nothing refers to it.
		acls.Remove(holder)
	}
	return d.removeReferences(holder, roles)
}
