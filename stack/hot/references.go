package hot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/stack/value"
)

// step goes one key or index into a value. A string can be indexed like a list.
func step(v, key value.Value) (value.Value, bool) {
	i, _ := value.ToInt(key)
	isIndex := value.Big(key) != nil
	switch v := v.(type) {
	case *value.Map:
		return v.Lookup(key)
	case value.List:
		if isIndex {
			return v.At(i)
		}
	case value.String:
		if isIndex {
			return value.Strings(strings.Split(string(v), "")).At(i)
		}
	}
	return nil, false
}

// selectPath follows a path into an attribute, and gives null where it leads nowhere.
func selectPath(v value.Value, path value.List) value.Value {
	for _, key := range path {
		v, _ = step(v, key)
	}
	return v
}

func getParamFunction() *function {
	return &function{usage: "a parameter's name, or [name, key or index, ...]", selects: true, run: getParam}
}

func getParam(s *stack, args value.Value) (value.Value, error) {
	path, isList := args.(value.List)
	if !isList {
		path = value.List{args}
	}
	name, ok := item(path, 0).(value.String)
	if !ok {
		return nil, errUsage
	}
	v, found := s.parameters.Lookup(name)
	if !found {
		return nil, fmt.Errorf("there is no parameter %s", name)
	}
	for _, key := range path[1:] {
		if index, ok := value.ToInteger(key); ok && is[value.String](key) && !is[*value.Map](v) {
			key = index
		}
		v, found = step(v, key)
		if !found {
			return value.String(""), nil
		}
	}
	return v, nil
}

func getResourceFunction() *function {
	return &function{
		selects: true,
		refers:  func(_ *stack, args value.Value) value.Value { return args },
		run: func(s *stack, args value.Value) (value.Value, error) {
			r, err := s.instance(args)
			if err != nil {
				return nil, err
			}
			return r.reference()
		},
	}
}

// attributeStyle tells the versions of get_attr apart.
type attributeStyle int

const (
	// selectAfter fetches the whole attribute and then follows the path.
	selectAfter attributeStyle = iota
	// passPath hands the path to the resource; a group follows it in each member.
	passPath
	// allAttributes also allows [resource] alone.
	allAttributes
)

func getAttrFunction(style attributeStyle) *function {
	f := &function{usage: "[resource, attribute, key or index, ...]", fits: listOf(2, -1), selects: true}
	if style == allAttributes {
		f.usage, f.fits = f.usage+" or [resource]", listOf(1, -1)
	}
	f.refers = func(_ *stack, args value.Value) value.Value { return item(args, 0) }
	f.run = func(s *stack, args value.Value) (value.Value, error) {
		list, _ := args.(value.List)
		r, err := s.instance(list[0])
		switch {
		case err != nil:
			return nil, err
		case len(list) == 1:
			return r.attributes()
		case slices.ContainsFunc(list, func(key value.Value) bool { return !isScalar(key) }):
			return nil, errUsage
		case style == selectAfter:
			v, err := r.attribute(value.Text(list[1]), nil)
			return selectPath(v, list[2:]), err
		}
		return r.attribute(value.Text(list[1]), list[2:])
	}
	return f
}

func getFileFunction() *function {
	return &function{selects: true, run: func(s *stack, args value.Value) (value.Value, error) {
		path, _ := args.(value.String)
		text, found := s.template.files[string(path)]
		if !found {
			return nil, errors.New("the argument must be the path of a file, written out")
		}
		return value.String(text), nil
	}}
}

// facadeFunction reads the definition of the resource whose nested template this is.
func facadeFunction(metadata, deletionPolicy, updatePolicy string) *function {
	names := value.Strings([]string{metadata, deletionPolicy, updatePolicy})
	return &function{
		usage:   fmt.Sprintf("%s, %s or %s", metadata, deletionPolicy, updatePolicy),
		fits:    func(args value.Value) bool { return names.Index(args) >= 0 },
		selects: true,
		run: func(s *stack, args value.Value) (value.Value, error) {
			if s.facade == nil {
				return nil, errors.New("this is not a nested template")
			}
			return value.List{s.facade.metadata, value.String(s.facade.policy), s.facade.updatePolicy}[names.Index(args)], nil
		},
	}
}
