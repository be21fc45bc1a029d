//go:build long

package machines

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/vm"
)

var runs = flag.Int("runs", 3, "how many failovers of each product to time")

const stopPacemaker = "systemctl disable --now pacemaker corosync && systemctl disable sbd"

// moveToSystole follows docs/migrate.md.
func (s *site) moveToSystole() {
	s.t.Helper()
	n1 := s.Machines[0]
	steps := n1.Sh("systole migrate check; crm_attribute --name maintenance-mode --update true; systole migrate prepare")
	if !strings.Contains(steps, stopPacemaker) {
		s.t.Errorf("the steps are:\n%s", steps)
	}
	settings := n1.Sh("tar -C /etc -c systole | base64 -w0")
	s.onAll("echo " + settings + " | base64 -d | tar -C /etc -x; " + stopPacemaker)
	s.onAll("systole compat link --force && systemctl enable --now systole; sync")
	n1.Sh("systole migrate adopt")
	s.awaitHealthy()
}

func TestAMoveFromPacemakerWithSBDTouchesNothing(t *testing.T) {
	s := newSite(t, siteOptions{nodes: 2})
	s.startPacemaker(iscsiDisk)
	s.owner()
	s.onAll("grep -x active /sys/class/watchdog/watchdog0/state; : >/run/writer.actions")
	s.undisturbed(func() {
		s.moveToSystole()
		time.Sleep(overTimeout)
	}, s.Machines...)
	s.onAll(`grep -x active /sys/class/watchdog/watchdog0/state; [ ! -s /run/writer.actions ]; ! pgrep -x sbd`)

	splitWithoutDisk(s)
	if slots := s.owner().Sh("sbd -d " + iscsiDisk + " list"); !strings.Contains(slots, "reset") {
		t.Errorf("sbd reads the slots as:\n%s", slots)
	}
}

// BenchmarkFailoverByDisk cuts the power of the serving half of a pair, and times until the other half has written.
// Each product has its defaults, and formats the disk itself.
func BenchmarkFailoverByDisk(b *testing.B) {
	s := newSite(b, siteOptions{nodes: 2})
	median := func(settle func()) float64 {
		var times []float64
		for range *runs {
			time.Sleep(5 * time.Second)
			_, took := s.failOver((*vm.Machine).PowerOff)
			times = append(times, took.Seconds())
			s.restore()
			settle()
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	s.startPacemaker(iscsiDisk)
	theirs := median(s.awaitPacemaker)

	s.onAll(stopPacemaker + "\nsystole compat link --force")
	s.Machines[0].Sh("dd if=/dev/zero of=" + iscsiDisk + " bs=1M count=1 oflag=direct")
	s.startSystole(setUpDisk)
	ours := median(s.awaitHealthy)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(theirs, "pacemaker-s")
	b.ReportMetric(ours, "systole-s")
	b.ReportMetric(theirs/ours, "times")
}
