package cib

import "slices"

// lookup is an index of children by name and id, which also removes many children in
// one pass. While it is in use, children must be added and removed only through it.
type lookup struct {
	byKey map[*Element]map[Pair][]*Element
	// gone holds, by parent, the children that are removed but not yet swept.
	gone map[*Element]map[*Element]bool
}

// fewChildren is the number up to which a scan is quicker than an index.
const fewChildren = 8

func newLookup() *lookup {
	return &lookup{map[*Element]map[Pair][]*Element{}, map[*Element]map[*Element]bool{}}
}

// child returns the child with that name and id. Given no id, it settles for the first of that name.
func (l *lookup) child(parent *Element, key Pair) *Element {
	candidates, gone := parent.Children, l.gone[parent]
	if len(candidates) > fewChildren {
		candidates = l.index(parent)[key]
	}
	for _, child := range candidates {
		if child.Key() == key && !gone[child] {
			return child
		}
	}
	if key.Value == "" {
		for child := range parent.Named(key.Name) {
			if !gone[child] {
				return child
			}
		}
	}
	return nil
}

func (l *lookup) index(parent *Element) map[Pair][]*Element {
	if l.byKey[parent] == nil {
		index := make(map[Pair][]*Element, len(parent.Children))
		for _, child := range parent.Children {
			index[child.Key()] = append(index[child.Key()], child)
		}
		l.byKey[parent] = index
	}
	return l.byKey[parent]
}

func (l *lookup) add(parent, child *Element) {
	parent.Append(child)
	if index := l.byKey[parent]; index != nil {
		index[child.Key()] = append(index[child.Key()], child)
	}
}

// forget must follow a change to the id of a parent's child.
func (l *lookup) forget(parent *Element) { delete(l.byKey, parent) }

// remove takes effect on the parent's Children at the next sweep.
func (l *lookup) remove(parent, child *Element) {
	if l.gone[parent] == nil {
		l.gone[parent] = map[*Element]bool{}
	}
	l.gone[parent][child] = true
}

func (l *lookup) sweep(parent *Element) {
	if gone := l.gone[parent]; gone != nil {
		parent.Children = slices.DeleteFunc(parent.Children, func(child *Element) bool { return gone[child] })
		delete(l.gone, parent)
		l.forget(parent)
	}
}

func (l *lookup) sweepAll() {
	for parent := range l.gone {
		l.sweep(parent)
	}
}

// RemovePlaces takes elements, none of which is the root, out of their document.
func RemovePlaces(places []*Place) {
	l := newLookup()
	for _, place := range places {
		l.remove(place.Parent.Element, place.Element)
	}
	l.sweepAll()
}
