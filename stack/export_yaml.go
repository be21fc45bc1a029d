package stack

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"systole/stack/value"
)

// maxOneLine is the most characters of keys and values that a map or a list may have to be written in one line.
const maxOneLine = 70

func newMap() *yaml.Node  { return &yaml.Node{Kind: yaml.MappingNode} }
func newList() *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode} }

// put adds a key to a map, unless its value is an empty map or list.
func put(m *yaml.Node, key string, v *yaml.Node) {
	if v.Kind == yaml.ScalarNode || len(v.Content) > 0 {
		m.Content = append(m.Content, quotedIfNeeded(key), v)
	}
}

func add(list, item *yaml.Node) { list.Content = append(list.Content, item) }

func call(function, argument string) *yaml.Node {
	m := newMap()
	put(m, function, quotedIfNeeded(argument))
	return inOneLine(m)
}

func quoted(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}

// readBare returns the value that the template reader makes of an unquoted text in a list. The YAML library cannot tell
// that: it follows YAML 1.2, while templates are YAML 1.1, where "on", "0755" and "12:30" are not strings.
func readBare(text string) value.Value {
	if isPlainName(text) {
		return value.String(text)
	}
	return parseBare(text)
}

// isPlainName reports whether a text is a name with no meaning in YAML. Nearly all
// of an export's texts are, and to parse each of them would take most of its time.
func isPlainName(text string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	keywords := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
	beginsWithLetter := strings.IndexAny(text, letters) == 0
	return beginsWithLetter && strings.Trim(text, letters+"0123456789_-") == "" && !slices.Contains(keywords, strings.ToLower(text))
}

func parseBare(text string) value.Value {
	read, _ := value.Parse([]byte("k: [" + text + "]"))
	m, _ := read.(*value.Map)
	if list, _ := m.Get("k").(value.List); len(list) == 1 {
		return list[0]
	}
	return nil
}

// quotedIfNeeded spells a text so that it is read back as that string.
func quotedIfNeeded(text string) *yaml.Node {
	const mergeKey = "<<"
	if bare, isString := readBare(text).(value.String); isString && string(bare) == text && text != mergeKey {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	}
	return quoted(text)
}

// scalar is like quotedIfNeeded, but leaves a whole number or a boolean unquoted if it is read back as the same text.
func scalar(text string) *yaml.Node {
	switch bare := readBare(text).(type) {
	case value.Int, value.Bool:
		if value.JSON(bare) == text {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
		}
	}
	return quotedIfNeeded(text)
}

func inOneLine(n *yaml.Node) *yaml.Node {
	n.Style = yaml.FlowStyle
	return n
}

func inOneLineIfShort(n *yaml.Node) *yaml.Node {
	if width(n) <= maxOneLine {
		return inOneLine(n)
	}
	return n
}

func width(n *yaml.Node) int {
	total := len(n.Value) + len(", ")
	for _, child := range n.Content {
		total += width(child)
	}
	return total
}
