package simulation

import (
	"slices"
	"strings"
	"time"

	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
)

// keepWatch notes, from outside, which controllers give the others cause to fence them.
func (w *world) keepWatch() {
	defer w.after(200*time.Millisecond, w.keepWatch)
	for _, m := range w.controllers {
		reached := 0
		for _, other := range w.controllers {
			if m.awake() && other.agent != nil && w.direct(m, other) {
				reached++
			}
		}
		m.suspect = m.suspect || reached <= w.size/2
	}
}

// checkDeserved expects that no controller is fenced for a slow or failing disk, an election, or another node's fault.
func (w *world) checkDeserved(target *machine) {
	if !target.remote && !target.suspect && !w.mayHaveFailed {
		w.violate("%s was fenced without cause", target.name)
	}
}

// storeFaults are those that try the consensus.
var storeFaults = []string{
	"power loss", "crash of the agent", "pause", "isolation", "one-way partition", "partial partition",
	"clean departure", "restart in place",
	"election", "slow disk", "stalled disk", "failing disk", "old image", "power loss in a write", "power loss of all",
}

func (w *world) pickFault(names ...string) fault {
	name := names[w.IntN(len(names))]
	return faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
}

// tryStores has admins write all the time while faults come thick and fast. It is for a cluster without services.
func (w *world) tryStores() {
	writing := true
	var write func()
	write = func() {
		if writing {
			w.administer(func() {})
			w.after(w.between(0, 300*time.Millisecond), write)
		}
	}
	write()
	for range 10 + w.IntN(20) {
		w.inflict(w.pickFault(storeFaults...), w.pick())
		w.runFor(w.between(0, time.Second<<w.IntN(3)))
	}
	writing = false
}

func (w *world) inflict(f fault, m *machine) {
	w.logf("FAULT %s: %s", f.name, m.name)
	f.cause(w, m)
}

// failoverLimit is how long a majority may take to recover, on the slowest site that is simulated.
const failoverLimit = 45 * time.Second

// loseMinority checks that "healthy" was true. On a healthy cluster with slow disks, the leader and as many others
// as can be spared fail and go on failing. The rest must accept a change and run every service within the limit.
func (w *world) loseMinority() {
	w.raft.leader.cleanUp(api.CleanupRequest{}) // status would show a failed start, which rules its node out
	w.runFor(100 * time.Millisecond)
	for _, m := range w.controllers {
		m.sync = w.between(0, 500*time.Millisecond) * time.Duration(w.IntN(2))
	}
	if w.chance(50) {
		w.administer(func() {}) // or else the disks' speed comes as a surprise
	}
	w.runFor(w.between(0, 2*time.Second))
	w.recover()
	for deadline := w.now + 3*time.Minute; w.violation == "" && (w.shotIsUnderWay() || w.copyRuns()); w.recover() {
		if w.now > deadline {
			w.violate("a node that has been sent a message has not reset")
		}
		w.runFor(time.Second)
	}
	if w.violation != "" {
		return
	}
	minority := []*machine{w.raft.leader.machine}
	if other := w.controllers[w.IntN(w.size)]; w.size == 5 && other != minority[0] {
		minority = append(minority, other)
	}
	w.logf("MINORITY FAILS")
	revision := w.raft.state.Config().Number
	w.minorityFails = true
	for _, m := range minority {
		w.keepFailing(m)
	}
	w.unsaved = true
	// A node may be silent and then deaf, each for the tolerance, before the wait for its watchdog, which is three more.
	limit := failoverLimit + 5*max(0, w.tolerance-liveness.DefaultTiming.Tolerance)
	for deadline := w.now + limit; w.violation == ""; w.runFor(100 * time.Millisecond) {
		missing := w.missingServices(minority)
		if len(missing) == 0 && w.raft.state.Config().Number > revision {
			break
		}
		if w.now > deadline {
			w.violate("no failover within %s: revision %d, without %s", limit, w.raft.state.Config().Number, strings.Join(missing, ", "))
		}
	}
	w.minorityFails = false
	clear(w.cut)
	w.mendDisks()
}

// shotIsUnderWay reports whether a fencing that was called off has yet to take a node down. No system can take
// back a command that a board has accepted, or a message that may have been read. So that node
// would fail beside the minority, and a pair would lose both its halves.
func (w *world) shotIsUnderWay() bool {
	return w.requests > 0 || w.now <= w.lastCut || slices.ContainsFunc(w.controllers, (*machine).isAboutToReset)
}

// copyRuns reports whether a second machine has a controller's name. Status says so, and is not "healthy".
func (w *world) copyRuns() bool {
	return slices.ContainsFunc(w.controllers, func(m *machine) bool { return m.copy != nil })
}

func (m *machine) isAboutToReset() bool {
	return m.message && m.cleared == m.boot || m.agent.keeper.Resetting
}

// fencingTrouble says why the ledger shows no way to fence some controller, or is "".
func (w *world) fencingTrouble() string {
	state := w.raft.state
	for _, m := range w.controllers {
		if (w.disked || w.watchdogs) && !m.witness && state.Members[m.name].Watchdog == 0 {
			return m.name + " has promised no watchdog"
		}
	}
	for _, finding := range state.Findings {
		if finding.Discredits() && finding.Device != w.idle {
			return "an honest device is not believed: " + finding.Cause()
		}
	}
	return ""
}

// keepFailing cuts a machine's power again and again. In between it runs with a broken disk, and a network that works one way.
func (w *world) keepFailing(m *machine) {
	if !w.minorityFails {
		return
	}
	m.powerOff("fault")
	out, in := w.routes(m)
	for _, r := range [][]route{out, in}[w.IntN(2)] {
		w.cut[r] = true
	}
	m.failsUntil = w.now + w.between(0, 20*time.Second)
	off := w.between(w.tolerance/2, 3*w.tolerance)
	w.after(off, m.powerOn)
	w.after(off+w.between(w.tolerance/2, 3*w.tolerance), func() { w.keepFailing(m) })
}

func (w *world) missingServices(without []*machine) (missing []string) {
	for _, id := range w.services() {
		serves := func(m *machine) bool {
			return !slices.Contains(without, m) && (m.active[id] == cib.RolePromoted || m.active[id] == cib.RoleStarted && id != database)
		}
		if !w.definitions[id].absent && !slices.ContainsFunc(w.machines, serves) {
			missing = append(missing, id)
		}
	}
	return missing
}
