package cib

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on a document.
const (
	MaxDocumentSize = 256 << 20
	MaxDepth        = 128
	MaxAttributes   = 1024
)

// Parse reads one UTF-8 XML document, and returns its root.
//
// The reader is Systole's own because every command and every plan begins
// here, and encoding/xml is an order of magnitude slower. It takes the XML that
// CIBs and agent metadata use: a document type is skipped, and may define no
// entities.
func Parse(data []byte) (*Element, error) {
	return ParseString(string(data[:min(len(data), MaxDocumentSize+1)]))
}

// ParseString is [Parse] for a string, whose memory the tree then shares.
func ParseString(text string) (*Element, error) {
	if len(text) > MaxDocumentSize {
		return nil, &Error{Cause: fmt.Sprintf("the document is larger than the limit of %d MiB", MaxDocumentSize>>20)}
	}
	p := parser{text: strings.TrimPrefix(text, "\ufeff"), line: 1}
	if err := p.checkCharacters(); err != nil {
		return nil, err
	}
	if strings.IndexByte(p.text, '\r') >= 0 {
		p.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(p.text)
	}
	if err := p.skipProlog(); err != nil {
		return nil, err
	}
	if !p.at("<") {
		return nil, p.errorf("expected an XML element, found %s", p.excerpt())
	}
	root, err := p.element(1)
	if err != nil {
		return nil, err
	}
	if err := p.skipProlog(); err != nil {
		return nil, err
	}
	if p.pos < len(p.text) {
		return nil, p.errorf("unexpected %s after the end of <%s>", p.excerpt(), root.Name)
	}
	return root, nil
}

type parser struct {
	text string
	pos  int
	// line is the number of the line that holds text[counted].
	line, counted int

	// Elements and slices are allocated in batches, which is faster.
	elements  []Element
	attrSlab  []Attr
	childSlab []*Element
	// Scratch stacks for the attributes and children being read.
	attrs    []Attr
	children []*Element
}

func (p *parser) lineNumber() int {
	p.line += strings.Count(p.text[p.counted:p.pos], "\n")
	p.counted = p.pos
	return p.line
}

func (p *parser) errorf(format string, args ...any) error {
	return &Error{Line: p.lineNumber(), Cause: "malformed XML: " + fmt.Sprintf(format, args...)}
}

func (p *parser) excerpt() string {
	if p.pos >= len(p.text) {
		return "the end of the input"
	}
	r, _ := utf8.DecodeRuneInString(p.text[p.pos:])
	return strconv.QuoteRune(r)
}

func (p *parser) at(prefix string) bool { return strings.HasPrefix(p.text[p.pos:], prefix) }

func (p *parser) checkCharacters() error {
	if utf8.ValidString(p.text) && strings.IndexByte(p.text, 0) < 0 {
		return nil
	}
	p.pos = strings.IndexFunc(p.text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
	return p.errorf("the text is not UTF-8; save the file as UTF-8")
}

func (p *parser) skipSpace() {
	for p.pos < len(p.text) && p.text[p.pos] <= ' ' {
		p.pos++
	}
}

// between consumes a construct such as a comment, and returns its content.
func (p *parser) between(opening, closing string) (string, error) {
	content, _, found := strings.Cut(p.text[p.pos+len(opening):], closing)
	if !found {
		return "", p.errorf("%s is never closed by %s", opening, closing)
	}
	p.pos += len(opening) + len(content) + len(closing)
	return content, nil
}

func (p *parser) skipProlog() error {
	for {
		p.skipSpace()
		var err error
		switch {
		case p.at("<?"):
			_, err = p.between("<?", "?>")
		case p.at("<!--"):
			_, err = p.between("<!--", "-->")
		case p.at("<!DOCTYPE"):
			var content string
			if content, err = p.between("<!DOCTYPE", ">"); strings.Contains(content, "[") {
				err = p.errorf("a document type may not define entities")
			}
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func isNameByte(c byte) bool {
	return idCharacter(rune(c), false) || c == ':' || c >= utf8.RuneSelf
}

func (p *parser) name() (string, error) {
	text, end := p.text, p.pos
	for end < len(text) && isNameByte(text[end]) {
		end++
	}
	if end == p.pos || text[p.pos] <= '9' {
		return "", p.errorf("expected a name, found %s", p.excerpt())
	}
	name := text[p.pos:end]
	p.pos = end
	return name, nil
}

// carve copies items into the slab, and returns them with no spare capacity.
func carve[T any](slab *[]T, items []T, slabSize int) []T {
	if len(items) == 0 {
		return nil
	}
	if len(*slab) < len(items) {
		*slab = make([]T, max(len(items), slabSize))
	}
	carved := (*slab)[:len(items):len(items)]
	*slab = (*slab)[len(items):]
	copy(carved, items)
	return carved
}

func (p *parser) slabSize() int { return min(1024, (len(p.text)-p.pos)/64+1) }

func (p *parser) newElement(name string, line int) *Element {
	return &carve(&p.elements, []Element{{Name: name, Line: line}}, p.slabSize())[0]
}

func (p *parser) element(depth int) (*Element, error) {
	if depth > MaxDepth {
		return nil, p.errorf("elements nest deeper than the limit of %d", MaxDepth)
	}
	line := p.lineNumber()
	p.pos++
	name, err := p.name()
	if err != nil {
		return nil, err
	}
	e := p.newElement(name, line)
	if err := p.attributes(e); err != nil {
		return nil, err
	}
	switch {
	case p.at("/>"):
		p.pos += 2
		return e, nil
	case p.at(">"):
		p.pos++
		return e, p.content(e, depth)
	}
	return nil, p.errorf("the tag <%s> is not closed: found %s", name, p.excerpt())
}

func (p *parser) attributes(e *Element) error {
	p.attrs = p.attrs[:0]
	for p.skipSpace(); p.pos < len(p.text) && isNameByte(p.text[p.pos]); p.skipSpace() {
		name, err := p.name()
		if err != nil {
			return err
		}
		for i := range p.attrs {
			if p.attrs[i].Name == name {
				return p.errorf("<%s> has the attribute %q twice", e.Name, name)
			}
		}
		if len(p.attrs) == MaxAttributes {
			return p.errorf("<%s> has more attributes than the limit of %d", e.Name, MaxAttributes)
		}
		value, err := p.attributeValue(name)
		if err != nil {
			return err
		}
		p.attrs = append(p.attrs, Attr{name, value})
	}
	e.Attrs = carve(&p.attrSlab, p.attrs, 4*p.slabSize())
	return nil
}

func (p *parser) attributeValue(name string) (string, error) {
	p.skipSpace()
	if !p.at("=") {
		return "", p.errorf("the attribute %q has no value", name)
	}
	p.pos++
	p.skipSpace()
	if !p.at(`"`) && !p.at("'") {
		return "", p.errorf("the value of %q is not in quotes", name)
	}
	rest := p.text[p.pos+1:]
	end := strings.IndexByte(rest, p.text[p.pos])
	if end < 0 {
		return "", p.errorf("the value of %q has no closing quote", name)
	}
	value := rest[:end]
	for i := range len(value) {
		if c := value[i]; c == '&' || c == '<' || c < ' ' {
			if strings.Contains(value, "<") {
				return "", p.errorf("the value of %q contains <; close its quote, or write &lt;", name)
			}
			var err error
			// XML reads a literal line break or tab in a value as a space.
			if value, err = p.unescape(strings.ReplaceAll(strings.ReplaceAll(value, "\n", " "), "\t", " ")); err != nil {
				return "", err
			}
			break
		}
	}
	p.pos += end + 2
	return value, nil
}

func (p *parser) content(e *Element, depth int) error {
	first := len(p.children)
	var text strings.Builder
	for {
		if err := p.characterData(e, &text); err != nil {
			return err
		}
		var child *Element
		var err error
		switch {
		case p.at("</"):
			e.Children = carve(&p.childSlab, p.children[first:], p.slabSize())
			p.children = p.children[:first]
			if strings.TrimSpace(text.String()) != "" {
				e.Text = text.String()
			}
			return p.endTag(e)
		case p.at("<!--"):
			child = p.newElement(CommentName, p.lineNumber())
			child.Text, err = p.between("<!--", "-->")
		case p.at("<![CDATA["):
			var data string
			data, err = p.between("<![CDATA[", "]]>")
			text.WriteString(data)
		case p.at("<?"):
			_, err = p.between("<?", "?>")
		default:
			child, err = p.element(depth + 1)
		}
		if err != nil {
			return err
		}
		if child != nil {
			p.children = append(p.children, child)
		}
	}
}

// characterData consumes up to the next tag. Runs of white space are dropped.
func (p *parser) characterData(e *Element, text *strings.Builder) error {
	start := p.pos
	p.skipSpace()
	if p.at("<") {
		return nil
	}
	length := strings.IndexByte(p.text[p.pos:], '<')
	if length < 0 {
		return p.errorf("<%s>, opened on line %d, is never closed", e.Name, e.Line)
	}
	data, err := p.unescape(p.text[start : p.pos+length])
	text.WriteString(data)
	p.pos += length
	return err
}

func (p *parser) endTag(e *Element) error {
	p.pos += len("</")
	name, err := p.name()
	if err != nil {
		return err
	}
	if name != e.Name {
		return p.errorf("</%s> does not match <%s>, opened on line %d", name, e.Name, e.Line)
	}
	p.skipSpace()
	if !p.at(">") {
		return p.errorf("the tag </%s> is not closed: found %s", name, p.excerpt())
	}
	p.pos++
	return nil
}

func (p *parser) unescape(text string) (string, error) {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, "&")
		out.WriteString(plain)
		if !found {
			return out.String(), nil
		}
		name, rest, closed := strings.Cut(rest, ";")
		r, known := entity(name)
		if !closed || !known {
			return "", p.errorf("& does not begin a known entity; write &amp; for an ampersand")
		}
		out.WriteRune(r)
		text = rest
	}
}

func entity(name string) (rune, bool) {
	switch name {
	case "amp":
		return '&', true
	case "lt":
		return '<', true
	case "gt":
		return '>', true
	case "quot":
		return '"', true
	case "apos":
		return '\'', true
	}
	digits, numeric := strings.CutPrefix(name, "#")
	base := 10
	if hex, ok := strings.CutPrefix(digits, "x"); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseUint(digits, base, 31)
	return rune(code), numeric && err == nil && code != 0 && utf8.ValidRune(rune(code))
}
