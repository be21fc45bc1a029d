// Package pyregex matches regular expressions in Python's syntax, which templates use in allowed_pattern
// and in yaql. These may have lookarounds and backreferences, so a match has a time limit.
package pyregex

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	// MatchTimeout bounds one attempt at a match.
	MatchTimeout = 250 * time.Millisecond
	// A busy machine can pause any one attempt for that long, but only a slow pattern fails them all.
	matchAttempts = 3
	maxPattern    = 10000
)

// ErrTooSlow is the error of a match that has exceeded the time limit.
var ErrTooSlow = errors.New("the regular expression takes too long to match")

// Flags change how a pattern matches.
type Flags struct{ IgnoreCase, MultiLine, DotAll bool }

// Pattern is a compiled regular expression.
type Pattern struct {
	// Names gives the number of each named group.
	Names    map[string]int
	compiled *regexp2.Regexp
}

// Group is the part of the text that a group matched. Start and End count characters, and are -1
// for a group that took no part.
type Group struct {
	Text       string
	Start, End int
}

// Match holds the whole match and then each group.
type Match []Group

// Compile reads a pattern.
func Compile(source string, flags Flags) (*Pattern, error) {
	if len(source) > maxPattern {
		return nil, fmt.Errorf("the regular expression is longer than %d bytes", maxPattern)
	}
	var options regexp2.RegexOptions
	if flags.IgnoreCase {
		options |= regexp2.IgnoreCase
	}
	if flags.MultiLine {
		options |= regexp2.Multiline
	}
	if flags.DotAll {
		options |= regexp2.Singleline
	}
	p := &Pattern{Names: map[string]int{}}
	var err error
	if p.compiled, err = regexp2.Compile(p.translate(source), options); err != nil {
		return nil, err
	}
	p.compiled.MatchTimeout = MatchTimeout
	return p, nil
}

// translate rewrites what Python spells differently from the engine. Named groups become plain
// ones, because the engine would number them after the others.
func (p *Pattern) translate(source string) string {
	var out strings.Builder
	groups, classStart := 0, -1
	for i := 0; i < len(source); {
		rest := source[i:]
		taken, text := 1, rest[:1]
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			taken, text = 2, strings.NewReplacer(`\Z`, `\z`, `\_`, `_`).Replace(rest[:2])
		case classStart >= 0:
			if rest[0] == '[' {
				text = `\[`
			} else if rest[0] == ']' && strings.TrimPrefix(source[classStart:i], "^") != "" {
				classStart = -1
			}
		case rest[0] == '[':
			classStart = i + 1
		case strings.HasPrefix(rest, "(?P<") && strings.Contains(rest, ">"):
			groups++
			taken = strings.IndexByte(rest, '>') + 1
			p.Names[rest[4:taken-1]] = groups
		case strings.HasPrefix(rest, "(?P=") && strings.Contains(rest, ")"):
			taken = strings.IndexByte(rest, ')') + 1
			text = `\k<` + strconv.Itoa(p.Names[rest[4:taken-1]]) + ">"
		case rest[0] == '(' && !strings.HasPrefix(rest, "(?"):
			groups++
		case strings.HasPrefix(rest, "{,"):
			text = "{0"
		}
		out.WriteString(text)
		i += taken
	}
	return out.String()
}

// Find gives the first limit matches in text, or all of them if limit is 0.
func (p *Pattern) Find(text string, limit int) (matches []Match, err error) {
	for range matchAttempts {
		if matches, err = p.findInTime(text, limit); err == nil {
			break
		}
	}
	return matches, err
}

func (p *Pattern) findInTime(text string, limit int) ([]Match, error) {
	var matches []Match
	began := time.Now()
	found, err := p.compiled.FindStringMatch(text)
	for ; found != nil && time.Since(began) < MatchTimeout; found, err = p.compiled.FindNextMatch(found) {
		var match Match
		for _, g := range found.Groups() {
			if len(g.Captures) == 0 {
				match = append(match, Group{Start: -1, End: -1})
			} else {
				match = append(match, Group{g.String(), g.Index, g.Index + g.Length})
			}
		}
		matches = append(matches, match)
		if len(matches) == limit {
			return matches, nil
		}
	}
	if err != nil || found != nil {
		return nil, ErrTooSlow // the engine's own message quotes the text, which may be secret
	}
	return matches, nil
}

// Expand fills the references (\1, \g<name>) and escapes of a replacement from a match.
func (p *Pattern) Expand(replacement string, match Match) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(replacement, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		reference := rest[:min(2, len(rest)-len(strings.TrimLeft(rest, "0123456789")))]
		replacement = rest[len(reference):]
		if named, ok := strings.CutPrefix(rest, "g<"); ok {
			reference, replacement, _ = strings.Cut(named, ">")
		}
		if reference == "" {
			if rest == "" {
				return "", errors.New("the replacement ends in a backslash")
			}
			if i := strings.IndexByte(`abfnrtv\`, rest[0]); i >= 0 {
				out.WriteByte("\a\b\f\n\r\t\v\\"[i])
			} else if letter := rest[0] | 0x20; letter >= 'a' && letter <= 'z' {
				return "", fmt.Errorf(`the replacement has an unknown escape \%c`, rest[0])
			} else {
				out.WriteString(`\` + rest[:1])
			}
			replacement = rest[1:]
			continue
		}
		number, known := p.Names[reference]
		if n, err := strconv.Atoi(reference); err == nil {
			number, known = n, n >= 0 && n < len(match)
		}
		if !known {
			return "", fmt.Errorf("the replacement refers to group %s, which the pattern lacks", reference)
		}
		out.WriteString(match[number].Text)
	}
}
