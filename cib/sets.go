package cib

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// SetKind is a kind of set of name-value pairs. Its value is the name of the set's XML element.
type SetKind string

// The kinds of set.
const (
	// InstanceAttributes are an agent's parameters, or a node's attributes.
	InstanceAttributes SetKind = "instance_attributes"
	// MetaAttributes tell the cluster how to treat a resource, an operation or an alert.
	MetaAttributes SetKind = "meta_attributes"
	// Utilization is what a resource needs, or what a node offers.
	Utilization SetKind = "utilization"
	// PropertySet holds cluster options, or the state that an agent keeps for the whole cluster.
	PropertySet SetKind = "cluster_property_set"
)

// BootstrapOptions is the id of the set of cluster options that tools write to. It outranks the other sets.
const BootstrapOptions = "cib-bootstrap-options"

// SetKind returns the kind of set that e is, or "" if e is no set of pairs.
func (e *Element) SetKind() SetKind {
	switch kind := SetKind(e.Name); kind {
	case InstanceAttributes, MetaAttributes, Utilization, PropertySet:
		return kind
	}
	return ""
}

// Sets yields e's sets of a kind, in the document's order.
func (e *Element) Sets(kind SetKind) iter.Seq[*Element] { return e.Named(string(kind)) }

// IsPair reports whether e is an <nvpair>.
func (e *Element) IsPair() bool { return e.Name == "nvpair" }

// ScopeOf returns the table of the options in an element's sets of a kind. It returns false for
// parameters, node attributes and utilization, whose names are not the cluster's.
func ScopeOf(owner *Element, kind SetKind) (OptionScope, bool) {
	if kind == PropertySet {
		return ClusterOptions, true
	}
	if kind != MetaAttributes {
		return 0, false
	}
	switch cmp.Or(owner, &Element{}).Name {
	case "op", "op_defaults":
		return OperationOptions, true
	case "alert", "recipient":
		return AlertOptions, true
	}
	return ResourceOptions, true
}

// Sets reads and changes an element's sets of one kind. Every option, parameter and attribute in a document is changed
// through it. It reads with the same code that builds a [Config], so it sees the values that the cluster uses.
//
// There are two ways to write. [Sets.Set] and [Sets.Unset] make a value take effect, however many sets have the name.
// [Sets.Put] and [Sets.Delete] change a single pair, and fail if there are several, as Pacemaker's tools do.
type Sets struct {
	// Root is the document, and Owner the element in it. A nil Owner holds nothing.
	Root, Owner *Element
	Kind        SetKind
	// SetID and PairID, if given, narrow the search, and name what is created.
	SetID, PairID string

	// builder, if set, spares each call a walk over the document.
	builder *Builder
}

// Sets returns the sets of a kind that an element of the builder's document holds.
func (b *Builder) Sets(owner *Element, kind SetKind) Sets {
	return Sets{Root: b.root, Owner: owner, Kind: kind, builder: b}
}

// Values is short for [Sets.Values].
func (b *Builder) Values(owner *Element, kind SetKind) Pairs { return b.Sets(owner, kind).Values() }

// SetPairs is short for [Sets.Change].
func (b *Builder) SetPairs(owner *Element, kind SetKind, pairs Pairs) {
	b.Sets(owner, kind).Change(pairs)
}

// Blocks returns the sets in order of precedence, with their references followed.
func (s Sets) Blocks() Blocks {
	if s.builder != nil {
		return s.builder.reader.blocks(s.Owner, s.Kind)
	}
	return newConfigReader(s.Root).blocks(s.Owner, s.Kind)
}

// Values returns the values that hold wherever no rule does.
func (s Sets) Values() Pairs {
	return s.Blocks().Fill(nil, func(*Rule) bool { return false })
}

// Lookup returns the pair among [Sets.Values] that is in effect for a name. The pair may use an alias of the name.
func (s Sets) Lookup(name string) (Pair, bool) { return s.Values().firstOf(s.spellings(name)) }

func (s Sets) spellings(name string) []string {
	if scope, isOption := ScopeOf(s.Owner, s.Kind); isOption {
		return scope.Spellings(name)
	}
	return []string{name}
}

// Entry is one <nvpair>, and the set that holds it.
type Entry struct {
	Name, Value string
	ID, SetID   string

	pair, set *Element
}

func entryOf(set, pair *Element) Entry {
	return Entry{pair.Get("name"), pair.Get("value"), pair.ID(), set.ID(), pair, set}
}

// Element returns the <nvpair> itself.
func (e Entry) Element() *Element { return e.pair }

// SetValue changes the pair's value in the document.
func (e Entry) SetValue(value string) Entry { return entryOf(e.set, e.pair.Set("value", value)) }

// Remove takes the pair out of the document. Its set stays.
func (e Entry) Remove() { e.set.Remove(e.pair) }

// Find returns the pairs of that name as they are written, those under a rule included. "" finds all.
func (s Sets) Find(name string) (entries []Entry) {
	matches := func(want, have string) bool { return want == "" || want == have }
	for set := range s.Owner.Sets(s.Kind) {
		for pair := range set.Named("nvpair") {
			if matches(name, pair.Get("name")) && matches(s.SetID, set.ID()) && matches(s.PairID, pair.ID()) {
				entries = append(entries, entryOf(set, pair))
			}
		}
	}
	return entries
}

// Change sets each pair that has a value, and unsets each that has none.
func (s Sets) Change(pairs Pairs) {
	for _, pair := range pairs {
		if pair.Value == "" {
			s.Unset(pair.Name)
		} else {
			s.Set(pair.Name, pair.Value)
		}
	}
}

// Set makes a value take effect wherever no rule overrides it, and returns the pairs that now have it.
// Aliases of the name are removed. A set that is shared by id-ref is overridden by another, and not changed.
func (s Sets) Set(name, value string) (entries []Entry) {
	s = s.withBuilder()
	for _, entry := range s.editable(name) {
		if entry.Name == name && entry.pair.Get("id-ref") == "" {
			entries = append(entries, entry.SetValue(value))
		} else {
			entry.Remove()
		}
	}
	if len(entries) == 0 {
		entries = append(entries, s.add(s.usualSet(), name, value))
	}
	if s.SetID == "" && s.outrankedByShared(name, value) {
		// An alias of higher precedence would override this name whatever set it
		// is in, so the value is written under that alias.
		s.Unset(name)
		entries = []Entry{s.add(s.addWinningSet(), s.spellings(name)[0], value)}
	}
	return entries
}

// Unset removes a name, in each of its spellings, from the owner's own sets that have no rule.
func (s Sets) Unset(name string) {
	for _, entry := range s.editable(name) {
		entry.Remove()
	}
}

// editableSets lists the sets that Set and Unset may change: the one that SetID names, or else
// those that have no rule and are not shared.
func (s Sets) editableSets() (sets []*Element) {
	for set := range s.Owner.Sets(s.Kind) {
		isPlain := set.Child("rule") == nil && set.Get("id-ref") == ""
		if s.SetID == "" && isPlain || s.SetID != "" && set.ID() == s.SetID {
			sets = append(sets, set)
		}
	}
	return sets
}

// editable lists the pairs in the editable sets that have a name, in any of its spellings.
func (s Sets) editable(name string) (entries []Entry) {
	spellings := s.spellings(name)
	for _, set := range s.editableSets() {
		for pair := range set.Named("nvpair") {
			entry := entryOf(set, pair)
			if ref := pair.Get("id-ref"); entry.Name == "" && ref != "" {
				entry.Name = s.withBuilder().builder.reader.index()[ref].Get("name")
			}
			if slices.Contains(spellings, entry.Name) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

func (s Sets) outrankedByShared(name, value string) bool {
	shares := slices.ContainsFunc(slices.Collect(s.Owner.Sets(s.Kind)), func(set *Element) bool {
		return set.Get("id-ref") != ""
	})
	if !shares {
		return false
	}
	obeyed, _ := s.Lookup(name)
	return obeyed.Value != value
}

// addWinningSet adds a set that overrides all sets without a rule. It is placed last, and has their highest score.
func (s Sets) addWinningSet() *Element {
	var highest Score
	for _, block := range s.Blocks() {
		if block.Rule == nil {
			highest = max(highest, block.Score)
		}
	}
	set := s.Owner.Add(string(s.Kind), "id", s.builder.NewID(s.usualSetID()))
	if highest > 0 {
		set.Set("score", strconv.Itoa(int(highest)))
	}
	return set
}

// usualSet returns the set that takes new pairs, which it adds if need be.
func (s Sets) usualSet() *Element {
	// A cluster option is not added to any other property set, since those may belong to agents.
	if sets := s.editableSets(); len(sets) > 0 && s.Kind != PropertySet {
		return sets[0]
	}
	return s.namedSet(func(set *Element) bool { return s.SetID != "" || set.Child("rule") == nil })
}

// namedSet returns the set that has SetID, or else the usual id, if it is fit for use. Otherwise it adds one.
func (s Sets) namedSet(fit func(set *Element) bool) *Element {
	id := cmp.Or(s.SetID, s.usualSetID())
	for set := range s.Owner.Sets(s.Kind) {
		if set.ID() == id && fit(set) {
			return set
		}
	}
	return s.Owner.Add(string(s.Kind), "id", cmp.Or(s.SetID, s.builder.NewID(id)))
}

// usualSetID is the id that Pacemaker's tools give the owner's set, and by which they find it.
func (s Sets) usualSetID() string {
	var stem string
	switch s.Owner.Name {
	case "crm_config":
		return BootstrapOptions
	case "rsc_defaults", "op_defaults":
		return s.Owner.Name + "-options"
	case "node":
		stem = "nodes-" + s.Owner.ID()
	case "transient_attributes":
		stem = "status-" + s.Owner.ID()
	default:
		return s.Owner.ID() + "-" + string(s.Kind)
	}
	if s.Kind == InstanceAttributes {
		return stem
	}
	return stem + "-" + string(s.Kind)
}

func (s Sets) add(set *Element, name, value string) Entry {
	// These two characters are common in names, and Pacemaker's ids spell them as dots.
	id := cmp.Or(s.PairID, s.builder.NewID(set.ID(), strings.NewReplacer("#", ".", ":", ".").Replace(name)))
	return entryOf(set, set.Add("nvpair", "id", id, "name", name, "value", value))
}

func (s Sets) withBuilder() Sets {
	if s.builder == nil {
		s.builder = NewBuilder(s.Root)
	}
	return s
}

// AmbiguousError says that a name is in several sets, where one pair was to be changed.
type AmbiguousError struct{ Entries []Entry }

func (e *AmbiguousError) Error() string {
	var sets []string
	for _, entry := range e.Entries {
		sets = append(sets, entry.SetID)
	}
	return e.Entries[0].Name + " is in several sets (" + strings.Join(sets, ", ") + "); name the one that is meant"
}

// Put gives a name a value: in the one pair that has the name, or else in a new one.
func (s Sets) Put(name, value string) (entry Entry, created bool, err error) {
	switch found := s.Find(name); {
	case len(found) > 1:
		return entry, false, &AmbiguousError{found}
	case len(found) == 1:
		return found[0].SetValue(value), false, nil
	case name == "":
		return entry, false, errors.New("a new attribute needs a name")
	}
	s = s.withBuilder()
	return s.add(s.namedSet(func(*Element) bool { return true }), name, value), true, nil
}

// Delete removes the one pair that has a name, if there is one, and returns what it removed.
func (s Sets) Delete(name string) ([]Entry, error) {
	found := s.Find(name)
	if len(found) > 1 {
		return nil, &AmbiguousError{found}
	}
	for _, entry := range found {
		entry.Remove()
	}
	return found, nil
}
