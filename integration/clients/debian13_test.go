//go:build long

package clients

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// debian13 has Pacemaker 3.0, pcs 0.12, crmsh 5, and what the recipes need.
func debian13(t *testing.T) string {
	return lab.Debian(t, "trixie", "pacemaker", "pacemaker-cli-utils", "pcs", "crmsh", "resource-agents", "postgresql", "nginx")
}

func TestDebian13(t *testing.T) {
	system := debian13(t)
	for name, test := range map[string]func(*testing.T, string){
		"pcs":              drivePcs,
		"pcs-properties":   setPropertiesWithPcs,
		"pcs-nodes":        findNodesWithPcs,
		"crmsh":            driveCrmsh,
		"upgrade":          upgradePacemakersPackage,
		"web-address":      deployWebAddress,
		"postgresql":       deployPostgresPair,
		"pcs-commands":     runEachKindOfPcsCommand,
		"migration":        migrateThereAndBack,
		"remote-migration": migrateARemote,
	} {
		t.Run(name, func(t *testing.T) { test(t, system) })
	}
}

// migrateARemote takes a service over from a real pacemaker-remoted.
func migrateARemote(t *testing.T, system string) {
	pacemaker := startPacemaker(t, system, "r1")
	l := pacemaker.lab
	n1, r1 := l.Node("n1"), l.Node("r1")
	for _, n := range l.Nodes {
		n.Sh("install -d /etc/pacemaker; echo a-key-for-this-test | install -g haclient -m 640 /dev/stdin /etc/pacemaker/authkey")
	}
	// Its package conflicts with Pacemaker's, so it is unpacked beside that.
	archive, err := exec.Command("chroot", system, "sh", "-ec", `cd "$(mktemp -d)"; trap 'rm -r "$PWD"' EXIT
		apt-get download pacemaker-remote >&2; dpkg-deb --fsys-tarfile ./*.deb`).Output()
	testenv.Must(t, err)
	r1.RunInput(string(archive), "tar", "-x", "-C", "/", "./usr/sbin/pacemaker-remoted")
	remoted := r1.Spawn("remoted", "pacemaker-remoted")
	n1.RunInput(`<configuration><resources>`+
		lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 n2 n3 r1")+
		lab.Primitive("r1", "ocf:pacemaker:remote", "10s", "server", r1.Address)+lab.Journalled("web")+
		`</resources><constraints><rsc_location id="there" rsc="web"><rule id="only" score="-INFINITY">
		<expression id="not-r1" attribute="#uname" operation="ne" value="r1"/></rule></rsc_location>
		</constraints></configuration>`, "cibadmin", "--modify", "--xml-pipe")
	pacemaker.await("Started r1")
	mark := len(l.Journal())

	pacemaker.handOver()
	remoted.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "pacemaker-remoted stops", func() bool { return !remoted.Runs() })
	l.AwaitOnline(l.Controllers...)
	r1.RunInput(n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
	r1.Systole("compat", "link", "--force")
	r1.StartAgent()
	n1.Systole("migrate", "adopt")
	caused(t, l, mark, "")

	r1.Crash("web")
	testenv.Eventually(t, "Systole recovers web", func() bool { return len(l.Journal()[mark:].Only("start")) > 0 })
	caused(t, l, mark, "died web r1, stop web r1, start web r1")
}

// runEachKindOfPcsCommand has pcs 0.12 write each kind of element to a running cluster, and read the status of them all.
func runEachKindOfPcsCommand(t *testing.T, system string) {
	n1 := startOn(t, system, 1).Node("n1")
	for command := range strings.Lines(`resource create a ocf:lab:Journal group site --future
		resource create db ocf:lab:Journal promotable meta notify=true --future
		status query resource a is-in-group site
		resource bundle create box container podman image=box replicas=1 network control-port=3124 --disabled
		resource meta site priority=1
		resource defaults update resource-stickiness=5
		resource op defaults update timeout=50s
		resource utilization a cpu=1
		constraint colocation add site with Promoted db-clone
		constraint order promote db-clone then start site
		constraint location site rule 'date gt 2020-01-01 and #uname eq n1'
		constraint config --all
		stonith create second fence_lab pcmk_host_list=n1
		stonith level add 1 n1 power second
		tag create all site db-clone
		alert create path=/bin/true id=mail
		acl role create reader read xpath /cib
		node attribute n1 rack=1
		property describe tolerance
		status wait 60
		resource restart a
		resource refresh a
		status --full
		cluster verify
		resource delete db`) {
		if result := n1.Try("sh", "-c", "pcs "+strings.TrimSpace(command)); result.Code != 0 {
			t.Errorf("pcs %s: %s", strings.TrimSpace(command), result)
		}
	}
	mentions(t, n1.Run("pcs", "config"), "Bundle: box", "Alert: mail", "Level 1")
}
