package integration

import (
	"slices"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestAnAgentThatCannotBeRunCostsNoNode(t *testing.T) {
	t.Parallel()
	const agent = "/usr/lib/ocf/resource.d/lab/Journal"
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	n1.Run("chmod", "-x", agent)
	l.Create(lab.Journalled("web"), lab.Location("web", "n1", "100"), lab.Location("web", "n2", "50"))
	l.AwaitActive("web", "n2")
	l.Settle()

	// Now it breaks under a running resource, which nothing can stop, not even after a cleanup.
	n2.Run("chmod", "-x", agent)
	for range 2 {
		testenv.Eventually(t, "status says what to do", func() bool {
			return strings.Contains(n1.Try("systole", "status").Stdout, "mend the agent")
		})
		l.Settle()
		n1.Systole("resource", "cleanup", "web")
	}
	l.Settle()
	if active := l.Active("web"); !slices.Equal(active, []string{"n2"}) {
		t.Errorf("while it could not be stopped, it ran on %v", active)
	}

	n1.Run("chmod", "+x", agent)
	n2.Run("chmod", "+x", agent)
	n1.Systole("resource", "refresh", "web")
	n1.Systole("node", "standby", "n2")
	l.AwaitActive("web", "n1")
	if fenced := l.Fenced(); len(fenced) > 0 {
		t.Errorf("%v were fenced", fenced)
	}
}

func TestStatusTellsOfAMonitorThatAlwaysFails(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	l.Hook("web", `[ $action-$OCF_RESKEY_CRM_meta_interval != monitor-1000 ] || exit 1`)
	l.Create(lab.Journalled("web"))
	testenv.Eventually(t, "status gives the count", func() bool {
		return strings.Contains(l.Node("n1").Try("systole", "status").Stdout, "times in a row, each soon after it started")
	})
}
