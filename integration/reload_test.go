package integration

import (
	"strings"
	"sync"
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

func TestAReloadLosesNoActOfTheAuditTrail(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Controllers[0]
	// Acts on attributes are stored once a second, so the second of these waits.
	n.Sh("attrd_updater -n first -U 1; attrd_updater -n second -U 1")
	n.Agent().Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the agent restarts", func() bool { return strings.Count(n.Log("agent"), "the agent has started") > 1 })
	l.Settle()
	if trail := n.Systole("audit", "--routine"); !strings.Contains(trail, "attribute second") {
		t.Errorf("the trail lacks the last act:\n%s", trail)
	}
}

// busyCommands read and write until /run/enough exists. Each value that is acknowledged must be read back.
const busyCommands = `i=0
while [ ! -e /run/enough ]; do
	i=$((i+1))
	crm_node --name >/dev/null
	cibadmin --query >/dev/null
	crm_attribute --node "$(crm_node --name)" --lifetime reboot --name busy --update $i
	read=$(crm_attribute --node "$(crm_node --name)" --lifetime reboot --name busy --query --quiet)
	[ "$read" = $i ] || { echo "wrote $i and read $read"; exit 1; }
done`

func TestCommandsOnEveryNodeWaitOutAReloadOfAny(t *testing.T) {
	l, r := remoteLab(t)
	nodes := append([]*lab.Node{l.Leader(), r}, l.Controllers...)
	var commands sync.WaitGroup
	for _, n := range nodes[1:] {
		commands.Go(func() {
			if result := n.Try("sh", "-ec", busyCommands); result.Code != 0 {
				t.Errorf("%s: %s", n, result)
			}
		})
	}
	defer func() {
		for _, n := range nodes {
			n.Try("touch", "/run/enough")
		}
		commands.Wait()
	}()
	for _, n := range nodes {
		started := "the agent has started"
		if n == r {
			started = "waiting for a controller"
		}
		before := strings.Count(n.Log("agent"), started)
		n.Agent().Signal(syscall.SIGHUP)
		testenv.Eventually(t, n.Name+" restarts", func() bool { return strings.Count(n.Log("agent"), started) > before })
		l.AwaitOnline(n)
		l.AwaitOnline(r)
	}
}
