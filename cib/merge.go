package cib

import (
	"slices"
	"strings"
)

// Merge gives e the attributes of update, and merges in its children by name and
// id. As the value of an attribute NAME, NAME++ and NAME+=N add to what it was.
func (e *Element) Merge(update *Element) { newLookup().merge(e, update) }

func (l *lookup) merge(e, update *Element) {
	for _, attr := range update.Attrs {
		e.Set(attr.Name, Incremented(attr.Name, e.Get(attr.Name), attr.Value))
	}
	for _, child := range update.Children {
		if child.IsComment() {
			if !slices.ContainsFunc(e.Children, child.Equal) {
				l.add(e, child.Clone())
			}
		} else if own := l.counterpart(e, child); own != nil {
			l.merge(own, child)
		} else {
			own = NewElement(child.Name)
			l.merge(own, child)
			l.add(e, own)
		}
	}
}

// Incremented returns old plus one for the value NAME++, old plus N for NAME+=N,
// and any other value as it is.
func Incremented(name, old, value string) string {
	amount, found := strings.CutPrefix(value, name+"+=")
	if value == name+"++" {
		amount, found = "1", true
	}
	if !found {
		return value
	}
	if versions := VersionAttributes(); slices.Contains(versions[:], name) {
		return decimal(integerOr(old, 0) + integerOr(amount, 0))
	}
	return decimal(int(ScoreOr(old, 0).Add(ScoreOr(amount, 0))))
}

// counterpart returns the child of e into which an update is merged, or nil. A reference matches only the same reference.
func (l *lookup) counterpart(e, update *Element) *Element {
	reference := update.Get("id-ref")
	if reference == "" {
		return l.child(e, update.Key())
	}
	for own := range e.Named(update.Name) {
		if own.Get("id-ref") == reference {
			return own
		}
	}
	return nil
}
