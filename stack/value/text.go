package value

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Text gives a string as it is, and any other value as Repr does.
func Text(v Value) string {
	if s, ok := v.(String); ok {
		return string(s)
	}
	return Repr(v)
}

// Repr writes v as Python does: None, True, ['a', 1].
func Repr(v Value) string { return repr(v, false) }

// TupleRepr is Repr with lists written as tuples, which is how yaql holds them.
func TupleRepr(v Value) string { return repr(v, true) }

func repr(v Value, tuples bool) string {
	var parts []string
	switch v := v.(type) {
	case nil:
		return "None"
	case Bool:
		if v {
			return "True"
		}
		return "False"
	case String:
		return quote(string(v))
	case List:
		for _, item := range v {
			parts = append(parts, repr(item, tuples))
		}
		switch {
		case !tuples:
			return "[" + strings.Join(parts, ", ") + "]"
		case len(parts) == 1:
			return "(" + parts[0] + ",)"
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *Map:
		for _, e := range v.Entries() {
			parts = append(parts, repr(e.Key, tuples)+": "+repr(e.Value, tuples))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(v)
}

func quote(s string) string {
	mark := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		mark = '"'
	}
	out := []byte{byte(mark)}
	for _, r := range s {
		switch {
		case r == mark || r == '\\':
			out = append(out, '\\', byte(r))
		case unicode.IsPrint(r):
			out = append(out, string(r)...)
		case r > 0xff || r == '\n' || r == '\r' || r == '\t':
			out = append(out, strings.Trim(strconv.QuoteRuneToASCII(r), "'")...)
		default:
			out = fmt.Appendf(out, `\x%02x`, r)
		}
	}
	return string(append(out, byte(mark)))
}

// keyText gives a map's key as JSON has it, where every key is a string.
func keyText(key Value) string {
	if s, ok := key.(String); ok {
		return string(s)
	}
	return JSON(key)
}

// JSON writes v on one line, in ASCII, with maps in their own order.
func JSON(v Value) string { return string(appendJSON(nil, v, false)) }

// SortedJSON is JSON with sorted keys: the text that a list or map has inside a string.
func SortedJSON(v Value) string { return string(appendJSON(nil, v, true)) }

func appendJSON(out []byte, v Value, sorted bool) []byte {
	switch v := v.(type) {
	case nil:
		return append(out, "null"...)
	case Bool:
		return strconv.AppendBool(out, bool(v))
	case Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return append(out, strings.NewReplacer("nan", "NaN", "inf", "Infinity").Replace(v.String())...)
		}
	case String:
		return appendJSONString(out, string(v))
	case Opaque:
		return appendJSONString(out, v.String())
	case List:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendJSON(out, item, sorted)
		}
		return append(out, ']')
	case *Map:
		entries := v.Entries()
		if sorted {
			entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return cmp.Compare(a.Name(), b.Name()) })
		}
		out = append(out, '{')
		for i, e := range entries {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendJSON(append(appendJSONString(out, e.Name()), ": "...), e.Value, sorted)
		}
		return append(out, '}')
	}
	return append(out, Repr(v)...)
}

// appendJSONString differs from encoding/json in what it escapes, and templates can see that.
func appendJSONString(out []byte, s string) []byte {
	const escaped, letters = "\"\\\n\r\t\b\f", `"\nrtbf`
	out = append(out, '"')
	for _, r := range s {
		if r >= ' ' && r <= '~' && r != '"' && r != '\\' {
			out = append(out, byte(r))
		} else if i := strings.IndexRune(escaped, r); i >= 0 {
			out = append(out, '\\', letters[i])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}
