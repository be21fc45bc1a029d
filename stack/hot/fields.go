package hot

import (
	"maps"
	"slices"
	"strings"

	"systole/stack/value"
)

// Fields reads the keys of a map as typed properties. A key that is null counts as absent. The first error is kept, with
// its place, and later reads return harmless values. So the caller need only check Err once, at the end.
type Fields struct {
	values *value.Map
	// source is the same map as it stands in the file, if it does. It gives the line numbers.
	source *value.Map
	at     *place
	asked  map[string]bool
	state  *readState
}

type readState struct {
	err error
	all []*Fields
}

func newFields(values *value.Map, source value.Value, at *place) *Fields {
	return (&readState{}).fields(values, source, at)
}

func (s *readState) fields(values *value.Map, source value.Value, at *place) *Fields {
	f := &Fields{values: values, at: at, asked: map[string]bool{}, state: s}
	f.source, _ = source.(*value.Map)
	s.all = append(s.all, f)
	return f
}

// Err returns the first error. If there was none, it returns one for any
// key that was never read, in this map or a nested one.
func (f *Fields) Err() error {
	for _, each := range f.state.all {
		for _, e := range each.values.Entries() {
			if each.asked[e.Name()] {
				continue
			}
			known := "there are none"
			if len(each.asked) > 0 {
				known = "they are " + strings.Join(slices.Sorted(maps.Keys(each.asked)), ", ")
			}
			// A misspelt key explains a missing one, so it comes first.
			return each.place(e.Name()).errorf("unknown property; %s", known)
		}
	}
	return f.state.err
}

func (f *Fields) place(name string) *place {
	if name == "" {
		return f.at
	}
	return f.at.key(f.source, name)
}

// Errorf makes an error at a key, or at the whole map if name is empty.
func (f *Fields) Errorf(name, format string, args ...any) error {
	return f.place(name).errorf(format, args...)
}

// ErrorAtBest makes an error at the key that fit rates highest, in this map or a nested one. If every rating is 0, the
// error is at the whole map. fit is called with each key and its text, or with each item of its list.
func (f *Fields) ErrorAtBest(message string, fit func(key, text string) int) *Error {
	at, best := f.at, 0
	for _, each := range f.state.all {
		for _, e := range each.values.Entries() {
			items, _ := e.Value.(value.List)
			for _, item := range append(value.List{e.Value}, items...) {
				text, _ := scalarText(item)
				if rating := fit(e.Name(), text); rating > best {
					at, best = each.place(e.Name()), rating
				}
			}
		}
	}
	return at.error(message)
}

// Fail records a fault at a key, or at the whole map if name is empty.
func (f *Fields) Fail(name, format string, args ...any) {
	if f.state.err == nil {
		f.state.err = f.Errorf(name, format, args...)
	}
}

func (f *Fields) mismatch(name, want string) {
	f.Fail(name, "%v", wrongKind("this", want, f.Value(name)))
}

// Value gives a key's value, of any type.
func (f *Fields) Value(name string) value.Value {
	f.asked[name] = true
	return f.values.Get(name)
}

// Has reports whether a key has a value.
func (f *Fields) Has(name string) bool { return f.Value(name) != nil }

// Require fails unless each key has a value that is not an empty string.
func (f *Fields) Require(names ...string) {
	for _, name := range names {
		if v := f.Value(name); v == nil || v == value.Value(value.String("")) {
			f.Fail(name, "this property is required")
		}
	}
}

// Keys lists the keys in order.
func (f *Fields) Keys() []string {
	var keys []string
	for _, e := range f.values.Entries() {
		keys = append(keys, e.Name())
	}
	return keys
}

func scalarText(v value.Value) (string, bool) {
	switch v.(type) {
	case value.String, value.Int, value.BigInt, value.Float:
		return value.Text(v), true
	case value.Bool:
		return value.JSON(v), true
	}
	return "", v == nil
}

// Text gives a string, a number or a boolean (as true or false) as text, and "" for an absent key.
func (f *Fields) Text(name string) string {
	text, ok := scalarText(f.Value(name))
	if !ok {
		f.mismatch(name, "a string")
	}
	return text
}

// Choice gives one of the choices, or "" for an absent key.
func (f *Fields) Choice(name string, choices ...string) string {
	text := f.Text(name)
	if f.Has(name) && !slices.Contains(choices, text) {
		f.Fail(name, "%s is not one of %s", text, strings.Join(choices, ", "))
		return ""
	}
	return text
}

// Number returns a number that is not below least. It may be written as a string.
func (f *Fields) Number(name string, fallback, least float64) float64 {
	if !f.Has(name) {
		return fallback
	}
	n, _ := value.ToNumber(f.Value(name))
	x, _ := value.AsFloat(n)
	if _, ok := value.ToNumber(f.Value(name)); !ok || !value.IsNumber(n) || value.Truncate(x) == nil || x < least {
		f.Fail(name, "this must be a number from %v, not %s", least, value.Text(f.Value(name)))
		return fallback
	}
	return x
}

// Int returns a whole number that is not below least. It may be written as a string.
func (f *Fields) Int(name string, fallback, least int) int {
	if !f.Has(name) {
		return fallback
	}
	v := f.Value(name)
	n, ok := value.ToInt(v)
	isWhole := is[value.String](v) || value.IsNumber(v) && value.Equal(v, value.Int(n))
	if !ok || !isWhole || n < least {
		f.Fail(name, "this must be a whole number from %d, not %s", least, value.Text(v))
		return fallback
	}
	return n
}

// Bool gives a boolean, which may be written as a string.
func (f *Fields) Bool(name string, fallback bool) bool {
	if !f.Has(name) {
		return fallback
	}
	b, err := toBoolean(f.Value(name))
	if err != nil {
		f.Fail(name, "%v", err)
	}
	return value.Truthy(b)
}

// List gives a list, or nil for an absent key.
func (f *Fields) List(name string) value.List {
	list, ok := f.Value(name).(value.List)
	if !ok && f.Has(name) {
		f.mismatch(name, "a list")
	}
	return list
}

// Texts returns a list of strings. A single string counts as a list of one.
func (f *Fields) Texts(name string) []string {
	list, isList := f.Value(name).(value.List)
	if !isList && f.Has(name) {
		return []string{f.Text(name)}
	}
	var texts []string
	for _, item := range list {
		text, ok := scalarText(item)
		if !ok || item == nil {
			f.Fail(name, "%v", wrongKind("each item", "a string", item))
		}
		texts = append(texts, text)
	}
	return texts
}

func (f *Fields) rawMap(name string) *value.Map {
	m, ok := f.Value(name).(*value.Map)
	if !ok && f.Has(name) {
		f.mismatch(name, "a map")
	}
	return m
}

// Map reads the map under a key. An absent key gives an empty one.
func (f *Fields) Map(name string) *Fields {
	return f.state.fields(f.rawMap(name), f.source.Get(name), f.place(name))
}

// Over reads a map that was made from the value of a key, such as the words of a string.
func (f *Fields) Over(name string, m *value.Map) *Fields {
	return f.state.fields(m, nil, f.place(name))
}

// Maps reads a list of maps.
func (f *Fields) Maps(name string) []*Fields {
	var readers []*Fields
	sources, _ := f.source.Get(name).(value.List)
	for i, item := range f.List(name) {
		m, ok := item.(*value.Map)
		if !ok {
			f.Fail(name, "%v", wrongKind("each item", "a map", item))
		}
		source, _ := sources.At(i)
		readers = append(readers, f.state.fields(m, source, f.place(name).index(i)))
	}
	return readers
}
