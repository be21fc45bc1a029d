package yaql

import (
	"slices"

	"systole/stack/value"
)

func mapLibrary() []builtin {
	return []builtin{
		{"dict(*items pair)", func(c *call) value.Value { return c.pairs() }},
		{"dict(items collection)", func(c *call) value.Value {
			m := &value.Map{}
			for item := range c.items(0) {
				pair := collect(c.each(item))
				if len(pair) < 2 {
					c.fail("dict: an item is not a key and a value")
				}
				m.Set(c.checked(pair[0]), pair[1])
			}
			return m
		}},
		{".toDict(collection collection, keySelector fn, valueSelector? fn)", func(c *call) value.Value {
			m := &value.Map{}
			for item := range c.items(0) {
				m.Set(c.checked(c.fn(1).call(item)), c.fn(2).call(item))
			}
			return m
		}},
		{"?.len(dict map)", func(c *call) value.Value { return value.Int(c.dict(0).Len()) }},
		{".get(dict map, key, default?)", get},
		{".keys(dict map)", func(c *call) value.Value { return &set{c.dict(0)} }},
		{".values(dict map)", func(c *call) value.Value { return view(c.dict(0).Values()) }},
		{".items(dict map)", func(c *call) value.Value {
			c.spend(c.dict(0).Len())
			pairs := make(value.List, c.dict(0).Len())
			for i, e := range c.dict(0).Entries() {
				pairs[i] = value.List{e.Key, e.Value}
			}
			return view(pairs)
		}},
		{".containsKey(dict map, key)", func(c *call) value.Value {
			_, found := c.dict(0).Lookup(c.arg(1))
			return value.Bool(found)
		}},
		{".containsValue(dict map, value)", func(c *call) value.Value {
			return value.Bool(c.position(c.dict(0).Values(), c.arg(1)) >= 0)
		}},
		{".set(dict map, *items pair)", func(c *call) value.Value { return value.Merge(c.dict(0), c.pairs()) }},
		{".set(dict map, replacements map)", func(c *call) value.Value { return value.Merge(c.dict(0), c.dict(1)) }},
		{".set(dict map, key, value)", func(c *call) value.Value {
			m := value.Merge(c.dict(0))
			m.Set(c.arg(1), c.arg(2))
			return m
		}},
		{".delete(dict map, *keys)", func(c *call) value.Value { return without(c.dict(0), c.rest()) }},
		{".deleteAll(dict map, keys collection)", func(c *call) value.Value { return without(c.dict(0), c.list(1)) }},
		{".mergeWith(dict map, another map, listMerger? fn, itemMerger? fn, maxLevels? int)", func(c *call) value.Value {
			return c.mergeMaps(c.dict(0), c.dict(1), c.integer(4, 0))
		}},
	}
}

func get(c *call) value.Value {
	if v, found := c.dict(0).Lookup(c.arg(1)); found {
		return v
	}
	return c.arg(2)
}

func without(m *value.Map, keys value.List) *value.Map {
	unwanted, kept := newSet(keys), value.NewMap(m.Len())
	for _, e := range m.Entries() {
		if !unwanted.has(e.Key) {
			kept.Add(e)
		}
	}
	return kept
}

// mergeMaps merges deeply; levels counts down to 1, where values are no longer looked into.
func (c *call) mergeMaps(left, right *value.Map, levels int) *value.Map {
	merged := value.Merge(left)
	for _, e := range right.Entries() {
		if old, found := left.Lookup(e.Key); found {
			e.Value = c.mergeValues(old, e.Value, levels)
		}
		merged.Add(e)
	}
	return merged
}

func (c *call) mergeValues(left, right value.Value, levels int) value.Value {
	if levels != 1 && (accepts("map", right) || accepts("list", right)) {
		if value.KindOf(left) != right.Kind() {
			c.fail("mergeWith: cannot merge %s with %s", value.KindOf(left), right.Kind())
		}
		if leftMap, ok := left.(*value.Map); ok {
			rightMap, _ := right.(*value.Map)
			return c.mergeMaps(leftMap, rightMap, levels-1)
		}
		if c.has(2) {
			return c.fn(2).call(left, right)
		}
		return slices.AppendSeq(collect(c.each(left)), c.each(right)).Unique()
	}
	if c.has(3) {
		return c.fn(3).call(left, right)
	}
	return right
}
