package yaql

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"systole/stack/value"
)

func stringLibrary() []builtin {
	trimming := func(name string, trim func(string, func(rune) bool) string) builtin {
		return builtin{"." + name + "(string string, chars? string?)", func(c *call) value.Value {
			return value.String(trim(c.text(0), c.cutset(1)))
		}}
	}
	affix := func(signature string, has func(s, affix string) bool) builtin {
		return builtin{signature, func(c *call) value.Value {
			return value.Bool(slices.ContainsFunc(c.rest(), func(v value.Value) bool { return has(c.text(0), value.Text(v)) }))
		}}
	}
	return []builtin{
		trimming("trim", strings.TrimFunc), trimming("trimLeft", strings.TrimLeftFunc),
		trimming("trimRight", strings.TrimRightFunc),
		affix(".startsWith(string string, *prefixes string)", strings.HasPrefix),
		affix(".endsWith(string string, *suffixes string)", strings.HasSuffix),
		{"str(value)", func(c *call) value.Value { return value.String(str(c.arg(0))) }},
		{"?.len(string string)", func(c *call) value.Value { return value.Int(utf8.RuneCountInString(c.text(0))) }},
		{"concat(first string, *more string)", func(c *call) value.Value {
			return c.join(slices.Values(append(value.List{c.arg(0)}, c.rest()...)), "")
		}},
		{".join(sequence collection, separator string)", func(c *call) value.Value { return c.join(c.items(0), c.text(1)) }},
		{".join(separator string, sequence collection)", func(c *call) value.Value { return c.join(c.items(1), c.text(0)) }},
		{".toUpper(string string)", func(c *call) value.Value {
			return value.String(strings.ToUpper(strings.ReplaceAll(c.text(0), "ß", "SS")))
		}},
		{".toLower(string string)", func(c *call) value.Value { return value.String(strings.ToLower(c.text(0))) }},
		{".toCharArray(string string)", func(c *call) value.Value { return value.Strings(strings.Split(c.text(0), "")) }},
		{".split(string string, separator? string?, maxSplits? int)", func(c *call) value.Value {
			return value.Strings(c.split(c.text(0), c.text(1)))
		}},
		{".rightSplit(string string, separator? string?, maxSplits? int)", func(c *call) value.Value {
			parts := c.split(reversed(c.text(0)), reversed(c.text(1)))
			slices.Reverse(parts)
			for i, part := range parts {
				parts[i] = reversed(part)
			}
			return value.Strings(parts)
		}},
		{"?.norm(string string?, chars? string?)", func(c *call) value.Value {
			if text := strings.TrimFunc(c.text(0), c.cutset(1)); text != "" {
				return value.String(text)
			}
			return nil
		}},
		{"?.isEmpty(string string?, trim? bool, chars? string?)", func(c *call) value.Value {
			return value.Bool(c.text(0) == "" || (!c.has(1) || c.flag(1)) && strings.TrimFunc(c.text(0), c.cutset(2)) == "")
		}},
		{".replace(string string, old string, new string, count? int)", func(c *call) value.Value {
			return value.String(c.replace(c.text(0), c.text(1), c.text(2), c.integer(3, -1)))
		}},
		{".replace(string string, replacements map, count? int)", func(c *call) value.Value {
			text := c.text(0)
			for _, e := range c.dict(1).Entries() {
				text = c.replace(text, str(e.Key), str(e.Value), c.integer(2, -1))
			}
			return value.String(text)
		}},
		{".substring(string string, start int, length? int)", func(c *call) value.Value {
			part, _ := window(c.text(0), c.integer(1, 0), c.integer(2, -1))
			return value.String(part)
		}},
		{".indexOf(string string, sub string, start? int, length? int)", func(c *call) value.Value {
			return c.find(strings.Index)
		}},
		{".lastIndexOf(string string, sub string, start? int, length? int)", func(c *call) value.Value {
			return c.find(strings.LastIndex)
		}},
		{"?.format(template string, *args, **)", format},
		{"characters(digits? bool, hexdigits? bool, asciiLowercase? bool, asciiUppercase? bool, " +
			"asciiLetters? bool, letters? bool, " +
			"octdigits? bool, punctuation? bool, printable? bool, lowercase? bool, uppercase? bool, whitespace? bool)",
			characters},
	}
}

// str is the text of a value: yaql's own spelling for null and booleans, and Python's otherwise.
func str(v value.Value) string {
	switch v.(type) {
	case nil, value.Bool:
		return value.JSON(v)
	}
	return pythonText(v)
}

func pythonText(v value.Value) string {
	if s, ok := v.(value.String); ok {
		return string(s)
	}
	return value.TupleRepr(v)
}

func (m *machine) join(all items, separator string) value.Value {
	var parts []string
	length := -len(separator)
	for item := range all {
		text := str(item)
		length += len(separator) + len(text)
		m.roomForText(length)
		parts = append(parts, text)
	}
	return value.String(strings.Join(parts, separator))
}

func (m *machine) replace(text, old, replacement string, count int) string {
	found := strings.Count(text, old)
	if count >= 0 {
		found = min(found, count)
	}
	m.roomForText(len(text) + found*(len(replacement)-len(old)))
	return strings.Replace(text, old, replacement, count)
}

// cutset matches the characters of an argument, or white space if there is none.
func (c *call) cutset(i int) func(rune) bool {
	if c.arg(i) == nil {
		return unicode.IsSpace
	}
	return func(r rune) bool { return strings.ContainsRune(c.text(i), r) }
}

func reversed(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

func (c *call) split(text, separator string) []string {
	most := c.integer(2, -1)
	if most < 0 {
		most = len(text)
	}
	if c.arg(1) != nil {
		if separator == "" {
			c.fail("the separator is empty")
		}
		return strings.SplitN(text, separator, most+1)
	}
	var parts []string
	for text = strings.TrimLeftFunc(text, unicode.IsSpace); text != ""; text = strings.TrimLeftFunc(text, unicode.IsSpace) {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 || len(parts) == most {
			end = len(text)
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	return parts
}

// window gives length characters from start, which counts from the end if it is negative. A
// negative length reaches to the end.
func window(text string, start, length int) (part string, from int) {
	runes := []rune(text)
	if start < 0 {
		start += len(runes)
	}
	from = min(max(start, 0), len(runes))
	if length < 0 {
		length = len(runes)
	}
	return string(runes[from:min(from+length, len(runes))]), from
}

func (c *call) find(index func(s, sub string) int) value.Value {
	part, from := window(c.text(0), c.integer(2, 0), c.integer(3, -1))
	at := index(part, c.text(1))
	if at < 0 {
		return value.Int(-1)
	}
	return value.Int(from + utf8.RuneCountInString(part[:at]))
}

func characters(c *call) value.Value {
	const (
		digits      = "0123456789"
		lower       = "abcdefghijklmnopqrstuvwxyz"
		upper       = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
		punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
		space       = " \t\n\r\v\f"
	)
	chosen := ""
	for i, class := range []string{digits, digits + "abcdefABCDEF", lower, upper, lower + upper, lower + upper, digits[:8],
		punctuation, digits + lower + upper + punctuation + space, lower, upper, space} {
		if c.flag(i) {
			chosen += class
		}
	}
	return value.Strings(strings.Split(chosen, "")).Unique()
}
