package executor

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/testenv"
)

// daemonRig runs a resource whose start runs a command in the background, and whose hourly monitor looks for that process.
func daemonRig(t *testing.T, id, command string) *rig {
	b := newRig(t)
	b.write(id+".start.hook", "setsid "+command+" >/dev/null 2>&1 & echo $! >pid")
	b.write(id+".monitor.hook", `grep -qs '^State:.[RSD]' "/proc/$(cat pid)/status" || exit 7; exit 0`)
	t.Cleanup(func() { b.killDaemon() })
	return b
}

func (b *rig) killDaemon() {
	if pid, _ := strconv.Atoi(strings.TrimSpace(b.read("pid"))); pid > 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		b.write("pid", "0")
	}
}

func (b *rig) wantDeathNoticed() {
	b.t.Helper()
	b.killDaemon()
	if u := b.next(); u.Result.Code != cib.ExitNotRunning {
		b.t.Errorf("the update is %+v", u)
	}
}

func TestTheEndOfADaemonRunsTheMonitor(t *testing.T) {
	for id, command := range map[string]string{"plain": "sleep 600", "bare": "env -i sleep 600"} {
		t.Run(id+", as started", func(t *testing.T) {
			b := daemonRig(t, id, command)
			b.succeed(action(id, cib.TaskStart), every(time.Hour, id))
			b.wantDeathNoticed()
		})
		t.Run(id+", after a restart", func(t *testing.T) {
			b := daemonRig(t, id, command)
			b.succeed(action(id, cib.TaskStart), every(time.Hour, id))
			b = b.restart()
			b.awaitCalls(id, cib.TaskMonitor, 2)
			b.succeed(action(id, cib.TaskNotify)) // which waits for that monitor
			b.wantDeathNoticed()
		})
	}
}

func TestAFailureThatIsReportedIsNotLookedAtAgain(t *testing.T) {
	b := daemonRig(t, "dead", "sleep 600")
	b.succeed(action("dead", cib.TaskStart), every(time.Hour, "dead"))
	b.wantDeathNoticed()
	reported := b.calls("dead", cib.TaskMonitor)
	time.Sleep(time.Second) // The watcher raises its suspicion again within this time.
	if total := b.calls("dead", cib.TaskMonitor); total != reported {
		t.Errorf("the monitor ran %d more times", total-reported)
	}
}

func TestADaemonThatAProbeFindsIsWatched(t *testing.T) {
	b := daemonRig(t, "found", "false")
	testenv.Must(t, exec.Command("sh", "-c", `setsid sleep 600 >/dev/null 2>&1 & echo $! >"$0"`, b.path("pid")).Run())
	b.do(action("found", cib.TaskMonitor))
	b.succeed(every(time.Hour, "found"))
	b.wantDeathNoticed()
}

func TestAServiceThatForksCausesNoStormOfMonitors(t *testing.T) {
	// Each round leaves a process behind, and waits for another. A second of that is some 50 ends.
	b := daemonRig(t, "forks", `sh -c 'while :; do (sleep 0.1 &); sleep 0.04; echo >>rounds; done'`)
	b.succeed(action("forks", cib.TaskStart), every(time.Hour, "forks"))
	testenv.Eventually(t, "60 rounds", func() bool { return len(b.read("rounds")) >= 60 })
	settled := b.calls("forks", cib.TaskMonitor)
	testenv.Eventually(t, "60 more rounds", func() bool { return len(b.read("rounds")) >= 120 })
	if total := b.calls("forks", cib.TaskMonitor); total > 40 || total > settled+10 {
		t.Errorf("the monitor ran %d times, and then %d more", settled, total-settled)
	}
	b.wantDeathNoticed()
}
