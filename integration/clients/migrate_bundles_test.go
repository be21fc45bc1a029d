//go:build long

package clients

import (
	"slices"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

const pacemakersImage = "localhost/pacemaker:1"

// pacemakersBundles are one with Redis on the hosts' network, whose primary has an address; one on Podman whose guests have
// addresses and promotion scores of their own; and one with no resource inside. On its host's network,
// pacemaker-remoted needs force-filesystem-sockets, or else its abstract sockets clash with those of the host's Pacemaker.
var pacemakersBundles = `<configuration><resources>` +
	lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 n2 n3") +
	lab.Primitive("address", "ocf:heartbeat:IPaddr2", "10s", "ip", lab.ServiceAddress, "cidr_netmask", "24") + `
<bundle id="cache">
  <docker image="` + pacemakersImage + `" replicas="3" promoted-max="1" network="host"/>
  <network control-port="3124"/>
  <storage>
    <storage-mapping id="cache-conf" source-dir="/etc/cache.conf" target-dir="/etc/redis/redis.conf" options="ro"/>
    <storage-mapping id="cache-data" source-dir="/srv/cache" target-dir="/var/lib/redis"/>
    <storage-mapping id="cache-sockets" source-dir="/dev/null" target-dir="/etc/libqb/force-filesystem-sockets"/>
  </storage>
  <primitive id="redis" class="ocf" provider="heartbeat" type="redis">
    <meta_attributes id="redis-meta">
      <nvpair id="redis-notify" name="notify" value="true"/>
      <nvpair id="redis-target" name="container-attribute-target" value="host"/>
    </meta_attributes>
    <instance_attributes id="redis-params">
      <nvpair id="redis-wait" name="wait_last_known_master" value="true"/>
    </instance_attributes>
    <operations>
      <op id="redis-promoted" name="monitor" interval="20s" role="Promoted"/>
      <op id="redis-unpromoted" name="monitor" interval="10s" role="Unpromoted"/>
    </operations>
  </primitive>
</bundle>
<bundle id="pair">
  <podman image="` + pacemakersImage + `" replicas="2" replicas-per-host="2" promoted-max="1"/>
  <network ip-range-start="192.0.2.200" host-netmask="24" host-interface="eth0"/>
  <primitive id="state" class="ocf" provider="pacemaker" type="Stateful"/>
</bundle>
<bundle id="plain"><docker image="` + pacemakersImage + `" network="host" run-command="sleep 1d" options="--init"/></bundle>
</resources><constraints>
<rsc_location id="pair-on-n1" rsc="pair" node="n1" score="0" resource-discovery="exclusive"/>
<rsc_colocation id="with" rsc="address" with-rsc="cache" with-rsc-role="Promoted" score="INFINITY"/>
<rsc_order id="after" first="cache" first-action="promote" then="address" then-action="start"/>
</constraints><op_defaults><meta_attributes id="patient"><nvpair id="timeout" name="timeout" value="120s"/></meta_attributes>
</op_defaults></configuration>`

func TestBundlesGoOnServingThroughAMigration(t *testing.T) {
	for _, release := range []string{"bookworm", "trixie"} {
		t.Run(release, func(t *testing.T) { migrateBundles(t, release) })
	}
}

func startBundlesUnderPacemaker(t *testing.T, release string) *lab.Lab {
	image := lab.Image(t, "testdata/pacemaker-image", release)
	l := lab.New(t, lab.Options{
		Controllers: 3, Others: []string{"shop"}, KeepPacemaker: true, NoSetup: true,
		Machines: true, System: lab.MachineSystem(t, release, "pacemaker", "pacemaker-cli-utils"),
	})
	n1 := l.Node("n1")
	loadImage(t, l, image, pacemakersImage)
	n1.StartPodman()
	n1.Privileged("podman", "import", "/mnt/image.tar", pacemakersImage)
	configurePacemaker(l)
	for _, n := range l.Controllers {
		n.WriteFile("/etc/pacemaker/authkey", "a-key-for-this-test", 0o644)
		n.WriteFile("/etc/cache.conf", "dir /var/lib/redis\nappendonly yes\nrepl-diskless-sync-delay 0\n"+
			"requirepass "+planePassword+"\nmasterauth "+planePassword+"\n", 0o644)
		n.Run("install", "-d", "-m", "777", "/srv/cache")
		n.Run("systemctl", "start", "corosync", "pacemaker")
	}
	pacemaker := &pacemakerCluster{t: t, lab: l}
	pacemaker.await("Online: [ n1 n2 n3 ]")
	n1.RunInput(pacemakersBundles, "cibadmin", "--modify", "--xml-pipe")
	pacemaker.await("Stateful):\t Promoted", "IPaddr2):\t Started")
	return l
}

// livesOfServices names each container's start, each server's process, and the state of each Stateful.
func livesOfServices(l *lab.Lab) (lives []string) {
	for _, n := range l.Controllers {
		lives = append(lives, n.Sh(`docker inspect --format '{{.Name}} {{.State.StartedAt}}' $(docker ps --quiet) | sort
			pgrep --list-full redis-server`))
	}
	return append(lives, l.Node("n1").Privileged("sh", "-ec", `for i in 0 1; do
		podman exec pair-podman-$$i find /run -name 'Stateful-*' -printf '%p %t ' -exec cat {} +; done`))
}

func migrateBundles(t *testing.T, release string) {
	l := startBundlesUnderPacemaker(t, release)
	n1 := l.Node("n1")
	connections := 0
	shop := startRecorder(t, "Redis", func() (store, error) { connections++; return openRedis(l.Node("shop")) })
	before := livesOfServices(l)
	mentions(t, strings.Join(before, ""), "redis-server", "plain-docker-0", "Stateful-")

	mentions(t, n1.Systole("migrate", "check"), "Nothing would stop or start")
	shop.Through("migration", func() {
		n1.Run("crm_attribute", "--name", "maintenance-mode", "--update", "true")
		n1.Systole("migrate", "prepare")
		for _, n := range l.Controllers {
			n.Run("systemctl", "stop", "pacemaker", "corosync")
		}
		for _, n := range l.Controllers {
			if n != n1 {
				n1.CopyTo(n, "/etc/systole")
			}
			n.Systole("compat", "link", "--force")
			n.StartAgent()
		}
		mentions(t, n1.Systole("migrate", "adopt"), "No service was stopped or started")
	})
	shop.Stop()
	if after := livesOfServices(l); !slices.Equal(before, after) || connections != 1 {
		t.Fatalf("the client connected %d times, and the services went from\n%s\nto\n%s", connections, before, after)
	}
	shop.checkNothingIsLost()
	mentions(t, n1.Run("crm_mon", "-1"), "Stateful):\t Promoted")

	// The agents in the containers that were taken over demote, promote and stop, and find the cluster's tools.
	shop = startRecorder(t, "Redis", func() (store, error) { return openRedis(l.Node("shop")) })
	primary := redisPrimary(t, l, "cache")
	shop.Through("switchover", func() {
		n1.Systole("resource", "ban", "cache", primary.Name)
		l.Settle()
	})
	shop.Through("a new container beside the old", func() { n1.Systole("resource", "clear", "cache", "--wait") })
	n1.Systole("resource", "restart", "pair")
	if failures := l.State().Inspect().Failures; len(failures) > 0 || len(l.Fenced()) > 0 {
		t.Errorf("the failures are %+v, and fenced were %v", failures, l.Fenced())
	}

	// A guest whose agent ends is fenced as any other, although its container's first process lives on.
	primary = redisPrimary(t, l, "cache")
	container := func() string { return primary.Run("docker", "ps", "--quiet", "--filter", "name=cache") }
	old := container()
	shop.Through("the end of a guest's agent", func() {
		inside(primary, "cache", "pkill", "-KILL", "-f", "systole agent")
		testenv.Eventually(t, "the container is replaced", func() bool { return container() != old && container() != "" })
	})
	l.Settle()
	shop.checkNothingIsLost()
}
