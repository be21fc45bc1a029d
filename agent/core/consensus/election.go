package consensus

import (
	"cmp"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// election holds the timers of elections. Voters stand in a fixed order, a moment
// apart, and in the first round one gives way to another that outranks it. So
// votes are rarely split, however long a round trip takes. Later rounds are Raft's
// own: at random times, which grow further apart.
type election struct {
	// due is when this node next stands.
	due time.Duration
	// loyalUntil is how long it refuses to help depose the leader that it last heard.
	loyalUntil time.Duration
	// rounds counts the times that it has stood, and terms the terms that have begun, since it last had a leader.
	rounds, terms int
	// gaveWay is true once it has let another node go first. withdrawn voids its own current round.
	gaveWay, withdrawn bool
	// ledAt is when the view last had a leader.
	ledAt time.Duration
}

func (n *Node) resetElection() {
	n.election = election{due: n.now + n.beat()*5/2 + n.stagger(""), ledAt: n.election.ledAt}
	if n.replica.applied.Membership.onlyVoter(n.replica.id) {
		n.election.due = n.now
	}
}

func (n *Node) heardLeader(leader *peer) {
	silence := n.leaderSilence(leader)
	n.election = election{
		due: n.now + silence + n.stagger(leader.name), loyalUntil: n.now + silence - n.beat()/2, ledAt: n.election.ledAt,
	}
}

// hastenElection has a node without a leader stand as soon as another node appears.
func (n *Node) hastenElection() {
	e := &n.election
	led := n.findPeer(func(p *peer) bool { return p.last.Status.Leads && n.hears(p) }) != nil
	if n.replica != nil && n.replica.leader == 0 && e.terms == 0 && !led {
		e.due, e.rounds, e.gaveWay = min(e.due, n.now+n.stagger("")), 0, false
	}
}

// learnVoters has a node without a leader commit a change of the voters that another node has applied. Raft spreads
// that only from a leader. But two nodes that differ on who votes may never elect one: the node with the longer log
// does not stand, and refuses its vote to the other.
func (n *Node) learnVoters(h Header) {
	r := n.replica
	if !n.runsRaft() || r.leader != 0 || h.Status.Lineage != n.identity.Lineage || !r.holds(h.Applied) {
		return
	}
	if slices.ContainsFunc(r.entries(r.hard.Commit+1, h.Applied.Index), func(e Entry) bool { return e.Membership }) {
		n.drain()
		r.hard.Commit = max(r.hard.Commit, h.Applied.Index)
		n.stepDown()
	}
}

// isReluctant reports whether this node should lead only if no other can.
func (n *Node) isReluctant() bool {
	return n.retiring || n.isWitness(n.self) || !n.isController(n.self)
}

// stagger is how long this node lets others stand first, leaving out one that is gone.
func (n *Node) stagger(gone string) (wait time.Duration) {
	for _, server := range n.replica.applied.Membership.Servers {
		if server.Votes && server.Node != gone && server.Node < n.self && !n.isWitness(server.Node) {
			wait += n.beat() / 5
		}
	}
	if n.isReluctant() {
		wait += n.round()
	}
	return wait
}

// roleChanged follows a change of Raft's role or term.
func (n *Node) roleChanged(newTerm bool) {
	e := &n.election
	if newTerm {
		e.terms++
		n.postponeElection()
	}
	n.duties = duties{beatDue: n.now + n.beat(), electedAt: n.now, handovers: n.duties.handovers}
	for _, p := range n.peers {
		p.follower = follower{}
	}
}

func (n *Node) postponeElection() {
	round := n.round()
	n.election.due = n.now + round + time.Duration(n.random.Int64N(int64(round))) + n.stagger("")
}

func (n *Node) advanceElection() {
	r, e := n.replica, &n.election
	if r.leads() || !n.reached(e.due) {
		return
	}
	if r.leader != 0 {
		must(r.raft.ForgetLeader())
	}
	voting := n.disk.writing && e.terms > 0
	if voting || n.disk.fault != nil || !r.applied.Membership.votes(n.store()) {
		e.due = n.now + n.beat()/2 + n.roundTrip()
		return
	}
	e.rounds++
	n.stand()
}

func (n *Node) stand() {
	n.election.withdrawn = false
	n.postponeElection()
	must(n.replica.raft.Campaign())
	n.drain()
}

// receiveBallot takes a request for a vote, or the answer to this node's question whether it could win.
func (n *Node) receiveBallot(from *peer, m *raftpb.Message) {
	r, e := n.replica, &n.election
	invited := len(m.GetContext()) > 0 // by a leader that hands over
	loyal := r.leads() || r.leader != 0 && n.now < e.loyalUntil && r.leader != from.last.Status.Store
	firstRound := m.GetType() == raftpb.MsgPreVote && e.rounds <= 1 && e.terms == 0 && m.GetTerm() > r.hard.Term
	switch {
	case m.GetType() == raftpb.MsgPreVoteResp && e.withdrawn:
		return
	case m.GetType() != raftpb.MsgPreVoteResp && loyal && !invited:
		return
	case !firstRound || e.gaveWay:
	case !n.outranks(from, m):
		e.gaveWay, e.withdrawn = true, true
		n.postponeElection()
	case r.role == raft.StatePreCandidate:
		e.rounds++
		n.stand() // again, since that node was still loyal when it was first asked
		return
	}
	r.step(m)
	n.drain()
}

// outranks reports whether this node makes a better leader than one that asks for votes.
func (n *Node) outranks(rival *peer, m *raftpb.Message) bool {
	r := n.replica
	if order := cmp.Or(cmp.Compare(r.lastTerm(), m.GetLogTerm()), cmp.Compare(r.lastIndex(), m.GetIndex())); order != 0 {
		return order > 0
	}
	return !n.isReluctant() && (n.self < rival.name || n.isWitness(rival.name))
}

// mayAct reports whether this node would act on being elected. A witness may win an election, but only to hand over.
func (n *Node) mayAct() bool { return !n.half.held && !n.surveying && !n.isWitness(n.self) }

// leading reports whether this node acts as the leader, and has applied all that was committed before its term.
func (n *Node) leading() bool {
	r := n.replica
	return n.runsRaft() && r.leads() && n.mayAct() && r.applied.Term == r.hard.Term
}

// leader returns the node that acts as the leader, or "".
func (n *Node) leader() string {
	if n.runsRaft() && n.replica.leads() && n.mayAct() {
		return n.self
	}
	if p := n.followed(); p != nil {
		return p.name
	}
	return ""
}

// followed returns the other node that acts as the leader, or nil.
func (n *Node) followed() (leader *peer) {
	if n.closed || n.half.shot != nil || n.replica.leads() {
		return nil
	}
	for _, p := range n.peers {
		if !p.last.Status.Acts || !n.sharesHistory(p.last.Status) {
			continue
		}
		if n.needsFeed() && n.hears(p) && (leader == nil || p.last.Term > leader.last.Term) {
			leader = p
		} else if !n.needsFeed() && n.replica.leader == p.last.Status.Store {
			return p
		}
	}
	return leader
}

// term returns the latest term that this node knows.
func (n *Node) term() (term uint64) {
	if n.replica != nil {
		term = n.replica.hard.Term
	}
	if n.needsFeed() {
		if p := n.followed(); p != nil {
			term = max(term, p.last.Term)
		}
	}
	return term
}
