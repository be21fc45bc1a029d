// Package fencer decides which node fences which, and when a fencing has taken effect.
//
// It is four state machines without I/O. [Fencer], on the elected node, turns demands into committed attempts.
// [Duty], on every controller, picks out the attempts that this node must run, and [Proof] checks what their
// devices report. [Inquiry] asks power devices about nodes, so that a dead one need not be waited for. A "way"
// is a list of devices that together fence a node, such as one fencing level.
package fencer

import (
	"fmt"
	"slices"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/api"
)

// World is what a controller knows at one moment.
type World struct {
	Self string
	// Now is the monotonic clock. Wall is used only for timestamps.
	Now    time.Duration
	Wall   time.Time
	Ledger *ledger.State
	Peers  liveness.View
	Policy *Policy
}

// Findings returns the findings that apply to the devices' present definitions, oldest first.
func (w World) Findings() []api.DeviceFinding {
	return slices.DeleteFunc(slices.Clone(w.Ledger.Findings), func(f api.DeviceFinding) bool { return !w.Policy.defines(f) })
}

// Target returns a node as a fencing target, with the devices that are no longer believed about it.
func (w World) Target(name string) fencing.Target {
	target := w.Policy.Target(name)
	for _, f := range w.Ledger.Findings {
		if f.Node == name && f.Discredits() && w.Policy.defines(f) {
			target.Discredited = append(target.Discredited, f.Device)
		}
	}
	return target
}

// Order returns what this node's devices are to do. A drill, which names its devices, may use those that are discredited.
func (w World) Order(target string, action cib.Task, only []string) fencing.Order {
	order := fencing.Order{
		Topology: w.Policy.Topology, Target: w.Target(target), Runner: w.Self, Action: action, Timeout: w.Policy.Timeout,
		Only: only,
	}
	if action == cib.TaskOn || len(only) > 0 {
		order.Target.Discredited = nil
	}
	if member := w.Ledger.Members[target]; member.MayHold() {
		order.Delivered = member.Disks.Delivered
	}
	return order
}

// Budget returns the longest that an order can take, with the proof of each way.
func (w World) Budget(order fencing.Order) time.Duration {
	total := fencing.Budget(order.Topology, order.Target, order.Action, order.Timeout)
	member := w.Ledger.Members[order.Target.Name]
	for _, way := range fencing.Candidates(order.Topology, order.Target, "") {
		if slices.ContainsFunc(way, func(d cib.FenceDevice) bool { return fencing.IsDisk(d.Agent) }) {
			// The disks' own timeout is not known until they are read.
			timeout := max(member.Watchdog, order.Timeout)
			total += timeout + resetWait(timeout+member.Grace)
		} else {
			total += LateShot + w.Peers.Timing.Tolerance
		}
	}
	return total
}

// Ways lists the devices of each way to fence a node, in the order in which they are tried.
func (w World) Ways(target string) (ways [][]string) {
	for _, way := range fencing.Candidates(w.Policy.Topology, w.Policy.Target(target), "") {
		ways = append(ways, fencing.IDs(way))
	}
	if resetsWhenShunned(w.Ledger.Members[target]) {
		ways = append(ways, []string{api.WatchdogDevice})
	}
	return ways
}

// resetsWhenShunned reports whether a node's watchdog fires once a majority ignores
// the node. It does not if the node also gets a lease from shared disks.
func resetsWhenShunned(member ledger.Member) bool { return member.Watchdog > 0 && member.Disks == "" }

// disarmed returns an error for a node that has left the cluster with services running. No watchdog ends those.
func disarmed(node string, member ledger.Member) error {
	if !member.HasLeftServices() {
		return nil
	}
	return fmt.Errorf("%s has left with services running, and has disarmed its watchdog; "+
		"start it again, or power it off and run: systole fence confirm %[1]s", node)
}

// canRun reports whether a controller is in a state to run devices.
func canRun(p liveness.Peer) bool { return p.Verdict == liveness.Heard && !p.Witness }

// bootIsOver reports whether a controller is heard in a boot that has been fenced, or has left. Such a boot runs no attempt.
func (w World) bootIsOver(p liveness.Peer) bool {
	member := w.Ledger.Members[p.Name]
	return member.Boot == p.Last.Boot && (member.Standing == ledger.Fenced || member.Standing == ledger.Departed)
}

// latestFencing returns the attempt that last fenced a node, or nil.
func latestFencing(l *ledger.State, node string) *ledger.Attempt {
	for i := range slices.Backward(l.Attempts) {
		if a := &l.Attempts[i]; a.Target == node && a.State == api.FenceDone && a.Action != cib.TaskOn {
			return a
		}
	}
	return nil
}
