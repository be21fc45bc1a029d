package score

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// Term is one part of a score.
type Term struct {
	// Node is the index of the node, or EveryNode.
	Node  int32
	Score cib.Score
	Cause state.Cause
}

// EveryNode stands for all nodes in a [Term].
const EveryNode = -1

// Sheet is one resource's [Table], with the terms that its scores are the sums of.
// A copy made by [Sheet.Copy] shares its memory until the copy is first changed.
type Sheet struct {
	table  Table
	shared bool
	// terms are kept only if keepsTerms is set, since planning has no use for them.
	terms      []Term
	keepsTerms bool
	stopReason string
}

// Copy returns a sheet that can be changed without changing s.
func (s *Sheet) Copy() Sheet {
	other := *s
	other.shared, other.terms = true, slices.Clip(s.terms)
	return other
}

// Table returns the scores, which the caller must not write to.
func (s *Sheet) Table() Table { return s.table }

// Of returns the score of a node.
func (s *Sheet) Of(n *state.Node) cib.Score { return s.table.Of(n) }

// Terms lists the parts of the scores, if those are being kept.
func (s *Sheet) Terms() []Term { return s.terms }

// StopReason words the first cause that ruled every node out at once, or is empty.
func (s *Sheet) StopReason() string { return s.stopReason }

// own gives the sheet a table that no other shares.
func (s *Sheet) own() Table {
	if s.shared {
		s.table, s.shared = slices.Clone(s.table), false
	}
	return s.table
}

func (s *Sheet) note(term Term) {
	if s.keepsTerms && term.Score != 0 {
		s.terms = append(s.terms, term)
	}
}

// Add changes the score of a node, if it is listed.
func (s *Sheet) Add(n *state.Node, score cib.Score, cause state.Cause) {
	s.apply(Term{int32(n.Index()), score, cause})
}

// BanEverywhere rules every node out.
func (s *Sheet) BanEverywhere(cause state.Cause) { s.apply(Term{EveryNode, -cib.Infinity, cause}) }

func (s *Sheet) apply(term Term) {
	s.note(term)
	if term.Node == EveryNode {
		s.stopReason = cmp.Or(s.stopReason, term.Cause.String())
		for i := range s.own() {
			s.table[i].Score = -cib.Infinity
		}
	} else if i, found := s.table.Find(term.Node); found && term.Score != 0 {
		s.own()[i].Score = s.table[i].Score.Add(term.Score)
	}
}

// Replace gives the sheet new scores for the same nodes, and notes each difference as a term.
func (s *Sheet) Replace(changed Table, cause state.Cause) {
	for i := 0; s.keepsTerms && i < len(changed); i++ {
		was, is := s.table[i].Score, changed[i].Score
		if is != was && (is == cib.Infinity || is == -cib.Infinity) {
			was = 0
		}
		s.note(Term{changed[i].Node, is - was, cause})
	}
	copy(s.own(), changed)
}

// admit adds a node to the sheet with a score of 0, unless it is there already.
func (s *Sheet) admit(n *state.Node) {
	if !s.table.Has(n) {
		s.table = s.own().With(n, 0)
	}
}

// drop takes nodes off the sheet.
func (s *Sheet) drop(unwanted func(Entry) bool) {
	if slices.ContainsFunc(s.table, unwanted) {
		s.table = slices.DeleteFunc(s.own(), unwanted)
	}
}
