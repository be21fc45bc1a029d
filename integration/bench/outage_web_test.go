//go:build long

package bench

import (
	"fmt"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

const keepalived stack = "keepalived"

// BenchmarkWebOutage has nginx behind an address that any of three nodes may hold.
func BenchmarkWebOutage(b *testing.B) {
	testenv.NeedProgram(b, "nginx", "nginx-light")
	slowBoard := fault{"device", "Power loss, 1 s for each call of the fence device", func(d deployment) {
		slowDevice(d.Lab, time.Second)
		d.server.PowerOff()
	}}
	deadBoard := fault{"board", "Power loss, and the fence device is out of reach for 10 s", func(d deployment) {
		d.Hook("power", fmt.Sprintf(`[ "$action" = metadata ] || [ "$(date +%%s%%N)" -gt %d ] || exit 1`,
			time.Now().Add(10*time.Second).UnixNano()))
		d.server.PowerOff()
	}}
	raceOutages(b, []stack{pacemaker, keepalived, systole}, deployWeb, powerLoss, slowBoard, deadBoard, cutOff)
}

func deployWeb(tb testing.TB, s stack) deployment {
	var l *lab.Lab
	if s == keepalived {
		l = startKeepalived(tb)
	} else {
		c := startRacer(tb, s, outageLab)
		recipe.Copy(tb, c.Lab, "web-address")
		c.applyRecipe()
		awaitHolder(tb, c.Lab)
		c.settle()
		l = c.Lab
	}
	startVisitor := func() *recipe.Client { return recipe.StartVisitor(tb, l.Node(clientMachine)) }
	const advertisementInterval = time.Second
	return deployment{l, awaitHolder(tb, l), startVisitor, advertisementInterval}
}

// startKeepalived runs nginx on every node, and sets only what keepalived has no default for.
func startKeepalived(tb testing.TB) *lab.Lab {
	testenv.NeedProgram(tb, "keepalived", "keepalived")
	options := outageLab
	options.NoSetup, options.NoLinks = true, true
	l := lab.New(tb, options)
	for i, n := range l.Controllers {
		n.WriteFile("/etc/keepalived/keepalived.conf", fmt.Sprintf(`vrrp_instance web {
	interface eth0
	virtual_router_id 51
	priority %d
	virtual_ipaddress {
		%s/24
	}
}
`, 150-50*i, lab.ServiceAddress), 0o644)
		n.Run("nginx")
		n.Spawn("keepalived", "keepalived", "--dont-fork", "--log-console")
	}
	testenv.Eventually(tb, "the node of the highest priority has the address", func() bool {
		return awaitHolder(tb, l) == l.Controllers[0]
	})
	return l
}
