package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// MaxDocument is the most that a document may weigh (see Weigh) with its aliases written out.
const MaxDocument = 16 << 20

// SyntaxError says why a document cannot be read.
type SyntaxError struct {
	Line    int // 0 if it is not known
	Message string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// Parse reads a document: JSON if it begins with a brace, and YAML 1.1 otherwise. Every key of a
// map becomes a string, and dates stay text.
func Parse(text []byte) (Value, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return ParseJSON(text)
	}
	return parseYAML(text)
}

// ParseJSON reads JSON, keeping the order of keys and the difference between 1 and 1.0.
func ParseJSON(text []byte) (Value, error) {
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	var bad *json.SyntaxError
	if err := json.Unmarshal(text, new(json.RawMessage)); errors.As(err, &bad) {
		return nil, &SyntaxError{r.lineAt(int(bad.Offset)), "not valid JSON: " + bad.Error()}
	}
	r.UseNumber()
	return r.value(0)
}

type jsonReader struct {
	*json.Decoder
	text          []byte
	counted, line int
}

func (r *jsonReader) lineAt(offset int) int {
	r.line += bytes.Count(r.text[r.counted:offset], []byte("\n"))
	r.counted = offset
	return r.line
}

func (r *jsonReader) value(depth int) (Value, error) {
	if depth > MaxDepth {
		return nil, tooDeep(r.line)
	}
	token, err := r.Token()
	switch token := token.(type) {
	case bool:
		return Bool(token), nil
	case string:
		return String(token), nil
	case json.Number:
		n, _ := ToNumber(String(strings.ToLower(string(token))))
		return n, nil
	case json.Delim:
		return r.collection(token == '{', depth+1)
	}
	return nil, err
}

func (r *jsonReader) collection(isMap bool, depth int) (Value, error) {
	list, m := List{}, &Map{}
	for r.More() {
		first, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		if !isMap {
			list = append(list, first)
			continue
		}
		e := Entry{Key: first, Line: r.lineAt(int(r.InputOffset()))}
		if e.Value, err = r.value(depth); err != nil {
			return nil, err
		}
		m.read(e)
	}
	_, err := r.Token()
	if isMap {
		return m, err
	}
	return list, err
}

// read adds an entry from a file. If a key is repeated, the last value is kept, and [Repeated] reports it.
func (m *Map) read(e Entry) {
	size := m.Len()
	m.Add(e)
	if m.Len() == size && m.repeated == nil {
		m.repeated = &SyntaxError{e.Line, "the key " + e.Name() + " is given twice, so the first would be ignored"}
	}
}

// Repeated returns a [*SyntaxError] if a map in a parsed document has a key twice.
func Repeated(v Value) error {
	inner, _ := v.(List)
	if m, isMap := v.(*Map); isMap {
		if m.repeated != nil {
			return m.repeated
		}
		inner = m.Values()
	}
	for _, item := range inner {
		if err := Repeated(item); err != nil {
			return err
		}
	}
	return nil
}

func tooDeep(line int) error {
	return &SyntaxError{line, fmt.Sprintf("lists and maps nest more than %d deep", MaxDepth)}
}
