package hot

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"systole/stack/value"
)

// This file has the functions that the first version took over from CloudFormation.

func refFunction() *function {
	isResource := func(s *stack, name value.Value) bool { return s.template.resources.Has(value.Text(name)) }
	return &function{
		usage:   "the name of a parameter or a resource",
		fits:    is[value.String],
		selects: true,
		refers: func(s *stack, args value.Value) value.Value {
			if isResource(s, args) {
				return args
			}
			return nil
		},
		run: func(s *stack, args value.Value) (value.Value, error) {
			if isResource(s, args) {
				return getResourceFunction().run(s, args)
			}
			return getParam(s, args)
		},
	}
}

// base64Function returns its argument unchanged, as Heat does.
func base64Function() *function {
	return &function{usage: "a string", run: func(_ *stack, args value.Value) (value.Value, error) {
		if !is[value.String](args) {
			return nil, errUsage
		}
		return args, nil
	}}
}

func zonesFunction() *function {
	return &function{run: func(s *stack, _ value.Value) (value.Value, error) { return value.Strings(s.Zones), nil }}
}

func cfnSplitFunction() *function {
	return &function{usage: "[delimiter, string]", fits: listOf(2, 2),
		run: func(_ *stack, args value.Value) (value.Value, error) {
			if !is[value.String](item(args, 0)) {
				return nil, errUsage
			}
			return split(item(args, 0), item(args, 1))
		}}
}

func cfnReplaceFunction() *function {
	return &function{
		usage: "[{placeholder: value, ...}, string]",
		fits:  func(args value.Value) bool { return listOf(2, 2)(args) && isMapOrCall(item(args, 0)) },
		run: func(s *stack, args value.Value) (value.Value, error) {
			return s.replace(item(args, 1), item(args, 0), scalarsOnly)
		},
	}
}

func selectFunction() *function {
	return &function{usage: "[index, list] or [key, map]", fits: listOf(2, 2),
		run: func(_ *stack, args value.Value) (value.Value, error) {
			key, collection := item(args, 0), item(args, 1)
			if text, isText := collection.(value.String); isText && text != "" {
				var err error
				if collection, err = value.ParseJSON([]byte(text)); err != nil {
					return nil, errors.New("a string to select from must hold JSON")
				}
			}
			index, isIndex := value.ToInteger(key)
			switch {
			case is[value.List](collection) && isIndex:
				key = index
			case is[*value.Map](collection) && is[value.String](key):
			case collection != nil && !value.Equal(collection, value.String("")):
				return nil, errUsage
			}
			if v, found := step(collection, key); found {
				return v, nil
			}
			return value.String(""), nil
		}}
}

func memberListFunction() *function {
	return &function{
		usage: "[key's name, value's name, ['.member.0.Name=key', '.member.0.Value=value', ...]]",
		fits: func(args value.Value) bool {
			return listOf(3, 3)(args) && is[value.String](item(args, 0)) && is[value.String](item(args, 1))
		},
		run: func(_ *stack, args value.Value) (value.Value, error) {
			lines, ok := item(args, 2).(value.List)
			if !ok {
				return nil, errUsage
			}
			members := map[int]*value.Map{}
			for _, line := range lines {
				name, text, found := strings.Cut(value.Text(line), "=")
				if !found || !is[value.String](line) {
					return nil, errUsage
				}
				number, key, _ := strings.Cut(strings.TrimPrefix(name, ".member."), ".")
				if i, err := strconv.Atoi(number); err == nil {
					members[i] = value.Merge(members[i]).Put(key, value.String(text))
				}
			}
			result := &value.Map{}
			for _, i := range slices.Sorted(maps.Keys(members)) {
				key, v := members[i].Get(value.Text(item(args, 0))), members[i].Get(value.Text(item(args, 1)))
				if key != nil && v != nil {
					result.Set(key, v)
				}
			}
			return result, nil
		},
	}
}
