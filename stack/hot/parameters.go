package hot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/stack/value"
)

// parameterType is the type of a parameter or of an OS::Heat::Value.
type parameterType string

const (
	stringType  parameterType = "string"
	numberType  parameterType = "number"
	listType    parameterType = "comma_delimited_list"
	jsonType    parameterType = "json"
	booleanType parameterType = "boolean"
)

func parameterTypes() []string {
	return []string{string(stringType), string(numberType), string(listType), string(jsonType), string(booleanType)}
}

type parameter struct {
	at                *place
	name              string
	kind              parameterType
	fallback          given
	hidden, immutable bool
	constraints       []constraint
}

func newParameter(e value.Entry, at *place, v *version) (*parameter, error) {
	known := []string{"type", "label", "description", "default", "hidden", "constraints", "immutable"}
	m, err := mapAt(at, e.Value, v.with(known, parameterTags, "tags")...)
	if err != nil {
		return nil, err
	}
	p := &parameter{at: at, name: e.Name(), kind: parameterType(value.Text(m.Get("type"))),
		fallback: given{m.Get("default"), at.key(m, "default")},
		hidden:   isSet(m.Get("hidden")), immutable: isSet(m.Get("immutable"))}
	if !slices.Contains(parameterTypes(), string(p.kind)) {
		return nil, at.key(m, "type").errorf("the type must be one of %s", strings.Join(parameterTypes(), ", "))
	}
	for _, key := range []string{"tags", "constraints"} {
		if _, ok := m.Get(key).(value.List); !ok && m.Get(key) != nil {
			return nil, at.key(m, key).wrap(wrongKind("this", "a list", m.Get(key)))
		}
	}
	definitions, _ := m.Get("constraints").(value.List)
	for i, definition := range definitions {
		c, err := newConstraint(definition, at.key(m, "constraints").index(i), p.kind, v)
		if err != nil {
			return nil, err
		}
		p.constraints = append(p.constraints, c)
	}
	return p, nil
}

// checkDefault checks a default against the constraints, other than custom ones, even if it is overridden.
func (p *parameter) checkDefault(fallback given) error {
	plain := slices.DeleteFunc(slices.Clone(p.constraints), func(c constraint) bool { return c.custom })
	if fallback.value == nil || len(plain) == 0 {
		return nil
	}
	_, err := p.accept(fallback.value, plain)
	return fallback.at.wrap(err)
}

// isSet reads a flag such as "hidden". Anything but a clear false
// counts as true, so that a typing mistake reveals no secret.
func isSet(v value.Value) bool {
	b, err := toBoolean(v)
	return v != nil && (err != nil || value.Truthy(b))
}

// accept converts a value to the parameter's type and checks it.
func (p *parameter) accept(given value.Value, constraints []constraint) (value.Value, error) {
	v, err := p.kind.convert(given)
	for i := 0; i < len(constraints) && err == nil; i++ {
		err = constraints[i].check(v)
	}
	if err == nil {
		return v, nil
	}
	shown := Masked
	if text := value.Text(given); !p.hidden && len(text) <= 200 {
		shown = `"` + text + `"`
	} else if !p.hidden {
		shown = "the value"
	}
	return nil, fmt.Errorf("%s does not suit parameter %s: %w", shown, p.name, err)
}

func (t parameterType) convert(v value.Value) (value.Value, error) {
	text, isText := v.(value.String)
	switch t {
	case stringType:
		return value.String(value.Text(v)), nil
	case numberType:
		if n, ok := value.ToNumber(v); ok {
			return n, nil
		}
		return nil, errors.New("it must be a number")
	case booleanType:
		return toBoolean(v)
	case listType:
		return toTextList(v)
	case jsonType:
		if !isText || text == "" {
			break
		}
		parsed, err := value.ParseJSON([]byte(text))
		if err != nil {
			return nil, errors.New("it must be valid JSON") // the parser's message would quote it
		}
		return parsed, nil
	}
	return v, nil
}

func toBoolean(v value.Value) (value.Value, error) {
	switch strings.ToLower(strings.TrimSpace(value.Text(v))) {
	case "t", "true", "on", "y", "yes", "1":
		return value.Bool(true), nil
	case "f", "false", "off", "n", "no", "0":
		return value.Bool(false), nil
	}
	return nil, errors.New("it must be true or false")
}

func toTextList(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case value.String:
		if v == "" {
			return value.List{}, nil
		}
		return value.Strings(strings.Split(string(v), ",")), nil
	case value.List:
		texts := make(value.List, len(v))
		for i, item := range v {
			texts[i] = value.String(value.Text(item))
		}
		return texts, nil
	}
	return nil, errors.New("it must be a list, or a string with commas")
}

// check tells whether a resource's property fits the type. This is stricter than convert.
func (t parameterType) check(v value.Value) error {
	ok := false
	switch t {
	case stringType:
		_, isText := v.(value.String)
		ok = isText || value.Big(v) != nil
	case numberType:
		_, ok = value.ToNumber(v)
	case booleanType:
		text := strings.ToLower(value.Text(v))
		ok = text == "true" || text == "false"
	case listType:
		_, ok = v.(value.List)
	case jsonType:
		_, ok = v.(*value.Map)
	}
	if !ok {
		return fmt.Errorf("%s does not suit the type %s", value.KindOf(v), t)
	}
	return nil
}

// fromProperty converts a property of a nested template's resource into the value of its
// parameter. Null becomes the type's empty value, and a list becomes a string with commas.
func (t parameterType) fromProperty(v value.Value) (value.Value, error) {
	_, isText := v.(value.String)
	list, isList := v.(value.List)
	switch {
	case v == nil:
		return map[parameterType]value.Value{stringType: value.String(""),
			numberType: value.Int(0), booleanType: value.Bool(false),
			listType: value.List{}, jsonType: &value.Map{}}[t], nil
	case t == listType && isList:
		return joinMembers(list)
	case t == listType && isText, t == jsonType && (isText || isList):
		return v, nil
	}
	return v, t.check(v)
}

func joinMembers(list value.List) (value.Value, error) {
	var parts []string
	for i, item := range list {
		switch item := item.(type) {
		case nil:
			parts = append(parts, "")
		case value.String:
			parts = append(parts, string(item))
		case *value.Map:
			for _, e := range item.Entries() {
				parts = append(parts, fmt.Sprintf(".member.%d.%s=%s", i, e.Name(), value.Text(e.Value)))
			}
		default:
			return nil, wrongKind("each item", "a string", item)
		}
	}
	return value.String(strings.Join(parts, ",")), nil
}

// given is a value for a parameter, and where it comes from.
type given struct {
	value value.Value
	at    *place
}

// bindParameters gives each parameter the value that was given, or else the environment's default,
// or else its own.
func (s *stack) bindParameters(values map[string]given) error {
	s.parameters = value.NewMap(len(s.template.parameters)+3).
		Put("OS::stack_name", value.String(strings.Join(append([]string{s.Name}, s.path...), "-"))).
		Put("OS::stack_id", value.String(s.uuid(""))).
		Put("OS::project_id", value.String("systole"))
	chosen := make([]given, len(s.template.parameters))
	for i, p := range s.template.parameters {
		for _, g := range []given{p.fallback, s.environment.defaults[p.name], values[p.name]} {
			if g.value != nil {
				chosen[i] = g
			}
		}
		if p.hidden {
			s.secrets.add(chosen[i].value)
		}
	}
	for i, p := range s.template.parameters {
		// In a nested template, the environment's default takes the place of the template's own.
		fallback := p.fallback
		if override := s.environment.defaults[p.name]; s.facade != nil && override.value != nil {
			fallback = override
		}
		if err := p.checkDefault(fallback); err != nil {
			return err
		}
		if chosen[i].value == nil {
			return p.at.errorf("the parameter has no default, and no value is given; "+
				"give one in an environment, or as --parameter %s=VALUE", p.name)
		}
		if err := s.charge(chosen[i].value); err != nil {
			return chosen[i].at.wrap(err)
		}
		v, err := p.accept(chosen[i].value, p.constraints)
		if err != nil {
			return chosen[i].at.wrap(err)
		}
		s.secrets.follow(chosen[i].value, v)
		s.parameters.Put(p.name, v)
	}
	return nil
}
