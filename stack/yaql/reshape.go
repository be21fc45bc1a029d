package yaql

import (
	"iter"
	"slices"

	"systole/stack/value"
)

// reshapeLibrary holds the functions that make, join, cut and edit collections.
func reshapeLibrary() []builtin {
	return append(generatorLibrary(), []builtin{
		{"list(*items)", func(c *call) value.Value { return collect(c.flattened(slices.Values(c.rest()), "iterator")) }},
		{".toList(collection collection)", func(c *call) value.Value { return c.list(0) }},
		{".memorize(collection collection)", func(c *call) value.Value { return c.arg(0) }}, // any sequence can be read again
		{".flatten(collection collection)", func(c *call) value.Value { return lazy(c.flattened(c.items(0), "collection")) }},
		{"?.append(collection collection, *items)", func(c *call) value.Value { return c.chain(c.arg(0), c.rest()) }},
		{"?.concat(first collection, *more collection)", func(c *call) value.Value {
			return c.chain(c.arg(0), c.chain(c.rest()...))
		}},
		{".zip(first collection, *more collection)", func(c *call) value.Value { return c.zip(false, nil) }},
		{".zipLongest(first collection, *more collection, default?)", func(c *call) value.Value { return c.zip(true, c.arg(2)) }},
		{"?.enumerate(collection collection, start? int)", func(c *call) value.Value {
			return c.callMethod("zip", c.apply("sequence", value.Int(c.integer(1, 0))), []*node{literal(c.list(0))}, nil)
		}},
		{".reverse(collection collection)", func(c *call) value.Value {
			list := c.list(0)
			slices.Reverse(list)
			return lazyList(list)
		}},
		{".defaultIfEmpty(collection collection, default collection)", func(c *call) value.Value {
			for range c.items(0) {
				return c.arg(0)
			}
			return c.arg(1)
		}},
		{".slice(collection collection, length int)", func(c *call) value.Value {
			var parts value.List
			if size := c.count(1); size > 0 {
				for part := range slices.Chunk(c.list(0), size) {
					parts = append(parts, part)
				}
			}
			return lazyList(parts)
		}},
		{".splitAt(collection collection, index int)", func(c *call) value.Value {
			list := c.list(0)
			at := clampIndex(c.integer(1, 0), len(list))
			return value.List{list[:at:at], list[at:]}
		}},
		{".splitWhere(collection collection, predicate fn)", splitWhere},
		{".sliceWhere(collection collection, predicate fn)", sliceWhere},
		{".insert(collection collection, position int, value)", func(c *call) value.Value {
			list := c.list(0)
			return slices.Insert(list, clampIndex(c.integer(1, 0), len(list)), c.arg(2))
		}},
		{".insertMany(collection collection, position int, values collection)", func(c *call) value.Value {
			list := c.list(0)
			return lazyList(slices.Insert(list, min(max(c.integer(1, 0), 0), len(list)), c.list(2)...))
		}},
		{".delete(collection collection, position int, count? int)", func(c *call) value.Value {
			return c.splice(c.integer(2, 1), nil)
		}},
		{".replace(collection collection, position int, value, count? int)", func(c *call) value.Value {
			return c.splice(c.integer(3, 1), value.List{c.arg(2)})
		}},
		{".replaceMany(collection collection, position int, values collection, count? int)", func(c *call) value.Value {
			return c.splice(c.integer(3, 1), c.list(2))
		}},
	}...)
}

func generatorLibrary() []builtin {
	between := func(start, stop, step int) value.Value {
		return counting(func(i int) (value.Value, bool) {
			n := start + i*step
			return value.Int(n), step > 0 && n < stop || step < 0 && n > stop
		})
	}
	return []builtin{
		{"range(stop int)", func(c *call) value.Value { return between(0, c.exact(0, 0), 1) }},
		{"range(start int, stop int, step? int)", func(c *call) value.Value {
			if c.exact(2, 1) == 0 {
				c.fail("range: the step is zero")
			}
			return between(c.exact(0, 0), c.exact(1, 0), c.exact(2, 1))
		}},
		{"sequence(start? int, step? int)", func(c *call) value.Value {
			return counting(func(i int) (value.Value, bool) { return value.Int(c.exact(0, 0) + i*c.exact(1, 1)), true })
		}},
		{".repeat(value, times? int)", func(c *call) value.Value {
			times := c.integer(1, -1)
			return counting(func(i int) (value.Value, bool) { return c.arg(0), times < 0 || i < times })
		}},
		{".cycle(collection collection)", func(c *call) value.Value {
			list := c.list(0)
			return counting(func(i int) (value.Value, bool) { return list.At(i % max(len(list), 1)) })
		}},
		{"generate(initial, predicate fn, producer fn, selector? fn, decycle? bool)", generate},
		{"generateMany(initial, producer fn, selector? fn, decycle? bool, depthFirst? bool)", generateMany},
	}
}

func clampIndex(i, length int) int {
	if i < 0 {
		i += length
	}
	return min(max(i, 0), length)
}

// splice puts replacement in place of count items, or of all further ones if count is negative.
// Where there are no such items, nothing changes.
func (c *call) splice(count int, replacement value.List) value.Value {
	list, position := c.list(0), c.integer(1, 0)
	from, to := max(position, 0), min(position+count, len(list))
	if count < 0 {
		to = len(list)
	}
	if from < to {
		list = slices.Replace(list, from, to, replacement...)
	}
	return lazyList(list)
}

func (c *call) zip(longest bool, filler value.Value) value.Value {
	collections := append(value.List{c.arg(0)}, c.rest()...)
	return lazy(func(yield func(value.Value) bool) {
		const stepsPerReader = 200 // each has a stack of its own
		readers := make([]func() (value.Value, bool), len(collections))
		for i, collection := range collections {
			c.spend(stepsPerReader)
			next, stop := iter.Pull(c.each(collection))
			defer stop()
			readers[i] = next
		}
		for {
			row, ended := make(value.List, len(readers)), 0
			for i, next := range readers {
				var more bool
				row[i], more = next()
				if !more && !longest {
					return
				} else if !more {
					row[i] = filler
					ended++
				}
			}
			if ended == len(readers) || !yield(c.checked(row)) {
				return
			}
		}
	})
}

func splitWhere(c *call) value.Value {
	parts, part := value.List{}, value.List{}
	for item := range c.items(0) {
		if c.fn(1).holds(item) {
			parts, part = append(parts, part), value.List{}
		} else {
			part = append(part, item)
		}
	}
	if len(part) > 0 {
		parts = append(parts, part)
	}
	return lazyList(parts)
}

func sliceWhere(c *call) value.Value {
	var parts, part value.List
	var previous value.Value
	for item := range c.items(0) {
		verdict := c.fn(1).call(item)
		if len(part) > 0 && !c.equal(verdict, previous) {
			parts, part = append(parts, part), nil
		}
		part, previous = append(part, item), verdict
	}
	if len(part) > 0 {
		parts = append(parts, part)
	}
	return lazyList(parts)
}

// cycleGuard returns a test of whether an item has been seen before, if the given argument asks for that check.
func (c *call) cycleGuard(decycle int) func(value.Value) bool {
	seen := map[string]bool{}
	return func(item value.Value) bool {
		if !c.flag(decycle) {
			return false
		}
		id := value.Identity(c.checked(item))
		again := seen[id]
		seen[id] = true
		return again
	}
}

func generate(c *call) value.Value {
	return lazy(func(yield func(value.Value) bool) {
		again := c.cycleGuard(4)
		item := c.arg(0)
		for c.fn(1).holds(item) && !again(item) && yield(c.fn(3).call(item)) {
			item = c.fn(2).call(item)
		}
	})
}

func generateMany(c *call) value.Value {
	return lazy(func(yield func(value.Value) bool) {
		again := c.cycleGuard(3)
		for queue := (value.List{c.arg(0)}); len(queue) > 0; {
			item := queue[0]
			queue = queue[1:]
			if again(item) {
				continue
			}
			if !yield(c.fn(2).call(item)) {
				return
			}
			children := collect(c.each(c.fn(1).call(item)))
			if c.flag(4) {
				c.spend(len(queue))
				children, queue = queue, children
			}
			queue = append(queue, children...)
		}
	})
}
