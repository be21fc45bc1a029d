package admin

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"systole/ops/view"
)

func TestEveryCommandHasASummaryAndExamplesThatParse(t *testing.T) {
	newRoot := func() *app { return &app{stdout: io.Discard, stderr: io.Discard} }
	for _, cmd := range family(newRoot().root()) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "systole ") {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", " ")) {
			words := strings.Fields(line)
			if len(words) == 0 || words[0] != "systole" || strings.ContainsAny(line, `'"`) {
				continue
			}
			if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word[:1], "#|<>&") }); end >= 0 {
				words = words[:end]
			}
			found, rest, err := newRoot().root().Find(hideNegatives(words[1:]))
			if err == nil {
				err = found.ParseFlags(rest)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("the example %q: %v", strings.TrimSpace(line), err)
			}
		}
	}
}

func printed(colour bool, columns int, print func(*printer)) string {
	var out bytes.Buffer
	p := newPrinter(&out)
	p.colour, p.columns = colour, columns
	print(p)
	_ = p.flush()
	return out.String()
}

func TestOtherPeoplesTextCannotSteerTheTerminal(t *testing.T) {
	print := func(p *printer) { p.line("%s", p.bad("\x1b[2Jgone\r\u009b")) }
	if got, want := printed(false, 0, print), `\x1b[2Jgone\r\u009b`+"\n"; got != want {
		t.Errorf("in a pipe: %q, want %q", got, want)
	}
	if got, want := printed(true, 80, print), "\x1b[1;31m"+`\x1b[2Jgone\r\u009b`+"\x1b[0m\n"; got != want {
		t.Errorf("on a terminal: %q, want %q", got, want)
	}
}

func TestStatusOfALargeClusterFitsAScreenAndKeepsWhatIsWrong(t *testing.T) {
	o := view.Overview{Cluster: "big", Quorate: true, Elected: "n0"}
	for i := range 200 {
		node := fmt.Sprint("n", i)
		o.Nodes = append(o.Nodes, view.Node{Name: node, Kind: "remote", State: view.Online})
		o.Resources = append(o.Resources,
			view.Resource{ID: fmt.Sprint("vm", i), Kind: "primitive", State: view.Started, Instances: []view.Instance{{Host: node}}})
	}
	o.Nodes[150].State, o.Resources[170].State = view.Unclean, view.Failed
	for range 30 {
		o.Problems = append(o.Problems,
			view.Problem{Severity: view.Error, Text: strings.Repeat("a long story ", 12), Next: "systole explain vm170"})
	}
	screen := printed(false, 80, func(p *printer) { p.status(o, 22) })
	if lines := strings.Count(screen, "\n"); lines > 22 {
		t.Errorf("%d lines:\n%s", lines, screen)
	}
	for _, want := range []string{"30 problems", "unclean  n150", "vm170", "status --full"} {
		if !strings.Contains(screen, want) {
			t.Errorf("no %q in:\n%s", want, screen)
		}
	}
	if whole := printed(false, 0, func(p *printer) { p.status(o, 0) }); !strings.Contains(whole, "vm199") {
		t.Error("a pipe does not get every resource")
	}
}
