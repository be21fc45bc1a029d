package yaql

import (
	"fmt"
	"strconv"

	"systole/stack/value"
)

// scope holds variables and the functions made by def. It is also the value of let, which the ->
// operator enters.
type scope struct {
	unique
	parent     *scope
	positional value.List // $ or $1, $2, ...
	named      *value.Map
	defined    string // the name of body
	body       lambda
}

func (*scope) Kind() string       { return "a context" }
func (s *scope) String() string   { return s.Kind() }
func (s *scope) Identity() string { return fmt.Sprintf("%p", s) }

// unique is embedded in the value types that are always true.
type unique struct{}

func (unique) Truthy() bool { return true }

// variable gives null for a name that is not bound.
func (s *scope) variable(name string) value.Value {
	position := 0
	if name == "" {
		position = 1
	} else if isDigit(rune(name[0])) {
		position, _ = strconv.Atoi(name)
	}
	for ; s != nil; s = s.parent {
		if position >= 1 && position <= len(s.positional) {
			return s.positional[position-1]
		}
		if e, ok := s.named.Entry(name); ok {
			return e.Value
		}
	}
	return nil
}

// lambda is an argument that the called function evaluates, as often as it needs.
type lambda struct {
	machine *machine
	body    *node
	scope   *scope
}

func (l lambda) call(args ...value.Value) value.Value { return l.callNamed(args, nil) }

func (l lambda) callNamed(args value.List, named *value.Map) value.Value {
	return l.machine.eval(l.body, &scope{parent: l.scope, positional: args, named: named})
}

func (l lambda) holds(args ...value.Value) bool { return value.Truthy(l.call(args...)) }

func (m *machine) eval(n *node, s *scope) value.Value {
	caller := m.offset
	m.offset = n.offset
	m.descend()
	v := m.evalNode(n, s)
	m.depth--
	m.offset = caller
	return v
}

func (m *machine) descend() {
	m.spend(stepsPerNode)
	m.depth++
	if m.depth > maxDepth {
		m.fail("the evaluation goes more than %d deep", maxDepth)
	}
}

func (m *machine) evalNode(n *node, s *scope) value.Value {
	switch n.kind {
	case literalNode, keywordNode:
		return n.literal
	case variableNode:
		return s.variable(n.name)
	case functionNode:
		return m.callFunction(n.name, n.args, s)
	case pairNode:
		m.fail("=> cannot stand here")
	}
	left := m.eval(n.args[0], s)
	switch {
	case n.nullSafe && left == nil:
		return nil
	case n.kind == propertyNode:
		return m.property(left, n.name)
	case n.kind == methodNode:
		return m.callMethod(n.name, left, n.args[1:], s)
	case n.kind == bindNode:
		inner, ok := left.(*scope)
		if !ok {
			m.fail("-> follows let, with, unpack or def, not %s", value.KindOf(left))
		}
		return m.eval(n.args[1], inner)
	case value.Truthy(left) == (n.kind == orNode):
		return left
	}
	return m.eval(n.args[1], s)
}

// property reads a key of a map, or of each map in a collection.
func (m *machine) property(of value.Value, name string) value.Value {
	var v value.Value
	found := false
	switch of := of.(type) {
	case *value.Map:
		v, found = of.Lookup(value.String(name))
	case datetime:
		v, found = of.property(name)
	case timespan:
		v, found = of.property(name)
	case value.List, *set, *sequence:
		return m.mapped(of, func(item value.Value) value.Value { return m.property(item, name) })
	}
	if !found {
		m.fail("%s has no key %q", value.KindOf(of), name)
	}
	if text, ok := v.(value.String); ok {
		m.roomForText(len(text))
	}
	return v
}
