package cib

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/antchfx/xpath"
)

// maxXPathLength bounds an expression, and so the depth of its evaluation.
const maxXPathLength = 16 << 10

// XPath is a compiled XPath 1.0 expression, for one goroutine at a time.
type XPath struct{ expression *xpath.Expr }

// CompileXPath reads an expression.
func CompileXPath(text string) (XPath, error) {
	if len(text) > maxXPathLength {
		return XPath{}, fmt.Errorf("the XPath expression is longer than the limit of %d bytes", maxXPathLength)
	}
	expression, err := xpath.Compile(text)
	if err != nil {
		return XPath{}, fmt.Errorf("%q is not an XPath expression: %w", text, err)
	}
	return XPath{expression}, nil
}

// confinedPath matches a path that goes only downwards from a named element, and whose
// predicates compare attributes with literals.
var confinedPath = sync.OnceValue(func() *regexp.Regexp {
	const step = `[a-z_-]+(\[(@[\w-]+|'[^']*'|"[^"]*"|=|!=| |and|or)*\])*`
	return regexp.MustCompile(`^(/cib/configuration)?//?` + step + `(//?` + step + `)*$`)
})

// StaysInConfiguration reports whether an XPath expression is sure to give the same
// result whatever the status is. It errs towards false.
func StaysInConfiguration(expression string) bool {
	if !confinedPath().MatchString(expression) {
		return false
	}
	first := strings.FieldsFunc(expression, func(c rune) bool { return c == '/' || c == '[' })[0]
	shared := slices.Contains([]string{string(InstanceAttributes), string(Utilization), "nvpair"}, first)
	return strings.HasPrefix(expression, "/cib/configuration/") || shapes()[first] != nil && !shared
}

// Place is an element together with the way to it from the root.
type Place struct {
	*Element
	// Parent is nil at the root.
	Parent *Place
	index  int
}

// Path spells the place as patches do: /cib/configuration/resources/primitive[@id='web'].
func (p *Place) Path() string {
	if p == nil {
		return ""
	}
	return p.Parent.Path() + pathStep(p.Element)
}

func pathStep(e *Element) string {
	if id, has := e.Lookup("id"); has {
		return "/" + e.Name + "[@id='" + id + "']"
	}
	return "/" + e.Name
}

func (p *Place) position() []int {
	if p == nil {
		return nil
	}
	return append(p.Parent.position(), p.index)
}

// Select compiles an expression, and applies it as [XPath.Select] does.
func Select(root *Element, expression string) ([]*Place, error) {
	x, err := CompileXPath(expression)
	if err != nil {
		return nil, err
	}
	return x.Select(root)
}

// Select returns the elements that match, each once, in the document's order.
// An attribute that matches stands for its element.
func (x XPath) Select(root *Element) (places []*Place, err error) {
	defer func() {
		// The library reports a function's bad arguments by panicking.
		if cause := recover(); cause != nil {
			places, err = nil, fmt.Errorf("%q cannot be evaluated: %v", x.expression, cause)
		}
	}()
	top := &Place{Element: root}
	seen := map[*Element][]int{}
	matches, _ := x.expression.Evaluate(&navigator{root: top,
		attribute: -1, numbers: map[*Element]uint64{}}).(*xpath.NodeIterator)
	for matches != nil && matches.MoveNext() {
		if place := cmp.Or(matches.Current().(*navigator).at, top); seen[place.Element] == nil {
			seen[place.Element] = place.position()
			places = append(places, place)
		}
	}
	slices.SortFunc(places, func(a, b *Place) int { return slices.Compare(seen[a.Element], seen[b.Element]) })
	return places, nil
}

// navigator is the library's cursor. It is at the document if at is nil.
type navigator struct {
	root, at  *Place
	attribute int
	// numbers gives an identity to each element that the library has asked about. All copies of the cursor share it.
	numbers map[*Element]uint64
}

// Identity implements [xpath.NodeIdentity]. Without it, the library identifies a match
// by counting its earlier siblings and those of all its ancestors, which is slow.
func (n *navigator) Identity() uint64 {
	if n.at == nil {
		return 0
	}
	if n.numbers[n.at.Element] == 0 {
		n.numbers[n.at.Element] = uint64(len(n.numbers) + 1)
	}
	return n.numbers[n.at.Element]<<32 | uint64(n.attribute+1)
}

func (n *navigator) NodeType() xpath.NodeType {
	switch {
	case n.at == nil:
		return xpath.RootNode
	case n.attribute >= 0:
		return xpath.AttributeNode
	case n.at.IsComment():
		return xpath.CommentNode
	}
	return xpath.ElementNode
}

func (n *navigator) LocalName() string {
	switch n.NodeType() {
	case xpath.AttributeNode:
		return n.at.Attrs[n.attribute].Name
	case xpath.ElementNode:
		return n.at.Name
	}
	return ""
}

func (n *navigator) Value() string {
	if n.attribute >= 0 {
		return n.at.Attrs[n.attribute].Value
	}
	return cmp.Or(n.at, n.root).Text
}

func (n *navigator) Prefix() string { return "" }
func (n *navigator) MoveToRoot()    { n.at, n.attribute = nil, -1 }

func (n *navigator) Copy() xpath.NodeNavigator {
	clone := *n
	return &clone
}

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	target, ours := other.(*navigator)
	if ours {
		*n = *target
	}
	return ours
}

func (n *navigator) MoveToParent() bool {
	switch {
	case n.at == nil:
		return false
	case n.attribute >= 0:
		n.attribute = -1
	default:
		n.at = n.at.Parent
	}
	return true
}

func (n *navigator) MoveToNextAttribute() bool {
	if n.at == nil || n.attribute+1 >= len(n.at.Attrs) {
		return false
	}
	n.attribute++
	return true
}

func (n *navigator) MoveToChild() bool {
	if n.at == nil {
		n.at = n.root
		return true
	}
	return n.moveAmong(n.at, 0)
}

func (n *navigator) MoveToFirst() bool {
	return n.at != nil && n.at.index > 0 && n.moveAmong(n.at.Parent, 0)
}
func (n *navigator) MoveToNext() bool { return n.at != nil && n.moveAmong(n.at.Parent, n.at.index+1) }
func (n *navigator) MoveToPrevious() bool {
	return n.at != nil && n.moveAmong(n.at.Parent, n.at.index-1)
}

func (n *navigator) moveAmong(parent *Place, index int) bool {
	if parent == nil || n.attribute >= 0 || index < 0 || index >= len(parent.Children) {
		return false
	}
	n.at = &Place{parent.Children[index], parent, index}
	return true
}
