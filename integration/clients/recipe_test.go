package clients

import (
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

// comeBack powers a node on, and waits until the cluster has taken it in.
func comeBack(l *lab.Lab, n *lab.Node) {
	n.PowerOn()
	n.StartAgent()
	l.AwaitOnline(n)
	l.Settle()
}

func TestTheWebAddressRecipe(t *testing.T) {
	testenv.NeedProgram(t, "nginx", "nginx-light")
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/nginx", "resource-agents")
	t.Parallel()
	deployWebAddress(t, hostSystem)
}

func deployWebAddress(t *testing.T, system string) {
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"visitor"}, System: system})
	l.StartCluster()
	recipe.Copy(t, l, "web-address")
	for _, n := range l.Controllers {
		n.WriteFile("/etc/nginx/sites-enabled/default", `server { listen 80; location / { return 200 "first $hostname"; } }`,
			0o644)
		n.WriteFile("/etc/nginx/second.conf",
			"pid /run/nginx.pid;\nerror_log /var/log/nginx/error.log;\nevents {}\n"+
				`http { server { listen 80; location / { return 200 "second $hostname"; } } }`, 0o644)
	}
	visit := func() (site string, server *lab.Node) {
		page, err := l.Node("visitor").Get("http://" + lab.ServiceAddress)
		site, name, _ := strings.Cut(page, " ")
		if err != nil {
			return "", nil
		}
		return site, l.Node(name)
	}
	// servedBy asks the machines themselves: only the node that answers may have the address, or a server.
	servedBy := func(wantedSite string) (server *lab.Node) {
		t.Helper()
		var site string
		testenv.Eventually(t, "the site is "+wantedSite, func() bool { site, server = visit(); return site == wantedSite })
		for _, n := range l.Controllers {
			hasAddress := n.IsOn() && strings.Contains(n.Run("ip", "address"), lab.ServiceAddress)
			if hasServer := n.IsOn() && n.Try("pgrep", "-x", "nginx").Code == 0; hasAddress != (n == server) ||
				hasServer != (n == server) {
				t.Fatalf("%s answers; %s has the address: %v, and nginx: %v", server, n, hasAddress, hasServer)
			}
		}
		return server
	}

	recipe.Stack(l.Node("n1"), "apply")
	visitor := recipe.StartVisitor(t, l.Node("visitor"))
	first := servedBy("first")
	visitor.Through("switchover", func() { first.Systole("resource", "move", "web") })
	second := servedBy("first")
	visitor.Through("power loss", second.PowerOff)
	third := servedBy("first")
	visitor.Through("return", func() { comeBack(l, second) })
	if stayed := servedBy("first"); second == first || third == second || stayed != third {
		t.Fatalf("the site went from %s to %s, %s and %s", first, second, third, stayed)
	}
	visitor.Through("change of parameters", func() { recipe.Stack(third, "apply", "--parameter", "config=/etc/nginx/second.conf") })
	servedBy("second")
	if fenced := l.Fenced(); len(fenced) != 1 || fenced[0] != second.Name {
		t.Errorf("fenced: %v", fenced)
	}
}
