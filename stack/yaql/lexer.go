package yaql

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"systole/stack/value"
)

// A symbol is an operator or a bracket as it is written, or one of the classes below.
type symbol string

const (
	endOfText    symbol = "the end of the expression"
	literalToken symbol = "a value"
	keywordToken symbol = "a word"
	callToken    symbol = "a call" // a word with its opening bracket
	dollarToken  symbol = "a variable"
)

type token struct {
	symbol  symbol
	name    string
	literal value.Value
	offset  int
}

type lexer struct {
	source string
	offset int
}

func syntaxError(offset int, format string, args ...any) *Error {
	return &Error{offset, "syntax error: " + fmt.Sprintf(format, args...)}
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
func isDigit(r rune) bool    { return r >= '0' && r <= '9' }

func (l *lexer) take(accept func(rune) bool) string {
	rest := l.source[l.offset:]
	text := rest[:len(rest)-len(strings.TrimLeftFunc(rest, accept))]
	l.offset += len(text)
	return text
}

func (l *lexer) skip(prefix string) bool {
	found := strings.HasPrefix(l.source[l.offset:], prefix)
	if found {
		l.offset += len(prefix)
	}
	return found
}

func (l *lexer) next() token {
	l.take(unicode.IsSpace)
	t := token{symbol: literalToken, offset: l.offset}
	first, size := utf8.DecodeRuneInString(l.source[l.offset:])
	switch {
	case size == 0:
		t.symbol = endOfText
	case l.skip("$"):
		t.symbol, t.name = dollarToken, l.take(isWordRune)
	case isDigit(first):
		t.literal = l.number()
	case isWordRune(first):
		l.word(&t)
	case first == '\'' || first == '"' || first == '`':
		t.literal = l.quoted(byte(first))
	default:
		for _, text := range [...]string{"?.", "->", "=>", "=~", "!~", "!=", ">=", "<="} {
			if l.skip(text) {
				return token{symbol: symbol(text), offset: t.offset}
			}
		}
		if !strings.ContainsRune(".,+-*/<>=()[]{}", first) {
			panic(syntaxError(t.offset, "unexpected %q", first))
		}
		t.symbol = symbol(first)
		l.offset++
	}
	return t
}

func (l *lexer) number() value.Value {
	start := l.offset
	l.take(isDigit)
	if rest := l.source[l.offset:]; len(rest) > 1 && rest[0] == '.' && isDigit(rune(rest[1])) {
		l.offset++
		l.take(isDigit)
	}
	n, _ := value.ToNumber(value.String(l.source[start:l.offset]))
	if l.take(isWordRune) != "" {
		panic(syntaxError(start, "a number runs into a word"))
	}
	return n
}

func (l *lexer) word(t *token) {
	t.name = l.take(isWordRune)
	switch t.name {
	case "true", "false":
		t.literal = value.Bool(t.name == "true")
	case "null":
	case "and", "or", "not", "in", "mod":
		t.symbol = symbol(t.name)
	default:
		if strings.HasPrefix(t.name, "__") {
			panic(syntaxError(t.offset, "a word cannot begin with two underscores"))
		}
		t.symbol, t.literal = keywordToken, value.String(t.name)
		if l.skip("(") {
			t.symbol = callToken
		}
	}
}

// quoted reads a string. A backslash that begins no escape stays, so that patterns need no
// doubling; between backquotes only a backquote can be escaped.
func (l *lexer) quoted(mark byte) value.Value {
	var out strings.Builder
	for rest := l.source[l.offset+1:]; rest != ""; {
		switch {
		case rest[0] == mark:
			l.offset = len(l.source) - len(rest) + 1
			return value.String(out.String())
		case rest[0] != '\\' || len(rest) == 1:
			out.WriteByte(rest[0])
			rest = rest[1:]
		default:
			var text string
			text, rest = unescape(rest, mark)
			out.WriteString(text)
		}
	}
	panic(syntaxError(l.offset, "the string has no end"))
}

func unescape(escape string, mark byte) (text, rest string) {
	switch c := escape[1]; {
	case c == mark || mark != '`' && (c == '"' || c == '\''):
		return string(c), escape[2:]
	case mark == '`':
		return escape[:2], escape[2:]
	case c >= '0' && c <= '7':
		end := min(4, len(escape)-len(strings.TrimLeft(escape[1:], "01234567")))
		code, _ := strconv.ParseInt(escape[1:end], 8, 32)
		return string(rune(code)), escape[end:]
	}
	if r, _, rest, err := strconv.UnquoteChar(escape, mark); err == nil {
		return string(r), rest
	}
	return escape[:2], escape[2:]
}
