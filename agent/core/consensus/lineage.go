package consensus

import (
	"fmt"
	"slices"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/codec"
)

// maxAncestors bounds the lineages that a store remembers.
const maxAncestors = 64

// continues reports whether this store's lineage goes on from another without loss.
func (n *Node) continues(lineage string) bool { return slices.Contains(n.identity.Ancestors, lineage) }

func (n *Node) isRemoved(store StoreID) bool {
	return slices.Contains(n.head.Membership.Removed, store)
}

// sharesHistory reports whether this node may act on what another says.
func (n *Node) sharesHistory(other Status) bool {
	own := n.identity.Lineage
	return (own == "" || other.Lineage == "" || own == other.Lineage) && !n.isRemoved(other.Store)
}

// isForeign reports whether a node has gone on separately, so that only an admin can choose between the two.
func (n *Node) isForeign(p *peer) bool {
	own, other := n.identity.Lineage, p.last.Status
	parted := own != "" && other.Lineage != "" && own != other.Lineage
	return parted && n.isPresent(p) && !n.continues(other.Lineage)
}

func (n *Node) isEmpty() bool {
	return n.store() != 0 && !n.identity.Rejoining && n.replica.applied.Index == 0 && n.replica.lastIndex() == 0
}

func (n *Node) sighting(node string) Mark {
	if at := slices.IndexFunc(n.disk.sightings, func(s Sighting) bool { return s.Node == node }); at >= 0 {
		return n.disk.sightings[at].Mark
	}
	return Mark{}
}

// noteSighting remembers a node's mark. It reaches the disk with the next write.
func (n *Node) noteSighting(p *peer) {
	known, mark := n.sighting(p.name), p.last.Mark
	if mark.Store == 0 || mark.Store == known.Store && mark.Count <= known.Count || n.isRemoved(mark.Store) {
		return
	}
	others := slices.DeleteFunc(slices.Clone(n.disk.sightings), func(s Sighting) bool {
		return s.Node == p.name || n.peer(s.Node) == nil
	})
	n.disk.sightings = append(others, Sighting{p.name, mark})
}

// checkOwnStore acts on what a node's header shows of this node's store.
func (n *Node) checkOwnStore(p *peer) {
	h, store := p.last, n.store()
	if store == 0 {
		return
	}
	superseded := n.knowsMe(h) && h.Status.Superseded != "" && h.Status.Superseded == n.identity.Lineage &&
		!n.isRemoved(h.Status.Store)
	rolledBack := h.Saw.Store == store && !n.disk.marks.include(h.Saw)
	switch {
	case superseded:
		n.startOver(p, "the other node has gone on without it")
	case !rolledBack && h.Status.Void != store:
	case n.continues(h.Status.Lineage):
		// It has gone on alone from an old image, so each side has changes that the other lacks.
		n.identity.Ancestors = nil
		n.saveIdentity()
	case h.Status.Lineage != "" && n.identity.Lineage != "" && h.Status.Lineage != n.identity.Lineage:
	case rolledBack:
		n.startOver(p, "it is an old image, which has forgotten later writes")
	default:
		n.startOver(p, "it has been removed from the cluster")
	}
}

// startOver gives up this node's store for an empty one under a new id.
func (n *Node) startOver(informer *peer, cause string) {
	n.note(Note{Warning: true, Text: "setting this node's store aside, to catch up afresh", Node: informer.name, Cause: cause})
	// A store that never had a configuration is no sign of a cluster: its founder may have had the only copy.
	configured := max(n.view.State.Config().Number, n.replica.logged().State.Config().Number) > 0
	identity := Identity{Store: n.drawStoreID(), Rejoining: n.identity.Rejoining || configured}
	n.leavePair()
	n.forgetHead()
	// The term is kept: this node's executor refuses orders from lower ones.
	n.useImage(Image{Identity: identity, HardState: HardState{Term: n.replica.hard.Term}})
	n.saveImage()
	n.disk.next.setAside = true
}

// forgetHead drops the state that was applied. The view keeps it until the next has caught up.
func (n *Node) forgetHead() {
	n.head, n.fetching = emptySnapshot(), fetching{}
	n.abandonProposals()
}

// endSurvey lets a leader act once it has met no other lineage, or has met a leader of its own.
func (n *Node) endSurvey() {
	if !n.surveying || n.replica == nil {
		return
	}
	silent := n.findPeer(func(p *peer) bool { return !n.knowsMe(p.last) })
	looked := silent == nil || n.reached(n.started+3*n.beat()+2*n.roundTrip())
	n.surveying = n.followed() == nil && (!looked || n.findPeer(n.isForeign) != nil)
}

// beginLineage makes a membership and some commands follow this node's log, in a
// term of their own, without asking anyone. One write decides it all.
func (n *Node) beginLineage(identity Identity, servers []Server, commands []ledger.Command, then func()) {
	n.drain()
	r := n.replica
	term := r.hard.Term + 1
	for _, p := range n.peers {
		term = max(term, p.last.Term+1)
	}
	tail := r.entries(r.applied.Index+1, r.lastIndex())
	end := func() uint64 { return r.applied.Index + uint64(len(tail)) }
	for _, command := range commands {
		encoded, err := codec.Marshal(command)
		must(err)
		tail = append(tail, CommandEntry(end()+1, term, encoded))
	}
	tail = append(tail, Entry{Index: end() + 1, Term: term})

	// The head follows only once the write is durable.
	base, applied := r.applied, make([]func(), len(tail))
	for i, e := range tail {
		next, refusal := base.Apply(e)
		base, applied[i] = next, func() { n.advanceHead(next, e, refusal) }
	}
	for _, change := range base.Membership.ChangesTo(servers) {
		base.Membership = base.Membership.Apply(change)
	}
	identity.Lineage = fmt.Sprintf("%016x", n.random.Uint64())
	n.closed = true
	n.useImage(Image{Identity: identity, HardState: HardState{Term: term, Commit: base.Index}, Base: base})
	n.saveImage()
	n.whenDurable(func() {
		for _, apply := range applied {
			apply()
		}
		n.head, n.closed, n.election.due = base, false, n.now
		then()
	})
}

// considerFounding begins a new cluster if every controller has an empty store, and this is the first of them.
func (n *Node) considerFounding() {
	if !n.isEmpty() {
		return
	}
	servers, names := []Server{{Store: n.store(), Node: n.self, Votes: true}}, n.sortedControllers()
	for _, p := range n.peers {
		if !n.hears(p) || !p.last.Status.Empty || !slices.Equal(p.last.Controllers, names) {
			return
		}
		servers = append(servers, Server{Store: p.last.Status.Store, Node: p.name, Votes: true})
	}
	if names[0] == n.self {
		n.note(Note{Text: "every controller has an empty store; founding the cluster"})
		n.beginLineage(Identity{Store: n.store()}, servers, nil, func() { n.surveying = false })
	}
}

// CheckForce says why [Node.Force] would be refused.
func (n *Node) CheckForce() error {
	switch leader := n.leader(); {
	case leader != "":
		return api.Errorf(api.CodeInvalid, "the cluster has a majority, and %s is elected; there is nothing to force", leader)
	case n.isWitness(n.self):
		return api.Errorf(api.CodeInvalid, "%s is a witness, which runs nothing; force one of the other controllers", n.self)
	case n.needsFeed() || n.store() == 0 || n.closed:
		return api.Errorf(api.CodeFailed, "%s cannot write to its disk", n.self)
	}
	return nil
}

// Force makes this node the only voter, in a new lineage, with whatever its log
// holds. Changes that only other nodes hold are lost.
func (n *Node) Force(reply func(error)) {
	if err := n.CheckForce(); err != nil {
		n.answer(reply, err)
		return
	}
	n.leavePair()
	n.forgetHead()
	n.head = n.replica.applied
	// A new id, since the others may have removed the old one, and would take it for an old image.
	store := n.drawStoreID()
	n.beginLineage(Identity{Store: store}, []Server{{Store: store, Node: n.self, Votes: true}}, nil, func() {
		n.surveying, n.view.State = false, n.head.State
		n.note(Note{Warning: true, Text: "an admin has forced this node on alone, in a new lineage"})
		n.answer(reply, nil)
	})
}

func (n *Node) rival() *peer {
	return n.findPeer(func(p *peer) bool { return p.last.Status.Leads && n.isForeign(p) })
}

// CheckRejoin says why [Node.Rejoin] would be refused.
func (n *Node) CheckRejoin() error {
	if n.closed || n.rival() == nil {
		return api.Errorf(api.CodeInvalid, "%s reaches no elected node of another lineage, so there is nothing to rejoin", n.self)
	}
	return nil
}

// Rejoin sets this node's store aside, so that it catches up from a controller whose history has parted from its own.
func (n *Node) Rejoin(reply func(error)) {
	err := n.CheckRejoin()
	if err == nil {
		n.startOver(n.rival(), "an admin has asked for it")
		n.view = View{State: n.head.State}
	}
	n.answer(reply, err)
}
