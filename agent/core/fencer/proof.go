package fencer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/executor/fence"
	"systole/internal/api"
)

// LateShot is how long a device is given to cut the power after it has taken the command.
const LateShot = 8 * time.Second

// ErrRanOn is wrapped in the error of a way whose target is still running.
var ErrRanOn = errors.New("is still running")

// Proof judges a way's report that it has fenced a controller or a remote node.
type Proof struct {
	Target ledger.Boot
	// Attempt is the committed attempt, or 0 for half of a pair, which can commit none.
	Attempt uint64
	Report  fence.Report
	// Reported is when the way ended.
	Reported time.Duration

	// leaseEnd is the latest that the target's lease from the cluster can end, or 0 while that is unknown.
	leaseEnd time.Duration
}

// Judge reports whether the target is fenced. It returns neither that nor an error while it is too early to tell.
// seen is what is known of the target's life: for a controller, its heartbeats.
func (p *Proof) Judge(w World, seen liveness.Peer) (fenced bool, err error) {
	rebooted := seen.Last.Boot > p.Target.Boot
	running := seen.Running() && !rebooted
	switch {
	case len(p.Report.Disks.IDs) > 0:
		return p.judgeDisks(w, seen, running)
	case p.Report.LeavesRunning, rebooted:
		return true, nil
	case running && w.Now >= p.Reported+LateShot:
		return false, p.ranOn()
	case running:
		return false, nil
	}
	// A node that outlived the report may only have stalled since, so it gets the whole tolerance.
	silentSinceReport := w.Now-seen.Silence <= p.Reported+w.Peers.Timing.Interval()
	return silentSinceReport || seen.Silence >= w.Peers.Timing.Tolerance, nil
}

func (p *Proof) ranOn() error {
	return fmt.Errorf("%s reported success, but %s %w", strings.Join(fence.IDs(p.Report.Devices), " and "), p.Target.Node,
		ErrRanOn)
}

// Findings returns what is to be recorded of a way whose target ran on.
func (p *Proof) Findings(w World) (findings []api.DeviceFinding) {
	for _, device := range p.Report.Devices {
		findings = append(findings, w.Policy.Finding(device.ID, p.Target.Node, api.DidNothing, w.Wall))
	}
	return findings
}

// judgeDisks waits until the target can have had a lease neither from the disks nor from the cluster, and then for its watchdog.
func (p *Proof) judgeDisks(w World, seen liveness.Peer, running bool) (bool, error) {
	member := w.Ledger.Members[p.Target.Node]
	if member.MayHold() && !member.Disks.Delivered(p.Report.Disks.IDs) {
		return false, fmt.Errorf("%s does not watch the disks of %s with an armed watchdog", p.Target.Node,
			fence.IDs(p.Report.Devices)[0])
	}
	timeout := max(member.Watchdog, p.Report.Disks.Timeout, cib.WatchdogTimeout(w.Peers.Timing.Tolerance))
	p.followLease(w, seen, member, timeout)
	switch {
	case p.leaseEnd == 0 || w.Now < max(p.leaseEnd, p.Reported+watchdog.DiskLease(timeout))+resetWait(timeout, member):
		return false, nil
	case running:
		return false, p.ranOn()
	}
	return true, nil
}

// resetWait is how long after its last lease a node is sure to have reset. Linux feeds a
// watchdog once more when the agent dies, which may be just before it would have fired.
func resetWait(timeout time.Duration, member ledger.Member) time.Duration {
	return 2*(timeout+member.Grace) + margin
}

func (p *Proof) followLease(w World, seen liveness.Peer, member ledger.Member, timeout time.Duration) {
	shuns := func(voter liveness.Peer) bool { return voter.Name != p.Target.Node && voter.Last.Applied >= p.Attempt }
	hasLost := func(voter liveness.Peer) bool { return shuns(voter) && voter.HasLost(p.Target.Node) }
	blocked := func(by func(liveness.Peer) bool) bool {
		return !w.Peers.Majority(func(voter liveness.Peer) bool { return !by(voter) })
	}
	endsBy := func(end time.Duration) {
		if p.leaseEnd == 0 || end < p.leaseEnd {
			p.leaseEnd = end
		}
	}
	switch {
	case member.Remote:
		endsBy(w.Now + watchdog.RemoteLease(timeout, true))
	case seen.Last.Boot > p.Target.Boot:
		endsBy(w.Now + timeout) // only the latest boot is answered
	case p.Attempt == 0 && seen.Silence < max(w.Peers.Timing.Tolerance, seen.Last.Tolerance):
		p.leaseEnd = 0 // with no intent committed, this node answers each heartbeat that it hears
	case p.Attempt == 0, blocked(hasLost):
		endsBy(w.Now)
	case blocked(shuns):
		endsBy(w.Now + timeout)
	}
}
