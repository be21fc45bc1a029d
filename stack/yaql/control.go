package yaql

import (
	"cmp"
	"slices"

	"systole/stack/value"
)

// controlLibrary holds branching, variables and the tests of type.
func controlLibrary() []builtin {
	is := func(name string, test func(value.Value) bool) builtin {
		return builtin{name + "(value)", func(c *call) value.Value { return value.Bool(test(c.arg(0))) }}
	}
	of := func(kind string) func(value.Value) bool { return func(v value.Value) bool { return accepts(kind, v) } }
	bind := func(c *call) value.Value { return &scope{parent: c.scope, positional: c.rest(), named: c.named} }
	return []builtin{
		is("bool", value.Truthy), is("isInteger", value.IsInteger), is("isNumber", value.IsNumber),
		is("isBoolean", of("bool")), is("isString", of("string")), is("isList", of("list")), is("isDict", of("map")),
		is("isSet", of("set")), is("isIterable", isCollection), is("isRegex", of("regex")),
		is("isDatetime", of("datetime")), is("isTimespan", of("timespan")),
		{"let(*values, **)", bind},
		{"with(*values)", bind},
		{".unpack(sequence collection, *names string)", unpack},
		{"def(name string, func fn)", func(c *call) value.Value {
			s := &scope{parent: c.scope, defined: c.text(0), body: c.fn(1)}
			s.body.scope = s
			return s
		}},
		{"call(name string, args list, kwargs map, receiver?)", callByName},
		{".assert(obj, condition fn, message? string)", func(c *call) value.Value {
			if !c.fn(1).holds(c.arg(0)) {
				c.fail("%s", cmp.Or(c.text(2), "assertion failed"))
			}
			return c.arg(0)
		}},
		{"coalesce(*values fn)", func(c *call) value.Value {
			for _, a := range c.extra {
				if v := c.force(a); v != nil {
					return v
				}
			}
			return nil
		}},
		{"switch(*cases pair)", func(c *call) value.Value {
			for _, a := range c.extra {
				if value.Truthy(c.eval(a.node.args[0], c.scope)) {
					return c.eval(a.node.args[1], c.scope)
				}
			}
			return nil
		}},
		{"selectCase(*predicates fn)", func(c *call) value.Value {
			if i := slices.IndexFunc(c.extra, func(a *argument) bool { return value.Truthy(c.force(a)) }); i >= 0 {
				return value.Int(i)
			}
			return value.Int(len(c.extra))
		}},
		{"selectAllCases(*predicates)", func(c *call) value.Value {
			var cases value.List
			for i, v := range c.rest() {
				if value.Truthy(v) {
					cases = append(cases, value.Int(i))
				}
			}
			return lazyList(cases)
		}},
		{"examine(*predicates)", func(c *call) value.Value {
			return c.mapped(c.rest(), func(v value.Value) value.Value { return value.Bool(value.Truthy(v)) })
		}},
		{".switchCase(case int, *values fn)", func(c *call) value.Value {
			if len(c.extra) == 0 {
				return nil
			}
			i := c.integer(0, 0)
			if i < 0 || i >= len(c.extra) {
				i = len(c.extra) - 1
			}
			return c.force(c.extra[i])
		}},
	}
}

func unpack(c *call) value.Value {
	values, names := c.list(0), c.rest()
	if len(names) == 0 {
		return &scope{parent: c.scope, positional: values}
	}
	if len(names) != len(values) {
		c.fail("cannot unpack %d items into %d names", len(values), len(names))
	}
	named := value.NewMap(len(names))
	for i, name := range names {
		named.Set(name, values[i])
	}
	return &scope{parent: c.scope, named: named}
}

func callByName(c *call) value.Value {
	var args []*node
	for v := range c.items(1) {
		args = append(args, literal(v))
	}
	for _, e := range c.dict(2).Entries() {
		name := &node{kind: keywordNode, name: e.Name(), literal: e.Key}
		args = append(args, &node{kind: pairNode, args: []*node{name, literal(e.Value)}})
	}
	if c.has(3) {
		return c.callMethod(c.text(0), c.arg(3), args, c.scope)
	}
	return c.callFunction(c.text(0), args, c.scope)
}
