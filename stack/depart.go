package stack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/stack/hot"
)

// remnants returns the parts of an owned element that the stack no longer declares. Each is
// marked either for release, if its deletion policy is Retain, or as leaving.
func (p *planner) remnants(e *cib.Element) ([]Object, error) {
	old := p.owned[e.ID()]
	policy, stays := old.Policies[e.ID()], p.staying[e.ID()]
	// The remnant of e starts without the resources inside it. remnantsInside adds back those that can stay with it.
	own := Object{Origin: old.Origin, Section: old.Section, Definition: Definition{e.Clone()}}
	own.Leaving, own.release = policy != hot.Retain, policy == hot.Retain
	own.Definition.Children = slices.DeleteFunc(own.Definition.Children, (*cib.Element).IsResource)
	if !stays && policy == hot.Snapshot {
		p.snapshot(e)
	}
	var others []Object
	for child := range e.Elements() {
		if !child.IsResource() {
			continue
		}
		apart, err := p.remnantsInside(own, child)
		if err != nil {
			return nil, err
		}
		others = append(others, apart...)
	}
	switch {
	case stays:
		return others, nil
	case isEmptyWrapper(own.Definition.Element):
		p.note(Remove, e.ID(), old.Origin)
		return others, nil
	case own.release:
		p.note(Release, e.ID(), old.Origin)
	default:
		p.note(Remove, e.ID(), old.Origin)
	}
	return append(others, own), nil
}

// remnantsInside adds a child's remnants to its parent's remnant. It returns those that cannot stay inside that parent.
func (p *planner) remnantsInside(parent Object, child *cib.Element) (apart []Object, err error) {
	parentGoes := !p.staying[parent.ID()]
	if p.owned[child.ID()] == nil {
		if parent.release && parentGoes {
			parent.Definition.Append(child)
		} else if !p.staying[child.ID()] {
			return nil, fmt.Errorf("%s does not belong to the stack, but is inside %s, which does; "+
				"move it out, or declare it and use --adopt", child.ID(), parent.ID())
		}
		return nil, nil
	}
	inner, err := p.remnants(child)
	for _, o := range inner {
		// A group can hold any remnant of its members. A clone or a bundle can hold only the child itself.
		fits := parent.Definition.Name == "group" || o.ID() == child.ID()
		if parentGoes && o.Leaving == parent.Leaving && fits {
			parent.Definition.Append(o.Definition.Element)
		} else {
			apart = append(apart, o)
		}
	}
	return apart, err
}

// isEmptyWrapper reports whether e is a group or a clone with no resource inside.
func isEmptyWrapper(e *cib.Element) bool {
	return e.IsResource() && e.Name != "primitive" && e.Name != "bundle" && len(parts(e)) == 1
}

func (p *planner) snapshot(e *cib.Element) {
	if p.Next.Snapshots == nil {
		p.Next.Snapshots = map[string]Definition{}
	}
	p.Next.Snapshots[e.ID()] = Definition{e.Clone()}
	p.note(Save, e.ID(), Origin{})
}

// placeDeparted puts back the resources that are retained, and those that must stop before they are removed. A constraint is
// kept only if it names nothing but leaving resources, so that they stop in order and no other resource stops with them.
func (p *planner) placeDeparted(departed []Object) {
	p.builder = cib.NewBuilder(p.root)
	leaving := leavingIDs(departed)
	for _, o := range departed {
		e, named := o.Definition.Element, references(o.Definition.Element)
		namesOthers := slices.ContainsFunc(named, func(id string) bool { return !leaving[id] })
		concernsLeaving := o.Section == "constraints" && len(named) > 0 && !namesOthers
		if o.Leaving && !o.IsResource() && !concernsLeaving {
			continue
		}
		p.freeIDs(e)
		if o.Leaving && o.IsResource() {
			p.disable(e)
		}
		p.section(o.Section).Append(e)
		if o.Leaving {
			o.Definition = Definition{e.Clone()}
			p.Next.Objects = append(p.Next.Objects, o)
		}
	}
}

func leavingIDs(objects []Object) map[string]bool {
	ids := map[string]bool{}
	for _, o := range objects {
		for _, part := range parts(o.Definition.Element) {
			ids[part.ID()] = o.Leaving && o.IsResource()
		}
	}
	return ids
}

// freeIDs gives new ids to the nested elements of a departed resource, where the stack now uses
// those ids elsewhere. That happens when a bundle is renamed and keeps its storage maps.
func (p *planner) freeIDs(e *cib.Element) {
	for inner := range e.Walk() {
		old := inner.ID()
		if old == "" || inner.IsResource() || isReference(inner) || p.builder.Claim(old) == nil {
			continue
		}
		inner.Set("id", p.builder.NewID(old))
		for _, place := range p.old.Hidden {
			if rest, ok := strings.CutPrefix(place, old+"/"); ok {
				p.renamedSecrets = append(p.renamedSecrets, inner.ID()+"/"+rest)
			}
		}
	}
}

// disable makes a resource stop, even if a resource inside it has a target-role of its own.
func (p *planner) disable(e *cib.Element) {
	const role = "target-role"
	stopped := false
	for inner, parent := range e.Walk() {
		if parent.SetKind() == cib.MetaAttributes && inner.Get("name") == role {
			inner.Set("value", "Stopped")
			stopped = stopped || slices.Contains(e.Children, parent) && parent.Child("rule") == nil
		}
	}
	if !stopped {
		at := slices.IndexFunc(e.Children, (*cib.Element).IsResource)
		if at < 0 {
			at = len(e.Children)
		}
		set := p.builder.Set(cib.MetaAttributes, p.builder.NewID(e.ID(), "leaving"), cib.Pairs{{Name: role, Value: "Stopped"}})
		e.Children = slices.Insert(e.Children, at, set)
	}
}

func isReference(e *cib.Element) bool { return e.Name == "resource_ref" || e.Name == "obj_ref" }

// references lists the resources that a constraint, a tag or a fence level names.
func references(e *cib.Element) []string {
	ids := strings.Split(e.Get("devices"), ",")
	for _, name := range []string{"rsc", "with-rsc", "first", "then"} {
		ids = append(ids, e.Get(name))
	}
	for inner := range e.Walk() {
		if isReference(inner) {
			ids = append(ids, inner.ID())
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

// checkReferences refuses to remove a resource that a remaining element still refers to.
// Constraints from moving or banning the resource do not count, and are removed with it.
func (p *planner) checkReferences() error {
	leaving, now, next := leavingIDs(p.Next.Objects), indexOf(p.root), p.Next.owners()
	for _, name := range []string{"constraints", "tags", "fencing-topology"} {
		section := p.root.Child("configuration").Child(name)
		for _, e := range slices.Collect(section.Elements()) {
			for _, id := range references(e) {
				gone := leaving[id] || p.owned[id] != nil && now[id].Element == nil
				switch {
				case !gone || cmp.Or(next[e.ID()], &Object{}).Leaving:
				case strings.HasPrefix(e.ID(), "cli-ban-") || strings.HasPrefix(e.ID(), "cli-prefer-"):
					section.Remove(e)
				default:
					return fmt.Errorf("%s would be removed, but <%s id=%q> still names it; remove that first", id, e.Name, e.ID())
				}
			}
		}
	}
	return nil
}

// Forget removes the leaving resources, and returns the stack's new record. Call it once they have stopped.
func Forget(root *cib.Element, s *Stack) *Stack {
	next, present := *s, indexOf(root)
	next.Objects = nil
	for _, o := range s.Objects {
		if found, exists := present[o.ID()]; o.Leaving && exists {
			found.parent.Remove(found.Element)
		} else if !o.Leaving {
			next.Objects = append(next.Objects, o)
		}
	}
	next.setHidden(root, s.Hidden)
	return &next
}
