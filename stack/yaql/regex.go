package yaql

import (
	"fmt"
	"strings"
	"time"

	"systole/stack/pyregex"
	"systole/stack/value"
)

type regex struct {
	unique
	*pyregex.Pattern
}

func (*regex) Kind() string       { return "a regex" }
func (r *regex) String() string   { return "<regex>" }
func (r *regex) Identity() string { return fmt.Sprintf("%p", r) }

// matching is a call with a pattern and a text as its first two arguments, in either order.
type matching struct {
	*call
	pattern *regex
	subject []rune
}

func regexLibrary() []builtin {
	builtins := []builtin{
		{"regex(pattern string, ignoreCase? bool, multiLine? bool, dotAll? bool)", func(c *call) value.Value {
			return c.compile(c.text(0), pyregex.Flags{IgnoreCase: c.flag(1), MultiLine: c.flag(2), DotAll: c.flag(3)})
		}},
		{"escapeRegex(string string)", func(c *call) value.Value {
			var out strings.Builder
			for _, r := range c.text(0) {
				if strings.ContainsRune("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", r) {
					out.WriteByte('\\')
				}
				out.WriteRune(r)
			}
			return value.String(out.String())
		}},
	}
	add := func(run func(matching) value.Value, signatures ...string) {
		builtins = append(builtins, alias(func(c *call) value.Value { return run(newMatching(c)) }, signatures...)...)
	}
	add(func(m matching) value.Value { return value.Bool(len(m.matches(1)) > 0) },
		".matches(regexp regex, string string)", ".matches(string string, regexp string)",
		"operator =~(string string, pattern regex)", "operator =~(string string, pattern string)")
	add(func(m matching) value.Value { return value.Bool(len(m.matches(1)) == 0) },
		"operator !~(string string, pattern regex)", "operator !~(string string, pattern string)")
	add(func(m matching) value.Value {
		first, _ := m.search(1).At(0)
		return first
	}, ".search(regexp regex, string string, selector? fn)")
	add(func(m matching) value.Value { return lazyList(m.search(0)) }, ".searchAll(regexp regex, string string, selector? fn)")
	add(matching.split, ".split(regexp regex, string string, maxSplit? int)",
		".split(string string, regexp regex, maxSplit? int)")
	add(func(m matching) value.Value {
		return m.substitute(func(match pyregex.Match) string {
			text, err := m.pattern.Expand(m.text(2), match)
			if err != nil {
				m.fail("%v", err)
			}
			return text
		})
	}, ".replace(regexp regex, string string, repl string, count? int)",
		".replace(string string, regexp regex, repl string, count? int)")
	add(func(m matching) value.Value {
		return m.substitute(func(match pyregex.Match) string {
			text := m.selected(match)
			if !accepts("string?", text) {
				m.fail("replaceBy: the replacement is %s, not a string", text.Kind())
			}
			s, _ := text.(value.String)
			return string(s)
		})
	}, ".replaceBy(regexp regex, string string, repl fn, count? int)",
		".replaceBy(string string, regexp regex, repl fn, count? int)")
	return builtins
}

func (m *machine) compile(source string, flags pyregex.Flags) *regex {
	m.spend(100 + 10*len(source))
	p, err := pyregex.Compile(source, flags)
	if err != nil {
		m.fail("%v", err)
	}
	return &regex{Pattern: p}
}

func newMatching(c *call) matching {
	if pattern := as[*regex](c, 0); pattern != nil {
		return matching{c, pattern, []rune(c.text(1))}
	}
	pattern := as[*regex](c, 1)
	if pattern == nil {
		pattern = c.compile(c.text(1), pyregex.Flags{})
	}
	return matching{c, pattern, []rune(c.text(0))}
}

func (m matching) matches(limit int) []pyregex.Match {
	began := time.Now()
	found, err := m.pattern.Find(string(m.subject), limit)
	// One long pause of a busy machine must not use up the time of the whole expression.
	m.regexTime += min(time.Since(began), pyregex.MatchTimeout)
	if err != nil || m.regexTime > maxRegexTime {
		m.fail("%v", pyregex.ErrTooSlow)
	}
	return found
}

func groupText(g pyregex.Group) value.Value {
	if g.Start < 0 {
		return nil
	}
	return value.String(g.Text)
}

// selected calls the third argument with the match as $1 and its groups as $2, $3... and by name.
func (m matching) selected(match pyregex.Match) value.Value {
	groups := make(value.List, len(match))
	for i, g := range match {
		groups[i] = value.NewMap(3).Put("value", groupText(g)).Put("start", value.Int(g.Start)).Put("end", value.Int(g.End))
	}
	named := &value.Map{}
	for name, number := range m.pattern.Names {
		group, _ := groups.At(number)
		named.Put(name, group)
	}
	return m.fn(2).callNamed(groups, named)
}

func (m matching) search(limit int) value.List {
	var results value.List
	for _, match := range m.matches(limit) {
		if m.has(2) {
			results = append(results, m.selected(match))
		} else {
			results = append(results, groupText(match[0]))
		}
	}
	return results
}

func (m matching) split() value.Value {
	parts, from := value.List{}, 0
	for _, match := range m.matches(m.count(2)) {
		parts = append(parts, value.String(m.subject[from:match[0].Start]))
		for _, g := range match[1:] {
			parts = append(parts, groupText(g))
		}
		from = match[0].End
	}
	return append(parts, value.String(m.subject[from:]))
}

func (m matching) substitute(replacement func(pyregex.Match) string) value.Value {
	var out strings.Builder
	from := 0
	for _, match := range m.matches(m.count(3)) {
		out.WriteString(string(m.subject[from:match[0].Start]) + replacement(match))
		m.roomForText(out.Len())
		from = match[0].End
	}
	return value.String(out.String() + string(m.subject[from:]))
}
