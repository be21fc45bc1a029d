package watchdog

import (
	"slices"
	"strings"
	"time"
)

// DiskSet names the shared disks on which a node watches its slot: their ids, joined
// by commas. A disk that the node has not read in this boot has an empty id.
type DiskSet string

// IDs returns one id for each disk.
func (s DiskSet) IDs() []string {
	if s == "" {
		return nil
	}
	return strings.Split(string(s), ",")
}

// Delivered reports whether a message that is on the disks with these ids ends the lease
// of the set's node. A disk that the node has never read gives it no lease, so it needs no message.
func (s DiskSet) Delivered(written []string) bool {
	ids := s.IDs()
	spared := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" || slices.Contains(written, id) })
	return len(ids) > 0 && len(spared) < readQuorum(len(ids))
}

// readQuorum is how many disks a node must read for one of them to be in any majority
// that holds a message: one of one or two disks, and two of three.
func readQuorum(disks int) int { return max(1, (disks+1)/2) }

// DiskLease is how long a node may feed its watchdog after it began a read that found no message. A controller
// that watches disks has no longer a lease from the cluster either, counted from the heartbeat that was acknowledged.
func DiskLease(timeout time.Duration) time.Duration { return timeout / 4 }

// NextMark returns the time up to which a node that needs its disks must now mark one, or else the time that it has marked.
func NextMark(now, marked, timeout time.Duration) time.Duration {
	if marked-now < timeout/2 {
		return now + timeout
	}
	return marked
}

// Reading is what a node knows of one shared disk.
type Reading struct {
	// ID is empty until the disk has been read.
	ID string
	// Timeout is the watchdog timeout in its header.
	Timeout time.Duration
	// Began is when the latest read that succeeded began.
	Began time.Duration
	// Marked is the time up to which that read showed the disk marked by this run of the agent. Whoever
	// writes a message then reads the mark, and so knows whether the node has been living on the disk.
	Marked time.Duration
	// Reset is true once the node's slot has held a message that ends the node.
	Reset bool
}

// Disks is what a node knows of its shared disks. The zero value is none.
type Disks struct {
	Readings []Reading
	// Committed is the set that the ledger counts on for this boot.
	Committed DiskSet
}

// Promise returns the set that the node can promise to watch, which is empty until it has read enough of them.
func (d Disks) Promise() DiskSet {
	ids, known := make([]string, len(d.Readings)), 0
	for i, reading := range d.Readings {
		if ids[i] = reading.ID; reading.ID != "" {
			known++
		}
	}
	if known < readQuorum(len(ids)) {
		return ""
	}
	return DiskSet(strings.Join(ids, ","))
}

// lease counts only the disks that the others know of, since they write to no other.
func (d Disks) lease(timeout time.Duration) time.Duration {
	committed := d.Committed.IDs()
	var ends []time.Duration
	for i, reading := range d.Readings {
		if len(committed) == len(d.Readings) && reading.ID != "" && reading.ID == committed[i] {
			ends = append(ends, min(reading.Began+DiskLease(timeout), reading.Marked))
		}
	}
	needed := readQuorum(len(committed))
	if len(ends) < needed || d.ordersReset() {
		return 0
	}
	slices.Sort(ends)
	return ends[len(ends)-needed]
}

func (d Disks) ordersReset() bool {
	return slices.ContainsFunc(d.Readings, func(r Reading) bool { return r.Reset })
}

func (d Disks) timeout() (longest time.Duration) {
	for _, reading := range d.Readings {
		longest = max(longest, reading.Timeout)
	}
	return longest
}
