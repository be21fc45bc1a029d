// Package fencer decides who fences whom, and when a fencing has held.
//
// It is three state machines without I/O. [Fencer], on the elected node, turns
// demands into committed attempts. [Duty], on every controller, picks out the
// attempts that this node must run. [Inquiry] asks power devices about nodes,
// so that a dead one need not be waited for.
package fencer

import (
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/executor/fence"
)

// World is what a controller knows at one moment.
type World struct {
	Self string
	// Now is the monotonic clock. Wall is only for the record.
	Now    time.Duration
	Wall   time.Time
	Ledger *ledger.State
	Peers  liveness.View
	Policy *Policy
}

func (w World) levels(target, runner string) [][]cib.FenceDevice {
	return fence.Candidates(w.Policy.Topology, w.Policy.Target(target), runner)
}
