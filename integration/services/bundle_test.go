package services

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/scheduler"
)

const redisBundle = `<bundle id="redis">
  <docker image="` + lab.RedisImage + `" replicas="3" promoted-max="1" network="host"/>
  <network control-port="3124"/>
  <storage>
    <storage-mapping id="redis-conf" source-dir="/etc/lab-redis.conf" target-dir="/etc/redis/redis.conf" options="ro"/>
    <storage-mapping id="redis-data" source-dir="/var/lib/redis" target-dir="/var/lib/redis"/>
  </storage>
  <meta_attributes id="redis-meta">
    <nvpair id="redis-notify" name="notify" value="true"/>
    <nvpair id="redis-target" name="container-attribute-target" value="host"/>
  </meta_attributes>
  <primitive id="store" class="ocf" provider="heartbeat" type="redis">
    <operations>
      <op id="store-start" name="start" interval="0" timeout="120s"/>
      <op id="store-promote" name="promote" interval="0" timeout="120s"/>
      <op id="store-demote" name="demote" interval="0" timeout="120s"/>
      <op id="store-monitor" name="monitor" interval="45s" timeout="60s"/>
      <op id="store-monitor-promoted" name="monitor" interval="20s" timeout="60s" role="Promoted"/>
    </operations>
  </primitive>
</bundle>`

func TestAPromotableRedisBundleLosesItsContainerAndThenItsHost(t *testing.T) {
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"client"}, Machines: true, NoLinks: true})
	for _, n := range l.Controllers {
		n.WriteFile("/etc/lab-redis.conf", "protected-mode no\ndir /var/lib/redis\nappendonly yes\nrepl-diskless-sync-delay 0\n", 0o644)
		n.StartDocker(lab.RedisImage)
	}
	l.StartCluster()
	l.Create(redisBundle, lab.Primitive("address", "ocf:heartbeat:IPaddr2", "10s", "ip", lab.ServiceAddress, "cidr_netmask", "24"),
		`<rsc_colocation id="with" rsc="address" with-rsc="redis" with-rsc-role="Promoted" score="INFINITY"/>`,
		`<rsc_order id="after" first="redis" first-action="promote" then="address" then-action="start"/>`)

	// write waits until a client's write reaches so many other replicas.
	count := 0
	write := func(copies int) {
		t.Helper()
		testenv.Eventually(t, fmt.Sprint("a write to ", copies, " replicas"), func() bool {
			reply := strings.Fields(l.Node("client").TryInput(fmt.Sprintf("INCR n\nWAIT %d 500\n", copies),
				"timeout", "2", "redis-cli", "-h", lab.ServiceAddress).Stdout)
			if len(reply) != 2 || reply[1] != strconv.Itoa(copies) {
				return false
			}
			n, _ := strconv.Atoi(reply[0])
			if n <= count {
				t.Fatalf("the counter went from %d to %d", count, n)
			}
			count = n
			return true
		})
		l.Settle()
	}
	// replicas returns each running container's host and incarnation, and the promoted one.
	replicas := func() (running map[string]string, promoted string, host *lab.Node) {
		running = map[string]string{}
		for _, replica := range inspect(l).Resource("redis").Replicas {
			for _, node := range replica.Container.Nodes {
				running[replica.Container.ID] = node + " " + incarnation(l.Node(node), replica.Container.ID)
				if replica.Inner.Role == cib.RolePromoted {
					promoted, host = replica.Container.ID, l.Node(node)
				}
			}
		}
		return running, promoted, host
	}
	onlyChanged := func(before map[string]string, failed string) {
		t.Helper()
		after, _, _ := replicas()
		for name := range maps.Keys(before) {
			if (after[name] != before[name]) != (name == failed) {
				t.Errorf("%s failed, and %s went from %q to %q", failed, name, before[name], after[name])
			}
		}
	}

	write(2)
	expectNoFailures(t, l)
	before, promoted, host := replicas()
	host.Run("docker", "kill", promoted)
	write(2)
	onlyChanged(before, promoted)

	before, promoted, host = replicas()
	host.PowerOff()
	write(1)
	onlyChanged(before, promoted)
	if fenced := l.Fenced(); !slices.Equal(fenced, []string{host.Name}) {
		t.Errorf("fenced: %v", fenced)
	}
}

// webBundle serves each replica's own folder on its own address, and runs an inner
// resource in an image that has nothing but a shell.
func webBundle(engine, image string) string {
	return `<bundle id="web">
  <` + engine + ` image="` + image + `" replicas="2" replicas-per-host="2" options="-e GREETING='hello there'"/>
  <network ip-range-start="192.0.2.200" host-netmask="24" host-interface="eth0">
    <port-mapping id="http" port="80" internal-port="8080"/></network>
  <storage>
    <storage-mapping id="pages" source-dir-root="/srv/pages" target-dir="/pages"/>
    <storage-mapping id="agent" source-dir="/srv/Web" target-dir="/usr/lib/ocf/resource.d/lab/Web" options="ro"/>
  </storage>
  <primitive id="httpd" class="ocf" provider="lab" type="Web">
    <operations><op id="httpd-monitor" name="monitor" interval="200ms" timeout="60s"/></operations></primitive>
</bundle>`
}

const webAgent = `#!/bin/sh
case $1 in
start) echo "$GREETING from $(crm_node -n)" >/pages/index.html; httpd -p 8080 -h /pages ;;
stop) while pidof httpd; do killall httpd; sleep 0.02; done ;; # which ends only if it is reaped
monitor) pidof httpd || exit 7 ;;
esac
exit 0
`

func TestABundleWithAddressesPortsAndStorage(t *testing.T) {
	for _, engine := range []string{"docker", "podman"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			l, n := alone(t)
			image := lab.BusyboxImage
			if engine == "docker" {
				n.StartDocker()
				image = serveRegistry(t, n)
			} else {
				n.StartPodman(image)
			}
			n.WriteFile("/srv/Web", webAgent, 0o755)
			l.Create(webBundle(engine, image))
			serving := func() {
				t.Helper()
				for i := range 2 {
					testenv.Eventually(t, fmt.Sprint("replica ", i, " answers"), func() bool {
						page, _ := n.Get(fmt.Sprintf("http://192.0.2.20%d/", i))
						return page == fmt.Sprintf("hello there from web-%d\n", i)
					})
				}
				l.Settle()
			}
			id := func(replica string) string {
				return n.Privileged(engine, "inspect", "--format={{.Id}}", "web-"+engine+"-"+replica)
			}
			serving()
			expectNoFailures(t, l)
			if page := n.Run("cat", "/srv/pages/web-1/index.html"); !strings.Contains(page, "web-1") {
				t.Errorf("replica 1 wrote %q", page)
			}

			// Neither a restart of the host's agent nor one replica's death disturbs another.
			zero, one := id("0"), id("1")
			restartAgent(t, n)
			expectNoFailures(t, l)
			n.Privileged(engine, "kill", "web-"+engine+"-1")
			serving()
			if id("0") != zero || id("1") == one {
				t.Error("not exactly the killed replica was replaced")
			}

			n.Systole("resource", "disable", "web", "--wait")
			stopFailed := slices.ContainsFunc(inspect(l).Failures, func(f scheduler.Failure) bool {
				return f.Operation.Task == cib.TaskStop
			})
			if left := n.Privileged(engine, "ps", "--all", "--quiet"); left != "" || stopFailed {
				t.Errorf("after the stop there are containers %q and failures %+v", left, inspect(l).Failures)
			}
		})
	}
}

func restartAgent(t *testing.T, n *lab.Node) {
	starts := func() int { return strings.Count(n.Log("agent"), "the agent has started") }
	before := starts()
	n.Agent().Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the agent restarts", func() bool { return starts() > before })
}

func TestABundleOnARemoteNodeRecoversAHungGuestAndALostHost(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, Others: []string{"r1"}, Machines: true, NoLinks: true})
	n, r := l.Node("n1"), l.Node("r1")
	for _, host := range l.Nodes {
		host.StartDocker(lab.BusyboxImage)
	}
	l.StartCluster()
	r.RunInput(n.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
	r.StartAgent()
	n.Systole("remote", "add", "r1", r.Address)
	l.AwaitOnline(r)
	// The command is one that was written for Pacemaker, and the agent is the host's, though the image brings another.
	n.Systole("bundle", "create", "app", "--disabled", "container", "image="+lab.BusyboxImage, "network=host",
		"run-command=sh -c 'mkdir -p /usr/lib/ocf/resource.d/vendor /prepared; exec /usr/sbin/pacemaker_remoted'",
		"network", "control-port=3200")
	n.Systole("resource", "create", "inner", "ocf:heartbeat:Dummy", "bundle", "app")
	l.Create(lab.Location("app", "r1", "100"))
	n.Systole("resource", "enable", "app", "--wait")
	runsOn := func(host *lab.Node, other string) (now string) {
		t.Helper()
		testenv.Eventually(t, "a new guest runs on "+host.Name, func() bool {
			now = incarnation(host, "app-docker-0")
			return now != other &&
				host.Try("docker", "exec", "app-docker-0", "ls", "/prepared", "/run/resource-agents/Dummy-inner.state").Code == 0
		})
		l.Settle()
		return now
	}
	first := runsOn(r, "")
	expectNoFailures(t, l)

	r.Run("docker", "exec", "app-docker-0", "sh", "-c", "kill -STOP -1")
	if runsOn(r, first); len(l.Fenced()) > 0 {
		t.Errorf("for a hung guest, %v was fenced", l.Fenced())
	}
	r.PowerOff()
	if runsOn(n, ""); !slices.Equal(l.Fenced(), []string{"r1"}) {
		t.Errorf("fenced: %v", l.Fenced())
	}
}
