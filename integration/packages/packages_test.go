// Package packages tests the deb packages as admins use them: on container nodes
// with their own systemd, and, with the tag "long", on virtual machines.
package packages

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// The two releases that the tests build, the second to upgrade to.
const (
	first  = "1.0.0"
	second = "1.0.1"
)

func buildPackages(t *testing.T, folder string) {
	t.Helper()
	for _, version := range []string{first, second} {
		build := exec.Command("../../packaging/build", folder)
		build.Env = append(os.Environ(), "VERSION="+version, "ARCHES="+runtime.GOARCH, "FORMATS=deb")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
}

func TestThePackageInstallsUpgradesAndLeaves(t *testing.T) {
	l := lab.New(t, lab.Options{Controllers: 3, Machines: true, NoSetup: true, NoLinks: true})
	buildPackages(t, l.Folder+"/debs")
	install := func(n *lab.Node, version string) { n.Privileged("sh", "-c", "dpkg -i /mnt/debs/*_"+version+"_*.deb") }
	for _, n := range l.Nodes {
		n.WriteFile("/usr/sbin/crm_mon", "#!/bin/sh\necho another program\n", 0o755)
		install(n, first)
	}
	n1 := l.Nodes[0]
	n1.Systole("cluster", "setup", "shop", "n1="+n1.Address, "n2="+l.Nodes[1].Address, "n3="+l.Nodes[2].Address)
	for _, n := range l.Nodes[1:] {
		n1.CopyTo(n, "/etc/systole")
	}
	for _, n := range l.Nodes {
		n.Run("systemctl", "enable", "--now", "systole")
	}
	l.AwaitOnline(l.Nodes...)
	n1.Systole("property", "set", "tolerance=10s")
	n1.Systole("fence", "create", "power", "fence_lab", "pcmk_host_list=n1,n2,n3")
	l.Hook("web", `[ $action != start ] || { setsid sleep 1d >/dev/null 2>&1 & echo $! >/run/web.pid; }`)
	n1.Systole("resource", "create", "web", "ocf:lab:Journal", "--wait")
	owner := l.AwaitOwner("web")
	if status := n1.Run("crm_mon", "-1"); !strings.Contains(status, "Started "+owner.Name) {
		t.Errorf("crm_mon says:\n%s", status)
	}
	// crmsh uses the cluster only while this unit is active, and no script may take its stop for the node's.
	standInIsActive := func() bool { return owner.Try("systemctl", "is-active", "pacemaker.service").Code == 0 }
	if owner.Try("systemctl", "stop", "pacemaker.service").Code == 0 || !standInIsActive() {
		t.Error("pacemaker.service does not stay active while Systole is")
	}
	service := func() string {
		return owner.Sh(`p=$(cat /run/web.pid); echo $p $(cat /proc/$p/oom_score_adj) $(cut -d' ' -f19 /proc/$p/stat)`)
	}
	before := service()
	if strings.Contains(before, "-") {
		t.Errorf("the service has inherited the agent's favours: its pid, OOM score and nice value are %s", before)
	}

	for _, n := range l.Nodes {
		install(n, second)
		testenv.Eventually(t, n.Name+" runs the new version", func() bool {
			for _, known := range l.State().Cluster.Nodes {
				if known.Name == n.Name {
					return known.Version == second && known.Online
				}
			}
			return false
		})
	}
	owner.Run("systemctl", "kill", "--kill-whom=main", "--signal=KILL", "systole")
	testenv.Eventually(t, "systemd has restarted the agent", func() bool {
		return owner.Run("systemctl", "show", "--property=NRestarts,ActiveState", "systole") == "NRestarts=1\nActiveState=active\n"
	})
	l.Settle()
	testenv.Eventually(t, "pacemaker.service is active again", standInIsActive)
	if journal := l.Journal().String(); journal != "start web "+owner.Name || service() != before {
		t.Fatalf("after an upgrade and a crash the journal has %q, and the service is %s, not %s", journal, service(), before)
	}

	owner.Privileged("dpkg", "--remove", "systole-pacemaker-tools", "systole")
	if slices.Contains(l.Active("web"), owner.Name) || len(l.Fenced()) > 0 {
		t.Errorf("after its removal the journal has %s", l.Journal())
	}
	l.AwaitOwner("web", owner)
	if standInIsActive() {
		t.Error("pacemaker.service has outlasted the packages")
	}
	if got := owner.Sh("test -s /etc/systole/cluster.key; ls /var/lib/systole >/dev/null; crm_mon"); got != "another program\n" {
		t.Errorf("crm_mon is not restored: %s", got)
	}
}
