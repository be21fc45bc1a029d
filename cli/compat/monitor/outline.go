package monitor

import (
	"html"
	"strings"
)

// Item is a line, with the lines below it.
type Item struct {
	Text     string
	Children Outline
}

// Outline is a list of items. Those at the top are headings.
type Outline []Item

func (o *Outline) add(text string, children ...Item) { *o = append(*o, Item{text, children}) }

// addList adds a heading, unless there is nothing to put below it.
func (o *Outline) addList(heading string, children Outline) {
	if len(children) > 0 {
		o.add(heading, children...)
	}
}

// Text lays the outline out with bullets, and with a blank line between headings.
func (o Outline) Text() string {
	var out strings.Builder
	for i, item := range o {
		if i > 0 {
			out.WriteByte('\n')
		}
		item.write(&out, 0)
	}
	return out.String()
}

// Nested lays the outline out as items that many levels below a heading.
func (o Outline) Nested(depth int) string {
	var out strings.Builder
	for _, item := range o {
		item.write(&out, depth)
	}
	return out.String()
}

func (item *Item) write(out *strings.Builder, depth int) {
	if depth > 0 {
		out.WriteString(strings.Repeat("  ", depth))
		out.WriteString("* ")
	}
	out.WriteString(item.Text)
	out.WriteByte('\n')
	for _, child := range item.Children {
		child.write(out, depth+1)
	}
}

// HTML lays the outline out as a page. The stylesheet is an address, or empty.
func (o Outline) HTML(title, stylesheet string) string {
	var out strings.Builder
	out.WriteString("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>" +
		html.EscapeString(title) + "</title>\n")
	if stylesheet != "" {
		out.WriteString(`<link rel="stylesheet" href="` + html.EscapeString(stylesheet) + "\">\n")
	}
	out.WriteString("</head>\n<body>\n")
	for _, section := range o {
		out.WriteString("<h2>" + htmlText(section.Text) + "</h2>\n")
		section.Children.writeHTML(&out)
	}
	out.WriteString("</body>\n</html>\n")
	return out.String()
}

func (o Outline) writeHTML(out *strings.Builder) {
	if len(o) == 0 {
		return
	}
	out.WriteString("<ul>\n")
	for _, item := range o {
		out.WriteString("<li>" + htmlText(item.Text))
		item.Children.writeHTML(out)
		out.WriteString("</li>\n")
	}
	out.WriteString("</ul>\n")
}

func htmlText(text string) string {
	return html.EscapeString(strings.TrimSuffix(strings.TrimSpace(text), ":"))
}
