package controller

import (
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

// actPatience is the time after an admin's command within which a new plan counts as its consequence.
const actPatience = 2 * time.Second

// actInForce is the admin's command that has caused the present work, so that events can name it. It is
// cleared when that work is done, or when something else, such as a failure, causes other work.
type actInForce struct {
	// text describes the command. It is empty if there is none.
	text string
	at   time.Duration
	// sequence is that of the last order sent before the act.
	sequence uint64
	planned  bool
}

// noteActs adds the new entries of the audit trail to the events.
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

// plannedWith is called for each new plan. It clears the command if the plan
// came too late to be its consequence, or if there is no work left.
func (a *actInForce) plannedWith(now time.Duration, busy bool) {
	unrelated := !a.planned && now-a.at > actPatience
	a.planned = true
	if unrelated || !busy {
		*a = actInForce{}
	}
}

// behind returns the text of the command that led to an order, or "".
func (a *actInForce) behind(f *flight, term uint64) string {
	if f.Stamp.Term != term || f.Stamp.Sequence <= a.sequence {
		return ""
	}
	return a.text
}
