package liveness

import (
	"testing"
	"time"

	"systole/agent/core/ledger"
)

func withC(standing ledger.Standing) *ledger.State {
	return &ledger.State{Members: map[string]ledger.Member{"c": {Standing: standing, Boot: 7, Machine: 1}}}
}

// Later boots under the name of c: on its own machine, or an exact copy of that, and on another.
var (
	sameMachine  = Identity{Boot: 20, Incarnation: 21, Machine: 1}
	otherMachine = Identity{Boot: 20, Incarnation: 21, Machine: 2}
)

// runWith lets time pass while another agent sends heartbeats to a as c. It returns the boot that a then listens to.
func (t *trio) runWith(id Identity, span time.Duration) uint64 {
	for end := t.now + span; t.now < end; {
		t.run(DefaultTiming.Interval())
		beat := Heartbeat{From: "c", Boot: id.Boot, Incarnation: id.Incarnation, Machine: id.Machine, Clock: t.now}
		t.monitors["a"].Receive(t.now, beat, Datagram)
	}
	return t.view("a").Peer("c").Last.Boot
}

func TestASecondMachineWithALiveNodesNameIsRefusedForGood(t *testing.T) {
	for _, id := range []Identity{sameMachine, otherMachine} {
		for _, deaf := range []bool{false, true} {
			c := newTrio(withC(ledger.Admitted))
			c.run(time.Second)
			c.drops = func(_, to string, _ Path) bool { return deaf && to == "c" }
			if heard := c.runWith(id, 2500*time.Millisecond); heard != 7 || !c.view("a").Peer("c").HasRival {
				t.Fatalf("with %+v beside it, a sees %+v", id, c.view("a").Peer("c"))
			}
			c.paused["c"] = true
			c.setLedger(withC(ledger.Fenced))
			if heard := c.runWith(id, time.Minute); heard != 7 || c.monitors["a"].Vet(c.now, "c", id) == nil {
				t.Errorf("%+v took the name once the first machine was fenced", id)
			}
			id.Incarnation++
			if heard := c.runWith(id, time.Second); heard != id.Boot {
				t.Errorf("%+v is still refused after a restart of its agent", id)
			}
		}
	}
}

func TestARebootIsHeardAtOnceAndItsPredecessorIsNoRival(t *testing.T) {
	c := newTrio(withC(ledger.Admitted))
	c.run(time.Second)
	late := c.view("a").Peer("c").Last
	late.Clock++
	c.paused["c"] = true
	if heard := c.runWith(sameMachine, 400*time.Millisecond); heard != sameMachine.Boot {
		t.Fatal("the new boot is not heard")
	}
	c.monitors["a"].Receive(c.now, late, Datagram)
	if heard := c.runWith(sameMachine, 100*time.Millisecond); heard != sameMachine.Boot || c.view("a").Peer("c").HasRival {
		t.Errorf("after a late heartbeat of the old boot, a sees %+v", c.view("a").Peer("c"))
	}
}

func TestAnotherMachineWaitsUntilTheSilentFirstCouldHaveBeenFenced(t *testing.T) {
	c := newTrio(withC(ledger.Admitted))
	c.run(time.Second)
	c.paused["c"] = true
	if heard := c.runWith(otherMachine, 8*time.Second); heard != 7 {
		t.Fatal("the second machine hides the silence of the first")
	}
	c.expect(t, "a", "c", Lost)
	if heard := c.runWith(otherMachine, 2*time.Second); heard != otherMachine.Boot {
		t.Fatal("the second machine is never heard")
	}
	c.paused["c"] = false
	if heard := c.runWith(otherMachine, time.Second); heard != 7 {
		t.Error("the admitted boot does not get its name back")
	}
}

func TestTheLedgersMachineTakesItsNameFromACopyThatWasHeardFirst(t *testing.T) {
	c := newTrio(withC(ledger.Departed))
	c.paused["c"] = true
	if heard := c.runWith(otherMachine, time.Second); heard != otherMachine.Boot {
		t.Fatal("a machine that replaces one that has left is not heard")
	}
	c.paused["c"] = false
	if heard := c.runWith(otherMachine, time.Second); heard != 7 {
		t.Error("the first machine is refused")
	}
}

func TestAMachineThatWasOnlyHeardFirstGivesWayToTheAdmittedOne(t *testing.T) {
	cluster := newTrio(&ledger.State{})
	m := cluster.monitors["a"]
	m.Receive(cluster.now, Heartbeat{From: "b", Boot: 70, Incarnation: 80, Machine: 2, Clock: 1}, Datagram)
	cluster.setLedger(&ledger.State{Members: map[string]ledger.Member{"b": {Standing: ledger.Admitted, Boot: 7, Machine: 1}}})
	if b := m.View(cluster.now).Peer("b"); b.Last.Machine == 2 || b.Verdict == Lost {
		t.Errorf("before its first heartbeat b is %+v", b)
	}
	cluster.run(time.Second)
	if b := m.View(cluster.now).Peer("b"); b.Last.Boot != 7 || b.Verdict != Heard {
		t.Errorf("b is %+v", b)
	}
}
