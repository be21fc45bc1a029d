package fencing

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// serve has web run on a node, and stay wherever it is started after that.
func serve(l *lab.Lab, n *lab.Node) {
	l.Create(lab.Journalled("web"), lab.Location("web", n.Name, "100"))
	l.AwaitActive("web", n.Name)
	l.Settle()
}

// says runs a command until it prints the words, and returns its last result.
func says(t *testing.T, n *lab.Node, words string, arguments ...string) (last lab.Result) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("%s: systole %v: %s", n, arguments, last)
		}
	}()
	testenv.Eventually(t, strings.Join(arguments, " ")+" says: "+words, func() bool {
		last = n.Try(append([]string{"systole"}, arguments...)...)
		return strings.Contains(last.Stdout+last.Stderr, words)
	})
	return last
}

func expectFenced(t *testing.T, l *lab.Lab, want ...string) {
	t.Helper()
	if got := slices.Compact(l.Journal().Only("off").Nodes()); !slices.Equal(got, want) {
		t.Errorf("%v went down, want %v", got, want)
	}
}

// installAgent gives each node a fence agent that is fence_lab with some of its text replaced.
func installAgent(l *lab.Lab, name string, replacements ...string) {
	script := strings.NewReplacer(replacements...).Replace(l.Nodes[0].Run("cat", "/usr/sbin/fence_lab"))
	for _, n := range l.Controllers {
		n.WriteFile("/usr/sbin/"+name, script+"\n", 0o755)
	}
}

// startBare starts a cluster that has no fence device.
func startBare(l *lab.Lab) {
	for _, n := range l.Controllers {
		n.StartAgent()
	}
	l.AwaitOnline(l.Controllers...)
}

// shared returns the words in a file of the lab's shared folder.
func shared(l *lab.Lab, name string) []string {
	content, _ := os.ReadFile(filepath.Join(l.Folder, name))
	return strings.Fields(string(content))
}

func other(l *lab.Lab, n *lab.Node) *lab.Node {
	return l.Controllers[(slices.Index(l.Controllers, n)+1)%len(l.Controllers)]
}
