package fencer

import "systole/agent/core/ledger"

// Duty picks out the committed attempts that one run of an agent must carry
// out, each once.
type Duty struct {
	Incarnation uint64
	taken       uint64
}

// Take returns the attempts to begin now. The caller must end each agent by the
// attempt's NotAfter, and propose the result.
func (d *Duty) Take(w World) (mine []ledger.Attempt) {
	for _, a := range w.Ledger.Attempts {
		if a.ID > d.taken && a.Open() && a.Runner == w.Self && a.Incarnation == d.Incarnation {
			d.taken = a.ID
			mine = append(mine, a)
		}
	}
	return mine
}
