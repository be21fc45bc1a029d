package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// agentScore is the promotion score that an instance's agent has set for a node.
func (c *cluster) agentScore(instance *resource, n *node) (score cib.Score, set bool) {
	for r := range instance.primitives() {
		// An instance with a history is not drawn by the score of a node that has not
		// reported on it yet, since that may be stale.
		if r.scores.of(n) < 0 || r.alias != "" && !r.known.has(n) {
			continue
		}
		attrs := r.attributeHolder(n).attrs
		value, found := attrs["master-"+cmp.Or(r.alias, r.id)]
		if !found && r.anonymous() {
			value, found = attrs["master-"+r.ID]
		}
		if found {
			score, set = score.Add(cib.ScoreOr(value, 0)), true
		}
	}
	return score, set
}

// preferPromotable draws an instance to the nodes where it could be promoted.
func (c *cluster) preferPromotable(instance *resource) {
	if !instance.promotable {
		return
	}
	for _, e := range instance.scores {
		if n := c.nodes[e.node]; e.score >= 0 && n.usable() {
			if score, _ := c.agentScore(instance, n); score > 0 {
				c.adjust(instance, n, score, Cause{Kind: CausePromotion})
				instance.promise = max(instance.promise, score)
			}
		}
	}
}

// site returns the node by which constraints know an instance: for one in a
// bundle, the host of its container.
func (r *resource) site() *node {
	if r.replica != nil && r.location() != nil {
		return r.replica.container.target
	}
	return r.location()
}

// promote chooses the instances of a clone that are to be promoted.
func (c *cluster) promote(clone *resource) {
	// Constraints name the bundle, not the clone inside it.
	subject := clone.top()
	var candidates []*resource
	for _, instance := range clone.children {
		if instance.site() != nil {
			c.scorePromotion(instance, subject)
			candidates = append(candidates, instance)
		} else if instance.location() != nil && instance.managed {
			instance.next = cib.RoleUnpromoted // Its container has no node.
		}
	}
	rank := c.rankPromotion(clone, subject, candidates)
	slices.SortStableFunc(candidates, func(a, b *resource) int {
		return cmp.Or(trueFirst(a.stuckPromoted(), b.stuckPromoted()), cmp.Compare(rank.of(b.site()), rank.of(a.site())), cmp.Compare(b.promotionScore, a.promotionScore),
			cmp.Compare(b.highestRole(), a.highestRole()), trueFirst(len(a.active) > 0, len(b.active) > 0),
			trueFirst(!a.any(hasFailed), !b.any(hasFailed)), cmp.Compare(b.scores.of(b.location()), a.scores.of(a.location())))
	})
	promoted, onNode := 0, map[*node]int{}
	vacancies := clone.promotedMax
	for _, instance := range clone.children {
		if !instance.stuckPromoted() && instance.any(func(r *resource) bool { return !r.managed && r.mayBePromoted }) {
			vacancies--
		}
	}
	for _, instance := range candidates {
		role, n := cib.RoleUnpromoted, instance.location()
		if instance.stuckPromoted() ||
			!instance.any(isUnmanaged) && instance.promotionScore >= 0 && promoted < clone.promotedMax && onNode[n] < clone.promotedPerNode &&
				(c.noQuorum != cib.QuorumFreeze && promoted < vacancies || instance.highestRole() == cib.RolePromoted) {
			role = cib.RolePromoted
			promoted++
			onNode[n]++
		}
		for r := range instance.primitives() {
			if r.target != nil && r.managed {
				r.next = role
			}
		}
	}
}

func isManaged(r *resource) bool { return r.managed }

func isUnmanaged(r *resource) bool { return !r.managed }

// stuckPromoted reports whether an instance is promoted, and cannot be demoted.
func (r *resource) stuckPromoted() bool {
	return r.any(func(m *resource) bool { return !m.managed && m.role == cib.RolePromoted })
}

func (r *resource) highestRole() cib.Role {
	role := cib.RoleUnknown
	for member := range r.primitives() {
		role = max(role, member.role)
	}
	return role
}

// scorePromotion works out whether an instance may be promoted, and how much it wants to be.
func (c *cluster) scorePromotion(instance, subject *resource) {
	add := func(score cib.Score, cause Cause) {
		instance.promotionScore = instance.promotionScore.Add(score)
		if c.explaining && score != 0 {
			instance.promotionCredits = append(instance.promotionCredits, credit{instance.location(), score, cause})
		}
	}
	if score, set := c.agentScore(instance, instance.location()); set {
		add(score, Cause{Kind: CausePromotion})
	} else {
		add(-1, Cause{CauseOption, "its agent has set no promotion score"})
	}
	for r := range instance.primitives() {
		switch {
		case r.target == nil:
			add(-cib.Infinity, Cause{CauseOption, r.id + " cannot run"})
		case r.promotionBan != nil:
			add(-cib.Infinity, *r.promotionBan)
		case r.next == cib.RoleUnpromoted && r.roleLimit == cib.RoleUnpromoted:
			add(-cib.Infinity, Cause{CauseOption, "target-role=Unpromoted"})
		case r.next == cib.RoleUnpromoted && r.managed:
			add(-cib.Infinity, Cause{CauseFailure, cmp.Or(r.reason, "its promotion failed")})
		case c.noQuorum == cib.QuorumDemote:
			add(-cib.Infinity, Cause{CauseOption, "the cluster has no quorum"})
		}
	}
	for _, l := range instance.parent.promotionLocations {
		if n := instance.location(); l.nodes.has(n) {
			add(l.nodes.of(n), Cause{CauseLocation, l.ID})
		}
	}
	for _, l := range subject.follows {
		if l.dependentRole != cib.RoleUnknown {
			add(l.pullOnPromotion(instance.site()), Cause{CauseColocation, l.primary.id})
		}
	}
}

// pullOnPromotion is what a colocation of one role adds to the promotion score on a node.
func (l *colocation) pullOnPromotion(n *node) cib.Score {
	primaries := []*resource{l.primary}
	if l.primary.replicated() {
		primaries = l.primary.copies()
	}
	together := slices.ContainsFunc(primaries, func(p *resource) bool {
		there, blocked := p.location(), p.blocked
		if p.Kind == cib.KindGroup && len(p.children) > 0 {
			if blocked = p.children[0].blocked; l.score >= cib.Infinity {
				there = p.children[len(p.children)-1].target
			}
		}
		// A blocked resource counts as nowhere, unless it is one instance of several.
		return there != nil && (p != l.primary || !blocked) && l.site(there) == l.site(n) && (l.primaryRole == cib.RoleUnknown || l.primaryRole == p.serviceRole())
	})
	switch {
	case together && l.dependentRole == cib.RolePromoted:
		return l.score
	case together:
		return -l.score
	case l.score >= cib.Infinity && l.dependentRole == cib.RolePromoted:
		return -cib.Infinity
	}
	return 0
}

// rankPromotion scores the candidates' nodes, with the preferences of all that
// follows the promoted role.
func (c *cluster) rankPromotion(clone, subject *resource, candidates []*resource) scores {
	var rank scores
	for _, instance := range candidates {
		rank.admit(instance.site())
	}
	best := slices.Clone(rank)
	for _, instance := range candidates {
		i, _ := best.search(instance.site())
		best[i].score = max(best[i].score, instance.promotionScore)
	}
	// What follows any instance has a say as well.
	wanted := slices.Clone(clone.scores)
	if clone == subject {
		c.mergePartners(wanted, clone, 1, listening{placing: clone, gentle: true})
	}
	for i, e := range best {
		rank[i].score = max(0, wanted.of(c.nodes[e.node])).Add(e.score)
	}
	for _, l := range subject.followers {
		if l.primaryRole == cib.RolePromoted && l.sways(l.primary) {
			c.merge(rank, l, l.dependent, l.weight(), listening{placing: clone, gentle: true})
		}
	}
	return rank
}
