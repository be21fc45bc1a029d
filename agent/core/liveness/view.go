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
	// Lost: silent for the tolerance, unseen for the deadtime, or powered off.
	Lost
)

// Peer is what is known of one controller.
type Peer struct {
	Name    string
	Witness bool
	Verdict Verdict
	// Seen is true if any controller that is heard has ever heard it.
	Seen bool
	// Silence counts only the time for which this node was listening.
	Silence time.Duration
	// Off is true if its power device says so.
	Off bool
	// Last is its latest heartbeat.
	Last Heartbeat
}

// Reachable reports whether the peer is alive as far as anyone can tell.
func (p Peer) Reachable() bool { return p.Verdict == Heard || p.Verdict == Relayed }

// HasLost reports whether the peer, when it was last heard, had not heard a node for the tolerance.
func (p Peer) HasLost(node string) bool {
	return slices.ContainsFunc(p.Last.Missing, func(m Missing) bool { return m.Node == node && m.Overdue })
}

// View is the verdict on every controller, this one included. It is immutable.
type View struct {
	Timing Timing
	// Peers are in the order of the cluster's settings.
	Peers  []Peer
	Voters []string
	// Contact is one tolerance after this node sent the last heartbeat that a
	// majority acknowledged. Lease counts only those who hold no intent against
	// it: until then, no majority has given up on this node.
	Contact, Lease time.Duration
	// Isolated is true once no majority has been heard for the tolerance.
	Isolated bool
}

// Peer returns the controller of that name, or an unseen one.
func (v View) Peer(name string) Peer {
	if at := slices.IndexFunc(v.Peers, func(p Peer) bool { return p.Name == name }); at >= 0 {
		return v.Peers[at]
	}
	return Peer{Name: name}
}

// Majority reports whether the voters for which something holds are a majority.
func (v View) Majority(holds func(Peer) bool) bool {
	count := 0
	for _, peer := range v.Peers {
		if slices.Contains(v.Voters, peer.Name) && holds(peer) {
			count++
		}
	}
	return count > len(v.Voters)/2
}
