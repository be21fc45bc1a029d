package cib

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"
)

// Redacted stands in for a secret.
const Redacted = "******"

// KeptOnNode is the value of a parameter whose secret is in a file on each node.
const KeptOnNode = "lrm://"

// LooksSecret reports whether a parameter's name suggests a secret. Few agents
// mark theirs as private.
func LooksSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"pass", "pwd", "secret", "token", "community", "apikey", "api_key", "access_key"},
		func(part string) bool { return strings.Contains(name, part) })
}

// secrets yields the <nvpair>s below e that hold a secret. That includes
// a pair with a harmless name that is referred to under a secret one.
func secrets(e *Element) iter.Seq[*Element] {
	return func(yield func(*Element) bool) {
		referred := map[string]bool{}
		for pair := range e.Walk() {
			if ref := pair.Get("id-ref"); ref != "" && LooksSecret(pair.Get("name")) {
				referred[ref] = true
			}
		}
		for pair := range e.Walk() {
			if value := pair.Get("value"); pair.Name != "nvpair" || value == "" || value == KeptOnNode {
				continue
			}
			if (LooksSecret(pair.Get("name")) || referred[pair.ID()]) && !yield(pair) {
				return
			}
		}
	}
}

// Redact blanks the secrets in a document, or in a part of one.
func Redact(e *Element) {
	for pair := range secrets(e) {
		pair.Set("value", Redacted)
	}
}

// Unredact puts back into a draft the secrets that [Redact] took from the
// original, so that an export can be edited and imported. It fails for a
// placeholder whose secret the original does not have.
func Unredact(draft, original *Element) error {
	// An element without an id, such as <docker>, is identified by its parent's id.
	type place struct{ id, element, name, attribute string }
	at := func(e, parent *Element, attribute string) place {
		return place{cmp.Or(e.ID(), parent.ID()), e.Name, e.Get("name"), attribute}
	}
	wanted, known := map[string]bool{}, map[place]string{}
	for e, parent := range draft.Walk() {
		if slices.ContainsFunc(e.Attrs, func(attr Attr) bool { return attr.Value == Redacted }) {
			wanted[at(e, parent, "").id] = true
		}
	}
	for e, parent := range original.Walk() {
		if wanted[at(e, parent, "").id] {
			for _, attr := range e.Attrs {
				known[at(e, parent, attr.Name)] = attr.Value
			}
		}
	}
	var missing []error
	for e, parent := range draft.Walk() {
		for i, attr := range e.Attrs {
			if attr.Value != Redacted {
				continue
			}
			if value, has := known[at(e, parent, attr.Name)]; has {
				e.Attrs[i].Value = value
			} else {
				missing = append(missing,
					e.Errorf("the value of %q was left out of an export; fill it in", cmp.Or(e.Get("name"), attr.Name)))
			}
		}
	}
	return errors.Join(missing...)
}
