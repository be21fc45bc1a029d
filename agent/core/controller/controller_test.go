package controller

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/cib"
)

var database = `<clone id="dbs">` + metaAttributes("dbs", "promotable=true", "notify=true") + primitive("db") + `</clone>`

func (r *rig) score(node string) { r.SetAttributes(node, cib.Pairs{{Name: "master-db", Value: "10"}}) }

// announcing returns a cluster in which the promotion of db on n2 has been announced, and has not begun.
func announcing(t *testing.T) *rig {
	r := newRig(t, database, "")
	r.expect("promote")
	r.stalls["pre-promote db n3"] = true
	r.score("n2")
	r.run()
	if !slices.Contains(r.did, "pre-promote db n3") {
		t.Fatalf("nothing was announced: %q", r.did)
	}
	r.did = nil
	return r
}

func TestAReplacedPlanPromotesOnlyWhatTheNextOneWould(t *testing.T) {
	for name, c := range map[string]struct {
		news func(*rig)
		want []string
	}{
		"nothing to do with it":  {(*rig).configure, []string{"promote db n2"}},
		"maintenance":            {func(r *rig) { r.maintenance(true) }, nil},
		"the score is withdrawn": {func(r *rig) { r.SetAttributes("n2", nil) }, nil},
		"a monitor finds another first": {
			func(r *rig) { r.find("db", "n1", cib.ExitPromoted) }, []string{"demote db n1", "promote db n2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := announcing(t)
			c.news(r)
			r.run()
			clear(r.stalls)
			r.expect("demote promote", c.want...)
		})
	}
}

func TestAReplacedPlanThatGoesOnAnnouncesNothingAgain(t *testing.T) {
	r := announcing(t)
	r.configure()
	r.run()
	clear(r.stalls)
	r.expect("pre-promote post-promote", "post-promote db n3", "post-promote db n2", "post-promote db n1")
}

func TestAReplacedPlanDoesNotWaitForANodeWithoutASession(t *testing.T) {
	r := announcing(t)
	r.cutOff("n3")
	if r.run(); len(r.finishing) > 0 {
		t.Error("the replaced plan still holds back its group")
	}
}

func TestWhatMayBeActiveOnALostNodeIsNeverErased(t *testing.T) {
	r := newRig(t, remote("r1")+primitive("web"), prefers("r1", "n2")+prefers("web", "r1"))
	r.expect("start", "start r1 n2", "start web r1")
	r.RequestFence(&fencer.Demand{Target: "r1", Action: cib.TaskOff})
	r.run()
	r.maintenance(true) // which cancels every monitor
	r.run()
	record := r.node("r1").records["web"]
	monitored := slices.ContainsFunc(record.History.Operations, func(op cib.Operation) bool { return op.Interval > 0 })
	if monitored || !record.History.MayBeActive() {
		t.Errorf("the history of web on r1 is %+v", record)
	}
}

func TestALaterBootThatFindsResourcesRunningIsAdmitted(t *testing.T) {
	r := newRig(t, primitive("web"), prefers("web", "n2"))
	r.expect("start", "start web n2")
	r.maintenance(true)
	r.leave("n2")
	r.run()
	r.confirmFenced("n2")
	r.run()
	r.SetAttributes("n2", nil)
	r.machine("n2").boot++
	r.Peers.Peers[1].Last.Boot = r.machine("n2").boot
	if r.run(); !r.Online("n2") || len(r.Ledger.Attempts) > 1 {
		t.Errorf("n2 is %+v, after the attempts %+v", r.Ledger.Members["n2"], r.Ledger.Attempts)
	}
}

// depart has a node leave during a maintenance that then ends.
func (r *rig) depart(name string) {
	r.Helper()
	r.maintenance(true)
	r.leave(name)
	r.run()
	clear(r.stalls)
	if r.run(); r.Ledger.Members[name].Standing != ledger.Departed {
		r.Fatalf("%s has not left: %+v", name, r.Progress())
	}
	r.cutOff(name)
	r.maintenance(false)
	r.did = nil
}

func TestWhatANodeLeftRunningStartsOnlyOnceItIsFenced(t *testing.T) {
	r := newRig(t, primitive("web"), prefers("web", "n2")+prefers("web", "n3"))
	r.expect("start", "start web n2")
	r.depart("n2")
	r.expect("start")
	if problems := strings.Join(r.Problems(), "\n"); !strings.Contains(problems, "n2 left with web still running") {
		t.Errorf("the problems are: %s", problems)
	}
	r.confirmFenced("n2")
	r.expect("start", "start web n3")
}

func TestANodeThatLeavesAfterAFailedDemotionHoldsTheRole(t *testing.T) {
	r := newRig(t, database, "")
	r.score("n2")
	r.expect("promote", "promote db n2")
	r.stalls["demote db n2"], r.fails["demote db n2"] = true, cib.ExitError
	r.SetAttributes("n2", nil)
	r.score("n3")
	r.expect("demote", "demote db n2")
	r.depart("n2")
	r.expect("pre-promote promote")
	r.confirmFenced("n2")
	r.expect("promote", "promote db n3")
}

func TestThePromotedRoleOfAUniqueCloneIsHeldForEveryInstance(t *testing.T) {
	meta := metaAttributes("dbs", "promotable=true", "globally-unique=true")
	r := newRig(t, `<clone id="dbs">`+meta+primitive("db")+`</clone>`, "")
	r.run()
	instance := func(node string) string {
		return slices.DeleteFunc(slices.Collect(maps.Keys(r.machine(node).state)), func(id string) bool { return id == "power" })[0]
	}
	r.SetAttributes("n2", cib.Pairs{{Name: "master-" + instance("n2"), Value: "10"}})
	r.expect("promote", "promote "+instance("n2")+" n2")
	r.SetAttributes("n3", cib.Pairs{{Name: "master-" + instance("n3"), Value: "5"}})
	r.depart("n2")
	r.expect("promote")
	r.confirmFenced("n2")
	r.expect("promote", "promote "+instance("n3")+" n3")
}

func TestANodeThatLeavesInMaintenanceHoldsWhatHasMigratedToIt(t *testing.T) {
	r := newRig(t, primitive("vm", "allow-migrate=true"), prefers("vm", "n3"))
	r.expect("start", "start vm n3")
	r.stalls["migrate_to vm n3"], r.constraints = true, prefers("vm", "n2")
	r.configure()
	r.expect("migrate_to", "migrate_to vm n3")
	r.depart("n2")
	r.expect("start")
}

func TestANodeThatLeavesAloneStopsWhatHasMigratedToIt(t *testing.T) {
	r := newRig(t, primitive("vm", "allow-migrate=true"), prefers("vm", "n2"))
	r.expect("start", "start vm n2")
	r.machine("n1").state["vm"] = cib.ExitOK
	r.Controller = New(0, r.World)
	r.leave("n1")
	r.run()
	if stop, leave := slices.Index(r.did, "stop vm n1"), slices.Index(r.did, "leave"); stop < 0 || leave < stop {
		t.Errorf("it did %q", r.did)
	}
}

func TestARemoteIsReachedThroughItsOtherHostWhenOneDropsIt(t *testing.T) {
	r := newRig(t, remote("r1"), prefers("r1", "n2"))
	r.expect("start", "start r1 n2")
	connection := &cib.Action{Kind: cib.ActionRun, Resource: "r1", Agent: r.Config.Resource("r1").Agent, Node: "n3"}
	for _, connection.Task = range []cib.Task{cib.TaskStart, cib.TaskStop} {
		r.report(connection, cib.ExitOK, cib.Update{})
	}
	if via, _ := r.policy.route(r.node("r1")); via != "n2" {
		t.Errorf("r1 is reached through %q", via)
	}
}

func TestARemoteThatLacksAnAgentLeavesCleanly(t *testing.T) {
	r := newRig(t, remote("r1")+primitive("web"), prefers("r1", "n2")+prefers("web", "n3"))
	r.fails["monitor web r1"] = cib.ExitNotInstalled
	r.expect("start", "start r1 n2", "start web n3")
	r.resources = strings.Replace(r.resources, metaAttributes("r1"), metaAttributes("r1", "target-role=Stopped"), 1)
	r.configure()
	r.expect("stop", "stop r1 n2")
	r.cutOff("r1")
	if r.run(); r.Ledger.Members["r1"].Standing != ledger.Departed {
		t.Errorf("r1 is %s, so the next elected node would fence it", r.Ledger.Members["r1"].Standing)
	}
}

func TestARemoteThatDiesAsTheSourceOfAMigrationIsFenced(t *testing.T) {
	r := newRig(t, remote("r1")+primitive("vm", "allow-migrate=true"), prefers("r1", "n2")+prefers("vm", "r1"))
	r.expect("start", "start r1 n2", "start vm r1")
	r.stalls["stop vm r1"], r.constraints = true, prefers("r1", "n2")+prefers("vm", "n3")
	r.configure()
	r.expect("migrate_from stop", "migrate_from vm n3", "stop vm r1")
	for _, host := range r.Peers.Voters {
		r.fails["start r1 "+host] = cib.ExitError
	}
	r.cutOff("r1")
	r.lose("n2")
	r.confirmFenced("n2")
	if r.run(); !r.Ledger.UnderFire("r1") {
		t.Errorf("nothing fences r1, after %q", r.did)
	}
}

func TestWhatMayHaveMigratedToACondemnedRemoteWaitsForItsFencing(t *testing.T) {
	r := newRig(t, remote("r1")+primitive("vm", "allow-migrate=true"), prefers("r1", "n2")+prefers("vm", "n3"))
	r.expect("start", "start r1 n2", "start vm n3")
	r.RequestFence(&fencer.Demand{Target: "r1", Action: cib.TaskOff})
	r.run()
	r.find("vm", "n3", cib.ExitNotRunning)
	r.expect("start")
	r.commit(ledger.Command{Conclude: &ledger.Conclude{ID: r.Ledger.Attempts[0].ID}})
	if r.run(); !slices.Contains(r.did, "start vm n3") {
		t.Errorf("it did %q", r.did)
	}
}

// BenchmarkIdleTurn is what each heartbeat costs the elected node of a settled
// cluster, with 1,000 remotes and a full history of fencing.
func BenchmarkIdleTurn(b *testing.B) {
	var remotes strings.Builder
	for i := range 1000 {
		remotes.WriteString(remote(fmt.Sprint("r", i)))
	}
	r := newRig(b, remotes.String(), "")
	for range ledger.MaxEndedAttempts {
		r.confirmFenced("gone")
	}
	if r.run(); !r.Settled() {
		b.Fatalf("not settled: %+v", r.Progress())
	}
	for b.Loop() {
		r.Advance(r.World)
	}
}
