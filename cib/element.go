package cib

import (
	"fmt"
	"iter"
	"slices"
)

// CommentName is the Name of an Element that stands for an XML comment.
const CommentName = "#comment"

// Attr is one XML attribute.
type Attr struct{ Name, Value string }

// Element is a node of a CIB document. It keeps order, comments and unknown
// attributes. Reading methods accept a nil Element, so that paths can be
// chained: root.Child("configuration").Child("resources").
type Element struct {
	Name     string
	Attrs    []Attr
	Children []*Element
	// Text is a comment's content, or an element's character data unless that
	// is only white space.
	Text string
	// Line is where the element began in its source, or 0 if it had none.
	Line int
}

// NewElement builds an element from alternating attribute names and values.
func NewElement(name string, namesAndValues ...string) *Element {
	e := &Element{Name: name, Attrs: make([]Attr, 0, len(namesAndValues)/2)}
	for pair := range slices.Chunk(namesAndValues, 2) {
		e.Attrs = append(e.Attrs, Attr{pair[0], pair[1]})
	}
	return e
}

// IsComment reports whether e stands for an XML comment.
func (e *Element) IsComment() bool { return e.Name == CommentName }

// Lookup returns an attribute's value, and whether the attribute is present.
func (e *Element) Lookup(name string) (string, bool) {
	if e == nil {
		return "", false
	}
	for i := range e.Attrs {
		if e.Attrs[i].Name == name {
			return e.Attrs[i].Value, true
		}
	}
	return "", false
}

// Get returns an attribute's value, or "" if it is absent.
func (e *Element) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// ID returns the id attribute.
func (e *Element) ID() string { return e.Get("id") }

// Key is what an element is recognised by among its siblings: its name and its id.
func (e *Element) Key() Pair { return Pair{e.Name, e.ID()} }

// Set gives an attribute a value, keeping its position, and returns e.
func (e *Element) Set(name, value string) *Element {
	for i := range e.Attrs {
		if e.Attrs[i].Name == name {
			e.Attrs[i].Value = value
			return e
		}
	}
	e.Attrs = append(e.Attrs, Attr{name, value})
	return e
}

// SetNonEmpty is Set, except that it does nothing for an empty value.
func (e *Element) SetNonEmpty(name, value string) *Element {
	if value == "" {
		return e
	}
	return e.Set(name, value)
}

// Unset removes an attribute.
func (e *Element) Unset(name string) {
	e.Attrs = slices.DeleteFunc(e.Attrs, func(a Attr) bool { return a.Name == name })
}

// Child returns the first child with the given name, or nil.
func (e *Element) Child(name string) *Element {
	for child := range e.Named(name) {
		return child
	}
	return nil
}

// Ensure returns the first child with the given name, appending one if need be.
func (e *Element) Ensure(name string) *Element {
	if child := e.Child(name); child != nil {
		return child
	}
	return e.Add(name)
}

// Add appends a new child, built as by [NewElement], and returns the child.
func (e *Element) Add(name string, namesAndValues ...string) *Element {
	child := NewElement(name, namesAndValues...)
	e.Children = append(e.Children, child)
	return child
}

// Append adds children at the end, and returns e.
func (e *Element) Append(children ...*Element) *Element {
	e.Children = append(e.Children, children...)
	return e
}

// Remove takes a direct child away.
func (e *Element) Remove(child *Element) {
	e.Children = slices.DeleteFunc(e.Children, func(c *Element) bool { return c == child })
}

// Elements yields the children that are not comments.
func (e *Element) Elements() iter.Seq[*Element] {
	return func(yield func(*Element) bool) {
		if e == nil {
			return
		}
		for _, child := range e.Children {
			if !child.IsComment() && !yield(child) {
				return
			}
		}
	}
}

// Named yields the children with the given name.
func (e *Element) Named(name string) iter.Seq[*Element] {
	return func(yield func(*Element) bool) {
		if e == nil {
			return
		}
		for _, child := range e.Children {
			if child.Name == name && !yield(child) {
				return
			}
		}
	}
}

// Walk yields every element below e, with its parent, in document order.
// Comments are passed over.
func (e *Element) Walk() iter.Seq2[*Element, *Element] {
	return func(yield func(element, parent *Element) bool) {
		if e != nil {
			e.walk(yield)
		}
	}
}

func (e *Element) walk(yield func(element, parent *Element) bool) bool {
	for _, child := range e.Children {
		if !child.IsComment() && (!yield(child, e) || !child.walk(yield)) {
			return false
		}
	}
	return true
}

// Clone returns a deep copy.
func (e *Element) Clone() *Element {
	if e == nil {
		return nil
	}
	clone := *e
	clone.Attrs = slices.Clone(e.Attrs)
	clone.Children = slices.Clone(e.Children)
	for i, child := range clone.Children {
		clone.Children[i] = child.Clone()
	}
	return &clone
}

// Equal reports whether two trees say the same. The order of children matters;
// the order of attributes does not.
func (e *Element) Equal(other *Element) bool {
	if e == nil || other == nil {
		return e == other
	}
	if e.Name != other.Name || e.Text != other.Text || len(e.Attrs) != len(other.Attrs) {
		return false
	}
	for _, attr := range e.Attrs {
		if value, ok := other.Lookup(attr.Name); !ok || value != attr.Value {
			return false
		}
	}
	return slices.EqualFunc(e.Children, other.Children, (*Element).Equal)
}

// Error is a fault in a document. It names the element and its line.
type Error struct {
	Line    int
	Element string
	ID      string
	Cause   string
}

func (e *Error) Error() string {
	text := e.Cause
	switch {
	case e.ID != "":
		text = fmt.Sprintf("<%s id=%q>: %s", e.Element, e.ID, text)
	case e.Element != "":
		text = fmt.Sprintf("<%s>: %s", e.Element, text)
	}
	if e.Line > 0 {
		return fmt.Sprintf("line %d: %s", e.Line, text)
	}
	return text
}

// Errorf returns an [*Error] that points at e.
func (e *Element) Errorf(format string, args ...any) error {
	return &Error{Line: e.Line, Element: e.Name, ID: e.ID(), Cause: fmt.Sprintf(format, args...)}
}
