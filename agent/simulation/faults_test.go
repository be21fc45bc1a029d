package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"systole/agent/core/fencer"
	"systole/cib"
	"systole/internal/api"
)

func (w *world) pick() *machine {
	if leader := w.raft.leader; leader != nil && w.chance(30) {
		return leader.machine
	}
	return w.machines[w.IntN(len(w.machines))]
}

// span is a fault's length: as often under the tolerance as over it.
func (w *world) span() time.Duration { return w.between(100*time.Millisecond, 2*w.tolerance) }

func (w *world) sever(routes ...route) {
	for _, r := range routes {
		w.cut[r] = true
	}
	w.after(2*w.span(), func() {
		for _, r := range routes {
			if !w.minorityFails {
				delete(w.cut, r)
			}
		}
	})
}

func (w *world) pause(m *machine, span time.Duration) {
	if m.powered {
		m.pausedUntil = max(m.pausedUntil, w.now+span)
	}
	for _, guest := range w.machines {
		if guest.host == m {
			w.pause(guest, span)
		}
	}
}

func (w *world) routes(m *machine) (out, in []route) {
	for _, other := range w.machines {
		if other != m {
			out, in = append(out, route{m, other}), append(in, route{other, m})
		}
	}
	return out, in
}

func (w *world) administer(change func()) {
	if w.led() {
		change()
		w.unsaved = true
		w.configure()
	}
}

type fault struct {
	name  string
	cause func(w *world, m *machine)
}

// drawn are the faults that a cluster with services meets: all, unless the flag -faults picks some.
var drawn []fault

var faults = []fault{
	{"power loss", func(w *world, m *machine) {
		w.cutPower(m)
	}},
	{"crash of the agent", func(w *world, m *machine) {
		m.endAgent()
		m.later(w.span(), m.startAgent)
	}},
	{"pause", func(w *world, m *machine) { w.pause(m, w.span()) }},
	{"isolation", func(w *world, m *machine) {
		out, in := w.routes(m)
		w.sever(append(out, in...)...)
	}},
	{"one-way partition", func(w *world, m *machine) {
		if out, in := w.routes(m); w.chance(50) {
			w.sever(out...)
		} else {
			w.sever(in...)
		}
	}},
	{"partial partition", func(w *world, m *machine) {
		other := w.pick()
		w.sever(route{m, other}, route{other, m})
	}},
	{"split", func(w *world, _ *machine) {
		side := w.Uint64()
		var routes []route
		for i, a := range w.machines {
			for j, b := range w.machines {
				if side>>i&1 != side>>j&1 {
					routes = append(routes, route{a, b})
				}
			}
		}
		w.sever(routes...)
	}},
	{"clean departure", depart},
	{"departure during maintenance", func(w *world, m *machine) {
		w.administer(func() { w.maintenance = true })
		w.after(w.between(0, time.Second), func() { depart(w, m) })
		w.after(2*w.span(), w.endMaintenance)
	}},
	{"restart in place", func(_ *world, m *machine) {
		if a := m.agent; a != nil && !m.remote {
			a.run(a.restart)
		}
	}},
	{"death of a service", func(w *world, m *machine) {
		if id := w.services()[w.IntN(len(w.services()))]; len(m.queues[id]) == 0 {
			m.lose(id)
		}
	}},
	{"broken session", func(_ *world, m *machine) {
		if m.session != nil {
			m.session.sever()
		}
	}},
	{"election", func(w *world, _ *machine) { w.forceElection() }},
	{"blocked UDP", blockUDP},
	{"blocked TCP", blockTCP},
	{"loss of large packets", dropLargePackets},
	{"long round trip", lengthenRoundTrip},
	{"copied machine", copyMachine},
	{"slow disk", slowDisks},
	{"stalled disk", stallDisks},
	{"failing disk", failDisk},
	{"loss of the shared disk", loseSharedDisk},
	{"old image", restoreOldImage},
	{"power loss in a write", cutPowerInWrite},
	{"power loss of all", cutAllPower},
	{"move", func(w *world, m *machine) {
		w.administer(func() { w.prefers[singles[w.IntN(len(singles))]] = m.name })
	}},
	{"standby", func(w *world, m *machine) {
		w.administer(func() { w.standby[m.name] = !w.standby[m.name] })
	}},
	{"maintenance", func(w *world, _ *machine) {
		if w.maintenance {
			w.endMaintenance()
		} else if w.chance(50) {
			w.administer(func() { w.maintenance = true })
		}
	}},
	{"cleanup", func(w *world, m *machine) {
		request := api.CleanupRequest{Refresh: w.chance(70)}
		if w.chance(50) {
			request.Node = m.name
		} else if known := slices.Sorted(maps.Keys(m.records)); len(known) > 0 && w.chance(50) {
			request.Resources = []string{known[w.IntN(len(known))]}
		}
		if a := w.raft.leader; w.led() && a.core.Controller != nil {
			a.cleanUp(request)
		}
	}},
	{"fencing by an admin", requestFence},
	{"change of a parameter", changeParameter},
	{"change of an agent", changeAgent},
	{"removal or return of a resource", removeOrAdd},
	{"change of the tolerance", func(w *world, _ *machine) {
		w.administer(func() { w.tolerance = w.between(2*time.Second, 8*time.Second) })
	}},
	{"loss in the middle of an action", ambush},
	{"loss in the middle of an action", ambush},
	{"step of the wall clock", func(w *world, _ *machine) { w.wallStep = w.between(-time.Hour, time.Hour) }},
}

// requestFence has an admin ask for a node to be fenced, and wait a while for that.
func requestFence(w *world, m *machine) {
	if !w.led() || w.raft.leader.core.Controller == nil || m.guest {
		return
	}
	a, demand := w.raft.leader, &fencer.Demand{Target: m.name, Action: cib.TaskReboot, Since: w.raft.state.Index}
	elected := a.core.Controller
	m.suspect = true
	a.think(func() { elected.RequestFence(demand) })
	w.requests++
	w.after(2*w.span(), func() {
		elected.WithdrawFence(demand)
		w.requests--
	})
}

func depart(w *world, m *machine) {
	if a := m.agent; a != nil && !m.remote {
		a.run(a.leave)
		w.after(2*w.span(), m.startAgent)
	}
}

func (w *world) cutPower(m *machine) {
	if m.host != nil {
		m.host.lose(strings.Replace(m.name, "-", "-docker-", 1))
	}
	m.powerOff("fault")
	w.after(2*w.span(), m.powerOn)
}

// ambush sets work moving, and strikes where it begins, at the elected node, or at both.
func ambush(w *world, m *machine) {
	w.ambush = func(actor *machine) {
		victims, leader := 1+w.IntN(3), w.raft.leader
		w.logf("AMBUSH %d at %s", victims, actor.name)
		if w.quarry != "" {
			w.administer(func() { w.prefers[w.quarry] = w.pick().name })
		}
		if victims&1 != 0 && w.chance(50) {
			w.cutPower(actor)
		} else if victims&1 != 0 {
			out, in := w.routes(cmp.Or(actor.host, actor))
			w.sever(append(out, in...)...)
		}
		if victims&2 != 0 && w.chance(50) {
			w.forceElection()
		} else if victims&2 != 0 && leader != nil {
			w.cutPower(leader.machine)
		}
	}
	w.administer(func() {
		if w.quarry = ""; w.chance(70) {
			w.quarry = singles[w.IntN(len(singles))]
			w.prefers[w.quarry] = m.name
		} else {
			w.standby[m.name] = !w.standby[m.name]
		}
	})
}

var shapes = []shape{
	{size: 2, sharded: true}, {size: 2, remotes: 1}, {size: 2, bundled: true},
	{size: 3, sharded: true}, {size: 3, remotes: 1}, {size: 3, bundled: true}, {size: 3, witnessed: true, remotes: 1},
	{size: 3, watchdogs: true}, {size: 3, witnessed: true, watchdogs: true},
	{size: 2, disked: true}, {size: 3, disked: true},
	{size: 5}, {size: 5, remotes: 2},
	{size: 2, bare: true}, {size: 3, bare: true}, {size: 5, bare: true},
}

func shapeOf(seed uint64) shape {
	s, round := shapes[seed%uint64(len(shapes))], seed/uint64(len(shapes))
	// Two halves that cut each other off both go on, so a pair needs power fencing.
	s.answersStatus, s.fabric = round%2 == 0, round%6 == 1 && s.size > 2 && !s.bundled && !s.disked && !s.watchdogs
	s.unprobed = round%3 == 2
	s.policy = []cib.QuorumPolicy{cib.QuorumStop, cib.QuorumFreeze, cib.QuorumIgnore, cib.QuorumDemote, cib.QuorumFence}[round/2%5]
	return s
}

// simulate forms a cluster, subjects it to faults, ends them, and waits for it to recover.
func simulate(seed uint64, trace func(string)) *world {
	w := newWorld(seed, shapeOf(seed), trace)
	if w.chance(80) {
		w.recover()
	}
	w.loss, w.lateness, w.failures = w.IntN(3)*5, w.IntN(3)*5, w.IntN(3)*3
	w.lag = time.Duration(w.IntN(3)) * 300 * time.Millisecond
	w.mayHaveFailed = w.failures > 0
	w.cutAfter = time.Duration(w.IntN(2)) * w.between(0, 5*time.Second)
	if w.bare {
		w.tryStores()
	} else {
		w.tryServices()
	}
	w.logf("FAULTS END")
	w.loss, w.lateness, w.failures, w.lag, w.cutAfter = 0, 0, 0, 0, 0
	clear(w.cut)
	w.mendPaths()
	w.mendDisks()
	clear(w.standby)
	w.ambush, w.unsaved = nil, true
	w.administer(func() {})
	w.tripsWrite = false
	w.recover()
	if w.violation == "" && w.chance(25) {
		w.loseMinority()
		w.recover()
	}
	return w
}

func (w *world) tryServices() {
	for range 3 + w.IntN(8) {
		w.inflict(drawn[w.IntN(len(drawn))], w.pick())
		if w.chance(50) {
			w.runFor(w.between(0, 300*time.Millisecond))
		} else {
			w.runFor(w.between(0, 5*time.Second))
		}
	}
}
