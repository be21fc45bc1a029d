//go:build long

package vm

import "testing"

func TestMachinesShareOnlyWhatTheyAreGiven(t *testing.T) {
	r := New(t, Options{Names: []string{"a", "b"}, Disks: []Disk{{MiB: 1, Shared: true}, {MiB: 1}}})
	a, b := r.Machines[0], r.Machines[1]
	a.PowerOn()
	b.PowerOn()
	a.Sh("echo shared >/dev/vdb; echo private >/dev/vdc; echo kept >/kept; sync")
	if got := b.Sh(`cat /dev/vdb /dev/vdc | tr -d '\0'`); got != "shared" {
		t.Errorf("the other machine's disks hold %q", got)
	}
	ping := "busybox ping -c 1 -W 2 " + a.Address
	b.Sh(ping)
	a.Pause()
	b.Sh("! " + ping)
	a.Resume()
	b.Sh(ping)
	a.Unplug()
	b.Sh("! " + ping)

	a.Sh("echo lost >/lost")
	b.Sh("printf 'action=off\nplug=a\n' | fence_qemu")
	if a.IsOn() {
		t.Fatal("the power switch has left the machine on")
	}
	a.PowerOn()
	if got := a.Sh("cat /kept /lost 2>/dev/null || true"); got != "kept" {
		t.Errorf("after a power cut the files hold %q", got)
	}
	t.Log(a.Sh("systemd-analyze; systemd-analyze blame"))
}
