package clients

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// recipeFolder is where the nodes find the example under test.
const recipeFolder = "/mnt/recipe/"

func copyRecipe(t *testing.T, l *lab.Lab, name string) {
	t.Helper()
	testenv.Must(t, os.CopyFS(filepath.Join(l.Folder, "recipe"), os.DirFS("../../examples/"+name)))
}

// client uses a service again and again, and notes when it was served.
type client struct {
	t      *testing.T
	stop   func()
	mutex  sync.Mutex
	served []time.Time
}

// startClient calls request ten times a second, until the test ends or stop is called.
func startClient(t *testing.T, request func() (served bool)) *client {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c := &client{t: t, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if request() {
				c.mutex.Lock()
				c.served = append(c.served, time.Now())
				c.mutex.Unlock()
			}
		}
	})
	t.Cleanup(c.stop)
	c.awaitService()
	return c
}

func (c *client) times() []time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.served
}

// awaitService waits for several answers, since the first may be to a request from before.
func (c *client) awaitService() {
	c.t.Helper()
	wanted := len(c.times()) + 5
	testenv.Eventually(c.t, "the client is served", func() bool { return len(c.times()) >= wanted })
}

// through runs a step, waits until the client is served again, and logs the longest time that it was not.
func (c *client) through(step string, run func()) {
	c.t.Helper()
	first := len(c.times()) - 1
	run()
	c.awaitService()
	var outage time.Duration
	times := c.times()[first:]
	for i := 1; i < len(times); i++ {
		outage = max(outage, times[i].Sub(times[i-1]))
	}
	c.t.Logf("%s: no service for %v", step, outage.Round(100*time.Millisecond))
}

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
	copyRecipe(t, l, "web-address")
	for _, n := range l.Controllers {
		n.WriteFile("/etc/nginx/sites-enabled/default", `server { listen 80; location / { return 200 "first $hostname"; } }`,
			0o644)
		n.WriteFile("/etc/nginx/second.conf",
			"pid /run/nginx.pid;\nerror_log /var/log/nginx/error.log;\nevents {}\n"+
				`http { server { listen 80; location / { return 200 "second $hostname"; } } }`, 0o644)
	}
	apply := func(n *lab.Node, parameters ...string) {
		n.Systole(append([]string{"stack", "apply", "web", "--template", recipeFolder + "stack.yaml",
			"--parameter", "address=" + lab.ServiceAddress}, parameters...)...)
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

	apply(l.Node("n1"))
	visitor := startClient(t, func() bool { _, server := visit(); return server != nil })
	first := servedBy("first")
	visitor.through("switchover", func() { first.Systole("resource", "move", "web") })
	second := servedBy("first")
	visitor.through("power loss", second.PowerOff)
	third := servedBy("first")
	visitor.through("return", func() { comeBack(l, second) })
	if stayed := servedBy("first"); second == first || third == second || stayed != third {
		t.Fatalf("the site went from %s to %s, %s and %s", first, second, third, stayed)
	}
	visitor.through("change of parameters", func() { apply(third, "--parameter", "config=/etc/nginx/second.conf") })
	servedBy("second")
	if fenced := l.Fenced(); len(fenced) != 1 || fenced[0] != second.Name {
		t.Errorf("fenced: %v", fenced)
	}
}
