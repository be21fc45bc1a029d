package liveness

import (
	"slices"
	"time"

	"systole/agent/core/ledger"
)

// Controller is one node that takes part.
type Controller struct {
	Name    string
	Witness bool
}

// Roster lists the controllers that take part, with the timing and the ledger that apply.
type Roster struct {
	Controllers []Controller
	Voters      []string
	Timing      Timing
	Ledger      *ledger.State
	// SavedAttempt and Trouble go into this node's heartbeats.
	SavedAttempt uint64
	Trouble      string
}

// track is what this node has heard under one controller's name.
type track struct {
	last Heartbeat
	// heldSince is when the incarnation of last was first heard.
	heldSince time.Duration
	// since is when the peer's silence began. It is moved forward by the length of this node's own pauses.
	since time.Duration
	// lastDatagram is when a heartbeat last came as a datagram. It is moved forward in the same way.
	lastDatagram time.Duration
	// regathered is when this node last regained a majority that lacked the peer.
	// The tolerance counts from then, if that is later than since.
	regathered time.Duration

	// answered is the latest of this node's clock readings that the peer has
	// acknowledged. accepted is the latest that it acknowledged without Shunned.
	answered, accepted time.Duration
	// trusted is the machine whose acknowledgements give a lease under this name.
	trusted uint64
	// unanswered is for how long the peer has been heard since answered last changed.
	unanswered time.Duration
	// streamOnly is for how long the peer has been heard since lastDatagram.
	streamOnly time.Duration

	// off is the boot that the peer's power device says has ended, or 0.
	off    uint64
	rivals []*rival
}

func (t *track) seen() bool { return t.last.Incarnation != 0 }

// Monitor keeps what one controller knows of the others' heartbeats.
type Monitor struct {
	self   Heartbeat
	roster Roster
	tracks map[string]*track
	// awake is the latest time at which this node is known to have been running.
	awake time.Duration
	// lastMajority is when a majority was last heard.
	lastMajority time.Duration
	// deadtimeFrom is when this node was last isolated, or had yet to see a majority.
	deadtimeFrom time.Duration
}

// NewMonitor returns a monitor that begins to listen now.
func NewMonitor(self string, id Identity, now time.Duration) *Monitor {
	return &Monitor{
		self:   Heartbeat{From: self, Boot: id.Boot, Incarnation: id.Incarnation, Machine: id.Machine},
		roster: Roster{Timing: DefaultTiming, Ledger: &ledger.State{}},
		awake:  now, lastMajority: now, deadtimeFrom: now,
	}
}

// SetRoster replaces the roster.
func (m *Monitor) SetRoster(roster Roster) {
	if roster.Ledger != m.roster.Ledger {
		m.evictOutvoted(roster.Ledger)
	}
	if slices.Equal(roster.Controllers, m.roster.Controllers) {
		m.roster = roster
		return
	}
	tracks := make(map[string]*track, len(roster.Controllers))
	for _, c := range roster.Controllers {
		tracks[c.Name] = m.tracks[c.Name]
		if tracks[c.Name] == nil {
			tracks[c.Name] = &track{since: m.awake, lastDatagram: m.awake}
		}
	}
	m.roster, m.tracks = roster, tracks
}

// Receive processes a heartbeat. It reports whether the sender had been
// missing, and so should get an answer before the next tick.
func (m *Monitor) Receive(now time.Duration, beat Heartbeat, path Path) (news bool) {
	t := m.tracks[beat.From]
	if t == nil || beat.From == m.self.From {
		return false
	}
	if m.Vet(now, beat.From, Identity{Boot: beat.Boot, Incarnation: beat.Incarnation, Machine: beat.Machine}) != nil {
		return false
	}
	if beat.Incarnation < t.last.Incarnation && !m.reclaims(t, beat) {
		return false
	}
	restarted := beat.Incarnation != t.last.Incarnation
	if restarted || beat.Clock > t.last.Clock {
		news = restarted || !m.hears(now, t) || t.answered == 0 && m.acknowledged(beat) > 0
		m.take(now, t, beat)
	}
	// A datagram counts as having arrived even if its copy on the stream came first.
	if path == Datagram {
		t.lastDatagram, t.streamOnly = now, 0
	}
	return news
}

// take notes a heartbeat that is newer than the last.
func (m *Monitor) take(now time.Duration, t *track, beat Heartbeat) {
	// Only the start of a long gap between heartbeats counts as time for which the peer was heard.
	heardFor := min(now-t.since, m.suspicion(t))
	if beat.Incarnation != t.last.Incarnation {
		// unanswered is not reset, so that a deaf node that keeps restarting is still detected.
		heardFor, t.heldSince = 0, now
	}
	// A boot stays on its machine, though a change of network cards may give that another number.
	if !t.seen() || beat.Boot == t.last.Boot && t.trusted == t.last.Machine {
		t.trusted = beat.Machine
	}
	t.last, t.since, t.off = beat, now, 0
	t.streamOnly += heardFor
	t.unanswered += heardFor
	if ack := m.acknowledged(beat); ack > t.answered {
		t.answered, t.unanswered = ack, 0
	}
	if beat.AckFor == m.self.Incarnation && !beat.Shunned && beat.Machine == t.trusted {
		t.accepted = t.answered
	}
	m.weighRivals(t, beat, heardFor)
}

// acknowledged returns the reading of this agent's clock that a heartbeat acknowledges, or 0.
func (m *Monitor) acknowledged(beat Heartbeat) time.Duration {
	if beat.AckFor != m.self.Incarnation {
		return 0
	}
	return beat.Ack
}

// SawOff notes that a node's power device says that one of its boots has ended.
func (m *Monitor) SawOff(now time.Duration, node string, boot uint64) {
	if t := m.tracks[node]; t != nil && !m.hears(now, t) {
		t.off = boot
	}
}

// wake discounts the time for which this node was itself paused. It could not listen
// during that time, so no peer's silence counts until it has listened again.
func (m *Monitor) wake(now time.Duration) {
	timing, gap := m.roster.Timing, now-m.awake
	m.awake = max(m.awake, now)
	if gap <= 2*timing.Interval() {
		return
	}
	discount := func(since *time.Duration, limit time.Duration) {
		*since += gap - timing.Interval()
		if beforePause := now - *since - timing.Interval(); beforePause < limit && gap > timing.Suspicion() {
			*since = max(*since, now-limit+timing.Suspicion())
		}
	}
	for _, t := range m.tracks {
		if t.regathered > t.since {
			discount(&t.regathered, timing.Tolerance)
		}
		discount(&t.since, timing.Tolerance)
		discount(&t.lastDatagram, timing.Tolerance)
	}
	discount(&m.lastMajority, timing.Tolerance)
	discount(&m.deadtimeFrom, timing.Deadtime)
}

// tolerance is how long a peer may be silent, not counting any grace period.
func (m *Monitor) tolerance(t *track) time.Duration {
	return max(m.roster.Timing.Tolerance, t.last.Tolerance)
}

func (m *Monitor) suspicion(t *track) time.Duration {
	return Timing{Tolerance: m.tolerance(t)}.Suspicion()
}

func (m *Monitor) hears(now time.Duration, t *track) bool {
	return t.seen() && now-t.since < m.suspicion(t)
}

// overdue reports whether a peer has been silent for longer than it may be.
func (m *Monitor) overdue(now time.Duration, name string) bool {
	t := m.tracks[name]
	limit := max(m.tolerance(t), m.roster.Ledger.Members[name].Grace)
	if !t.seen() {
		return now-max(t.since, m.deadtimeFrom) >= max(m.roster.Timing.Deadtime, limit)
	}
	return now-max(t.since, t.regathered) >= limit
}

// ignoresUs reports whether a peer has been heard for the tolerance without acknowledging anything new.
func (m *Monitor) ignoresUs(name string) bool {
	t := m.tracks[name]
	return t.unanswered >= max(m.tolerance(t), m.roster.Ledger.Members[name].Grace)
}

// majority reports whether this node and the peers that match a predicate are a majority of the voters.
func (m *Monitor) majority(holds func(name string, t *track) bool) bool {
	count := 0
	for _, voter := range m.roster.Voters {
		if t := m.tracks[voter]; t != nil && (voter == m.self.From || holds(voter, t)) {
			count++
		}
	}
	return count > len(m.roster.Voters)/2
}

// followMajority notes whether a majority is heard now.
func (m *Monitor) followMajority(now time.Duration) {
	outage := now - m.lastMajority
	if m.majority(func(_ string, t *track) bool { return m.hears(now, t) }) {
		m.lastMajority = now
		m.waitAfterOutage(now, outage)
		return
	}
	if outage >= m.roster.Timing.Tolerance || !m.majority(func(_ string, t *track) bool { return t.seen() }) {
		m.deadtimeFrom = now
	}
}

// waitAfterOutage gives the peers that are still silent a whole tolerance from when a majority has gathered, since the
// ports of a switch do not all come back at once. After an outage shorter than the tolerance, a peer gets that only once
// for each silence. Otherwise a node that keeps stalling would keep a dead one from being fenced.
func (m *Monitor) waitAfterOutage(now, outage time.Duration) {
	tolerance := m.roster.Timing.Tolerance
	if outage < tolerance/3 {
		return
	}
	for _, t := range m.tracks {
		if !m.hears(now, t) && (outage >= tolerance || t.regathered <= t.since) {
			t.regathered = now
		}
	}
}

// shuns reports whether this node's ledger has an open attempt to fence a boot, or shows it as fenced.
func (m *Monitor) shuns(name string, boot uint64) bool {
	member := m.roster.Ledger.Members[name]
	return m.roster.Ledger.UnderFire(name) || member.Standing == ledger.Fenced && member.Boot == boot
}

// Beat sends each peer a heartbeat: always as a datagram, and on a stream too while datagrams are being lost.
func (m *Monitor) Beat(now time.Duration, send func(to string, beat Heartbeat, path Path)) {
	m.wake(now)
	m.followMajority(now)
	own := m.heartbeat(now)
	for _, c := range m.roster.Controllers {
		if c.Name == m.self.From {
			continue
		}
		beat, t := own, m.tracks[c.Name]
		beat.Ack, beat.AckFor, beat.Shunned = t.last.Clock, t.last.Incarnation, m.shuns(c.Name, t.last.Boot)
		beat.WantsStream = now-t.lastDatagram >= m.suspicion(t)
		send(c.Name, beat, Datagram)
		if beat.WantsStream || t.last.WantsStream {
			send(c.Name, beat, Stream)
		}
	}
}

func (m *Monitor) heartbeat(now time.Duration) Heartbeat {
	beat := m.self
	beat.Clock, beat.Applied, beat.Trouble = now, m.roster.Ledger.Index, m.roster.Trouble
	beat.Tolerance, beat.SavedAttempt = m.roster.Timing.Tolerance, m.roster.SavedAttempt
	for _, c := range m.roster.Controllers {
		if t := m.tracks[c.Name]; c.Name != m.self.From && !m.hears(now, t) {
			beat.Missing = append(beat.Missing, Missing{c.Name, t.seen(), t.seen() && m.overdue(now, c.Name), t.off})
		}
	}
	return beat
}
