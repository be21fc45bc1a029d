package table

import "time"

// refreshName is an attribute without a value. Each write to it ends all
// dampening, in every table that it reaches.
const refreshName = "#attrd-refresh"

// NextDue returns when Tick next has work, if ever.
func (t *Table) NextDue() (next time.Time, pending bool) {
	for _, at := range t.due {
		if !pending || at.Before(next) {
			next, pending = at, true
		}
	}
	return next, pending
}

// Tick publishes the dampened values whose delay is over.
func (t *Table) Tick(now time.Time) {
	t.show(func(name string) bool { return !t.due[name].After(now) })
}

func (t *Table) show(ready func(name string) bool) {
	for name := range t.due {
		if !ready(name) {
			continue
		}
		delete(t.due, name)
		for owner, n := range t.nodes {
			if s := n.slots[name]; s != nil && s.Shown != s.Value {
				s.Shown = s.Value
				t.touched[owner] = struct{}{}
				t.unsaved[key{owner, name}] = struct{}{}
			}
		}
	}
}
