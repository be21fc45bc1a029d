package fencer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib/fencing"
	"systole/internal/api"
)

// LateShot is how long a device may take to cut the power after it has accepted the command.
const LateShot = 8 * time.Second

// ErrRanOn is wrapped in the error of a fencing whose devices reported success, although the target is still running.
var ErrRanOn = errors.New("is still running")

// Proof checks the devices' report that they have fenced a controller or a remote node.
type Proof struct {
	Target ledger.Boot
	// Attempt is the committed attempt, or 0 for half of a pair, which can commit none.
	Attempt uint64
	Report  fencing.Report
	// Reported is when the devices reported success.
	Reported time.Duration
	// Logged is the target after every entry in the log of half of a pair. The target
	// may have applied a grace period, another promise or its departure, although this node has not.
	Logged ledger.Member
	// Obeyed is when the target was seen to have obeyed its message on a shared disk, or 0.
	Obeyed time.Duration

	// leaseEnd is the latest that the target's lease from the cluster can end, or 0 while that is unknown.
	leaseEnd time.Duration
	// judged is when it was last judged, and wokeAt when this node last woke from a pause, or 0.
	judged, wokeAt time.Duration
}

// Judge reports whether the target is fenced. While it is too early to tell, it returns false and no
// error. seen has the target's signs of life, which for a controller are its heartbeats.
func (p *Proof) Judge(w World, seen liveness.Peer) (fenced bool, err error) {
	p.notePause(w)
	rebooted := seen.Last.Boot > p.Target.Boot
	running := seen.Running() && !rebooted
	switch {
	case len(p.Report.Disks.IDs) > 0:
		return p.judgeDisks(w, seen, running)
	case p.Report.LeavesRunning, rebooted:
		return true, nil
	case running && w.Now >= p.Reported+LateShot:
		return false, p.ranOn(w, seen)
	case running:
		return false, nil
	}
	// A node that was heard after the report may only have stalled since, so it must be silent for the whole tolerance.
	silentSinceReport := w.Now-seen.Silence <= p.Reported+w.Peers.Timing.Interval()
	return silentSinceReport || seen.Silence >= w.Peers.Timing.Tolerance, nil
}

func (p *Proof) notePause(w World) {
	if timing := w.Peers.Timing; w.Now-max(p.judged, p.Reported) > timing.Suspicion()+timing.Interval() {
		p.wokeAt = w.Now
	}
	p.judged = w.Now
}

// ranOn accuses the devices, unless this node has just woken: it then still takes
// those for running that it heard before its pause, and must first listen again.
func (p *Proof) ranOn(w World, seen liveness.Peer) error {
	if p.wokeAt != 0 && w.Now < p.wokeAt+2*w.Peers.Timing.Suspicion() {
		return nil
	}
	if !hearsItself(seen) {
		return fmt.Errorf("other controllers still hear a machine named %s", p.Target.Node)
	}
	return fmt.Errorf("%s reported success, but %s %w", strings.Join(fencing.IDs(p.Report.Devices), " and "), p.Target.Node,
		ErrRanOn)
}

// hearsItself reports whether this node's own evidence says that a running peer runs.
// What the others hear may be a copy of its machine, which is nothing against a device.
func hearsItself(running liveness.Peer) bool { return running.Verdict != liveness.Relayed }

// Findings returns what is to be recorded about devices whose target kept running.
func (p *Proof) Findings(w World) (findings []api.DeviceFinding) {
	for _, device := range p.Report.Devices {
		findings = append(findings, w.Policy.Finding(device.ID, p.Target.Node, api.DidNothing, w.Wall))
	}
	return findings
}
