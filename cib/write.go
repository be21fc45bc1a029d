package cib

import (
	"bufio"
	"io"
	"strconv"
)

// XML renders the tree as Pacemaker's tools do: one element a line, indented by
// two spaces. Agents grep this text, so the layout is part of the interface.
func (e *Element) XML() []byte { return e.appendXML(nil, 0, nil) }

// CompactXML renders the tree with no white space between elements.
func (e *Element) CompactXML() []byte { return e.appendXML(nil, -1, nil) }

// WriteXML writes what [Element.XML] returns, without holding all of it in memory.
func (e *Element) WriteXML(w io.Writer) error {
	sink := bufio.NewWriter(w)
	_, _ = sink.Write(e.appendXML(nil, 0, sink)) // Flush reports the first error.
	return sink.Flush()
}

// appendXML indents to depth, or not at all if depth is negative. If there is a sink, what comes before each element goes there.
func (e *Element) appendXML(out []byte, depth int, sink *bufio.Writer) []byte {
	if sink != nil {
		_, _ = sink.Write(out)
		out = out[:0]
	}
	out = indent(out, depth)
	if e.IsComment() {
		return endLine(append(append(append(out, "<!--"...), e.Text...), "-->"...), depth)
	}
	out = append(append(out, '<'), e.Name...)
	for _, attr := range e.Attrs {
		out = AppendAttribute(out, attr.Name, attr.Value)
	}
	if len(e.Children) == 0 && e.Text == "" {
		return endLine(append(out, "/>"...), depth)
	}
	out = append(out, '>')
	if e.Text != "" || depth < 0 {
		// White space added beside text would become part of it.
		out = appendEscaped(out, e.Text, false)
		for _, child := range e.Children {
			out = child.appendXML(out, -1, sink)
		}
	} else {
		out = append(out, '\n')
		for _, child := range e.Children {
			out = child.appendXML(out, depth+1, sink)
		}
		out = indent(out, depth)
	}
	return endLine(append(append(append(out, "</"...), e.Name...), '>'), depth)
}

// AppendAttribute appends ` name="value"`, with the value escaped.
func AppendAttribute(out []byte, name, value string) []byte {
	out = append(append(append(out, ' '), name...), '=', '"')
	return append(appendEscaped(out, value, true), '"')
}

func indent(out []byte, depth int) []byte {
	for range depth {
		out = append(out, ' ', ' ')
	}
	return out
}

func endLine(out []byte, depth int) []byte {
	if depth < 0 {
		return out
	}
	return append(out, '\n')
}

func appendEscaped(out []byte, text string, quoted bool) []byte {
	start := 0
	for i := range len(text) {
		var escape string
		switch c := text[i]; {
		case c > '>':
			continue
		case c == '&':
			escape = "&amp;"
		case c == '<':
			escape = "&lt;"
		case c == '>':
			escape = "&gt;"
		case c == '"' && quoted:
			escape = "&quot;"
		case c == '\'' && quoted: // Needless in XML, but part of Pacemaker 2.1's digests.
			escape = "&apos;"
		case c == '\r' || quoted && (c == '\n' || c == '\t'):
			escape = "&#" + strconv.Itoa(int(c)) + ";"
		case c < ' ' && c != '\n' && c != '\t':
			// XML cannot carry other control characters, even escaped, and an
			// agent's colour codes must not make the status unreadable.
			escape = "\ufffd"
		default:
			continue
		}
		out = append(append(out, text[start:i]...), escape...)
		start = i + 1
	}
	return append(out, text[start:]...)
}
