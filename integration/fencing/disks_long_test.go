//go:build long

package fencing

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/integration/hardware"
	"systole/integration/lab"
)

// In each of these the lab fails the test if web runs twice.
func TestAPairWithADiskOutlivesItsServingNode(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*hardware.Machine){
		"power loss":          func(m *hardware.Machine) { m.PowerOff() },
		"hang":                func(m *hardware.Machine) { m.Freeze() },
		"dead agent":          func(m *hardware.Machine) { m.Agent().Signal(syscall.SIGKILL) },
		"split, failing disk": func(m *hardware.Machine) { m.SetDisks(hardware.Failing); m.Unplug() },
		"split, hanging disk": func(m *hardware.Machine) { m.SetDisks(hardware.Hanging); m.Unplug() },
		"agent killed as it hangs": func(m *hardware.Machine) {
			m.Agent().Signal(syscall.SIGSTOP)
			time.Sleep(3 * time.Second)
			m.Agent().Signal(syscall.SIGKILL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, rack := diskLab(t, lab.Options{Controllers: 2}, 1)
			owner := l.Node("n1")
			serve(l, owner)
			awaitFirstShot(t, l, owner)
			began := time.Now()
			fault(rack.Machine(owner))
			l.AwaitOwner("web", owner)
			t.Logf("web was back after %s", l.Journal().Only("start")[1].At.Sub(began).Round(100*time.Millisecond))
			expectFenced(t, l, owner.Name)
		})
	}
}

func TestAPairWithADiskReloadsAndPassesADrill(t *testing.T) {
	l, rack := diskLab(t, lab.Options{Controllers: 2}, 1)
	n1, n2 := l.Node("n1"), l.Node("n2")
	serve(l, n1)
	reloadSlowly(t, n1)
	l.AwaitOnline(n1)
	awaitGuards(t, l, n1)
	l.Settle()
	expectFenced(t, l)

	drill := n2.Spawn("drill", "systole", "fence", "test", "n1", "--yes")
	n1.AwaitOff()
	rack.Machine(n1).Reboot()
	if code := drill.Wait(); code != 0 || !strings.Contains(n2.Log("drill"), "disks: ok") {
		t.Errorf("the drill ended with %d:\n%s", code, n2.Log("drill"))
	}
	expectFenced(t, l, "n1")
}

func TestThreeDisksFenceWithOneLostOnEachSide(t *testing.T) {
	l, rack := diskLab(t, lab.Options{Controllers: 3}, 3)
	leader, owner := l.Leader(), l.Followers()[0]
	leader.Systole("property", "set", "no-quorum-policy=freeze")
	serve(l, owner)
	for _, n := range l.Controllers {
		rack.Machine(n).Cables[0].Set(hardware.Hanging)
	}
	rack.Machine(owner).Cables[0].Set(hardware.Sound)
	rack.Machine(owner).Cables[2].Set(hardware.Failing)
	began := time.Now()
	owner.Unplug()
	l.AwaitOwner("web", owner)
	t.Logf("web was back after %s", l.Journal().Only("start")[1].At.Sub(began).Round(100*time.Millisecond))
	expectFenced(t, l, owner.Name)
}

func TestANodeThatLivesOnItsDisksIsNotCountedAsResetWithoutAMessage(t *testing.T) {
	l, rack := diskLab(t, lab.Options{Controllers: 3}, 1)
	leader, owner := l.Leader(), l.Followers()[0]
	leader.Systole("property", "set", "no-quorum-policy=freeze", "fencing-watchdog-timeout=-1")
	serve(l, owner)
	for _, n := range l.Controllers {
		rack.Machine(n).SetDisks(hardware.Failing)
	}
	rack.Machine(owner).SetDisks(hardware.Sound)
	owner.Unplug()
	says(t, leader, "disks failed", "status")
	time.Sleep(3 * overTimeout)
	expectFenced(t, l)
	rack.Machine(leader).SetDisks(hardware.Sound)
	l.AwaitOwner("web", owner)
}

func TestAWatchdogPassesADrill(t *testing.T) {
	l, rack := watchdogLab(t)
	awaitGuards(t, l, l.Controllers...)
	target := l.Leader()
	from := other(l, target)
	drill := from.Spawn("drill", "systole", "fence", "test", target.Name, "--yes")
	target.AwaitOff()
	rack.Machine(target).Reboot()
	if code := drill.Wait(); code != 0 || !strings.Contains(from.Log("drill"), "watchdog: ok") {
		t.Errorf("the drill ended with %d:\n%s", code, from.Log("drill"))
	}
	expectFenced(t, l, target.Name)
}

func TestARemoteFencesItself(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string][]string{
		"disk":     {"fence", "disk", "setup", "--timeout=60s", hardware.Disks[0]},
		"watchdog": {"property", "set", "fencing-watchdog-timeout=-1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
			rack := hardware.Install(t, l)
			startBare(l)
			n1, n2, r1 := l.Node("n1"), l.Node("n2"), l.Node("r1")
			n1.Systole(setUp...)
			r1.RunInput(n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
			r1.StartAgent()
			n1.Systole("remote", "add", "r1", r1.Address)
			l.Create(lab.Location("r1", "n1", "100"))
			awaitGuards(t, l, l.Nodes...)

			// An idle remote whose connection is stopped gets no lease, and must not reset for that.
			n2.Systole("resource", "disable", "r1", "--wait")
			time.Sleep(time.Second)
			if rack.Machine(r1).Armed() {
				t.Error("the watchdog of a remote that was let go still counts")
			}
			n2.Systole("resource", "enable", "r1", "--wait")
			awaitGuards(t, l, r1)
			serve(l, r1)

			n1.PowerOff()
			says(t, n2, "of n1 done", "fence", "history")
			l.AwaitOnline(r1)
			l.Settle()
			expectFenced(t, l, "n1")

			began := time.Now()
			r1.Unplug()
			for i := 0; len(l.Journal().Of("web").Only("start")) < 2 && i < 120; i++ {
				time.Sleep(time.Second)
			}
			l.AwaitOwner("web", r1)
			t.Logf("web was back after %s", l.Journal().Only("start")[1].At.Sub(began).Round(100*time.Millisecond))
			expectFenced(t, l, "n1", "r1")
		})
	}
}

func TestANodeThatHasReloadedStillResetsInTime(t *testing.T) {
	l, _ := watchdogLab(t)
	owner := l.Followers()[0]
	awaitGuards(t, l, l.Controllers...)
	serve(l, owner)
	reloadSlowly(t, owner)
	l.AwaitOnline(owner)
	awaitGuards(t, l, owner)
	l.Settle()
	expectFenced(t, l)
	owner.Freeze()
	l.AwaitOwner("web", owner) // the lab fails the test if web ran twice
	expectFenced(t, l, owner.Name)
}

func TestAPairWithoutItsDiskOutlivesACrashOfAnAgent(t *testing.T) {
	l, rack := diskLab(t, lab.Options{Controllers: 2}, 1)
	n1 := l.Node("n1")
	rack.Machine(n1).SetDisks(hardware.Failing)
	n1.Agent().Signal(syscall.SIGKILL)
	n1.Agent().Wait()
	n1.StartAgent()
	time.Sleep(overTimeout)
	expectFenced(t, l)
	rack.Machine(n1).SetDisks(hardware.Sound)
	awaitGuards(t, l, n1)
}

func TestAStoppedClusterWithADiskHasNoWatchdogArmed(t *testing.T) {
	l, rack := diskLab(t, lab.Options{Controllers: 2}, 1)
	serve(l, l.Node("n1"))
	l.Node("n1").Systole("cluster", "stop")
	for _, n := range l.Controllers {
		if rack.Machine(n).Armed() {
			t.Errorf("the watchdog of %s still counts", n)
		}
	}
}
