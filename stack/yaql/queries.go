package yaql

import (
	"slices"

	"systole/stack/value"
)

// queryLibrary holds the functions that filter, search, sort and fold collections.
func queryLibrary() []builtin {
	folding := func(name string, step func(m *machine, total, item value.Value) value.Value) builtin {
		return builtin{"." + name + "(collection collection, initial?)", func(c *call) value.Value {
			return c.fold(1, func(args ...value.Value) value.Value { return step(c.machine, args[0], args[1]) })
		}}
	}
	return slices.Concat(
		alias(func(c *call) value.Value {
			return filtered(c.items(0), func(_ int, item value.Value) (bool, bool) { return c.fn(1).holds(item), false })
		}, ".where(collection collection, predicate fn)", ".filter(collection collection, predicate fn)"),
		alias(selectEach, ".select(collection collection, selector fn)", ".map(collection collection, selector fn)"),
		alias(func(c *call) value.Value {
			count := c.count(1)
			return filtered(c.items(0), func(i int, _ value.Value) (bool, bool) { return i < count, i+1 >= count })
		}, ".take(collection collection, count int)", ".limit(collection collection, count int)"),
		alias(func(c *call) value.Value { return c.fold(2, c.fn(1).call) },
			".reduce(collection collection, selector fn, seed?)", ".aggregate(collection collection, selector fn, seed?)"),
		alias(length, "?.len(collection collection)", ".count(collection collection)"),
		orderLibrary(), searchLibrary(),
		[]builtin{
			folding("sum", func(m *machine, total, item value.Value) value.Value { return m.apply("operator +", total, item) }),
			folding("max", func(m *machine, total, item value.Value) value.Value { return m.extreme(1, total, item) }),
			folding("min", func(m *machine, total, item value.Value) value.Value { return m.extreme(-1, total, item) }),
			{".accumulate(collection collection, selector fn, seed?)", func(c *call) value.Value {
				return lazy(c.totals(2, c.fn(1).call))
			}},
			{".selectMany(collection collection, selector fn)", func(c *call) value.Value {
				return lazy(spread(c.each(selectEach(c)), c.opened))
			}},
			{".skip(collection collection, count int)", func(c *call) value.Value {
				count := c.count(1)
				return filtered(c.items(0), func(i int, _ value.Value) (bool, bool) { return i >= count, false })
			}},
			{".takeWhile(collection collection, predicate fn)", func(c *call) value.Value {
				return filtered(c.items(0), func(_ int, item value.Value) (bool, bool) {
					holds := c.fn(1).holds(item)
					return holds, !holds
				})
			}},
			{".skipWhile(collection collection, predicate fn)", func(c *call) value.Value {
				var skipping bool
				return filtered(c.items(0), func(i int, item value.Value) (bool, bool) {
					skipping = (i == 0 || skipping) && c.fn(1).holds(item)
					return !skipping, false
				})
			}},
			{"?.distinct(collection collection, keySelector? fn)", distinct},
			{".groupBy(collection collection, keySelector fn, valueSelector? fn, aggregator? fn)", groupBy},
			{".join(collection1 collection, collection2 collection, predicate fn, selector fn)", func(c *call) value.Value {
				var joined value.List
				others := c.list(1)
				for a := range c.items(0) {
					for _, b := range others {
						if c.fn(2).holds(a, b) {
							joined = append(joined, c.fn(3).call(a, b))
						}
					}
				}
				return lazyList(joined)
			}},
		})
}

func searchLibrary() []builtin {
	some := func(c *call, test func(value.Value) bool) bool {
		for item := range c.items(0) {
			if test(item) {
				return true
			}
		}
		return false
	}
	end := func(c *call, item value.Value, found bool) value.Value {
		if found {
			return item
		}
		if !c.has(1) {
			c.fail("the collection is empty, and no default is given")
		}
		return c.arg(1)
	}
	lastIndex := func(c *call, test func(value.Value) bool) value.Value {
		list := c.list(0)
		i := len(list) - 1
		for i >= 0 && !test(list[i]) {
			i--
		}
		return value.Int(i)
	}
	return []builtin{
		{"?.any(collection collection, predicate? fn)", func(c *call) value.Value {
			return value.Bool(some(c, func(item value.Value) bool { return !c.has(1) || c.fn(1).holds(item) }))
		}},
		{"?.all(collection collection, predicate? fn)", func(c *call) value.Value {
			return value.Bool(!some(c, func(item value.Value) bool { return !c.fn(1).holds(item) }))
		}},
		{".contains(collection collection, value)", func(c *call) value.Value {
			return value.Bool(c.position(c.arg(0), c.arg(1)) >= 0)
		}},
		{".indexOf(collection collection, item)", func(c *call) value.Value { return value.Int(c.position(c.arg(0), c.arg(1))) }},
		{".indexWhere(collection collection, predicate fn)", func(c *call) value.Value {
			verdicts := c.mapped(c.arg(0), func(item value.Value) value.Value { return value.Bool(c.fn(1).holds(item)) })
			return value.Int(c.position(verdicts, value.Bool(true)))
		}},
		{".lastIndexOf(collection collection, item)", func(c *call) value.Value {
			return lastIndex(c, func(item value.Value) bool { return c.equal(item, c.arg(1)) })
		}},
		{".lastIndexWhere(collection collection, predicate fn)", func(c *call) value.Value {
			return lastIndex(c, func(item value.Value) bool { return c.fn(1).holds(item) })
		}},
		{".first(collection collection, default?)", func(c *call) value.Value {
			var first value.Value
			found := some(c, func(item value.Value) bool { first = item; return true })
			return end(c, first, found)
		}},
		{".last(collection collection, default?)", func(c *call) value.Value {
			last, found := c.list(0).At(-1)
			return end(c, last, found)
		}},
		{".single(collection collection)", func(c *call) value.Value {
			list := c.list(0)
			if len(list) != 1 {
				c.fail("single: the collection has %d items", len(list))
			}
			return list[0]
		}},
	}
}

func selectEach(c *call) value.Value {
	return c.mapped(c.arg(0), func(item value.Value) value.Value { return c.fn(1).call(item) })
}

// length counts without the limit on items, since it keeps none of them.
func length(c *call) value.Value {
	switch collection := c.arg(0).(type) {
	case value.List:
		return value.Int(len(collection))
	case *set:
		return value.Int(collection.members.Len())
	}
	count := 0
	for range as[*sequence](c, 0).all {
		c.spend(stepsPerNode)
		count++
	}
	return value.Int(count)
}

// totals yields each running total of the first argument. seed is the index of the argument with the initial value.
func (c *call) totals(seed int, step func(...value.Value) value.Value) items {
	return func(yield func(value.Value) bool) {
		total, begun := c.arg(seed), c.has(seed)
		if begun && !yield(total) {
			return
		}
		for item := range c.items(0) {
			if begun {
				item = step(total, item)
			}
			total, begun = item, true
			if !yield(total) {
				return
			}
		}
		if !begun {
			c.fail("the collection is empty, and no initial value is given")
		}
	}
}

func (c *call) fold(seed int, step func(...value.Value) value.Value) (last value.Value) {
	for last = range c.totals(seed, step) {
		c.spend(1)
	}
	return last
}

func distinct(c *call) value.Value {
	all := c.items(0)
	return lazy(func(yield func(value.Value) bool) {
		seen := map[string]bool{}
		for item := range all {
			id := value.Identity(c.checked(c.fn(1).call(item)))
			if !seen[id] && !yield(item) {
				return
			}
			seen[id] = true
		}
	})
}

func groupBy(c *call) value.Value {
	groups := &value.Map{}
	for item := range c.items(0) {
		key := c.checked(c.fn(1).call(item))
		found, _ := groups.Lookup(key)
		members, _ := found.(value.List)
		groups.Set(key, append(members, c.fn(2).call(item)))
	}
	var results value.List
	for _, e := range groups.Entries() {
		results = append(results, c.aggregated(e))
	}
	return lazyList(results)
}

// aggregated returns a group's key and the aggregate of its members. Before yaql 1.1.2, an aggregator took and returned
// a pair of key and members. So if an aggregator fails on the members alone, it is tried with that pair.
func (c *call) aggregated(group value.Entry) value.Value {
	attempt := func(arg value.Value) (v value.Value, err error) {
		defer func(depth int) { c.depth = depth }(c.depth)
		defer catch(&err)
		return c.fn(3).call(arg), nil
	}
	aggregate, err := attempt(group.Value)
	if err == nil {
		return value.List{group.Key, aggregate}
	}
	old, _ := attempt(value.List{group.Key, group.Value})
	if pair, _ := old.(value.List); len(pair) != 2 {
		panic(err)
	}
	return old
}

// sorting is a collection with the keys to sort it by, the most important first.
type sorting struct {
	list value.List
	keys []sortKey
}

type sortKey struct {
	selector  lambda
	direction int
}

func orderLibrary() []builtin {
	var builtins []builtin
	for suffix, direction := range map[string]int{"": 1, "Descending": -1} {
		builtins = append(builtins,
			builtin{".orderBy" + suffix + "(collection collection, selector fn)", func(c *call) value.Value {
				return c.sorted(sorting{c.list(0), []sortKey{{c.fn(1), direction}}})
			}},
			builtin{".thenBy" + suffix + "(collection collection, selector fn)", func(c *call) value.Value {
				earlier := as[*sequence](c, 0)
				if earlier == nil || earlier.sorting == nil {
					c.fail("thenBy must follow orderBy")
				}
				return c.sorted(sorting{
					earlier.sorting.list, append(slices.Clone(earlier.sorting.keys), sortKey{c.fn(1), direction}),
				})
			}})
	}
	return builtins
}

func (m *machine) sorted(s sorting) value.Value {
	list := slices.SortedStableFunc(slices.Values(s.list), func(a, b value.Value) int {
		for _, key := range s.keys {
			if order, _ := m.compare(key.selector.call(a), key.selector.call(b)); order != 0 {
				return order * key.direction
			}
		}
		return 0
	})
	return &sequence{all: slices.Values(list), isView: true, sorting: &s}
}
