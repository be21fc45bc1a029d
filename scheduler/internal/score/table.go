package score

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// Entry is the score of one node, which is given by its index.
type Entry struct {
	Node  int32
	Score cib.Score
}

// Table lists the nodes that a resource may be considered for, sorted by index.
// A node that is missing counts as banned, so that a resource that is confined to
// a few nodes costs nothing on the others.
type Table []Entry

// Find returns the place of a node in the table, or the place where it would go.
func (t Table) Find(node int32) (int, bool) {
	if len(t) == 0 {
		return 0, false
	}
	// Most tables are a run of consecutive nodes.
	if i := int(node - t[0].Node); 0 <= i && i < len(t) && t[i].Node == node {
		return i, true
	}
	return slices.BinarySearchFunc(t, node, func(e Entry, node int32) int { return cmp.Compare(e.Node, node) })
}

// Has reports whether a node is listed, whatever its score.
func (t Table) Has(n *state.Node) bool {
	_, found := t.Find(int32(n.Index()))
	return found
}

// Of returns the score of a node.
func (t Table) Of(n *state.Node) cib.Score { return t.At(int32(n.Index())) }

// At returns the score of the node with an index.
func (t Table) At(node int32) cib.Score {
	if i, found := t.Find(node); found {
		return t[i].Score
	}
	return -cib.Infinity
}

// With lists a node with a score, unless the node is listed already. Like append, it may write to t.
func (t Table) With(n *state.Node, score cib.Score) Table {
	if i, found := t.Find(int32(n.Index())); !found {
		return slices.Insert(t, i, Entry{int32(n.Index()), score})
	}
	return t
}
