package simulation

import (
	"fmt"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/internal/api"
)

// agreement is what the nodes' views have shown of the cluster's ledger, seen from outside.
type agreement struct {
	// state is the furthest that any node has applied. The first to do so was in stateTerm.
	state     *ledger.State
	stateTerm uint64
	// leader was the last to act on an election, in term.
	leader *agent
	term   uint64
	// admitted has every boot that was ever admitted.
	admitted map[ledger.Boot]bool
	// digests has a summary of the state at each index.
	digests map[uint64]digestOfState
	// saving is the agent through which the admins' last change is on its way, or nil.
	saving *agent
}

type digestOfState struct {
	revision           string
	events, attempts   int
	boots, firstShotAt uint64
}

func digestOf(state *ledger.State) digestOfState {
	d := digestOfState{
		revision: state.Config().Token, events: len(state.Events), attempts: len(state.Attempts), firstShotAt: state.FirstShot.Index,
	}
	for _, member := range state.Members {
		d.boots += member.Boot * uint64(len(member.Standing))
	}
	return d
}

// checkView holds a node's next view to what all nodes have seen so far.
func (a *agent) checkView(view consensus.View) {
	r, state := &a.raft, view.State
	if view.Leading && view.Term == r.term && r.leader != a {
		a.violate("one voice: %s and %s both lead term %d", a.name, r.leader.name, r.term)
	}
	if view.Leading && view.Term > r.term {
		// A node whose disk was slow may learn that it has won a term only after a later one has committed changes.
		// No system can rule that out, and such a node acknowledges nothing.
		deposed := view.Term < r.stateTerm
		if !deposed && state.Index < r.state.Index && r.leader.view.State.Index > state.Index {
			a.violate("acknowledged is durable: %s leads without the latest changes", a.name)
		}
		r.leader, r.term = a, view.Term
	}
	if state == a.view.State {
		return
	}
	if known, seen := r.digests[state.Index]; seen && known != digestOf(state) {
		a.violate("acknowledged is durable: %s has another history at index %d", a.name, state.Index)
	}
	r.digests[state.Index] = digestOf(state)
	if state.Index > r.state.Index {
		r.state, r.stateTerm = state, view.Term
	}
	for name, member := range state.Members {
		if member.Standing == ledger.Admitted {
			r.admitted[ledger.Boot{Node: name, Boot: member.Boot}] = true
		}
	}
}

func (w *world) led() bool {
	a := w.raft.leader
	return a != nil && !a.dead && a.view.Leading
}

// forceElection has the leader hand over, or pauses it for long enough to be deposed behind its back.
func (w *world) forceElection() {
	switch a := w.raft.leader; {
	case !w.led():
	case w.chance(50):
		a.run(func() { a.handOver(func(error) {}) })
	default:
		w.pause(a.machine, w.between(w.tolerance/10, w.tolerance/4))
	}
}

// electOtherThan has the leader hand over until a machine does not lead.
func (w *world) electOtherThan(m *machine) {
	for w.recover(); w.raft.leader.machine == m && w.violation == ""; w.recover() {
		w.raft.leader.handOver(func(error) {})
	}
}

// configure has an admin commit what the admins have set, through any node, unless the last change is still on its way.
func (w *world) configure() {
	r, a := &w.raft, w.controllers[w.IntN(w.size)].agent
	if a == nil || a.view.Leader == "" || !a.machine.awake() {
		a = r.leader
	}
	if r.saving != nil && !r.saving.dead || a == nil || !a.machine.awake() || a.dead {
		return
	}
	revision := api.Revision{Config: []byte(w.document()), Token: fmt.Sprint(w.unique())}
	r.saving, w.unsaved = a, false
	a.propose(ledger.Command{Commit: &ledger.Commit{Base: r.state.Config().Number, Revision: revision}}, func(err error) {
		r.saving, w.unsaved = nil, w.unsaved || err != nil
		committed := r.state.Committed(revision.Token) != 0
		switch {
		case err == nil && a.view.State.Committed(revision.Token) == 0:
			w.violate("acknowledged is durable: %s acknowledged a change that it does not hold", a.name)
		case api.CodeOf(err) == api.CodeNoQuorum && committed:
			w.violate("%s said that a change had no effect, and it had", a.name)
		case err == nil && w.unsaved:
			w.configure()
		}
	})
}

// keepAdministering saves what is unsaved, and reads from any node.
func (w *world) keepAdministering() {
	defer w.after(w.between(50*time.Millisecond, 400*time.Millisecond), w.keepAdministering)
	if r := &w.raft; r.saving != nil && r.saving.dead {
		r.saving, w.unsaved = nil, true
	}
	if w.unsaved {
		w.configure()
	}
	if m := w.controllers[w.IntN(w.size)]; m.awake() && w.chance(20) {
		m.agent.read()
	}
}

// read expects that a node which has verified its view has all that any node had applied before.
func (a *agent) read() {
	known := a.raft.state.Index
	a.consult(func() {
		a.node.Verify(func(err error) {
			if err == nil && a.view.State.Index < known {
				a.violate("acknowledged is durable: %s read index %d after %d was committed", a.name, a.view.State.Index, known)
			}
		})
	})
}
