package yaql

import (
	"cmp"
	"slices"
	"strings"

	"systole/stack/value"
)

// set holds the keys of a map, and ignores its values.
type set struct{ members *value.Map }

// newSet keeps the order of its items, except that whole numbers alone are sorted.
func newSet(list value.List) *set {
	if !slices.ContainsFunc(list, func(v value.Value) bool { return !value.IsInteger(v) }) {
		list = slices.SortedFunc(slices.Values(list), func(a, b value.Value) int { return value.Big(a).Cmp(value.Big(b)) })
	}
	members := value.NewMap(len(list))
	for _, item := range list {
		members.Set(item, nil)
	}
	return &set{members}
}

func (*set) Kind() string        { return "a set" }
func (s *set) Items() value.List { return s.members.Keys() }
func (s *set) Truthy() bool      { return s.members.Len() > 0 }

func (s *set) Identity() string { return "set" + value.Identity(newSet(s.Items()).members) }

func (s *set) String() string {
	if !s.Truthy() {
		return "frozenset()"
	}
	return "frozenset({" + strings.TrimSuffix(value.Repr(s.Items())[1:], "]") + "})"
}

func (s *set) has(v value.Value) bool {
	_, found := s.members.Lookup(v)
	return found
}

func (s *set) minus(other *set) value.List { return slices.DeleteFunc(s.Items(), other.has) }

func (s *set) compare(v value.Value) (order int, comparable bool) {
	other, _ := v.(*set)
	onlyHere, onlyThere := len(s.minus(other)), len(other.minus(s))
	return cmp.Compare(onlyHere, onlyThere), onlyHere == 0 || onlyThere == 0
}

func union(c *call) value.Value { return newSet(append(c.list(0), c.list(1)...)) }

func setLibrary() []builtin {
	binary := func(signature string, op func(a, b *set) value.List) builtin {
		return builtin{signature + "(left set, right set)", func(c *call) value.Value {
			return newSet(op(as[*set](c, 0), as[*set](c, 1)))
		}}
	}
	return []builtin{
		{"set(*items)", func(c *call) value.Value { return c.setOf(collect(c.flattened(slices.Values(c.rest()), "iterator"))) }},
		{".toSet(collection collection)", func(c *call) value.Value { return c.setOf(c.list(0)) }},
		{".add(set set, *values)", func(c *call) value.Value { return newSet(append(c.list(0), c.rest()...)) }},
		{".remove(set set, *values)", func(c *call) value.Value { return newSet(as[*set](c, 0).minus(newSet(c.rest()))) }},
		{".union(left set, right set)", union},
		binary(".difference", (*set).minus), binary("operator -", (*set).minus),
		binary(".intersect", func(a, b *set) value.List { return a.minus(newSet(a.minus(b))) }),
		binary(".symmetricDifference", func(a, b *set) value.List { return append(a.minus(b), b.minus(a)...) }),
	}
}

func (m *machine) setOf(list value.List) value.Value {
	m.checked(list)
	return newSet(list)
}
