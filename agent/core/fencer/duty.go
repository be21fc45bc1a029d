package fencer

import (
	"slices"

	"systole/agent/core/ledger"
	"systole/cib"
)

// Duty picks out the committed attempts that one run of an agent must carry
// out, each once.
type Duty struct {
	Incarnation uint64
	taken       uint64
}

// Take returns the attempts to begin now. The caller must end each agent by the
// attempt's NotAfter, and propose the result.
func (d *Duty) Take(w World) (mine []ledger.Attempt) {
	for i, a := range w.Ledger.Attempts {
		if a.ID <= d.taken || !a.Open() || a.Runner != w.Self || a.Incarnation != d.Incarnation {
			continue
		}
		// If two nodes are to fence each other, the attempt that was committed first goes first.
		crosses := func(earlier ledger.Attempt) bool { return crossfire(&a, &earlier) && w.isActive(&earlier) }
		if slices.ContainsFunc(w.Ledger.Attempts[:i], crosses) {
			break
		}
		d.taken = a.ID
		mine = append(mine, a)
	}
	return mine
}

// crossfire reports whether each of two attempts is against the node that runs the other.
func crossfire(a, b *ledger.Attempt) bool {
	return a.Action != cib.TaskOn && b.Action != cib.TaskOn && a.Runner == b.Target && b.Runner == a.Target
}
