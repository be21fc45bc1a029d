package fencing

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"systole/integration/hardware"
	"systole/integration/lab"
)

func TestNoWatchdogResetsANodeOfAStoppedCluster(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
	stubborn := hardware.Model{Identity: "stubborn", Options: unix.WDIOF_MAGICCLOSE, NoWayOut: true, Timeout: 4 * time.Second}
	rack := hardware.Install(t, l, stubborn)
	n1, n2, n3, r1 := l.Node("n1"), l.Node("n2"), l.Node("n3"), l.Node("r1")
	startBare(l)
	n1.Systole("property", "set", "fencing-watchdog-timeout=-1")
	r1.Sh(n1.Systole("cluster", "token", "--remote"))
	r1.StartAgent()
	awaitGuards(t, l, l.Nodes...)
	serve(l, r1)

	// Two nodes go, so the last has no quorum.
	n1.Systole("cluster", "stop")
	for _, n := range []*lab.Node{n2, n3} {
		if rack.Machine(n).Armed() {
			t.Errorf("the watchdog of %s is still armed", n)
		}
		n.Freeze()
	}
	time.Sleep(3*time.Second + overTimeout)
	expectFenced(t, l)

	rack.Machine(n3).Reboot()
	rack.Machine(n2).Reboot()
	n1.Systole("cluster", "start")
	l.AwaitActive("web", "r1")
	awaitGuards(t, l, l.Nodes...)
}
