package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"systole/agent/core/ledger"
	"systole/internal/settings"
)

// peer is what is known of another controller.
type peer struct {
	name string
	// last is its latest header, which came at heard. Its Incarnation is 0 until there is one.
	last  Header
	heard time.Duration
	trips samples

	// told is the status that it was last sent, at toldAt, and toldMark the mark.
	told     Status
	toldMark Mark
	toldAt   time.Duration
	// owed is true if it waits for a header. askedAt is when it was last asked for one.
	owed    bool
	askedAt time.Duration

	follower follower
}

// greetingPause is the time between headers to a node that does not answer, and between those that only tell of a new mark.
const greetingPause = time.Second

func (n *Node) setRoster(roster ledger.Roster) {
	var peers []*peer
	for _, c := range roster.Controllers {
		if known := n.peer(c.Name); known != nil {
			peers = append(peers, known)
		} else if c.Name != n.self {
			peers = append(peers, &peer{name: c.Name, askedAt: n.now - greetingPause})
		}
	}
	n.roster, n.peers = roster, peers
}

func (n *Node) peer(name string) *peer {
	return n.findPeer(func(p *peer) bool { return p.name == name })
}

func (n *Node) peerWith(store StoreID) *peer {
	return n.findPeer(func(p *peer) bool { return store != 0 && p.last.Status.Store == store })
}

func (n *Node) findPeer(matches func(*peer) bool) *peer {
	if at := slices.IndexFunc(n.peers, matches); at >= 0 {
		return n.peers[at]
	}
	return nil
}

// knowsMe reports whether a node has had a header since this run got its store, and so
// has been shown any sign that its store is an old image. Until then nothing that it says counts.
func (n *Node) knowsMe(h Header) bool { return h.EchoFor == n.run.Incarnation && h.Echo > n.attached }

// isPresent reports whether a node answers at all, at the slow pace of greetings.
func (n *Node) isPresent(p *peer) bool {
	return n.knowsMe(p.last) && n.now-p.heard < 2*greetingPause+n.lease(p)
}

// hears reports whether a node that is being sent heartbeats, or asked often, answers.
func (n *Node) hears(p *peer) bool {
	return p != nil && n.knowsMe(p.last) && n.now-p.heard < n.lease(p)
}

// isNewer reports whether a header was surely sent after the last that came from a node.
func (n *Node) isNewer(p *peer, h Header) bool {
	if h.Incarnation == p.last.Incarnation && h.Clock > p.last.Clock {
		return true
	}
	return h.Incarnation > p.last.Incarnation || n.knowsMe(h) && h.Echo > p.heard+time.Millisecond
}

// Receive takes an envelope from a controller.
func (n *Node) Receive(now time.Duration, from string, e Envelope) {
	n.setClock(now)
	p, h := n.peer(from), e.Header
	if p == nil || n.closed {
		return
	}
	if n.isNewer(p, h) {
		n.takeHeader(p, h)
	}
	sameSender := h.Incarnation == p.last.Incarnation && h.Status.Store == p.last.Status.Store
	if !sameSender || !n.knowsMe(h) || !n.sharesHistory(h.Status) {
		return
	}
	n.learnVoters(h)
	switch {
	case e.Raft != nil:
		n.receiveRaft(p, e)
	case e.Proposal != nil:
		n.logProposal(p, *e.Proposal)
	case e.Declined != nil:
		n.declined(*e.Declined)
	case e.Query != nil:
		n.beginRead(p.name, *e.Query)
	case e.Position != nil:
		n.positioned(*e.Position)
	case e.Fetch != nil:
		n.noteFetch(p, *e.Fetch)
	case e.Feed != nil:
		n.takeFeed(h.Status.Lineage, *e.Feed)
	}
}

func (n *Node) takeHeader(p *peer, h Header) {
	before, wasPresent := p.last, n.isPresent(p)
	p.last, p.heard = h, n.now
	restarted := h.Incarnation != before.Incarnation
	p.owed = p.owed || h.Asks || restarted || !n.knowsMe(h)
	if restarted || h.Status.Faulty != before.Status.Faulty {
		n.resend(p)
	}
	if n.knowsMe(h) && h.Echo != before.Echo {
		p.trips.add(max(0, n.now-h.Echo-h.Held))
	}
	n.checkOwnStore(p)
	if n.knowsMe(h) {
		n.noteSighting(p)
	}
	if n.knowsMe(h) && (!wasPresent || restarted) {
		n.hastenElection()
	}
}

// Lost says that some envelopes to a node may not have arrived.
func (n *Node) Lost(node string) {
	if p := n.peer(node); p != nil {
		p.last.EchoFor = 0 // so that it is greeted until it answers
		n.resend(p)
	}
}

// resend has all that was under way to a node sent again, or given up.
func (n *Node) resend(p *peer) {
	p.follower.feeding = feeding{}
	n.requests.lost(p.name, n.now)
	if n.replica.leads() {
		n.replica.raft.ReportUnreachable(uint64(p.last.Status.Store))
		n.giveUpSnapshot(p)
	}
}

func (n *Node) giveUpSnapshot(p *peer) {
	p.follower.snapshotDue = 0
	n.replica.raft.ReportSnapshot(uint64(p.last.Status.Store), raft.SnapshotFailure)
}

func (n *Node) receiveRaft(p *peer, e Envelope) {
	m := e.Raft.Message
	addressed := StoreID(m.GetTo()) == n.store() && StoreID(m.GetFrom()) == e.Header.Status.Store
	lacksDisk := n.disk.fault != nil && needsDisk(m)
	if !n.runsRaft() || !addressed || raft.IsLocalMsg(m.GetType()) || lacksDisk {
		return
	}
	r := n.replica
	switch m.GetType() {
	case raftpb.MsgPreVote, raftpb.MsgVote, raftpb.MsgPreVoteResp:
		n.receiveBallot(p, m)
		return
	case raftpb.MsgVoteResp:
		// A node that led before its own vote was durable could, after a power cut, lead that term again.
		n.routeWhenDurable(m)
		return
	case raftpb.MsgHeartbeat:
		if m.GetTerm() >= r.hard.Term && m.GetCommit() > r.lastIndex() {
			n.startOver(p, "it has lost entries that it had acknowledged")
			return
		}
	case raftpb.MsgSnap:
		if e.Snapshot == nil || e.Snapshot.State == nil {
			return
		}
		r.snapshots[m.GetSnapshot().GetMetadata().GetIndex()] = *e.Snapshot
	}
	r.step(m)
	n.drain()
	if n.identity.Lineage == "" && r.applied.Index > 0 {
		n.identity.Lineage = e.Header.Status.Lineage // it is written with the snapshot that has just come
	}
	if r.leader == e.Header.Status.Store && m.GetTerm() == r.hard.Term {
		n.heardLeader(p)
	}
}

// needsDisk reports whether a message asks for a promise.
func needsDisk(m *raftpb.Message) bool {
	switch m.GetType() {
	case raftpb.MsgApp, raftpb.MsgSnap, raftpb.MsgPreVote, raftpb.MsgVote, raftpb.MsgTimeoutNow:
		return true
	default:
		return false
	}
}

func (n *Node) sendRaft(m *raftpb.Message) {
	p := n.peerWith(StoreID(m.GetTo()))
	takesLog := p != nil && n.knowsMe(p.last) && !p.last.Status.Faulty
	switch {
	case m.GetType() == raftpb.MsgSnap && !takesLog:
		n.replica.raft.ReportSnapshot(m.GetTo(), raft.SnapshotFailure)
	case p == nil || carriesLog(m) && !takesLog:
	case m.GetType() == raftpb.MsgSnap:
		p.follower.snapshotDue = n.now + snapshotLimit
		n.send(p, Envelope{Raft: &Message{m}, Snapshot: new(n.replica.snapshots[m.GetSnapshot().GetMetadata().GetIndex()])})
	default:
		n.send(p, Envelope{Raft: &Message{m}})
	}
}

func (n *Node) send(p *peer, e Envelope) {
	n.stamp = max(n.now, n.stamp+1)
	e.Header = Header{
		Boot: n.run.Boot, Incarnation: n.run.Incarnation, Clock: n.stamp, Asks: e.Header.Asks,
		Echo: p.last.Clock, EchoFor: p.last.Incarnation, Held: n.now - p.heard,
		Status: n.statusFor(p, n.status()), Term: n.term(), Mark: n.disk.marks.last(), Sync: n.syncTime(), Saw: n.sighting(p.name),
	}
	if r := n.replica; r != nil {
		e.Header.Applied = EntryID{r.applied.Index, r.applied.Term}
	}
	if e.Header.Status.Empty {
		e.Header.Controllers = n.sortedControllers()
	}
	if !e.Bulky() {
		p.told, p.toldMark, p.toldAt, p.owed = e.Header.Status, e.Header.Mark, n.now, false
	}
	if n.out.Send == nil && n.replica.leads() {
		n.out.Send = make([]Parcel, 0, len(n.peers)) // what a leader sends, it mostly sends to all
	}
	n.out.Send = append(n.out.Send, Parcel{p.name, e})
}

func (n *Node) sortedControllers() []string {
	return slices.Sorted(slices.Values(settings.Names(n.roster.Controllers)))
}

func (n *Node) status() Status {
	return Status{
		Store: n.store(), Lineage: n.identity.Lineage, Empty: n.isEmpty(),
		Leads: n.replica.leads(), Acts: n.replica.leads() && n.mayAct(), Faulty: n.disk.fault != nil, Slow: n.isSlow(),
		Ready: n.half.ready, Yields: n.half.yields, Retiring: n.retiring, Newcomer: n.isNewcomer(n.self),
		Votes: n.head.Membership.votes(n.store()),
	}
}

func (n *Node) statusFor(p *peer, status Status) Status {
	if n.isRemoved(p.last.Status.Store) {
		status.Void = p.last.Status.Store
	}
	if n.continues(p.last.Status.Lineage) {
		status.Superseded = p.last.Status.Lineage
	}
	return status
}

// greetPeers sends a bare header to each node that lacks news of this one. While
// this node lacks a leader or its vote, it also keeps asking how they stand.
func (n *Node) greetPeers() {
	status, seeking := n.status(), n.isSeeking()
	for _, p := range n.peers {
		pause := greetingPause
		if seeking {
			pause = min(2*n.beat(), greetingPause)
		}
		unsettled := seeking || !n.knowsMe(p.last) || !n.sharesHistory(p.last.Status)
		asks := unsettled && n.reached(p.askedAt+pause)
		if asks {
			p.askedAt = n.now
		}
		newMark := p.toldMark != n.disk.marks.last() && n.reached(p.toldAt+greetingPause)
		if asks || newMark || p.owed || p.told != n.statusFor(p, status) {
			n.send(p, Envelope{Header: Header{Asks: asks}})
		}
	}
}

func (n *Node) isSeeking() bool {
	if n.disk.fault != nil || n.surveying || !n.head.Membership.votes(n.store()) {
		return true
	}
	// Most elections are over before asking could help.
	return n.leader() == "" && n.now-n.election.ledAt > 5*n.beat()
}
