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
	l.AwaitOnline(n)
	l.Settle()
	expectEvents(t, l.Journal()[mark:], "")
}
