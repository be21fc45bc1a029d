package clients

import (
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestPingMovesAServiceOffTheNodeThatLostItsGateway(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/pacemaker/ping", "pacemaker-resource-agents")
	testenv.NeedProgram(t, "ping", "iputils-ping")
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"gateway"}})
	l.StartCluster()
	n1, gateway := l.Node("n1"), l.Node("gateway")
	ping := lab.Primitive("ping", "ocf:pacemaker:ping", "1s", "host_list", gateway.Address, "dampen", "1s", "attempts", "1",
		"timeout", "1")
	l.Create(lab.Wrap("clone", "pings", ping))
	testenv.Eventually(t, "the gateway is seen", func() bool {
		return n1.Try("cibadmin", "--query", "--xpath", "//node_state[@uname='n1']//nvpair[@name='pingd'][@value='1']").Code == 0
	})
	l.Create(lab.Journalled("web"), lab.Location("web", "n1", "100"), `
		<rsc_location id="connected" rsc="web">
		  <rule id="unconnected" score="-INFINITY" boolean-op="or">
		    <expression id="unknown" attribute="pingd" operation="not_defined"/>
		    <expression id="lost" attribute="pingd" operation="lt" value="1" type="number"/>
		  </rule>
		</rsc_location>`)
	l.AwaitActive("web", "n1")

	l.Cut(n1, gateway)
	l.AwaitOwner("web", n1)
	mentions(t, n1.Run("crm_mon", "-1", "-A", "--node", "n1"), "Connectivity is lost")
	l.Heal()
	l.AwaitActive("web", "n1")
	if fenced := l.Fenced(); len(fenced) > 0 {
		t.Fatalf("fenced: %v", fenced)
	}
}
