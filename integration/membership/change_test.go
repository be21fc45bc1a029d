package membership

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
)

func TestControllersAreAddedReplacedAndRemovedWhileAServiceRuns(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"n4", "n5"}})
	l.StartCluster()
	n1, n2, n3, n4, n5 := l.Nodes[0], l.Nodes[1], l.Nodes[2], l.Nodes[3], l.Nodes[4]
	set(t, n1, "dc-deadtime", "3s")
	serve(t, l, n1)
	check := undisturbed(t, l)

	refused(t, n1, "used twice", "cluster", "node", "add", "n4="+n2.Address)
	refused(t, n1, "may still run resources", "cluster", "node", "remove", "n3")
	refused(t, n1, "no controller n9", "cluster", "node", "remove", "n9")
	refused(t, n1, "may still run resources", "cluster", "node", "remove", "n3", "--dry-run")
	rehearse(t, n1, "Would add n4", "cluster", "node", "add", "n4="+n4.Address)
	if now := membership(n1).Controllers; len(now) != 3 {
		t.Fatalf("a dry run left the controllers %v", now)
	}

	// One controller misses the change, and the new one is late.
	n2.StopAgent()
	n1.Systole("cluster", "node", "add", "n4="+n4.Address)
	outlast()
	n1.CopyTo(n4, "/etc/systole")
	n4.StartAgent()
	n2.StartAgent()
	l.AwaitOnline(n1, n2, n3, n4)
	awaitVoters(t, n2, "n1", "n2", "n3", "n4")

	n3.StopAgent()
	n2.Systole("cluster", "node", "replace", "n3", "n5="+n5.Address)
	n2.CopyTo(n5, "/etc/systole")
	n5.StartAgent()
	awaitVoters(t, n5, "n1", "n2", "n4", "n5")
	n3.StartAgent()
	awaitProblem(t, n3, "n3 is not among the controllers")
	n3.PowerOff()

	for _, n := range []*lab.Node{n2, n4} {
		n.StopAgent()
		n1.Systole("cluster", "node", "remove", n.Name)
	}
	awaitVoters(t, n1, "n1", "n5")
	check()
	if configured(l, `uname="n3"`) {
		t.Error("the configuration still has the removed node")
	}

	// What is left is a pair.
	n1.PowerOff()
	l.AwaitActive("web", n5.Name)
}

func allLinksUp(n *lab.Node, count int) bool {
	m := membership(n)
	return len(m.Controllers) > 0 && !slices.ContainsFunc(m.Controllers, func(c api.Controller) bool {
		return c.Name != n.Name && (len(c.Links) != count || slices.ContainsFunc(c.Links, func(l api.Link) bool { return !l.Up }))
	})
}

func TestASecondLinkMakesTheLossOfTheFirstNoEvent(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 2, Networks: 2, NoSetup: true})
	n1, n2 := l.Controllers[0], l.Controllers[1]
	// The first link goes by host names, and the second by IPv6.
	for i, n := range l.Controllers {
		n.WriteFile("/etc/hosts", fmt.Sprintf("%s one.example\n%s two.example\n", n1.Address, n2.Address), 0o644)
		n.Run("ip", "address", "add", fmt.Sprintf("2001:db8::%d/64", i+1), "dev", "eth1", "nodad")
	}
	n1.Systole("cluster", "setup", "lab", "n1=one.example", "n2=two.example")
	n1.CopyTo(n2, "/etc/systole")
	l.StartCluster()
	serve(t, l, n1)
	check := undisturbed(t, l)

	refused(t, n1, "must keep an address that works", "cluster", "node", "set", "n2=2001:db8::2")
	n1.Systole("cluster", "node", "set", "n1=one.example,[2001:db8::1]:6000")
	n1.Systole("cluster", "node", "set", "n2=two.example,[2001:db8::2]:6000")
	testenv.Eventually(t, "both links are up", func() bool { return allLinksUp(n1, 2) && allLinksUp(n2, 2) })
	n2.Unplug(0)
	set(t, n2, "written", "over-the-second-link")
	outlast()
	check()
	if shown := n1.Systole("cluster", "show"); !strings.Contains(shown, "two.example:5410 down") {
		t.Errorf("the lost link does not show:\n%s", shown)
	}
	l.AwaitProblem("has lost its link to")
	if log := n1.Log("agent") + n2.Log("agent"); strings.Contains(log, "lost the connection") {
		t.Error("the streams did not outlive the link")
	}
}

func TestTheKeyIsRotatedWhileAServiceRuns(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n3 := l.Controllers[0], l.Controllers[2]
	serve(t, l, n1)
	check := undisturbed(t, l)
	const path = "/etc/systole/cluster.key"
	old := n1.Run("cat", path)

	n3.StopAgent()
	refused(t, n1, "the key is unchanged", "cluster", "key", "rotate")
	refused(t, n1, "the key is unchanged", "cluster", "key", "rotate", "--dry-run")
	n3.StartAgent()
	l.AwaitOnline(l.Controllers...)
	rehearse(t, n1, "Would give every controller a new key", "cluster", "key", "rotate")
	rehearse(t, n1, "Would stop accepting", "cluster", "key", "retire")
	if n1.Run("cat", path) != old {
		t.Fatal("a dry run changed the key")
	}
	retry(t, n1, "cluster", "key", "rotate")
	current := n1.Run("cat", path)
	for _, n := range l.Controllers {
		if key := n.Run("cat", path); key != current || strings.Contains(key, old) {
			t.Fatalf("%s does not hold just the new key", n)
		}
	}
	outlast()

	n3.StopAgent()
	n3.WriteFile(path, old, 0o600)
	n3.StartAgent()
	awaitProblem(t, n3, "need the same cluster.key")
	n3.PowerOff()
	n3.PowerOn()
	n3.WriteFile(path, current, 0o600)
	n3.StartAgent()
	l.AwaitOnline(l.Controllers...)
	check()
}

func TestAClusterIsRebuiltFromItsBackup(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1 := l.Controllers[0]
	serve(t, l, n1)
	testenv.Eventually(t, "a ticket is granted", func() bool {
		state := cib.Pairs{{Name: "granted", Value: "true"}, {Name: "standby", Value: "true"}}
		return n1.Cluster().SetTicket(t.Context(), "site", state) == nil
	})
	n1.Systole("cluster", "backup", "/mnt/saved.tar.gz")
	refused(t, n1, "already exists", "cluster", "backup", "/mnt/saved.tar.gz")
	n1.Sh("head -c 300 /mnt/saved.tar.gz >/tmp/cut.tar.gz")
	refused(t, n1, "not a whole Systole backup", "cluster", "restore", "/tmp/cut.tar.gz")
	key := membership(n1).Keys

	for _, n := range l.Controllers {
		n.Unplug()
	}
	for _, n := range l.Controllers {
		n.PowerOff()
	}
	for _, n := range l.Controllers {
		n.PowerOn()
		n.Run("rm", "-r", "/etc/systole", "/var/lib/systole")
		n.Systole("cluster", "restore", "/mnt/saved.tar.gz")
		n.StartAgent()
	}
	l.AwaitOnline(l.Controllers...)
	l.Settle()
	got := n1.Systole("cluster", "restore", "/mnt/saved.tar.gz", "--dry-run")
	if !strings.Contains(got, `+    <primitive id="web"`) || len(l.State().Config.Resources) > 0 {
		t.Errorf("the dry run changed something, or said: %s", got)
	}
	retry(t, n1, "cluster", "restore", "/mnt/saved.tar.gz")
	l.AwaitOwner("web")
	if now := membership(n1).Keys; !slices.Equal(now, key) {
		t.Errorf("the key is %v, not %v", now, key)
	}
	testenv.Eventually(t, "the ticket is back, without its grant", func() bool {
		tickets := l.State().Status.Tickets
		return len(tickets) == 1 && tickets[0].Standby && !tickets[0].Granted
	})
}

func TestAReinstalledControllerWhoseClockIsBehindItsLastBootIsHeard(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n3 := l.Controllers[0], l.Controllers[2]
	n3.StopAgent()
	ahead := time.Now().Add(24 * time.Hour).UnixNano()
	n3.WriteFile("/var/lib/systole/boot", fmt.Sprintf("1 %d %[1]d\n", ahead), 0o600)
	n3.StartAgent()
	l.AwaitOnline(l.Controllers...)
	n3.StopAgent()
	n3.Run("rm", "-r", "/var/lib/systole")
	n3.StartAgent()
	l.AwaitOnline(l.Controllers...)
	testenv.Eventually(t, "its attribute reaches the others", func() bool {
		n3.Try("attrd_updater", "--name", "colour", "--update", "teal")
		return strings.Contains(n1.Try("attrd_updater", "--name", "colour", "--query", "--node", n3.Name).Stdout, "teal")
	})
	expectFenced(t, l)
}

func TestTheWayBackFromTheLossOfAMajority(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n2, n3 := l.Controllers[0], l.Controllers[1], l.Controllers[2]
	set(t, n1, "dc-deadtime", "3s")
	serve(t, l, n2)
	refused(t, n1, "nothing to rejoin", "cluster", "rejoin", "--dry-run")
	n2.Unplug()
	n3.Unplug()
	n2.PowerOff()
	n3.PowerOff()
	awaitProblem(t, n1, "has no majority")
	rehearse(t, n1, "n3 for lost", "cluster", "force")
	if now := voters(n1); len(now) == 1 {
		t.Fatalf("a dry run left the voters %v", now)
	}
	retry(t, n1, "cluster", "force", "--yes")
	l.AwaitActive("web", n1.Name)
	l.Settle()

	n2.PowerOn()
	n2.Run("rm", "-r", "/var/lib/systole")
	n2.StartAgent()
	n3.Reboot()
	awaitVoters(t, n1, "n1", "n2")
	awaitProblem(t, n3, "systole cluster rejoin")
	rehearse(t, n3, "Would set aside", "cluster", "rejoin")
	retry(t, n3, "cluster", "rejoin", "--yes")
	l.AwaitOnline(l.Controllers...)
	awaitVoters(t, n3, "n1", "n2", "n3")
	n1.PowerOff()
	l.AwaitOwner("web", n1)
}

func TestARollingUpgradeRestartsNoService(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	build := exec.Command("go", "build", "-ldflags=-s -X systole/internal/wire.protocol=3",
		"-o", filepath.Join(l.Folder, "newer"), "systole/cmd/systole")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	n1 := l.Controllers[0]
	l.Create(lab.Wrap("clone", "everywhere", lab.Journalled("each")))
	serve(t, l, n1)
	check := undisturbed(t, l)

	n1.Sh(`cp "$(command -v systole)" /mnt/older`)
	for i, n := range l.Controllers {
		if inUse := membership(n).Protocol; inUse > 2 {
			t.Fatalf("protocol %d is in use with only %d nodes upgraded", inUse, i)
		}
		n.Sh(`install /mnt/newer "$(command -v systole)"`)
		n.Agent().Signal(syscall.SIGHUP)
		for _, observer := range l.Controllers {
			testenv.Eventually(t, observer.Name+" sees the upgrade of "+n.Name, func() bool {
				seen := membership(observer).Controllers
				return len(seen) == 3 && seen[i].Protocol == 3
			})
		}
		set(t, n, "upgraded", n.Name)
	}
	for _, n := range l.Controllers {
		testenv.Eventually(t, "the new protocol is in use", func() bool { return membership(n).Protocol == 3 })
	}
	check()

	n3 := l.Controllers[2]
	n3.StopAgent()
	n3.Sh(`install /mnt/older "$(command -v systole)"`)
	refused(t, n3, "too old for the cluster", "agent")
	n3.Run("rm", "-r", "/var/lib/systole/store")
	n3.StartAgent()
	awaitProblem(t, n3, "n3 is too old for this cluster")
}
