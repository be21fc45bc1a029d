package watchdog

import (
	"cmp"
	"time"
)

// Promise is what the others may count on: the timeout of a node's armed watchdog, and the disks that may keep it fed.
type Promise struct {
	Watchdog time.Duration
	Disks    DiskSet
}

// Terms is what the cluster asks of a node, and grants it.
type Terms struct {
	// Alone is true if the node's watchdog is to count as fencing by itself, and Shared if the node is to watch shared disks.
	Alone, Shared bool
	// Admitted is true if this boot is, and Paired if the node is one of exactly two controllers.
	Admitted, Paired bool
	// Behind, Remote, Tolerance, Lease and Grace are as in [Situation].
	Behind, Remote          bool
	Tolerance, Lease, Grace time.Duration
	// Committed is the promise that the ledger has of this boot.
	Committed Promise
}

// Binding reports whether the node is asked to fence itself, or is still counted on to.
func (t Terms) Binding() bool { return t.Alone || t.Shared || t.Committed.Watchdog > 0 }

// Tend is Advance for a node with these terms and these readings of its disks. It returns what the node can promise.
func (k *Keeper) Tend(now time.Duration, terms Terms, readings []Reading) (promise Promise) {
	disks := Disks{Readings: readings, Committed: terms.Committed.Disks}
	if terms.Shared {
		// A disk that fails changes no promise: the node then has its lease from the cluster alone.
		promise.Disks = cmp.Or(disks.Promise(), terms.Committed.Disks)
	}
	// A node learns of a commit late. Until then it may live on its disks, if it has never promised to do without.
	if terms.Committed.Watchdog == 0 && !k.promisedAlone && !k.mayBeCountedOn(terms.Behind) {
		disks.Committed = promise.Disks
	}
	// Without a disk, each half of a split pair would reset itself.
	alone := terms.Alone && !terms.Paired
	promise.Watchdog = k.Advance(Situation{
		Now: now, Lease: terms.Lease, Tolerance: terms.Tolerance, Grace: terms.Grace, Disks: disks, Remote: terms.Remote,
		Behind: terms.Behind,
		Wanted: terms.Admitted && (alone || promise.Disks != ""), Committed: terms.Committed.Watchdog,
	})
	if promise.Watchdog == 0 {
		return Promise{}
	}
	k.promisedAlone = k.promisedAlone || promise.Disks == ""
	return promise
}
