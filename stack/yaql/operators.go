package yaql

import (
	"cmp"
	"slices"
	"strings"

	"systole/stack/value"
)

func operatorLibrary() []builtin {
	comparison := func(operator string, holds func(order int) bool) []builtin {
		return alias(func(c *call) value.Value {
			order, comparable := c.compare(c.arg(0), c.arg(1))
			return value.Bool(comparable && holds(order))
		}, "operator "+operator+"(left, right)")
	}
	return slices.Concat(
		comparison("<", func(order int) bool { return order < 0 }),
		comparison("<=", func(order int) bool { return order <= 0 }),
		comparison(">", func(order int) bool { return order > 0 }),
		comparison(">=", func(order int) bool { return order >= 0 }),
		[]builtin{
			{"operator =(left, right)", func(c *call) value.Value { return value.Bool(c.equal(c.arg(0), c.arg(1))) }},
			{"operator !=(left, right)", func(c *call) value.Value { return value.Bool(!c.equal(c.arg(0), c.arg(1))) }},
			{"operator not(operand)", func(c *call) value.Value { return value.Bool(!c.flag(0)) }},
			{"operator in(part string, whole string)", func(c *call) value.Value {
				return value.Bool(strings.Contains(c.text(1), c.text(0)))
			}},
			{"operator in(item, whole collection)", func(c *call) value.Value {
				return value.Bool(c.position(c.arg(1), c.arg(0)) >= 0)
			}},
			{"operator +(left string, right string)", func(c *call) value.Value { return value.String(c.text(0) + c.text(1)) }},
			{"operator +(left map, right map)", func(c *call) value.Value { return value.Merge(c.dict(0), c.dict(1)) }},
			{"operator +(left list, right list)", func(c *call) value.Value { return append(c.list(0), c.list(1)...) }},
			{"operator +(left set, right set)", union},
			{"operator +(left collection, right collection)", func(c *call) value.Value { return c.chain(c.arg(0), c.arg(1)) }},
			{"operator *(left string, right int)", func(c *call) value.Value { return c.repeatText(0, 1) }},
			{"operator *(left int, right string)", func(c *call) value.Value { return c.repeatText(1, 0) }},
			{"operator *(left list, right int)", func(c *call) value.Value { return c.repeatList(0, 1) }},
			{"operator *(left int, right list)", func(c *call) value.Value { return c.repeatList(1, 0) }},
			{indexer + "(list list, index int)", func(c *call) value.Value {
				item, found := as[value.List](c, 0).At(c.integer(1, 0))
				if !found {
					c.fail("index %d is outside a list of %d", c.integer(1, 0), len(as[value.List](c, 0)))
				}
				return item
			}},
			{indexer + "(map map, key, default?)", func(c *call) value.Value {
				if _, found := c.dict(0).Lookup(c.arg(1)); !found && !c.has(2) {
					c.fail("the map has no such key")
				}
				return get(c)
			}},
			{listLiteral + "(*items)", func(c *call) value.Value { return c.rest() }},
			{mapLiteral + "(*items pair)", func(c *call) value.Value { return c.pairs() }},
		})
}

func (m *machine) equal(a, b value.Value) bool { return value.Equal(m.checked(a), b) }

// position finds the first item of a collection that equals v, or gives -1.
func (m *machine) position(collection, v value.Value) int {
	position := 0
	for item := range m.each(collection) {
		if m.equal(v, item) {
			return position
		}
		position++
	}
	return -1
}

// compare orders two values. Null comes before all others, and sets are ordered by inclusion.
func (m *machine) compare(a, b value.Value) (order int, comparable bool) {
	both := func(kind string) bool { return accepts(kind, a) && accepts(kind, b) }
	switch {
	case a == nil || b == nil:
		return value.CompareNumbers(value.Bool(a != nil), value.Bool(b != nil))
	case both("number"):
		return value.CompareNumbers(a, b)
	case both("string"):
		return cmp.Compare(value.Text(a), value.Text(b)), true
	}
	if x, ok := a.(interface {
		compare(value.Value) (int, bool)
	}); ok && a.Kind() == b.Kind() {
		return x.compare(b)
	}
	m.fail("cannot compare %s with %s", a.Kind(), b.Kind())
	return 0, false
}

func (c *call) repeatText(text, times int) value.Value {
	count := max(c.integer(times, 0), 0)
	c.roomForText(len(c.text(text)) * count)
	return value.String(strings.Repeat(c.text(text), count))
}

func (c *call) repeatList(list, times int) value.Value {
	const pointerSize = 8
	count, repeated := max(c.integer(times, 0), 0), as[value.List](c, list)
	if len(repeated)*count > max(c.Items, c.Bytes/pointerSize) {
		c.roomForItems(len(repeated) * count)
	}
	return slices.Repeat(repeated, count)
}
