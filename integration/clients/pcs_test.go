package clients

import (
	"slices"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// mentions fails the test unless the output holds each of the texts.
func mentions(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Fatalf("%q is missing from:\n%s", text, output)
		}
	}
}

// caused settles the cluster, and compares what has happened since the mark.
func caused(t *testing.T, l *lab.Lab, mark int, want string) {
	t.Helper()
	l.Settle()
	if got := l.Journal()[mark:].String(); got != want {
		t.Fatalf("the journal has %q, want %q", got, want)
	}
}

func TestPcs(t *testing.T) {
	testenv.NeedProgram(t, "pcs", "pcs")
	t.Parallel()
	drivePcs(t, hostSystem)
}

func drivePcs(t *testing.T, system string) {
	l := startOn(t, system, 3)
	n1 := l.Node("n1")
	pcs := func(command string) string {
		t.Helper()
		return n1.Sh("pcs " + command + " 2>&1")
	}
	does := func(command, journal string) {
		t.Helper()
		mark := len(l.Journal())
		pcs(command)
		caused(t, l, mark, journal)
	}

	pcs("resource create web ocf:lab:Journal setting=a op monitor interval=1s meta resource-stickiness=10 --disabled")
	does("constraint location web prefers n1=5", "")
	does("resource enable web --wait", "start web n1")
	mentions(t, pcs("status"), "Cluster name: lab", "partition with quorum", "Online: [ n1 n2 n3 ]",
		"web\t(ocf:lab:Journal):\t Started n1")

	does("resource update web setting=b", "stop web n1, start web n1")
	does("resource update web tuning=fast", "reload web n1")
	does("resource move web n2", "stop web n1, start web n2")
	does("resource ban web n2", "stop web n2, start web n1")
	mentions(t, pcs("constraint config --full"), "cli-ban-web-on-n2")
	does("resource clear web", "")
	if constraints := pcs("constraint config --full"); strings.Contains(constraints, "cli-") {
		t.Fatalf("left after move and clear:\n%s", constraints)
	}

	mark := len(l.Journal())
	n1.Crash("web")
	testenv.Eventually(t, "web is recovered", func() bool { return len(l.Journal()) >= mark+3 })
	caused(t, l, mark, "died web n1, stop web n1, start web n1")
	// Pacemaker 3 gives the result a capital letter.
	mentions(t, strings.ToLower(pcs("status --full")), "failed resource actions:", "web_monitor_1000 on n1 'not running' (7)",
		"fail-count=1")
	mentions(t, pcs("resource failcount show web"), "n1: 1")
	does("resource cleanup web", "")
	mentions(t, pcs("resource failcount show web"), "No failcounts")

	mentions(t, pcs("resource disable web --wait"), "'web' is not running on any node")
	if len(l.Active("web")) > 0 {
		t.Fatal("disable --wait returned before the stop")
	}

	// Replacing the configuration starts what is new, and leaves the rest alone.
	does("resource enable web", "start web n1")
	pcs("cluster cib /tmp/cib.xml")
	pcs("-f /tmp/cib.xml resource create db ocf:lab:Journal")
	pcs("-f /tmp/cib.xml constraint location db prefers n2")
	does("cluster cib-push /tmp/cib.xml", "start db n2")

	pcs("node standby n2 --wait")
	mentions(t, pcs("status nodes"), "Standby: n2")
	if slices.Contains(l.Active("db"), "n2") {
		t.Fatal("db is still on the node in standby")
	}
	pcs("node unstandby n2")
	l.AwaitActive("db", "n2")

	mentions(t, pcs("stonith fence n2"), "Node: n2 fenced")
	l.AwaitOwner("db", l.Node("n2"))
	mentions(t, pcs("stonith history"), "reboot of n2 successful")
	if fenced := l.Fenced(); !slices.Equal(fenced, []string{"n2"}) {
		t.Fatalf("fenced: %v", fenced)
	}
}
