//go:build long

package machines

import (
	"strings"
	"testing"
	"time"

	"systole/integration/vm"
)

// The node that is fenced runs on, and its writer keeps trying, since it ignores the loss of quorum.
func TestFenceSCSIKeepsOutAWriterThatRunsOn(t *testing.T) {
	s := newSite(t, siteOptions{nodes: 3, reservations: true})
	// fence_scsi makes each node's key from what corosync-cmapctl says, and the image has Corosync's own.
	s.onAll("systole compat link --force")
	s.startSystole(`systole property set no-quorum-policy=ignore tolerance=10s fencing-timeout=5min
systole resource defaults update resource-stickiness=100
systole fence create scsi fence_scsi devices=` + iscsiDisk + ` pcmk_host_list=n1,n2,n3 --no-default-ops op start timeout=5min`)
	expectKeys := func(from *vm.Machine, count int) {
		t.Helper()
		keys := from.Sh("sg_persist --no-inquiry --in --read-keys " + iscsiDisk + " | grep '^ *0x' | sort -u")
		if len(strings.Fields(keys)) != count {
			t.Fatalf("the disk has these keys, and not %d:\n%s", count, keys)
		}
	}
	expectKeys(s.owner(), 3)

	// The second round shows that the device still counts, and that a pause is safe with it.
	for _, fail := range []func(*vm.Machine){s.split, (*vm.Machine).Pause} {
		fenced, _ := s.failOver(fail)
		fenced.Resume()
		s.awaitSays(fenced, "cat /run/writer.log", "/srv/stamp")
		time.Sleep(5 * time.Second)
		expectKeys(s.owner(), 2)
		s.expectOneWriter()

		fenced.PowerOff()
		s.recover()
		expectKeys(fenced, 3)
		fenced.Sh("systole resource move writer " + fenced.Name + " --wait=10m; systole resource clear writer")
		if owner := s.owner(); owner != fenced {
			t.Fatalf("%s, and not the node that has rejoined, writes after the move", owner.Name)
		}
	}
}
