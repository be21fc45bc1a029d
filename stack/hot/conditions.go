package hot

import (
	"fmt"

	"systole/stack/value"
)

// condition is an entry of the conditions section. It is evaluated when it is first needed.
type condition struct {
	expression
	evaluating, known, holds bool
}

func (s *stack) compileConditions() error {
	s.conditions = map[string]*condition{}
	for _, e := range s.template.conditions.Entries() {
		compiled, err := s.compile(e.Value, s.template.place("conditions").entry(e), true)
		if err != nil {
			return err
		}
		if !is[value.Bool](compiled.value) && !is[*call](compiled.value) {
			return compiled.at.errorf("a condition must be true, false, or a function that this version allows in conditions")
		}
		s.conditions[e.Name()] = &condition{expression: compiled}
	}
	return nil
}

// holds evaluates a boolean or the name of a condition. Null means that there is no condition, and is true.
func (s *stack) holds(v value.Value) (bool, error) {
	name, isName := v.(value.String)
	if v == nil || is[value.Bool](v) {
		return v == nil || value.Truthy(v), nil
	}
	if !isName {
		return false, wrongKind("a condition", "a boolean or a name", v)
	}
	c := s.conditions[string(name)]
	switch {
	case c == nil:
		return false, fmt.Errorf("there is no condition %s", name)
	case c.known:
		return c.holds, nil
	case c.evaluating:
		return false, fmt.Errorf("condition %s depends on itself", name)
	}
	c.evaluating = true
	result, err := s.evaluate(c.expression)
	c.evaluating = false
	if err == nil && !is[value.Bool](result) {
		err = c.at.wrap(wrongKind("a condition", "true or false", result))
	}
	c.known, c.holds = err == nil, value.Truthy(result)
	return c.holds, err
}

// decide evaluates an inline condition.
func (s *stack) decide(written value.Value, at *place) (bool, error) {
	e, err := s.compile(written, at, true)
	if err != nil {
		return false, err
	}
	v, err := s.evaluate(e)
	if err != nil {
		return false, err
	}
	holds, err := s.holds(v)
	return holds, at.wrap(err)
}

// enabled evaluates the key "condition" of a resource or an output.
func (s *stack) enabled(definition *value.Map, at *place) (bool, error) {
	if !s.template.version.features[conditionSection] {
		return true, nil
	}
	return s.decide(definition.Get("condition"), at.key(definition, "condition"))
}

// ifFunction chooses its branch at once, so the other one is never looked at.
func ifFunction(leastArguments int) *function {
	usage := "[condition, value if true, value if false]"
	if leastArguments == 2 {
		usage += ", or the first two"
	}
	return &function{usage: usage, expand: func(c *compiler, args value.Value, at *place) (value.Value, error) {
		if !listOf(leastArguments, 3)(args) {
			return nil, errUsage
		}
		holds, err := c.stack.decide(item(args, 0), at.index(0))
		switch {
		case err != nil:
			return nil, err
		case holds:
			return c.compile(item(args, 1), at.index(1))
		case listOf(3, 3)(args):
			return c.compile(item(args, 2), at.index(2))
		}
		return omitted{}, nil
	}}
}

func equalsFunction() *function {
	return &function{usage: "[value, value]", fits: listOf(2, 2), run: func(_ *stack, args value.Value) (value.Value, error) {
		return value.Bool(value.Equal(item(args, 0), item(args, 1))), nil
	}}
}

func notFunction() *function {
	return &function{
		usage: "one condition",
		fits:  func(args value.Value) bool { return args != nil },
		run: func(s *stack, args value.Value) (value.Value, error) {
			holds, err := s.holds(args)
			return value.Bool(!holds), err
		},
	}
}

// junctionFunction returns the function "and" if decisive is false, and "or" if it is
// true. The function stops at the first condition that has the decisive value.
func junctionFunction(decisive bool) *function {
	return &function{usage: "a list of two or more conditions", fits: listOf(2, -1), lazy: true, selects: true,
		run: func(s *stack, args value.Value) (value.Value, error) {
			list, _ := args.(value.List)
			for _, operand := range list {
				v, err := s.resolve(operand)
				if err != nil {
					return nil, err
				}
				if holds, err := s.holds(v); err != nil || holds == decisive {
					return value.Bool(decisive), err
				}
			}
			return value.Bool(!decisive), nil
		}}
}
