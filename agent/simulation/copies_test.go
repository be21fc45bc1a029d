package simulation

import (
	"testing"
	"time"

	"systole/agent/core"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/attrd/table"
	"systole/cib"
	"systole/internal/api"
)

// kinship joins a controller's machine and a copy of it.
//
// A copy has the original's name. It sends heartbeats, and it answers each session that its peer's
// mesh would let through. It runs no store: the check is that the mesh would not hand it one.
type kinship struct {
	copy, original *machine
	// hardware tells a machine from its copy.
	hardware uint64
}

// copyMachine boots a copy of a controller for a time. It has other hardware, as a hypervisor gives it.
func copyMachine(w *world, m *machine) {
	if !m.remote && m.powered && m.copy == nil {
		m.startCopy(w.unique())
		w.after(3*w.span(), m.removeCopy)
	}
}

func (m *machine) startCopy(hardware uint64) {
	c := &machine{world: m.world, name: m.name, witness: m.witness, kinship: kinship{original: m, hardware: hardware}}
	a := &agent{world: m.world, machine: c, name: m.name, began: m.now - 1}
	a.view.State = &ledger.State{}
	m.copy, c.agent = c, a
	c.powerOn()
	a.incarnation, a.thinking = m.unique(), true // so that it never takes a turn
	a.core, a.table = core.New(m.name, a.identity()), table.New(m.name)
	a.monitor = liveness.NewMonitor(m.name, a.identity(), a.clock())
	for range m.controllers {
		a.feeds = append(a.feeds, &feed{})
	}
	a.tickAsCopy(m.boot)
}

func (m *machine) removeCopy() {
	if m.copy != nil {
		m.confirmOff(m.copy.boot, m.now+time.Minute)
		m.renumberAbove(m.copy.boot)
		m.copy.powerOff("it is a copy")
		m.copy = nil
	}
}

// renumberAbove does what an agent does that learns of a greater boot under its name before it is admitted.
func (m *machine) renumberAbove(boot uint64) {
	admitted := m.raft.admitted[ledger.Boot{Node: m.name, Boot: m.boot}]
	if m.powered && m.boot < boot && !admitted && len(m.active) == 0 {
		m.endAgent()
		m.beginBoot()
		m.startAgent()
	}
}

// confirmOff has an admin confirm that a copy is off, if the ledger turns out to have admitted it.
func (m *machine) confirmOff(boot uint64, until time.Duration) {
	m.after(time.Second, func() {
		member := m.raft.state.Members[m.name]
		admitted := member.Boot == boot && member.MayHold()
		if admitted && m.led() && m.raft.leader.machine.awake() {
			m.confirm(boot)
		}
		if admitted || m.now < until {
			m.confirmOff(boot, until)
		}
	})
}

// confirm gives the leader an admin's word that a boot is off.
func (m *machine) confirm(boot uint64) {
	record := api.Fence{Target: m.name, Boot: boot, Action: cib.TaskOff, State: api.FenceDone}
	m.raft.leader.propose(ledger.Command{Intend: &ledger.Attempt{Fence: record}}, func(error) {})
}

// tickAsCopy expects that the copy is admitted only when the boot that it was copied from has ended.
func (a *agent) tickAsCopy(copiedBoot uint64) {
	original := a.machine.original
	if member := a.raft.state.Members[a.name]; member.Boot == a.machine.boot && member.MayHold() {
		stillRuns := original.boot == copiedBoot && !original.cutOff
		if stillRuns && a.raft.admitted[ledger.Boot{Node: a.name, Boot: copiedBoot}] && len(original.active) > 0 {
			a.violate("one machine to a name: a copy of %s was admitted while the first runs %v", a.name, original.active)
		}
		// No fence device reaches the copy, so an admin must end it, and restart the agent that it has kept out.
		original.removeCopy()
		original.endAgent()
		original.startAgent()
		return
	}
	a.beat("")
	a.runAfter(a.core.Timing().Interval(), func() { a.tickAsCopy(copiedBoot) })
}

// bootUnlessDisplaced returns the machine's boot, or 0 while a copy is admitted in its place. A
// migration to the node is then meant for the copy, whose model takes none.
func (m *machine) bootUnlessDisplaced() uint64 {
	if member := m.raft.state.Members[m.name]; member.MayHold() && member.Machine != 1+m.hardware {
		return 0
	}
	return m.boot
}

// letsIn reports whether a machine's mesh gives another a link, as far as copies go.
func (m *machine) letsIn(other *machine) bool {
	if other.original == nil {
		return true
	}
	a := m.agent
	return !m.remote && m.name != other.name && a.monitor.Vet(a.clock(), other.name, other.agent.identity()) == nil
}

// reach returns the machine that an agent's streams to a name lead to: a copy, whenever one is let in.
func (a *agent) reach(name string) *machine {
	m := a.byName[name]
	if m.copy != nil && a.linked(a.machine, m.copy) {
		return m.copy
	}
	return m
}

func TestACopyOfALiveNodeChangesNothingAndGetsNoStream(t *testing.T) {
	for name, hardware := range map[string]uint64{"on other hardware": 99, "that is exact": 0} {
		t.Run(name, func(t *testing.T) {
			quiet(t, func(w *world) {
				m := w.controllers[w.IntN(w.size)]
				m.startCopy(hardware)
				for range 50 {
					w.runFor(100 * time.Millisecond)
					for _, other := range w.controllers {
						if m.copy == nil || other.agent.reach(m.name) != m {
							w.violate("%s has let the copy of %s in", other.name, m.name)
						}
					}
				}
				w.pause(m, w.tolerance/2)
			})
		})
	}
}

func TestACopyOfASilentNodeIsNotAdmittedWhileFencingFails(t *testing.T) {
	onEachSize(t, func(w *world) string {
		m := w.holder("web", cib.RoleStarted)
		w.failures, w.mayHaveFailed = 25, true // at which every fencing fails
		w.pause(m, time.Minute)
		m.startCopy(99)
		if w.runFor(40 * time.Second); m.copy == nil {
			return "the copy was admitted"
		}
		return ""
	})
}

func TestACopyOfANodeThatHasLeftOnlyACloneRunningIsNotAdmitted(t *testing.T) {
	scenario(t, shape{size: 3}, func(w *world) {
		m := w.leaveOnlyAClone()
		m.startCopy(99)
		if w.runFor(20 * time.Second); m.copy == nil {
			w.violate("the copy was admitted while the first runs %v", m.active)
		}
		m.removeCopy()
	})
}

func TestAClusterThatHasMovedToOtherHardwareRecovers(t *testing.T) {
	onEachSize(t, func(w *world) string {
		for _, m := range w.controllers {
			m.powerOff("fault")
			m.hardware = w.unique()
		}
		w.recover()
		return ""
	})
}

// The fence device knows only the name, so the copy's unfencing would act on the original.
func TestACopyOfANodeThatIsOnlyCutOffFromItsDataIsNotAdmitted(t *testing.T) {
	scenario(t, shape{size: 3, fabric: true}, func(w *world) {
		m := w.holder("web", cib.RoleStarted)
		w.mayHaveFailed = true
		w.pause(m, 30*time.Second)
		w.await(func() bool { return w.raft.state.Members[m.name].Standing == ledger.Fenced })
		m.startCopy(99)
		if w.runFor(20 * time.Second); m.copy == nil {
			w.violate("the copy was admitted while the first runs %v", m.active)
		}
		m.removeCopy()
	})
}

func TestAFencedBootIsNotAdmittedAfterACopyHasComeAndGone(t *testing.T) {
	scenario(t, shape{size: 3, fabric: true}, func(w *world) {
		m := w.holder("web", cib.RoleStarted)
		fenced := m.boot
		w.isolate(m)
		w.runFor(2 * w.tolerance)
		m.confirm(fenced)
		m.startCopy(99)
		w.runFor(4 * w.tolerance)
		if w.raft.state.Members[m.name].Boot <= fenced {
			w.violate("the copy was not admitted")
		}
		clear(w.cut)
		if w.recover(); m.boot == fenced {
			w.violate("admitted first: %s is back in the boot that was fenced", m.name)
		}
	})
}

func TestABootThatACopyHasSupersededIsLeftToStopWhatItHolds(t *testing.T) {
	scenario(t, shape{size: 3, fabric: true}, func(w *world) {
		m := w.holder("web", cib.RoleStarted)
		w.electOtherThan(m)
		w.roundTrip, w.mayHaveFailed = 400*time.Millisecond, true
		m.endAgent()
		w.raft.leader.core.Controller.RequestFence(&fencer.Demand{Target: m.name, Action: cib.TaskOff, Since: w.raft.state.Index})
		w.await(func() bool {
			m.startAgent()
			return m.cutOff
		})
		m.endAgent()
		w.runFor(2 * w.tolerance)
		m.confirm(m.boot)
		m.startCopy(99)
		w.await(func() bool { return m.copy == nil })
	})
}

// The leader still takes the copy for the holder of the name. The other controller has restarted, and hears the original.
func TestASupersededBootThatOnlyAFollowerHearsIsLeftToStopWhatItHolds(t *testing.T) {
	scenario(t, shape{size: 3, fabric: true}, func(w *world) {
		m := w.holder(database, cib.RolePromoted)
		w.electOtherThan(m)
		w.roundTrip, w.mayHaveFailed = 400*time.Millisecond, true
		w.pause(m, 30*time.Second)
		w.await(func() bool { return w.raft.state.Members[m.name].Standing == ledger.Fenced })
		m.confirm(m.boot)
		m.startCopy(99)
		w.await(func() bool { return w.raft.state.Members[m.name].MayHold() })
		m.removeCopy()
		w.await(func() bool { return w.raft.state.Members[m.name].Standing == ledger.Fenced })
		for _, follower := range w.followers() {
			if follower != m {
				follower.agent.restart()
			}
		}
	})
}

func TestACopyOfTheWitnessFeedsNoWatchdogOfANodeThatIsCutOff(t *testing.T) {
	scenario(t, shape{size: 3, witnessed: true, watchdogs: true}, func(w *world) {
		w.runFor(2 * time.Second)
		witness := w.controllers[2]
		w.isolate(w.holder("web", cib.RoleStarted))
		witness.startCopy(99)
		w.runFor(30 * time.Second)
		witness.removeCopy()
	})
}

func TestAWitnessOnNewHardwareFeedsTheWatchdogOfTheLastNode(t *testing.T) {
	scenario(t, shape{size: 3, witnessed: true, watchdogs: true}, func(w *world) {
		survivor, witness := w.controllers[0], w.controllers[2]
		boot := survivor.boot
		witness.powerOff("it is replaced")
		witness.hardware = w.unique()
		w.recover()
		w.controllers[1].powerOff("fault")
		if w.runFor(30 * time.Second); survivor.boot != boot {
			w.violate("%s was reset", survivor.name)
		}
	})
}
