package compat

import (
	"slices"
	"strings"
)

// flag declares one flag by its spellings:
//
//	"-Q --query"                  takes no value
//	"-G --query --get-value"      has two long names; the first is its key
//	"-o --scope=SECTION"          needs a value, which may begin with a dash
//	"-p --promotion[=RESOURCE]"   takes the next word, unless that begins with a dash
//
// A flag without help is accepted, but not listed. One whose help is made by
// [unsupported] is refused.
type flag struct{ spelling, help string }

const unsupportedMark = "Not supported: "

// unsupported makes the help of a flag that is refused, for the given reason.
func unsupported(reason string) string { return unsupportedMark + reason }

func (f flag) names() []string {
	end := strings.IndexAny(f.spelling, "[=")
	if end < 0 {
		end = len(f.spelling)
	}
	return strings.Fields(f.spelling[:end])
}

// key is the first long name, or else the letter, without dashes.
func (f flag) key() string {
	names := f.names()
	long := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "--") })
	return strings.TrimLeft(names[max(long, 0)], "-")
}

func (f flag) takesValue() bool    { return strings.Contains(f.spelling, "=") }
func (f flag) valueOptional() bool { return strings.Contains(f.spelling, "[=") }

// commonFlags are those of every tool. A tool's own flags come first, and so win a letter.
func commonFlags(t tool) []flag {
	flags := []flag{
		{"-V --verbose", "Say more; may be repeated"},
		{"-$ --version", "Show the version of Pacemaker that this tool stands in for"},
		{"-h -? --help --help-all", "Show this help"},
	}
	if len(t.formats) > 0 {
		flags = append(flags,
			flag{"--output-as=FORMAT", "Write text (the default), " + strings.Join(t.formats, ", ") + " or none"},
			flag{"--output-to=FILE", "Write to a file; - is standard output"},
			flag{"--text-fancy", ""})
	}
	return flags
}

// setting is one use of a flag.
type setting struct{ key, value string }

// commandLine is a parsed command line. Its methods take a flag's key.
type commandLine struct {
	flags []flag
	// given lists the flags in the order of their use, and args the other words.
	given []setting
	args  []string
}

func (l *commandLine) parse(words []string) error {
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		var err error
		switch {
		case word == "--":
			l.args = append(l.args, words...)
			return nil
		case strings.HasPrefix(word, "--"):
			words, err = l.parseLong(word, words)
		case len(word) > 1 && word[0] == '-':
			words, err = l.parseLetters(word[1:], words)
		case word != "": // Scripts pass unset variables in quotes.
			l.args = append(l.args, word)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *commandLine) parseLong(word string, rest []string) ([]string, error) {
	name, value, attached := strings.Cut(word, "=")
	if strings.HasPrefix(name, "--help-") { // Pacemaker's tools have one such flag for each part of their help.
		name = "--help"
	}
	f, err := l.find(name)
	if err != nil {
		return nil, err
	}
	if attached && !f.takesValue() {
		return nil, usagef("Option %s takes no value", name)
	}
	return l.record(f, name, value, attached, rest)
}

func (l *commandLine) parseLetters(letters string, rest []string) ([]string, error) {
	for i := range len(letters) {
		name := "-" + letters[i:i+1]
		f, err := l.find(name)
		if err != nil {
			return nil, err
		}
		if f.takesValue() {
			return l.record(f, name, letters[i+1:], i+1 < len(letters), rest)
		}
		if rest, err = l.record(f, name, "", false, rest); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// record notes a flag, taking its value from the following words if need be.
func (l *commandLine) record(f flag, name, value string, attached bool, rest []string) ([]string, error) {
	if reason, refused := strings.CutPrefix(f.help, unsupportedMark); refused {
		return nil, exitf(exitUnimplemented, "Systole does not support %s: %s", name, reason)
	}
	switch {
	case attached || !f.takesValue():
	case len(rest) > 0 && (!f.valueOptional() || !strings.HasPrefix(rest[0], "-")):
		value, rest = rest[0], rest[1:]
	case !f.valueOptional():
		return nil, usagef("Missing argument for %s", name)
	}
	l.given = append(l.given, setting{f.key(), value})
	return rest, nil
}

// find returns the flag with that name, or the only one whose long name begins so.
func (l *commandLine) find(name string) (flag, error) {
	var near []flag
	for _, f := range l.flags {
		if !strings.Contains(f.spelling, name) {
			continue
		}
		names := f.names()
		if slices.Contains(names, name) {
			return f, nil
		}
		if len(name) > len("--") && slices.ContainsFunc(names, func(n string) bool { return strings.HasPrefix(n, name) }) {
			near = append(near, f)
		}
	}
	switch len(near) {
	case 0:
		return flag{}, usagef("Unknown option %s", name)
	case 1:
		return near[0], nil
	}
	return flag{}, usagef("Option %s is ambiguous: it may be --%s or --%s", name, near[0].key(), near[1].key())
}

// values returns the value of each use of a flag.
func (l *commandLine) values(key string) (values []string) {
	for _, s := range l.given {
		if s.key == key {
			values = append(values, s.value)
		}
	}
	return values
}

func (l *commandLine) count(key string) int { return len(l.values(key)) }
func (l *commandLine) has(key string) bool  { return l.count(key) > 0 }

// value returns the value of a flag's last use, or "".
func (l *commandLine) value(key string) string { return l.last(key).value }

// last returns the last use of any of the flags; its key is empty if there is
// none. Where flags exclude one another, Pacemaker's tools obey the last.
func (l *commandLine) last(keys ...string) setting {
	for _, s := range slices.Backward(l.given) {
		if slices.Contains(keys, s.key) {
			return s
		}
	}
	return setting{}
}
