package stack

import (
	"fmt"
	"maps"
	"slices"

	"systole/cib"
	"systole/stack/hot"
)

// Verb is what happens to an object or a setting.
type Verb string

// The verbs.
const (
	Create  Verb = "create"
	Update  Verb = "update"
	Remove  Verb = "remove"
	Adopt   Verb = "adopt"   // it was there, and the stack now owns it
	Release Verb = "release" // it stays, and the stack no longer owns it
	Restore Verb = "restore" // a setting gets the value that it had before the stack
	Save    Verb = "snapshot"
)

// Change is one line of a plan.
type Change struct {
	Verb Verb `json:"verb"`
	// Subject is an id, or names a setting.
	Subject string `json:"subject"`
	Origin
}

// Plan is what applying a stack does.
type Plan struct {
	Changes []Change
	// Kept lists the admins' changes to the stack's resources, such as disabling one, that the plan preserves.
	Kept []Drift
	// Next is the stack's record afterwards.
	Next *Stack
	// Undo is the stack that reverses the plan, if it is applied with adoption.
	Undo *Stack
}

// located is an element of the configuration, with its parent.
type located struct {
	*cib.Element
	parent *cib.Element
}

// indexOf finds the elements that a stack could own: the children of sections, and resources.
func indexOf(root *cib.Element) map[string]located {
	index := map[string]located{}
	for section := range root.Child("configuration").Elements() {
		for e, parent := range section.Walk() {
			if section.Name != "nodes" && (parent == section || e.IsResource()) {
				index[e.ID()] = located{e, parent}
			}
		}
	}
	return index
}

// ownersAmong maps each id that one of the stacks owns to that stack.
func ownersAmong(stacks []*Stack) map[string]*Stack {
	owners := map[string]*Stack{}
	for _, s := range stacks {
		for id := range s.owners() {
			owners[id] = s
		}
	}
	return owners
}

type planner struct {
	Plan
	root      *cib.Element
	builder   *cib.Builder
	want, old *Stack
	others    []*Stack
	// present is the configuration as it was found.
	present map[string]located
	// wanted and owned map ids to the objects of the new stack and of the old.
	wanted, owned map[string]*Object
	// placed holds the elements that were made from the template.
	placed []*cib.Element
	// staying holds their ids, and those of the resources inside them.
	staying map[string]bool
	// renamedSecrets are the new places of the secrets in elements that have left the stack and were given new ids.
	renamedSecrets []string
	// normalizer reads the configuration as it was found.
	normalizer *normalizer
	// leftOut has the secrets whose values the template takes from the cluster. added has
	// the nested elements, such as pairs, that the configuration lacked.
	leftOut map[string]bool
	added   []*cib.Element
}

// Apply changes a configuration so that it holds what a stack declares, and touches nothing that the stack
// does not own. stacks are the records of all the cluster's stacks, including any earlier record of this one.
// With adopt, an element that has a declared id and belongs to no stack is taken over.
//
// A resource that the stack no longer declares stays, disabled and marked as leaving, so that it is
// stopped with its own definition and in order. Forget removes it. After an error, discard root.
func Apply(root *cib.Element, want *Stack, stacks []*Stack, adopt bool) (*Plan, error) {
	p := &planner{
		root: root, want: want, old: Empty(want.Name), present: indexOf(root), wanted: want.owners(),
		staying: map[string]bool{}, normalizer: newNormalizer(root), leftOut: map[string]bool{},
	}
	for _, s := range stacks {
		if s.Name == want.Name {
			p.old = s
		} else {
			p.others = append(p.others, s)
		}
	}
	next, undo := *want, *p.old
	next.Objects, next.Settings, next.Snapshots = nil, nil, maps.Clone(p.old.Snapshots)
	undo.Objects = slices.DeleteFunc(slices.Clone(undo.Objects), func(o Object) bool { return o.Leaving })
	p.Next, p.Undo, p.owned = &next, &undo, p.old.owners()

	for _, step := range []func() error{
		p.checkImmutable, func() error { return p.claim(adopt) }, p.placeObjects, p.checkReferences, p.placeSettings,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.markSecrets()
	return &p.Plan, nil
}

func (p *planner) note(verb Verb, subject string, origin Origin) {
	p.Changes = append(p.Changes, Change{verb, subject, origin})
}

func (p *planner) section(name string) *cib.Element {
	return p.root.Ensure("configuration").Ensure(name)
}

func (p *planner) checkImmutable() error {
	for _, old := range p.old.Parameters {
		for _, now := range p.want.Parameters {
			if now.Name == old.Name && old.Immutable != "" && now.Immutable != "" && now.Immutable != old.Immutable {
				return fmt.Errorf("parameter %s is immutable, and cannot be given a new value", now.Name)
			}
		}
	}
	return nil
}

// claim makes sure that each declared id is free or the stack's own.
func (p *planner) claim(adopt bool) error {
	foreign := ownersAmong(p.others)
	for _, o := range p.want.Objects {
		for _, part := range parts(o.Definition.Element) {
			id := part.ID()
			found, exists := p.present[id]
			if p.owned[id] != nil {
				continue
			}
			if owner := foreign[id]; owner != nil {
				return fmt.Errorf("%s belongs to stack %s", id, owner.Name)
			}
			if !exists {
				continue
			}
			if !adopt {
				return fmt.Errorf("%s exists already, and does not belong to the stack; "+
					"give resource %s another name, or take it over with --adopt", id, o.Resource)
			}
			adopted := Object{Origin: o.Origin, Section: o.Section, Definition: Definition{found.Clone()}, release: true}
			p.owned[id] = &adopted
			if p.owned[found.parent.ID()] == nil {
				p.Undo.Objects = append(p.Undo.Objects, adopted)
			}
			p.note(Adopt, id, o.Origin)
		}
	}
	return nil
}

// placeObjects removes the elements that the stack owns, and puts the declared ones in their places.
func (p *planner) placeObjects() error {
	elements, err := p.realize()
	if err != nil {
		return err
	}
	var departed []Object
	for _, found := range p.ownedRoots() {
		left, err := p.remnants(found.Element)
		if err != nil {
			return err
		}
		departed = append(departed, left...)
		at := slices.Index(found.parent.Children, found.Element)
		if e := elements[found.ID()]; e != nil && p.wanted[found.ID()].fitsIn(found.parent) {
			found.parent.Children[at] = e
			delete(elements, found.ID())
		} else if len(left) == 1 && left[0].release && left[0].Definition.Equal(found.Element) {
			departed = departed[:len(departed)-1] // retained as it is, where it is
		} else {
			found.parent.Remove(found.Element)
		}
	}
	for _, o := range p.want.Objects {
		if e := elements[o.ID()]; e != nil {
			p.section(o.Section).Append(e)
		}
	}
	p.renumberAdded()
	p.placeDeparted(departed)
	return nil
}

// fitsIn reports whether the object can be a child of an element.
func (o Object) fitsIn(parent *cib.Element) bool {
	return parent.Name == o.Section || o.IsResource() && parent.IsResource()
}

// ownedRoots lists the owned elements that are inside no other owned one, in the document's order.
func (p *planner) ownedRoots() []located {
	var roots []located
	for e, parent := range p.root.Child("configuration").Walk() {
		if found := p.present[e.ID()]; found.Element == e && p.owned[e.ID()] != nil && p.owned[parent.ID()] == nil {
			roots = append(roots, found)
		}
	}
	return roots
}

// realize returns the element for each declared object, by id, and records the changes. If the
// configuration has an equivalent element already, that is kept, with its ids and its spelling.
func (p *planner) realize() (map[string]*cib.Element, error) {
	last := p.old
	if last.Name == "" { // A bundle that belongs to no stack has no record of what its file declared.
		last = &Stack{}
	}
	elements, keeper := map[string]*cib.Element{}, newHoldKeeper(p.normalizer.document, p.present, last)
	for _, o := range p.want.Objects {
		e, err := p.declaredElement(&o)
		if err != nil {
			return nil, err
		}
		p.Kept = append(p.Kept, keeper.keep(e, nil)...)
		elements[o.ID()] = e
		if !o.release {
			p.Next.Objects = append(p.Next.Objects, o)
		}
	}
	unchanged := p.unchangedObjects(elements)
	for _, o := range p.want.Objects {
		found, exists := p.present[o.ID()]
		switch {
		case unchanged[o.ID()]:
			elements[o.ID()] = found.Clone()
		case exists:
			p.note(Update, o.ID(), o.Origin)
		default:
			p.note(Create, o.ID(), o.Origin)
		}
		e := elements[o.ID()]
		if !unchanged[o.ID()] {
			p.added = append(p.added, p.keepIDs(e)...)
		}
		p.placed = append(p.placed, e)
		for _, part := range parts(e) {
			p.staying[part.ID()] = true
		}
	}
	return elements, nil
}

// declaredElement returns the element that an object asks for, and gives the object the definition to record.
func (p *planner) declaredElement(o *Object) (*cib.Element, error) {
	found, exists := p.present[o.ID()]
	sameKind := exists && found.Name == o.Definition.Name
	guest := found.Child("primitive")
	// A bundle may hold a resource that the stack does not own. That resource stays in it.
	hasForeignGuest := sameKind && found.Name == "bundle" && guest != nil && p.owned[guest.ID()] == nil
	if sameKind && o.CreateOnly && !p.owned[o.ID()].Leaving {
		o.Definition = Definition{found.Clone()}
		if hasForeignGuest {
			o.Definition.Remove(o.Definition.Child("primitive"))
		}
		return found.Clone(), nil
	}
	o.Definition = Definition{o.Definition.Clone()}
	if err := p.keepSecrets(o.Definition.Element); err != nil {
		return nil, err
	}
	e := o.Definition.Clone()
	if hasForeignGuest && e.Child("primitive") == nil {
		e.Append(guest.Clone())
	}
	return e, nil
}

// Rollback undoes a plan that has been committed. What the plan created is removed, whatever its deletion policy.
func (p *Plan) Rollback(root *cib.Element, stacks []*Stack) (*Plan, error) {
	stacks = slices.Clone(stacks)
	for i, s := range stacks {
		if s.Name != p.Undo.Name {
			continue
		}
		plain := *s
		plain.Objects, plain.Settings = slices.Clone(s.Objects), slices.Clone(s.Settings)
		for j := range plain.Objects {
			plain.Objects[j].Policies = nil
		}
		for j := range plain.Settings {
			plain.Settings[j].Policy = hot.Delete
		}
		plain.Parameters = nil
		stacks[i] = &plain
	}
	return Apply(root, p.Undo, stacks, true)
}
