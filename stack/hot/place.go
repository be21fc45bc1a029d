package hot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"systole/stack/value"
)

// Error is a fault in a template or an environment, with its place.
type Error struct {
	File string
	Line int // 0 if the fault is in no one line
	// Path leads to the fault within the file: resources.web.properties.ports[1].
	Path    string
	Message string
	// Within names the resource whose nested template holds the fault.
	Within string
}

func (e *Error) Error() string {
	file := e.File
	if e.Line > 0 {
		file += ":" + strconv.Itoa(e.Line)
	}
	text := strings.Join(slices.DeleteFunc([]string{file, e.Path, e.Message}, func(s string) bool { return s == "" }), ": ")
	if e.Within != "" {
		text += " (in resource " + e.Within + ")"
	}
	return text
}

// place is a position in a file.
type place struct {
	parent *place
	file   string
	line   int
	step   string // a key, or "[index]"
}

func (p *place) entry(e value.Entry) *place {
	return &place{p, p.file, cmp.Or(e.Line, p.line), e.Name()}
}

// key gives the place of a key of m, which may be absent.
func (p *place) key(m *value.Map, name string) *place {
	e, _ := m.Entry(name)
	e.Key = value.String(name)
	return p.entry(e)
}

func (p *place) index(i int) *place { return &place{p, p.file, p.line, "[" + strconv.Itoa(i) + "]"} }

func (p *place) path() string {
	if p.parent == nil {
		return ""
	}
	before := p.parent.path()
	if before == "" || strings.HasPrefix(p.step, "[") {
		return before + p.step
	}
	return before + "." + p.step
}

func (p *place) error(message string) *Error {
	return &Error{File: p.file, Line: p.line, Path: p.path(), Message: message}
}

func (p *place) errorf(format string, args ...any) error {
	return p.error(fmt.Sprintf(format, args...))
}

// wrap adds this place to an error that has none yet.
func (p *place) wrap(err error) error {
	if err == nil || errors.As(err, new(*Error)) {
		return err
	}
	return p.errorf("%v", err)
}

func wrongKind(what, want string, got value.Value) error {
	return fmt.Errorf("%s must be %s, not %s", what, want, value.KindOf(got))
}

// mapAt returns a value as a map, or an error if it is not one. If known keys are given, any other key is an error too.
func mapAt(at *place, v value.Value, known ...string) (*value.Map, error) {
	m, ok := v.(*value.Map)
	if !ok {
		return nil, at.wrap(wrongKind("this", "a map", v))
	}
	if e, found := m.Unknown(known...); found && len(known) > 0 {
		return nil, at.entry(e).errorf("unknown key; the keys here are %s", strings.Join(known, ", "))
	}
	return m, nil
}
