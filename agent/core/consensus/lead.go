package consensus

import (
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

// duties is what a leader keeps during one term.
type duties struct {
	electedAt, beatDue time.Duration
	announced          bool
	// changeAt is the index of the last change of the membership that it logged.
	changeAt uint64
	// transferUntil is how long the successor that it has invited may take.
	transferUntil time.Duration
	// handovers outlive the term.
	handovers []handover
}

// follower is what a leader keeps of one node during one term.
type follower struct {
	// store gets its vote once it holds the entry at goal.
	store StoreID
	goal  uint64
	// snapshotDue is when a snapshot that is on its way is given up, or 0.
	snapshotDue time.Duration
	feeding     feeding
}

// snapshotLimit is how long a snapshot may take, if no loss is reported.
const snapshotLimit = 20 * time.Second

// lead does the leader's duties, if this node has them.
func (n *Node) lead() {
	r, d := n.replica, &n.duties
	if !r.leads() {
		return
	}
	if !r.applied.Membership.majority(n.isBehindLeader) {
		n.stepDown()
		return
	}
	if n.reached(d.beatDue) {
		d.beatDue = n.now + n.beat()
		r.raft.Tick()
	}
	for _, p := range n.peers {
		if due := p.follower.snapshotDue; due != 0 && n.now >= due {
			n.giveUpSnapshot(p)
		}
	}
	if n.leading() && !d.announced {
		d.announced = true
		n.note(Note{Text: "won the election"})
	}
	if n.wantsSuccessor() {
		n.inviteSuccessor()
	}
	if !n.takesChanges() {
		return
	}
	if change, found := n.nextChange(); found && r.raft.ProposeConfChange(change.confChange()) == nil {
		n.drain()
		d.changeAt = r.lastIndex()
	}
}

// isBehindLeader reports whether a voter still answers this leader, or has yet to be given the time.
func (n *Node) isBehindLeader(server Server) bool {
	p := n.peerWith(server.Store)
	if p == nil {
		return server.Store == n.replica.id
	}
	return n.sharesHistory(p.last.Status) && n.now-max(p.heard, n.duties.electedAt) < n.lease(p)
}

// takesChanges reports whether the leader may log an entry now. Raft counts the
// old voters until a change of membership is applied. Nothing is logged meanwhile,
// so that a new half of a pair holds every change from the moment that it votes.
func (n *Node) takesChanges() bool {
	return n.leading() && n.replica.applied.Index >= n.duties.changeAt && n.now >= n.duties.transferUntil
}

// nextChange returns the next step towards one voting store for each controller.
func (n *Node) nextChange() (Change, bool) {
	membership := n.replica.applied.Membership
	for _, server := range membership.Servers {
		wasRemoved := n.head.State.Roster.Revision > 0 && !n.isController(server.Node)
		if wasRemoved && server.Node != n.self {
			return Change{Server: server, Remove: true}, true
		}
	}
	for _, p := range n.peers {
		if status := p.last.Status; !n.hears(p) || status.Store == 0 || !n.sharesHistory(status) {
			continue
		}
		if change, found := n.changeFor(p, membership); found {
			return change, true
		}
	}
	return Change{}, false
}

func (n *Node) changeFor(p *peer, membership Membership) (Change, bool) {
	status := p.last.Status
	server, listed := membership.server(status.Store)
	older, hasOlder := membership.find(func(s Server) bool { return s.Node == p.name && s.Store != status.Store })
	switch {
	case status.Retiring:
		departed := n.partner() == p.name && !n.head.State.Members[p.name].MayHold()
		return Change{Server: Server{Store: status.Store, Node: p.name}}, server.Votes && departed
	case status.Faulty:
		return Change{}, false
	case hasOlder && (!older.Votes || listed && n.hasCaughtUp(p)):
		return Change{Server: older, Remove: true}, true
	case !listed:
		return Change{Server: Server{Store: status.Store, Node: p.name}}, true
	case status.Slow && !n.isSlow() && n.partner() == p.name:
		return Change{}, false // it would only yield again
	case !server.Votes && n.isPartnerQuiet(p):
		return Change{}, false
	case !server.Votes && n.hasCaughtUp(p):
		n.note(Note{Text: "a controller has caught up, and gets its vote", Node: p.name})
		return Change{Server: Server{Store: status.Store, Node: p.name, Votes: true}}, true
	}
	return Change{}, false
}

// isPartnerQuiet reports whether this node's partner has missed a heartbeat, while a third node waits for its vote.
// That step needs the partner, and once it is logged this node cannot go on alone without the third node's word.
func (n *Node) isPartnerQuiet(third *peer) bool {
	partner := n.peer(n.partner())
	return partner != nil && partner != third && n.head.Membership.nodeVotes(partner.name) && n.now-partner.heard > n.beat()*3/2
}

// hasCaughtUp reports whether a node's store holds all that was committed when the leader first looked.
func (n *Node) hasCaughtUp(p *peer) bool {
	f, store := &p.follower, p.last.Status.Store
	if f.store != store || f.goal < n.duties.changeAt {
		f.store, f.goal = store, n.replica.applied.Index
	}
	return n.replica.matched(store) >= f.goal
}

// handover is a request that another node be elected.
type handover struct {
	reply    func(error)
	deadline time.Duration
	// retire is true if it also waits for half of a pair to lose its vote.
	retire bool
}

// Handover has another controller elected, if this one leads.
func (n *Node) Handover(reply func(error)) {
	n.duties.handovers = append(n.duties.handovers, handover{reply: reply, deadline: n.now + 2*n.patience()})
}

// Retire is the last step of a clean stop, after the departure is committed.
// The node hands over, and in a pair gives up its vote so that the other can go on.
func (n *Node) Retire(reply func(error)) {
	n.retiring = true
	n.duties.handovers = append(n.duties.handovers, handover{reply: reply, deadline: n.now + 2*n.patience(), retire: true})
}

var errNoSuccessor = api.Errorf(api.CodeFailed,
	"no other controller can be elected: none that has a vote and a working disk answers")

func (n *Node) answerHandovers() {
	n.duties.handovers = slices.DeleteFunc(n.duties.handovers, func(h handover) bool {
		inElection := n.leader() == "" && n.election.terms > 0
		votesInPair := n.partner() != "" && n.head.Membership.votes(n.store())
		keepsVote := h.retire && votesInPair && (inElection || n.leader() != "")
		switch {
		case n.replica.leads() && n.successor() == nil && n.now > n.duties.electedAt+n.round(), n.reached(h.deadline):
			n.answer(h.reply, errNoSuccessor)
		case n.replica.leads() || inElection || keepsVote:
			return false
		default:
			n.answer(h.reply, nil)
		}
		return true
	})
}

func (n *Node) wantsSuccessor() bool {
	return len(n.duties.handovers) > 0 || n.isReluctant() || n.disk.fault != nil
}

func (n *Node) inviteSuccessor() {
	if next := n.successor(); next != nil && n.reached(n.duties.transferUntil) {
		n.duties.transferUntil = n.now + transferBeats*n.beat()
		n.replica.raft.TransferLeader(uint64(next.last.Status.Store))
	}
}

// successor returns the voter that is furthest along, preferring one that is admitted, or nil.
func (n *Node) successor() (best *peer) {
	merit := func(p *peer) uint64 {
		matched := n.replica.matched(p.last.Status.Store)
		if n.head.State.Members[p.name].Standing == ledger.Admitted {
			return matched | 1<<63
		}
		return matched
	}
	for _, p := range n.peers {
		if n.couldLead(p) && (best == nil || merit(p) > merit(best)) {
			best = p
		}
	}
	return best
}

func (n *Node) couldLead(p *peer) bool {
	status := p.last.Status
	willing := !n.isWitness(p.name) && !status.Retiring
	return willing && n.hears(p) && n.hasBetterDisk(p) && n.replica.applied.Membership.votes(status.Store)
}

// hasBetterDisk reports whether a node's disk works and, if this node's does not, is quick
// enough to be worth changing to. So nodes that are all slow do not pass their work around.
func (n *Node) hasBetterDisk(p *peer) bool {
	return !p.last.Status.Faulty && (n.disk.fault == nil || !p.last.Status.Slow)
}
