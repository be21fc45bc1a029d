package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestReloadsInQuickSuccessionEndNoAgent(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	l.Create(lab.Journalled("web"))
	n := l.AwaitOwner("web")
	l.Settle()
	mark := len(l.Journal())
	starts := func() int { return strings.Count(n.Log("agent"), "the agent has started") }
	// Signals a millisecond apart fall into every stage of a restart.
	for before, began := starts(), time.Now(); starts() < before+3; time.Sleep(time.Millisecond) {
		n.Agent().Signal(syscall.SIGHUP)
		if time.Since(began) > testenv.Patience {
			t.Fatal("the agent no longer restarts")
		}
	}
	// The last signals may still wait for the agent, so it can restart again after it has answered.
	testenv.Eventually(t, "the cluster settles", func() bool { return n.Try("systole", "status", "--wait", "--check").Code == 0 })
	expectEvents(t, l.Journal()[mark:], "")
}

func TestAReloadOfTheElectedNodeLosesNoEvent(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Controllers[0]
	starts := func() int { return strings.Count(n.Log("agent"), "the agent has started") }
	// Events are stored once a second, so one of several is sure to be still unstored at its reload.
	for _, id := range []string{"first", "second", "third"} {
		l.Create(lab.Journalled(id))
		l.AwaitOwner(id)
		testenv.Eventually(t, id+"'s start is an event", func() bool { return strings.Contains(n.Systole("events"), "start of "+id) })
		before := starts()
		n.Agent().Signal(syscall.SIGHUP)
		testenv.Eventually(t, "the agent restarts", func() bool { return starts() > before })
		l.AwaitOnline(n)
		l.Settle()
		if events := n.Systole("events"); !strings.Contains(events, "start of "+id) {
			t.Fatalf("the start of %s is no longer among the events:\n%s", id, events)
		}
	}
}

func TestCommandsWaitOutAReload(t *testing.T) {
	l, r := remoteLab(t)
	for n, started := range map[*lab.Node]string{l.Leader(): "the agent has started", r: "waiting for a controller"} {
		starts := func() int { return strings.Count(n.Log("agent"), started) }
		before := starts()
		n.Agent().Signal(syscall.SIGHUP)
		for began := time.Now(); starts() == before; {
			n.Sh("for i in 1 2 3 4 5 6 7 8 9 10; do crm_node --name && attrd_updater -n busy -U $i && cibadmin --query || exit; done")
			if time.Since(began) > testenv.Patience {
				t.Fatalf("the agent of %s does not restart", n.Name)
			}
		}
		l.Settle()
	}
}
