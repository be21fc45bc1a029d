package pair

import (
	"slices"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/executor/fence"
	"systole/internal/api"
)

// untestedDelay is the time that the peer's shot is given, until a drill has shown how long its devices take.
const untestedDelay = 10 * time.Second

// Devices is what half of a pair knows of the fence devices while its peer is silent.
type Devices struct {
	// Slowest is the longest that a device has taken to answer here.
	Slowest time.Duration
	// PeersDelay is the longest that the peer's devices wait on purpose before they fence this node.
	// PeersTime is how long they then take to end it, if Measured.
	PeersDelay, PeersTime time.Duration
	Measured              bool
	// Answered is the peer's silence when this node's devices were first reached, once that had
	// run out. It is 0 until then. Unreached says why the last try, or the last shot, failed.
	Answered  time.Duration
	Unreached error
}

// PeersDevices returns what the configuration and the drills say of the peer's first way to fence this node.
func PeersDevices(w fencer.World, peer string) Devices {
	target := w.Target(w.Self)
	devices := Devices{PeersDelay: fence.LongestDelay(w.Policy.Topology, target, peer, w.Policy.Action)}
	ways, findings := fence.Candidates(w.Policy.Topology, target, peer), w.Findings()
	if len(ways) == 0 {
		return devices
	}
	for _, device := range ways[0] {
		// A node that has a message sends none, so a disk has done its part as soon as it is written to.
		if fence.IsDisk(device.Agent) {
			continue
		}
		at := slices.IndexFunc(findings, func(f api.DeviceFinding) bool {
			return f.Kind == api.Drilled && f.Error == "" && f.Device == device.ID && f.Node == w.Self
		})
		if at < 0 {
			return devices
		}
		devices.PeersTime = max(devices.PeersTime, findings[at].Took)
	}
	devices.Measured = true
	return devices
}

// Patience is how long the peer may be silent.
func Patience(other liveness.Peer, timing liveness.Timing, member ledger.Member) time.Duration {
	return max(timing.Tolerance, other.Last.Tolerance, member.Grace)
}

// CallsOff reports whether a shot at a silent peer is to be called off. A later boot of
// a peer that may hold resources proves nothing against the shot, which may have caused it.
func CallsOff(other liveness.Peer, member ledger.Member) bool {
	return other.Verdict == liveness.Heard && (other.Last.Boot == member.Boot || !member.MayHold())
}

// turn returns how many delays the node waits before it fires, 0 if it holds the first shot or the peer has none.
//
// A node holds the first shot from when it applies the entry that gives it, until it appends any later one. The
// peer appends the first before that, and applies the second after, so the two never both hold it. Nor do they
// have the same turn while it is on its way from one to the other.
func (s Situation) turn() int {
	applied, logged := s.Applied.FirstShot, s.Logged.FirstShot
	switch {
	case s.Other.Last.Boot > s.Logged.Members[s.Peer].Boot:
		return 0 // the peer has booted again, and a boot that was never admitted fences nobody
	case applied.Node == s.Self && logged == applied && s.Logged.Members[s.Self].Standing == ledger.Admitted:
		return 0
	case applied.Node == s.Self:
		return 3
	case logged.Node == s.Self, logged.Node == "" && s.Self > s.Peer:
		return 2
	}
	return 1
}

// mayFire reports whether the peer's silence has run out, and with it any turn that the peer has before this node.
//
// The peer's devices may have been out of reach for as long as this node's own, as when both hang on a switch
// that reboots. So the delay runs from when these answer, and allows for the pause that the peer makes between its tries.
func (s Situation) mayFire() bool {
	patience, turn := Patience(s.Other, s.Timing, s.Logged.Members[s.Peer]), s.turn()
	if turn == 0 || !s.Options.Fencing {
		return s.Other.Silence >= patience+time.Duration(turn)*s.Timing.Tolerance
	}
	outage := max(0, s.Answered-patience)
	return s.Answered > 0 && s.Other.Silence >= patience+outage+min(outage, fencer.MaxPause)+time.Duration(turn)*s.delay()
}

// delay is how long the peer is given for its shot.
func (s Situation) delay() time.Duration {
	least := s.Options.PriorityFencingDelay
	switch {
	case least > 0:
	case s.Measured:
		least = max(s.Timing.Tolerance, 2*s.Slowest)
	default:
		least = max(s.Timing.Tolerance, 2*s.Slowest, untestedDelay)
	}
	return s.PeersDelay + max(least, 2*s.PeersTime)
}
