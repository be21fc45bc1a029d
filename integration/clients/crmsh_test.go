package clients

import (
	"strings"
	"testing"

	"systole/internal/testenv"
)

func TestCrmsh(t *testing.T) {
	testenv.NeedProgram(t, "crm", "crmsh")
	t.Parallel()
	driveCrmsh(t, hostSystem)
}

func driveCrmsh(t *testing.T, system string) {
	l := startOn(t, system, 3)
	// crmsh 5 asks systemd whether Pacemaker runs, and these nodes have no systemd. The package's test shows
	// that the real one gives this answer.
	l.Node("n2").WriteFile("/usr/bin/systemctl", "#!/bin/sh\ntest \"$1\" = is-active\n", 0o755)
	crm := func(command string) string {
		t.Helper()
		output := l.Node("n2").Sh("crm " + command + " 2>&1")
		if strings.Contains(output, "ERROR") {
			t.Fatalf("crm %s:\n%s", command, output)
		}
		return output
	}
	does := func(command, journal string) {
		t.Helper()
		mark := len(l.Journal())
		crm(command)
		caused(t, l, mark, journal)
	}

	l.Node("n2").RunInput(`primitive web ocf:lab:Journal params setting=a op monitor interval=10s timeout=60s
location home web 5: n1
commit
`, "crm", "configure")
	caused(t, l, 0, "start web n1")
	mentions(t, crm("configure show"), "primitive web ocf:lab:Journal", "location home web 5: n1")
	mentions(t, crm("status"), "partition with quorum", "Online: [ n1 n2 n3 ]", "Started n1")

	does("--wait resource move web n3", "stop web n1, start web n3")
	mentions(t, crm("resource locate web"), "resource web is running on: n3")
	does("configure location second web 2: n2", "")
	does("resource clear web", "stop web n3, start web n1")
	does("node standby n1", "stop web n1, start web n2")
	mentions(t, crm("status"), "Node n1: standby")
	does("node online n1", "stop web n2, start web n1")
	crm("cib new trial")
	does("--cib trial resource move web n3", "")
	does("cib commit trial", "stop web n1, start web n3")
	does("resource clear web", "stop web n3, start web n1")
	does("--wait resource stop web", "stop web n1")
	does("configure delete web", "")
}
