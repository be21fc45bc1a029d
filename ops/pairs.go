package ops

import (
	"cmp"
	"strings"

	"systole/cib"
	"systole/internal/api"
)

// Sets are the sets of name-value pairs of one kind that an element holds.
type Sets struct {
	// Root is the document, and Owner the element in it. A nil Owner holds nothing.
	Root, Owner *cib.Element
	// Kind is instance_attributes, meta_attributes, utilization or cluster_property_set.
	Kind string
	// SetID and PairID, if given, narrow the search, and name what is created.
	SetID, PairID string
	// DefaultSetID names the set that takes new pairs. If empty, it is OWNER-KIND.
	DefaultSetID string
}

// Entry is one <nvpair>, and the set that holds it.
type Entry struct {
	Name, Value string
	ID, SetID   string

	pair, set *cib.Element
}

func entryOf(set, pair *cib.Element) Entry {
	return Entry{pair.Get("name"), pair.Get("value"), pair.ID(), set.ID(), pair, set}
}

// Find returns the pairs of that name, or all for "".
func (s Sets) Find(name string) (entries []Entry) {
	wanted := func(want, have string) bool { return want == "" || want == have }
	for set := range s.Owner.Named(s.Kind) {
		for pair := range set.Named("nvpair") {
			if wanted(name, pair.Get("name")) && wanted(s.SetID, set.ID()) && wanted(s.PairID, pair.ID()) {
				entries = append(entries, entryOf(set, pair))
			}
		}
	}
	return entries
}

// AmbiguousError says that a name is in several sets. Its kind is CodeInvalid.
type AmbiguousError struct{ Entries []Entry }

func (e *AmbiguousError) Error() string {
	var sets []string
	for _, entry := range e.Entries {
		sets = append(sets, entry.SetID)
	}
	return e.Entries[0].Name + " is in several sets (" + strings.Join(sets, ", ") + "); name the one that is meant"
}

func (e *AmbiguousError) Unwrap() error { return api.Errorf(api.CodeInvalid, "%s", e.Error()) }

// Put gives a name a value: in the pair that has the name, or else in a new one.
func (s Sets) Put(name, value string) (entry Entry, created bool, err error) {
	switch found := s.Find(name); {
	case len(found) > 1:
		return entry, false, &AmbiguousError{found}
	case len(found) == 1:
		return entryOf(found[0].set, found[0].pair.Set("value", value)), false, nil
	case name == "":
		return entry, false, api.Errorf(api.CodeInvalid, "a new attribute needs a name")
	}
	ids := cib.NewBuilder(s.Root)
	set := s.setForNew(ids)
	// These two characters are common in names, and Pacemaker's ids spell them as dots.
	id := cmp.Or(s.PairID, ids.NewID(set.ID(), strings.NewReplacer("#", ".", ":", ".").Replace(name)))
	return entryOf(set, set.Add("nvpair", "id", id, "name", name, "value", value)), true, nil
}

func (s Sets) setForNew(ids *cib.Builder) *cib.Element {
	id := cmp.Or(s.SetID, s.DefaultSetID, s.Owner.ID()+"-"+s.Kind)
	for set := range s.Owner.Named(s.Kind) {
		if set.ID() == id {
			return set
		}
	}
	return s.Owner.Add(s.Kind, "id", cmp.Or(s.SetID, ids.NewID(id)))
}

// Delete takes a name away, if it is there, and returns what was deleted. The set stays.
func (s Sets) Delete(name string) ([]Entry, error) {
	found := s.Find(name)
	if len(found) > 1 {
		return nil, &AmbiguousError{found}
	}
	for _, entry := range found {
		entry.set.Remove(entry.pair)
	}
	return found, nil
}
