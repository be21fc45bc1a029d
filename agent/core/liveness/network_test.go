package liveness

import (
	"testing"
	"time"

	"systole/agent/core/ledger"
)

func (t *trio) view(node string) View { return t.monitors[node].View(t.now) }

func TestANodeThatSendsButReceivesNothingIsLostAtTheTolerance(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.drops = func(_, to string, _ Path) bool { return to == "c" }
	c.run(2800 * time.Millisecond)
	c.expect(t, "a", "c", Heard)
	c.run(400 * time.Millisecond)
	c.expect(t, "a", "c", Lost)
	if peer := c.view("a").Peer("c"); !peer.Deaf || !peer.Running() || c.view("a").Isolated || !c.view("c").Isolated {
		t.Errorf("a sees %+v", peer)
	}
	c.drops = nil
	c.run(300 * time.Millisecond)
	c.expect(t, "a", "c", Heard)
}

func TestANodeThatCannotSendBlamesNobodyAndKnowsThatItIsIsolated(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.drops = func(from, _ string, _ Path) bool { return from == "c" }
	c.run(3200 * time.Millisecond)
	c.expect(t, "c", "a", Heard)
	c.expect(t, "a", "c", Lost)
	if !c.view("c").Isolated {
		t.Error("c is not isolated")
	}
}

func TestALinkThatIsDeadInOneDirectionLosesNobody(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.drops = func(from, to string, _ Path) bool { return from == "a" && to == "c" }
	c.run(time.Minute)
	c.expect(t, "a", "c", Heard)
	c.expect(t, "c", "a", Relayed)
}

func TestHeartbeatsGoOnAStreamOnlyWhileDatagramsAreLost(t *testing.T) {
	for name, lost := range map[string]func(from, to string) bool{
		"to one node":   func(_, to string) bool { return to == "a" },
		"from one node": func(from, _ string) bool { return from == "a" },
		"everywhere":    func(_, _ string) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			c := newTrio(&ledger.State{})
			if c.run(time.Second); c.streamed > 0 {
				t.Fatal("a healthy network carries heartbeats on streams")
			}
			c.drops = func(from, to string, path Path) bool { return path == Datagram && lost(from, to) }
			c.run(time.Minute)
			for _, judge := range names {
				view := c.view(judge)
				for _, peer := range view.Peers {
					named := peer.Name != judge && lost(peer.Name, judge)
					if peer.Verdict != Heard || peer.DatagramsLost != named || view.Lease <= c.now {
						t.Errorf("%s has a lease until %s, and sees %+v", judge, view.Lease, peer)
					}
				}
			}
			c.drops = nil
			c.run(time.Second)
			c.streamed = 0
			if c.run(time.Second); c.streamed > 0 || c.view("a").Peer("b").DatagramsLost {
				t.Error("the streams are still in use")
			}
		})
	}
}

func TestAMajorityThatHasJustGatheredWaitsAToleranceForTheRest(t *testing.T) {
	for _, outage := range []time.Duration{1500 * time.Millisecond, 20 * time.Second} {
		c := newTrio(&ledger.State{})
		c.run(time.Second)
		c.drops = func(string, string, Path) bool { return true }
		c.run(outage)
		c.drops = func(from, to string, _ Path) bool { return from == "c" || to == "c" }
		c.run(2900 * time.Millisecond)
		c.expect(t, "a", "c", Silent)
		c.run(400 * time.Millisecond)
		c.expect(t, "a", "c", Lost)
	}
}

func TestANodeThatKeepsStallingDoesNotShieldADeadOne(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.paused["c"] = true
	for range 3 {
		c.paused["b"] = true
		c.run(1500 * time.Millisecond)
		c.paused["b"] = false
		c.run(500 * time.Millisecond)
	}
	c.expect(t, "a", "c", Lost)
}

func TestADeafNodeIsLostThoughItKeepsRestarting(t *testing.T) {
	c := newTrio(&ledger.State{})
	c.run(time.Second)
	c.drops = func(_, to string, _ Path) bool { return to == "c" }
	for range 2 {
		c.monitors["c"].self.Incarnation++
		c.run(2 * time.Second)
	}
	c.expect(t, "a", "c", Lost)
}
