package compat

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"systole/cib"
	"systole/internal/phrase"
)

// accessWords name each kind of access. They are part of the XML namespaces of --show-access.
func accessWords() map[cib.Access]string {
	return map[cib.Access]string{cib.AccessRead: "readable", cib.AccessWrite: "writable", cib.AccessDeny: "denied"}
}

// showAccess prints the whole CIB, marked with what a user may do with each part.
func (c *call) showAccess() error {
	_, notTerminal := unix.IoctlGetTermios(unix.Stdout, unix.TCGETS)
	style := cmp.Or(c.value("show-access"), "auto")
	switch {
	case style == "auto":
		style = phrase.Either(notTerminal == nil, "color", "text")
	case style != "color" && style != "text" && style != "namespace":
		return usagef("--show-access takes auto, color, text or namespace, not %q", style)
	}
	limited := c.cluster()
	if limited.User == "" {
		return usagef("--show-access needs --user")
	}
	unlimited := *limited
	unlimited.User = ""
	root, err := unlimited.CIB(c.ctx)
	if err != nil {
		return err
	}
	acl := limited.UserACL(root)
	if acl == nil {
		c.warnf("No ACL limits %s, who may write everything.", limited.User)
		c.showDocument(root)
		return nil
	}
	marked := accessMarker{access: acl.Access(root), colour: style == "color"}
	if style == "namespace" {
		marked.qualify(root, 0)
		for _, access := range []cib.Access{cib.AccessWrite, cib.AccessRead, cib.AccessDeny} {
			word := accessWords()[access]
			root.Set("xmlns:pcmk-access-"+word, "http://clusterlabs.org/ns/pacemaker/access/"+word)
		}
		c.showDocument(root)
		return nil
	}
	marked.write(root, "")
	c.showOutput(marked.text.String())
	return nil
}

// accessMarker marks a document with a user's access.
type accessMarker struct {
	access map[*cib.Element]cib.Access
	colour bool
	text   strings.Builder
}

// qualify puts each element whose access differs from its parent's into the namespace of that access.
func (m *accessMarker) qualify(e *cib.Element, inherited cib.Access) {
	if access := m.access[e]; access != inherited {
		e.Name = "pcmk-access-" + accessWords()[access] + ":" + e.Name
	}
	for child := range e.Elements() {
		m.qualify(child, m.access[e])
	}
}

// write adds an element to the text, with its access shown on each line.
func (m *accessMarker) write(e *cib.Element, indent string) {
	alone := strings.TrimSpace(string((&cib.Element{Name: e.Name, Attrs: e.Attrs, Text: e.Text}).XML()))
	if len(e.Children) == 0 {
		m.line(e, indent+alone)
		return
	}
	m.line(e, indent+strings.TrimSuffix(alone, "/>")+">")
	for _, child := range e.Children {
		m.write(child, indent+"  ")
	}
	m.line(e, indent+"</"+e.Name+">")
}

func (m *accessMarker) line(e *cib.Element, text string) {
	const red, green, blue, plain = "\x1b[31m", "\x1b[32m", "\x1b[34m", "\x1b[0m"
	access := m.access[e]
	text = (accessWords()[access] + "   ")[:len("readable ")] + text
	if m.colour {
		text = map[cib.Access]string{cib.AccessRead: blue, cib.AccessWrite: green, cib.AccessDeny: red}[access] + text + plain
	}
	m.text.WriteString(text + "\n")
}
