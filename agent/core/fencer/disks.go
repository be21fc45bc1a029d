package fencer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/cib/fencing"
)

// judgeDisks waits until the target can have had a lease neither from the disks nor from the cluster, and then for its
// watchdog. Both leases may have ended long before the message was written. docs/fencing.md has the whole argument.
func (p *Proof) judgeDisks(w World, seen liveness.Peer, running bool) (bool, error) {
	member := w.Ledger.Members[p.Target.Node]
	if err := cmp.Or(disarmed(p.Target.Node, member), disarmed(p.Target.Node, p.Logged)); err != nil {
		return false, err
	}
	unreached := func(m ledger.Member) bool { return m.MayHold() && !m.Disks.Delivered(p.Report.Disks.IDs) }
	if unreached(member) || unreached(p.Logged) {
		return false, fmt.Errorf("%s does not watch the disks of %s with an armed watchdog", p.Target.Node,
			fencing.IDs(p.Report.Devices)[0])
	}
	timeout := max(member.Watchdog, p.Logged.Watchdog, p.Report.Disks.Timeout, cib.DiskWatchdogTimeout(w.Peers.Timing.Tolerance))
	p.followLease(w, seen, member, timeout)
	lastLease := max(p.leaseEnd, p.diskLeaseEnd(w, seen, timeout))
	starved := p.leaseEnd != 0 && w.Now >= lastLease+resetWait(timeout+max(member.Grace, p.Logged.Grace))
	obeyed := p.Obeyed != 0 && w.Now >= p.Obeyed+resetWait(watchdog.ResetTimeout)
	switch {
	case !starved && !obeyed:
		return false, nil
	case running:
		return false, p.ranOn(w, seen)
	}
	return true, nil
}

// resetWait is how long after its last lease a node is sure to have reset. Linux feeds a
// watchdog once more when the agent dies, which may be just before it would have fired.
func resetWait(timeout time.Duration) time.Duration { return 2*timeout + margin }

// marksAreReadable reports whether each disk bears a mark of the run of the agent that was last heard, whose clock is thus known.
func (p *Proof) marksAreReadable(seen liveness.Peer) bool {
	isForeign := func(m fencing.Mark) bool { return m.Boot != p.Target.Boot || m.Incarnation != seen.Last.Incarnation }
	marks := p.Report.Disks.Marks
	// The silence of a deaf peer is longer than the age of its last heartbeat.
	return len(marks) > 0 && !slices.ContainsFunc(marks, isForeign) && seen.Last.Boot == p.Target.Boot && !seen.Deaf
}

// diskLeaseEnd returns the latest that the target's lease from the disks can end:
// with a read just before the message, or at its marks.
func (p *Proof) diskLeaseEnd(w World, seen liveness.Peer, timeout time.Duration) time.Duration {
	end := p.Reported + watchdog.DiskLease(timeout)
	if !p.marksAreReadable(seen) {
		return end
	}
	marked := seen.Last.Clock
	for _, mark := range p.Report.Disks.Marks {
		marked = max(marked, mark.Until)
	}
	// A mark that was written after the heartbeat does not say how long after: a pause stops a virtual machine's clock.
	if marked-seen.Last.Clock > timeout {
		return end
	}
	// The heartbeat left before it arrived, so this errs on the late side.
	heard := w.Now - seen.Silence
	return min(end, heard+marked-seen.Last.Clock)
}

// followLease brings leaseEnd forward as far as is known by now.
func (p *Proof) followLease(w World, seen liveness.Peer, member ledger.Member, timeout time.Duration) {
	tolerance := w.Peers.Timing.Tolerance
	shuns := func(voter liveness.Peer) bool {
		return voter.Name != p.Target.Node && voter.Last.SavedAttempt >= p.Attempt
	}
	hasLost := func(voter liveness.Peer) bool {
		return shuns(voter) && voter.HasLost(p.Target.Node) && voter.Last.Tolerance >= tolerance
	}
	blocked := func(by func(liveness.Peer) bool) bool {
		return !w.Peers.Majority(func(voter liveness.Peer) bool { return !by(voter) })
	}
	endsBy := func(end time.Duration) {
		if end = max(end, 1); p.leaseEnd == 0 || end < p.leaseEnd {
			p.leaseEnd = end
		}
	}
	// unansweredFor is for a target that no majority has acknowledged for so long, which is at least the tolerance.
	unansweredFor := func(silence time.Duration) {
		endsBy(w.Now)
		if p.marksAreReadable(seen) {
			endsBy(w.Now - silence + watchdog.DiskLease(timeout))
		}
	}
	switch {
	case member.Remote:
		endsBy(w.Now + watchdog.RemoteLease(timeout, true))
	case seen.Last.Boot > p.Target.Boot:
		endsBy(w.Now + timeout) // only the latest boot is answered
	case p.Attempt == 0 && seen.Silence < max(tolerance, seen.Last.Tolerance):
		p.leaseEnd = 0 // with no intent committed, this node answers each heartbeat that it hears
	case p.Attempt == 0:
		unansweredFor(seen.Silence)
	case blocked(hasLost):
		unansweredFor(tolerance)
	case blocked(shuns):
		endsBy(w.Now + timeout)
	}
}
