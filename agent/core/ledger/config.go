package ledger

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/internal/api"
)

// Limits on the kept revisions: those that admins made, and those that resource agents made.
const (
	MaxRevisions     = 100
	MaxRevisionBytes = 8 << 20
	// Agents' revisions are kept mainly so that a commit that is sent again is recognised.
	MaxAgentRevisions     = 20
	MaxAgentRevisionBytes = 2 << 20
)

// MaxAgentKeys bounds the length of [State.AgentState].
const MaxAgentKeys = 20000

// Commit adds a revision of the configuration, if Base is still the current one.
type Commit struct {
	Base     uint64
	Revision api.Revision
	Stacks   []api.Stack
	// AgentWrites are the attributes that the commit changes, if a resource agent made it.
	AgentWrites []cib.AttributeKey
	// Stashed are the parameters whose values the commit moves to files on the
	// nodes. Those values are removed from earlier revisions too.
	Stashed []cib.ParameterKey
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
	if len(c.Stashed) > 0 {
		stashInHistory(s.Revisions, c.Stashed)
		s.Stashes++
	}
	s.noteAgentWrites(c.AgentWrites)
	for _, stack := range c.Stacks {
		s.Stacks = put(s.Stacks, stack, len(stack.Record) == 0, func(s api.Stack) string { return s.Name })
	}
	return nil
}

// trimRevisions drops the oldest revisions past the limits. Admins' revisions and agents' have limits of their own,
// so that neither pushes the other out. The last two of each stay whatever their size, so that a change can be rolled back.
// It changes the slice that it is given.
func trimRevisions(revisions []api.Revision) []api.Revision {
	admins := allowance{count: MaxRevisions, bytes: MaxRevisionBytes}
	agents := allowance{count: MaxAgentRevisions, bytes: MaxAgentRevisionBytes}
	oldest := len(revisions)
	for _, revision := range slices.Backward(revisions) {
		limits := &admins
		if revision.Routine {
			limits = &agents
		}
		if limits.admit(len(revision.Config)) {
			oldest--
			revisions[oldest] = revision
		}
	}
	return slices.Delete(revisions, 0, oldest)
}

// allowance is what is left of the limits on revisions, as they are counted from the newest.
type allowance struct{ count, bytes, seen int }

func (a *allowance) admit(size int) bool {
	a.seen++
	a.bytes -= size
	return a.seen <= 2 || a.seen <= a.count && a.bytes >= 0
}

// stashInHistory takes the values of parameters out of the kept revisions, which it may change.
func stashInHistory(revisions []api.Revision, stashed []cib.ParameterKey) {
	for i := range revisions {
		if root, err := cib.Parse(revisions[i].Config); err == nil && cib.Stash(root, stashed) {
			revisions[i].Config = root.CompactXML()
		}
	}
}

// noteAgentWrites adds to the agents' state. Past the limit, the keys that were written first are forgotten.
func (s *State) noteAgentWrites(keys []cib.AttributeKey) {
	for _, key := range keys {
		if !slices.Contains(s.AgentState, key) {
			s.AgentState = append(slices.Clip(s.AgentState[max(0, len(s.AgentState)+1-MaxAgentKeys):]), key)
		}
	}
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
