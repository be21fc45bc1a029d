package stack

import (
	"cmp"
	"fmt"
	"slices"

	"systole/cib"
)

// This file has what an apply preserves of the existing configuration.

// hold is a meta attribute with which an admin disables a resource, or takes it out of the cluster's control.
type hold struct {
	name string
	// state names the state that a value puts the resource in. It is "" for a value that has no such effect.
	state func(value string) string
}

func holds() []hold {
	when := func(wanted bool, state string) func(string) string {
		return func(value string) string {
			if cib.BoolOr(value, !wanted) == wanted {
				return state
			}
			return ""
		}
	}
	return []hold{
		{"target-role", func(value string) string {
			role, _ := cib.ParseRole(value)
			return map[cib.Role]string{cib.RoleStopped: "disabled", cib.RoleUnpromoted: "unpromoted"}[role]
		}},
		{"is-managed", when(false, "unmanaged")},
		{"maintenance", when(true, "in maintenance")},
	}
}

// holdKeeper finds the holds that admins have put on a stack's resources.
type holdKeeper struct {
	document *cib.Builder
	present  map[string]located
	// declared has the resources as the stack last declared them, by id.
	declared map[string]*cib.Element
}

func newHoldKeeper(document *cib.Builder, present map[string]located, last *Stack) *holdKeeper {
	k := &holdKeeper{document, present, map[string]*cib.Element{}}
	for _, o := range last.Objects {
		for _, part := range parts(o.Definition.Element) {
			k.declared[part.ID()] = part
		}
	}
	return k
}

// adminsValue returns the value of a hold on an existing resource, if an
// admin has set it and not the stack. Otherwise it returns "".
func (k *holdKeeper) adminsValue(id string, h hold) string {
	value := k.document.Values(k.present[id].Element, cib.MetaAttributes).Get(h.name)
	if h.state(value) == "" || value == k.document.Values(k.declared[id], cib.MetaAttributes).Get(h.name) {
		return ""
	}
	return value
}

// keep copies the admins' holds to a declared resource and those inside it, except where the
// template sets the attribute itself. outer has the ids of the declared resources around it.
func (k *holdKeeper) keep(e *cib.Element, outer []string) (kept []Drift) {
	for _, h := range holds() {
		if _, declared := k.document.Sets(e, cib.MetaAttributes).Lookup(h.name); declared || !e.IsResource() {
			continue
		}
		// A resource that leaves a disabled group stays disabled.
		value := k.adminsValue(e.ID(), h)
		isLeft := func(around *cib.Element) bool {
			return around != nil && around.IsResource() && !slices.Contains(outer, around.ID())
		}
		for at := k.present[e.ID()].parent; isLeft(at); at = k.present[at.ID()].parent {
			value = cmp.Or(value, k.adminsValue(at.ID(), h))
		}
		if value != "" {
			k.document.Sets(e, cib.MetaAttributes).Set(h.name, value)
			kept = append(kept, Drift{e.ID(), "stays " + h.state(value)})
		}
	}
	for child := range e.Elements() {
		if child.IsResource() {
			kept = append(kept, k.keep(child, append(slices.Clip(outer), e.ID()))...)
		}
	}
	return kept
}

// keepSecrets copies into a declared element the secret values that only the cluster has: those
// that an export left out, and those that have been moved to files on the nodes.
func (p *planner) keepSecrets(e *cib.Element) (err error) {
	for _, part := range parts(e) {
		var now *cib.Element
		if found, exists := p.present[part.ID()]; exists {
			now = p.normalizer.normal(found.Element)
		}
		eachDetail(part, now, func(detail, present *cib.Element) {
			if detail.IsPair() && present.Get("value") == cib.KeptOnNode && detail.Get("value") != cib.KeptOnNode {
				detail.Set("value", cib.KeptOnNode)
				p.Kept = append(p.Kept, Drift{
					"parameter " + detail.Get("name") + " of " + part.ID(), "stays in the nodes' files",
				})
			}
			err = cmp.Or(err, p.fillLeftOut(part, detail, present))
		})
	}
	return err
}

func (p *planner) fillLeftOut(owner, detail, present *cib.Element) error {
	for i, attr := range detail.Attrs {
		if attr.Value != cib.Redacted || p.want.standsAlone {
			continue
		}
		value, known := present.Lookup(attr.Name)
		if !known {
			return errLeftOut(cmp.Or(detail.Get("name"), attr.Name) + " of " + owner.ID())
		}
		detail.Attrs[i].Value, p.leftOut[value] = value, true
	}
	return nil
}

func errLeftOut(what string) error {
	return fmt.Errorf("%s was left out of an export, and this cluster has no value for it; "+
		"give its parameter in an environment file", what)
}

// keepIDs gives the nested elements of a declared element the ids that they
// have in the configuration. It returns those that are new.
func (p *planner) keepIDs(e *cib.Element) (added []*cib.Element) {
	for _, part := range parts(e) {
		eachDetail(part, p.present[part.ID()].Element, func(detail, present *cib.Element) {
			switch {
			case detail.ID() == "" || hasOwnID(detail) || detail.Name == "port-mapping":
			case present.ID() != "":
				detail.Set("id", present.ID())
			default:
				added = append(added, detail)
			}
		})
	}
	return added
}

// renumberAdded changes the ids of new nested elements, where the configuration already uses them.
func (p *planner) renumberAdded() {
	wished := make([]string, len(p.added))
	for i, detail := range p.added {
		wished[i] = detail.ID()
		detail.Set("id", "")
	}
	ids := cib.NewBuilder(p.root)
	for i, detail := range p.added {
		detail.Set("id", ids.NewID(wished[i]))
	}
}

// unchangedObjects returns the ids of the declared elements for which the configuration has an
// equivalent. An element that refers into another one counts only if that one is unchanged too.
func (p *planner) unchangedObjects(elements map[string]*cib.Element) map[string]bool {
	unchanged := map[string]bool{}
	for id, e := range elements {
		found, exists := p.present[id]
		unchanged[id] = exists && p.normalizer.same(found.Element, e)
	}
	if p.normalizer.ids == nil {
		return unchanged
	}
	for again := true; again; {
		again = false
		doomed := p.detailsOfChanged(unchanged)
		for id := range unchanged {
			if unchanged[id] && refersTo(p.present[id].Element, doomed) {
				unchanged[id], again = false, true
			}
		}
	}
	return unchanged
}

// detailsOfChanged returns the ids in the stack's elements that are to be replaced or removed.
func (p *planner) detailsOfChanged(unchanged map[string]bool) map[string]bool {
	ids := map[string]bool{}
	for _, found := range p.ownedRoots() {
		if unchanged[found.ID()] {
			continue
		}
		for inner := range cib.NewElement("").Append(found.Element).Walk() {
			ids[inner.ID()] = inner.ID() != ""
		}
	}
	return ids
}

func refersTo(e *cib.Element, ids map[string]bool) bool {
	for inner := range e.Walk() {
		if ids[inner.Get("id-ref")] {
			return true
		}
	}
	return false
}

// WithoutAgentState returns the stack without the settings that resource agents now write, and lists those.
func (s *Stack) WithoutAgentState(written map[cib.AttributeKey]bool) (rest *Stack, kept []Drift) {
	rest = new(*s)
	rest.Settings = slices.DeleteFunc(slices.Clone(s.Settings), func(setting Setting) bool {
		if !written[cib.AttributeKey{Node: setting.Node, Kind: setting.Set, Name: setting.Name}] {
			return false
		}
		kept = append(kept, Drift{setting.String(), "stays as a resource agent wrote it"})
		return true
	})
	return rest, kept
}
