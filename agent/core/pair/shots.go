package pair

import (
	"slices"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib/fencing"
	"systole/internal/api"
)

// untestedDelay is how long the peer is given to fence this node, until a drill has shown how long its devices take.
const untestedDelay = 10 * time.Second

// Devices is what half of a pair knows of the fence devices while its peer is silent.
type Devices struct {
	// Slowest is the longest that a device has taken to answer here.
	Slowest time.Duration
	// PeersDelay is the longest delay that is configured before the peer's devices fence this
	// node. PeersTime is how long they then take to cut it off, if Measured.
	PeersDelay, PeersTime time.Duration
	Measured              bool
	// Mute is true if a device gave no status of the peer while all was well. It may still be able to fence.
	Mute bool
}

// DevicesOf returns what the configuration and the findings say of the devices, and of the peer's first way to fence this node.
func DevicesOf(w fencer.World, peer string) Devices {
	target, findings := w.Target(w.Self), w.Findings()
	devices := Devices{
		PeersDelay: fencing.LongestDelay(w.Policy.Topology, target, peer, w.Policy.Action),
		Mute:       slices.ContainsFunc(findings, func(f api.DeviceFinding) bool { return f.Kind == api.NoAnswer && f.Node == peer }),
	}
	ways := fencing.Candidates(w.Policy.Topology, target, peer)
	if len(ways) == 0 {
		return devices
	}
	for _, device := range ways[0] {
		// A node that finds a fencing message on the disk writes none itself, so a disk adds no time.
		if fencing.IsDisk(device.Agent) {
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

// patience is how long the peer may be silent, given its entry in the ledger.
func (s *Surroundings) patience(peer ledger.Member) time.Duration {
	return max(s.Timing.Tolerance, s.Other.Last.Tolerance, peer.Grace)
}

// PeerIsOverdue reports whether the peer has been silent for longer than it may be, given its entry in the ledger.
func (s *Surroundings) PeerIsOverdue(peer ledger.Member) bool {
	return !s.Other.Reachable() && s.Other.Silence >= s.patience(peer)
}

// CallsOff reports whether the fencing of a silent peer is to be cancelled, because the peer is heard again. Hearing a later
// boot does not cancel it while the earlier one may hold resources, since the fencing itself may have caused that reboot.
func CallsOff(other liveness.Peer, member ledger.Member) bool {
	return other.Verdict == liveness.Heard && (other.Last.Boot == member.Boot || !member.MayHold())
}

// turn returns how many delays the node waits before it fences its peer. It is 0
// if this node holds the first shot, or if the peer cannot fence it.
//
// A node holds the first shot from when it applies the entry that gives it that right, until it appends a later such entry.
// The peer has appended the first entry before this node applies it, and applies the second only after this node has
// appended it. So the two never both hold the first shot. While it is being handed over, their turns differ too.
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

// mayFire reports whether the peer has been silent for long enough to be
// fenced, including any delay that lets the peer fence first.
//
// The peer's devices may have been out of reach for as long as this node's own, as when
// both are behind a switch that reboots. So the delay runs from when this node's devices
// answer, and allows for the pause that the peer makes between its tries.
func (s Situation) mayFire() bool {
	patience, turn := s.patience(s.Logged.Members[s.Peer]), s.turn()
	if turn == 0 || !s.Options.Fencing {
		return s.Other.Silence >= patience+time.Duration(turn)*s.Timing.Tolerance
	}
	outage := max(0, s.Answered-patience)
	return s.Answered > 0 && s.Other.Silence >= patience+outage+min(outage, fencer.MaxPause)+time.Duration(turn)*s.delay()
}

// delay is how long the peer is given to fence this node first.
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
