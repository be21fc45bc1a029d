package controller

import (
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

// actPatience is how soon after an act a plan must be made, to count as its consequence.
const actPatience = 2 * time.Second

// actInForce is the admin's act to which the present work goes back. It ends when that work
// is done, or when something else, such as a failure, gives the cluster work of its own.
type actInForce struct {
	// text is empty while there is none.
	text string
	at   time.Duration
	// sequence is that of the last order sent before the act.
	sequence uint64
	planned  bool
}

// noteActs puts the new acts into the timeline.
func (c *Controller) noteActs(before *ledger.State) {
	for _, act := range c.world.Ledger.Audit.After(before.Audit.Count) {
		// A new revision has an event of its own.
		if act.Revision == 0 && !act.Routine {
			c.note(api.Event{Kind: api.EventAdmin, Node: act.Node, At: act.At, Text: act.String()})
		}
		if act.Steers {
			c.timeline.act = actInForce{text: act.String(), at: c.world.Now, sequence: c.sequence}
		}
	}
}

// plannedWith is told of each new plan, and of whether the cluster then has work.
func (a *actInForce) plannedWith(now time.Duration, busy bool) {
	unrelated := !a.planned && now-a.at > actPatience
	a.planned = true
	if unrelated || !busy {
		*a = actInForce{}
	}
}

// behind returns the act that led to an order, or "".
func (a *actInForce) behind(f *flight, term uint64) string {
	if f.Stamp.Term != term || f.Stamp.Sequence <= a.sequence {
		return ""
	}
	return a.text
}
