package integration

import (
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestALinkThatGoesDownRunsTheMonitor(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Node("n1")
	n.Sh("ip link add spare0 type veth peer name spare1; ip link set spare1 up")
	l.Hook("uplink", `case $action in start) ip link set spare0 up ;; monitor) ip link show spare0 up | grep -q . || exit 7 ;; esac`)
	l.Create(lab.Primitive("uplink", "ocf:lab:Journal", "1h", "setting", "spare0"))
	l.AwaitActive("uplink", "n1")
	l.Settle()
	n.Sh("ip link set spare0 down")
	testenv.Eventually(t, "it is restarted", func() bool { return len(l.Journal().Only("start")) == 2 })
}
