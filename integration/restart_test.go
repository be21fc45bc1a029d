package integration

import (
	"strings"
	"syscall"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func restartInPlace(t *testing.T, n *lab.Node) {
	t.Helper()
	starts := func() int { return strings.Count(n.Log("agent"), "the agent has started") }
	before := starts()
	n.Agent().Signal(syscall.SIGHUP)
	testenv.Eventually(t, n.Name+" has restarted", func() bool { return starts() > before })
}

func withDatabase(t *testing.T) *lab.Lab {
	t.Helper()
	l := lab.Start(t, 3)
	setOptions(t, l, "tolerance", "10s")
	l.Create(lab.Journalled("web"), lab.Wrap("clone", "db-clone", lab.Journalled("db"), "promotable", "true", "notify", "true"))
	l.AwaitPromoted("db")
	l.Settle()
	return l
}

func TestRestartingOrCrashingEveryAgentRestartsNoService(t *testing.T) {
	t.Parallel()
	l := withDatabase(t)
	mark := len(l.Journal())
	for _, n := range l.Controllers {
		restartInPlace(t, n)
		l.Settle()
	}
	for _, n := range l.Controllers {
		n.Agent().Signal(syscall.SIGKILL)
		n.Agent().Wait()
		n.StartAgent()
		l.AwaitOnline(l.Controllers...)
		l.Settle()
	}
	expectEvents(t, l.Journal()[mark:], "")

	// The monitors have been taken up again.
	owner := l.AwaitOwner("web")
	owner.Crash("web")
	testenv.Eventually(t, "web is recovered", func() bool { return len(l.Journal()[mark:].Only("start")) == 1 })
}

func TestAStartThatOutlivesItsAgentIsNotRepeatedElsewhere(t *testing.T) {
	t.Parallel()
	l := withDatabase(t)
	leader := l.Leader()
	l.Create(lab.Journalled("slow", "takes", "2"), lab.Location("slow", leader.Name, "100"))
	l.AwaitActive("slow", leader.Name)
	leader.Agent().Signal(syscall.SIGKILL)
	leader.Agent().Wait()
	leader.StartAgent()
	l.AwaitOnline(l.Controllers...)
	l.Settle()
	// The lab itself checks that it never ran twice.
	l.AwaitOwner("slow")
	if fenced := l.Fenced(); len(fenced) > 0 {
		t.Errorf("fenced: %v", fenced)
	}
}

// Incident: leaving maintenance after a restart of the manager restarted the database.
func TestLeavingMaintenanceAfterTheClusterWasRestartedChangesNothing(t *testing.T) {
	t.Parallel()
	l := withDatabase(t)
	mark := len(l.Journal())
	setOptions(t, l, "maintenance-mode", "true")
	for _, n := range l.Controllers {
		n.Agent().Signal(syscall.SIGTERM)
	}
	for _, n := range l.Controllers {
		n.Agent().Wait()
	}
	for _, n := range l.Controllers {
		n.StartAgent()
	}
	l.AwaitOnline(l.Controllers...)
	l.Settle()
	setOptions(t, l, "maintenance-mode", "false")
	expectEvents(t, l.Journal()[mark:], "")
}

func TestWhatANodeLeftRunningInMaintenanceIsNotStartedElsewhere(t *testing.T) {
	t.Parallel()
	l := withDatabase(t)
	owner := l.AwaitPromoted("db")
	l.Create(lab.Location("web", owner.Name, "100"))
	l.AwaitActive("web", owner.Name)
	setOptions(t, l, "maintenance-mode", "true")
	mark := len(l.Journal())
	owner.StopAgent()
	if err := putProperty(t.Context(), l.Leader().Cluster(), "maintenance-mode", "false"); err != nil {
		t.Fatal(err)
	}
	l.AwaitProblem(owner.Name + " left with web still running")
	l.AwaitProblem(owner.Name + " left with db still running")
	expectEvents(t, l.Journal()[mark:].Only("start", "promote"), "")

	owner.PowerOff()
	testenv.Eventually(t, "it is confirmed to be off", func() bool {
		return l.Leader().Try("systole", "fence", "confirm", owner.Name, "--yes").Code == 0
	})
	l.AwaitOwner("web", owner)
	l.AwaitPromoted("db", owner)
}
