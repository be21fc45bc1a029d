package web

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
)

// span is a length of time, spelled as in the configuration: 90s, 5m or 2d.
type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	length := cib.DurationOr(string(text), 0)
	if length <= 0 {
		// The decoder adds the field's name to an error of this type.
		return &json.UnmarshalTypeError{Value: fmt.Sprintf("text %.40q", text), Type: reflect.TypeFor[span]()}
	}
	*s = span(length)
	return nil
}

// values are names and their values. In a change, an empty value removes its name.
type values map[string]string

func (v values) pairs() (pairs cib.Pairs) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, cib.Pair{Name: name, Value: v[name]})
	}
	return pairs
}

// bind fills the structs that targets point to from a request. It refuses what none of them has a field
// for: a mistyped dry_run must not make a change.
func bind(r *http.Request, content []byte, targets ...any) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badField("query", "%v", err)
	}
	var body reflect.Value
	for _, target := range targets {
		filled := reflect.ValueOf(target).Elem()
		for _, field := range reflect.VisibleFields(filled.Type()) {
			if field.Name == "Body" {
				body = filled.FieldByIndex(field.Index)
			} else if err := bindParameter(r, query, field, filled.FieldByIndex(field.Index)); err != nil {
				return err
			}
		}
	}
	if len(query) > 0 {
		return badField("query."+slices.Min(slices.Collect(maps.Keys(query))), "there is no such parameter")
	}
	if !body.IsValid() {
		body = reflect.ValueOf(&none{}).Elem()
	}
	return bindBody(content, body)
}

// bindParameter fills one field, and takes its parameter out of the query.
func bindParameter(r *http.Request, query url.Values, field reflect.StructField, target reflect.Value) error {
	var place, text string
	inPath, inQuery := field.Tag.Get("path"), field.Tag.Get("query")
	switch given := query[inQuery]; {
	case inPath != "":
		place, text = "path."+inPath, r.PathValue(inPath)
	case inQuery == "" || len(given) == 0:
		return nil
	case len(given) > 1:
		return badField("query."+inQuery, "it is given twice")
	default:
		place, text = "query."+inQuery, given[0]
		delete(query, inQuery)
	}
	if err := parseInto(target, text); err != nil {
		return badField(place, "%.40q is not %s", text, expectation(target.Type()))
	}
	return checkChoice(place, field, target)
}

func parseInto(target reflect.Value, text string) (err error) {
	switch target := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	case *string:
		*target = text
	case *bool:
		*target, err = strconv.ParseBool(text)
	case *uint64:
		*target, err = strconv.ParseUint(text, 10, 64)
	}
	return err
}

// expectation words what a field of a type takes.
func expectation(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[span]():
		return "a duration such as 90s, 5m or 2d"
	case t == reflect.TypeFor[time.Time]():
		return "a time such as 2030-01-31T03:00:00Z"
	}
	return map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Uint64: "a whole number",
		reflect.Slice: "a list", reflect.Map: "an object", reflect.Struct: "an object",
	}[t.Kind()]
}

func bindBody(content []byte, target reflect.Value) error {
	if raw, isRaw := target.Addr().Interface().(*[]byte); isRaw {
		*raw = content
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(content, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target.Addr().Interface()); err != nil && !errors.Is(err, io.EOF) {
		return bodyFault(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return badField("body", "more follows its JSON object")
	}
	return checkFields("body", target)
}

func bodyFault(err error) error {
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return badField(
			strings.TrimSuffix("body."+wrong.Field, "."),
			"it takes %s, not the %s that was sent",
			expectation(wrong.Type),
			wrong.Value,
		)
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return badField("body."+strings.Trim(name, `"`), "there is no such field")
	}
	return badField("body", "%v", err)
}

// checkFields holds a body to the OpenAPI document, in which each field without omitempty is required.
func checkFields(place string, value reflect.Value) error {
	switch value.Kind() {
	case reflect.Pointer:
		return checkFields(place, value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			if err := checkFields(fmt.Sprintf("%s[%d]", place, i), value.Index(i)); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(value.Type()) {
			if err := checkField(place, field, value.FieldByIndex(field.Index)); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkField(parent string, field reflect.StructField, value reflect.Value) error {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	place, isRequired := parent+"."+name, options == ""
	isEmpty := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
	switch {
	case field.Anonymous:
		return nil
	case isEmpty && isRequired:
		return badField(place, "it is required")
	case isEmpty:
		return nil
	}
	return errors.Join(checkChoice(place, field, value), checkFields(place, value))
}

func checkChoice(place string, field reflect.StructField, value reflect.Value) error {
	choices := field.Tag.Get("enum")
	if choices != "" && !slices.Contains(strings.Split(choices, ","), value.String()) {
		return badField(place, "%.40q is not one of %s", value.String(), strings.ReplaceAll(choices, ",", ", "))
	}
	return nil
}
