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
	first, size := len(s.Revisions), len(c.Revision.Config)
	for first > 0 && len(s.Revisions)-first+1 < MaxRevisions {
		// The revision before is always kept, so that a change can be rolled back.
		if size += len(s.Revisions[first-1].Config); size > MaxRevisionBytes && first < len(s.Revisions) {
			break
		}
		first--
	}
	s.Revisions = slices.Concat(s.Revisions[first:], []api.Revision{c.Revision})
	for _, stack := range c.Stacks {
		s.Stacks = put(s.Stacks, stack, len(stack.Record) == 0, func(s api.Stack) string { return s.Name })
	}
	return nil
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
