package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/ops"
)

func putPair(t *testing.T, l *lab.Lab, resource, kind, name, value string) {
	t.Helper()
	if err := l.Leader().Cluster().Edit(t.Context(), "change a resource", func(root *cib.Element) error {
		owner, _, err := ops.FindResource(root, resource)
		if err == nil {
			_, _, err = cib.Sets{Root: root, Owner: owner, Kind: cib.SetKind(kind)}.Put(name, value)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	l.Settle()
}

func putScore(t *testing.T, n *lab.Node, resource, score string) {
	t.Helper()
	update := api.AttributeUpdate{Name: "master-" + resource, Value: score}
	if _, err := api.SetAttribute.Call(t.Context(), n.Cluster(), update); err != nil {
		t.Fatal(err)
	}
}

func TestPromotionFollowsScoresAndEveryChangeIsAnnounced(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(lab.Wrap("clone", "db-clone", lab.Journalled("db", "score", "none"), "promotable", "true", "notify", "true"))
	l.Settle()
	first, second := l.Followers()[0], l.Followers()[1]
	putScore(t, first, "db", "10")
	l.AwaitPromoted("db")
	l.Settle()
	heard := func(since int, n *lab.Node) (notices []string) {
		for _, event := range l.Journal()[since:].Only("notify") {
			if event.Node == n.Name {
				notices = append(notices, event.Detail)
			}
		}
		return notices
	}

	// News that comes in the middle of a promotion must not cost its notification.
	l.Hook("db", `[ $action != promote ] || { crm_attribute --lifetime reboot --name news --update "$node"; sleep 0.3; }`)
	mark := len(l.Journal())
	putScore(t, second, "db", "100")
	l.AwaitPromoted("db", first)
	l.Settle()
	expectEvents(t, l.Journal()[mark:].Only("start", "stop", "promote", "demote"),
		fmt.Sprintf("demote db %s, promote db %s", first, second))
	for _, n := range l.Controllers {
		if got := heard(mark, n); !slices.Equal(got, []string{"pre-demote", "post-demote", "pre-promote", "post-promote"}) {
			t.Errorf("%s heard %v", n, got)
		}
	}

	mark = len(l.Journal())
	second.PowerOff()
	l.AwaitPromoted("db", second)
	l.Settle()
	got := heard(mark, first)
	if !slices.Contains(got, "post-stop") || slices.Index(got, "post-stop") > slices.Index(got, "pre-promote") {
		t.Errorf("after the fencing, %s heard %v", first, got)
	}
}

func TestARestartLeavesAResourceWhereItWas(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(lab.Journalled("web"))
	l.Settle()
	l.Leader().Systole("resource", "move", "web", "n3")
	mark := len(l.Journal())
	l.Leader().Systole("resource", "restart", "web", "--wait", "60")
	l.Settle()
	expectEvents(t, l.Journal()[mark:], "stop web n3, start web n3")
	if left := l.Leader().Systole("constraint"); strings.Contains(left, "cli-") {
		t.Errorf("it left %s", left)
	}
}

func TestResourcesMigrateReloadAndFollowTickets(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(lab.Journalled("vm", "tuning", "1"), lab.Location("vm", "n1", "10"))
	putPair(t, l, "vm", "meta_attributes", "allow-migrate", "true")
	step := func(want string, cause func()) {
		t.Helper()
		mark := len(l.Journal())
		cause()
		l.Settle()
		expectEvents(t, l.Journal()[mark:], want)
	}
	step("migrate_to vm n1, migrate_from vm n2, stop vm n1", func() { l.Create(lab.Location("vm", "n2", "100")) })
	step("reload vm n2", func() { putPair(t, l, "vm", "instance_attributes", "tuning", "2") })
	step("stop vm n2, start vm n2", func() { putPair(t, l, "vm", "instance_attributes", "setting", "2") })
	step("stop vm n2", func() { l.Create(`<rsc_ticket id="vm-site" rsc="vm" ticket="site" loss-policy="stop"/>`) })
	step("start vm n2", func() {
		if err := l.Leader().Cluster().SetTicket(t.Context(), "site", cib.Pairs{{Name: "granted", Value: "true"}}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestDateRulesAndFailureTimeoutsWakeTheScheduler(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(lab.Journalled("web"), lab.Location("web", "n1", "100"))
	putPair(t, l, "web", "meta_attributes", "migration-threshold", "1")
	putPair(t, l, "web", "meta_attributes", "failure-timeout", "3s")
	l.Node("n1").Crash("web")
	testenv.Eventually(t, "web has left n1, and come back", func() bool {
		starts := l.Journal().Only("start").Nodes()
		return len(starts) == 3 && starts[1] != "n1" && starts[2] == "n1"
	})

	due := time.Now().Add(2 * time.Second).Truncate(time.Second)
	l.Create(fmt.Sprintf(`<rsc_location id="later" rsc="web"><rule id="later-r" score="1000">
		<expression id="later-n" attribute="#uname" operation="eq" value="n3"/>
		<date_expression id="later-d" operation="gt" start="%s"/></rule></rsc_location>`, due.UTC().Format(time.RFC3339)))
	l.AwaitActive("web", "n3")
	if starts := l.Journal().Only("start"); starts[len(starts)-1].At.Before(due) {
		t.Errorf("it moved before %s: %v", due, starts[len(starts)-1].At)
	}
}

func TestASlowStartHoldsUpOnlyWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Hook("slow", `[ $action != start ] || { : >/mnt/begun; until [ -e /mnt/go ]; do sleep 0.05; done; }`)
	l.Create(lab.Journalled("web"), lab.Wrap("group", "chain", lab.Journalled("slow")+lab.Journalled("after")))
	awaitFile(t, l, "begun")
	l.AwaitOwner("web").Crash("web")
	testenv.Eventually(t, "web is recovered", func() bool { return len(l.Journal().Of("web").Only("start")) == 2 })
	expectEvents(t, l.Journal().Of("after"), "")
	if err := os.WriteFile(filepath.Join(l.Folder, "go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	l.Settle()
	if got := l.Journal().Only("start", "stop").String(); strings.Count(got, "slow") != 1 || strings.Count(got, "after") != 1 {
		t.Errorf("the journal has %s", got)
	}
}

func TestAShutdownLockKeepsAResourceForItsNode(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	owner := l.Leader()
	l.Create(lab.Journalled("web"), lab.Location("web", owner.Name, "100"))
	setOptions(t, l, "shutdown-lock", "true")
	owner.StopAgent()
	l.Settle()
	expectEvents(t, l.Journal(), fmt.Sprintf("start web %s, stop web %[1]s", owner))
	owner.Reboot()
	l.AwaitActive("web", owner.Name)
	if starts := l.Journal().Only("start"); len(starts) != 2 {
		t.Errorf("the journal has %s", starts)
	}
}
