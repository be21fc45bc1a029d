package hot

import (
	"errors"
	"fmt"
	"slices"

	"systole/stack/value"
)

// A function is an intrinsic function as one version has it. Only run is required.
type function struct {
	// usage shows the arguments.
	usage string
	// fits checks the shape of the arguments as they are written, with the calls in them not yet made.
	fits func(args value.Value) bool
	// validate checks for faults that are errors even if the result is never used.
	validate func(*stack, *call) error
	// refers gives the name of the resource that the call needs, if any.
	refers func(*stack, value.Value) value.Value
	// expand replaces the call when it is read; its arguments are still as they stand in the file.
	expand func(*compiler, value.Value, *place) (value.Value, error)
	// lazy is for a function that resolves its own arguments.
	lazy bool
	// selects is true for a function that only picks among its arguments. It makes no new string that could hold a secret.
	selects bool
	run     func(s *stack, args value.Value) (value.Value, error)
}

// errUsage is replaced by a message that shows the function's usage.
var errUsage = errors.New("wrong arguments")

// call is a function call within a compiled value.
type call struct {
	*function
	at   *place
	args value.Value
}

func (*call) Kind() string { return "a function" }

func (c *call) wrap(err error) error {
	if errors.Is(err, errUsage) {
		return c.at.errorf("the arguments must be %s", c.usage)
	}
	return c.at.wrap(err)
}

// omitted is the result of an if without a third argument. The list or map around it leaves it out.
type omitted struct{}

func (omitted) Kind() string { return "nothing" }

// expression is a value whose function calls have been compiled.
type expression struct {
	value value.Value
	at    *place
	calls []*call
}

type compiler struct {
	stack       *stack
	inCondition bool
	calls       []*call
}

func (s *stack) compile(v value.Value, at *place, inCondition bool) (expression, error) {
	c := &compiler{stack: s, inCondition: inCondition}
	compiled, err := c.compile(v, at)
	if _, gone := compiled.(omitted); gone {
		compiled = nil
	}
	return expression{compiled, at, c.calls}, err
}

func (c *compiler) compile(v value.Value, at *place) (value.Value, error) {
	if m, ok := v.(*value.Map); ok && m.Len() == 1 {
		e, version := m.Entries()[0], c.stack.template.version
		f := version.functions[e.Name()]
		if c.inCondition {
			if f != nil && version.conditions[e.Name()] == nil {
				return nil, at.entry(e).errorf("this function cannot be used in a condition")
			}
			f = version.conditions[e.Name()]
		}
		if f != nil {
			return c.compileCall(&call{function: f, at: at.entry(e)}, e.Value)
		}
	}
	return rebuild(v, func(child value.Value, i int, e *value.Entry) (value.Value, error) {
		if e != nil {
			return c.compile(child, at.entry(*e))
		}
		return c.compile(child, at.index(i))
	})
}

func (c *compiler) compileCall(k *call, args value.Value) (_ value.Value, err error) {
	if k.expand != nil {
		expanded, err := k.expand(c, args, k.at)
		return expanded, k.wrap(err)
	}
	if k.args, err = c.compile(args, k.at); err != nil {
		return nil, err
	}
	if k.fits != nil && !k.fits(k.args) {
		return nil, k.wrap(errUsage)
	}
	c.calls = append(c.calls, k)
	return k, nil
}

func isScalar(v value.Value) bool {
	switch v.(type) {
	case value.List, *value.Map, *call:
		return false
	}
	return true
}

// rebuild copies a list or a map, with change applied to each child that is no scalar. change is
// given the child's index or entry.
func rebuild(v value.Value, change childChange) (_ value.Value, err error) {
	switch v := v.(type) {
	case value.List:
		return rebuildList(v, change)
	case *value.Map:
		m := value.NewMap(v.Len())
		for i, e := range v.Entries() {
			if !isScalar(e.Value) {
				if e.Value, err = change(e.Value, i, &v.Entries()[i]); err != nil {
					return nil, err
				}
			}
			if _, gone := e.Value.(omitted); !gone {
				m.Add(e)
			}
		}
		return m, nil
	}
	return v, nil
}

// resolve evaluates the calls in a compiled value.
func (s *stack) resolve(v value.Value) (value.Value, error) {
	k, isCall := v.(*call)
	if !isCall {
		return rebuild(v, func(child value.Value, _ int, _ *value.Entry) (value.Value, error) { return s.resolve(child) })
	}
	args := k.args
	if !k.lazy {
		var err error
		if args, err = s.resolve(args); err != nil {
			return nil, err
		}
	}
	result, err := k.run(s, args)
	if err == nil {
		err = s.charge(result)
	}
	if err != nil {
		return nil, k.wrap(err)
	}
	if !k.selects {
		s.secrets.follow(args, result)
	}
	return result, nil
}

// evaluate resolves an expression whose result is kept.
func (s *stack) evaluate(e expression) (value.Value, error) {
	v, err := s.resolve(e.value)
	if err == nil {
		err = e.at.wrap(s.charge(v))
	}
	return v, err
}

func (s *stack) validate(e expression) error {
	for _, k := range e.calls {
		if k.validate == nil {
			continue
		}
		if err := k.validate(s, k); err != nil {
			return k.wrap(err)
		}
	}
	return nil
}

// createReferred creates the resources that an expression refers to.
func (s *stack) createReferred(e expression) error {
	for _, k := range e.calls {
		if k.refers == nil {
			continue
		}
		name, err := s.resolve(k.refers(s, k.args))
		if err == nil && name != nil {
			_, err = s.instance(name)
		}
		if err != nil {
			return k.wrap(err)
		}
	}
	return nil
}

func removedFunction(since string) *function {
	err := fmt.Errorf("this function was removed in version %s", since)
	return &function{
		validate: func(*stack, *call) error { return err },
		run:      func(*stack, value.Value) (value.Value, error) { return nil, err },
	}
}

// The shapes of arguments, for function.fits.

func listOf(least, most int) func(value.Value) bool {
	return func(args value.Value) bool {
		list, ok := args.(value.List)
		return ok && len(list) >= least && (most < 0 || len(list) <= most)
	}
}

func mapWith(keys ...string) func(value.Value) bool {
	return func(args value.Value) bool {
		m, ok := args.(*value.Map)
		return ok && !slices.ContainsFunc(keys, func(key string) bool { return !m.Has(key) })
	}
}

func is[T value.Value](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

func isMapOrCall(v value.Value) bool { return is[*value.Map](v) || is[*call](v) }

// item gives an item of what should be a list, or null.
func item(list value.Value, i int) value.Value {
	l, _ := list.(value.List)
	v, _ := l.At(i)
	return v
}

// field gives a value of what should be a map, or null.
func field(m value.Value, key string) value.Value {
	fields, _ := m.(*value.Map)
	return fields.Get(key)
}

// childChange gives the new value of the child at an index. e is its entry if it is in a map, and nil in a list.
type childChange func(child value.Value, i int, e *value.Entry) (value.Value, error)

func rebuildList(items value.List, change childChange) (_ value.Value, err error) {
	list := make(value.List, 0, len(items))
	for i, item := range items {
		if !isScalar(item) {
			if item, err = change(item, i, nil); err != nil {
				return nil, err
			}
		}
		if _, gone := item.(omitted); !gone {
			list = append(list, item)
		}
	}
	return list, nil
}
