package stack

import (
	"testing"

	"pgregory.net/rapid"

	"systole/stack/value"
)

func TestAPlainNameIsOneThatTheParserReadsAsItself(t *testing.T) {
	check := func(t rapid.TB, text string) {
		if parsed := parseBare(text); isPlainName(text) && parsed != value.Value(value.String(text)) {
			t.Fatalf("%q is read as %#v", text, parsed)
		}
	}
	for _, text := range []string{"", "Y", "No", "ON", "off", "True", "false", "NULL", "inf", "NaN", "e1", "x1F", "a-", "a--b"} {
		check(t, text)
	}
	rapid.Check(t, func(t *rapid.T) { check(t, rapid.StringMatching(`[a-fnoxyE0-9_.:#, -]{1,6}`).Draw(t, "text")) })
}
