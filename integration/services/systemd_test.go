package services

import (
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

func addUnit(n *lab.Node, name string, service ...string) {
	n.WriteFile("/etc/systemd/system/"+name, "[Service]\n"+strings.Join(service, "\n")+"\n", 0o644)
	n.Run("systemctl", "daemon-reload")
}

func property(n *lab.Node, unit, name string) string {
	return strings.TrimSpace(n.Run("systemctl", "show", "--value", "--property="+name, unit))
}

// gate is a unit's command that notes that it has begun, and waits for the test.
func gate(name string) string {
	return "/bin/sh -c 'touch /run/" + name + ".begun; until [ -e /run/" + name + ".go ]; do sleep 0.05; done'"
}

func TestAKilledUnitIsNoticedBySignalAndRestartedByTheClusterAlone(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	addUnit(n, "echo@.service", "ExecStart=/bin/sleep infinity", "Restart=always", "StartLimitBurst=2")
	addUnit(n, "skipped.service", "ExecStart=/bin/sleep infinity", "[Unit]", "ConditionPathExists=/absent")
	l.Create(primitive("echo", "service:echo@one", []string{rarely}))
	for failures := range 4 {
		testenv.Eventually(t, "the unit is restarted", func() bool {
			state := inspect(l)
			counted := failures == 0 || len(state.FailCounts) == 1 && int(state.FailCounts[0].Count) == failures
			return counted && state.Resource("echo").Role == cib.RoleStarted && !state.Resource("echo").Failed
		})
		l.Settle()
		if restart := property(n, "echo@one", "Restart"); restart != "no" {
			t.Fatalf("systemd would restart it: %s", restart)
		}
		if property(n, "echo@one", "NeedDaemonReload") != "no" {
			t.Error("systemctl would ask for a reload")
		}
		if failures < 3 {
			n.Run("systemctl", "kill", "--signal=KILL", "echo@one")
		}
	}
	n.Systole("resource", "disable", "echo", "--wait")
	if state := property(n, "echo@one", "ActiveState"); state != "inactive" {
		t.Errorf("after the stop it is %s", state)
	}
	testenv.Eventually(t, "the unit is given back", func() bool { return property(n, "echo@one", "Restart") == "always" })

	l.Create(primitive("skipped", "systemd:skipped", nil), primitive("absent", "systemd:absent", nil))
	if reason := awaitFailure(t, l, "skipped", cib.TaskStart).Reason; !strings.Contains(reason, "Condition") {
		t.Errorf("a unit whose condition fails: %s", reason)
	}
	if l.Settle(); inspect(l).Resource("absent").Role != cib.RoleStopped || len(l.Fenced()) > 0 {
		t.Error("a unit that does not exist did harm")
	}
}

func TestNothingFollowsAUnitUntilItsJobHasEnded(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	// The job is first queued behind another unit's, and then slow itself.
	addUnit(n, "first.service", "Type=oneshot", "ExecStart="+gate("first"))
	addUnit(n, "slow.service", "ExecStartPre="+gate("slow"), "ExecStart=/bin/sleep infinity",
		"[Unit]", "Wants=first.service", "After=first.service")
	l.Create(lab.Wrap("group", "both",
		primitive("slow", "systemd:slow", []string{`name="start" interval="0" timeout="100s"`})+lab.Journalled("after")))
	for _, stage := range []string{"first", "slow"} {
		awaitCommand(t, n, "test -e /run/"+stage+".begun")
		if time.Sleep(5 * time.Second); len(l.Active("after")) > 0 {
			t.Fatalf("the next resource started while the job was waiting in %s", stage)
		}
		n.Run("touch", "/run/"+stage+".go")
	}
	l.AwaitActive("after", "n1")
	expectNoFailures(t, l)
}

func TestSystemdReexecutesDuringStartMonitorAndStop(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	addUnit(n, "busy.service", "ExecStartPre="+gate("start"), "ExecStart=/bin/sleep infinity", "ExecStop="+gate("stop"))
	addUnit(n, "quiet.service", "ExecStart=/bin/sleep infinity")
	during := func(stage string) {
		awaitCommand(t, n, "test -e /run/"+stage+".begun")
		n.Sh("systemctl daemon-reexec; touch /run/" + stage + ".go; systemctl daemon-reexec")
	}
	l.Create(lab.Primitive("busy", "systemd:busy", "20ms"), primitive("quiet", "systemd:quiet", []string{rarely}))
	during("start")
	await(t, l, "busy", cib.RoleStarted)
	await(t, l, "quiet", cib.RoleStarted)
	pid := property(n, "busy", "MainPID")
	n.Sh("for i in 1 2 3 4 5; do systemctl daemon-reexec; done; systemctl restart dbus; systemctl daemon-reexec")
	if expectNoFailures(t, l); property(n, "busy", "MainPID") != pid {
		t.Error("the unit was restarted")
	}
	n.Systole("resource", "disable", "busy")
	during("stop")
	await(t, l, "busy", cib.RoleStopped)
	expectNoFailures(t, l)

	n.Run("systemctl", "kill", "quiet")
	awaitFailure(t, l, "quiet", cib.TaskMonitor)
}

func TestAStopThatSystemdCutShortIsNotClean(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	addUnit(n, "stuck.service", "Type=oneshot", "RemainAfterExit=yes", "ExecStart=/bin/true",
		"ExecStop=/bin/sleep infinity", "TimeoutStopSec=300ms")
	addUnit(n, "late.service", "ExecStartPre=/bin/sleep infinity", "ExecStart=/bin/true", "TimeoutStartSec=300ms")
	block := []string{`name="stop" interval="0" timeout="60s" on-fail="block"`}
	l.Create(primitive("stuck", "systemd:stuck", block), primitive("late", "systemd:late", block))
	await(t, l, "stuck", cib.RoleStarted)
	n.Systole("resource", "disable", "stuck")
	awaitFailure(t, l, "stuck", cib.TaskStop)

	// A start that timed out is no reason to doubt the stop that follows.
	awaitFailure(t, l, "late", cib.TaskStart)
	if l.Settle(); inspect(l).Resource("late").Role != cib.RoleStopped {
		t.Errorf("failures: %+v", inspect(l).Failures)
	}
}

func TestANewResourceWaitsAsLongAsSystemdWould(t *testing.T) {
	t.Parallel()
	_, n := alone(t)
	addUnit(n, "db.service", "ExecStart=/bin/sleep infinity", "TimeoutStartSec=5min 30s", "[Unit]", "Wants=part.service")
	addUnit(n, "part.service", "ExecStart=/bin/sleep infinity", "TimeoutStopSec=1h", "[Unit]", "PartOf=db.service")
	n.Systole("resource", "create", "db", "systemd:db", "--disabled")
	shown := n.Systole("resource", "config", "db")
	if !strings.Contains(shown, "timeout=340s") || !strings.Contains(shown, "timeout=3610s") {
		t.Errorf("the operations are:\n%s", shown)
	}
}

func TestTheDoctorNamesAUnitThatWouldStartAtBoot(t *testing.T) {
	t.Parallel()
	l, n := alone(t)
	addUnit(n, "db.service", "ExecStart=/bin/sleep infinity", "[Install]", "WantedBy=multi-user.target")
	l.Create(primitive("db", "systemd:db", nil))
	for command, named := range map[string]bool{"enable": true, "disable": false} {
		n.Run("systemctl", command, "db")
		if shown := n.Try("systole", "doctor").Stdout; strings.Contains(shown, "The unit of db is enabled on n1") != named {
			t.Errorf("after %s:\n%s", command, shown)
		}
	}
}

func TestUnitsAreStoppedWhileSystolesOwnUnitStops(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, Machines: true, NoLinks: true})
	n := l.Node("n1")
	addUnit(n, "systole.service", "ExecStart=/usr/sbin/systole agent", "KillMode=process", "TimeoutStopSec=infinity",
		"StandardOutput=append:/mnt/n1/agent.log")
	addUnit(n, "web.service", "ExecStart=/bin/sleep infinity", "ExecStop=/bin/sh -c 'pidof systole >/run/in-order'")
	n.Run("systemctl", "start", "systole")
	l.AwaitOnline(n)
	l.Create(lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1"),
		primitive("web", "systemd:web", []string{rarely}))
	await(t, l, "web", cib.RoleStarted)
	n.Run("systemctl", "stop", "systole", "web") // as at shutdown
	if n.Try("test", "-s", "/run/in-order").Code != 0 || property(n, "web", "ActiveState") != "inactive" {
		t.Error("the unit was not stopped before Systole had left")
	}
}
