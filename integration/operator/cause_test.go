package operator

import (
	"regexp"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// suggested runs the first command that a status suggests in these words, and returns what it prints.
func suggested(t *testing.T, node *lab.Node, beginning string) string {
	t.Helper()
	status := node.Systole("status")
	command := regexp.MustCompile(regexp.QuoteMeta(beginning) + `[^;\n]*`).FindString(status)
	if command == "" {
		t.Fatalf("status suggests no %q:\n%s", beginning, status)
	}
	return node.Sh(command)
}

func mentions(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %q in:\n%s", pattern, text)
		}
	}
}

func lacks(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if found := regexp.MustCompile(".*" + pattern + ".*").FindString(text); found != "" {
			t.Errorf("%q is in: %s", pattern, found)
		}
	}
}

func nobodyIsFenced(t *testing.T, l *lab.Lab) {
	t.Helper()
	if fenced := l.Fenced(); len(fenced) > 0 {
		t.Errorf("%v was fenced", fenced)
	}
}

func TestAPortThatIsTakenIsNamedEverywhere(t *testing.T) {
	t.Parallel()
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/nginx", "resource-agents")
	testenv.NeedProgram(t, "nginx", "nginx-light")
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	n2.Sh(`mkdir -p /var/log/nginx /var/lib/nginx
		echo 'pid /run/other.pid; events {} http { server { listen 80; } }' >/etc/other.conf; nginx -c /etc/other.conf 2>/dev/null`)
	n1.Sh("systole resource create web nginx --disabled; systole constraint location web avoids n1 n3; systole resource enable web")

	const cause = "Address already in use"
	says(t, n1, "systole status", 0, "The start of web failed on n2 .*"+cause)
	mentions(t, suggested(t, n1, "systole logs"), `n2 +start of web took .*: failed`, `\| .*ERROR: .*`+cause)
	mentions(t, n1.Systole("explain", "web"), cause, "systole logs web --node n2")
	mentions(t, n1.Systole("events", "web"), cause+".*systole logs web --node n2")
	mentions(t, n1.Sh("systole report /tmp/r.tar.gz >/dev/null; tar -xzOf /tmp/r.tar.gz systole-report/nodes/n2/log.txt"), cause)

	// The agent's own trace still goes where Pacemaker's users look for it.
	n1.Systole("resource", "update", "web", "op", "start", "trace_ra=1")
	n1.Systole("resource", "cleanup", "web")
	says(t, n2, "cat /var/lib/heartbeat/trace_ra/nginx/web.start.*", 0, "start_nginx")

	// The log outlives its node's power.
	n2.Reboot()
	l.AwaitOnline(n2)
	says(t, n1, "systole logs web --node n2 --action start", 0, cause)
}

func TestAgentsAreTracedAndRunByHandWithoutRunningTwice(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	l.Hook("db", `echo "$action with $OCF_RESKEY_password"`)
	n1.Sh(`systole resource create db ocf:lab:Journal "password=it's-a-secret" op monitor interval=1s --force --wait
		systole resource move db n1`)
	before := len(l.Journal())

	output := n2.Systole("resource", "debug", "db", "monitor")
	mentions(t, output, `monitor with \*{6}`, `\+ role=stopped`, `monitor of db on n1 took .*: ok`)
	says(t, n1, "systole resource debug db monitor --node n2", 10, "not running")
	says(t, n1, "systole resource debug db start --node n2", 3, "active on n1, so it would run twice")
	mentions(t, n1.Sh("crm_resource --force-check -r db -VV 2>&1"), `\+ role=stopped`)

	n2.Spawn("follower", "systole", "logs", "db", "--follow")
	n1.Systole("resource", "trace", "db", "--wait")
	says(t, n2, "systole logs db --action monitor", 0, `(?s)\+ role=stopped.*\+ role=stopped`)
	n1.Systole("resource", "trace", "db", "stop", "--wait")
	if events := l.Journal()[before:]; len(events) > 0 {
		t.Errorf("looking has caused: %s", events)
	}
	n1.Systole("resource", "disable", "db", "--wait")
	mentions(t, n2.Systole("logs", "db", "--action", "stop", "--last", "1"), `\+ sink stopped`)
	says(t, n2, "grep -c 'n1  stop of db' /mnt/n2/follower.log", 0, "^1\n")
	n1.Systole("resource", "untrace", "db", "--wait")

	// The cluster finds what was started by hand, and stops it, since it is disabled.
	before = len(l.Journal())
	output += n1.Systole("resource", "debug", "db", "start", "--node", "n3")
	l.Settle()
	if events := l.Journal()[before:].String(); events != "start db n3, stop db n3" {
		t.Errorf("a start by hand led to: %s", events)
	}

	// While a start by hand runs, neither the cluster nor a second admin starts the resource.
	l.Hook("db", `[ $action != start ] || { touch /mnt/starting; until [ -e /mnt/go ]; do sleep 0.05; done; }`)
	before = len(l.Journal())
	first := n1.Spawn("debug", "systole", "resource", "debug", "db", "start", "--node", "n2")
	says(t, n1, "test -e /mnt/starting", 0, "")
	says(t, n2, "systole resource debug db start --node n3", 3, "being debugged already")
	n2.Sh("systole resource enable db; systole status --wait; touch /mnt/go")
	if code := first.Wait(); code != 0 {
		t.Errorf("the first command ended with %d", code)
	}
	l.Settle()
	if events := l.Journal()[before:].String(); events != "start db n2" {
		t.Errorf("a start by hand of an enabled resource led to: %s", events)
	}
	says(t, n1, "systole status --check", 0, "db .* started +n2")
	output += n1.Sh("systole logs --last 0; systole report /tmp/r.tar.gz; tar -xzOf /tmp/r.tar.gz; cat /var/lib/systole/log/*")
	lacks(t, output, "a-secret")
}

func TestAStopThatHangsIsForeseenAndItsFencingCanBeCalledOff(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n3 := l.Node("n1"), l.Node("n3")
	n1.Sh("systole resource create db ocf:lab:Journal op stop timeout=6s --wait; systole resource move db n3")
	l.Hook("db", `[ $action != stop ] || { echo "waiting for a checkpoint"; sleep 1000; }`)
	n1.Systole("resource", "disable", "db")
	says(t, n1, "systole status", 0,
		`The stop of db on n3 has run for \ds, and times out after 6s. Then n3 is fenced.\n.*resource update db op stop on-fail=block`)
	suggested(t, n1, "systole resource update")
	says(t, n1, "systole status", 0, "The stop of db failed on n3 .*timed out")
	l.Settle()
	nobodyIsFenced(t, l)
	mentions(t, suggested(t, n1, "systole logs"), "stop of db took .*timed out", "waiting for a checkpoint")

	n1.Systole("resource", "update", "db", "op", "stop", "on-fail=fence")
	n3.AwaitOff()
	l.Hook("db", "")
	says(t, n1, "systole events", 0, "(?s)stop of db on n3 failed.*n3 is fenced")
	n3.Reboot()
	says(t, n1, "systole logs db --node n3", 0, "waiting for a checkpoint")
}

func TestAMoveAndAnOfflineNodeAreExplained(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1 := l.Node("n1")
	l.Hook("web", `[ $action-$node != start-n1 ] || exit 1`)
	n1.Sh(`systole resource create web ocf:lab:Journal --disabled; systole constraint location web prefers n1=1
		systole resource enable web --wait || true`)
	l.AwaitOwner("web", n1)
	refusal := n1.Try("systole", "resource", "move", "web", "n1")
	mentions(t, refusal.Stderr, "systole resource cleanup web --node n1")
	lacks(t, refusal.Stderr, "more stickiness")

	target := map[string]string{"n2": "n3", "n3": "n2"}[l.Active("web")[0]]
	n1.Systole("resource", "move", "web", target, "--reason", "the fan is loud")
	events := n1.Systole("events", "web", "--last", "2")
	mentions(t, events, "stop of web .*root on n1: move web to "+target+"; reason: the fan is loud",
		"start of web on "+target+" .*move web")
	lacks(t, events, "may not run")

	l.Hook("web", "")
	n1.Systole("resource", "cleanup", "web", "--wait")
	says(t, n1, "systole status --check", 0, "healthy")
	l.Node("n3").StopAgent()
	says(t, n1, "systole status --check", 11, "Offline: n3")
	says(t, n1, "systole logs --last 1", 0, "the log of n3 is missing")
}

func TestMissingToolsAreNamedWithTheirPackage(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, NoLinks: true})
	l.StartCluster()
	n1 := l.Node("n1")
	n1.Systole("resource", "create", "db", "ocf:lab:Journal", "promotable", "--disabled")
	says(t, n1, "systole doctor", 10, "n2 lacks crm_attribute .*ocf:lab:Journal.*\n.*systole-pacemaker-tools")
	l.Hook("db", `[ $action != stop ] || { rm -f $file; note stop; exit 0; }`)
	n1.Systole("resource", "enable", "db-clone")
	says(t, n1, "systole status", 0, "The start of db failed .*crm_attribute.*\n.*systole-pacemaker-tools")
}

func TestAWrongNameOrAddressIsRefusedOrNamed(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, NoSetup: true, NoLinks: true})
	n1 := l.Node("n1")
	says(t, n1, "systole cluster setup shop node1=192.0.2.1 node2=192.0.2.2", 3, "its host name is n1, not node1")
	says(t, n1, "systole cluster setup shop n1=192.0.2.11 n2=192.0.2.2", 3,
		"address 192.0.2.11, but this machine has only 192.0.2.1")
	says(t, n1, "systole cluster init shop --address 192.0.2.11", 3, "this machine has only 192.0.2.1")
	n1.Run("test", "!", "-e", "/etc/systole/cluster.key")

	// Settings for other machines may be written here, but no agent runs on them.
	says(t, n1, "systole cluster setup shop n2=192.0.2.2 n3=192.0.2.3", 0, "warning: .*no agent can run here")
	says(t, n1, "systole agent", 78, "this host is named n1")
	says(t, n1, "systole status", 6, "this host is named n1, but the controllers of shop are n2, n3")

	n1.Sh("systole cluster leave --force; systole cluster setup shop n1=192.0.2.11 n2=192.0.2.2 --force")
	n1.StartAgent()
	says(t, n1, "systole status", 1, "n1 is given the address 192.0.2.11, but this machine has only 192.0.2.1")
}

const hiding = `heat_template_version: wallaby
parameters:
  pin: {type: string, hidden: true, default: "1"}
  phrase: {type: string, hidden: true, default: open-sesame}
resources:
  fence-n1:
    type: Systole::Primitive
    properties: {agent: "ocf:lab:Journal", params: {tuning: {get_param: pin}, setting: {get_param: phrase}}}
`

func TestHiddenParametersAreBlankedAndGarbleNoName(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n1 := l.Node("n1")
	l.Hook("fence-n1", `[ $action != start ] || { echo "trying $OCF_RESKEY_setting"; echo ocf-exit-reason:no way in >&2; exit 1; }`)
	applied := n1.TryInput(hiding, "sh", "-c", "cat >/tmp/t.yaml; systole stack apply vault --template /tmp/t.yaml")
	mentions(t, applied.Stderr, "fence-n1 is stopped", "no way in")

	n1.Systole("property", "set", "web-listen=5480")
	viewer := regexp.MustCompile(`systole1_\S+`).FindString(n1.Systole("token", "create", "vera", "--role", "viewer"))
	for _, command := range []string{"systole logs", "SYSTOLE_TOKEN=" + viewer + " systole --cluster n1 logs"} {
		says(t, n1, command, 0, `trying \*{6}`)
	}
	debugged := n1.Try("systole", "resource", "debug", "fence-n1", "start")
	mentions(t, debugged.Stdout, `trying \*{6}`)
	lacks(t, debugged.String()+n1.Sh("systole report /tmp/r.tar.gz; tar -xzOf /tmp/r.tar.gz"), "sesame")
}

func TestTheAuditTrailSaysWhoDidIt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	n2.Sh(`export SUDO_USER=alice
		systole resource create web ocf:lab:Journal password=hunter22 --force --reason "ticket 4711" --wait
		systole ticket grant site-a
		SYSTOLE_REASON="by the book" crm_resource --refresh -r web
		systole attribute set mood=hunter22 --transient
		systole fence node n3 --yes --reason "it smokes"
		systole fence history cleanup`)
	n1.Sh(`for i in $(seq 110); do OCF_RESOURCE_INSTANCE=db crm_attribute -N n1 -n position -v $i; done
		OCF_RESOURCE_INSTANCE=db attrd_updater -n score -U 5`)

	const alice = `alice \(as root\) +n2 +`
	says(t, n1, "systole audit", 0, alice+"systole +set the transient attribute mood")
	trail := n1.Systole("audit")
	mentions(t, trail, alice+"systole +resource create web .*reason: ticket 4711", alice+"systole +grant the ticket site-a",
		alice+"crm_resource +refresh web; reason: by the book", alice+"systole +fence n3; reason: "+
			"it smokes", "clear the fencing history")
	lacks(t, trail, "hunter22", "position")
	routine := n1.Systole("audit", "--routine", "--last", "0")
	mentions(t, routine, "the agent of db +n1 +crm_attribute +set attribute position")
	lacks(t, routine, "score")

	mentions(t, n1.Systole("config", "history"), `alice \(as root\).*resource create web`)
	mentions(t, n1.Systole("events", "--last", "0"), "alice .*: grant the ticket site-a", "alice .*: clear the fencing history",
		"start of web .*alice .*resource create web.*ticket 4711")
	mentions(t, n1.Log("agent")+n2.Log("agent")+l.Node("n3").Log("agent"), `msg=audit who="alice \(as root\)" .*ticket 4711`)

	// A user who is not root cannot put another's name on a change.
	n1.Sh(`getent group haclient >/dev/null || groupadd haclient; useradd -M -G haclient bob
		runuser -u bob -- env SUDO_USER=alice OCF_RESOURCE_INSTANCE=db /usr/sbin/systole node standby n2`)
	if last := n1.Systole("audit", "--last", "1"); !strings.Contains(last, " bob ") || strings.Contains(last, "alice") {
		t.Errorf("bob's change is recorded as:\n%s", last)
	}
}
