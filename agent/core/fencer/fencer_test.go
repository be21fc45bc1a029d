package fencer

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
	"systole/internal/testenv"
)

// worldOf is a cluster whose controllers are all admitted and heard, with the device "power" for all.
func worldOf(t *testing.T, names ...string) *World {
	t.Helper()
	root, err := cib.ParseString(`<cib><configuration><crm_config/><nodes/><constraints/>
		<resources><primitive id="power" class="stonith" type="fence_test"/></resources></configuration></cib>`)
	testenv.Must(t, err)
	config, err := cib.ReadConfig(root)
	testenv.Must(t, err)
	w := &World{
		Self: names[0], Now: time.Minute, Ledger: &ledger.State{},
		Policy: NewPolicy(config, config.Options(time.Time{}), time.Time{}),
		Peers:  liveness.View{Timing: liveness.DefaultTiming, Voters: names},
	}
	for _, name := range names {
		w.Peers.Peers = append(w.Peers.Peers,
			liveness.Peer{Name: name, Verdict: liveness.Heard, Last: liveness.Heartbeat{Boot: 1, Incarnation: 1}})
		admit := &ledger.Admit{Arrivals: []ledger.Arrival{{Node: name, Boot: 1}}}
		w.commit(ledger.Proposal{Command: ledger.Command{Admit: admit}})
	}
	return w
}

func (w *World) commit(proposals ...ledger.Proposal) {
	for _, p := range proposals {
		w.Ledger, _ = w.Ledger.Apply(w.Ledger.Index+1, 1, p.Command)
	}
}

func (w *World) peer(name string) *liveness.Peer {
	return &w.Peers.Peers[slices.IndexFunc(w.Peers.Peers, func(p liveness.Peer) bool { return p.Name == name })]
}

func reboots(targets ...string) (demands []Demand) {
	for _, target := range targets {
		demands = append(demands, Demand{Target: target, Action: cib.TaskReboot})
	}
	return demands
}

func TestAWrongPasswordCostsAFewLoginsHoweverManyNodesAndLeadersThereAre(t *testing.T) {
	names := []string{"n1", "n2", "n3", "n4", "n5"}
	w, inquiries, logins := worldOf(t, names...), map[string]*Inquiry{}, 0
	for _, name := range names {
		inquiries[name] = NewInquiry()
	}
	hour := func(answer func(*Inquiry, Question)) {
		for tick := range 7200 {
			w.Now += 500 * time.Millisecond
			for _, w.Self = range names {
				found := inquiries[w.Self].Advance(*w, names[tick/7%len(names)])
				w.commit(found.Proposals...)
				for _, question := range found.Ask {
					logins++
					answer(inquiries[w.Self], question)
				}
			}
		}
	}
	hour(func(q *Inquiry, question Question) { q.Fail(w.Now, question, errors.New("wrong password")) })
	if logins != 9 { // the waits double from 10 s
		t.Errorf("%d logins in an hour", logins)
	}
	w.commit(ledger.Proposal{Command: ledger.Command{ForgetFences: &ledger.ForgetFences{}}})
	logins = 0
	hour(func(q *Inquiry, question Question) { q.Answer(w.Now, question, PowerOn) })
	if logins != len(names) || len(w.Findings()) > 0 || len(w.Ledger.Members["n5"].Vouched) != 1 {
		t.Errorf("once it is mended: %d logins, and %v", logins, w.Findings())
	}
}

func TestAnAttemptEndsSoonAfterItsRunnerAndStatusSaysWhatItHoldsUp(t *testing.T) {
	w, f := worldOf(t, "n1", "n2", "n3"), New()
	w.commit(f.Advance(*w, reboots("n3"))...)
	w.Self, w.peer("n1").Last.Incarnation, w.peer("n3").Last.Boot = "n2", 2, 2
	f = New()
	w.commit(f.Advance(*w, nil)...)
	if reasons := Barred(*w); len(reasons) != 1 || !strings.Contains(reasons[0], "n3 is back, but is not admitted yet") {
		t.Errorf("status says %v", reasons)
	}
	w.Now += LateShot - time.Millisecond
	if w.commit(f.Advance(*w, nil)...); !w.Ledger.Bars("n3", 2) {
		t.Error("the attempt ended while its device could still act")
	}
	w.Now += time.Millisecond
	if w.commit(f.Advance(*w, nil)...); w.Ledger.Bars("n3", 2) || len(Barred(*w)) > 0 {
		t.Errorf("the attempt is still open: %+v", w.Ledger.Attempts)
	}
}

func TestTwoNodesAreNeverToldToFenceEachOtherAndTheLastStaysOn(t *testing.T) {
	w, f := worldOf(t, "n1", "n2"), New()
	first := f.Advance(*w, reboots("n1", "n2"))
	w.commit(slices.Concat(first, f.Advance(*w, reboots("n1")))...) // the first is still on its way when the second is decided
	w.commit(f.Advance(*w, reboots("n1", "n2"))...)
	if len(w.Ledger.Attempts) != 1 || w.Ledger.Attempts[0].Target != "n2" {
		t.Fatalf("the attempts are %+v", w.Ledger.Attempts)
	}
	w.commit(ledger.Proposal{Command: ledger.Command{Conclude: &ledger.Conclude{ID: w.Ledger.Attempts[0].ID}}})
	w.peer("n2").Verdict = liveness.Lost
	if proposals, err := f.Advance(*w, reboots("n1")), reboots("n1")[0].Obstacle(*w); len(proposals) > 0 || err == nil {
		t.Errorf("the last node gets %+v, %v", proposals, err)
	}
}

func TestOfTwoCrossedAttemptsOnlyTheFirstIsRun(t *testing.T) {
	w := worldOf(t, "n1", "n2")
	for _, ends := range [][2]string{{"n1", "n2"}, {"n2", "n1"}} {
		record := api.Fence{Runner: ends[0], Target: ends[1], Boot: 1, Action: cib.TaskReboot, State: api.FencePending}
		w.commit(ledger.Proposal{Command: ledger.Command{Intend: &ledger.Attempt{Fence: record, Incarnation: 1}}})
	}
	for self, want := range map[string]int{"n1": 1, "n2": 0} {
		w.Self = self
		if taken := (&Duty{Incarnation: 1}).Take(*w); len(taken) != want {
			t.Errorf("%s runs %+v", self, taken)
		}
	}
}

func TestWhatProvesAReport(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		after, silence time.Duration
		boot           uint64
		fabric         bool
		want           string
	}{
		"silent before the report":    {0, 3 * second, 1, false, "fenced"},
		"silent from the report":      {second / 2, second / 2, 1, false, "fenced"},
		"still heard":                 {5 * second, 0, 1, false, "waiting"},
		"heard for too long":          {LateShot, 0, 1, false, "ran on"},
		"heard afterwards, then gone": {8 * second, 3 * second, 1, false, "fenced"},
		"heard afterwards, stalling":  {6 * second, second, 1, false, "waiting"},
		"heard in a new boot":         {0, 0, 2, false, "fenced"},
		"cut off from its data":       {0, 0, 1, true, "fenced"},
	} {
		w := worldOf(t, "n1", "n2", "n3")
		proof := Proof{Target: ledger.Boot{Node: "n3", Boot: 1}, Reported: w.Now, Report: fencing.Report{LeavesRunning: c.fabric}}
		seen := liveness.Peer{Verdict: liveness.Heard, Silence: c.silence, Last: liveness.Heartbeat{Boot: c.boot}}
		if c.silence > 0 {
			seen.Verdict = liveness.Silent
		}
		w.Now += c.after
		proof.judged = w.Now
		got := "waiting"
		if fenced, err := proof.Judge(*w, seen); fenced {
			got = "fenced"
		} else if errors.Is(err, ErrRanOn) {
			got = "ran on"
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestWhatOnlyOthersHearFailsAFencingAndAccusesNoDevice(t *testing.T) {
	w := worldOf(t, "n1", "n2", "n3")
	proof := Proof{Target: ledger.Boot{Node: "n3", Boot: 1}, Reported: w.Now}
	w.Now += LateShot
	proof.judged = w.Now
	fenced, err := proof.Judge(*w, liveness.Peer{Verdict: liveness.Relayed, Last: liveness.Heartbeat{Boot: 1}})
	if fenced || err == nil || errors.Is(err, ErrRanOn) {
		t.Errorf("fenced: %t, with the error %v", fenced, err)
	}
}

func TestANodeThatWakesListensBeforeItAccusesADevice(t *testing.T) {
	w := worldOf(t, "n1", "n2", "n3")
	proof := Proof{Target: ledger.Boot{Node: "n3", Boot: 1}, Reported: w.Now}
	seen := liveness.Peer{Verdict: liveness.Heard, Last: liveness.Heartbeat{Boot: 1}}
	w.Now += 2 * LateShot
	woke := w.Now
	for ; w.Now < woke+time.Minute; w.Now += 50 * time.Millisecond {
		if _, err := proof.Judge(*w, seen); err != nil {
			break
		}
	}
	if listened := w.Now - woke; listened != 2*w.Peers.Timing.Suspicion() {
		t.Errorf("it listened for %s", listened)
	}
}

// The target was last heard half a minute ago, when its clock read an hour. It has just been sent a message.
func TestWhatAMarkSaysOfTheLastLease(t *testing.T) {
	const clock, fullWait = time.Hour, 7750 * time.Millisecond
	for name, c := range map[string]struct {
		mark fencing.Mark
		wait time.Duration
	}{
		"it never lived on the disk":             {fencing.Mark{Boot: 1, Incarnation: 1}, 0},
		"it did, before it was last heard":       {fencing.Mark{Boot: 1, Incarnation: 1, Until: clock + 2*time.Second}, 0},
		"it does":                                {fencing.Mark{Boot: 1, Incarnation: 1, Until: clock + 32*time.Second}, fullWait},
		"it does, after a pause of 25 s":         {fencing.Mark{Boot: 1, Incarnation: 1, Until: clock + 7*time.Second}, fullWait},
		"an agent that was never heard has come": {fencing.Mark{Boot: 1, Incarnation: 2}, fullWait},
	} {
		w := worldOf(t, "n1", "n2")
		w.commit(ledger.Proposal{Command: ledger.Command{Admit: &ledger.Admit{
			Arrivals: []ledger.Arrival{{Node: "n2", Boot: 1, Watchdog: 3 * time.Second, Disks: "a"}},
		}}})
		proof := Proof{Target: ledger.Boot{Node: "n2", Boot: 1}, Reported: w.Now}
		proof.Report.Disks = fencing.Disks{IDs: []string{"a"}, Marks: []fencing.Mark{c.mark}}
		seen := liveness.Peer{
			Verdict: liveness.Lost, Silence: 30 * time.Second, Last: liveness.Heartbeat{Boot: 1, Incarnation: 1, Clock: clock},
		}
		for ; w.Now < proof.Reported+time.Minute; w.Now += 50 * time.Millisecond {
			if fenced, _ := proof.Judge(*w, seen); fenced {
				break
			}
			seen.Silence += 50 * time.Millisecond
		}
		if waited := w.Now - proof.Reported; waited != c.wait {
			t.Errorf("%s: fenced after %s, want %s", name, waited, c.wait)
		}
	}
}

func TestAFencedNodeThatIsStillHeardIsGivenNoAttemptToRun(t *testing.T) {
	w := worldOf(t, "n1", "n2", "n3", "n4")
	fenced := api.Fence{Target: "n2", Boot: 1, Action: cib.TaskOff, State: api.FenceDone}
	w.commit(ledger.Proposal{Command: ledger.Command{Intend: &ledger.Attempt{Fence: fenced}}})
	if runners := reboots("n4")[0].means(*w); !slices.Equal(runners, []string{"n1", "n3"}) {
		t.Errorf("the runners are %q", runners)
	}
}

func TestANodeThatMissesTheAdmissionBetweenTwoFencingsAccusesNoDevice(t *testing.T) {
	w, q := worldOf(t, "n1", "n2", "n3"), NewInquiry()
	for _, boot := range []uint64{1, 2} {
		record := api.Fence{Target: "n3", Boot: boot, Action: cib.TaskReboot, State: api.FenceDone, Devices: []string{"power"}}
		w.commit(ledger.Proposal{Command: ledger.Command{Admit: &ledger.Admit{Arrivals: []ledger.Arrival{{Node: "n3", Boot: boot}}}}},
			ledger.Proposal{Command: ledger.Command{Intend: &ledger.Attempt{Fence: record}}})
		w.Now += time.Minute
		// What this node has heard of the boot is from before its fencing.
		w.peer("n3").Last.Boot, w.peer("n3").Answered = boot, w.Now-time.Second
		if found := q.Advance(*w, ""); len(found.Proposals) > 0 {
			t.Errorf("after the fencing of boot %d it proposes %s", boot, found.Proposals[0].Key)
		}
	}
}
