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

// remember records the source of an element and of all within it. A nested resource is
// thus recorded twice, and its own, earlier record is the one that is used.
func (d *declaration) remember(e *cib.Element) {
	d.sources = append(d.sources, source{e, d.origin.Resource, d.properties})
	for child := range e.Elements() {
		d.remember(child)
	}
}

// Locate gives each [*cib.Error] in an error the place in the template that it comes from, and
// hides the stack's secrets. It works only on a stack that has just been rendered.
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

// caused reports whether an error is about this source's element. An element is recognised by its id. One
// without an id, such as a bundle's <network>, is recognised by a value that the error quotes.
func (from source) caused(fault *cib.Error) bool {
	e := from.element
	if e.Name != fault.Element || e.ID() != "" {
		return e.Name == fault.Element && e.ID() == fault.ID
	}
	return slices.ContainsFunc(e.Attrs, func(attr cib.Attr) bool { return quotes(fault.Cause, attr.Value) })
}

// blame returns an error at the property that a cause mentions, or else at one that the element was made from.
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
