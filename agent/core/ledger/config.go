package ledger

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/internal/api"
)

// Limits on the kept revisions. The current one is kept whatever its size.
const (
	MaxRevisions     = 100
	MaxRevisionBytes = 8 << 20
)

// Commit adds a revision of the configuration, if Base is still the current one.
type Commit struct {
	Base     uint64
	Revision api.Revision
	Stacks   []api.Stack
}

// Committed returns the number of the kept revision that a token made, or 0.
func (s *State) Committed(token string) uint64 {
	for _, revision := range s.Revisions {
		if token != "" && revision.Token == token {
			return revision.Number
		}
	}
	return 0
}

func (s *State) commit(c Commit) error {
	if s.Committed(c.Revision.Token) != 0 {
		return nil
	}
	if current := s.Config().Number; current != c.Base {
		return api.Errorf(api.CodeConflict, "the configuration is now at revision %d, not %d", current, c.Base)
	}
	c.Revision.Number = c.Base + 1
	s.Revisions = trimRevisions(slices.Concat(s.Revisions, []api.Revision{c.Revision}))
	for _, stack := range c.Stacks {
		s.Stacks = put(s.Stacks, stack, len(stack.Record) == 0, func(s api.Stack) string { return s.Name })
	}
	return nil
}

// keptRoutine is how many of the newest revisions stay in turn even if agents made them, so that
// a commit that is sent again is still recognised.
const keptRoutine = 10

// trimRevisions drops revisions until the rest are within the limits: first those that agents made,
// and then the oldest. The last two always stay, so that a change can be rolled back.
func trimRevisions(revisions []api.Revision) []api.Revision {
	size := 0
	for _, revision := range revisions {
		size += len(revision.Config)
	}
	for len(revisions) > MaxRevisions || size > MaxRevisionBytes && len(revisions) > 2 {
		drop := 0
		for i := range len(revisions) - keptRoutine {
			// The revision before an admin's is what a rollback of that change needs.
			if next := revisions[i+1]; revisions[i].Routine && (next.Routine || next.Number != revisions[i].Number+1) {
				drop = i
				break
			}
		}
		size -= len(revisions[drop].Config)
		revisions = slices.Delete(revisions, drop, drop+1)
	}
	return revisions
}

func (s *State) setTicket(t api.TicketRequest) {
	s.Tickets = put(s.Tickets, t.State, t.Delete, func(t cib.TicketState) string { return t.ID })
}

// put returns a copy of a sorted list, with an item added, replaced or removed.
func put[T any](sorted []T, item T, remove bool, key func(T) string) []T {
	at, found := slices.BinarySearchFunc(sorted, item, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	rest := sorted[at:]
	if found {
		rest = rest[1:]
	}
	if remove {
		return slices.Concat(sorted[:at], rest)
	}
	return slices.Concat(sorted[:at], []T{item}, rest)
}
