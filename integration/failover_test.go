package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/ops"
)

func putProperty(ctx context.Context, c *ops.Cluster, name, value string) error {
	return c.Edit(ctx, "set a property", func(root *cib.Element) error {
		sets := cib.Sets{Root: root, Owner: ops.Section(root, "crm_config"), Kind: "cluster_property_set"}
		_, _, err := sets.Put(name, value)
		return err
	})
}

// setOptions sets cluster properties, given as alternating names and values, and lets the cluster settle.
func setOptions(t *testing.T, l *lab.Lab, namesAndValues ...string) {
	t.Helper()
	for pair := range slices.Chunk(namesAndValues, 2) {
		if err := putProperty(t.Context(), l.Leader().Cluster(), pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	l.Settle()
}

func expectEvents(t *testing.T, events lab.Events, want string) {
	t.Helper()
	if got := events.String(); got != want {
		t.Fatalf("the journal has %q, want %q", got, want)
	}
}

func TestAClientReachesItsWebServerThroughEveryLoss(t *testing.T) {
	t.Parallel()
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/IPaddr2", "resource-agents")
	testenv.NeedFile(t, "/usr/sbin/nginx", "nginx-light")
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"client"}})
	for _, n := range l.Controllers {
		n.WriteFile("/etc/nginx/site.conf", fmt.Sprintf(`user root;
pid /run/nginx.pid;
error_log /run/nginx.log;
events {}
http {
	access_log off;
	client_body_temp_path /run/nginx-body;
	server { listen 80; return 200 "%s"; }
}
`, n.Name), 0o644)
	}
	l.StartCluster()
	l.Create(lab.Wrap("group", "site",
		lab.Primitive("address", "ocf:heartbeat:IPaddr2", "10s", "ip", lab.ServiceAddress, "cidr_netmask", "24")+
			lab.Primitive("server", "ocf:heartbeat:nginx", "10s", "configfile", "/etc/nginx/site.conf")))

	served := func(not *lab.Node) (owner *lab.Node) {
		t.Helper()
		testenv.Eventually(t, "the client is served", func() bool {
			name, err := l.Node("client").Get("http://" + lab.ServiceAddress + "/")
			if err == nil {
				owner = l.Node(name)
			}
			return err == nil && owner != not
		})
		return owner
	}
	acknowledged := map[string]string{}
	change := func() {
		t.Helper()
		name, value := fmt.Sprint("note-", len(acknowledged)), rand.Text()
		if err := putProperty(t.Context(), l.Leader().Cluster(), name, value); err != nil {
			t.Fatal(err)
		}
		acknowledged[name] = value
	}

	owner := served(nil)
	for _, lose := range []func(*lab.Node){(*lab.Node).PowerOff, func(n *lab.Node) { n.Unplug() }} {
		l.Settle()
		change()
		lose(owner)
		next := served(owner)
		if fenced := l.Fenced(); len(fenced) == 0 || fenced[len(fenced)-1] != owner.Name {
			t.Fatalf("%s serves in place of %s, but the fenced nodes are %v", next, owner, fenced)
		}
		owner.Reboot()
		l.AwaitOnline(owner)
		owner = next
	}

	l.Settle()
	change()
	for _, n := range l.Controllers {
		n.PowerOff()
	}
	for _, n := range l.Controllers {
		n.Reboot()
	}
	served(nil)
	options := l.State().Config.Options(time.Now())
	for name, value := range acknowledged {
		if got := options.Pairs.Get(name); got != value {
			t.Errorf("%s was acknowledged as %s, and is now %q", name, value, got)
		}
	}
	if fenced := l.Fenced(); len(fenced) != 2 {
		t.Errorf("fenced: %v", fenced)
	}
}

func TestNothingStartsWithoutAFenceDevice(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, NoLinks: true})
	l.Controllers[0].StartAgent()
	l.AwaitOnline(l.Controllers...)
	l.Create(lab.Journalled("web"))
	l.Settle()
	l.AwaitProblem("there is no fence device")
	expectEvents(t, l.Journal(), "")

	setOptions(t, l, "fencing-enabled", "false")
	expectEvents(t, l.Journal(), "start web n1")
	if status := l.Controllers[0].Systole("status"); !strings.Contains(status, "Fencing is off") {
		t.Errorf("status says:\n%s", status)
	}
}

func TestALeavingNodeHandsItsWorkOverAndIsNotFenced(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	first := l.Leader()
	l.Create(lab.Journalled("web", "takes", "0.2"), lab.Location("web", first.Name, "100"))
	l.Settle()
	first.StopAgent()
	second := l.AwaitOwner("web", first)
	l.Settle()
	expectEvents(t, l.Journal(), fmt.Sprintf("start web %s, stop web %[1]s, start web %s", first, second))

	// The last to go has no quorum to commit its departure, and still stops what it holds.
	for _, n := range l.Controllers {
		if n != first && n != second {
			n.StopAgent()
		}
	}
	second.StopAgent()
	if active, fenced := l.Active("web"), l.Fenced(); len(active)+len(fenced) > 0 {
		t.Errorf("web is active on %v, and %v were fenced", active, fenced)
	}
}

func TestGarbageOnAnyPortEndsNoDaemon(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(lab.Journalled("web"))
	l.Settle()
	mark, garbage := len(l.Journal()), make([]byte, 1200)
	for _, n := range l.Controllers {
		for _, port := range [][2]string{
			{"tcp", n.Address + ":5410"}, {"udp", n.Address + ":5410"}, {"unix", "/run/systole/api.sock"},
		} {
			for range 20 {
				conn, err := n.Dial(t.Context(), port[0], port[1])
				if err != nil {
					t.Fatal(err)
				}
				_, _ = rand.Read(garbage)
				_, _ = conn.Write(garbage)
				_ = conn.Close()
			}
		}
	}
	l.Settle()
	l.AwaitOnline(l.Controllers...)
	expectEvents(t, l.Journal()[mark:], "")
}
