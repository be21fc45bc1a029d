package lab

import (
	"strings"
	"testing"
)

func TestMachineRunsContainersAndCannotReachTheHost(t *testing.T) {
	t.Parallel()
	l := New(t, Options{Others: []string{"m1"}, Machines: true, NoLinks: true})
	n := l.Node("m1")
	n.StartDocker(BusyboxImage)
	n.StartPodman(BusyboxImage)
	for _, engine := range []string{"docker", "podman"} {
		if got := n.Privileged(engine, "run", "--rm", BusyboxImage, "echo", "hello"); got != "hello\n" {
			t.Errorf("%s printed %q", engine, got)
		}
	}
	bounds := n.Privileged("setpriv", "--dump")
	for capability := range strings.SplitSeq(strings.ReplaceAll(machineForbidden, "-", ""), ",") {
		if strings.Contains(bounds, capability) {
			t.Errorf("a machine's services have %s", capability)
		}
	}
	n.Privileged("sh", "-ec", "test ! -e /dev/watchdog; test ! -w /proc/sys/kernel/panic; test ! -f /proc/sysrq-trigger")

	n.PowerOff()
	n.PowerOn()
	n.Run("docker", "image", "inspect", BusyboxImage)
}
