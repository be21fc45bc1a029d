package wire

import "time"

// timing is the mesh's timers. They are shares of the tolerance, plus multiples of the round trip to one peer.
type timing struct {
	// redial is the pause between attempts to connect.
	redial time.Duration
	// connect is how long an attempt goes unanswered before another is made beside it,
	// so that no attempt waits for TCP's own back-off.
	connect time.Duration
	// ping is how often an idle link is tried. Data that the peer's kernel has
	// not acknowledged after unacknowledged ends a link: a frozen process does not.
	ping, unacknowledged time.Duration
	// mute ends a link, or a handshake, whose peer has said nothing at all.
	mute time.Duration
	// linger is how long streams outlive their last link.
	linger time.Duration
}

func (m *Mesh) timing() timing {
	t := time.Duration(m.tolerance.Load())
	return timing{
		redial: min(t/30, time.Second), connect: max(t/6, 200*time.Millisecond),
		ping: t / 6, unacknowledged: max(t/3, 500*time.Millisecond),
		mute: max(2*t, 3*time.Second), linger: max(t/10, 100*time.Millisecond),
	}
}

// lossyRoundTrips is how many round trips a message may take when it is lost twice in a row,
// since TCP waits longer than a round trip before it resends, and then twice as long.
const lossyRoundTrips = 8

// across returns the timers for a peer that is a round trip away.
func (t timing) across(roundTrip time.Duration) timing {
	t.connect += 2 * roundTrip
	t.unacknowledged += lossyRoundTrips * roundTrip
	t.mute += lossyRoundTrips * roundTrip
	t.linger += lossyRoundTrips * roundTrip // a new link takes four, without loss
	return t
}

// Round trips are counted in whole steps, so that on a local network, where TCP's delayed acknowledgements
// make up most of a measurement, they count as none. One over the limit is a pause of the peer.
const (
	roundTripStep = 50 * time.Millisecond
	maxRoundTrip  = time.Second
)

func roundTripOf(measured time.Duration) time.Duration {
	return min(measured, maxRoundTrip).Truncate(roundTripStep)
}

func (p *peer) timing() timing { return p.mesh.timing().across(time.Duration(p.roundTrip.Load())) }

// Patience returns how long a peer that is running may take to answer a small message.
// It allows for the distance to the peer, and for packets that are lost on the way.
func (m *Mesh) Patience(peer string) time.Duration {
	if p := m.peer(peer); p != nil {
		return p.timing().mute
	}
	return m.timing().mute
}
