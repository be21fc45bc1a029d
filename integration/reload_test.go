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

// agentStarts counts how often a node's agent has started, as a controller's or a remote node's.
func agentStarts(n *lab.Node) int {
	log := n.Log("agent")
	return strings.Count(log, "the agent has started") + strings.Count(log, "waiting for a controller")
}

// reload has a node's agent restart in place, and waits until it has.
func reload(t *testing.T, n *lab.Node) {
	t.Helper()
	before := agentStarts(n)
	n.Agent().Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the agent of "+n.Name+" restarts", func() bool { return agentStarts(n) > before })
}

func TestReloadsInQuickSuccessionEndNoAgent(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	l.Create(lab.Journalled("web"))
	n := l.AwaitOwner("web")
	l.Settle()
	mark := len(l.Journal())
	// Signals a millisecond apart fall into every stage of a restart.
	for before, began := agentStarts(n), time.Now(); agentStarts(n) < before+3; time.Sleep(time.Millisecond) {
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
	// Events are stored once a second, so one of several is sure to be still unstored at its reload.
	for _, id := range []string{"first", "second", "third"} {
		l.Create(lab.Journalled(id))
		l.AwaitOwner(id)
		testenv.Eventually(t, id+"'s start is an event", func() bool { return strings.Contains(n.Systole("events"), "start of "+id) })
		reload(t, n)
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
	reload(t, n)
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
	attrd_updater --name count --update $i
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
	endCommands := sync.OnceFunc(func() {
		for _, n := range nodes {
			n.Try("touch", "/run/enough")
		}
		commands.Wait()
	})
	defer endCommands()
	for _, n := range nodes {
		reload(t, n)
		l.AwaitOnline(n)
		l.AwaitOnline(r)
	}
	endCommands()
	l.Settle()
}
