//go:build long

package console

import (
	"strings"
	"testing"

	"systole/integration/browser"
	"systole/integration/lab"
)

func TestABundleOnARemoteNodeIsShownAndSteered(t *testing.T) {
	s := newSite(t, lab.Options{Controllers: 1, Others: []string{"r1"}, Machines: true, NoLinks: true})
	r1 := s.Node("r1")
	for _, host := range []*lab.Node{s.n1, r1} {
		host.StartDocker(lab.BusyboxImage)
	}
	r1.RunInput(s.n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
	r1.StartAgent()
	s.n1.Systole("remote", "add", "r1", r1.Address, "--wait")
	s.n1.Systole(
		"bundle",
		"create",
		"app",
		"--disabled",
		"container",
		"image="+lab.BusyboxImage,
		"network=host",
		"network",
		"control-port=3200",
	)
	s.n1.Sh(`systole resource create inner ocf:heartbeat:Dummy bundle app
		systole constraint location app prefers r1=100
		systole resource enable app --wait`)
	token := s.token("carol", "operator")

	inEachSetting(s, s.browse(), browser.Setting{}, func(o operator) {
		expectOn := func(host, other *lab.Node) {
			o.t.Helper()
			if !strings.Contains(host.Run("docker", "ps"), "app-docker-0") || strings.Contains(other.Run("docker", "ps"), "app-docker-0") {
				o.t.Fatalf("the container is not on %s alone", host)
			}
		}
		o.Visit(urlOf(o.n1) + "/#" + token)
		o.Says("#facts", "2 of 2 nodes online · 2 of 2 resources running")
		o.Type("#filter", "inner")
		o.rowsAre("app")
		o.Says("[data-resource=app] [data-node=r1]", "running")
		o.open("resource", "app")
		o.Says("[data-part=Configuration]", "control-port=3200")
		o.Inspect("bundle")
		o.ask("Ban")
		o.Choose("dialog select", "r1")
		o.previews("move app-docker-0 r1 → n1")
		o.agree("Banned app from r1")
		expectOn(o.n1, r1)
		o.ask("Clear bans", "move app-docker-0 n1 → r1")
		o.agree("Removed")
		expectOn(r1, o.n1)

		o.open("node", "r1")
		o.Says("[data-part=Resources]", "app")
		o.Inspect("remote")
		o.ClosePanel()
		o.Press("nav a", "Nodes")
		o.Says("#nodes", "guest on r1")
	})
}
