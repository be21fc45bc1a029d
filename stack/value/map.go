package value

import "slices"

// Map keeps its keys in the order in which they were first set. A nil *Map reads as empty.
type Map struct {
	entries []Entry
	index   map[string]int // by Entry.id; nil while a scan is quicker
	// repeated is the first key that the map's file gave twice, or nil.
	repeated *SyntaxError
}

// Entry is one key of a Map.
type Entry struct {
	Key, Value Value
	// Line is where the key stands in its file, or 0 for a key that was computed.
	Line int
	id   string
}

// Name gives the key as text.
func (e Entry) Name() string { return keyText(e.Key) }

const longestScan = 12

// NewMap makes a map with room for size keys.
func NewMap(size int) *Map { return &Map{entries: make([]Entry, 0, size)} }

// Kind implements Value.
func (*Map) Kind() string { return "a map" }

// Len counts the keys.
func (m *Map) Len() int { return len(m.Entries()) }

// Entries gives the entries in order. The caller must not change them.
func (m *Map) Entries() []Entry {
	if m == nil {
		return nil
	}
	return m.entries
}

// Keys lists the keys in order.
func (m *Map) Keys() List {
	keys := make(List, m.Len())
	for i, e := range m.Entries() {
		keys[i] = e.Key
	}
	return keys
}

// Values lists the values in order.
func (m *Map) Values() List {
	values := make(List, m.Len())
	for i, e := range m.Entries() {
		values[i] = e.Value
	}
	return values
}

func (m *Map) find(id string) int {
	if m == nil {
		return -1
	}
	if m.index != nil {
		return m.index[id] - 1
	}
	for i := range m.entries {
		if m.entries[i].id == id {
			return i
		}
	}
	return -1
}

// Lookup finds the value of a key of any type.
func (m *Map) Lookup(key Value) (Value, bool) {
	if i := m.find(Identity(key)); i >= 0 {
		return m.entries[i].Value, true
	}
	return nil, false
}

// Entry finds the entry with a string key.
func (m *Map) Entry(name string) (Entry, bool) {
	if i := m.find(stringIdentity(name)); i >= 0 {
		return m.entries[i], true
	}
	return Entry{}, false
}

// Get gives the value of a string key, or null.
func (m *Map) Get(name string) Value {
	e, _ := m.Entry(name)
	return e.Value
}

// Has reports whether a string key is present.
func (m *Map) Has(name string) bool { return m.find(stringIdentity(name)) >= 0 }

// Put sets a string key while the map is being built, and returns the map.
func (m *Map) Put(name string, v Value) *Map {
	m.Set(String(name), v)
	return m
}

// Set sets a key while the map is being built.
func (m *Map) Set(key, v Value) { m.Add(Entry{Key: key, Value: v}) }

// Add is Set with the entry's line. A key that is already present keeps its place.
func (m *Map) Add(e Entry) {
	e.id = Identity(e.Key)
	if i := m.find(e.id); i >= 0 {
		m.entries[i].Value, m.entries[i].Line = e.Value, e.Line
		return
	}
	m.entries = append(m.entries, e)
	switch {
	case m.index != nil:
		m.index[e.id] = len(m.entries)
	case len(m.entries) > longestScan:
		m.index = make(map[string]int, cap(m.entries))
		for i := range m.entries {
			m.index[m.entries[i].id] = i + 1
		}
	}
}

// Merge makes a map of all the keys of maps. The last value of a key wins.
func Merge(maps ...*Map) *Map {
	merged := &Map{}
	for _, m := range maps {
		for _, e := range m.Entries() {
			merged.Add(e)
		}
	}
	return merged
}

// Unknown finds the first entry whose key is not among known.
func (m *Map) Unknown(known ...string) (Entry, bool) {
	for _, e := range m.Entries() {
		if !slices.Contains(known, e.Name()) {
			return e, true
		}
	}
	return Entry{}, false
}
