package consensus

import (
	"slices"
	"time"

	"systole/agent/core/liveness"
)

// samples are the latest measurements of a round trip or a sync.
type samples struct {
	values [9]time.Duration
	count  int
	// usual is the median, and high the second highest, so that one outlier changes neither.
	usual, high, latest time.Duration
}

func (s *samples) add(value time.Duration) {
	s.values[s.count%len(s.values)], s.latest = value, value
	s.count++
	sorted := s.values
	known := sorted[:min(s.count, len(sorted))]
	slices.Sort(known)
	s.usual, s.high = known[(len(known)-1)/2], known[max(0, len(known)-2)]
}

// expected is what the next measurement is not likely to exceed. The latest
// counts up to a limit, so that a sudden change is allowed for at once.
func (s *samples) expected(limit time.Duration) time.Duration {
	return max(s.high, min(s.latest, limit))
}

// beat is the time between the leader's heartbeats.
func (n *Node) beat() time.Duration { return liveness.Timing{Tolerance: n.tolerance}.Interval() }

// stallLimit is how long a write may take before the disk counts as hung.
func (n *Node) stallLimit() time.Duration { return StallLimit(n.tolerance) }

// StallLimit is how long a disk may take before it counts as hung: half the tolerance, and at least a second.
func StallLimit(tolerance time.Duration) time.Duration { return max(tolerance/2, time.Second) }

func (n *Node) syncTime() time.Duration { return n.disk.syncs.expected(n.stallLimit()) }

// roundTrip is the longest to any node that has been heard of late.
func (n *Node) roundTrip() (longest time.Duration) {
	for _, p := range n.peers {
		if n.isPresent(p) {
			longest = max(longest, p.trips.expected(n.tolerance/3))
		}
	}
	return longest
}

// jitter is by how much a node's messages may be later than usual.
func (n *Node) jitter(p *peer) time.Duration { return min(p.trips.high-p.trips.usual, n.tolerance/3) }

// leaderSilence is how long a follower waits for a heartbeat before it stands for election.
func (n *Node) leaderSilence(leader *peer) time.Duration { return n.beat()*5/2 + n.jitter(leader) }

// lease is how long a node counts as heard. A leader that has not heard a
// majority for so long steps down. Safety does not rest on it.
func (n *Node) lease(p *peer) time.Duration { return 5*n.beat() + 2*p.trips.expected(n.tolerance/3) }

// round is how long one round of an election may take: it allows for the slowest
// network and disk that are known, and doubles with each term that elects nobody.
func (n *Node) round() time.Duration {
	sync := n.syncTime()
	for _, p := range n.peers {
		if !p.last.Status.Faulty {
			sync = max(sync, p.last.Sync)
		}
	}
	first := n.beat()*3/2 + 2*n.roundTrip() + 2*sync
	return max(first, min(first<<min(max(n.election.terms-1, 0), 6), 2*n.tolerance))
}

// patience is how long a request waits for an election to end.
func (n *Node) patience() time.Duration { return max(10*n.beat(), time.Second) + 2*n.round() }
