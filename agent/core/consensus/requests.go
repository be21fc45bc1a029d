package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"systole/internal/api"
)

// ErrNoLeader ends a request that surely had no effect.
var ErrNoLeader = api.Errorf(api.CodeNoQuorum, "no node is elected: this one does not reach a majority of the controllers")

var (
	errDeposed = api.Errorf(api.CodeNoQuorum, "another node has been elected")
	errUnknown = api.Errorf(api.CodeUnknown, "the change may or may not have been made: the elected node did not confirm it")
)

// requestLimit ends a request whose leader neither fails nor commits.
const requestLimit = time.Minute

// request is a proposal, or a read if its command has no data.
type request struct {
	tag     Tag
	command Command
	reply   func(error)
	began   time.Duration
	// leader was sent it in term, at sentAt. leader is "" while it is surely in no log.
	leader string
	term   uint64
	sentAt time.Duration
	// doubtedAt is when it may have been lost on its way, or 0.
	doubtedAt time.Duration
	// position is the index that a read waits for, or 0.
	position uint64
}

func (r *request) isRead() bool { return r.command.data == nil }

// requests are those of this node's callers, the oldest first.
type requests struct {
	tag     Tag
	pending []*request
}

func (n *Node) addRequest(command Command, reply func(error)) {
	n.requests.tag.Number++
	copy(command.data, n.requests.tag.bytes())
	n.requests.pending = append(n.requests.pending, &request{tag: n.requests.tag, command: command, reply: reply, began: n.now})
}

// Propose commits a command once, and replies with the ledger's verdict when this
// node has applied it. The code is [api.CodeNoQuorum] if the command was surely
// not logged, and [api.CodeUnknown] if it may yet take effect.
func (n *Node) Propose(command Command, reply func(error)) { n.addRequest(command, reply) }

// Verify replies once this node's view includes every change that was acknowledged before the call.
func (n *Node) Verify(reply func(error)) { n.addRequest(Command{}, reply) }

func (q *requests) find(tag Tag) *request {
	if at := slices.IndexFunc(q.pending, func(r *request) bool { return r.tag == tag }); at >= 0 {
		return q.pending[at]
	}
	return nil
}

func (q *requests) lost(node string, now time.Duration) {
	for _, r := range q.pending {
		if r.leader == node && r.doubtedAt == 0 {
			r.doubtedAt = now
		}
	}
}

// endRequests answers the requests for which verdict says that they are over.
func (n *Node) endRequests(verdict func(*request) (over bool, err error)) {
	n.requests.pending = slices.DeleteFunc(n.requests.pending, func(r *request) bool {
		over, err := verdict(r)
		if over {
			n.answer(r.reply, err)
		}
		return over
	})
}

func (n *Node) advanceRequests() {
	n.answerHandovers()
	if len(n.requests.pending) == 0 {
		return
	}
	leader := n.leader()
	for _, r := range n.requests.pending {
		if leader != "" && n.isDue(r, leader) {
			n.submit(r, leader)
		}
	}
	n.drain()
	n.endRequests(func(r *request) (bool, error) { return n.judge(r, leader) })
}

// isDue reports whether to send a request now. A read may be repeated at any time, a proposal only if it is in no log.
func (n *Node) isDue(r *request, leader string) bool {
	switch {
	case r.position != 0, r.command.term != 0 && r.command.term < n.term():
		return false
	case r.leader == "":
		return r.term != n.term() || n.reached(r.sentAt+n.beat()/10)
	}
	return r.isRead() && (r.leader != leader || r.term != n.term() || n.reached(r.sentAt+n.round()))
}

func (n *Node) submit(r *request, leader string) {
	switch {
	case leader != n.self && r.isRead():
		n.send(n.peer(leader), Envelope{Query: &r.tag})
	case leader != n.self:
		n.send(n.peer(leader), Envelope{Proposal: &Proposal{Term: n.term(), Data: r.command.data}})
	case r.isRead() && !n.beginRead(n.self, r.tag), !r.isRead() && !n.log(r.command.data):
		return
	}
	r.leader, r.term, r.sentAt, r.doubtedAt = leader, n.term(), n.now, 0
}

func (n *Node) judge(r *request, leader string) (over bool, err error) {
	failure := errUnknown
	if r.leader == "" || r.isRead() {
		failure = ErrNoLeader
	}
	switch {
	case r.position != 0 && n.head.Index >= r.position:
		return true, nil
	case r.leader == "" && r.command.term != 0 && r.command.term < n.term():
		return true, errDeposed
	case leader == "" && n.reached(max(r.began, n.election.ledAt)+n.patience()):
		return true, failure
	case r.doubtedAt != 0 && n.reached(r.doubtedAt+n.patience()):
		return true, failure
	}
	return n.now >= r.began+requestLimit, failure
}

// log has the leader append a command, and reports whether it did.
func (n *Node) log(data []byte) bool { return n.takesChanges() && n.replica.raft.Propose(data) == nil }

func (n *Node) logProposal(from *peer, proposal Proposal) {
	if proposal.Term != n.term() || !n.log(proposal.Data) {
		n.send(from, Envelope{Declined: &Declined{readTag(proposal.Data), proposal.Term}})
	}
}

func (n *Node) declined(d Declined) {
	if r := n.requests.find(d.Tag); r != nil && r.term == d.Term {
		r.leader, r.sentAt, r.doubtedAt = "", n.now, 0
	}
}

// beginRead has the leader ask a majority whether it still leads, and reports whether it did.
func (n *Node) beginRead(node string, tag Tag) bool {
	if !n.leading() {
		return false
	}
	n.replica.raft.ReadIndex(append(tag.bytes(), node...))
	return true
}

func (n *Node) confirmRead(read raft.ReadState) {
	position := Position{readTag(read.RequestCtx), read.Index}
	if p := n.peer(string(read.RequestCtx[tagSize:])); p != nil {
		n.send(p, Envelope{Position: &position})
	} else {
		n.positioned(position)
	}
}

func (n *Node) positioned(position Position) {
	if r := n.requests.find(position.Tag); r != nil && r.position == 0 {
		r.position = position.Index
	}
}

// advanceHead takes the state after a committed entry, unless a feed has brought that already.
func (n *Node) advanceHead(next Snapshot, e Entry, refusal error) {
	if next.Index <= n.head.Index {
		return
	}
	n.head = next
	n.endRequests(func(r *request) (bool, error) {
		if !e.Membership && r.tag == readTag(e.Data) {
			return true, refusal
		}
		// Terms never fall along the log, so a proposal for an earlier one is now in no log that can be committed.
		if r.term < e.Term && !r.isRead() {
			r.leader, r.doubtedAt = "", 0
		}
		return false, nil
	})
}

// jumpTo takes a committed state whose entries this node has not seen, and so may have missed its own among them.
func (n *Node) jumpTo(next Snapshot) {
	if next.Index > n.head.Index {
		n.head = next
		n.abandonProposals()
	}
}

func (n *Node) abandonProposals() {
	n.endRequests(func(r *request) (bool, error) { return r.leader != "" && !r.isRead(), errUnknown })
}
