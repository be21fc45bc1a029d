package simulation

import (
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

// consensus models what Raft promises and no more: one log, and a leader that a
// majority reaches. A deposed leader may believe in itself for a while, and a
// proposal's reason may stay unknown.
type consensus struct {
	state *ledger.State
	term  uint64
	// voters change only in a pair, and lineage counts the times that one has gone on alone.
	voters  []string
	lineage int
	leader  *agent
	// troubled is since when there has been no leader that a majority reaches.
	troubled time.Duration
	// admitted has every boot that was ever admitted.
	admitted map[ledger.Boot]bool
}

func (w *world) hasMajority(a *agent) bool {
	if a == nil || a.dead || !a.machine.runsRaft() || a.machine.lineage != w.raft.lineage || !slices.Contains(a.machine.voters, a.name) {
		return false
	}
	count := 0
	for _, m := range w.controllers {
		if slices.Contains(a.machine.voters, m.name) && m.runsRaft() && w.linked(a.machine, m) {
			count++
		}
	}
	return count > len(a.machine.voters)/2
}

func (m *machine) runsRaft() bool { return m.awake() && !m.agent.shooting }

// electable reports whether a node could win: in a pair, the longer log does.
func (w *world) electable(a *agent) bool {
	if !w.hasMajority(a) || !w.paired() {
		return w.hasMajority(a)
	}
	m, peer := a.machine, a.machine.peer()
	return slices.Contains(w.raft.voters, a.name) && (len(m.voters) == 1 || m.logged.Index >= peer.logged.Index)
}

func (w *world) led() bool { return w.hasMajority(w.raft.leader) && w.raft.leader.leading }

// commitTail commits what the leader of a pair logged while it had no majority.
func (w *world) commitTail() {
	if w.paired() && w.led() {
		w.setState(w.raft.leader.machine.logged)
	}
}

func (w *world) setState(state *ledger.State) {
	r := &w.raft
	if r.state == state {
		return
	}
	r.state = state
	for name, member := range state.Members {
		if member.Standing == ledger.Admitted {
			r.admitted[ledger.Boot{Node: name, Boot: member.Boot}] = true
		}
	}
	for _, m := range w.controllers {
		if slices.Contains(r.voters, m.name) {
			m.logged = state
		}
	}
}

func (w *world) keepConsensus() {
	defer w.after(w.between(50*time.Millisecond, 100*time.Millisecond), w.keepConsensus)
	r := &w.raft
	if w.led() {
		r.troubled = w.now
		w.welcomeBack()
	} else if candidate := w.controllers[w.IntN(len(w.controllers))].agent; w.now-r.troubled > 200*time.Millisecond && w.electable(candidate) {
		w.elect(candidate)
	}
	w.replicate()
}

func (w *world) elect(a *agent) {
	r := &w.raft
	r.term++
	r.leader, r.troubled = a, w.now
	a.leading, a.contact = true, w.now
	w.logf("raft: %s leads term %d", a.name, r.term)
	w.commitTail()
}

func (w *world) replicate() {
	r := &w.raft
	led := w.led()
	w.commitTail()
	for _, m := range w.controllers {
		a := m.agent
		switch {
		case !m.runsRaft():
		case a.leading && a != r.leader && !w.chance(10):
			// It has not yet noticed that it is deposed.
		case led && w.linked(r.leader.machine, m):
			news := a.state != r.state || a.term != r.term || a.leader != r.leader.name
			a.state, a.term, a.leader, a.leading, a.contact = r.state, r.term, r.leader.name, a == r.leader, w.now
			if m.state, m.logged, m.voters, m.lineage = r.state, r.state, r.voters, r.lineage; news {
				a.think(nil)
			}
		case a.leader != "" && w.now-a.contact > 300*time.Millisecond:
			a.leader, a.leading = "", false
			a.think(nil)
		}
	}
}

func (w *world) commit(command ledger.Command) error {
	state, err := w.raft.state.Apply(w.raft.state.Index+1, w.raft.term, command)
	w.setState(state)
	return err
}

func (a *agent) propose(command ledger.Command, done func(error)) {
	a.after(a.latency(), func() {
		r, err := &a.raft, api.Errorf(api.CodeNoQuorum, "no leader")
		if !a.dead && a.led() && !r.leader.held && !a.shooting && a.machine.lineage == r.lineage && a.linked(a.machine, r.leader.machine) {
			a.commitTail()
			if err = a.commit(command); a.chance(a.loss) {
				err = api.Errorf(api.CodeUnknown, "the reply was lost")
			} else {
				a.state, a.machine.logged = r.state, r.state
			}
			a.after(a.latency(), a.replicate)
		} else if m := a.machine; a.paired() && !a.dead && a == r.leader && a.leading && !a.held && !a.shooting {
			m.logged, _ = m.logged.Apply(m.logged.Index+1, r.term, command)
		}
		a.run(func() { a.think(func() { done(err) }) })
	})
}
