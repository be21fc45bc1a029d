package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// spreading shares out a clone's instances, or a bundle's containers, among the nodes.
type spreading struct {
	*cluster
	whole          *resource
	limit, perNode int
	placed         int
	// count holds the instances on each node, by the node's index.
	// reserved is the part of it that is only set aside.
	count, reserved []int
	// unwelcome are the nodes where the whole has a negative score, which no stickiness outweighs.
	unwelcome nodeSet

	// ranking lists the nodes to shortlist from, if ranked, until each has its quota.
	ranking, list scores
	ranked        bool
	quota         int
}

// spread places up to limit instances. Those that are well where they are stay
// there, and go first, so that a new instance never pushes an active one away.
func (c *cluster) spread(whole *resource, limit, perNode int) {
	s := &spreading{cluster: c, whole: whole, limit: limit, perNode: perNode, count: make([]int, len(c.nodes)), reserved: make([]int, len(c.nodes))}
	s.findUnwelcome()
	s.rankNodes()
	instances := s.byClaim()
	fairShare := max(1, limit/max(1, c.choices(whole)))
	for _, instance := range instances {
		n := instance.current()
		if s.placed < limit && n != nil && n.usable() && s.count[n.index] < fairShare &&
			instance.progress == undecided && !instance.orphan && !instance.any(hasFailed) && whole.scores.has(n) {
			s.keep(instance, n)
		}
	}
	for _, instance := range instances {
		if instance.progress != undecided {
			continue
		}
		if n := s.place(instance, nil); n != nil {
			s.placed++
			s.count[n.index]++
		}
	}
}

func (s *spreading) findUnwelcome() {
	if !slices.ContainsFunc(s.whole.scores, func(e candidate) bool { return -cib.Infinity < e.score && e.score < 0 }) {
		return
	}
	table := slices.Clone(s.whole.scores)
	s.mergePartners(table, s.whole, 1, listening{placing: s.whole, gentle: true})
	for _, e := range table {
		if e.score < 0 {
			s.unwelcome.add(s.nodes[e.node])
		}
	}
}

func hasFailed(r *resource) bool { return r.failed }

// keep leaves an instance on its node, unless a better node would go without one.
// A better node that another instance can take is set aside for that one.
func (s *spreading) keep(instance *resource, current *node) {
	var reserved []*node
	for s.placed+len(reserved) < s.limit {
		undo := s.checkpoint(instance)
		n := s.place(instance, current)
		if n == current {
			s.placed++
			s.count[n.index]++
			break
		}
		undo()
		if n == nil {
			break
		}
		s.count[n.index]++
		s.reserved[n.index]++
		reserved = append(reserved, n)
	}
	for _, n := range reserved {
		s.count[n.index]--
		s.reserved[n.index]--
	}
}

// checkpoint returns a function that undoes the placement of an instance.
func (s *spreading) checkpoint(instance *resource) (undo func()) {
	type saved struct {
		r       *resource
		scores  scores
		credits int
		next    cib.Role
		reason  string
	}
	var all []saved
	for r := range instance.all() {
		all = append(all, saved{r, slices.Clone(r.scores), len(r.credits), r.next, r.reason})
	}
	return func() {
		for _, was := range all {
			r := was.r
			s.unassign(r)
			r.scores, r.credits, r.next, r.reason, r.progress = was.scores, r.credits[:min(was.credits, len(r.credits))], was.next, was.reason, undecided
		}
	}
}

// place places one instance on a node that has room for it.
func (s *spreading) place(instance *resource, preferred *node) *node {
	s.draw(instance, s.shortlist())
	if s.placed >= s.limit {
		s.banAll(instance, nil, Cause{CauseOption, "there are enough instances"})
	}
	for r := range instance.all() {
		for i := range r.scores {
			switch e, n := &r.scores[i], s.nodes[r.scores[i].node]; {
			case e.score <= -cib.Infinity:
			case s.count[e.node] >= s.perNode:
				e.score = -cib.Infinity
				s.credit(r, n, -cib.Infinity, Cause{CauseOption, "another instance runs there"})
			case s.unwelcome.has(n):
				e.score = -cib.Infinity
				s.credit(r, n, -cib.Infinity, Cause{CauseOption, s.whole.id + " has a negative score there"})
			}
		}
	}
	s.placeResource(instance, preferred)
	return instance.location()
}

// byClaim sorts the instances by their claim to a node: the active before the
// idle, unless they are banned where they are, and the healthy and well placed before the others.
func (s *spreading) byClaim() []*resource {
	type claim struct {
		r                        *resource
		active, single           bool
		allowed, usable, healthy bool
		score                    cib.Score
	}
	claims := make([]claim, 0, s.limit)
	for _, r := range s.whole.copies() {
		entry := claim{r: r}
		s.draw(r, nil)
		if n := r.current(); n != nil {
			entry.active, entry.single = true, len(r.active) == 1
			entry.allowed = r.scores.of(n) >= 0
			entry.usable, entry.healthy = entry.allowed && n.usable(), !r.any(hasFailed)
			entry.score = s.regard(r, n)
		}
		claims = append(claims, entry)
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		if !a.usable && !b.usable && a.r.promise != b.r.promise {
			// Neither has a node to keep, so the likelier to be promoted chooses first.
			return cmp.Compare(b.r.promise, a.r.promise)
		}
		return cmp.Or(trueFirst(a.allowed || !a.active, b.allowed || !b.active), trueFirst(a.active, b.active),
			trueFirst(a.single, b.single), cmp.Compare(b.r.promise, a.r.promise), trueFirst(a.usable, b.usable),
			trueFirst(a.healthy, b.healthy), cmp.Compare(b.score, a.score))
	})
	instances := make([]*resource, len(claims))
	for i, entry := range claims {
		instances[i] = entry.r
	}
	return instances
}

// regard is the score of an instance's node, with those of the clone's partners.
func (s *spreading) regard(instance *resource, n *node) cib.Score {
	table := scores{{n.index, instance.scores.of(n)}}
	for _, l := range s.whole.follows {
		s.merge(table, l, l.primary, l.weight(), listening{placing: instance, upward: true})
	}
	for _, l := range s.whole.followers {
		if l.sways(instance) {
			s.merge(table, l, l.dependent, l.weight(), listening{placing: instance, gentle: true})
		}
	}
	return table[0].score
}
