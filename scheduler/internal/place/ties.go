package place

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// This file follows "Ties between nodes" in docs/scheduler-rules.md.

// tie is the choice among the nodes that share a resource's highest score.
type tie struct {
	// destination is the node that the resource is heading for, and current the one where it runs. Either may be nil.
	destination, current *state.Node
	// anchor is the same as current if the score is enough to keep the resource there, and is otherwise nil.
	anchor *state.Node
	rules  []tieRule
}

// tieRule is negative if it prefers node a, positive if it prefers b, and 0 if it cannot tell them apart.
type tieRule func(t *tie, a, b *node) int

func isDestination(t *tie, a, b *node) int {
	return trueFirst(a.Node == t.destination, b.Node == t.destination)
}
func isAnchor(t *tie, a, b *node) int    { return trueFirst(a.Node == t.anchor, b.Node == t.anchor) }
func isCurrent(t *tie, a, b *node) int   { return trueFirst(a.Node == t.current, b.Node == t.current) }
func hasMoreRoom(_ *tie, a, b *node) int { return b.free.compare(a.free) }
func hasLessLoad(_ *tie, a, b *node) int { return cmp.Compare(a.load, b.load) }
func sortsFirst(_ *tie, a, b *node) int  { return cmp.Compare(a.Name(), b.Name()) }

// tieRulesOf lists the rules of a placement-strategy, the strongest first.
func tieRulesOf(strategy cib.Strategy) []tieRule {
	switch strategy {
	case cib.StrategyBalanced:
		return []tieRule{isDestination, isAnchor, hasMoreRoom, hasLessLoad, isCurrent, sortsFirst}
	case cib.StrategyMinimal:
		return []tieRule{isDestination, isAnchor, sortsFirst}
	default:
		return []tieRule{isDestination, isAnchor, hasLessLoad, isCurrent, sortsFirst}
	}
}

// compare gives the answer of the first rule that tells two nodes apart.
func (t *tie) compare(a, b *node) int {
	for _, rule := range t.rules {
		if order := rule(t, a, b); order != 0 {
			return order
		}
	}
	return 0
}

// bestNode returns the node that a primitive's scores choose, or nil if they allow none. destination may be nil.
func (p *Placement) bestNode(r *resource, destination *state.Node) *state.Node {
	leaders, highest := p.highestScoring(r.sheet.Table())
	switch len(leaders) {
	case 0:
		return nil
	case 1:
		return leaders[0].Node
	}
	t := tie{destination: destination, current: r.CurrentNode(), rules: p.tieRules}
	// Instances of a unique clone may share a node, and are left free to spread out again.
	isUniqueInstance := r.InInstance() && !r.Anonymous()
	if highest > 0 && !isUniqueInstance {
		t.anchor = t.current
	}
	return slices.MinFunc(leaders, t.compare).Node
}

// highestScoring returns the open nodes that share the highest score in a table. The next call overwrites the list.
func (p *Placement) highestScoring(table score.Table) (leaders []*node, highest cib.Score) {
	leaders = p.leaders[:0]
	for _, e := range table {
		if !p.isOpen(e) || e.Score < highest {
			continue
		}
		if e.Score > highest {
			leaders, highest = leaders[:0], e.Score
		}
		leaders = append(leaders, &p.nodes[e.Node])
	}
	p.leaders = leaders
	return leaders, highest
}
