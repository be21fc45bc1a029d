// Package pair lets a cluster of two go on after the loss of one node, when Raft has no majority. [Machine] decides, without
// I/O, when this node fences its peer and goes on as the only voter. Package consensus carries that out. Each node is a
// "half". A "shot" is one half's fencing of the other, and the half with the "first shot" fences without delay.
//
// Safety rests on one fact: while both nodes vote, every committed entry is in both logs. A node is armed if it
// was admitted during this boot, and no later entry in its log has ended that. An armed node therefore has every
// acknowledged change. Its peer takes its vote away only once its departure is in both logs, it has yielded, its
// store is lost, or it has been fenced. In each of those cases it is no longer armed.
package pair

import (
	"fmt"
	"slices"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
)

// Step is what the node must do now.
type Step struct {
	Arm, Release, ForgetShot bool
	// Alone, if set, has the node go on as the only voter.
	Alone *Alone
	// Problem says what the node is waiting for, if an admin should know.
	Problem string
}

// Alone is a decision to go on without the peer.
type Alone struct {
	// Fence is false if the peer is known to be harmless, or fencing is off.
	Fence  bool
	Reason string
}

// Machine is the pair's state machine, for one run of an agent.
type Machine struct {
	failures  int
	failure   error
	notBefore time.Duration
}

// Failed records that the peer could not be fenced. The pause before the next try doubles each time.
func (m *Machine) Failed(now time.Duration, err error) {
	m.failures++
	m.failure, m.notBefore = err, now+fencer.Pause(m.failures)
}

// MustHold reports whether an agent that has just started must not lead yet. That is so if it is the only
// voter, since an admin may have run "cluster force" on the other node while this one was off.
func MustHold(s Situation) bool { return s.Votes && !s.PeerVotes && !s.Ready() }

// Ready reports whether the node is armed, and so may go on alone without loss.
func (s Situation) Ready() bool {
	return s.Votes && s.Armed == s.Boot && s.mayHoldIn(s.Logged.Members[s.Self])
}

// mayHoldIn reports whether the ledger's entry for this node is for its present boot, and allows it to hold resources.
func (s Situation) mayHoldIn(member ledger.Member) bool {
	return member.Boot == s.Boot && member.MayHold()
}

// startedWithoutPeer reports whether the node cannot go on alone, and has not heard its peer for the tolerance.
func (s Situation) startedWithoutPeer() bool {
	needsPeer := !s.Ready() && (s.PeerVotes || !s.Votes)
	peerIsAway := s.Other.Verdict != liveness.Heard && s.Other.Silence >= s.Timing.Tolerance
	return !s.Led && needsPeer && peerIsAway
}

// Advance returns what is due.
func (m *Machine) Advance(s Situation) (step Step) {
	step.Arm = s.Votes && s.InStep && s.Armed != s.Boot && s.mayHoldIn(s.Applied.Members[s.Self])
	switch {
	case s.Kin == Foreign:
		// The store tells the admin what to do. Fencing the peer could take down the side that runs the services.
	case s.Held:
		step = s.afterBoot()
	case s.waitsInStoppedCluster():
		step.Problem = fmt.Sprintf("the cluster is stopped, so %s waits for %s; "+
			"if that is off and stays so, run: systole fence confirm %[2]s", s.Self, s.Peer)
	case s.Votes && s.PeerVotes && s.Ready():
		step.Alone = s.asSurvivor()
		if step.Alone == nil && s.Unreached != nil && !s.InTouch {
			step.Problem = s.cannotFence(s.Unreached)
		}
	case s.startedWithoutPeer():
		step.Problem = fmt.Sprintf("%s has started without %s, which may hold newer changes and be running services, "+
			"so it stays idle; "+
			"start %[2]s, or if that is lost, run: systole cluster force", s.Self, s.Peer)
	}
	if step.Alone == nil {
		*m, step.ForgetShot = Machine{}, s.Shooting
		return step
	}
	if m.failure != nil {
		step.Problem = s.cannotFence(m.failure)
	}
	if s.Now < m.notBefore {
		step.Alone = nil
	}
	return step
}

func (s Situation) cannotFence(cause error) string {
	return fmt.Sprintf("%s cannot go on without %s, since fencing it failed: %v; if %[2]s is off, run: systole fence confirm %[2]s",
		s.Self, s.Peer, cause)
}

// waitsInStoppedCluster reports whether the peer has gone silent while the cluster is stopped, and fencing with it. The node
// must then wait: if only the network has lost power, both nodes would go on alone, and their stores would diverge.
func (s Situation) waitsInStoppedCluster() bool {
	if s.Options.Stop != cib.PhaseStopped || !s.Votes || !s.PeerVotes {
		return false
	}
	return s.Ready() && !s.InTouch && !s.Other.Reachable() && s.Applied.Members[s.Peer].MayHold()
}

// afterBoot decides for a node that is the only voter, and has yet to see its peer in this boot.
func (s Situation) afterBoot() (step Step) {
	switch wait := max(s.Timing.Deadtime, s.Timing.Tolerance); {
	case s.Kin != Unseen || s.PeerVotes || !s.Options.Fencing || !s.Options.StartupFencing:
		step.Release = true
	case s.Other.Silence >= wait:
		step.Alone = &Alone{true, "not seen since " + s.Self + " started"}
	default:
		step.Problem = fmt.Sprintf("%s waits up to %s for %s, and then fences it and goes on", s.Self, wait, s.Peer)
	}
	return step
}

// asSurvivor decides for an armed node whose peer has a vote.
func (s Situation) asSurvivor() *Alone {
	applied, logged := s.Applied.Members[s.Peer], s.Logged.Members[s.Peer]
	// A peer that both logs show as holding nothing cannot be armed either.
	harmless := !applied.MayHold() && applied.Standing != "" && !logged.MayHold() && applied.Boot == logged.Boot
	silence := s.Other.Silence.Round(10 * time.Millisecond)
	switch {
	case s.Shooting && !CallsOff(s.Other, logged):
		return &Alone{s.Options.Fencing, "it was being fenced when the agent of " + s.Self + " ended"}
	case s.InTouch:
		return nil
	case s.fencedByOrder():
		return &Alone{false, "it has just been fenced"}
	case s.fencingByOrder():
		return nil
	case s.Kin == Yielded || s.Kin == Replaced:
		return s.withoutPeersStore(harmless)
	case s.Other.Reachable():
		return nil
	case harmless && s.Other.Silence >= s.Timing.Suspicion():
		return &Alone{false, "it is silent, and holds nothing"}
	case s.Other.Off:
		return &Alone{s.Options.Fencing, fmt.Sprintf("silent for %s, and its power device says that it is off", silence)}
	case s.mayFire():
		return &Alone{s.Options.Fencing, fmt.Sprintf("silent for %s", silence)}
	}
	return nil
}

// withoutPeersStore decides for a peer that is running, but whose store can no longer vote. The peer's statement
// that it is not armed applies only to the boot that made it, and another boot may still hold resources.
func (s Situation) withoutPeersStore(harmless bool) *Alone {
	logged := s.Logged.Members[s.Peer]
	// Each admission is in both logs before it counts, so a peer that this log lacks has had no earlier boot.
	hadAnotherBoot := logged.Standing != "" && logged.Boot != s.PeerBoot
	switch {
	case !harmless && hadAnotherBoot:
		return &Alone{s.Options.Fencing, "it has lost its store, and its last boot is not known to have ended"}
	case s.Kin == Yielded:
		return &Alone{false, "its disk is unusable"}
	}
	return &Alone{false, "its store is lost"}
}

// fencedByOrder reports whether Result is a successful fencing of the peer,
// which could then not be committed for lack of a majority.
func (s Situation) fencedByOrder() bool {
	return s.Result != nil && s.Result.Error == "" && slices.ContainsFunc(s.Applied.Attempts, func(a ledger.Attempt) bool {
		return a.ID == s.Result.ID && s.isOpenAgainstPeer(a) && a.Boot == s.Logged.Members[s.Peer].Boot
	})
}

// fencingByOrder reports whether this node is running a committed attempt against the peer.
func (s Situation) fencingByOrder() bool {
	return slices.ContainsFunc(s.Applied.Attempts, func(a ledger.Attempt) bool {
		ended := s.Result != nil && s.Result.ID == a.ID || s.Now >= a.NotAfter
		return s.isOpenAgainstPeer(a) && !ended && a.Runner == s.Self && a.Incarnation == s.Incarnation
	})
}

// isOpenAgainstPeer reports whether an attempt may still cut the peer off.
func (s Situation) isOpenAgainstPeer(a ledger.Attempt) bool {
	return a.Open() && a.Target == s.Peer && a.Action != cib.TaskOn
}
