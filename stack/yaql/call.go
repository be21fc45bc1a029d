package yaql

import (
	"slices"
	"strings"
	"sync"

	"systole/stack/value"
)

// A builtin is one overload of a function of the library.
//
// Its signature reads "name(parameter type, ...)". A name that begins with a dot is a method, whose
// first parameter is the receiver; with "?." it may be called either way. A parameter's name ends in
// "?" if it is optional, begins with "*" if it takes all further arguments, and is "**" for any named
// ones. For the types see accepts; "fn" is a lambda, and "pair" is an unevaluated a => b.
type builtin struct {
	signature string
	run       func(*call) value.Value
}

type parameter struct {
	name, kind string
	optional   bool
}

type overload struct {
	builtin
	method, function bool
	parameters       func() []parameter
}

var library func() map[string][]overload

func init() { // not an initializer, because the library's functions refer back to it
	library = sync.OnceValue(func() map[string][]overload {
		byName := map[string][]overload{}
		for _, b := range slices.Concat(operatorLibrary(), controlLibrary(), numberLibrary(), stringLibrary(), regexLibrary(),
			queryLibrary(), reshapeLibrary(), mapLibrary(), setLibrary(), timeLibrary()) {
			prefixed, list, _ := strings.Cut(strings.TrimSuffix(b.signature, ")"), "(")
			name := strings.TrimLeft(prefixed, "?.")
			byName[name] = append(byName[name], overload{b, name != prefixed, prefixed[0] != '.',
				sync.OnceValue(func() []parameter { return parseParameters(list) })})
		}
		return byName
	})
}

func parseParameters(list string) []parameter {
	var parameters []parameter
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
		name, kind, _ := strings.Cut(strings.TrimSpace(text), " ")
		name, optional := strings.CutSuffix(name, "?")
		parameters = append(parameters, parameter{name, kind, optional || name[0] == '*'})
	}
	return parameters
}

// accepts checks a value against a type of a signature. "?" after a type admits null.
func accepts(kind string, v value.Value) bool {
	kind, nullable := strings.CutSuffix(kind, "?")
	if kind == "" || nullable && v == nil {
		return true
	}
	switch v := v.(type) {
	case value.String:
		return kind == "string"
	case value.Bool:
		return kind == "bool" || kind == "int"
	case value.Int, value.BigInt:
		return kind == "int" || kind == "number"
	case value.Float:
		return kind == "number"
	case *value.Map:
		return kind == "map"
	case value.List:
		return kind == "collection" || kind == "list"
	case *set:
		return kind == "collection" || kind == "set"
	case *sequence:
		return kind == "collection" || kind == "iterator" && !v.isView
	case *regex:
		return kind == "regex"
	case datetime:
		return kind == "datetime"
	case timespan:
		return kind == "timespan"
	}
	return false
}

// argument is evaluated at most once, however many overloads look at it.
type argument struct {
	node  *node
	value value.Value
	known bool
}

// call holds the arguments of a builtin, in the order of its parameters.
type call struct {
	*machine
	scope *scope
	given []*argument // nil where an optional one was left out
	extra []*argument
	named *value.Map
}

func (c *call) force(a *argument) value.Value {
	if !a.known {
		a.value, a.known = c.eval(a.node, c.scope), true
	}
	return a.value
}

func literal(v value.Value) *node { return &node{kind: literalNode, literal: v} }

// apply calls a function of the library with values.
func (m *machine) apply(name string, args ...value.Value) value.Value {
	nodes := make([]*node, len(args))
	for i, arg := range args {
		nodes[i] = literal(arg)
	}
	return m.dispatch(name, false, nodes, nil)
}

func (m *machine) callMethod(name string, receiver value.Value, args []*node, s *scope) value.Value {
	return m.dispatch(name, true, append([]*node{literal(receiver)}, args...), s)
}

func (m *machine) callFunction(name string, args []*node, s *scope) value.Value {
	for outer := s; outer != nil; outer = outer.parent {
		if outer.defined == name {
			return m.choose(name, false, []overload{{
				builtin: builtin{name + "(*args, **)", func(c *call) value.Value {
					return outer.body.callNamed(c.rest(), c.named)
				}},
				function:   true,
				parameters: func() []parameter { return parseParameters("*args, **") },
			}}, args, s)
		}
	}
	return m.dispatch(name, false, args, s)
}

func (m *machine) dispatch(name string, method bool, nodes []*node, s *scope) value.Value {
	return m.choose(name, method, library()[name], nodes, s)
}

// choose runs the first overload that fits the arguments.
func (m *machine) choose(name string, method bool, overloads []overload, nodes []*node, s *scope) value.Value {
	args := make([]argument, len(nodes))
	for i, n := range nodes {
		args[i].node = n
	}
	var tried []string
	c := &call{machine: m, scope: s}
	for _, o := range overloads {
		if method && !o.method || !method && !o.function {
			continue
		}
		if c.bind(o.parameters(), args) {
			return m.checked(o.run(c))
		}
		tried = append(tried, o.signature)
	}
	m.fail("%s", mismatch(name, method, len(overloads) > 0, tried, args))
	return nil
}

func mismatch(name string, method, exists bool, tried []string, args []argument) string {
	switch {
	case !exists:
		return "unknown function " + name
	case len(tried) == 0 && method:
		return name + " is not a method; write " + name + "(value)"
	case len(tried) == 0:
		return name + " is a method; write value." + name + "()"
	}
	kinds := make([]string, len(args))
	for i, a := range args {
		kinds[i] = "..."
		if a.known {
			kinds[i] = value.KindOf(a.value)
		}
	}
	message := name + " does not take (" + strings.Join(kinds, ", ") + ")"
	if !strings.HasPrefix(name, "operator") {
		message += "; it is " + strings.ReplaceAll(strings.Join(tried, " or "), "?.", "")
	}
	return message
}

func (c *call) bind(parameters []parameter, args []argument) bool {
	c.given, c.extra, c.named = make([]*argument, len(parameters)), nil, nil
	last := len(parameters) - 1
	takesNamed := last >= 0 && parameters[last].name == "**"
	restAt := slices.IndexFunc(parameters, func(p parameter) bool { return p.name[0] == '*' && p.name != "**" })
	takesPairs := restAt >= 0 && parameters[restAt].kind == "pair"
	var named []*node
	for i := range args {
		a := &args[i]
		isPair := a.node != nil && a.node.kind == pairNode
		switch {
		case isPair && !takesPairs:
			named = append(named, a.node)
		case restAt >= 0 && i >= restAt:
			if a.node == nil || isPair != takesPairs {
				return false
			}
			c.extra = append(c.extra, a)
		case i > last || parameters[i].name == "**" || isPair:
			return false
		case a.node != nil:
			c.given[i] = a
		}
	}
	others, ok := c.bindNamed(parameters, named)
	if !ok || len(others) > 0 && !takesNamed || !c.fit(parameters, restAt) {
		return false
	}
	if takesNamed {
		c.named = value.NewMap(len(others))
		for _, pair := range others {
			c.named.Put(pair.args[0].name, c.eval(pair.args[1], c.scope))
		}
	}
	return true
}

// bindNamed places the arguments that name a parameter, and returns the others.
func (c *call) bindNamed(parameters []parameter, pairs []*node) (others []*node, ok bool) {
	for _, pair := range pairs {
		at := slices.IndexFunc(parameters, func(p parameter) bool { return p.name == pair.args[0].name })
		switch {
		case pair.args[0].kind != keywordNode || at >= 0 && c.given[at] != nil:
			return nil, false
		case at < 0:
			others = append(others, pair)
		default:
			c.given[at] = &argument{node: pair.args[1]}
		}
	}
	return others, true
}

func (c *call) fit(parameters []parameter, restAt int) bool {
	for i, p := range parameters {
		if c.given[i] == nil && !p.optional {
			return false
		}
	}
	for i, p := range parameters {
		args := c.given[i : i+1]
		if i == restAt {
			args = c.extra
		}
		for _, a := range args {
			if a != nil && p.kind != "fn" && p.kind != "pair" && !accepts(p.kind, c.force(a)) {
				return false
			}
		}
	}
	return true
}

func (c *call) has(i int) bool { return c.given[i] != nil }

// arg gives null for an argument that was left out.
func (c *call) arg(i int) value.Value {
	if !c.has(i) {
		return nil
	}
	return c.given[i].value
}

// as gives an argument whose type the signature has checked, or the zero value for null.
func as[T value.Value](c *call, i int) T {
	v, _ := c.arg(i).(T)
	return v
}

func (c *call) text(i int) string     { return string(as[value.String](c, i)) }
func (c *call) dict(i int) *value.Map { return as[*value.Map](c, i) }
func (c *call) flag(i int) bool       { return value.Truthy(c.arg(i)) }
func (c *call) items(i int) items     { return c.each(c.arg(i)) }
func (c *call) list(i int) value.List { return collect(c.items(i)) }

func (c *call) integer(i, fallback int) int {
	if n, ok := value.ToInt(c.arg(i)); ok {
		return n
	}
	return fallback
}

func (c *call) lambda(a *argument) lambda { return lambda{c.machine, a.node, c.scope} }

// fn gives a lambda argument. One that was left out gives back what it is called with.
func (c *call) fn(i int) lambda {
	if !c.has(i) {
		return lambda{c.machine, &node{kind: variableNode}, c.scope}
	}
	return c.lambda(c.given[i])
}

func (c *call) rest() value.List {
	values := make(value.List, len(c.extra))
	for i, a := range c.extra {
		values[i] = c.force(a)
	}
	return values
}

func (c *call) pairs() *value.Map {
	m := value.NewMap(len(c.extra))
	for _, a := range c.extra {
		m.Set(c.eval(a.node.args[0], c.scope), c.eval(a.node.args[1], c.scope))
	}
	return m
}

// alias gives the same function under several signatures.
func alias(run func(*call) value.Value, signatures ...string) []builtin {
	builtins := make([]builtin, len(signatures))
	for i, signature := range signatures {
		builtins[i] = builtin{signature, run}
	}
	return builtins
}
