package simulation

import (
	"errors"
	"slices"
	"time"

	"systole/agent/boot"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/pair"
	"systole/agent/store"
	"systole/internal/api"
	"systole/scheduler"
)

// disk is a model of what a controller's store keeps.
type disk struct {
	// state is committed. In a pair, logged also has the entries that are not.
	state, logged *ledger.State
	voters        []string
	lineage       int
	// intent is true from before a shot at the peer until its result is kept.
	intent bool
	// armed is the boot that has been in step with the peer.
	armed uint64
}

// half is what the pair's runner holds.
type half struct {
	pair         pair.Machine
	held, judged bool
	// shooting is true while Raft is stopped for the peer's fencing.
	shooting bool
	// weighAt is when the first shot may next be handed over, if work has moved.
	weighAt time.Duration
	moved   bool
	// result is that of the last committed attempt that this node ran.
	result *ledger.Conclude
}

func (w *world) paired() bool { return w.size == 2 }

func (m *machine) peer() *machine { return m.controllers[1-slices.Index(m.controllers, m)] }

func (a *agent) situation(peers liveness.View) pair.Situation {
	m, peer := a.machine, a.machine.peer()
	h := store.Half{
		Peer: peer.name, Votes: slices.Contains(m.voters, m.name), PeerVotes: slices.Contains(m.voters, peer.name),
		Led: a.leader == peer.name || a.leading && !a.held, Armed: m.armed, Held: a.held, Shooting: m.intent,
		Applied: a.state, Logged: m.logged, End: m.logged.Index,
	}
	if peer.awake() && a.linked(m, peer) {
		h.Kin = store.Related
	}
	h.InTouch = a.leader == peer.name || a.leading && h.PeerVotes && a.hasMajority(a)
	return pair.Situation{
		Self: a.name, Identity: boot.Identity{Boot: m.boot, Incarnation: a.incarnation}, Now: a.clock(), Half: h, Result: a.result,
		Other: peers.Peer(peer.name), Timing: peers.Timing, Options: a.core.World.Options,
	}
}

// tendPair does what the pair's runner does after a turn.
func (a *agent) tendPair(peers liveness.View) {
	if a.shooting {
		return
	}
	s := a.situation(peers)
	if !a.judged && !pair.MustHold(s) {
		a.held, s.Held = false, false
	}
	a.judged = true
	switch step := a.pair.Advance(s); {
	case step.Alone != nil:
		a.goAlone(s, *step.Alone)
	case step.Release:
		a.held = false
	case step.ForgetShot:
		a.machine.intent = false
	case step.Arm:
		a.machine.armed = s.Boot
	}
	if c := a.core.Controller; a.moved && c != nil && c.Term() != 0 && a.now >= a.weighAt {
		a.moved, a.weighAt = false, a.now+5*peers.Timing.Interval()
		node := pair.Deserving(scheduler.Inspect(a.core.World.Config, c.Status(), a.wall()), a.state, a.name, s.Peer)
		if node != a.state.FirstShot.Node {
			a.propose(ledger.Command{Term: c.Term(), FirstShot: &ledger.FirstShot{Node: node}}, func(error) { a.moved = true })
		}
	}
}

// goAlone fences the peer with Raft stopped. The agent may end before the shot, or after it.
func (a *agent) goAlone(s pair.Situation, alone pair.Alone) {
	m := a.machine
	a.logf("%s: goes on alone: %+v", a.name, alone)
	a.shooting, m.intent, a.leading, a.leader = true, true, false, ""
	if !alone.Fence {
		a.decree(pair.Record(s, nil, a.wall()))
		return
	}
	a.after(a.deviceTime(3*time.Second), func() {
		a.run(func() {
			if a.chance(4 * a.failures) {
				a.shooting, m.intent = false, false
				a.pair.Failed(a.clock(), errors.New("the device failed"))
				return
			}
			a.shoot(m.peer())
			a.after(a.latency(), func() {
				a.run(func() { a.decree(pair.Record(s, &api.Fence{Action: s.Options.FenceAction, Runner: a.name}, a.wall())) })
			})
		})
	})
}

// decree makes this node the only voter, and its log the cluster's.
func (a *agent) decree(commands []ledger.Command) {
	m, r := a.machine, &a.raft
	if m.lineage != r.lineage || m.logged.Index < r.state.Index {
		a.violate("acknowledged is durable: %s went on alone without the latest changes", a.name)
	}
	r.voters, r.lineage, r.leader = []string{a.name}, r.lineage+1, nil
	a.setState(m.logged)
	for _, command := range commands {
		_ = a.commit(command)
	}
	m.state, m.voters, m.lineage, m.intent = r.state, r.voters, r.lineage, false
	a.state, a.shooting, a.held = r.state, false, false
	a.elect(a)
	a.replicate()
}

// welcomeBack gives a returner that has caught up its vote.
func (w *world) welcomeBack() {
	r := &w.raft
	if len(r.voters) > 1 {
		return
	}
	m := r.leader.machine
	if peer := m.peer(); !r.leader.held && peer.runsRaft() && w.linked(m, peer) && peer.logged == r.state && peer.lineage == r.lineage {
		r.voters = []string{w.controllers[0].name, w.controllers[1].name}
		m.voters, peer.voters = r.voters, r.voters
	}
}

// retire gives up the vote of a node that has departed, if its peer can be told.
func (a *agent) retire() {
	m, peer, r := a.machine, a.machine.peer(), &a.raft
	if len(r.voters) == 2 && a.led() && a.electable(peer.agent) && !r.state.Members[m.name].MayHold() && !a.chance(a.loss) {
		a.elect(peer.agent)
		r.voters = []string{peer.name}
		if peer.voters = r.voters; a.chance(50) {
			m.voters = r.voters
		}
	}
}
