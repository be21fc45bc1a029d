package stack

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/stack/hot"
)

// source is an element, with the template's resource that made it and that resource's properties.
type source struct {
	element    *cib.Element
	resource   string
	properties *hot.Fields
}

// remember notes the source of an element and of all within it. What it has taken in is noted
// again, but the first note counts.
func (d *declaration) remember(e *cib.Element) {
	d.sources = append(d.sources, source{e, d.origin.Resource, d.properties})
	for child := range e.Elements() {
		d.remember(child)
	}
}

// Locate puts each [*cib.Error] in an error at the place in the template that it comes from, and
// hides the stack's secrets. It knows both only just after Render.
func (s *Stack) Locate(err error) error {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var located []error
		for _, one := range joined.Unwrap() {
			located = append(located, s.Locate(one))
		}
		return errors.Join(located...)
	}
	if fault, ok := errors.AsType[*cib.Error](err); ok {
		if i := slices.IndexFunc(s.sources, func(from source) bool { return from.caused(fault) }); i >= 0 {
			located := s.sources[i].blame(fault.Cause)
			located.Message = s.Mask(located.Message)
			return located
		}
	}
	return errors.New(s.Mask(err.Error()))
}

func quotes(cause, text string) bool { return strings.Contains(cause, strconv.Quote(text)) }

// caused knows an element by its id. One that has none, such as a bundle's <network> or a setting
// that is yet to be placed, is known by the value that the fault quotes.
func (from source) caused(fault *cib.Error) bool {
	e := from.element
	if e.Name != fault.Element || e.ID() != "" {
		return e.Name == fault.Element && e.ID() == fault.ID
	}
	return slices.ContainsFunc(e.Attrs, func(attr cib.Attr) bool { return quotes(fault.Cause, attr.Value) })
}

// blame picks the property that a cause speaks of, or failing that one which the element was made from.
func (from source) blame(cause string) *hot.Error {
	e, subject := from.element, cause[:max(strings.IndexAny(cause, " :"), 0)]
	located := from.properties.ErrorAtBest(cause, func(key, text string) (fit int) {
		attribute := strings.ReplaceAll(key, "_", "-")
		if key == subject || attribute == subject || quotes(cause, key) {
			fit += 2
		}
		if quotes(cause, text) {
			fit += 2
		}
		if text != "" && e.Get(attribute) == text || e.Name == "nvpair" && e.Get("name") == key {
			fit++
		}
		return fit
	})
	if nested := strings.LastIndex(from.resource, "/"); nested >= 0 {
		located.Within = from.resource[:nested]
	}
	return located
}
