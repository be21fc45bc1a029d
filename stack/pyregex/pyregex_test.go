package pyregex

import "testing"

func TestPythonSpellings(t *testing.T) {
	for _, c := range []struct{ pattern, text, replacement, want string }{
		{`(?P<first>\w)(\w)(?P=first)`, "xabay", `\2\g<first>\n`, "ba\n"},
		{`[[(](a{,2})\Z`, "(aa", `\1\.`, `aa\.`},
		{`[^]](?!b)(.)`, "]éc", `\g<0>\1`, "écc"},
	} {
		p, err := Compile(c.pattern, Flags{})
		if err != nil {
			t.Fatal(err)
		}
		matches, err := p.Find(c.text, 0)
		if err != nil || len(matches) != 1 {
			t.Fatalf("%s found %v, %v", c.pattern, matches, err)
		}
		if got, err := p.Expand(c.replacement, matches[0]); got != c.want {
			t.Errorf("%s gave %q, %v; want %q", c.pattern, got, err, c.want)
		}
	}
}
