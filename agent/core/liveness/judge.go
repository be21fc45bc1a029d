package liveness

import (
	"slices"
	"time"
)

// namedAfterBeats is how many heartbeats in a row must come only on the stream before status says that datagrams are lost.
const namedAfterBeats = 10

// View returns the verdicts as of now.
func (m *Monitor) View(now time.Duration) View {
	m.wake(now)
	m.followMajority(now)
	view := View{Timing: m.roster.Timing, Voters: m.roster.Voters, Peers: make([]Peer, 0, len(m.roster.Controllers))}
	view.Contact = m.leaseEnd(now, true, func(t *track) time.Duration { return t.answered })
	view.Lease = m.leaseEnd(now, !m.shuns(m.self.From, m.self.Boot), func(t *track) time.Duration { return t.accepted })
	m.trustNewMachines(view.Lease)
	view.Isolated = m.isolated(now)
	for _, c := range m.roster.Controllers {
		view.Peers = append(view.Peers, m.observe(now, c))
	}
	for i := range view.Peers {
		if peer := &view.Peers[i]; peer.Verdict != Heard {
			m.judge(now, view, peer)
		}
	}
	return view
}

func (m *Monitor) isolated(now time.Duration) bool {
	inTouch := func(name string, t *track) bool { return now-t.since < m.tolerance(t) && !m.ignoresUs(name) }
	return now-m.lastMajority >= m.roster.Timing.Tolerance || len(m.roster.Voters) > 0 && !m.majority(inTouch)
}

// observe returns what this node itself knows of a controller. It sets the
// verdict only if that is Heard, and leaves the others to judge.
func (m *Monitor) observe(now time.Duration, c Controller) Peer {
	if c.Name == m.self.From {
		return Peer{Name: c.Name, Witness: c.Witness, Verdict: Heard, Seen: true, Answered: now, Last: m.heartbeat(now)}
	}
	t := m.tracks[c.Name]
	peer := Peer{
		Name: c.Name, Witness: c.Witness, Seen: t.seen(), Silence: now - t.since, Answered: t.answered, Last: t.last,
		Deaf: m.isDeaf(c.Name), HasRival: m.hasRival(now, t),
	}
	switch {
	case peer.Deaf:
		peer.Silence += t.unanswered
		peer.sends = m.hears(now, t)
	case m.hears(now, t):
		peer.Verdict = Heard
		peer.DatagramsLost = t.streamOnly >= namedAfterBeats*Timing{Tolerance: m.tolerance(t)}.Interval()
	}
	return peer
}

// isDeaf reports whether a peer acknowledges nothing from this node, and says that it hears no majority.
// One that does hear a majority has a bad link, or it is this node that cannot send.
func (m *Monitor) isDeaf(name string) bool {
	if !m.ignoresUs(name) {
		return false
	}
	heard := 0
	for _, voter := range m.roster.Voters {
		if _, missed := m.tracks[name].last.misses(voter); !missed {
			heard++
		}
	}
	return heard <= len(m.roster.Voters)/2
}

// judge gives the verdict on a peer that this node does not hear, using the reports of the peers that it does.
func (m *Monitor) judge(now time.Duration, view View, peer *Peer) {
	overdue, heardElsewhere := m.overdue(now, peer.Name), false
	for _, other := range view.Peers {
		if other.Verdict != Heard {
			continue
		}
		account, missed := other.Last.misses(peer.Name)
		heardElsewhere = heardElsewhere || !missed
		overdue = overdue || account.Overdue && !m.tracks[peer.Name].seen()
		peer.Seen = peer.Seen || !missed || account.Seen
		peer.Off = peer.Off || account.Off != 0 && account.Off == m.roster.Ledger.Members[peer.Name].Boot
	}
	hearsIt := func(other Peer) bool {
		_, missed := other.Last.misses(peer.Name)
		return other.Name == peer.Name || other.Verdict == Heard && !missed
	}
	switch {
	case peer.Off, peer.Deaf && (peer.sends || !heardElsewhere):
		peer.Verdict = Lost
	case heardElsewhere && view.Majority(hearsIt):
		peer.Verdict = Relayed
	case overdue:
		peer.Verdict = Lost
	case peer.Seen:
		peer.Verdict = Silent
	}
}

// leaseEnd returns one tolerance after the latest reading of this node's clock that a majority has acknowledged.
func (m *Monitor) leaseEnd(now time.Duration, ownVote bool, acked func(*track) time.Duration) time.Duration {
	acks := make([]time.Duration, 0, 8)
	for _, voter := range m.roster.Voters {
		if voter == m.self.From && ownVote {
			acks = append(acks, now)
		} else if t := m.tracks[voter]; t != nil && acked(t) > 0 {
			acks = append(acks, acked(t))
		}
	}
	needed := len(m.roster.Voters)/2 + 1
	if len(acks) < needed {
		return 0
	}
	slices.Sort(acks)
	return acks[len(acks)-needed] + m.roster.Timing.Tolerance
}
