package pair

import (
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/scheduler"
)

// Scales say when the elected half must weigh the work of both, to keep the first shot with the more valuable.
type Scales struct {
	// weighed is the ledger that was last seen. due is true if work may have moved since the last weighing began.
	weighed   *ledger.State
	due, busy bool
	notBefore time.Duration
}

// Due reports whether a weighing is to begin now. It must then be ended with [Scales.Done].
func (s *Scales) Due(now time.Duration, state *ledger.State, hasEvents bool) bool {
	s.due, s.weighed = s.due || hasEvents || state != s.weighed, state
	if !s.due || s.busy || now < s.notBefore {
		return false
	}
	s.due, s.busy = false, true
	return true
}

// Done ends a weighing, and says when the next may begin. An error means that its command was not committed.
func (s *Scales) Done(next time.Duration, err error) {
	s.due, s.busy, s.notBefore = s.due || err != nil, false, next
}

// Weighing compares the work of both halves. It reads only what never changes, so it can run beside the core.
type Weighing struct {
	Self, Peer string
	Term       uint64
	Wall       time.Time
	Ledger     *ledger.State
	Config     *cib.Config
	Status     *cib.Status
}

// Run returns the command that hands the first shot over, if that is to be done.
func (w *Weighing) Run() (command ledger.Command, handsOver bool) {
	node := Deserving(scheduler.Inspect(w.Config, w.Status, w.Wall), w.Ledger, w.Self, w.Peer)
	return ledger.Command{Term: w.Term, FirstShot: &ledger.FirstShot{Node: node}}, node != w.Ledger.FirstShot.Node
}
