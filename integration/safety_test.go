package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// holdAt is a hook that makes an action wait until release is called.
func holdAt(action string) string {
	return fmt.Sprintf(`[ $action != %s ] || { : >/mnt/begun; until [ -e /mnt/go ]; do sleep 0.05; done; }`, action)
}

func release(t *testing.T, l *lab.Lab) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(l.Folder, "go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestANotificationOutlivesTheNodeThatPlannedIt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	setOptions(t, l, "tolerance", "10s")
	l.Create(lab.Wrap("clone", "db-clone", lab.Journalled("db", "score", "none"), "promotable", "true", "notify", "true"))
	l.Settle()
	l.Hook("db", holdAt("promote"))
	mark := len(l.Journal())
	putScore(t, l.Followers()[0], "db", "10")
	awaitFile(t, l, "begun")
	restartInPlace(t, l.Leader())
	release(t, l)
	l.AwaitPromoted("db")
	l.Settle()
	heard := map[string][]string{}
	for _, event := range l.Journal()[mark:].Only("notify") {
		heard[event.Node] = append(heard[event.Node], event.Detail)
	}
	for _, n := range l.Controllers {
		if !slices.Equal(heard[n.Name], []string{"pre-promote", "post-promote"}) {
			t.Errorf("%s heard %v", n, heard[n.Name])
		}
	}
}

func TestAMigrationWhoseSourceAndElectedNodeDieIsFoundOnItsTarget(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	source, target, other := l.Leader(), l.Followers()[0], l.Followers()[1]
	l.Create(lab.Journalled("vm"), lab.Location("vm", source.Name, "100"), lab.Location("vm", other.Name, "50"))
	putPair(t, l, "vm", "meta_attributes", "allow-migrate", "true")
	l.Hook("vm", holdAt("migrate_to"))
	l.Create(lab.Location("vm", target.Name, "1000"))
	awaitFile(t, l, "begun")

	// As with a hypervisor, it arrives before the target's agent has been called.
	target.Sh("echo started >/run/resource-agents/Journal.vm")
	l.Create(`<rsc_location id="vm-elsewhere" rsc="vm" node="` + other.Name + `" score="5000"/>`)
	l.Hook("vm", ":")
	mark := len(l.Journal())
	source.PowerOff()
	l.AwaitActive("vm", other.Name)
	l.Settle()
	expectEvents(t, l.Journal()[mark:].Of("vm"), fmt.Sprintf("migrate_to vm %s, migrate_from vm %s, stop vm %[1]s", target, other))
}

func TestForgettingAPromotedInstanceDisturbsNothing(t *testing.T) {
	t.Parallel()
	l := withDatabase(t)
	l.Create(`<rsc_colocation id="with" rsc="web" with-rsc="db-clone" with-rsc-role="Promoted" score="INFINITY"/>`)
	l.Settle()
	promoted, mark := l.AwaitPromoted("db"), len(l.Journal())
	l.Hook("db", `[ $action != monitor ] || sleep 0.3`)
	promoted.Run("crm_resource", "--refresh", "--resource", "db", "--node", promoted.Name)
	l.Settle()
	expectEvents(t, l.Journal()[mark:], "")
}

// Incident: the watchdog was armed before a bad configuration was noticed, and the node rebooted for ever.
func TestAFailedStartUpNeverOpensTheWatchdog(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n := l.Node("n1")
	// A plain file stands in for the device. An agent that opens it finds that out, and writes the disarming V.
	n.Sh("set -C; [ ! -e /dev/watchdog ]; : >/dev/watchdog")
	opened := func() bool { return n.Run("cat", "/dev/watchdog") != "" }
	setOptions(t, l, "stonith-watchdog-timeout", "10s")
	testenv.Eventually(t, "a node in good standing opens its watchdog", opened)
	for _, controller := range l.Controllers {
		controller.StopAgent()
	}

	n.Sh("[ -f /dev/watchdog ]; : >/dev/watchdog; mv /etc/systole /etc/systole.kept")
	if n.StartAgent(); n.Agent().Wait() == 0 || opened() {
		t.Errorf("without settings, the agent succeeded or opened the watchdog:\n%s", n.Log("agent"))
	}
	n.Sh("mv /etc/systole.kept /etc/systole")
	logged := len(n.Log("agent"))
	n.StartAgent()
	testenv.Eventually(t, "the node finds itself alone", func() bool {
		return strings.Contains(n.Log("agent")[logged:], "acts alone")
	})
	if opened() {
		t.Error("it opened the watchdog without quorum")
	}
}
