package controller

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/cib"
)

func TestAPlanThatIsOutOfDateWhenItArrivesIsDropped(t *testing.T) {
	r := newRig(t, "", "")
	r.run()
	r.schedulerHangs, r.resources, r.constraints = true, primitive("web"), prefers("web", "n2")
	r.configure()
	r.run()
	outdated := r.lastJob
	r.resources, r.constraints = "", ""
	r.configure()
	r.run()
	outdated.Run()
	r.JobDone(outdated)
	r.schedulerHangs = false
	if r.expect("monitor start"); !r.Settled() {
		t.Errorf("not settled: %+v", r.Progress())
	}
}

func TestAnAdminsFencingDoesNotWaitForTheScheduler(t *testing.T) {
	r := newRig(t, "", "")
	r.run()
	r.schedulerHangs = true
	r.configure()
	r.run()
	problems := strings.Join(r.Problems(), "\n")
	if r.Settled() || !strings.Contains(problems, "the scheduler has been planning for 5s") {
		t.Errorf("the problems are: %s", problems)
	}
	r.RequestFence(&fencer.Demand{Target: "n3", Action: cib.TaskOff})
	if r.run(); !r.Ledger.UnderFire("n3") {
		t.Error("n3 is not being fenced")
	}
}

func TestNewsThatComesFasterThanPlansStarvesNoAction(t *testing.T) {
	for name, news := range map[string]func(*rig, int){
		"attributes":     func(r *rig, i int) { r.SetAttributes("n3", cib.Pairs{{Name: "load", Value: strconv.Itoa(i)}}) },
		"configurations": func(r *rig, _ int) { r.configure() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "", "")
			r.run()
			r.resources, r.constraints = primitive("web"), prefers("web", "n2")
			r.configure()
			for i := range 100 {
				news(r, i)
				r.turn()
			}
			if !slices.Contains(r.did, "start web n2") {
				t.Errorf("it did %q", r.did)
			}
		})
	}
}

func TestANodeWhoseAnswerWaitsForASlowPlanIsNotFenced(t *testing.T) {
	r := newRig(t, "", "")
	r.run()
	r.schedulerHangs = true
	r.Closed(r.machine("n2").session, errors.New("broken"))
	r.configure()
	for began := r.Now; r.Now-began < time.Minute; {
		r.run()
	}
	r.schedulerHangs = false
	if r.run(); !r.Online("n2") || len(r.Ledger.Attempts) > 0 {
		t.Errorf("n2 is %+v, after the attempts %+v", r.Ledger.Members["n2"], r.Ledger.Attempts)
	}
}

func TestABootOnAnotherMachineIsAdmittedOnlyOnceTheLastIsFenced(t *testing.T) {
	for _, machine := range []uint64{1, 2} {
		r := newRig(t, primitive("web"), prefers("web", "n2"))
		r.expect("start", "start web n2")
		r.Closed(r.machine("n2").session, errors.New("replaced"))
		delete(r.machines, "n2")
		r.machine("n2").boot, r.machine("n2").hardware = 2, machine
		r.Peers.Peers[1].Last.Boot, r.Peers.Peers[1].Last.Machine = 2, machine
		if machine == 2 {
			if r.expect("start"); !r.Ledger.UnderFire("n2") || r.Ledger.Members["n2"].Boot != 1 {
				t.Fatalf("n2 is %+v, and is not being fenced", r.Ledger.Members["n2"])
			}
			r.commit(ledger.Command{Conclude: &ledger.Conclude{ID: r.Ledger.Attempts[0].ID}})
		}
		if r.run(); !r.Online("n2") || r.machine("n2").state["web"] != cib.ExitOK || len(r.Ledger.Attempts) != int(machine-1) {
			t.Errorf("on machine %d it did %q, after the attempts %+v", machine, r.did, r.Ledger.Attempts)
		}
	}
}

func TestALeaderThatCanOpenNoSessionKnowsThatItIsCutOff(t *testing.T) {
	r := newRig(t, "", "")
	r.run()
	for _, name := range []string{"n2", "n3"} {
		if r.CutOff(time.Second) {
			t.Fatalf("it is cut off while it has a session with %s", name)
		}
		r.cutOff(name)
		r.run()
	}
	if !r.CutOff(time.Second) || r.CutOff(time.Minute) {
		t.Error("five seconds after its last session, it misjudges for how long it has been cut off")
	}
}
