package fencing

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"systole/integration/hardware"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// overTimeout is longer than a watchdog's timeout at the default tolerance.
const overTimeout = 6 * time.Second

func awaitGuards(t *testing.T, l *lab.Lab, nodes ...*lab.Node) {
	t.Helper()
	for _, n := range nodes {
		testenv.Eventually(t, "the cluster counts on the watchdog of "+n.Name, func() bool {
			return l.State().Cluster.Fencing.Guards[n.Name].Armed
		})
	}
}

// watchdogLab is three controllers that fence by watchdog alone. The first have these models.
func watchdogLab(t *testing.T, models ...hardware.Model) (*lab.Lab, *hardware.Rack) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	rack := hardware.Install(t, l, models...)
	startBare(l)
	l.Leader().Systole("property", "set", "fencing-watchdog-timeout=-1")
	return l, rack
}

func TestAWatchdogThatMightNotResetIsRefusedAndANodeCanNameAnother(t *testing.T) {
	alarm := hardware.Model{Identity: "iamt_wdt", Options: unix.WDIOF_SETTIMEOUT | unix.WDIOF_ALARMONLY, Timeout: time.Minute}
	mortal := hardware.Model{Identity: "plain", Options: unix.WDIOF_SETTIMEOUT, Timeout: time.Minute}
	l, rack := watchdogLab(t, alarm, mortal)
	n1, n2, n3 := l.Node("n1"), l.Node("n2"), l.Node("n3")
	says(t, n3, "iamt_wdt only raises an alarm", "status")
	says(t, n3, "plain stops when the agent dies", "status")
	says(t, n3, "n1, n2 cannot be fenced", "status")
	testenv.Eventually(t, "the refused watchdogs are stopped", func() bool {
		return !rack.Machine(n1).Armed() && !rack.Machine(n2).Armed()
	})
	n3.StopAgent()
	n3.Run("rm", "/dev/watchdog")
	n3.StartAgent("SYSTOLE_WATCHDOG=" + hardware.Folder + "/watchdog")
	l.AwaitOnline(n3)
	awaitGuards(t, l, n3)
}

func TestAWatchdogThatCannotBeStoppedIsFedAfterItIsNoLongerWanted(t *testing.T) {
	// With a timeout that cannot be changed, only feeding saves the node.
	stubborn := hardware.Model{Identity: "stubborn", Options: unix.WDIOF_MAGICCLOSE, NoWayOut: true, Timeout: 4 * time.Second}
	l, rack := watchdogLab(t, stubborn, stubborn)
	n1, n2 := l.Node("n1"), l.Node("n2")
	awaitGuards(t, l, l.Controllers...)
	n2.StopAgent()
	n1.Systole("property", "set", "fencing-watchdog-timeout=0")
	time.Sleep(overTimeout)
	if rack.Machine(l.Node("n3")).Armed() {
		t.Error("a watchdog that can be stopped still counts")
	}
	n2.StartAgent()
	n1.Systole("property", "set", "fencing-watchdog-timeout=-1")
	l.AwaitOnline(n2)
	awaitGuards(t, l, l.Controllers...)
	expectFenced(t, l)
}

// reloadSlowly has a node's agent restart in place, and take longer over it than its watchdog's timeout.
func reloadSlowly(t *testing.T, n *lab.Node) {
	t.Helper()
	n.Sh(fmt.Sprintf(`mv /usr/sbin/systole /usr/sbin/systole.real
		printf '#!/bin/sh\nsleep %.0f\nmv /usr/sbin/systole.real /usr/sbin/systole\nexec systole "$@"\n' >/usr/sbin/systole
		chmod +x /usr/sbin/systole`, overTimeout.Seconds()))
	n.Agent().Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the agent is back", func() bool {
		return !n.IsOn() || n.Try("test", "-e", "/usr/sbin/systole.real").Code == 1
	})
}

func TestASlowReloadResetsNothing(t *testing.T) {
	l, _ := watchdogLab(t)
	n1 := l.Node("n1")
	awaitGuards(t, l, l.Controllers...)
	reloadSlowly(t, n1)
	expectFenced(t, l)
	l.AwaitOnline(n1)
}
