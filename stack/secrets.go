package stack

import (
	"slices"

	"systole/cib"
	"systole/stack/hot"
)

// eachValue visits the attributes of an element and of all within it, with their places. A place is the nearest
// id, the element's name and the attribute's name, so it stays the same when the value changes.
func eachValue(e *cib.Element, visit func(place string, holder *cib.Element, attr *cib.Attr)) {
	var walk func(e *cib.Element, id string)
	walk = func(e *cib.Element, id string) {
		if e.ID() != "" {
			id = e.ID()
		}
		for i := range e.Attrs {
			visit(id+"/"+e.Name+"@"+e.Attrs[i].Name, e, &e.Attrs[i])
		}
		for child := range e.Elements() {
			walk(child, id)
		}
	}
	if e != nil {
		walk(e, "")
	}
}

// markSecrets records where the configuration holds a secret, so that a later plan can mask the old
// value too. Names and ids are never masked: they show in the status anyway.
func (p *planner) markSecrets() {
	hidden := slices.Concat(p.old.Hidden, p.want.Hidden, p.renamedSecrets)
	for _, e := range p.placed {
		eachValue(e, func(place string, _ *cib.Element, attr *cib.Attr) {
			isSecret := p.leftOut[attr.Value] || p.want.secrets.In(attr.Value)
			if isSecret && attr.Name != "id" && attr.Name != "name" {
				hidden = append(hidden, place)
			}
		})
	}
	p.Next.FormerlyHidden = p.old.FormerlyHidden
	p.Next.setHidden(p.root, hidden)
}

// maxFormerlyHidden bounds the places that a record remembers after they have left the configuration.
const maxFormerlyHidden = 1000

// setHidden sorts places into Hidden, if the configuration has them, and FormerlyHidden, if it does not.
func (s *Stack) setHidden(root *cib.Element, places []string) {
	s.Hidden = stillPresent(root, places)
	var former []string
	for _, place := range slices.Concat(s.FormerlyHidden, places) {
		if _, present := slices.BinarySearch(s.Hidden, place); !present && !slices.Contains(former, place) {
			former = append(former, place)
		}
	}
	s.FormerlyHidden = former[max(0, len(former)-maxFormerlyHidden):]
}

// SecretPlaces lists where the stack has, or once had, a secret.
func (s *Stack) SecretPlaces() []string { return slices.Concat(s.FormerlyHidden, s.Hidden) }

// eachAt is eachValue for the attributes at some places.
func eachAt(e *cib.Element, places []string, visit func(place string, attr *cib.Attr)) {
	if len(places) == 0 {
		return
	}
	places = slices.Sorted(slices.Values(places))
	eachValue(e, func(place string, _ *cib.Element, attr *cib.Attr) {
		if _, listed := slices.BinarySearch(places, place); listed {
			visit(place, attr)
		}
	})
}

func stillPresent(root *cib.Element, places []string) []string {
	var present []string
	eachAt(root.Child("configuration"), places, func(place string, _ *cib.Attr) { present = append(present, place) })
	slices.Sort(present)
	return present
}

// Hide masks, in place, the values at some of the places that [Stack.SecretPlaces] lists.
func Hide(root *cib.Element, places []string) {
	eachAt(root, places, func(_ string, attr *cib.Attr) { attr.Value = cib.Redacted })
}

// ValuesAt returns the set of values at some of the places that [Stack.SecretPlaces] lists.
func ValuesAt(root *cib.Element, places []string) map[string]bool {
	values := map[string]bool{}
	eachAt(root, places, func(_ string, attr *cib.Attr) { values[attr.Value] = true })
	return values
}

// MaskChange returns copies of a document before and after a change. It masks the stacks' secrets, and any parameter that is
// named like a secret. A secret that has changed is masked differently in the two, so that a diff shows it.
func MaskChange(before, after *cib.Element, stacks ...*Stack) (_, _ *cib.Element) {
	hidden := map[string]bool{}
	for _, s := range stacks {
		for _, place := range s.Hidden {
			hidden[place] = true
		}
	}
	before, after = before.Clone(), after.Clone()
	isSecret := func(place string, holder *cib.Element, attr *cib.Attr) bool {
		return hidden[place] || holder.Name == "nvpair" && attr.Name == "value" && cib.LooksSecret(holder.Get("name"))
	}
	was := map[string]string{}
	eachValue(before, func(place string, holder *cib.Element, attr *cib.Attr) {
		if isSecret(place, holder, attr) {
			was[place], attr.Value = attr.Value, hot.Masked
		}
	})
	eachValue(after, func(place string, holder *cib.Element, attr *cib.Attr) {
		if old, existed := was[place]; existed && old != attr.Value {
			attr.Value = hot.Masked + " (changed)"
		} else if isSecret(place, holder, attr) {
			attr.Value = hot.Masked
		}
	})
	return before, after
}
