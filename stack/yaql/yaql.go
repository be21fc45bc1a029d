// Package yaql parses and evaluates yaql, the query language inside HOT templates, with its
// standard library. An expression can reach nothing but its data, and runs within Limits.
//
// Inside the package a fault unwinds as a panic of type *Error, since it has to pass through lazy
// sequences; Parse and Eval turn it back into an error.
package yaql

import (
	"cmp"
	"fmt"
	"time"

	"systole/stack/value"
)

// Limits bound one evaluation. A zero field takes its default, which is Heat's.
type Limits struct {
	// Items is the most that a collection may hold when it is iterated.
	Items int
	// Bytes is the most memory that one string may take.
	Bytes int
}

// The defaults of Limits.
const (
	DefaultItems = 200
	DefaultBytes = 10000
)

const (
	maxSource = 64 << 10
	maxDepth  = 400
	// stepsPerItem sets how long an evaluation may run. Counting steps, not time, gives the same
	// verdict on a busy machine; the default is spent in a fraction of a second.
	stepsPerItem = 20000
	stepsPerNode = 4
	maxRegexTime = 500 * time.Millisecond
	// stringOverhead is what an empty string takes of Limits.Bytes.
	stringOverhead = 49
)

// Error is a fault in an expression. It names types, never values, which may be secret.
type Error struct {
	// Offset is the place in the expression, in bytes.
	Offset  int
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (at character %d of the expression)", e.Message, e.Offset+1)
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

// Expression is a parsed expression.
type Expression struct{ root *node }

// Parse checks the syntax of an expression.
func Parse(source string) (_ *Expression, err error) {
	if len(source) > maxSource {
		return nil, &Error{maxSource, fmt.Sprintf("the expression is longer than %d KiB", maxSource>>10)}
	}
	defer catch(&err)
	p := &parser{lexer: lexer{source: source}}
	p.advance()
	root := p.expression(0)
	p.expect(endOfText)
	return &Expression{root}, nil
}

// Eval computes the expression with $ bound to root. The result holds only the types of package
// value. steps tells how much work it took.
func (e *Expression) Eval(root value.Value, limits Limits) (result value.Value, steps int, err error) {
	m := &machine{Limits: Limits{cmp.Or(limits.Items, DefaultItems), cmp.Or(limits.Bytes, DefaultBytes)}}
	defer catch(&err)
	result = m.checked(m.finish(m.eval(e.root, &scope{positional: value.List{root}}), 0))
	return result, m.steps, nil
}

// machine is the state of one evaluation.
type machine struct {
	Limits
	steps, depth int
	regexTime    time.Duration
	offset       int // of the call that is running, for errors
}

func (m *machine) fail(format string, args ...any) {
	panic(&Error{m.offset, fmt.Sprintf(format, args...)})
}

func (m *machine) spend(steps int) {
	m.steps += steps
	if m.steps > stepsPerItem*max(m.Items, DefaultItems) {
		m.fail("the expression runs too long")
	}
}

// roomForText fails if a string of that size would exceed the limit. It is called before the string is built.
func (m *machine) roomForText(length int) {
	if length > m.Bytes-stringOverhead {
		m.fail("a string takes more than the limit of %d bytes", m.Bytes)
	}
}

func (m *machine) roomForItems(count int) {
	if count > m.Items {
		m.fail("a collection has more than the limit of %d items", m.Items)
	}
}

// checked counts a new value against the limits, and fails if it is too large to compare or print.
func (m *machine) checked(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		m.roomForText(len(v))
	case value.BigInt:
		m.roomForBits(v.BitLen())
	}
	weight := value.Weigh(v, value.MaxDocument)
	if weight > value.MaxDocument {
		m.fail("a value takes more than %d MiB or %d levels", value.MaxDocument>>20, value.MaxDepth)
	}
	m.spend(weight / value.ItemWeight)
	return v
}

func (m *machine) roomForBits(bits int) {
	if bits > value.MaxDigits*10/3 {
		m.fail("a number has more than %d digits", value.MaxDigits)
	}
}

// finish runs the lazy parts of a result.
func (m *machine) finish(v value.Value, depth int) value.Value {
	if depth > value.MaxDepth {
		m.fail("the result nests more than %d deep", value.MaxDepth)
	}
	m.spend(1)
	switch v := v.(type) {
	case *value.Map:
		m.roomForItems(v.Len())
		done := value.NewMap(v.Len())
		for _, e := range v.Entries() {
			key := m.finish(e.Key, depth+1)
			if _, isMap := key.(*value.Map); isMap || isCollection(key) {
				m.fail("%s cannot be a key in the result", key.Kind())
			}
			done.Set(key, m.finish(e.Value, depth+1))
		}
		return done
	case value.List, *set, *sequence:
		done := value.List{}
		for item := range m.each(v) {
			done = append(done, m.finish(item, depth+1))
		}
		return done
	case datetime:
		return value.String(v.Format("2006-01-02T15:04:05.000000"))
	case value.Opaque:
		m.fail("%s cannot be part of the result", v.Kind())
	}
	return v
}
