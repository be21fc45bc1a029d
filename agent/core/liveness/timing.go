// Package liveness decides which controllers are heard, which are silent and
// which are lost, from the heartbeats that all of them send one another.
//
// It is a state machine without I/O. All times are readings of one monotonic clock.
package liveness

import "time"

// Timing holds the settings from which the other timers derive.
type Timing struct {
	// Tolerance is how long a node may be silent.
	Tolerance time.Duration
	// Deadtime is how long a node that was never heard is waited for, counted
	// from when a majority was.
	Deadtime time.Duration
}

// DefaultTiming holds until the configuration is known.
var DefaultTiming = Timing{Tolerance: 3 * time.Second, Deadtime: 20 * time.Second}

// Interval is the time between heartbeats: a thirtieth of the tolerance, within
// 25 ms and one second.
func (t Timing) Interval() time.Duration {
	return min(max(t.Tolerance/30, 25*time.Millisecond), time.Second)
}

// Suspicion is the silence after which a node's power device is asked: three heartbeats.
func (t Timing) Suspicion() time.Duration { return 3 * t.Interval() }
