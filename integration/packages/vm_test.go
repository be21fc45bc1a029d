//go:build long

package packages

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	webPage   = "http://192.0.2.250/"
	mountDebs = "mountpoint -q /mnt || mount -o ro /dev/vdb /mnt\n"
)

// healthy waits until every machine is online and all resources run.
func (r *rack) healthy() {
	r.t.Helper()
	r.await("all four nodes are online, and everything runs", func() bool {
		status, err := r.machines[0].try("crm_mon --output-as=xml")
		return err == nil && strings.Count(status, ` online="true"`) == len(r.machines) &&
			!strings.Contains(status, `role="Stopped"`) &&
			!strings.Contains(status, `pending="S`) && r.get(webPage) != "" &&
			r.get("http://"+r.machine("r1").address()+":8080/hostname") != ""
	})
	r.machines[0].sh("systole status --wait")
}

// loseOwner makes the machine that serves the page fail, and waits until another serves it.
func (r *rack) loseOwner(how string, fail func(*machine)) *machine {
	r.t.Helper()
	owner := r.machine(r.get(webPage))
	fail(owner)
	r.await(fmt.Sprintf("%s %s, and another serves the page", owner.name, how), func() bool {
		page := r.get(webPage)
		return page != "" && page != owner.name
	})
	if owner.isOn() {
		r.t.Fatalf("the page moved while %s was still running", owner.name)
	}
	return owner
}

func TestVirtualMachinesThroughEveryLoss(t *testing.T) {
	r := newRack(t, "n1", "n2", "n3", "r1")
	n1, r1, controllers := r.machines[0], r.machine("r1"), r.machines[:3]
	for _, m := range r.machines {
		m.powerOn()
	}
	for _, m := range r.machines {
		m.sh(mountDebs + "dpkg -i /mnt/*_" + first + "_*.deb")
	}

	n1.sh("systole cluster setup shop n1=192.0.2.1 n2=192.0.2.2 n3=192.0.2.3")
	settings := n1.sh("tar -C /etc -c systole | base64 -w0")
	for _, m := range controllers {
		m.sh("echo " + settings + " | base64 -d | tar -C /etc -x; systemctl enable --now systole")
	}
	r.await("the cluster forms", func() bool {
		_, err := n1.try("systole property set tolerance=20s dc-deadtime=10min")
		return err == nil
	})
	r1.sh("systole remote join - <<'END'\n" + n1.sh("systole remote credential r1") + "\nEND\n" +
		"systemctl enable --now systole; docker import /busybox.tar localhost/busybox")
	n1.sh(`systole resource op defaults update timeout=5min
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
	for _, m := range r.machines {
		m.sh("sync") // the installation, which Systole does not answer for
	}

	cutOff := func(m *machine) { r.onSwitch("link set " + m.name + " nomaster") }
	for how, fail := range map[string]func(*machine){"lost power": (*machine).powerOff, "was cut off": cutOff} {
		owner := r.loseOwner(how, fail)
		if !slices.Contains(r.fenced, owner.name) {
			t.Fatalf("%s was not fenced: %v", owner.name, r.fenced)
		}
		r.fenced = nil
		owner.powerOn()
		r.healthy()
	}

	n1.sh("systole property set fencing-watchdog-timeout=-1 --wait")
	r.await("every watchdog is armed", func() bool {
		return !slices.ContainsFunc(controllers, func(m *machine) bool {
			return m.sh("cat /sys/class/watchdog/watchdog0/state") != "active"
		})
	})
	r.healthy()
	r.broken.Store(true)
	owner := r.loseOwner("was cut off with no power switch to fence it", cutOff)
	r.broken.Store(false)
	owner.powerOn()
	r.healthy()
	if history := n1.sh("systole fence history"); len(r.fenced) > 0 || !strings.Contains(history, "watchdog") {
		t.Fatalf("the switch ended %v, and the history is:\n%s", r.fenced, history)
	}

	n1.sh("systole node attribute n2 rack=acknowledged")
	for _, m := range r.machines {
		m.powerOff()
	}
	for _, m := range r.machines {
		m.powerOn()
	}
	r.healthy()
	if got := n1.sh("crm_attribute --node n2 --name rack --quiet"); got != "acknowledged" {
		t.Fatalf("after a power cut of all, the attribute is %q", got)
	}

	services := func() string {
		return r.machine(r.get(webPage)).sh("hostname; systemctl show --property=InvocationID web") +
			r1.sh("docker inspect --format '{{.State.StartedAt}}' $(docker ps -q)")
	}
	before := services()
	r.fenced = nil
	for _, m := range r.machines {
		m.sh(mountDebs + "dpkg -i /mnt/*_" + second + "_*.deb")
		r.await(m.name+" runs the new version", func() bool {
			return m.sh("/proc/$(systemctl show --value --property=MainPID systole)/exe --version") == m.sh("systole --version")
		})
		r.healthy()
	}
	if after := services(); after != before || len(r.fenced) > 0 {
		t.Errorf("the upgrade changed\n%s\ninto\n%s\nand fenced %v", before, after, r.fenced)
	}
}
