package simulation

import (
	"testing"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/cib"
)

// servingPair returns a healthy pair, the node that holds the first shot, and the other.
func servingPair(seed uint64, s shape) (w *world, first, second *machine) {
	s.size, s.policy = 2, cib.QuorumStop
	w = newWorld(seed, s, nil)
	w.recover()
	w.runFor(3 * time.Second)
	w.mayHaveFailed = true
	first = w.byName[w.raft.state.FirstShot.Node]
	return w, first, first.peer()
}

func TestASplitPairKeepsTheNodeWithTheFirstShot(t *testing.T) {
	for seed := range *rounds * 60 {
		w, first, second := servingPair(seed, shape{disked: seed%4 == 3, bare: true})
		boot := first.boot
		w.cutAfter, w.dark = w.between(0, 8*time.Second), !w.disked && w.chance(70)
		w.isolate(second)
		// The link and the boards come back in either order, as from a switch that reboots.
		w.after(w.between(0, 40*time.Second), func() { w.dark = false })
		w.after(w.between(0, 40*time.Second), func() { clear(w.cut) })
		w.runFor(time.Minute)
		if w.recover(); w.violation != "" || first.boot != boot {
			t.Errorf("seed %d: %s; the first node was lost: %t", seed, w.violation, first.boot != boot)
		}
	}
}

func TestAPairOutlivesTheLossOfItsDisk(t *testing.T) {
	for seed := range *rounds * 6 {
		w, first, second := servingPair(seed, shape{disked: true})
		boots := first.boot + second.boot
		first.diskless, second.diskless = true, seed%2 == 0
		if w.runFor(time.Minute); w.violation != "" || first.boot+second.boot != boots {
			t.Errorf("seed %d: a node was reset; %s", seed, w.violation)
		}
	}
}

func TestASuccessThatDoesNothingIsNotCounted(t *testing.T) {
	for seed := range *rounds * 10 {
		w := newWorld(seed, shape{size: 3, twoLevels: true, policy: cib.QuorumStop}, nil)
		w.recover()
		m := w.holder("web", cib.RoleStarted)
		w.electOtherThan(m)
		boot := m.boot
		w.idle, w.mayHaveFailed = "power", true
		demand := &fencer.Demand{Target: m.name, Action: cib.TaskReboot, Since: w.raft.state.Index}
		w.raft.leader.core.Controller.RequestFence(demand)
		w.runFor(20 * time.Second)
		if w.recover(); w.violation != "" || m.boot == boot || len(w.raft.state.Findings) != 1 {
			t.Errorf("seed %d: %s; found %+v", seed, w.violation, w.raft.state.Findings)
		}
	}
}

// The agent stalls just before it would read its message, and is killed just before its watchdog would fire.
func TestADiskIsWaitedForThoughTheEndOfTheAgentFeedsTheWatchdog(t *testing.T) {
	for seed := range *rounds * 10 {
		w := newWorld(seed, shape{size: 3, disked: true, policy: cib.QuorumIgnore}, nil)
		w.recover()
		w.runFor(2 * time.Second)
		m := w.holder("web", cib.RoleStarted)
		w.mayHaveFailed = true
		w.isolate(m)
		for deadline := w.now + time.Minute; !m.message && w.now < deadline; {
			w.runFor(time.Millisecond)
		}
		w.pause(m, time.Minute)
		w.runFor(m.resetAt - w.now - 50*time.Millisecond)
		m.endAgent()
		w.runFor(20 * time.Second)
		clear(w.cut)
		if w.recover(); w.violation != "" || w.shots == 0 {
			t.Errorf("seed %d: %s after %d shots", seed, w.violation, w.shots)
		}
	}
}

// The node is cut off from the cluster, and at some time from the disk. Its agent stalls as soon as it has been fed for the
// last time, and is killed just before its watchdog would fire. No reset can come later than that.
func TestADiskIsWaitedForFromTheLastLease(t *testing.T) {
	for seed := range *rounds * 40 {
		w := newWorld(seed, shape{size: 2 + int(seed%2), disked: true, policy: cib.QuorumIgnore}, nil)
		w.recover()
		w.runFor(3 * time.Second)
		m := w.holder("web", cib.RoleStarted)
		boot, disklessAt := m.boot, w.now+time.Duration(seed/2%5)*500*time.Millisecond
		w.mayHaveFailed = true
		w.isolate(m)
		// In turn it stalls after the last feeding with the full timeout, and after the last with the shorter.
		left := []time.Duration{2700 * time.Millisecond, 1500 * time.Millisecond}[seed/10%2]
		for m.resetAt-w.now > left || !m.diskless {
			m.diskless = w.now >= disklessAt
			w.runFor(10 * time.Millisecond)
		}
		w.pause(m, time.Minute)
		w.runFor(m.resetAt - w.now - 50*time.Millisecond)
		m.endAgent()
		w.runFor(20 * time.Second)
		m.diskless = false
		clear(w.cut)
		if w.recover(); w.violation != "" || m.boot == boot {
			t.Errorf("seed %d: %s; it was reset: %t", seed, w.violation, m.boot != boot)
		}
	}
}

// The times are those of the simulated clock, and so follow from the timers.
func TestADiskFailsOverInTheTimeThatTheManualGives(t *testing.T) {
	powerLoss := func(w *world, m *machine) { m.powerOff("a fault") }
	for name, c := range map[string]struct {
		size  int
		fault func(*world, *machine)
	}{"power loss in a pair": {2, powerLoss}, "power loss": {3, powerLoss}, "split": {3, (*world).isolate}} {
		for seed := range *rounds * 5 {
			w := newWorld(seed, shape{size: c.size, disked: true, policy: cib.QuorumIgnore}, nil)
			w.recover()
			w.runFor(10 * time.Second)
			m := w.holder("web", cib.RoleStarted)
			w.mayHaveFailed = true
			c.fault(w, m)
			began := w.now
			for w.raft.state.Members[m.name].Standing != ledger.Fenced && w.now < began+time.Minute {
				w.runFor(10 * time.Millisecond)
			}
			if took := w.now - began; took > 8500*time.Millisecond || w.violation != "" {
				t.Errorf("%s, seed %d: fenced after %s; %s", name, seed, took, w.violation)
			}
		}
	}
}

// A node that leaves disarms its watchdog, so neither that nor a disk can end what it has left running.
func TestWhatANodeHasLeftRunningIsNotTakenForResetByItsWatchdog(t *testing.T) {
	for seed := range *rounds * 60 {
		w := newWorld(seed, shape{size: 3, disked: seed%2 == 0, watchdogs: seed%2 == 1, policy: cib.QuorumStop}, nil)
		w.recover()
		m := w.holder("web", cib.RoleStarted)
		w.electOtherThan(m)
		w.administer(func() { w.maintenance = true })
		w.runFor(time.Second)
		for _, other := range w.controllers {
			other.sync = 100 * time.Millisecond
		}
		// The request comes before the departure, during it or after it.
		demand := &fencer.Demand{Target: m.name, Action: cib.TaskReboot, Since: w.raft.state.Index}
		elected := w.raft.leader.core.Controller
		w.mayHaveFailed = true
		w.after(w.between(0, 400*time.Millisecond), func() { elected.RequestFence(demand) })
		w.after(w.between(0, 200*time.Millisecond), m.agent.leave)
		w.runFor(time.Second)
		w.endMaintenance()
		w.runFor(30 * time.Second)
		elected.WithdrawFence(demand)
		w.mendDisks()
		if w.recover(); w.violation != "" {
			t.Errorf("seed %d: %s", seed, w.violation)
		}
	}
}

// The node's disk has missed its admission. Its next agent finds the watchdog armed, and no word that anyone counts on it.
func TestAnAgentThatRestartsOnAnOldLedgerKeepsItsWatchdog(t *testing.T) {
	scenario(t, shape{size: 3, disked: true}, func(w *world) {
		m := w.followers()[0]
		w.administer(func() { w.prefers["vm"] = m.name })
		w.runFor(5 * time.Second)
		m.powerOff("fault")
		w.runFor(100 * time.Millisecond)
		m.powerOn()
		m.failsUntil = w.now + time.Hour
		w.await(func() bool { return m.active["vm"] == cib.RoleStarted && w.raft.state.Members[m.name].Watchdog > 0 })
		w.runFor(5 * time.Second)
		w.isolate(m)
		m.endAgent()
		m.failsUntil = 0
		m.startAgent()
		// It is slow to stop what it runs.
		m.queues["vm"] = append(m.queues["vm"], cib.Order{})
		w.runFor(30 * time.Second)
	})
}

// A longer tolerance has each node take back its promise, to arm its watchdog anew.
func TestAWatchdogIsNotCountedOnOnceItsPromiseIsTakenBack(t *testing.T) {
	scenario(t, shape{size: 3, watchdogs: true}, func(w *world) {
		m := w.holder("web", cib.RoleStarted)
		w.electOtherThan(m)
		w.runFor(2 * time.Second)
		leader := w.raft.leader
		for _, other := range w.controllers {
			other.sync = 100 * time.Millisecond
		}
		w.administer(func() { w.tolerance = 5 * time.Second })
		w.await(func() bool { return m.agent.promise.Watchdog == 0 })
		w.runFor(w.between(10*time.Millisecond, 100*time.Millisecond))
		w.mayHaveFailed = true
		demand := &fencer.Demand{Target: m.name, Action: cib.TaskReboot, Since: w.raft.state.Index}
		leader.core.Controller.RequestFence(demand)
		w.await(func() bool { return m.agent.view.State.UnderFire(m.name) })
		// It is cut off, and slow to stop what it runs.
		w.isolate(m)
		m.queues["web"] = append(m.queues["web"], cib.Order{})
		w.runFor(40 * time.Second)
		m.powerOff("an admin")
	})
}

func TestHalfOfAPairCountsOnNoWatchdogOfAPeerWhoseDepartureItHasOnlyLogged(t *testing.T) {
	scenario(t, shape{size: 2, disked: true}, func(w *world) {
		w.runFor(2 * time.Second)
		leaving := w.raft.leader.machine
		w.administer(func() { w.maintenance = true })
		w.runFor(time.Second)
		w.roundTrip = 20 * time.Millisecond
		leaving.agent.leave()
		w.await(func() bool { return w.raft.state.Members[leaving.name].Standing == ledger.Departed })
		w.isolate(leaving)
		w.runFor(30 * time.Second)
		w.endMaintenance()
		w.runFor(5 * time.Second)
	})
}

// leaveOnlyAClone has a node leave in maintenance, with an unpromoted instance of the database as its only service.
func (w *world) leaveOnlyAClone() *machine {
	home := w.holder(database, cib.RolePromoted)
	w.administer(func() { w.prefers["ip"], w.prefers["vm"] = home.name, home.name })
	w.runFor(time.Second)
	w.recover()
	m := w.holder(database, cib.RoleStarted)
	w.electOtherThan(m)
	w.administer(func() { w.maintenance = true })
	w.runFor(time.Second)
	m.agent.leave()
	w.runFor(time.Second)
	return m
}

func TestANodeThatHasLeftOnlyACloneRunningIsNotFencedByDisk(t *testing.T) {
	scenario(t, shape{size: 3, disked: true}, func(w *world) {
		m := w.leaveOnlyAClone()
		demand, elected := &fencer.Demand{Target: m.name, Action: cib.TaskOff, Since: w.raft.state.Index}, w.raft.leader.core.Controller
		elected.RequestFence(demand)
		if w.runFor(30 * time.Second); demand.Met(w.raft.state) != nil {
			w.violate("%s counts as fenced, and runs %v", m.name, m.active)
		}
		elected.WithdrawFence(demand)
	})
}
