package services

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// held is a real service that a day's administration is tried on. It can be defined
// in two ways, which hold the things "one" and "two".
type held struct {
	// create has the words of "resource create" after the id, for the first definition.
	create string
	// redefine is a sed script that turns the first definition into the second.
	redefine string
	// adjust is a parameter that changes nothing of what is held.
	adjust string
	// look is a script that names the things that a machine holds.
	look string
	// lose is a script that takes the thing "one" away behind the cluster's back.
	lose string
	// identity, if set, is a script whose output only a restart changes. The adjustment must then be a reload.
	identity string
}

// administer loses, changes, reloads, renames, moves and removes a service, and looks at the machines after each.
func administer(t *testing.T, l *lab.Lab, h held) {
	n1, n2 := l.Node("n1"), l.Node("n2")
	edit := func(script string) string {
		return "cibadmin -Q -o configuration | sed -E '" + script + "' | cibadmin --replace -o configuration --xml-pipe"
	}
	step := func(command, want string) {
		t.Helper()
		n1.Sh(command)
		l.Settle()
		var found []string
		for _, n := range l.Nodes {
			for thing := range strings.FieldsSeq(n.Try("sh", "-c", h.look).Stdout) {
				found = append(found, thing+" on "+n.Name)
			}
		}
		if got := strings.Join(found, ", "); got != want || len(l.Fenced()) > 0 {
			t.Fatalf("after %s\nthe machines hold %q, want %q; fenced: %v\n%s",
				command, got, want, l.Fenced(), n1.Try("systole", "status"))
		}
		expectNoFailures(t, l)
	}
	n1.Sh("systole resource create first " + h.create + " op monitor interval=1h --disabled")
	l.Create(lab.Location("first", "n1", "INFINITY"))
	step("systole resource enable first", "one on n1")
	// Only an event can run that monitor.
	n1.Sh(h.lose)
	awaitFailure(t, l, "first", cib.TaskMonitor)
	l.Settle()
	step("systole resource cleanup first", "one on n1")

	// Without a monitor, nothing mends a mistake before it is seen.
	step(`cibadmin --delete-all --force --xpath "//op[@name='monitor']"`, "one on n1")
	step(edit(h.redefine), "two on n1")
	if h.adjust != "" {
		before := n1.Sh(h.identity)
		step("systole resource update first "+h.adjust, "two on n1")
		if after := n1.Sh(h.identity); after != before {
			t.Errorf("the change of %s restarted it: %s became %s", h.adjust, before, after)
		}
	}
	step(edit("s/first/second/g"), "two on n1")
	step(edit(`s/ node="n1"/ node="n2"/`), "two on n2")
	step(edit(`s/second/third/g; s/ node="n2"/ node="n1"/`), "two on n1")
	step(edit(`s/ node="n1"/ node="n2"/`), "two on n2")

	// The usual upgrade: Systole is restarted during maintenance, and the resource is removed meanwhile.
	step("systole property set maintenance-mode=true", "two on n2")
	leaveAndReturn(l, n2)
	step(`cibadmin --delete-all --force --xpath "//rsc_location[@rsc='third'] | //primitive[@id='third']"`, "two on n2")
	step("systole resource refresh", "two on n2")
	testenv.Eventually(t, "the removed resource is known again", func() bool { return inspect(l).Resource("third") != nil })
	step("systole property set maintenance-mode=false", "")
}

func leaveAndReturn(l *lab.Lab, n *lab.Node) {
	if n.Agent() == nil {
		n.Run("systemctl", "restart", "systole")
	} else {
		n.StopAgent()
		n.StartAgent()
	}
	l.AwaitOnline(n)
}

func TestAnAddressIsHeldOnceThroughEveryChange(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/IPaddr2", "resource-agents")
	t.Parallel()
	administer(t, lab.Start(t, 3), held{
		create: "ocf:heartbeat:IPaddr2 ip=198.51.100.1 cidr_netmask=24 nic=eth0", redefine: `s/198.51.100.1"/198.51.100.2"/`,
		lose: "ip address del 198.51.100.1/24 dev eth0", adjust: "arp_count=1",
		look: `ip -o address | sed -n 's|.* 198.51.100.1/.*|one|p; s|.* 198.51.100.2/.*|two|p'`,
	})
}

func TestNginxRunsOnceThroughEveryChange(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/nginx", "resource-agents")
	testenv.NeedFile(t, "/usr/sbin/nginx", "nginx-light")
	t.Parallel()
	l := lab.Start(t, 3)
	for _, n := range l.Nodes {
		for port, name := range map[int]string{8001: "one", 8002: "two"} {
			n.WriteFile("/etc/nginx/"+name+".conf", fmt.Sprintf("user root;\npid /run/%s.pid;\nerror_log /run/%[1]s.log;\nevents {}\n"+
				"http {\naccess_log off;\nclient_body_temp_path /run/%[1]s-body;\nserver {\nlisten %d;\n}\n}\n", name, port), 0o644)
		}
	}
	administer(t, l, held{
		create: "ocf:heartbeat:nginx configfile=/etc/nginx/one.conf", redefine: "s/one.conf/two.conf/",
		lose:   "pkill -KILL nginx",
		adjust: "status10regex=ready", identity: "cat /run/two.pid", look: `ss -Hltn | sed -n 's/.*:8001 .*/one/p; s/.*:8002 .*/two/p'`,
	})
}

// machinePair returns two machines whose agents are services, with the right to mount.
func machinePair(t *testing.T, prepare func(*lab.Node)) *lab.Lab {
	l := lab.New(t, lab.Options{Controllers: 2, Machines: true})
	for _, n := range l.Nodes {
		prepare(n)
		addUnit(n, "systole.service", "ExecStart=/usr/sbin/systole agent", "KillMode=process")
		n.Run("systemctl", "start", "systole")
	}
	l.AwaitOnline(l.Nodes...)
	l.Create(lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 n2"))
	l.Settle()
	return l
}

func TestAUnitRunsOnceThroughEveryChange(t *testing.T) {
	t.Parallel()
	l := machinePair(t, func(n *lab.Node) {
		addUnit(n, "idle@.service", "ExecStart=/bin/sleep infinity", "ExecStop=/bin/sleep 0.2")
	})
	administer(t, l, held{
		create: "systemd:idle@one", redefine: "s/idle@one/idle@two/", lose: "systemctl stop idle@one",
		look: "for unit in one two; do systemctl is-active --quiet idle@$unit && echo $unit; done",
	})
}

func TestAFileSystemIsMountedOnceThroughEveryChange(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "mkfs.ext4", "e2fsprogs")
	t.Parallel()
	image := filepath.Join(t.TempDir(), "disk")
	output, err := exec.Command("sh", "-ec", `mkfs.ext4 -q "$0" 16M >&2; losetup --find --show "$0"`, image).Output()
	if err != nil {
		testenv.Lacks(t, "a loop device ("+err.Error()+")")
	}
	device := strings.TrimSpace(string(output))
	t.Cleanup(func() { testenv.Must(t, exec.Command("losetup", "--detach", device).Run()) })
	numbers, err := exec.Command("stat", "--format=%Hr %Lr", device).Output()
	testenv.Must(t, err)
	l := machinePair(t, func(n *lab.Node) {
		// The agent insists on two programs that it does not use here.
		n.Sh("ln -s /bin/false /usr/sbin/modprobe; ln -s /bin/false /usr/bin/fuser")
		n.Privileged("sh", "-ec", "mkdir /srv/one /srv/two; mknod /dev/shared b "+string(numbers))
	})
	administer(t, l, held{
		create:   "ocf:heartbeat:Filesystem device=/dev/shared directory=/srv/one fstype=ext4 force_unmount=safe --force",
		lose:     "systemd-run --wait umount /srv/one",
		redefine: "s|/srv/one|/srv/two|", adjust: "fast_stop=no", look: `sed -n 's|^[^ ]* /srv/\([a-z]*\) .*|\1|p' /proc/1/mounts`,
	})
}
