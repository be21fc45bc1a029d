package fencing

import (
	"strings"
	"testing"
	"time"

	"systole/integration/hardware"
	"systole/integration/lab"
)

// diskLab is controllers that fence through so many shared disks, and nothing else.
func diskLab(t *testing.T, options lab.Options, disks int) (*lab.Lab, *hardware.Rack) {
	t.Parallel()
	l := lab.New(t, options)
	rack := hardware.Install(t, l)
	startBare(l)
	l.Node("n1").Systole(append([]string{"fence", "disk", "setup", "--timeout=60s"}, hardware.Disks[:disks]...)...)
	return l, rack
}

func TestASplitPairWithADiskKeepsTheNodeWithTheWork(t *testing.T) {
	l, rack := diskLab(t, lab.Options{Controllers: 2}, 1)
	owner := l.Followers()[0]
	idle := other(l, owner)
	serve(l, owner)
	awaitFirstShot(t, l, owner)
	rack.Machine(owner).SetDisks(hardware.Hanging)
	rack.Machine(idle).SetDisks(hardware.Failing)
	time.Sleep(overTimeout)
	says(t, owner, "cannot watch a shared disk", "status")
	expectFenced(t, l)
	rack.Machine(owner).SetDisks(hardware.Sound)
	rack.Machine(idle).SetDisks(hardware.Sound)
	says(t, owner, "healthy", "status")

	idle.Unplug()
	idle.AwaitOff()
	says(t, owner, "with disks", "fence", "history")
	says(t, owner, "reset", "fence", "disk")
	rack.Machine(idle).Reboot()
	l.AwaitOnline(idle)
	awaitGuards(t, l, idle)
	if slots := owner.Systole("fence", "disk"); strings.Contains(slots, "reset") {
		t.Errorf("the new boot has not cleared its slot:\n%s", slots)
	}
	expectFenced(t, l, idle.Name)
	if got := l.Journal().Of("web").String(); got != "start web "+owner.Name {
		t.Errorf("web went through: %s", got)
	}
}
