package hot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/stack/value"
	"systole/stack/yaql"
)

func mapMergeFunction() *function {
	return &function{usage: "[map, ...]", selects: true, run: func(_ *stack, args value.Value) (value.Value, error) {
		list, ok := args.(value.List)
		if !ok && !value.Equal(args, value.String("")) { // "" is what get_param gives for a missing key
			return nil, errUsage
		}
		maps := make([]*value.Map, len(list))
		for i, v := range list {
			maps[i], ok = v.(*value.Map)
			if !ok && v != nil {
				return nil, wrongKind(fmt.Sprint("item ", i), "a map", v)
			}
		}
		return value.Merge(maps...), nil
	}}
}

func mapReplaceFunction() *function {
	return &function{usage: "[map, {keys: {old: new, ...}, values: {old: new, ...}}]", selects: true, run: mapReplace}
}

func mapReplace(_ *stack, args value.Value) (value.Value, error) {
	ok := listOf(2, 2)(args)
	asMap := func(v value.Value) *value.Map {
		m, isMap := v.(*value.Map)
		ok = ok && (isMap || v == nil)
		return m
	}
	input, replacements := asMap(item(args, 0)), asMap(item(args, 1))
	keys, values := asMap(replacements.Get("keys")), asMap(replacements.Get("values"))
	if _, unknown := replacements.Unknown("keys", "values"); unknown || !ok {
		return nil, errUsage
	}
	output := value.NewMap(input.Len())
	for _, e := range input.Entries() {
		if key, _ := keys.Lookup(e.Key); key != nil && !value.Equal(key, e.Key) {
			_, inInput := input.Lookup(key)
			if _, inOutput := output.Lookup(key); inInput || inOutput || !isScalar(key) {
				return nil, fmt.Errorf("key %s cannot become %s, which is taken or is no key", e.Name(), value.Text(key))
			}
			e.Key = key
		}
		if v, found := values.Lookup(e.Value); found {
			e.Value = v
		}
		output.Add(e)
	}
	return output, nil
}

// concatenate joins lists, of which any may be null.
func concatenate(lists value.List) (value.List, error) {
	all := value.List{}
	for _, v := range lists {
		list, ok := v.(value.List)
		if !ok && v != nil {
			return nil, fmt.Errorf("%s stands where a list must", v.Kind())
		}
		all = append(all, list...)
	}
	return all, nil
}

func concatFunction(unique bool) *function {
	return &function{usage: "[list, ...]", selects: true, run: func(_ *stack, args value.Value) (value.Value, error) {
		lists, ok := args.(value.List)
		if !ok {
			return nil, errUsage
		}
		all, err := concatenate(lists)
		if unique {
			all = all.Unique()
		}
		return all, err
	}}
}

func filterFunction() *function {
	return &function{usage: "[list of values to remove, list]", fits: listOf(2, 2), selects: true,
		run: func(_ *stack, args value.Value) (value.Value, error) {
			if !value.Truthy(item(args, 1)) {
				return item(args, 1), nil
			}
			unwanted, isList := item(args, 0).(value.List)
			list, ok := item(args, 1).(value.List)
			if !ok || !isList && value.Truthy(item(args, 0)) {
				return nil, errUsage
			}
			remove := map[string]bool{}
			for _, v := range unwanted {
				remove[value.Identity(v)] = true
			}
			return slices.DeleteFunc(slices.Clone(list), func(v value.Value) bool { return remove[value.Identity(v)] }), nil
		}}
}

func containsFunction() *function {
	return &function{usage: "[value, list] or [string, string]", fits: listOf(2, 2),
		run: func(_ *stack, args value.Value) (value.Value, error) {
			if list, ok := item(args, 1).(value.List); ok {
				return value.Bool(list.Index(item(args, 0)) >= 0), nil
			}
			if !is[value.String](item(args, 0)) || !is[value.String](item(args, 1)) {
				return nil, errUsage
			}
			return value.Bool(strings.Contains(value.Text(item(args, 1)), value.Text(item(args, 0)))), nil
		}}
}

// repeatStyle tells the versions of repeat apart. Each allows more than the one before.
type repeatStyle int

const (
	overLists repeatStyle = iota
	overMaps              // a map stands for its keys
	inStep                // permutations: false pairs the lists' items off
)

func repeatFunction(style repeatStyle) *function {
	return &function{
		usage: "{for_each: {placeholder: list, ...}, template: value}, and from version 2017-09-01 permutations: true or false",
		fits: func(args value.Value) bool {
			permutationsFit := style < inStep || !mapWith("permutations")(args) || is[value.Bool](field(args, "permutations"))
			return mapWith("template")(args) && isMapOrCall(field(args, "for_each")) && permutationsFit
		},
		run: func(s *stack, args value.Value) (value.Value, error) {
			forEach, _ := field(args, "for_each").(*value.Map)
			if forEach.Len() == 0 {
				return nil, errUsage
			}
			paired := style == inStep && value.Equal(field(args, "permutations"), value.Bool(false))
			lists, count, err := repeatLists(forEach, style >= overMaps && !paired, paired)
			if err != nil {
				return nil, err
			}
			return s.repeat(field(args, "template"), forEach.Keys(), lists, count, paired)
		},
	}
}

// repeatLists gives the values of each placeholder, and how many results there will be.
func repeatLists(forEach *value.Map, takesMaps, paired bool) (lists []value.List, count int, err error) {
	count, sizes := 1, map[int]bool{}
	for _, e := range forEach.Entries() {
		list, ok := e.Value.(value.List)
		if m, isMap := e.Value.(*value.Map); isMap && takesMaps {
			list, ok = m.Keys(), true
		}
		if ok {
			sizes[len(list)] = true
		} else if e.Value != nil {
			return nil, 0, wrongKind("the value of "+e.Name(), "a list", e.Value)
		}
		lists = append(lists, list)
		if paired && count > 0 {
			count = len(list)
		} else {
			count = min(count*len(list), value.MaxDocument)
		}
	}
	if paired && len(sizes) > 1 {
		return nil, 0, errors.New("without permutations, the lists must be equally long")
	}
	return lists, count, nil
}

func (s *stack) repeat(
	template value.Value, placeholders value.List, lists []value.List, count int, paired bool,
) (value.Value, error) {
	room := value.MaxDocument - count*value.Weigh(template, value.MaxDocument)
	if room < 0 {
		return nil, errTooLarge
	}
	results, chosen := make(value.List, count), make(value.List, len(lists))
	for n := range results {
		// The last placeholder changes fastest.
		rest := n
		for i, list := range slices.Backward(lists) {
			chosen[i] = list[rest%len(list)]
			if !paired {
				rest /= len(list)
			}
		}
		results[n] = template
		for i, placeholder := range placeholders {
			sub := substitution{placeholder: value.Text(placeholder), with: chosen[i], inKeys: true, room: &room}
			results[n] = sub.apply(results[n])
			if sub.err != nil {
				return nil, sub.err
			}
			if err := s.charge(results[n]); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

// substitution replaces a placeholder in every string of a value.
type substitution struct {
	placeholder string
	with        value.Value
	inKeys      bool
	room        *int // how much the strings may still grow
	err         error
}

func (s *substitution) apply(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		with, ok := s.with.(value.String)
		*s.room -= strings.Count(string(v), s.placeholder) * len(with)
		if *s.room < 0 {
			s.err = errTooLarge
			return nil
		}
		if !ok {
			s.err = wrongKind("each value of "+s.placeholder, "a string", s.with)
		}
		return value.String(strings.ReplaceAll(string(v), s.placeholder, string(with)))
	case value.List:
		list := make(value.List, len(v))
		for i, child := range v {
			list[i] = s.apply(child)
		}
		return list
	case *value.Map:
		m := value.NewMap(v.Len())
		for _, e := range v.Entries() {
			e.Value = s.apply(e.Value)
			if s.inKeys {
				e.Key = s.apply(e.Key)
			}
			m.Add(e)
		}
		return m
	}
	return v
}

func yaqlFunction() *function {
	return &function{
		usage: "{expression: string, data: value}",
		fits: func(args value.Value) bool {
			m, _ := args.(*value.Map)
			_, unknown := m.Unknown("expression", "data")
			return m.Has("expression") && !unknown
		},
		validate: func(s *stack, k *call) (err error) {
			if source := field(k.args, "expression"); !is[*call](source) {
				_, err = s.parseYaql(source)
			}
			return err
		},
		run: func(s *stack, args value.Value) (value.Value, error) {
			e, err := s.parseYaql(field(args, "expression"))
			if err != nil {
				return nil, err
			}
			root := value.NewMap(1).Put("data", field(args, "data"))
			if !mapWith("data")(args) {
				root.Put("data", &value.Map{})
			}
			result, steps, err := e.Eval(root, s.Yaql)
			if err == nil {
				const weightOfStep = 8
				err = s.spend(steps * weightOfStep)
			}
			return result, err
		},
	}
}

func (r *render) parseYaql(source value.Value) (e *yaql.Expression, err error) {
	text, ok := source.(value.String)
	if !ok {
		return nil, wrongKind("the expression", "a string", source)
	}
	e = r.expressions[string(text)]
	if e == nil {
		e, err = yaql.Parse(string(text))
		r.expressions[string(text)] = e
	}
	return e, err
}
