package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// A clone can have as many instances as there are nodes, so a score for each
// instance on each node would grow with the square of the cluster. What holds for
// all instances is therefore scored once, on a pattern. Just before an instance
// is placed, its own scores are drawn from that, for a shortlist of nodes.

// shortlistLength is how many nodes an instance chooses among, besides its own.
const shortlistLength = 32

// addPattern makes the resource that is scored in place of a clone's instances.
func addPattern(d *definition, parent *resource) *resource {
	d.pattern = &resource{definition: d, id: d.ID, instance: -1, parent: parent, managed: true}
	for _, member := range d.members {
		d.pattern.children = append(d.pattern.children, addPattern(member, d.pattern))
	}
	return d.pattern
}

// model returns the resource that holds what constraints say of r.
func (r *resource) model() *resource { return cmp.Or(r.pattern, r) }

// undrawn reports whether r is in an instance that has no scores of its own yet.
func (r *resource) undrawn() bool { return r.model() != r && !r.drawn }

// scoredChildren returns what inherits r's scores.
func (r *resource) scoredChildren() []*resource {
	if r.Kind == cib.KindClone && r.members[0].pattern != nil {
		return []*resource{r.members[0].pattern}
	}
	return r.children
}

// eachScored calls visit with r and all that inherits its scores.
func (r *resource) eachScored(visit func(*resource)) {
	visit(r)
	for _, child := range r.scoredChildren() {
		child.eachScored(visit)
	}
}

// rankNodes sorts the nodes by how well they would suit a new instance, if there
// are too many for each instance to consider them all.
func (s *spreading) rankNodes() {
	if s.whole.Kind != cib.KindClone {
		return
	}
	pattern := s.whole.members[0].pattern
	if len(pattern.children) > 0 {
		pattern = pattern.children[0]
	}
	if len(pattern.scores) <= shortlistLength {
		return
	}
	base, credits := slices.Clone(pattern.scores), len(pattern.credits)
	s.preferPromotable(pattern)
	s.weigh(pattern)
	s.reserveCapacity(pattern, nil)
	ranking := slices.DeleteFunc(pattern.scores, func(e candidate) bool { return e.score < 0 || !s.nodes[e.node].usable() })
	pattern.scores, pattern.credits = base, pattern.credits[:credits]
	slices.SortFunc(ranking, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), s.compareNodes(s.nodes[a.node], s.nodes[b.node], nil))
	})
	s.ranking, s.ranked = ranking, true
	s.quota = min(s.perNode, (s.limit+len(ranking)-1)/max(1, len(ranking)))
}

// shortlist returns the best nodes that have room for another instance.
func (s *spreading) shortlist() scores {
	list, scanned := s.list[:0], 0
	for ; scanned < len(s.ranking) && len(list) < shortlistLength; scanned++ {
		if e := s.ranking[scanned]; s.count[e.node]-s.reserved[e.node] < s.quota {
			list = append(list, e)
		}
	}
	// The nodes that are full are never looked at again.
	s.ranking = s.ranking[scanned-len(list):]
	copy(s.ranking, list)
	s.list = list
	return list
}

// draw gives an instance its scores afresh: for the nodes where it is active, and
// for those of the shortlist.
func (s *spreading) draw(instance *resource, shortlist scores) {
	if instance.pattern == nil {
		return
	}
	for r := range instance.all() {
		pattern := r.pattern
		r.drawn, r.scores, r.credits = true, r.scores[:0], slices.Clip(pattern.credits)
		if s.ranked {
			for _, e := range shortlist {
				r.scores = append(r.scores, candidate{e.node, pattern.scores.of(s.nodes[e.node])})
			}
			slices.SortFunc(r.scores, func(a, b candidate) int { return cmp.Compare(a.node, b.node) })
		} else {
			r.scores = append(r.scores, pattern.scores...)
		}
		for _, n := range instance.active {
			if i, listed := r.scores.search(n); !listed {
				r.scores = slices.Insert(r.scores, i, candidate{n.index, pattern.scores.of(n)})
			}
		}
		for _, own := range r.apart {
			s.adjust(r, own.node, own.score, own.cause)
		}
		r.because(pattern.reason)
	}
	s.preferPromotable(instance)
}
