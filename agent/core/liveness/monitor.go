package liveness

import (
	"slices"
	"time"

	"systole/agent/core/ledger"
)

// Heartbeat is what a controller sends each of the others.
type Heartbeat struct {
	From              string
	Boot, Incarnation uint64
	// Clock is the sender's monotonic clock, and Applied its ledger's index.
	Clock   time.Duration
	Applied uint64
	// Tolerance is the sender's, which sets the pace of its heartbeats. While the
	// setting changes, a node is judged by the longer of its own and the listener's.
	Tolerance time.Duration
	// Ack is the latest Clock heard from the receiver's incarnation AckFor. With
	// Shunned it does not renew the lease: the receiver is being fenced.
	Ack     time.Duration
	AckFor  uint64
	Shunned bool
	// Missing are the controllers that the sender does not hear.
	Missing []Missing
	// Trouble is the first thing wrong with the sender, such as its disk. It
	// travels here because a heartbeat needs neither disk nor quorum.
	Trouble string
}

// Missing is the sender's account of a controller that it does not hear.
type Missing struct {
	Node string
	// Seen is true if it once did, and Overdue if the silence has run out.
	Seen, Overdue bool
	// Off is the boot that the node's power device says has ended, or 0.
	Off uint64
}

// Controller is one node that takes part.
type Controller struct {
	Name    string
	Witness bool
}

// Roster is who takes part, and on what terms.
type Roster struct {
	Controllers []Controller
	Voters      []string
	Timing      Timing
	Ledger      *ledger.State
	// Trouble goes into this node's heartbeats.
	Trouble string
}

type track struct {
	last Heartbeat
	// since is when the silence began, moved on by this node's own pauses.
	since time.Duration
	// answered is the latest of this node's clock readings that the peer has
	// heard, and accepted the latest that it heard without shunning this node.
	answered, accepted time.Duration
	off                uint64
}

func (t *track) seen() bool { return t.last.Incarnation != 0 }

// Monitor keeps one controller's account of the others.
type Monitor struct {
	self   Heartbeat
	roster Roster
	tracks map[string]*track
	// awake is the latest time at which this node is known to have been running.
	awake time.Duration
	// alone is when a majority was last heard, and gathered when it last was not.
	alone, gathered time.Duration
}

// NewMonitor returns a monitor that begins to listen now.
func NewMonitor(self string, boot, incarnation uint64, now time.Duration) *Monitor {
	return &Monitor{
		self:   Heartbeat{From: self, Boot: boot, Incarnation: incarnation},
		roster: Roster{Timing: DefaultTiming, Ledger: &ledger.State{}},
		awake:  now, alone: now, gathered: now,
	}
}

// SetRoster replaces the roster.
func (m *Monitor) SetRoster(roster Roster) {
	if slices.Equal(roster.Controllers, m.roster.Controllers) {
		m.roster = roster
		return
	}
	tracks := make(map[string]*track, len(roster.Controllers))
	for _, c := range roster.Controllers {
		if tracks[c.Name] = m.tracks[c.Name]; tracks[c.Name] == nil {
			tracks[c.Name] = &track{since: m.awake}
		}
	}
	m.roster, m.tracks = roster, tracks
}

// Receive takes a heartbeat. It reports whether the sender was missing, and so
// deserves an answer before the next tick.
func (m *Monitor) Receive(now time.Duration, beat Heartbeat) (news bool) {
	m.wake(now)
	t := m.tracks[beat.From]
	if t == nil || beat.From == m.self.From || beat.Incarnation < t.last.Incarnation ||
		beat.Incarnation == t.last.Incarnation && beat.Clock <= t.last.Clock {
		return false
	}
	news = !m.hears(now, t) || beat.Incarnation != t.last.Incarnation
	t.last, t.since, t.off = beat, now, 0
	if beat.AckFor == m.self.Incarnation {
		news = news || t.answered == 0
		if t.answered = max(t.answered, beat.Ack); !beat.Shunned {
			t.accepted = t.answered
		}
	}
	return news
}

// SawOff notes that a node's power device says that one of its boots has ended.
func (m *Monitor) SawOff(now time.Duration, node string, boot uint64) {
	if t := m.tracks[node]; t != nil && !m.hears(now, t) {
		t.off = boot
	}
}

// wake discounts the time for which this node was itself paused: nobody's
// silence counts while nobody listens, and nobody is accused before this node
// has listened again.
func (m *Monitor) wake(now time.Duration) {
	timing, gap := m.roster.Timing, now-m.awake
	if m.awake = max(m.awake, now); gap <= 2*timing.Interval() {
		return
	}
	discount := func(since *time.Duration, limit time.Duration) {
		*since += gap - timing.Interval()
		if was := now - *since - timing.Interval(); was < limit && gap > timing.Suspicion() {
			*since = max(*since, now-limit+timing.Suspicion())
		}
	}
	for _, t := range m.tracks {
		discount(&t.since, timing.Tolerance)
	}
	discount(&m.alone, timing.Tolerance)
	discount(&m.gathered, timing.Deadtime)
}

func (m *Monitor) hears(now time.Duration, t *track) bool {
	return t.seen() && now-t.since < Timing{Tolerance: max(m.roster.Timing.Tolerance, t.last.Tolerance)}.Suspicion()
}

func (m *Monitor) overdue(now time.Duration, name string) bool {
	t, timing := m.tracks[name], m.roster.Timing
	grace := m.roster.Ledger.Members[name].Grace
	if !t.seen() {
		return now-max(t.since, m.gathered) >= max(timing.Deadtime, timing.Tolerance, grace)
	}
	return now-t.since >= max(timing.Tolerance, t.last.Tolerance, grace)
}

// shuns reports whether this node holds an intent against a boot.
func (m *Monitor) shuns(name string, boot uint64) bool {
	member := m.roster.Ledger.Members[name]
	return m.roster.Ledger.UnderFire(name) || member.Standing == ledger.Fenced && member.Boot == boot
}

// Beat sends each peer a heartbeat.
func (m *Monitor) Beat(now time.Duration, send func(to string, beat Heartbeat)) {
	m.wake(now)
	own := m.heartbeat(now)
	for _, c := range m.roster.Controllers {
		if c.Name == m.self.From {
			continue
		}
		beat, last := own, m.tracks[c.Name].last
		beat.Ack, beat.AckFor, beat.Shunned = last.Clock, last.Incarnation, m.shuns(c.Name, last.Boot)
		send(c.Name, beat)
	}
}

func (m *Monitor) heartbeat(now time.Duration) Heartbeat {
	beat := m.self
	beat.Clock, beat.Applied, beat.Trouble = now, m.roster.Ledger.Index, m.roster.Trouble
	beat.Tolerance = m.roster.Timing.Tolerance
	for _, c := range m.roster.Controllers {
		if t := m.tracks[c.Name]; c.Name != m.self.From && !m.hears(now, t) {
			beat.Missing = append(beat.Missing, Missing{c.Name, t.seen(), t.seen() && m.overdue(now, c.Name), t.off})
		}
	}
	return beat
}

// View returns the verdicts as of now.
func (m *Monitor) View(now time.Duration) View {
	m.wake(now)
	view := View{Timing: m.roster.Timing, Voters: m.roster.Voters, Peers: make([]Peer, 0, len(m.roster.Controllers))}
	view.Contact = m.until(now, true, func(t *track) time.Duration { return t.answered })
	view.Lease = m.until(now, !m.shuns(m.self.From, m.self.Boot), func(t *track) time.Duration { return t.accepted })
	for _, c := range m.roster.Controllers {
		t := m.tracks[c.Name]
		peer := Peer{Name: c.Name, Witness: c.Witness, Verdict: Unseen, Seen: t.seen(), Silence: now - t.since, Last: t.last}
		if c.Name == m.self.From {
			peer.Verdict, peer.Seen, peer.Silence, peer.Last = Heard, true, 0, m.heartbeat(now)
		} else if m.hears(now, t) {
			peer.Verdict = Heard
		}
		view.Peers = append(view.Peers, peer)
	}
	if view.Majority(func(p Peer) bool { return p.Verdict == Heard }) {
		m.alone = now
	} else if view.Isolated = now-m.alone >= m.roster.Timing.Tolerance; view.Isolated || !view.Majority(func(p Peer) bool { return p.Seen }) {
		m.gathered = now
	}
	for i := range view.Peers {
		if view.Peers[i].Verdict != Heard {
			m.judge(now, view, &view.Peers[i])
		}
	}
	return view
}

// judge gives the verdict on a peer that is not heard here, with the accounts of those that are.
func (m *Monitor) judge(now time.Duration, view View, peer *Peer) {
	account := func(of Peer) (Missing, bool) {
		at := slices.IndexFunc(of.Last.Missing, func(missing Missing) bool { return missing.Node == peer.Name })
		if at < 0 {
			return Missing{Seen: true}, false
		}
		return of.Last.Missing[at], true
	}
	overdue, heardElsewhere := m.overdue(now, peer.Name), false
	for _, other := range view.Peers {
		if other.Verdict == Heard {
			missing, misses := account(other)
			heardElsewhere = heardElsewhere || !misses
			overdue = overdue || missing.Overdue && !m.tracks[peer.Name].seen()
			peer.Seen = peer.Seen || missing.Seen
			peer.Off = peer.Off || missing.Off != 0 && missing.Off == m.roster.Ledger.Members[peer.Name].Boot
		}
	}
	hearsIt := func(other Peer) bool {
		_, misses := account(other)
		return other.Name == peer.Name || other.Verdict == Heard && !misses
	}
	switch {
	case peer.Off:
		peer.Verdict = Lost
	case heardElsewhere && view.Majority(hearsIt):
		peer.Verdict = Relayed
	case overdue:
		peer.Verdict = Lost
	case peer.Seen:
		peer.Verdict = Silent
	}
}

// until returns one tolerance after the latest reading that a majority has acknowledged.
func (m *Monitor) until(now time.Duration, ownVote bool, acked func(*track) time.Duration) time.Duration {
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
