package consensus

import "time"

// A node whose disk is unusable can acknowledge no entry, so Raft soon stops
// sending it any. It still runs resources and fence devices, and so needs the
// ledger. It fetches what is committed from the leader, and keeps that in memory.

// feeding is what a leader knows of a node that fetches.
type feeding struct {
	// waits is true if the node wants what follows after. Otherwise that was sent at sentAt.
	waits  bool
	after  uint64
	sentAt time.Duration
}

// fetching is the last request of a node that fetches.
type fetching struct {
	leader string
	after  uint64
	at     time.Duration
	// lineage is that of the head, if a feed has brought it.
	lineage string
}

func (n *Node) needsFeed() bool { return n.replica == nil || n.disk.fault != nil }

func (n *Node) advanceFeeds() {
	if n.needsFeed() {
		n.fetch()
	}
	if !n.leading() {
		return
	}
	for _, p := range n.peers {
		if f := &p.follower.feeding; f.waits && f.after < n.replica.applied.Index {
			f.waits, f.sentAt = false, n.now
			n.send(p, Envelope{Feed: n.feedAfter(f.after)})
		}
	}
}

func (n *Node) fetch() {
	leader, f := n.followed(), &n.fetching
	if leader == nil {
		return
	}
	if f.leader != leader.name || f.after != n.head.Index || n.reached(f.at+2*n.beat()) {
		f.leader, f.after, f.at = leader.name, n.head.Index, n.now
		n.send(leader, Envelope{Fetch: &Fetch{After: f.after}})
	}
}

func (n *Node) noteFetch(from *peer, fetch Fetch) {
	f := &from.follower.feeding
	underWay := f.sentAt != 0 && fetch.After <= f.after && n.now < f.sentAt+snapshotLimit
	if !underWay {
		*f = feeding{waits: true, after: fetch.After}
	}
}

func (n *Node) feedAfter(index uint64) *Feed {
	if entries := n.replica.entries(index+1, n.replica.applied.Index); len(entries) > 0 {
		return &Feed{Entries: entries}
	}
	return &Feed{Snapshot: new(n.replica.applied)}
}

func (n *Node) takeFeed(lineage string, feed Feed) {
	// A node without a store has no lineage of its own, and must not mix two.
	if known := n.fetching.lineage; known != "" && known != lineage && n.identity.Lineage == "" {
		n.forgetHead()
	}
	n.fetching.lineage = lineage
	if feed.Snapshot != nil && feed.Snapshot.State != nil {
		n.jumpTo(*feed.Snapshot)
	}
	for _, e := range feed.Entries {
		if e.Index == n.head.Index+1 {
			next, refusal := n.head.Apply(e)
			n.advanceHead(next, e, refusal)
		}
	}
}
