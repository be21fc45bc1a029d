package core

import (
	"systole/agent/core/consensus"
	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/watchdog"
	"systole/cib/fencing"
)

// WatchdogTerms returns what the cluster asks of a controller's watchdog.
func WatchdogTerms(w fencer.World, guarding fencing.Guarding, run liveness.Identity, store consensus.View) watchdog.Terms {
	elected := w.Peers.Peer(store.Leader)
	terms := watchdog.Terms{
		// A witness runs nothing, and need not see the disks.
		Alone: guarding.Watchdog, Shared: guarding.Shared && !w.Peers.Peer(w.Self).Witness,
		Paired: len(w.Peers.Peers) == 2, Tolerance: w.Peers.Timing.Tolerance, Lease: w.Peers.Lease,
		Behind: !store.InTerm || elected.Verdict != liveness.Heard || w.Ledger.Index < elected.Last.Applied,
	}
	member := w.Ledger.Members[w.Self]
	if member.Boot == run.Boot {
		terms.Admitted, terms.Committed = member.Standing == ledger.Admitted, member.Promise()
	}
	if member.Boot == run.Boot && member.GraceFor == run.Incarnation {
		terms.Grace = member.Grace
	}
	return terms
}
