package keys

import (
	"strings"
	"testing"
)

func someToken() Token { return New().Issue(Identity{Name: "n1", Role: RoleController}).NewToken('c') }

func TestATokenIsReadAsPeopleCopyIt(t *testing.T) {
	token := someToken()
	text := token.Text()
	for _, copied := range []string{text, strings.ToUpper(text), " " + text + "\r\n", "\ufeff" + text + "\n\n"} {
		if got, err := ParseToken(copied); err != nil || got != token {
			t.Errorf("%q: %v", copied, err)
		}
	}
	for _, damaged := range []string{"", text[4:], text[:len(text)-1], text + "a", text[:20] + "0" + text[21:]} {
		if _, err := ParseToken(damaged); err == nil || damaged != "" && strings.Contains(err.Error(), damaged) {
			t.Errorf("%q: %v", damaged, err)
		}
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(someToken().Text())
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := ParseToken(text); err == nil && !strings.Contains(strings.ToLower(text), token.Text()) {
			t.Errorf("%q is read as %q", text, token.Text())
		}
	})
}
