// Package watchdog decides when a node's watchdog is armed and fed, and so by when
// the others can count on its reset. It does no I/O.
//
// A node feeds its watchdog only while it holds a lease. It gets one from a majority
// that acknowledges its heartbeats, or from shared disks that hold no message for it.
package watchdog

import (
	"cmp"
	"time"

	"systole/cib"
)

// retryPause is how long a device that would not open is left alone.
const retryPause = 5 * time.Second

// ResetTimeout is what a watchdog is set to when its node must reset at once.
const ResetTimeout = time.Second

// lateFeed is how much shorter the timeout is for a node with disks whose lease has just ended. The others wait for
// the timeout twice, so they are as safe if it is fed for twice this long after the lease. That carries it through slow answers.
const lateFeed = time.Second

// Device is an armed watchdog.
type Device interface {
	// Timeout is what the device said it would wait when it was opened, which may be more than was asked.
	Timeout() time.Duration
	// Rewind starts the count again from a timeout, which holds until the next Rewind. It fails if the device would wait longer.
	Rewind(timeout time.Duration) error
	Feed() error
	Disarm() error
}

// RemoteLease is how long a remote node may feed its watchdog after the elected node last heard it. Without
// disks to live on, that must outlast the fencing of the controller that hosts its connection.
func RemoteLease(timeout time.Duration, watchesDisks bool) time.Duration {
	if watchesDisks {
		return timeout
	}
	return 6 * timeout
}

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
	// Grace is what the ledger adds to Committed while this run of the agent restarts, or 0.
	Grace time.Duration
	// Disks is what the node has read from its shared disks.
	Disks Disks
	// Behind is true unless the node's ledger is known to be as new as the elected node's.
	Behind bool
	// Remote is true for a remote node, whose Lease is the [RemoteLease].
	Remote bool
}

// needed is the least timeout that the node may promise.
func (s Situation) needed() time.Duration {
	if len(s.Disks.Readings) == 0 {
		return cib.WatchdogTimeout(s.Tolerance)
	}
	return max(cib.DiskWatchdogTimeout(s.Tolerance), s.Disks.timeout())
}

// clusterLease returns until when the cluster lets the watchdog be fed. The others count on the committed
// timeout, and may know a shorter tolerance than this node does, so the lease may not outlast it.
func (k *Keeper) clusterLease(s Situation, timeout time.Duration) time.Duration {
	longest := timeout
	if k.watchedDisks && !s.Remote {
		longest = DiskLease(timeout)
	}
	return s.Lease - max(0, s.Tolerance-longest)
}

// Keeper arms, feeds and disarms a node's watchdog.
type Keeper struct {
	// Open arms the device. It is called only once the node is in good standing,
	// so a start-up that fails never leads to a reset.
	Open func(timeout time.Duration) (Device, error)
	// Err says why the watchdog is not armed, though it is wanted.
	Err error
	// Inherited is true if the last run of the agent left the watchdog counting. It must be opened even to be disarmed.
	Inherited bool
	// Resetting is true once a message has been read, in this run of the agent or an earlier. Nothing undoes that.
	Resetting bool

	device  Device
	retryAt time.Duration
	// grace is what the device's count has been lengthened by.
	grace time.Duration
	count count
	// obeyed is true once the device has taken the ResetTimeout.
	obeyed bool
	// watchedDisks is true once this run may have marked a disk, from which the others take it to hold the shorter lease.
	watchedDisks bool
	// needsDisks is true while the node has no lease from the cluster.
	needsDisks bool
	// promisedAlone is true once a watchdog has been promised with no disks.
	promisedAlone bool
	// unsure is true from the inheritance of a watchdog until the node's ledger has caught up.
	unsure bool
}

// count is how an open device counts.
type count struct {
	// firesAt is when it would fire at the earliest.
	firesAt time.Duration
	// shortens is true if it takes a timeout that is shorter by lateFeed, as far as that has been tried.
	// shortened is true while it has that.
	tried, shortens, shortened bool
}

// Advance does what is due, and returns the timeout that the node can promise
// the cluster, or 0.
func (k *Keeper) Advance(s Situation) (promise time.Duration) {
	k.unsure = k.mayBeCountedOn(s.Behind)
	countedOn := s.Committed > 0 || k.unsure
	// A promise may be committed just after the device was let go. It holds all the same, with or without a lease.
	if s.Committed > 0 && !k.Inherited && !k.Resetting {
		k.open(s.Now, s.Committed)
	}
	if s.Disks.ordersReset() && countedOn {
		k.reset()
	}
	if k.Resetting {
		return s.Committed
	}
	k.watchedDisks = k.watchedDisks || len(s.Disks.Readings) > 0 || s.Disks.Committed != ""
	needed := s.needed()
	usable := func() bool { return k.device != nil && s.Wanted && k.device.Timeout() >= needed }
	if !s.Wanted && s.Committed == 0 {
		k.Err = nil
	}
	// A promise is taken back before the device is let go or given another timeout.
	if k.device != nil && !usable() && !countedOn {
		k.Disarm()
	}
	timeout := cmp.Or(s.Committed, needed)
	k.needsDisks = s.Now >= k.clusterLease(s, timeout)
	if lease := max(k.clusterLease(s, timeout), s.Disks.lease(timeout)); s.Now < lease {
		if s.Wanted || s.Committed > 0 || k.Inherited {
			k.open(s.Now, timeout)
		}
		k.feed(s)
	} else if lease > 0 && s.Now < lease+2*lateFeed {
		k.feedLate(s.Now)
	}
	if usable() && (s.Committed == 0 || s.Committed == k.device.Timeout()) {
		return k.device.Timeout()
	}
	return 0
}

// open arms the device, unless it is armed or has just refused.
func (k *Keeper) open(now, timeout time.Duration) {
	if k.device == nil && now >= k.retryAt {
		k.retryAt, k.Inherited = now+retryPause, false
		k.device, k.Err = k.Open(timeout)
	}
}

// mayBeCountedOn reports whether the last run of the agent may have made a promise that this node's ledger does not show yet.
func (k *Keeper) mayBeCountedOn(behind bool) bool { return behind && (k.Inherited || k.unsure) }

func (k *Keeper) feed(s Situation) {
	if k.device == nil {
		return
	}
	timeout := k.device.Timeout()
	if k.watchedDisks && !k.count.tried {
		// A device that rounds it up is fed in full by the try, so that needs a lease.
		k.count = count{tried: true, shortens: k.device.Rewind(timeout-lateFeed) == nil, shortened: true}
	}
	if k.count.shortened {
		k.grace, k.count.shortened = 0, false
		_ = k.device.Rewind(timeout) // it has had this timeout before
	}
	if s.Grace != k.grace {
		k.grace = s.Grace
		// A device that cannot wait that long keeps its timeout, which errs on the safe side.
		_ = k.device.Rewind(timeout + s.Grace)
	}
	k.Err, k.count.firesAt = k.device.Feed(), s.Now+timeout
}

func (k *Keeper) feedLate(now time.Duration) {
	if k.device == nil || !k.count.shortens || k.grace != 0 {
		return
	}
	if timeout := k.device.Timeout() - lateFeed; now+timeout > k.count.firesAt {
		k.Err, k.count.firesAt, k.count.shortened = k.device.Rewind(timeout), now+timeout, true
	}
}

// reset has the watchdog fire as soon as it can. Without a device, the one that the
// last run of the agent armed is still counting.
func (k *Keeper) reset() {
	if !k.Resetting && k.device != nil {
		k.Err = k.device.Rewind(ResetTimeout)
		k.obeyed = k.Err == nil
	}
	k.Resetting = true
}

// Armed reports whether the keeper holds the device.
func (k *Keeper) Armed() bool { return k.device != nil }

// Obeyed reports whether a message on a shared disk has made the keeper set the watchdog to the [ResetTimeout].
func (k *Keeper) Obeyed() bool { return k.obeyed }

// NeedsDisks reports whether the node must mark its disks, since only they can give it a lease.
func (k *Keeper) NeedsDisks() bool { return k.needsDisks }

// AwaitsGrace reports whether the watchdog is armed, and would not yet wait for a restart of the agent.
func (k *Keeper) AwaitsGrace() bool { return k.device != nil && k.grace == 0 }

// Disarm lets the watchdog go, as after a clean departure.
func (k *Keeper) Disarm() {
	if k.device != nil && !k.Resetting {
		k.Err, k.device, k.retryAt, k.grace = k.device.Disarm(), nil, 0, 0
		k.count = count{}
	}
}
