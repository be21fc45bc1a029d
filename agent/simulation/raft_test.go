package simulation

import (
	"time"

	"systole/agent/ledger"
	"systole/internal/api"
)

// consensus models what Raft promises and no more: one log, and a leader that a
// majority reaches. A deposed leader may believe in itself for a while, and a
// proposal's fate may stay unknown.
type consensus struct {
	state  *ledger.State
	term   uint64
	leader *agent
	// troubled is since when there has been no leader that a majority reaches.
	troubled time.Duration
	// admitted has every boot that was ever admitted.
	admitted map[ledger.Boot]bool
}

func (w *world) hasMajority(a *agent) bool {
	if a == nil || a.dead || !a.machine.awake() {
		return false
	}
	count := 0
	for _, m := range w.controllers {
		if m.awake() && w.linked(a.machine, m) {
			count++
		}
	}
	return count > len(w.controllers)/2
}

func (w *world) keepConsensus() {
	defer w.after(w.between(50*time.Millisecond, 100*time.Millisecond), w.keepConsensus)
	r := &w.raft
	if w.hasMajority(r.leader) && r.leader.leading {
		r.troubled = w.now
	} else if candidate := w.controllers[w.IntN(len(w.controllers))].agent; w.now-r.troubled > 200*time.Millisecond && w.hasMajority(candidate) {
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
}

func (w *world) replicate() {
	r := &w.raft
	led := w.hasMajority(r.leader) && r.leader.leading
	for _, m := range w.controllers {
		a := m.agent
		switch {
		case !m.awake():
		case a.leading && a != r.leader && !w.chance(10):
			// It has not yet noticed that it is deposed.
		case led && w.linked(r.leader.machine, m):
			news := a.state != r.state || a.term != r.term || a.leader != r.leader.name
			a.state, a.term, a.leader, a.leading, a.contact = r.state, r.term, r.leader.name, a == r.leader, w.now
			if m.state = r.state; news {
				a.think(nil)
			}
		case a.leader != "" && w.now-a.contact > 300*time.Millisecond:
			a.leader, a.leading = "", false
			a.think(nil)
		}
	}
}

func (w *world) commit(command ledger.Command) error {
	r := &w.raft
	var err error
	r.state, err = r.state.Apply(r.state.Index+1, r.term, command)
	for name, member := range r.state.Members {
		if member.Standing == ledger.Admitted {
			r.admitted[ledger.Boot{Node: name, Boot: member.Boot}] = true
		}
	}
	return err
}

func (a *agent) propose(command ledger.Command, done func(error)) {
	a.after(a.latency(), func() {
		r, err := &a.raft, api.Errorf(api.CodeNoQuorum, "no leader")
		if !a.dead && a.hasMajority(r.leader) && r.leader.leading && a.linked(a.machine, r.leader.machine) {
			if err = a.commit(command); a.chance(a.loss) {
				err = api.Errorf(api.CodeUnknown, "the reply was lost")
			} else {
				a.state = r.state
			}
			a.after(a.latency(), a.replicate)
		}
		a.run(func() { a.think(func() { done(err) }) })
	})
}
