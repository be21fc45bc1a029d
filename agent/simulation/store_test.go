package simulation

import (
	"math/rand/v2"
	"slices"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/internal/api"
	"systole/internal/settings"
)

// store is what an agent's store runner holds: the real consensus, on a simulated disk and network.
type store struct {
	node *consensus.Node
	view consensus.View
	// wakeAt is when the node's timer fires, or 0.
	wakeAt time.Duration
	// nextAlarm and nextWaking are made once, as nextTurn is.
	nextAlarm, nextWaking func()
	// arrivals are in the order of the controllers.
	arrivals []arrivals
}

// arrivals has when the last envelope on each stream to a controller arrives, so that none overtakes it.
type arrivals struct{ small, bulky time.Duration }

func (w *world) fullRoster() (roster ledger.Roster) {
	for _, c := range w.roster {
		roster.Controllers = append(roster.Controllers, settings.Controller{Name: c.Name, Witness: c.Witness})
	}
	if w.growing {
		roster.Revision = 1
	}
	return roster
}

func (a *agent) openStore() {
	m, roster := a.machine, a.fullRoster()
	if m.growing && !m.joins() {
		roster = ledger.Roster{Controllers: roster.Controllers[:2]}
	}
	a.arrivals = make([]arrivals, a.size)
	a.node = consensus.New(consensus.Config{
		Self: a.name, Identity: liveness.Identity{Boot: m.boot, Incarnation: a.incarnation}, Roster: roster, Armed: m.armed,
		Tolerance: a.core.Timing().Tolerance, Random: rand.New(rand.NewPCG(a.Uint64(), 0)),
	}, a.clock())
	a.nextAlarm, a.nextWaking = a.alarm, func() { a.consult(func() { a.wakeAt = 0 }) }
	a.view = a.node.View()
	a.attachDisk()
}

// consult gives the consensus some news, and does what it asks.
func (a *agent) consult(news func()) {
	if a.dead {
		return
	}
	news()
	out := a.node.Advance(a.clock())
	if out.Armed != nil {
		a.machine.armed = *out.Armed
	}
	if out.View != nil {
		a.takeView(*out.View)
	}
	for i := range out.Send {
		a.post(&out.Send[i])
	}
	if out.Write != nil {
		a.write(*out.Write)
	}
	for _, answer := range out.Answers {
		a.runAfter(0, func() { answer.Reply(answer.Err) })
	}
	if out.CallOff {
		a.callOff()
	}
	if out.Call != nil {
		a.callDevices(out.Call)
	}
	if out.Shot != nil {
		a.shootPartner(out.Shot)
	}
	for _, note := range out.Notes {
		a.logf("%s: %s %s %s", a.name, note.Text, note.Node, note.Cause)
	}
	a.setTimer(a.began + out.Wake)
}

func (a *agent) setTimer(at time.Duration) {
	if a.wakeAt != 0 && a.wakeAt <= at {
		return
	}
	a.wakeAt = at
	a.after(at-a.now, a.nextAlarm)
}

// alarm wakes the consensus, unless its timer has been set anew.
func (a *agent) alarm() {
	if a.wakeAt == a.now {
		a.run(a.nextWaking)
	}
}

func (a *agent) takeView(view consensus.View) {
	if view.SavedAttempt != a.view.SavedAttempt && view.SavedAttempt > a.machine.image.HardState.Commit {
		a.violate("%s would forget the attempt %d in a crash, and renew its target's lease", a.name, view.SavedAttempt)
	}
	if view.Leader != a.view.Leader || view.Term != a.view.Term || view.Leading != a.view.Leading {
		a.logf("%s: sees %q lead term %d (acting: %t), with the voters %v", a.name, view.Leader, view.Term, view.Leading, view.Voters)
	}
	a.checkView(view)
	a.view = view
	a.think(nil)
}

// post sends an envelope over a stream, which keeps order and says when it breaks.
func (a *agent) post(parcel *consensus.Parcel) {
	receiver := slices.IndexFunc(a.controllers, func(m *machine) bool { return m.name == parcel.To })
	to, arrival := a.controllers[receiver], &a.arrivals[receiver].small
	if parcel.Envelope.Bulky() {
		arrival = &a.arrivals[receiver].bulky
	}
	target := to.agent
	*arrival = max(a.now+a.latency(), *arrival)
	a.after(*arrival-a.now, func() {
		if target == nil || target.dead || !a.carries(a.machine, to, a.dead) {
			a.runAfter(a.tolerance/10, func() { a.consult(func() { a.node.Lost(to.name) }) })
			return
		}
		target.receive(a.name, parcel)
	})
}

func (a *agent) receive(from string, parcel *consensus.Parcel) {
	if a.now < a.machine.pausedUntil {
		a.run(func() { a.receive(from, parcel) })
		return
	}
	a.consult(func() { a.node.Receive(a.clock(), from, parcel.Envelope) })
}

// carries reports whether bytes on a stream arrive. Those of an agent that has just ended still may.
func (w *world) carries(from, to *machine, ended bool) bool {
	if ended {
		return w.direct(from, to)
	}
	return w.linked(from, to)
}

// propose commits a command, and calls done in the agent's next turn.
func (a *agent) propose(command ledger.Command, done func(error)) {
	encoded, err := consensus.Encode(command)
	if err != nil {
		a.violate("cannot encode a command: %v", err)
	}
	// The caller's patience is the runner's.
	waiting := true
	reply := func(err error) {
		if waiting {
			waiting = false
			a.think(func() { done(err) })
		}
	}
	a.runAfter(10*time.Second, func() { reply(api.Errorf(api.CodeUnknown, "no answer")) })
	a.consult(func() { a.node.Propose(encoded, reply) })
}

func (a *agent) handOver(done func(error)) { a.consult(func() { a.node.Handover(done) }) }
