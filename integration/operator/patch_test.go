package operator

import (
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
)

// serving returns a cluster with a database that is promoted on n2, and a service on n3 that needs it.
// The scheduler would choose neither node by itself.
func serving(t *testing.T, options lab.Options) *lab.Lab {
	t.Helper()
	l := lab.New(t, options)
	l.StartCluster()
	l.Node("n1").Sh(`systole resource create db ocf:lab:Journal \
			op monitor interval=1s op monitor interval=2s role=Promoted promotable --wait
		systole resource create app ocf:lab:Journal --disabled
		systole constraint order promote db-clone then app
		systole resource enable app --wait
		systole resource move db-clone n2
		systole resource move app ` + l.Controllers[len(l.Controllers)-1].Name)
	return l
}

func TestAStoppedClusterOutlivesAnyOrderOfPowerAndComesBackAsItWas(t *testing.T) {
	t.Parallel()
	l := serving(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
	n1, n2, n3, r1 := l.Node("n1"), l.Node("n2"), l.Node("n3"), l.Node("r1")
	join(l, r1, token(n1, "--remote"))
	n1.Sh(`systole resource create far ocf:lab:Journal --wait; systole resource move far r1
		systole property set tolerance=1s dc-deadtime=1s no-quorum-policy=fence`)
	configuration := func() string { return n1.Sh("systole constraint; systole property") }
	configured := configuration()

	n1.Systole("resource", "unmanage", "app")
	says(t, n1, "systole cluster stop", 3, "unmanaged .*app on n3")
	n1.Systole("resource", "manage", "app", "--wait")
	before := len(l.Journal())
	n1.Systole("cluster", "stop")
	events := l.Journal()[before:].Only("start", "stop", "promote", "demote")
	mentions(t, events.String(), "stop app n3.*demote db n2.*stop db n2")
	lacks(t, events.String(), "start|promote")
	says(t, n1, "systole status --check", 11, "(?s)1 warning.*The cluster is stopped")

	// Each wait is longer than it takes to fence a node.
	n2.PowerOff()
	says(t, n1, "systole events", 0, "n2 is lost")
	n3.StopAgent()
	time.Sleep(2 * time.Second)
	for _, node := range l.Nodes {
		node.PowerOff()
	}
	n3.Reboot()
	n1.Reboot()
	says(t, n1, "systole cluster start --wait 3s", 8, "waiting for: n2, r1\n.*--force")
	start := n3.Spawn("start", "systole", "cluster", "start")
	// The primary's agent is the last to allow a promotion.
	l.Hook("db", `[ $action-$node != start-n2 ] || { OCF_RESKEY_score=none; (sleep 2; crm_attribute -p db -v 5) >/dev/null 2>&1 & }`)
	n2.Reboot()
	r1.Reboot()
	if code := start.Wait(); code != 0 {
		t.Fatalf("the start ended with %d", code)
	}
	events = l.Journal()[before:]
	got := []string{events.Only("promote").String(), events.Only("start").Of("app").String(),
		events.Only("start").Of("far").String()}
	if want := []string{"promote db n2", "start app n3", "start far r1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	nobodyIsFenced(t, l)
	if after := configuration(); after != configured {
		t.Errorf("the configuration was:\n%s\nand is:\n%s", configured, after)
	}

	// A start without a node fences that node first.
	l.Hook("db", "")
	n1.Systole("cluster", "stop")
	n3.Freeze()
	says(t, n1, "systole events --last 1", 0, "n3 is lost")
	before = len(l.Journal())
	says(t, n1, "systole cluster start --force", 0, "app was running on n3, and now is on")
	mentions(t, l.Journal()[before:].Only("fenced", "start").String(), "^fenced - n3, start")
}

func TestAStoppedPairComesBackWhicheverBootsFirst(t *testing.T) {
	t.Parallel()
	l := serving(t, lab.Options{Controllers: 2})
	n1, n2 := l.Node("n1"), l.Node("n2")
	n1.Sh("systole property set tolerance=1s dc-deadtime=1s; systole cluster stop")
	// The network loses power first, for longer than either node would wait.
	l.Partition([]*lab.Node{n1}, []*lab.Node{n2})
	time.Sleep(4 * time.Second)
	n1.PowerOff()
	n2.PowerOff()
	l.Heal()
	n1.Reboot()
	time.Sleep(3 * time.Second)
	n2.Reboot()
	n1.Systole("cluster", "start")
	if got := slices.Concat(l.Promoted("db"), l.Active("app")); !slices.Equal(got, []string{"n2", "n2"}) {
		t.Errorf("the database and the service are on %v", got)
	}
	nobodyIsFenced(t, l)

	// Without its peer, a node needs the admin's word.
	n1.Systole("cluster", "stop")
	n2.PowerOff()
	says(t, n1, "systole status", 0, "the cluster is stopped, so n1 waits for n2")
	says(t, n1, "systole cluster start --force", 7, "systole fence confirm n2")
	n1.Systole("fence", "confirm", "n2", "--yes")
	says(t, n1, "systole cluster start --force", 0, "app was running on n2, and now is on n1")
}

func TestADrainIsRefusedIfTheRestCouldNotGoOn(t *testing.T) {
	t.Parallel()
	l := serving(t, lab.Options{Controllers: 3})
	n1 := l.Node("n1")
	n1.Sh(`systole property set placement-strategy=utilization
		systole node utilization n3 cpu=4; systole node utilization n1 cpu=2; systole resource utilization app cpu=4 --wait`)
	says(t, n1, "systole node drain n3", 3, "without n3 these would be down: app")
	n1.Systole("node", "utilization", "n1", "cpu=4")
	says(t, n1, "systole node drain n3 --dry-run", 0, "move +app +n3 -> n1")
	l.Hook("app", `[ $action != stop ] || sleep 1`)
	n1.Systole("node", "drain", "N3")
	if got := slices.Concat(l.Active("app"), l.Active("db")); !slices.Equal(got, []string{"n1", "n1", "n2"}) {
		t.Errorf("after the drain, the service and the database run on %v", got)
	}
	says(t, n1, "systole node drain n2", 3, "without n2, n3 the cluster would have no quorum")
	n1.Systole("node", "undrain", "n3", "--wait")
	n1.Systole("node", "drain", "n2")
	l.AwaitPromoted("db", l.Node("n2"))
}

func TestARollTakesOneNodeAtATimeAndCanBeResumed(t *testing.T) {
	t.Parallel()
	l := serving(t, lab.Options{Controllers: 3})
	n1, n3 := l.Node("n1"), l.Node("n3")
	reboots := l.StandInForReboots()
	says(t, n1, "systole cluster roll --reboot --dry-run", 0, "in this order: n3, n1, n2")
	before := len(l.Journal())

	// The command sees that its node runs nothing, and restarts the agent as an upgrade does.
	const patch = `! ls /run/resource-agents/Journal.* && kill -HUP $(ps -o ppid= -p $PPID) && sleep 0.3 &&
		echo $SYSTOLE_NODE >>/mnt/patched && { [ $SYSTOLE_NODE != n1 ] || cat /mnt/mended; }`
	roll := func(node *lab.Node, flags ...string) lab.Result {
		return reboots.Roll(node, append(flags, "--reboot", "--", "sh", "-c", patch)...)
	}
	mentions(t, roll(n1).String(), "^exit 1", "n3 is back", "(?s)failed on n1.*/mnt/mended.*--resume")
	says(t, n3, "systole status", 0, "A roll has stopped at n1: the command failed on n1, with the exit code 1\n")
	mentions(t, roll(n3).String(), "^exit 3", "--resume")
	n1.Run("touch", "/mnt/mended")
	mentions(t, roll(n1, "--resume").String(), "^exit 0", "n3 takes the roll over")

	if got := strings.Fields(n1.Sh("cat /mnt/patched")); !slices.Equal(got, []string{"n3", "n1", "n1", "n2"}) {
		t.Errorf("the command ran on %v", got)
	}
	events := l.Journal()[before:]
	if got := events.Only("off").Nodes(); !slices.Equal(got, []string{"n3", "n1", "n2"}) {
		t.Errorf("%v were rebooted", got)
	}
	if promotions := events.Only("promote"); len(promotions) != 1 {
		t.Errorf("the primary moved more or less than once: %s", promotions)
	}
	says(t, n1, "systole status --check", 0, "healthy")
	mentions(t, n1.Systole("audit", "--last", "0"), "run sh, as part of a roll")
	nobodyIsFenced(t, l)
}
