package pyregex

import (
	"os/exec"
	"strings"
	"testing"
)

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

func TestAPauseOfTheProcessFailsNoMatch(t *testing.T) {
	p, err := Compile(`(?:\w,?)+`, Flags{})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() {
		ended <- exec.Command("sh", "-c", "sleep 0.1; kill -STOP $PPID; sleep 0.6; kill -CONT $PPID").Run()
	}()
	for text := strings.Repeat("a,", 1000); len(ended) == 0; {
		if matches, err := p.Find(text, 0); err != nil || len(matches) != 1 {
			t.Errorf("found %d matches: %v", len(matches), err)
			break
		}
	}
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}
