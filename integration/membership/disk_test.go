package membership

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// disk is a small file system of a node's own, which holds its state.
type disk struct {
	t *testing.T
	// keeper is a process in the node's mount namespace.
	keeper *lab.Process
}

func smallDisk(t *testing.T, n *lab.Node) disk {
	testenv.NeedProgram(t, "nsenter", "util-linux")
	n.Run("mkdir", "-p", "/var/lib/systole")
	d := disk{t, n.Spawn("keeper", "sleep", "infinity")}
	d.mount("-t", "tmpfs", "-o", "size=32m", "tmpfs")
	return d
}

func (d disk) mount(arguments ...string) {
	d.t.Helper()
	argv := append([]string{"--mount", "--pid", "--target", fmt.Sprint(d.keeper.PID()), "mount"}, append(arguments, "/var/lib/systole")...)
	if output, err := exec.Command("nsenter", argv...).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
}

// exhaust fills a node's disk and writes changes, until its store has used up its reserve too.
func exhaust(t *testing.T, l *lab.Lab, n *lab.Node) {
	t.Helper()
	round := 0
	testenv.Eventually(t, n.Name+" runs out of space", func() bool {
		n.Try("sh", "-c", "cat /dev/zero >>/var/lib/systole/filler")
		round++
		set(t, l.Controllers[0], "ballast", strings.Repeat(fmt.Sprint(round, " "), 30_000))
		return strings.Contains(fmt.Sprint(membership(n).Problems), "has no vote")
	})
	set(t, l.Controllers[0], "ballast", "none")
}

func TestAFullDiskShowsAndBlocksNoFailover(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	serving, full := l.Controllers[0], l.Controllers[2]
	smallDisk(t, full)
	l.StartCluster()
	serve(t, l, serving)
	l.Create(lab.Location("web", full.Name, "1"))

	// Nothing is being written, and still it shows. The reserve then carries a failover that needs this vote.
	full.Try("sh", "-c", "cat /dev/zero >/var/lib/systole/filler")
	l.AwaitProblem("n3: the disk of /var/lib/systole is full")
	serving.PowerOff()
	l.AwaitActive("web", full.Name)
	serving.Reboot()
	l.AwaitOnline(l.Controllers...)
	l.Settle()

	check := undisturbed(t, l)
	exhaust(t, l, full)
	set(t, full, "written", "from-a-full-disk")
	outlast()
	full.Run("rm", "/var/lib/systole/filler")
	testenv.Eventually(t, "the problem goes", func() bool { m := membership(full); return m.Elected != "" && len(m.Problems) == 0 })
	check()

	serving.PowerOff()
	set(t, full, "written", "with-its-vote-again")
}

func TestAPairGoesOnWhenOneDiskIsFull(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 2})
	healthy, full := l.Controllers[0], l.Controllers[1]
	smallDisk(t, full)
	l.StartCluster()
	serve(t, l, full)
	check := undisturbed(t, l)
	exhaust(t, l, full)
	awaitVoters(t, full, healthy.Name)
	set(t, full, "written", "on-one-disk")
	full.Run("rm", "/var/lib/systole/filler")
	awaitVoters(t, full, "n1", "n2")
	check()

	set(t, full, "armed", "again")
	awaitFirstShot(t, l, full)
	healthy.PowerOff()
	awaitVoters(t, full, full.Name)
	if !configured(l, "on-one-disk") {
		t.Fatal("a change is lost")
	}
}

func TestANodeWithAReadOnlyDiskStillServes(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	n3 := l.Controllers[2]
	d := smallDisk(t, n3)
	l.StartCluster()
	n3.StopAgent()
	d.mount("-o", "remount,ro")
	n3.StartAgent()
	l.AwaitProblem("n3: the disk of /var/lib/systole is read-only")
	serve(t, l, n3)
	d.mount("-o", "remount,rw")
	testenv.Eventually(t, "the problem goes", func() bool { m := membership(n3); return m.Elected != "" && len(m.Problems) == 0 })
	expectFenced(t, l)
}
