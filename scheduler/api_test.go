package scheduler_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/scheduler"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (b *bench) script(commands ...string) {
	for _, command := range commands {
		b.do(strings.Fields(command))
	}
}

func TestCompareNames(t *testing.T) {
	sorted := []string{"", "1", "02", "10", "a", "a1", "A2", "a02", "a2b", "a10", "aa", "ab", "Z", "z0", "z9", "zz"}
	// Numbers of equal value are told apart by their length, before what follows them.
	sorted[7], sorted[8] = sorted[8], sorted[7]
	for i, a := range sorted {
		for j, b := range sorted {
			expect(t, fmt.Sprintf("%q against %q", a, b), scheduler.CompareNames(a, b), cmp.Compare(i, j))
		}
	}
	expect(t, "letter case", scheduler.CompareNames("AZ", "az"), 0)
}

func TestInspect(t *testing.T) {
	b := newBench(t, []string{"a", "B"}, []string{
		"group site", "  params shared=1", "  utilization cpu=2", "  primitive web", "    params port=80",
		"bundle db", "  podman image=db", "  network ip-range-start=192.0.2.1", "  primitive sql",
		"rsc_location near rsc=site node=a score=5", "rsc_location not-first rsc=db role=Promoted node=b score=-1",
		"rsc_ticket ticket=east rsc=power", "rsc_ticket ticket=west rsc=power", "rsc_ticket ticket=east rsc=power",
	})
	b.script("ticket west granted", "attribute a zone=1", "settle")
	state := b.Inspect()
	web, replica := state.Resource("web"), state.Resource("db").Replicas[0]

	expect(t, "attributes", state.Node("A").Attributes[3:], cib.Pairs{{Name: "#uname", Value: "a"}, {Name: "zone", Value: "1"}})
	expect(t, "unknown node", state.Node("z"), nil)
	expect(t, "unknown resource", state.Resource("z"), nil)
	expect(t, "parent", web.Parent.ID, "site")
	expect(t, "parameters", pairs(state.Params(web, "")), "port=80 shared=1")
	expect(t, "utilization", pairs(state.Utilization(web)), "cpu=2")
	expect(t, "replica", []string{replica.Name, replica.Address.ID, replica.Container.ID, replica.Connection.Container,
		replica.Inner.ID},
		[]string{"db-0", "db-ip-192.0.2.1", "db-podman-0", "db-podman-0", "sql:0"})
	expect(t, "tickets", state.Tickets, []cib.TicketState{{ID: "west", Granted: true}, {ID: "east"}})
	expect(t, "locations", state.Locations(), []scheduler.Preference{{"near", "site", "a", 5}, {"not-first", "db", "B", -1}})
	expect(t, "bans", state.Bans, []scheduler.Ban{{"not-first", "db", "B", -1, true}})

	action := state.Action(web, cib.TaskMonitor, time.Minute, "laptop")
	expect(t, "action", describeAction(&action)[1:],
		[]string{"  params port=80 shared=1", "  meta interval=60000 on_node=laptop on_node_uuid=laptop timeout=20000"})
}

func TestUnknownNames(t *testing.T) {
	b := newBench(t, []string{"a"}, []string{"group site", "  primitive web", "clone dbs", "  primitive db"})
	for want, err := range map[string]error{
		`there is no node "u"`:                  b.NodeUp("u"),
		`there is no node "d"`:                  b.NodeDown("d"),
		`there is no node "f"`:                  b.NodeFail("f"),
		`there is no node "i"`:                  b.Inject("web", cib.TaskStart, 0, "i", cib.ExitOK),
		`there is no primitive resource "site"`: b.Inject("site", cib.TaskStart, 0, "a", cib.ExitOK),
		`there is no primitive resource "z"`:    b.Inject("z", cib.TaskStart, 0, "a", cib.ExitOK),
	} {
		expect(t, "error", fmt.Sprint(err), want)
	}
	plan := b.Plan()
	expect(t, "explanation", plan.Explain("z"), nil)
	expect(t, "groups", []int{plan.Group("z"), plan.Group("web"), plan.Group("site"), plan.Group("db:7")}, []int{0, 2, 2, 3})
}

func TestSimulateWorksOnACopy(t *testing.T) {
	b := newBench(t, []string{"a", "b"},
		[]string{"primitive web", "  op name=monitor interval=10s", "clone dbs", "  primitive db"})
	b.script("ticket site granted", "attribute a zone=1", "settle", "rename db db:1 a")
	before := fmt.Sprint(*b.Status)

	copied := &bench{Simulation: scheduler.Simulate(b.Config, b.Status, b.Now), t: t, root: b.root}
	copied.script("ticket site revoked", "attribute a zone=2", "attribute a standby=on", "result web monitor 10s b 1", "settle")
	expect(t, "the original", fmt.Sprint(*b.Status), before)
	expect(t, "the copy", copied.where(), []string{"b: db web"})
}

func TestRunLeavesOutWhatWaitsForAFailure(t *testing.T) {
	b := newBench(t, []string{"a"}, []string{
		"property enable-startup-probes=false", "primitive db", "primitive web", "primitive mail", "rsc_order first=db then=web",
	})
	var done []string
	for _, a := range b.Run(b.Plan(), func(a *cib.Action) cib.ExitCode {
		return map[string]cib.ExitCode{"db": cib.ExitError}[a.Resource]
	}) {
		done = append(done, scheduler.Label(a))
	}
	expect(t, "done", done, []string{"start db on a", "start mail on a"})
	b.Finish(&cib.Action{Kind: cib.ActionClearFailures, Resource: "db", Node: "a"}, cib.ExitOK)
	expect(t, "attributes once the failure is cleared", len(b.nodeState("a").Attributes), 0)
}

// TestProbesOfALargeComponent checks that stops still wait for probes where there are too many to order each pair.
func TestProbesOfALargeComponent(t *testing.T) {
	const size = 2100
	b := newBench(t, []string{"a", "b"}, append([]string{"group long"}, times(0, size, "  primitive r<N>")...))
	b.script("off b", "settle", "join b", "set r0 params port=2")
	plan := b.Plan()
	probesBefore, edges := make([]int, len(plan.Actions)), 0
	for i, a := range plan.Actions {
		edges += len(a.After)
		for _, first := range a.After {
			probesBefore[i] = max(probesBefore[i], probesBefore[first])
		}
		if a.Task == "probed" {
			probesBefore[i] = len(a.After)
		}
		if a.Kind == cib.ActionRun && a.Task == cib.TaskStop && probesBefore[i] != size {
			t.Fatalf("%s waits for %d probes", scheduler.Label(&a), probesBefore[i])
		}
	}
	if edges > 20*size {
		t.Errorf("the plan has %d edges", edges)
	}
}

// TestSurveyLimit checks that a primary hears all of a long required chain, but only so many preferences.
func TestSurveyLimit(t *testing.T) {
	const size = 600
	everyoneLikesB := []string{"rsc_location rsc-pattern=^r[1-9] node=b score=2"}
	for score, want := range map[string]cib.Score{"INFINITY": 2 * (size - 1), "500000": 2 + 500} {
		b := newBench(t, []string{"a", "b"}, slices.Concat(primitives(size), everyoneLikesB,
			line("rsc_colocation rsc=r1 with-rsc=r0 score=INFINITY"),
			times(2, size, "rsc_colocation rsc=r<N> with-rsc=r1 score="+score)))
		expect(t, "with colocations of "+score, b.Plan().Explain("r0")[0].Nodes[1].Score, want)
	}
}
