package yaql

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"systole/stack/value"
)

// format fills the fields of a template in the syntax of Python's str.format.
func format(c *call) value.Value {
	f := formatter{call: c, positional: c.rest()}
	return value.String(f.fill(c.text(0)))
}

type formatter struct {
	*call
	positional value.List
	next       int // the argument that {} stands for
}

func (f *formatter) fill(template string) string {
	var out strings.Builder
	for {
		at := strings.IndexAny(template, "{}")
		if at < 0 {
			return out.String() + template
		}
		out.WriteString(template[:at])
		template = template[at:]
		if strings.HasPrefix(template, "{{") || strings.HasPrefix(template, "}}") {
			out.WriteByte(template[0])
			template = template[2:]
			continue
		}
		open := 0
		end := strings.IndexFunc(template, func(r rune) bool {
			open += strings.Count(string(r), "{") - strings.Count(string(r), "}")
			return open <= 0
		})
		if end <= 0 {
			f.fail("format: a brace has no partner")
		}
		out.WriteString(f.field(template[1:end]))
		f.roomForText(out.Len())
		template = template[end+1:]
	}
}

func (f *formatter) field(field string) string {
	field, spec, _ := strings.Cut(field, ":")
	field, conversion, _ := strings.Cut(field, "!")
	path := strings.Split(strings.ReplaceAll(field, "]", ""), "[")
	if path[0] == "" {
		path[0] = strconv.Itoa(f.next)
		f.next++
	}
	var v value.Value = f.positional
	if !isDigit(rune(path[0][0])) {
		v = f.named
	}
	for _, step := range path {
		var key value.Value = value.String(step)
		if n, ok := value.ToInteger(key); ok {
			key = n
		}
		v = f.apply(indexer, v, key)
	}
	switch conversion {
	case "":
	case "s":
		v = value.String(pythonText(v))
	case "r", "a":
		v = value.String(value.TupleRepr(v))
	default:
		f.fail("format: unknown conversion !%s", conversion)
	}
	if spec == "" {
		return pythonText(v)
	}
	return f.styled(v, f.fill(spec))
}

type style struct{ fill, align, sign, alternate, zero, width, grouping, precision, verb string }

var styleSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d{0,6})([,_])?(?:\.(\d{1,3}))?([bcdeEfFgGnosxX%])?$`)
})

func (f *formatter) styled(v value.Value, spec string) string {
	if t, ok := v.(datetime); ok {
		return t.strftime(spec)
	}
	m := styleSyntax().FindStringSubmatch(spec)
	if m == nil {
		f.fail("format: %q is no format", spec)
	}
	s := style{m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9]}
	if text, ok := v.(value.String); ok && (s.verb == "" || s.verb == "s") && s.sign+s.alternate+s.grouping == "" {
		if most, err := strconv.Atoi(s.precision); err == nil {
			part, _ := window(string(text), 0, most)
			text = value.String(part)
		}
		return s.pad("", string(text), "<")
	}
	x, isNumber := value.AsFloat(v)
	prefix, digits, ok := s.digits(v, math.Abs(x))
	if !isNumber || !ok {
		f.fail("format: %q does not suit %s", spec, value.KindOf(v))
	}
	sign := strings.Trim(s.sign, "-")
	if math.Signbit(x) {
		sign = "-"
	}
	if s.zero != "" {
		return s.pad(sign+prefix, s.group(digits), "=")
	}
	return s.pad(sign+prefix, s.group(digits), ">")
}

// digits writes a number without its sign.
func (s style) digits(v value.Value, size float64) (prefix, digits string, ok bool) {
	if n := value.Big(v); n != nil && strings.Contains("bcdnoxX", s.verb) {
		base := cmp.Or(map[string]int{"b": 2, "o": 8, "x": 16, "X": 16}[s.verb], 10)
		digits = new(big.Int).Abs(n).Text(base)
		switch s.verb {
		case "X":
			digits = strings.ToUpper(digits)
		case "c":
			digits = string(rune(size))
		}
		if s.alternate != "" && base != 10 {
			prefix = "0" + s.verb
		}
		return prefix, digits, s.precision == ""
	}
	precision, _ := strconv.Atoi(cmp.Or(s.precision, "6"))
	switch s.verb {
	case "e", "E", "f", "g", "G":
		return "", strconv.FormatFloat(size, s.verb[0], precision, 64), true
	case "F":
		return "", strconv.FormatFloat(size, 'f', precision, 64), true
	case "%":
		return "", strconv.FormatFloat(size*100, 'f', precision, 64) + "%", true
	case "", "n":
		if s.precision != "" {
			size, _ = strconv.ParseFloat(strconv.FormatFloat(size, 'g', precision, 64), 64)
		}
		return "", value.Float(size).String(), true
	}
	return "", "", false
}

func (s style) group(digits string) string {
	if s.grouping == "" {
		return digits
	}
	for end := len(digits) - len(strings.TrimLeftFunc(digits, isDigit)) - 3; end > 0; end -= 3 {
		digits = digits[:end] + s.grouping + digits[end:]
	}
	return digits
}

func (s style) pad(sign, text, usual string) string {
	width, _ := strconv.Atoi(s.width)
	missing := max(width-utf8.RuneCountInString(sign+text), 0)
	fill := func(n int) string { return strings.Repeat(cmp.Or(s.fill, s.zero, " "), n) }
	switch cmp.Or(s.align, usual) {
	case "<":
		return sign + text + fill(missing)
	case "^":
		return fill(missing/2) + sign + text + fill(missing-missing/2)
	case "=":
		return sign + fill(missing) + text
	}
	return fill(missing) + sign + text
}
