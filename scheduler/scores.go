package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// candidate is a node with the score that a resource gives it.
type candidate struct {
	node  int32
	score cib.Score
}

// scores lists the nodes that a resource may be considered for, by index. A node
// that is missing counts as banned, so that a resource confined to a few nodes
// costs nothing on the others.
type scores []candidate

func (s scores) search(n *node) (int, bool) {
	if len(s) == 0 {
		return 0, false
	}
	// Most lists are a run of consecutive nodes.
	if i := int(n.index - s[0].node); 0 <= i && i < len(s) && s[i].node == n.index {
		return i, true
	}
	return slices.BinarySearchFunc(s, n.index, func(c candidate, index int32) int { return cmp.Compare(c.node, index) })
}

func (s scores) has(n *node) bool {
	_, found := s.search(n)
	return found
}

func (s scores) of(n *node) cib.Score {
	if i, found := s.search(n); found {
		return s[i].score
	}
	return -cib.Infinity
}

// add changes the score of a node that is listed.
func (s scores) add(n *node, score cib.Score) {
	if i, found := s.search(n); found {
		s[i].score = s[i].score.Add(score)
	}
}

// admit lists a node if it is missing.
func (s *scores) admit(n *node) {
	if i, found := s.search(n); !found {
		*s = slices.Insert(*s, i, candidate{node: n.index})
	}
}

// viable reports whether any node could be chosen.
func (c *cluster) viable(s scores) bool {
	return slices.ContainsFunc(s, func(e candidate) bool { return e.score >= 0 && c.nodes[e.node].usable() })
}

// CauseKind says what sort of thing gave a score.
type CauseKind string

// The kinds of cause. Each comment says what [Cause.Detail] holds.
const (
	CauseLocation   CauseKind = "location"   // the constraint's id
	CauseColocation CauseKind = "colocation" // the id of the resource that this one follows
	CauseDependent  CauseKind = "dependent"  // the id of a resource that follows this one
	CauseStickiness CauseKind = "stickiness"
	CauseFailure    CauseKind = "failure" // a phrase
	CauseTicket     CauseKind = "ticket"  // the ticket's id
	CauseHealth     CauseKind = "health"
	CauseCapacity   CauseKind = "capacity"
	CausePromotion  CauseKind = "promotion"
	CauseOption     CauseKind = "option" // NAME=VALUE, or a phrase
	CauseNode       CauseKind = "node"   // the node's state
)

// Cause is the origin of a score.
type Cause struct {
	Kind   CauseKind `json:"kind"`
	Detail string    `json:"detail,omitempty"`
}

// credit is one term of a node's score.
type credit struct {
	node  *node
	score cib.Score
	cause Cause
}

// adjust adds to the score that one resource gives a node, or every node if n is nil.
func (c *cluster) adjust(r *resource, n *node, score cib.Score, cause Cause) {
	switch {
	case r.undrawn():
		r.apart = append(r.apart, credit{n, score, cause})
		return
	case n != nil:
		r.scores.add(n, score)
	default:
		for i := range r.scores {
			r.scores[i].score = r.scores[i].score.Add(score)
		}
	}
	c.credit(r, n, score, cause)
}

func (c *cluster) credit(r *resource, n *node, score cib.Score, cause Cause) {
	if c.explaining && score != 0 {
		r.credits = append(r.credits, credit{n, score, cause})
	}
}

// rescore gives a resource new scores for the same nodes.
func (c *cluster) rescore(r *resource, changed scores, cause Cause) {
	for i := 0; c.explaining && i < len(changed); i++ {
		was, is := r.scores[i].score, changed[i].score
		if is != was && (is == cib.Infinity || is == -cib.Infinity) {
			was = 0
		}
		c.credit(r, c.nodes[changed[i].node], is-was, cause)
	}
	copy(r.scores, changed)
}

// banAll rules a node out for r and all that is in it; every node, if n is nil.
func (c *cluster) banAll(r *resource, n *node, cause Cause) {
	c.adjust(r, n, -cib.Infinity, cause)
	if n == nil {
		r.because(cause.String())
	}
	for _, child := range r.scoredChildren() {
		c.banAll(child, n, cause)
	}
}
