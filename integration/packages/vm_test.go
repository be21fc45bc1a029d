//go:build long

package packages

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"systole/integration/vm"
)

const webPage = "http://192.0.2.250/"

// shopImage has a web server as a unit, and what a container of busybox needs.
var shopImage = vm.Image{
	Packages: []string{"docker.io", "iputils-arping", "resource-agents"},
	Prepare: `mkdir -p /etc/docker /small/bin
echo '{"bridge": "none", "iptables": false}' >/etc/docker/daemon.json
systemctl disable docker.service containerd.service
cp /bin/busybox /small/bin
chroot /small /bin/busybox --install -s /bin
tar -C /small -cf /busybox.tar .
echo softdog >/etc/modules-load.d/softdog.conf
cat >/etc/systemd/system/web.service <<'END'
[Service]
ExecStartPre=/bin/sh -c 'mkdir -p /run/web; hostname >/run/web/index.html'
ExecStart=/bin/busybox httpd -f -h /run/web
END`,
}

type rack struct {
	*vm.Rack
	t *testing.T
}

// healthy waits until every machine is online and all resources run.
func (r rack) healthy() {
	r.t.Helper()
	r.Await("all four nodes are online, and everything runs", func() bool {
		status, err := r.Machines[0].Try("crm_mon --output-as=xml")
		return err == nil && strings.Count(status, ` online="true"`) == len(r.Machines) &&
			!strings.Contains(status, `role="Stopped"`) &&
			!strings.Contains(status, `pending="S`) && r.Get(webPage) != "" &&
			r.Get("http://"+r.Machine("r1").Address+":8080/hostname") != ""
	})
	r.Machines[0].Sh("systole status --wait")
}

// loseOwner makes the machine that serves the page fail, and waits until another serves it.
func (r rack) loseOwner(how string, fail func(*vm.Machine)) *vm.Machine {
	r.t.Helper()
	owner := r.Machine(r.Get(webPage))
	fail(owner)
	r.Await(fmt.Sprintf("%s %s, and another serves the page", owner.Name, how), func() bool {
		page := r.Get(webPage)
		return page != "" && page != owner.Name
	})
	if owner.IsOn() {
		r.t.Fatalf("the page moved while %s was still running", owner.Name)
	}
	return owner
}

func TestVirtualMachinesThroughEveryLoss(t *testing.T) {
	r := rack{vm.New(t, vm.Options{Names: []string{"n1", "n2", "n3", "r1"}, Image: shopImage}), t}
	buildPackages(t, r.Share)
	n1, r1, controllers := r.Machines[0], r.Machine("r1"), r.Machines[:3]
	for _, m := range r.Machines {
		m.PowerOn()
	}
	for _, m := range r.Machines {
		m.Sh("dpkg -i /mnt/*_" + first + "_*.deb")
	}

	n1.Sh("systole cluster setup shop n1=192.0.2.1 n2=192.0.2.2 n3=192.0.2.3")
	settings := n1.Sh("tar -C /etc -c systole | base64 -w0")
	for _, m := range controllers {
		m.Sh("echo " + settings + " | base64 -d | tar -C /etc -x; systemctl enable --now systole")
	}
	r.Await("the cluster forms", func() bool {
		_, err := n1.Try("systole property set tolerance=20s dc-deadtime=10min")
		return err == nil
	})
	r1.Sh("systole remote join - <<'END'\n" + n1.Sh("systole remote credential r1") + "\nEND\n" +
		"systemctl enable --now docker systole; docker import /busybox.tar localhost/busybox")
	n1.Sh(`systole resource op defaults update timeout=5min
systole fence create power fence_qemu pcmk_host_list=n1,n2,n3,r1 meta trust-status=true --no-default-ops
systole remote add r1 192.0.2.4
systole resource create address IPaddr2 ip=192.0.2.250 cidr_netmask=24 --no-default-ops ` +
		`op monitor interval=2min --group site --disabled
systole resource create page systemd:web --no-default-ops op monitor interval=2min --group site
systole constraint location site avoids r1
systole resource enable address
systole bundle create files container image=localhost/busybox network=host run-command='httpd -f -p 8080 -h /etc' --disabled
systole constraint location files avoids n1 n2 n3
systole resource enable files --wait`)
	r.healthy()
	for _, m := range r.Machines {
		m.Sh("sync") // the installation, which Systole does not answer for
	}

	cutOff := (*vm.Machine).Unplug
	for how, fail := range map[string]func(*vm.Machine){"lost power": (*vm.Machine).PowerOff, "was cut off": cutOff} {
		owner := r.loseOwner(how, fail)
		if !slices.Contains(r.Fenced(), owner.Name) {
			t.Fatalf("%s was not fenced: %v", owner.Name, r.Fenced())
		}
		r.ForgetFenced()
		owner.PowerOn()
		r.healthy()
	}

	n1.Sh("systole property set fencing-watchdog-timeout=-1 --wait")
	r.Await("every watchdog is armed", func() bool {
		return !slices.ContainsFunc(controllers, func(m *vm.Machine) bool {
			return m.Sh("cat /sys/class/watchdog/watchdog0/state") != "active"
		})
	})
	r.healthy()
	r.BreakPowerSwitch(true)
	owner := r.loseOwner("was cut off with no power switch to fence it", cutOff)
	r.BreakPowerSwitch(false)
	owner.PowerOn()
	r.healthy()
	if history := n1.Sh("systole fence history"); len(r.Fenced()) > 0 || !strings.Contains(history, "watchdog") {
		t.Fatalf("the switch ended %v, and the history is:\n%s", r.Fenced(), history)
	}

	n1.Sh("systole node attribute n2 rack=acknowledged")
	for _, m := range r.Machines {
		m.PowerOff()
	}
	for _, m := range r.Machines {
		m.PowerOn()
	}
	r.healthy()
	if got := n1.Sh("crm_attribute --node n2 --name rack --quiet"); got != "acknowledged" {
		t.Fatalf("after a power cut of all, the attribute is %q", got)
	}

	services := func() string {
		return r.Machine(r.Get(webPage)).Sh("hostname; systemctl show --property=InvocationID web") +
			r1.Sh("docker inspect --format '{{.State.StartedAt}}' $(docker ps -q)")
	}
	before := services()
	r.ForgetFenced()
	for _, m := range r.Machines {
		m.Sh("dpkg -i /mnt/*_" + second + "_*.deb")
		r.Await(m.Name+" runs the new version", func() bool {
			return m.Sh("/proc/$(systemctl show --value --property=MainPID systole)/exe --version") == m.Sh("systole --version")
		})
		r.healthy()
	}
	if after := services(); after != before || len(r.Fenced()) > 0 {
		t.Errorf("the upgrade changed\n%s\ninto\n%s\nand fenced %v", before, after, r.Fenced())
	}
}
