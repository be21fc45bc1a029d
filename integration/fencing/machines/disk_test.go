//go:build long

package machines

import (
	"strings"
	"testing"
	"time"

	"systole/integration/vm"
)

const (
	setUpDisk = "systole fence disk setup --timeout=5m " + iscsiDisk
	// overTimeout is longer than any watchdog's timeout here, and than any wait before a fencing.
	overTimeout = 15 * time.Second
	// These are what the kernel says when it resets the machine, and when the agent has it do so.
	byWatchdog = "softdog: Initiating system reboot"
	byAgent    = "sysrq: Resetting"
)

// awaitReset waits until a machine is off, and fails the test unless it was reset in this way.
func (s *site) awaitReset(m *vm.Machine, how string) {
	s.t.Helper()
	s.Await(m.Name+" goes down", func() bool { return !m.IsOn() })
	if !strings.Contains(m.KernelLog(), how) {
		s.t.Fatalf("the kernel of %s has not said %q", m.Name, how)
	}
}

func (s *site) recover() {
	s.t.Helper()
	s.restore()
	s.awaitHealthy()
	s.expectOneWriter()
}

func TestAPairWithOnlyADiskAndSoftdog(t *testing.T) {
	s := newSite(t, siteOptions{nodes: 2})
	s.startSystole(setUpDisk)
	for _, step := range []struct {
		name string
		run  func(*site)
	}{
		{"power loss", losePower}, {"a split", splitPair}, {"loss of the disk", loseDisk},
		{"a split of a node that has lost the disk", splitWithoutDisk}, {"a hung kernel", hangKernel},
		{"a reload", reload}, {"a brief pause", pauseBriefly}, {"a long pause", pauseUntilFenced}, {"a second writer", writeTwice},
	} {
		t.Log("--- " + step.name)
		if step.run(s); t.Failed() {
			return
		}
		s.recover()
	}
}

func losePower(s *site) { s.failOver((*vm.Machine).PowerOff) }

func splitPair(s *site) {
	owner := s.owner()
	s.awaitSays(owner, "systole cluster show | grep ^"+owner.Name, "first shot")
	s.undisturbed(func() {
		s.split(owner)
		s.awaitReset(s.other(owner), byAgent)
		s.awaitSays(owner, "systole fence history", "of "+s.other(owner).Name+" done")
	}, owner)
}

func loseDisk(s *site) {
	for _, machines := range [][]*vm.Machine{{s.owner()}, s.Machines} {
		s.undisturbed(func() {
			s.loseISCSI(machines...)
			time.Sleep(overTimeout)
			for _, m := range machines {
				s.awaitSays(m, "systole status", m.Name+" cannot watch a shared disk")
			}
			s.recover()
		}, s.Machines...)
	}
}

func splitWithoutDisk(s *site) {
	owner, _ := s.failOver(func(m *vm.Machine) {
		s.loseISCSI(m)
		s.split(m)
	})
	s.awaitReset(owner, byWatchdog)
}

// hangKernel crashes a kernel, which then neither writes nor resets.
func hangKernel(s *site) {
	owner, _ := s.failOver(func(m *vm.Machine) { m.Sh("(sleep 0.3; echo c >/proc/sysrq-trigger) >/dev/null 2>&1 &") })
	if !owner.IsOn() || !strings.Contains(owner.KernelLog(), "Kernel panic") {
		s.t.Errorf("the kernel of %s does not hang", owner.Name)
	}
	owner.PowerOff()
}

func reload(s *site) {
	s.undisturbed(func() {
		for _, m := range s.Machines {
			m.Sh("systemctl reload systole")
			time.Sleep(overTimeout)
			s.awaitHealthy()
			if starts := m.Sh("journalctl -b -u systole | grep -c 'the agent has started'"); starts != "2" {
				s.t.Errorf("the agent of %s has started %s times", m.Name, starts)
			}
		}
	}, s.Machines...)
}

func pauseBriefly(s *site) {
	s.undisturbed(func() {
		owner := s.owner()
		owner.Pause()
		time.Sleep(time.Second)
		owner.Resume()
		time.Sleep(overTimeout)
	}, s.Machines...)
}

// pauseUntilFenced stops softdog with its machine, so nothing keeps the writer from going on
// until the message has been read. That is a limit which the manual states, with this figure.
func pauseUntilFenced(s *site) {
	owner, _ := s.failOver((*vm.Machine).Pause)
	s.expectOneWriter()
	resumed := time.Now()
	owner.Resume()
	s.awaitReset(owner, byAgent)
	// If it was heard before it reset, the disks are no longer believed.
	s.owner().Sh("systole fence history cleanup")
	writes, last := 0, resumed
	for _, w := range s.takeIntrusions() {
		if w.node == owner.Name {
			writes, last = writes+1, w.at
		}
	}
	s.t.Logf("%s made %d writes beside its successor, the last %.2f s after it woke",
		owner.Name, writes, last.Sub(resumed).Seconds())
}

// writeTwice starts a second writer behind the cluster's back, to prove that one does show.
func writeTwice(s *site) {
	owner := s.owner()
	intruder, agent := s.other(owner), "OCF_RESKEY_device="+s.data+" /usr/lib/ocf/resource.d/test/Writer "
	intruder.Sh(agent + "start")
	s.awaitWrite(time.Now(), owner)
	intruder.Sh(agent + "stop")
	time.Sleep(time.Second)
	s.owner()
	if len(s.takeIntrusions()) == 0 {
		s.t.Error("the second writer has not shown")
	}
}

func TestSoftdogWithNoWayOut(t *testing.T) {
	s := newSite(t, siteOptions{nodes: 2, softdog: "nowayout=1"})
	s.startSystole(setUpDisk)
	const armed = `[ "$(cat /sys/class/watchdog/watchdog0/{nowayout,state} | xargs)" = "1 active" ]`
	s.onAll(armed)
	owner := s.owner()
	idle := s.other(owner)

	t.Log("--- an agent is stopped, and started again")
	s.undisturbed(func() {
		idle.Sh("systemctl stop systole")
		time.Sleep(overTimeout)
		idle.Sh(armed + "; systemctl start systole")
		s.awaitHealthy()
	}, s.Machines...)

	t.Log("--- the cluster is stopped, and started again")
	owner.Sh("systole cluster stop")
	time.Sleep(overTimeout)
	s.onAll(armed + "; ! mountpoint -q /srv")
	owner.Sh("systole cluster start")
	s.awaitHealthy()

	t.Log("--- each node is rebooted in turn")
	s.owner().Sh("systemd-run --unit=roll systole cluster roll --reboot --wait=15m")
	for rebooted := map[*vm.Machine]bool{}; len(rebooted) < len(s.Machines); {
		s.Await("a node reboots", func() bool { return !owner.IsOn() || !idle.IsOn() })
		for _, m := range s.Machines {
			if !m.IsOn() {
				if rebooted[m] || strings.Contains(m.KernelLog(), byWatchdog) || strings.Contains(m.KernelLog(), byAgent) {
					t.Fatalf("%s was reset, or has rebooted twice", m.Name)
				}
				rebooted[m] = true
			}
		}
		s.restore()
	}
	s.awaitHealthy()
	if history := owner.Sh("systole fence history"); strings.Contains(history, " done") {
		t.Errorf("a node has been fenced:\n%s", history)
	}

	t.Log("--- the watchdog still fences")
	splitWithoutDisk(s)
}
