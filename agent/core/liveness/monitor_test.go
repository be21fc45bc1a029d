package liveness

import (
	"testing"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

// trio is three monitors on one clock, joined by links that a test can cut.
type trio struct {
	now      time.Duration
	monitors map[string]*Monitor
	cut      map[[2]string]bool
	paused   map[string]bool
	// drops, if set, picks more heartbeats to lose. streamed counts those sent on a stream.
	drops    func(from, to string, path Path) bool
	streamed int
}

var names = []string{"a", "b", "c"}

func newTrio(state *ledger.State) *trio {
	t := &trio{now: 1, monitors: map[string]*Monitor{}, cut: map[[2]string]bool{}, paused: map[string]bool{}}
	for _, name := range names {
		t.monitors[name] = NewMonitor(name, Identity{Boot: 7, Incarnation: 8, Machine: 1}, t.now)
	}
	t.setLedger(state)
	return t
}

func (t *trio) setLedger(state *ledger.State) {
	for _, m := range t.monitors {
		controllers := []Controller{{Name: "a"}, {Name: "b"}, {Name: "c"}}
		m.SetRoster(Roster{Controllers: controllers, Voters: names, Timing: DefaultTiming, Ledger: state})
	}
}

func (t *trio) run(span time.Duration) {
	for end := t.now + span; t.now < end; {
		t.now += DefaultTiming.Interval()
		for _, from := range names {
			if t.paused[from] {
				continue
			}
			t.monitors[from].Beat(t.now, func(to string, beat Heartbeat, path Path) {
				if path == Stream {
					t.streamed++
				}
				cut := t.cut[[2]string{from, to}] || t.cut[[2]string{to, from}] || t.drops != nil && t.drops(from, to, path)
				if !cut && !t.paused[to] {
					t.monitors[to].Receive(t.now, beat, path)
				}
			})
			t.monitors[from].View(t.now)
		}
	}
}

func (t *trio) expect(test *testing.T, judge, node string, want Verdict) {
	test.Helper()
	if got := t.monitors[judge].View(t.now).Peer(node).Verdict; got != want {
		test.Errorf("at %s, %s holds %s to be %d, not %d", t.now, judge, node, got, want)
	}
}

func TestSilenceBecomesLossAtTheTolerance(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.paused["c"] = true
	c.run(2900 * time.Millisecond)
	c.expect(t, "a", "c", Silent)
	c.run(100 * time.Millisecond)
	c.expect(t, "a", "c", Lost)
}

func TestANodeThatAMajorityHearsHasABadLink(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.cut[[2]string{"a", "c"}] = true
	c.run(time.Minute)
	c.expect(t, "a", "c", Relayed)
}

func TestAPausedNodeAccusesNobodyUntilItHasListened(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.paused["a"], c.paused["c"] = true, true
	c.run(time.Minute)
	if view := c.monitors["a"].View(c.now); view.Peer("c").Verdict == Lost || view.Lease > c.now || view.Isolated {
		t.Errorf("a woke with %+v", view)
	}
	c.paused["a"] = false
	c.run(DefaultTiming.Tolerance)
	c.expect(t, "a", "c", Lost)
}

func TestANodeNeverSeenGetsTheDeadtimeFromWhenAMajorityGathered(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.paused["b"], c.paused["c"] = true, true
	c.run(time.Minute)
	c.paused["b"] = false
	c.run(DefaultTiming.Deadtime - time.Second)
	c.expect(t, "a", "c", Unseen)
	c.run(2 * time.Second)
	c.expect(t, "a", "c", Lost)
}

func TestEvidenceEndsTheWaitOnEveryNode(t *testing.T) {
	c := newTrio(&ledger.State{Members: map[string]ledger.Member{"c": {Standing: ledger.Admitted, Boot: 7}}})
	c.run(time.Second)
	c.paused["c"] = true
	c.run(400 * time.Millisecond)
	c.monitors["b"].SawOff(c.now, "c", 6)
	c.run(100 * time.Millisecond)
	c.expect(t, "a", "c", Silent)
	c.monitors["b"].SawOff(c.now, "c", 7)
	c.run(100 * time.Millisecond)
	c.expect(t, "a", "c", Lost)
}

func TestAGraceExtendsTheTolerance(t *testing.T) {
	restarting := ledger.Member{Standing: ledger.Admitted, Boot: 7, Grace: 30 * time.Second}
	c := newTrio(&ledger.State{Members: map[string]ledger.Member{"c": restarting}})
	c.run(time.Second)
	c.paused["c"] = true
	c.run(29 * time.Second)
	c.expect(t, "a", "c", Silent)
	c.run(time.Second)
	c.expect(t, "a", "c", Lost)
}

func TestAnIntentEndsTheTargetsLease(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.setLedger(&ledger.State{Attempts: []ledger.Attempt{{Fence: api.Fence{Target: "c", State: api.FencePending}}}})
	intended := c.now
	c.run(time.Minute)
	if lease := c.monitors["c"].View(c.now).Lease; lease > intended+DefaultTiming.Tolerance {
		t.Errorf("the lease runs to %s, after an intent at %s", lease, intended)
	}
	if c.monitors["a"].View(c.now).Lease <= c.now {
		t.Error("a has lost its lease too")
	}
}
