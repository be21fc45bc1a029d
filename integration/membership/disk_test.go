package membership

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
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
	argv := append([]string{"--mount", "--pid", "--target", fmt.Sprint(d.keeper.PID()), "mount"},
		append(arguments, "/var/lib/systole")...)
	if output, err := exec.Command("nsenter", argv...).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
}

// fill leaves no room on a node's disk, and takes again any that comes free.
func fill(n *lab.Node) *lab.Process {
	return n.Spawn("filler", "sh", "-c", "while :; do cat /dev/zero >>/var/lib/systole/filler 2>/dev/null; sleep 0.1; done")
}

func TestAFullDiskShowsAndBlocksNoFailover(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3})
	serving, next := l.Controllers[0], l.Controllers[2]
	for _, n := range l.Controllers {
		smallDisk(t, n)
	}
	l.StartCluster()
	serve(t, l, serving)
	l.Create(lab.Location("web", next.Name, "1"))

	// Nothing is being written, and still it shows.
	var filler *lab.Process
	for _, n := range l.Controllers {
		filler = fill(n)
		l.AwaitProblem(n.Name + ": the disk of /var/lib/systole is full")
	}
	// These are more than the room of both files, and more than the revisions that are kept.
	check := undisturbed(t, l)
	for round := range 50 {
		set(t, next, "ballast", fmt.Sprint(round, strings.Repeat("x", 500_000)))
	}
	set(t, next, "ballast", "none")
	check()
	serving.PowerOff()
	l.AwaitActive("web", next.Name)

	filler.Signal(syscall.SIGKILL)
	filler.Wait()
	next.Run("rm", "/var/lib/systole/filler")
	testenv.Eventually(t, "the problem goes", func() bool {
		return !strings.Contains(fmt.Sprint(membership(next).Problems), "is full")
	})
}

func TestAPairGoesOnWhenOneDiskFails(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	healthy, failing := l.Controllers[0], l.Controllers[1]
	serve(t, l, failing)
	check := undisturbed(t, l)
	failing.Run("mv", "/var/lib/systole/store", "/var/lib/systole/unplugged")
	set(t, healthy, "written", "as-it-fails")
	awaitVoters(t, failing, healthy.Name)
	set(t, failing, "written", "on-one-disk")
	failing.Run("mv", "/var/lib/systole/unplugged", "/var/lib/systole/store")
	awaitVoters(t, failing, "n1", "n2")
	check()

	set(t, failing, "armed", "again")
	awaitFirstShot(t, l, failing)
	healthy.PowerOff()
	awaitVoters(t, failing, failing.Name)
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
