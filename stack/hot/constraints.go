package hot

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"systole/stack/pyregex"
	"systole/stack/value"
)

// constraint limits the values of a parameter. Its error does not show the value.
type constraint struct {
	custom bool
	check  check
}

type check func(value.Value) error

func newConstraint(definition value.Value, at *place, kind parameterType, v *version) (constraint, error) {
	kinds := []struct {
		key   string
		suits []parameterType
		build func(value.Value, *place, parameterType) (check, error)
	}{
		{"range", []parameterType{numberType}, rangeCheck},
		{"length", []parameterType{stringType, listType, jsonType}, rangeCheck},
		{"modulo", []parameterType{numberType}, moduloCheck},
		{"allowed_values", []parameterType{stringType, numberType, booleanType, listType}, allowedCheck},
		{"allowed_pattern", []parameterType{stringType}, patternCheck},
		{"custom_constraint", []parameterType{stringType, numberType, booleanType, listType, jsonType}, customCheck},
	}
	known := []string{"description", "range", "length", "allowed_values", "allowed_pattern", "custom_constraint"}
	m, err := mapAt(at, definition, v.with(known, moduloConstraint, "modulo")...)
	if err != nil {
		return constraint{}, err
	}
	for _, k := range kinds {
		if !m.Has(k.key) {
			continue
		}
		at := at.key(m, k.key)
		if !slices.Contains(k.suits, kind) {
			return constraint{}, at.errorf("this constraint does not suit the type %s", kind)
		}
		test, err := k.build(m.Get(k.key), at, kind)
		return constraint{k.key == "custom_constraint", func(v value.Value) error {
			err := test(v)
			isViolated := err != nil && !errors.Is(err, pyregex.ErrTooSlow)
			if isViolated && value.Truthy(m.Get("description")) {
				return errors.New(strings.TrimSpace(value.Text(m.Get("description"))))
			}
			return err
		}}, at.wrap(err)
	}
	return constraint{}, at.errorf("this names no constraint")
}

// rangeCheck bounds a number, or the length of anything else.
func rangeCheck(definition value.Value, at *place, kind parameterType) (check, error) {
	m, _ := definition.(*value.Map)
	f := newFields(m, m, at)
	least, most := f.Number("min", math.Inf(-1), math.Inf(-1)), f.Number("max", math.Inf(1), math.Inf(-1))
	var bounds []string
	for _, bound := range [][2]string{{"min", "at least "}, {"max", "at most "}} {
		if f.Has(bound[0]) {
			bounds = append(bounds, bound[1]+f.Text(bound[0]))
		}
	}
	if len(bounds) == 0 {
		f.Fail("", "this needs min, max or both")
	}
	subject := "it"
	if kind != numberType {
		subject = "its length"
		f.Int("min", 0, math.MinInt)
		f.Int("max", 0, math.MinInt)
	}
	return func(v value.Value) error {
		size, ok := value.AsFloat(v)
		if kind != numberType {
			size, ok = length(v)
		}
		if !ok || size < least || size > most {
			return fmt.Errorf("%s must be %s", subject, strings.Join(bounds, " and "))
		}
		return nil
	}, f.Err()
}

func length(v value.Value) (float64, bool) {
	switch v := v.(type) {
	case value.String:
		return float64(utf8.RuneCountInString(string(v))), true
	case value.List:
		return float64(len(v)), true
	case *value.Map:
		return float64(v.Len()), true
	}
	return 0, false
}

func moduloCheck(definition value.Value, at *place, _ parameterType) (check, error) {
	m, _ := definition.(*value.Map)
	f := newFields(m, m, at)
	f.Require("step", "offset")
	step, offset := float64(f.Int("step", 1, math.MinInt)), float64(f.Int("offset", 0, math.MinInt))
	if math.Abs(offset) >= math.Abs(step) || step*offset < 0 {
		f.Fail("", "the offset must be smaller than the step, and have its sign")
	}
	return func(v value.Value) error {
		if x, _ := value.AsFloat(v); math.Mod(x-offset, step) != 0 {
			return fmt.Errorf("it must be %v more than a multiple of %v", offset, step)
		}
		return nil
	}, f.Err()
}

func allowedCheck(definition value.Value, _ *place, kind parameterType) (check, error) {
	written, ok := definition.(value.List)
	if !ok {
		return nil, wrongKind("this", "a list", definition)
	}
	allowed := value.NewMap(len(written))
	for i, v := range written {
		if kind != listType {
			var err error
			if v, err = kind.convert(v); err != nil {
				return nil, fmt.Errorf("item %d: %w", i, err)
			}
		}
		allowed.Set(v, nil)
	}
	return func(v value.Value) error {
		items, isList := v.(value.List)
		if !isList {
			items = value.List{v}
		}
		for _, item := range items {
			if _, found := allowed.Lookup(item); !found {
				return fmt.Errorf("the allowed values are %s", value.JSON(allowed.Keys()))
			}
		}
		return nil
	}, nil
}

func patternCheck(definition value.Value, _ *place, _ parameterType) (check, error) {
	source, ok := definition.(value.String)
	if !ok {
		return nil, wrongKind("this", "a string", definition)
	}
	pattern, err := pyregex.Compile(string(source), pyregex.Flags{})
	return func(v value.Value) error {
		// The first match must cover the whole value. It is not enough that a later alternative would.
		matches, err := pattern.Find(value.Text(v), 1)
		if err == nil && (len(matches) == 0 || matches[0][0].Text != value.Text(v)) {
			return fmt.Errorf("it must match %s", source)
		}
		return err
	}, err
}

func customCheck(definition value.Value, _ *place, _ parameterType) (check, error) {
	isAddress := func(s string) bool { _, err := netip.ParseAddr(s); return err == nil }
	isNetwork := func(s string) bool { _, err := netip.ParsePrefix(s); return err == nil }
	name := value.Text(definition)
	test, known := map[string]func(string) bool{
		"ip_addr":    isAddress,
		"net_cidr":   isNetwork,
		"ip_or_cidr": func(s string) bool { return isAddress(s) || isNetwork(s) },
		"mac_addr": func(s string) bool {
			address, _ := net.ParseMAC(s)
			return len(address) == 6
		},
		"dns_name":        isDNSName,
		"rel_dns_name":    func(s string) bool { return isDNSName(s) && !strings.HasSuffix(s, ".") },
		"dns_domain":      func(s string) bool { return isDNSName(s) && (s == "" || strings.HasSuffix(s, ".")) },
		"iso_8601":        isTimestamp,
		"timezone":        func(s string) bool { _, err := time.LoadLocation(s); return err == nil },
		"cron_expression": isCron,
	}[name]
	if !known {
		return nil, fmt.Errorf("unknown custom constraint %s", name)
	}
	return func(v value.Value) error {
		if !test(value.Text(v)) {
			return fmt.Errorf("it must be a valid %s", name)
		}
		return nil
	}, nil
}

func isDNSName(name string) bool {
	labels := strings.Split(strings.TrimSuffix(strings.ToLower(name), "."), ".")
	numericTop := len(labels) > 1 && strings.Trim(labels[len(labels)-1], digits) == ""
	return name == "" || len(name) <= 255 && !numericTop && !slices.ContainsFunc(labels, func(label string) bool {
		return label == "" || len(label) > 63 || strings.Trim(label, "-") != label ||
			strings.Trim(label, lowercase+digits+"-") != ""
	})
}

func isTimestamp(text string) bool {
	for _, date := range []string{time.DateOnly, "20060102", "2006-01", "2006"} {
		for _, clock := range []string{"", "T15:04:05", "T15:04", "T150405"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
				if _, err := time.Parse(date+clock+zone, strings.Replace(text, " ", "T", 1)); err == nil {
					return true
				}
			}
		}
	}
	return false
}

// isCron checks the form of a schedule, not the ranges of its numbers.
func isCron(text string) bool {
	fields := strings.Fields(strings.ToLower(text))
	return text == "" || (len(fields) == 5 || len(fields) == 6) &&
		strings.Trim(strings.Join(fields, ""), lowercase+digits+"*,-/#?") == ""
}
