package place

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// promotion is an instance's claim to be promoted.
type promotion struct {
	// promotionTerms add up to promotionScore, which rules the promotion out if it is negative.
	promotionScore cib.Score
	promotionTerms []score.Term
	// bestAgentScore is the highest promotion score that its agent has set on any node where it may run.
	bestAgentScore cib.Score
}

// PromotionScore returns the score by which an instance was, or was not, promoted on its node, and the terms of that.
func (p *Placement) PromotionScore(instance *state.Resource) (cib.Score, []score.Term) {
	return p.of(instance).promotionScore, p.of(instance).promotionTerms
}

// agentScore sums the promotion scores that the agents of an instance have set for a node.
func (p *Placement) agentScore(instance *resource, n *state.Node) (sum cib.Score, set bool) {
	for r := range instance.Primitives() {
		// A promotion score may be stale on a node that has not yet reported on the
		// resource. It then counts only for an instance that has no history on any node.
		if p.of(r).sheet.Of(n) < 0 || r.RecordedID() != "" && !r.KnownOn(n) {
			continue
		}
		holder := r.AttributeHolder(n, p.PlannedHost(n))
		value, found := holder.LookupAttribute("master-" + cmp.Or(r.RecordedID(), r.ID()))
		if !found && r.Anonymous() {
			value, found = holder.LookupAttribute("master-" + r.Config().ID)
		}
		if found {
			sum, set = sum.Add(cib.ScoreOr(value, 0)), true
		}
	}
	return sum, set
}

// preferPromotableNodes draws an instance to the nodes where it could be promoted.
func (p *Placement) preferPromotableNodes(instance *resource, sheet *score.Sheet) {
	if !instance.Promotable() {
		return
	}
	for _, e := range sheet.Table() {
		if !p.isOpen(e) {
			continue
		}
		n := p.nodes[e.Node].Node
		if value, _ := p.agentScore(instance, n); value > 0 {
			sheet.Add(n, value, state.Cause{Kind: state.CausePromotion})
			instance.bestAgentScore = max(instance.bestAgentScore, value)
		}
	}
}

// promote chooses the instances of a clone that are to be promoted.
func (p *Placement) promote(clone *resource) {
	var candidates []*resource
	for _, instance := range clone.Children() {
		if p.constraintNode(instance) != nil {
			p.scorePromotion(p.of(instance))
			candidates = append(candidates, p.of(instance))
		} else {
			p.setRole(instance, cib.RoleUnpromoted) // It may have a guest whose container has no node.
		}
	}
	p.sortForPromotion(clone, candidates)
	limits := promotionLimits{CloneOptions: clone.Cloning(), onNode: map[*state.Node]int{}}
	for _, instance := range clone.Children() {
		if !isStuckPromoted(instance) && instance.Any(mayBePromotedUnmanaged) {
			limits.doubtful++
		}
	}
	for _, instance := range candidates {
		role, n := cib.RoleUnpromoted, p.Target(instance.Resource)
		if isStuckPromoted(instance.Resource) || p.mayBePromoted(instance) && limits.allow(instance, n) {
			role = cib.RolePromoted
			limits.promoted++
			limits.onNode[n]++
		}
		p.setRole(instance.Resource, role)
	}
}

// promotionLimits counts promotions against promoted-max and promoted-node-max.
type promotionLimits struct {
	state.CloneOptions
	promoted int
	onNode   map[*state.Node]int
	// doubtful counts the instances that may still be promoted, and cannot be stopped.
	doubtful int
}

// allow reports whether the limits leave room to promote an instance on a node. Doubtful instances use up room,
// except against an instance that is promoted already: demoting that one would not make anything safer.
func (l promotionLimits) allow(instance *resource, n *state.Node) bool {
	taken := l.promoted
	if instance.HighestRole() != cib.RolePromoted {
		taken += l.doubtful
	}
	return taken < l.PromotedMax && l.onNode[n] < l.PromotedNodeMax
}

func (p *Placement) mayBePromoted(instance *resource) bool {
	frozen := p.cluster.QuorumPolicy() == cib.QuorumFreeze && instance.HighestRole() != cib.RolePromoted
	return instance.promotionScore >= 0 && !frozen && !instance.Any(isUnmanaged)
}

// setRole gives a role to the managed primitives of an instance that have a node.
func (p *Placement) setRole(instance *state.Resource, role cib.Role) {
	for member := range instance.Primitives() {
		if r := p.of(member); r.target != nil && r.Managed() {
			r.next = role
		}
	}
}

func isUnmanaged(r *state.Resource) bool { return !r.Managed() }

// mayBePromotedUnmanaged reports whether a primitive may be promoted, and the cluster cannot demote or stop it.
func mayBePromotedUnmanaged(r *state.Resource) bool { return !r.Managed() && r.MayBePromoted() }

// isStuckPromoted reports whether an instance is known to be promoted, and cannot be demoted.
func isStuckPromoted(instance *state.Resource) bool {
	return instance.Any(func(r *state.Resource) bool { return !r.Managed() && r.Role() == cib.RolePromoted })
}

// scorePromotion works out whether an instance may be promoted on its node, and how much it wants to be.
func (p *Placement) scorePromotion(instance *resource) {
	n := p.Target(instance.Resource)
	add := func(value cib.Score, cause state.Cause) {
		if value != 0 {
			instance.promotionScore = instance.promotionScore.Add(value)
			instance.promotionTerms = append(instance.promotionTerms,
				score.Term{Node: int32(n.Index()), Score: value, Cause: cause})
		}
	}
	if value, set := p.agentScore(instance, n); set {
		add(value, state.Cause{Kind: state.CausePromotion})
	} else {
		add(-1, state.ByOption("its agent has set no promotion score"))
	}
	for member := range instance.Primitives() {
		if cause, banned := p.promotionBan(p.of(member)); banned {
			add(-cib.Infinity, cause)
		}
	}
	for _, l := range p.scores.PromotionLocations(instance.Parent()) {
		value, _ := l.ScoreOn(n)
		add(value, state.Cause{Kind: state.CauseLocation, Detail: l.Config.ID})
	}
	// Colocations name a bundle, not the clone inside it.
	for _, l := range p.of(instance.Top()).primaries {
		if l.DependentRole() != cib.RoleUnknown {
			add(p.shiftOfPromotion(l, p.constraintNode(instance.Resource)), colocationCause(l))
		}
	}
}

// promotionBan returns what keeps a primitive from being promoted, whatever its scores.
func (p *Placement) promotionBan(r *resource) (state.Cause, bool) {
	ticket, withheld := r.PromotionBan()
	switch {
	case r.target == nil:
		return state.ByOption(r.ID() + " cannot run"), true
	case withheld:
		return ticket, true
	case r.next == cib.RoleUnpromoted && r.TargetRole() == cib.RoleUnpromoted:
		return state.ByOption("target-role=Unpromoted"), true
	case r.next == cib.RoleUnpromoted && r.Managed():
		return state.ByFailure(cmp.Or(r.Reason(), "its promotion failed")), true
	}
	return state.ByOption("the cluster has no quorum"), p.cluster.QuorumPolicy() == cib.QuorumDemote
}

// shiftOfPromotion gives what a colocation of one of the dependent's roles adds to its promotion score on a node.
func (p *Placement) shiftOfPromotion(l *score.Colocation, n *state.Node) cib.Score {
	together := p.primaryIsAt(l, n)
	switch {
	case together && l.DependentRole() == cib.RolePromoted:
		return l.Score()
	case together:
		return -l.Score()
	case l.Requires() && l.DependentRole() == cib.RolePromoted:
		return -cib.Infinity
	}
	return 0
}

// primaryIsAt reports whether a colocation's primary, or an instance of it, is placed at a node's site in the role meant.
func (p *Placement) primaryIsAt(l *score.Colocation, n *state.Node) bool {
	isThere := func(r *state.Resource) bool {
		there := p.Target(r)
		if l.Requires() {
			there = p.Target(representative(r, true))
		}
		return there != nil && l.SameSite(there, n) && p.hasRole(r.Service(), l.PrimaryRole())
	}
	if l.Primary().Replicated() {
		return slices.ContainsFunc(l.Primary().Copies(), isThere)
	}
	// A blocked resource counts as nowhere.
	return !representative(l.Primary(), false).Blocked() && isThere(l.Primary())
}

// sortForPromotion sorts a clone's candidates, the first to be promoted first.
func (p *Placement) sortForPromotion(clone *resource, candidates []*resource) {
	nodes := p.rankNodesForPromotion(clone, candidates)
	slices.SortStableFunc(candidates, func(a, b *resource) int {
		return cmp.Or(
			trueFirst(isStuckPromoted(a.Resource), isStuckPromoted(b.Resource)),
			cmp.Compare(nodes.Of(p.constraintNode(b.Resource)), nodes.Of(p.constraintNode(a.Resource))),
			cmp.Compare(b.promotionScore, a.promotionScore),
			cmp.Compare(b.HighestRole(), a.HighestRole()),
			trueFirst(a.Active(), b.Active()),
			trueFirst(!a.Any((*state.Resource).Failed), !b.Any((*state.Resource).Failed)),
			cmp.Compare(b.sheet.Of(p.Target(b.Resource)), a.sheet.Of(p.Target(a.Resource))))
	})
}

// rankNodesForPromotion scores the candidates' nodes: by the best promotion score
// on each, by the clone's own scores, and by the preferences of its dependents.
func (p *Placement) rankNodesForPromotion(clone *resource, candidates []*resource) (nodes score.Table) {
	for _, instance := range candidates {
		n := p.constraintNode(instance.Resource)
		nodes = nodes.With(n, 0)
		i, _ := nodes.Find(int32(n.Index()))
		nodes[i].Score = max(nodes[i].Score, instance.promotionScore)
	}
	own := slices.Clone(clone.sheet.Table())
	p.newAdvisorySurvey(clone).addAll(own)
	for i, e := range nodes {
		nodes[i].Score = e.Score.Add(max(0, own.At(e.Node)))
	}
	// Colocations with the promoted role are added once more, on top of the clone's own scores. For a
	// bundle they are the only colocations that count, since its inner clone has no dependents.
	s := p.newAdvisorySurvey(clone)
	ofPromoted := func(l *score.Colocation) bool {
		return l.PrimaryRole() == cib.RolePromoted && influences(l, l.Primary())
	}
	s.add(nodes, s.contributions(p.of(clone.Top()).dependents, 1, ofPromoted)...)
	return nodes
}
