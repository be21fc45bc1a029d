package operator

import (
	"os"
	"regexp"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// installBoards lets Debian's own fence_ipmilan work the lab's power switches.
func installBoards(t *testing.T, l *lab.Lab) {
	t.Helper()
	tool, err := os.ReadFile("testdata/ipmitool")
	testenv.Must(t, err)
	for _, node := range l.Controllers {
		node.WriteFile("/usr/bin/ipmitool", string(tool), 0o755)
	}
}

// says runs a command line until it ends with the exit code and prints what matches the pattern.
func says(t *testing.T, node *lab.Node, line string, code int, pattern string) {
	t.Helper()
	var last lab.Result
	defer func() { t.Logf("%s$ %s\n%s%s", node, line, last.Stdout, last.Stderr) }()
	want := regexp.MustCompile(pattern)
	testenv.Eventually(t, line+" says "+pattern, func() bool {
		last = node.Try("sh", "-c", line)
		return last.Code == code && want.MatchString(last.Stdout+last.Stderr)
	})
}

func TestAWrongFencePasswordIsNamedBeforeAndDuringAnIncident(t *testing.T) {
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	l := lab.Start(t, 3)
	installBoards(t, l)
	n1, n3 := l.Node("n1"), l.Node("n3")
	n1.Sh(`systole resource create web ocf:lab:Journal --wait
		systole resource move web n3
		echo 'wrong horse' |
			systole fence create ipmi3 fence_ipmilan ip=192.0.2.103 username=admin lanplus=1 pcmk_host_list=n3 --secret password
		systole fence level add 1 n3 ipmi3 --wait`)
	const cause = "Unable to obtain correct plug status" // all that this agent says of a refused login
	says(t, n1, "systole status", 0, "The start of ipmi3 failed on .*"+cause+".*\n.*password")
	says(t, n1, "systole fence check", 10, "n3 +ipmi3 +n1, n2 +failed: .*"+cause+"(?s).*password")

	n3.PowerOff()
	says(t, n1, "systole status", 0, "(?s)Fencing n3 failed [^\n]*"+cause+".*systole fence confirm n3")
	says(t, n1, "systole explain web", 0, "Fencing n3 failed .*"+cause)
	n1.Sh("echo 'correct horse' | systole fence update ipmi3 --secret password")
	l.AwaitOwner("web", n3)
	report := n1.Sh("systole report /tmp/r.tar.gz >/dev/null; tar -xzOf /tmp/r.tar.gz") + n1.Log("agent")
	if regexp.MustCompile("(wrong|correct) horse").MatchString(report) {
		t.Error("a password is in the report or in the log")
	}
}

func TestTheFirstCommandNamesTheCause(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/IPaddr2", "resource-agents")
	l := lab.Start(t, 3)
	n1 := l.Node("n1")

	// A typo is refused: this agent would fail its stop, and its node would be fenced.
	says(t, n1, "systole resource create ip IPaddr2 ipp="+lab.ServiceAddress, 3, `no parameter "ipp"; did you mean ip`)
	says(t, n1, "systole resource create ip IPaddr2 ip=192.0.2.2500 --agent-validation", 3, "IPaddr2 refuses it")
	says(t, n1, "systole resource status", 0, `^power .*\n$`)

	// An agent is missing on the nodes that the resource would fail over to.
	for _, node := range l.Controllers[1:] {
		node.Run("rm", "/usr/lib/ocf/resource.d/heartbeat/IPaddr2")
	}
	says(t, n1, "systole resource create ip IPaddr2 --wait ip="+lab.ServiceAddress, 0, "ip runs on n1")
	says(t, n1, "systole doctor", 10, "ocf:heartbeat:IPaddr2 is not installed on n2, n3")
	n1.Systole("node", "standby", "--wait")
	says(t, n1, "systole status", 0, "(?s)IPaddr2 is not installed.*ip has no node to run on")
	n1.Systole("node", "unstandby")

	// A start fails everywhere.
	l.Hook("db", `[ $action != start ] || { echo "ocf-exit-reason:the data folder is missing" >&2; exit 1; }`)
	says(t, n1, "systole resource create db ocf:lab:Journal --wait", 10,
		"The start of db failed on n1, n2, n3 .*the data folder is missing")
	n1.Sh("systole resource create app ocf:lab:Journal --disabled; systole constraint order db then app; " +
		"systole resource enable app")
	says(t, n1, "systole explain app", 0, "(?s)app cannot start.*db has no node.*the data folder is missing")
	l.Hook("db", "")
	says(t, n1, "systole resource cleanup db --wait", 0, "db runs on")

	// Two constraints cannot both hold.
	n1.Sh("systole constraint colocation add app with db; systole constraint location db avoids n1 n2")
	says(t, n1, "systole constraint location app avoids n3 --wait", 0, "warning: app has no node to run on .*location-app-n3")
	says(t, n1, "systole status", 0, "app has no node to run on .*colocation with db.*location-app-n3")

	// A rule keeps every replica from being promoted.
	n1.Sh(`systole resource create sql ocf:lab:Journal score=5 promotable --disabled
		systole constraint location sql-clone rule id=only-with-ssd role=Promoted score=-INFINITY not_defined ssd
		systole resource enable sql-clone`)
	says(t, n1, "systole status", 0, "sql:. is not promoted on n.: .*only-with-ssd")
	n1.Systole("attribute", "set", "ssd=1", "--node", "n2")
	says(t, n1, "systole status", 0, "sql-clone .* promoted on n2")
	n1.Systole("attribute", "set", "ssd=1", "--node", "n3", "--wait")
	says(t, n1, "systole resource move sql-clone n3", 0, "sql-clone is on n3")

	if fenced := l.Fenced(); len(fenced) > 0 {
		t.Errorf("%v was fenced", fenced)
	}

	// A node is cut off from the majority.
	l.Hook("power", `[ $action != reboot ] || exit 1`)
	l.Partition(l.Controllers[:1], l.Controllers[1:])
	says(t, n1, "systole status", 0, "(?s)n1 has no quorum.*Not heard from: n2, n3.*db +ocf:lab:Journal +unknown")
}
