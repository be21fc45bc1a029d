// Package value holds the data that templates compute with: null, booleans, numbers, strings, lists
// and ordered maps. HOT and yaql were defined in Python, so equality, truth and the text of a value
// follow Python's rules. Values are shared freely and are never changed once built.
package value

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// A Value is one of this package's types, a type that yaql adds, or nil for null.
type Value interface {
	// Kind names the type for a message, with its article: "a string".
	Kind() string
}

type (
	// Bool is true or false. It equals the numbers 1 and 0.
	Bool bool
	// Int is a whole number that fits in 64 bits.
	Int int64
	// BigInt is a whole number that does not fit in an Int.
	BigInt struct{ *big.Int }
	// Float is a number with a fraction.
	Float float64
	// String is text.
	String string
	// List is a sequence of values.
	List []Value
)

// Kind implements Value.
func (Bool) Kind() string { return "a boolean" }

// Kind implements Value.
func (Int) Kind() string { return "an integer" }

// Kind implements Value.
func (BigInt) Kind() string { return "an integer" }

// Kind implements Value.
func (Float) Kind() string { return "a number" }

// Kind implements Value.
func (String) Kind() string { return "a string" }

// Kind implements Value.
func (List) Kind() string { return "a list" }

// KindOf is v.Kind, for null too.
func KindOf(v Value) string {
	if v == nil {
		return "null"
	}
	return v.Kind()
}

// Opaque is a value of a type from outside this package.
type Opaque interface {
	Value
	// Identity is the same for two values exactly when they are equal.
	Identity() string
	Truthy() bool
	String() string
}

// Strings makes a list of texts.
func Strings(texts []string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		list[i] = String(text)
	}
	return list
}

// Truthy is false for null, false, zero and whatever is empty.
func Truthy(v Value) bool {
	switch v := v.(type) {
	case nil:
		return false
	case Bool:
		return bool(v)
	case Int:
		return v != 0
	case Float:
		return v != 0
	case String:
		return v != ""
	case List:
		return len(v) > 0
	case *Map:
		return v.Len() > 0
	case Opaque:
		return v.Truthy()
	}
	return true
}

// Equal compares deeply. 1, 1.0 and true are equal, and the order of a map does not count.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case nil:
		return b == nil
	case String:
		b, ok := b.(String)
		return ok && a == b
	case List:
		b, ok := b.(List)
		return ok && slices.EqualFunc(a, b, Equal)
	case *Map:
		b, ok := b.(*Map)
		return ok && a.Len() == b.Len() && !slices.ContainsFunc(a.Entries(), func(e Entry) bool {
			other, found := b.Lookup(e.Key)
			return !found || !Equal(e.Value, other)
		})
	case Opaque:
		b, ok := b.(Opaque)
		return ok && a.Identity() == b.Identity()
	}
	order, ok := CompareNumbers(a, b)
	return ok && order == 0
}

// Index gives the position of the first item that equals v, or -1.
func (l List) Index(v Value) int {
	return slices.IndexFunc(l, func(item Value) bool { return Equal(item, v) })
}

// At gives the item at i, which counts from the end if it is negative.
func (l List) At(i int) (Value, bool) {
	if i < 0 {
		i += len(l)
	}
	if i < 0 || i >= len(l) {
		return nil, false
	}
	return l[i], true
}

// Unique keeps the first of each run of equal items.
func (l List) Unique() List {
	seen := make(map[string]bool, len(l))
	unique := List{}
	for _, item := range l {
		if id := Identity(item); !seen[id] {
			seen[id] = true
			unique = append(unique, item)
		}
	}
	return unique
}

// Identity gives a text that two values share exactly when they are Equal, for use as a hash key.
func Identity(v Value) string {
	if s, ok := v.(String); ok {
		return stringIdentity(string(s))
	}
	return string(appendIdentity([]byte{0}, v))
}

// stringIdentity is the string itself, unless it could be taken for another type's identity.
func stringIdentity(s string) string {
	if strings.HasPrefix(s, "\x00") {
		return string(appendIdentity([]byte{0}, String(s)))
	}
	return s
}

func appendIdentity(out []byte, v Value) []byte {
	switch v := v.(type) {
	case String:
		return append(append(strconv.AppendInt(out, int64(len(v)), 10), '"'), v...)
	case List:
		out = append(out, '[')
		for _, item := range v {
			out = append(appendIdentity(out, item), ',')
		}
		return append(out, ']')
	case *Map:
		pairs := make([]string, v.Len())
		for i, e := range v.Entries() {
			pairs[i] = string(appendIdentity(nil, List{e.Key, e.Value}))
		}
		slices.Sort(pairs)
		return append(append(append(out, '{'), strings.Join(pairs, "")...), '}')
	case Opaque:
		return appendIdentity(append(out, '<'), String(v.Identity()))
	case Bool:
		return Big(v).Append(out, 10)
	case Float:
		if f := float64(v); f == math.Trunc(f) && !math.IsInf(f, 0) {
			return Big(Truncate(f)).Append(out, 10)
		}
	}
	return append(out, Repr(v)...)
}

// ItemWeight is about how many bytes a value takes in memory beside its text.
const ItemWeight = 32

// MaxDepth is how deeply lists and maps may nest.
const MaxDepth = 100

// Weigh estimates the bytes that v would take with every shared part copied out. It gives up, with
// a result above limit, once it passes limit or MaxDepth; so it is safe on a value of any size.
func Weigh(v Value, limit int) int { return weigh(v, limit, 0) }

func weigh(v Value, limit, depth int) int {
	if depth > MaxDepth {
		return limit + 1
	}
	weight := ItemWeight
	switch v := v.(type) {
	case String:
		weight += len(v)
	case BigInt:
		weight += v.BitLen() / 3
	case List:
		for i := 0; i < len(v) && weight <= limit; i++ {
			weight += weigh(v[i], limit-weight, depth+1)
		}
	case *Map:
		for _, e := range v.Entries() {
			weight += len(e.id) + weigh(e.Value, limit-weight, depth+1)
			if weight > limit {
				break
			}
		}
	case interface{ Items() List }:
		return weigh(v.Items(), limit, depth)
	}
	return weight
}
