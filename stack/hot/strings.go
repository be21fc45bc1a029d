package hot

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"systole/stack/value"
)

// asText gives the text that a value has inside a string: none for null, and JSON for a collection.
func asText(v value.Value) string {
	switch {
	case v == nil:
		return ""
	case isScalar(v):
		return value.Text(v)
	}
	return value.SortedJSON(v)
}

func joinFunction() *function {
	return &function{usage: "[delimiter, [string, ...]]", fits: listOf(2, 2),
		run: func(_ *stack, args value.Value) (value.Value, error) {
			return join(item(args, 0), value.List{item(args, 1)}, false)
		}}
}

func joinManyFunction() *function {
	return &function{usage: "[delimiter, list, ...]", fits: listOf(2, -1),
		run: func(_ *stack, args value.Value) (value.Value, error) {
			list, _ := args.(value.List)
			return join(list[0], slices.DeleteFunc(slices.Clone(list[1:]), func(v value.Value) bool {
				return !value.Truthy(v)
			}), true)
		}}
}

func join(delimiter value.Value, lists value.List, collections bool) (value.Value, error) {
	between, ok := delimiter.(value.String)
	if !ok {
		return nil, wrongKind("the delimiter", "a string", delimiter)
	}
	items, err := concatenate(lists)
	if err != nil {
		return nil, err
	}
	parts, size := make([]string, len(items)), 0
	for i, v := range items {
		if v != nil && !is[value.String](v) && (isScalar(v) || !collections) {
			return nil, fmt.Errorf("item %d is %s, which cannot be joined; make it a string", i, v.Kind())
		}
		parts[i] = asText(v)
		size += len(parts[i]) + len(between)
		if size > value.MaxDocument {
			return nil, errTooLarge
		}
	}
	return value.String(strings.Join(parts, string(between))), nil
}

// strictness tells the kinds of str_replace apart. Each after anyValue adds a check to the one before.
type strictness int

const (
	scalarsOnly strictness = iota
	anyValue
	allUsed
	noneEmpty
)

func replaceFunction(level strictness) *function {
	return &function{
		usage: "{template: string, params: {placeholder: value, ...}}",
		fits:  func(args value.Value) bool { return mapWith("template")(args) && isMapOrCall(field(args, "params")) },
		run: func(s *stack, args value.Value) (value.Value, error) {
			return s.replace(field(args, "template"), field(args, "params"), level)
		},
	}
}

// replace fills in the longest placeholder first, and never looks into what it has filled in.
func (s *stack) replace(template, params value.Value, level strictness) (value.Value, error) {
	text, ok := template.(value.String)
	if !ok {
		return nil, wrongKind("the template", "a string", template)
	}
	m, ok := params.(*value.Map)
	if !ok {
		return nil, wrongKind("params", "a map", params)
	}
	order := slices.SortedFunc(slices.Values(m.Entries()), func(a, b value.Entry) int {
		return cmp.Or(cmp.Compare(utf8.RuneCountInString(b.Name()), utf8.RuneCountInString(a.Name())),
			cmp.Compare(a.Name(), b.Name()))
	})
	// The pieces at even indexes are template text, and those at odd indexes are values that have been filled in.
	pieces, size := []string{string(text)}, len(text)
	for _, e := range order {
		// Each placeholder takes a pass over all the text.
		if err := cmp.Or(checkPlaceholder(e, level), s.spend(len(text)/8+len(pieces)*16)); err != nil {
			return nil, err
		}
		filling, next := asText(e.Value), make([]string, 0, len(pieces))
		for i, piece := range pieces {
			for i%2 == 0 && size <= value.MaxDocument {
				before, after, found := strings.Cut(piece, e.Name())
				if !found {
					break
				}
				next, piece, size = append(next, before, filling), after, size+len(filling)+value.ItemWeight
			}
			next = append(next, piece)
		}
		if size > value.MaxDocument {
			return nil, errTooLarge
		}
		if level >= allUsed && len(next) == len(pieces) {
			return nil, fmt.Errorf("placeholder %s is not in the template", e.Name())
		}
		pieces = next
	}
	return value.String(strings.Join(pieces, "")), nil
}

func checkPlaceholder(e value.Entry, level strictness) error {
	size, sized := length(e.Value)
	switch {
	case e.Name() == "" || !is[value.String](e.Key):
		return errors.New("a placeholder must be a string, and not an empty one")
	case level == scalarsOnly && !isScalar(e.Value):
		return wrongKind("the value of "+e.Name(), "a string or a number before version 2015-10-15", e.Value)
	case level == noneEmpty && (e.Value == nil || sized && size == 0):
		return fmt.Errorf("the value of %s is empty", e.Name())
	}
	return nil
}

func splitFunction() *function {
	return &function{
		usage: "[delimiter, string] or [delimiter, string, index]",
		fits:  func(args value.Value) bool { return is[value.List](args) || is[*call](args) },
		run: func(_ *stack, args value.Value) (value.Value, error) {
			if !listOf(2, -1)(args) {
				return nil, errUsage
			}
			if item(args, 1) == nil {
				return nil, nil
			}
			parts, err := split(item(args, 0), item(args, 1))
			if err != nil || listOf(2, 2)(args) {
				return parts, err
			}
			i, ok := value.ToInt(item(args, 2))
			if !ok {
				return nil, errUsage
			}
			if part, found := parts.At(i); found {
				return part, nil
			}
			return nil, fmt.Errorf("index %d is outside the %d parts", i, len(parts))
		},
	}
}

// split cuts at white space if the delimiter is null.
func split(delimiter, whole value.Value) (value.List, error) {
	text, ok := whole.(value.String)
	between, _ := delimiter.(value.String)
	switch {
	case !ok:
		return nil, wrongKind("what is split", "a string", whole)
	case delimiter == nil:
		return value.Strings(strings.Fields(string(text))), nil
	case between == "":
		return nil, errors.New("the delimiter must be a string, and not an empty one")
	case strings.Count(string(text), string(between)) > value.MaxDocument/value.ItemWeight:
		return nil, errTooLarge
	}
	return value.Strings(strings.Split(string(text), string(between))), nil
}

func digestFunction() *function {
	return &function{usage: "[algorithm, string]", run: func(_ *stack, args value.Value) (value.Value, error) {
		text, ok := item(args, 1).(value.String)
		if !ok || !listOf(2, 2)(args) {
			return nil, errUsage
		}
		algorithms := map[string]func() hash.Hash{
			"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384,
			"sha512": sha512.New, "sha512_224": sha512.New512_224, "sha512_256": sha512.New512_256,
			"sha3_224": func() hash.Hash { return sha3.New224() }, "sha3_256": func() hash.Hash { return sha3.New256() },
			"sha3_384": func() hash.Hash { return sha3.New384() }, "sha3_512": func() hash.Hash { return sha3.New512() },
		}
		algorithm := algorithms[strings.ToLower(value.Text(item(args, 0)))]
		if algorithm == nil {
			return nil, fmt.Errorf("the algorithm must be one of %s", strings.Join(slices.Sorted(maps.Keys(algorithms)), ", "))
		}
		// Heat digests the text in Latin-1.
		latin1 := make([]byte, 0, len(text))
		for _, r := range text {
			if r > 0xff {
				return nil, errors.New("the string has a character outside Latin-1")
			}
			latin1 = append(latin1, byte(r))
		}
		h := algorithm()
		h.Write(latin1)
		return value.String(hex.EncodeToString(h.Sum(nil))), nil
	}}
}
