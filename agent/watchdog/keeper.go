package watchdog

import (
	"cmp"
	"time"
)

// retryPause is how long a device that would not open is left alone.
const retryPause = 5 * time.Second

// Situation is what decides whether a watchdog is armed and fed.
type Situation struct {
	// Now and Lease are readings of the monotonic clock. Until Lease, no majority
	// has given up on this node.
	Now, Lease time.Duration
	Tolerance  time.Duration
	// Wanted is true if the configuration asks for a watchdog, and this boot is admitted.
	Wanted bool
	// Committed is the timeout that the ledger counts on for this boot, or 0.
	Committed time.Duration
}

// Keeper arms, feeds and disarms a node's watchdog.
type Keeper struct {
	// Open arms the device. It is called only once the node is in good standing,
	// so a start-up that fails never leads to a reset.
	Open func(timeout time.Duration) (Device, error)
	// Err says why the watchdog is not armed, though it is wanted.
	Err error

	device  Device
	retryAt time.Duration
}

// Advance does what is due, and returns the timeout that the node can promise
// the cluster, or 0.
func (k *Keeper) Advance(s Situation) (promise time.Duration) {
	needed := Timeout(s.Tolerance)
	usable := func() bool { return k.device != nil && s.Wanted && k.device.Timeout() >= needed }
	if !s.Wanted && s.Committed == 0 {
		k.Err = nil
	}
	// A promise is taken back before the device is let go or given another timeout.
	if k.device != nil && !usable() && s.Committed == 0 {
		k.Disarm()
	}
	// The others count on the committed timeout, and may know a shorter tolerance
	// than this node does. So neither the lease nor the device may outlast it.
	timeout := cmp.Or(s.Committed, needed)
	if s.Now < s.Lease-max(0, s.Tolerance-timeout) {
		if k.device == nil && (s.Wanted || s.Committed > 0) && s.Now >= k.retryAt {
			k.retryAt = s.Now + retryPause
			k.device, k.Err = k.Open(timeout)
		}
		if k.device != nil {
			k.Err = k.device.Feed()
		}
	}
	if usable() && (s.Committed == 0 || s.Committed == k.device.Timeout()) {
		return k.device.Timeout()
	}
	return 0
}

// Armed reports whether the keeper holds the device.
func (k *Keeper) Armed() bool { return k.device != nil }

// Disarm lets the watchdog go, as after a clean departure.
func (k *Keeper) Disarm() {
	if k.device != nil {
		k.Err, k.device, k.retryAt = k.device.Disarm(), nil, 0
	}
}
