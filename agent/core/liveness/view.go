package liveness

import (
	"slices"
	"time"
)

// Verdict is what a node's heartbeats, or their absence, say of it.
type Verdict uint8

// The verdicts.
const (
	// Unseen: never yet heard, and still within the deadtime.
	Unseen Verdict = iota
	// Heard: its heartbeats arrive here.
	Heard
	// Relayed: silent here, but a majority hears it. It has a bad link.
	Relayed
	// Silent: some heartbeats are missing.
	Silent
	// Lost: silent or deaf for the tolerance, unseen for the deadtime, or powered off.
	Lost
)

// Peer is what is known of one controller.
type Peer struct {
	Name    string
	Witness bool
	Verdict Verdict
	// Seen is true if any controller that is heard has ever heard it.
	Seen bool
	// Silence counts only the time for which this node was listening. For a deaf
	// peer it includes the time for which the peer's heartbeats acknowledged nothing.
	Silence time.Duration
	// Answered is the latest reading of this node's clock that the peer has acknowledged. The peer was running after it.
	Answered time.Duration
	// Deaf is true if it has sent heartbeats for the tolerance, and received none from a majority.
	// sends is true if they still arrive.
	Deaf, sends bool
	// DatagramsLost is true if its heartbeats have lately arrived only on a stream.
	DatagramsLost bool
	// HasRival is true if a second machine claims its name.
	HasRival bool
	// Off is true if its power device says so.
	Off bool
	// Last is its latest heartbeat.
	Last Heartbeat
}

// Reachable reports whether the peer is alive and can be talked to, as far as anyone can tell.
func (p Peer) Reachable() bool { return p.Verdict == Heard || p.Verdict == Relayed }

// Running reports whether the peer's heartbeats arrive, here or at a majority, even if it is deaf.
func (p Peer) Running() bool { return p.Reachable() || p.sends }

// HasLost reports whether the peer, when it was last heard, had not heard a node for the tolerance.
func (p Peer) HasLost(node string) bool {
	account, _ := p.Last.misses(node)
	return account.Overdue
}

// View is the verdict on every controller, this one included. It is immutable.
type View struct {
	Timing Timing
	// Peers are in the order of the cluster's settings.
	Peers  []Peer
	Voters []string
	// Contact is one tolerance after this node sent the last heartbeat that a majority
	// acknowledged. Lease is the same, but leaves out peers that know of an attempt to fence
	// this node. Before Lease, no majority can have counted this node as lost.
	Contact, Lease time.Duration
	// Isolated is true once, for the tolerance, no majority has been heard or none has heard this node.
	Isolated bool
}

// Peer returns the controller of that name, or an unseen one.
func (v View) Peer(name string) Peer {
	if at := slices.IndexFunc(v.Peers, func(p Peer) bool { return p.Name == name }); at >= 0 {
		return v.Peers[at]
	}
	return Peer{Name: name}
}

// Majority reports whether the voters that match a predicate are a majority.
func (v View) Majority(holds func(Peer) bool) bool {
	count := 0
	for _, peer := range v.Peers {
		if slices.Contains(v.Voters, peer.Name) && holds(peer) {
			count++
		}
	}
	return count > len(v.Voters)/2
}
