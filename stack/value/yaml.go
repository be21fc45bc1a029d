package value

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// parseYAML takes the syntax from the YAML library, but types scalars itself: templates are
// YAML 1.1, where yes is true, 010 is 8 and 1:30 is 90.
func parseYAML(text []byte) (Value, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, yamlError(err, text)
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, &SyntaxError{second.Line, "a second document begins here; a file holds one"}
	} else if !errors.Is(err, io.EOF) {
		return nil, yamlError(err, text)
	}
	return (&yamlReader{anchors: map[*yaml.Node]Value{}}).value(first.Content[0], 0)
}

func yamlError(err error, text []byte) error {
	// The library gives no line number for an error in the first line.
	e := &SyntaxError{1, strings.TrimPrefix(err.Error(), "yaml: ")}
	if rest, ok := strings.CutPrefix(e.Message, "line "); ok {
		number, message, _ := strings.Cut(rest, ": ")
		e.Line, _ = strconv.Atoi(number)
		e.Message = message
	} else if !strings.HasPrefix(e.Message, "found character") {
		e.Line = 0
	}
	e.Message = "not valid YAML: " + e.Message + unseenCause(text, e.Line)
	return e
}

// unseenCause names any character that only looks like a space, in a line or the one before it.
func unseenCause(text []byte, line int) string {
	for i, content := range strings.Split(string(text), "\n") {
		switch {
		case i+1 != line && i+2 != line:
		case strings.HasPrefix(strings.TrimLeft(content, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, where YAML takes only spaces", i+1)
		case strings.Contains(content, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space (U+00A0)", i+1)
		}
	}
	return ""
}

type yamlReader struct {
	anchors map[*yaml.Node]Value
	aliased int // the weight that aliases have added
}

func (r *yamlReader) value(n *yaml.Node, depth int) (v Value, err error) {
	if depth > MaxDepth {
		return nil, tooDeep(n.Line)
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Kind != yaml.ScalarNode && n.Tag != "!!map" && n.Tag != "!!seq" {
		return nil, &SyntaxError{n.Line, "unknown tag " + n.Tag}
	}
	switch n.Kind {
	case yaml.AliasNode:
		return r.alias(n)
	case yaml.MappingNode:
		v, err = r.mapping(n, depth+1)
	case yaml.SequenceNode:
		list := make(List, len(n.Content))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = r.value(n.Content[i], depth+1)
		}
		v = list
	default:
		v, err = scalar(n)
	}
	if n.Anchor != "" {
		r.anchors[n] = v
	}
	return v, err
}

func (r *yamlReader) alias(n *yaml.Node) (Value, error) {
	v, complete := r.anchors[n.Alias]
	if !complete {
		return nil, &SyntaxError{n.Line, "alias *" + n.Value + " is inside its own anchor"}
	}
	r.aliased += Weigh(v, MaxDocument-r.aliased)
	if r.aliased > MaxDocument {
		return nil, &SyntaxError{
			n.Line, fmt.Sprintf("aliases expand to more than %d MiB or %d levels", MaxDocument>>20, MaxDepth),
		}
	}
	return v, nil
}

func (r *yamlReader) mapping(n *yaml.Node, depth int) (Value, error) {
	own := NewMap(len(n.Content) / 2)
	var merged []*Map
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := r.value(pair[0], depth)
		if err != nil {
			return nil, err
		}
		v, err := r.value(pair[1], depth)
		if err != nil {
			return nil, err
		}
		if pair[0].Tag == "!!merge" {
			if merged, err = appendMerged(merged, v, pair[0].Line); err != nil {
				return nil, err
			}
			continue
		}
		switch key.(type) {
		case String:
		case List, *Map:
			return nil, &SyntaxError{pair[0].Line, "a key cannot be " + key.Kind()}
		default:
			key = String(keyText(key))
		}
		own.read(Entry{Key: key, Value: v, Line: pair[0].Line})
	}
	if merged != nil {
		all := Merge(append(merged, own)...)
		all.repeated = own.repeated
		return all, nil
	}
	return own, nil
}

// appendMerged adds the maps of a << key, weakest first.
func appendMerged(merged []*Map, v Value, line int) ([]*Map, error) {
	sources, isList := v.(List)
	if !isList {
		sources = List{v}
	}
	for _, source := range slices.Backward(sources) {
		m, ok := source.(*Map)
		if !ok {
			return nil, &SyntaxError{line, "<< merges maps, not " + KindOf(source)}
		}
		merged = append(merged, m)
	}
	return merged, nil
}

func scalar(n *yaml.Node) (Value, error) {
	if n.Style == 0 {
		return plainScalar(n.Value), nil
	}
	if n.Style&yaml.TaggedStyle == 0 {
		return String(n.Value), nil
	}
	v := plainScalar(strings.ToLower(n.Value))
	var ok bool
	switch n.Tag {
	case "!!str", "!!timestamp":
		return String(n.Value), nil
	case "!!null":
		return nil, nil
	case "!!bool":
		_, ok = v.(Bool)
	case "!!int":
		ok = IsInteger(v)
	case "!!float":
		_, ok = v.(Float)
		if !ok {
			v, ok = ParseFloat(n.Value)
		}
	default:
		return nil, &SyntaxError{n.Line, "unknown tag " + n.Tag}
	}
	if !ok {
		return nil, &SyntaxError{n.Line, "the value is not a " + n.Tag}
	}
	return v, nil
}

var yamlNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[-+]?(?:0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(?::[0-5]?[0-9])*` +
		`|[0-9][0-9_]*(?:\.[0-9_]*(?:[eE][-+][0-9]+)?|(?::[0-5]?[0-9])+\.[0-9_]*))|\.[0-9][0-9_]*(?:[eE][-+][0-9]+)?)$`)
})

func plainScalar(text string) Value {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return Bool(true)
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return Bool(false)
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return Float(math.Inf(1))
	case "-.inf", "-.Inf", "-.INF":
		return Float(math.Inf(-1))
	case ".nan", ".NaN", ".NAN":
		return Float(math.NaN())
	}
	if text[0] > '9' || len(text) > MaxDigits || !yamlNumber().MatchString(text) {
		return String(text)
	}
	digits := strings.ReplaceAll(text, "_", "")
	if strings.Contains(digits, ":") {
		return sexagesimal(digits)
	}
	if strings.Contains(digits, ".") {
		f, _ := ParseFloat(digits)
		return f
	}
	if n, ok := parseInteger(digits, 0); ok {
		return n
	}
	return String(text)
}

func sexagesimal(text string) Value {
	whole, fraction, isFloat := strings.Cut(strings.TrimLeft(text, "+-"), ".")
	n := new(big.Int)
	for part := range strings.SplitSeq(whole, ":") {
		digit, _ := new(big.Int).SetString(part, 10)
		n.Add(n.Mul(n, big.NewInt(60)), digit)
	}
	digits := n.String()
	if text[0] == '-' {
		digits = "-" + digits
	}
	if isFloat {
		digits += "." + fraction
	}
	number, _ := ToNumber(String(digits))
	return number
}
