package store

import "time"

// timing is the store's timers, which all derive from the tolerance.
type timing struct {
	// election is Raft's timeout. A follower stands after one to three of them.
	election time.Duration
	// beat is the time between the leader's heartbeats.
	beat time.Duration
	// lease is how long a leader goes on without hearing a majority. Nothing
	// rests on it but the leader's own idea of itself.
	lease time.Duration
	// patience is how long a call waits for an election to end.
	patience time.Duration
	// stall is how long a write may take before the disk counts as hung.
	stall time.Duration
}

func timingFor(tolerance time.Duration) timing {
	election := min(max(tolerance/25, 50*time.Millisecond), time.Second)
	return timing{
		election: election, beat: election * 2 / 5, lease: 4 * election,
		patience: max(10*election, time.Second), stall: max(tolerance/2, time.Second),
	}
}

func (s *Store) timing() timing { return timingFor(time.Duration(s.tolerance.Load())) }
