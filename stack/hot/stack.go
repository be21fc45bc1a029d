package hot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/stack/value"
)

// stack is a template with values for its parameters: the top one, or one nested in a resource.
type stack struct {
	*render
	template *template
	registry *registry
	// path names the resources that the stack is nested in, and facade is the innermost of them.
	path   []string
	facade *definition

	parameters *value.Map
	conditions map[string]*condition
	// declared has a nil for a resource that its condition leaves out.
	declared map[string]*declaration
	// creating lists the resources that are being created, each for the one before it. It detects cycles.
	creating []string
	outputs  map[string]*output
}

// output is evaluated when it is first needed, so an error in a nested
// template's output matters only if that output is used.
type output struct {
	expression
	known  bool
	result value.Value
}

// build binds the parameters, creates every resource, and checks the outputs.
func (s *stack) build(values map[string]given) error {
	if err := s.charge(s.template.sections); err != nil {
		return s.template.at.wrap(err)
	}
	if err := s.bindParameters(values); err != nil {
		return err
	}
	if err := s.compileConditions(); err != nil {
		return err
	}
	s.declared = map[string]*declaration{}
	for _, e := range s.template.resources.Entries() {
		d, err := s.declare(e, s.template.place("resources").entry(e))
		if err != nil {
			return err
		}
		s.declared[e.Name()] = d
	}
	for _, e := range s.template.resources.Entries() {
		if d := s.declared[e.Name()]; d != nil {
			if _, err := s.instance(e.Key); err != nil {
				return d.at.wrap(err)
			}
		}
	}
	return s.compileOutputs()
}

func (s *stack) compileOutputs() error {
	s.outputs = map[string]*output{}
	for _, e := range s.template.outputs.Entries() {
		m, _ := e.Value.(*value.Map)
		at, o := s.template.place("outputs").entry(e), &output{}
		enabled, err := s.enabled(m, at)
		o.known = !enabled
		if err == nil && enabled {
			o.expression, err = s.compile(m.Get("value"), at.key(m, "value"), false)
		}
		if err == nil {
			err = s.validate(o.expression)
		}
		if err == nil {
			err = s.createReferred(o.expression)
		}
		if err != nil {
			return err
		}
		s.outputs[e.Name()] = o
	}
	return nil
}

func (s *stack) output(name string) (_ value.Value, err error) {
	o := s.outputs[name]
	if o == nil {
		return nil, fmt.Errorf("%s has no output %s", s.template.at.file, name)
	}
	if !o.known {
		o.result, err = s.evaluate(o.expression)
		o.known = err == nil
	}
	return o.result, s.within(err)
}

func (s *stack) allOutputs() (*value.Map, error) {
	all := value.NewMap(s.template.outputs.Len())
	for _, e := range s.template.outputs.Entries() {
		v, err := s.output(e.Name())
		if err != nil {
			return nil, err
		}
		all.Set(e.Key, v)
	}
	return all, s.template.place("outputs").wrap(s.charge(all))
}

// within notes which use of a nested template an error comes from.
func (s *stack) within(err error) error {
	var e *Error
	if errors.As(err, &e) && e.Within == "" && e.File == s.template.at.file {
		e.Within = strings.Join(s.path, "/")
	}
	return err
}

// instance returns a resource of this stack, and creates it on first use.
func (s *stack) instance(nameValue value.Value) (_ instance, err error) {
	name, isText := nameValue.(value.String)
	d, exists := s.declared[string(name)]
	switch {
	case !isText:
		return nil, wrongKind("a resource's name", "a string", nameValue)
	case !exists:
		return nil, fmt.Errorf("there is no resource %s", name)
	case d == nil:
		return nil, fmt.Errorf("resource %s is left out by its condition", name)
	case d.instance != nil:
		return d.instance, nil
	}
	if i := slices.Index(s.creating, d.name); i >= 0 {
		return nil, fmt.Errorf("resources depend on one another in a circle: %s",
			strings.Join(append(s.creating[i:], d.name), " -> "))
	}
	s.creating = append(s.creating, d.name)
	d.instance, err = s.create(d)
	s.creating = s.creating[:len(s.creating)-1]
	return d.instance, err
}

// uuid gives an id for a resource of the stack that is the same in every render.
func (s *stack) uuid(name string) string {
	h := sha256.Sum256([]byte(strings.Join(slices.Concat([]string{s.Name}, s.path, []string{name}), "/")))
	h[6], h[8] = h[6]&0x0f|0x80, h[8]&0x3f|0x80 // version 8, RFC 9562
	return fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
}
