package place

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// A colocation acts in two directions. This file has the first: the dependent is
// scored by where its primary has been placed. influence.go has the second: the
// primary takes the dependent's preferences into account.

// applyColocations adds a primitive's colocations to its sheet, placing its primaries on the way.
func (p *Placement) applyColocations(r *resource, sheet *score.Sheet) {
	var dependents *survey
	// Mandatory colocations are applied first, so that no optional one can rule out a node that they need.
	for _, mandatory := range []bool{true, false} {
		for _, l := range r.primaries {
			if l.Mandatory() == mandatory {
				p.place(p.of(l.Primary()), nil)
				p.followPrimary(r, sheet, l)
			}
		}
		if len(r.dependents) == 0 || p.hasNoChoice(r, sheet) {
			continue
		}
		if dependents == nil {
			dependents = p.newSurvey(r, towardDependents)
		}
		dependents.addToSheet(sheet, mandatory)
	}
}

// hasNoChoice reports whether a primitive has at most one possible node, so that its dependents need not be consulted.
// This holds for every member of a group but the first, which keeps the work for a group linear in its size.
func (p *Placement) hasNoChoice(r *resource, sheet *score.Sheet) bool {
	if r.InInstance() && !r.Parent().IsGroup() {
		return false // Its score also ranks it among the other instances.
	}
	open := 0
	for _, e := range sheet.Table() {
		if p.isOpen(e) {
			open++
		} else if e.Score > -cib.Infinity && p.nodes[e.Node].usable {
			return false // A dependent could outweigh this negative score.
		}
	}
	return open <= 1
}

// bindGroupMembers applies, right after a primary is placed, its mandatory colocations with members of other
// groups. A group is placed by its first member, which can then see where the later members have to be.
func (p *Placement) bindGroupMembers(primary *resource) {
	for _, l := range p.scores.OwnDependents(primary.Resource) {
		dependent := p.of(l.Dependent())
		inOtherGroup := dependent.Parent().IsGroup() && dependent.Parent() != primary.Parent()
		if l.Requires() && inOtherGroup && dependent.progress == undecided {
			p.followPrimary(dependent, &dependent.sheet, l)
		}
	}
}

// followPrimary scores the nodes of the dependent r by where the primary has been placed.
func (p *Placement) followPrimary(r *resource, sheet *score.Sheet, l *score.Colocation) {
	primary := l.Primary()
	switch {
	case l.DependentRole() != cib.RoleUnknown && l.DependentRole() != r.next:
		// The colocation bears on which instances are promoted, not on where they run.
	case p.of(primary).progress != decided:
		// The colocations form a loop, or the primary is the group that r is in.
	case primary.Replicated():
		p.followInstances(sheet, l)
	default:
		p.followSingle(sheet, l, p.of(representative(primary, l.Requires())))
	}
}

// representative returns the member whose node stands for a group's node, or r if r is not a group. If whole is true that
// is the last member, which runs only if the whole group does. Otherwise it is the first, which runs if any member does.
func representative(r *state.Resource, whole bool) *state.Resource {
	switch members := r.Children(); {
	case !r.IsGroup() || len(members) == 0:
		return r
	case whole:
		return members[len(members)-1]
	default:
		return members[0]
	}
}

func (p *Placement) hasRole(r *state.Resource, role cib.Role) bool {
	return role == cib.RoleUnknown || role == p.NextRole(r)
}

// shift gives what a colocation adds to the dependent's score on a node, given the primary's node, which may be nil.
//
//	the primary is    required    preferred    avoided
//	at this site      0           the score    the score
//	at another site   -INFINITY   0            0
//	nowhere           -INFINITY   -the score   0
func shift(l *score.Colocation, n, primaryNode *state.Node) cib.Score {
	together := primaryNode != nil && l.SameSite(n, primaryNode)
	switch {
	case primaryNode == nil:
		return min(0, -l.Score())
	case l.Requires() && !together:
		return -cib.Infinity
	case !l.Requires() && together:
		return l.Score()
	}
	return 0
}

// followSingle scores a dependent's nodes by where one primitive has been placed.
func (p *Placement) followSingle(sheet *score.Sheet, l *score.Colocation, primary *resource) {
	if !p.hasRole(primary.Resource, l.PrimaryRole()) {
		return
	}
	p.draft = append(p.draft[:0], sheet.Table()...)
	for i, e := range p.draft {
		p.draft[i].Score = e.Score.Add(shift(l, p.nodes[e.Node].Node, primary.target))
	}
	// A preference must not leave the dependent with nowhere to run.
	if l.Mandatory() || p.anyOpen(p.draft) {
		sheet.Replace(p.draft, colocationCause(l))
	}
}

func colocationCause(l *score.Colocation) state.Cause {
	return state.Cause{Kind: state.CauseColocation, Detail: l.Primary().ID()}
}

// sitesOfInstances lists, for each site, the instances of a colocation's primary that a dependent can be with there.
func (p *Placement) sitesOfInstances(l *score.Colocation) map[string][]*state.Resource {
	if sites, known := p.instanceSites[l]; known {
		return sites
	}
	// An instance of an interleaved clone depends on one instance of the primary. If that is a group, all its members must run.
	paired := l.Requires() && l.Dependent().Replicated() && l.Dependent().Cloning().Interleave
	sites := map[string][]*state.Resource{}
	for _, instance := range l.Primary().Copies() {
		n := p.Target(instance)
		if paired {
			n = p.Target(representative(instance, true))
		}
		inRole := !l.Primary().Promotable() || p.hasRole(instance.Service(), l.PrimaryRole())
		dependable := !l.Mandatory() || !instance.Any((*state.Resource).Blocked)
		if n != nil && inRole && dependable {
			sites[l.Site(n)] = append(sites[l.Site(n)], instance)
		}
	}
	p.instanceSites[l] = sites
	return sites
}

// followInstances scores a dependent's nodes by where a clone or a bundle has been placed.
func (p *Placement) followInstances(sheet *score.Sheet, l *score.Colocation) {
	sites, cause := p.sitesOfInstances(l), colocationCause(l)
	if !l.Requires() {
		p.preferInstances(sheet, l, sites)
		return
	}
	// Of several promoted instances, the dependent prefers the one that is best placed.
	ranksInstances := l.PrimaryRole() == cib.RolePromoted && l.Primary().IsClone() && l.ByNode()
	for _, e := range sheet.Table() {
		n := p.nodes[e.Node].Node
		if instances := sites[l.Site(n)]; len(instances) == 0 {
			sheet.Add(n, -cib.Infinity, cause)
		} else if ranksInstances {
			sheet.Add(n, max(0, p.of(instances[0]).sheet.Of(n)), cause)
		}
	}
}

// preferInstances adds a colocation's score to a node once for each instance at that node's site, in the order of the instances.
func (p *Placement) preferInstances(sheet *score.Sheet, l *score.Colocation, sites map[string][]*state.Resource) {
	type pair struct {
		instance *state.Resource
		node     *state.Node
	}
	var pairs []pair
	for _, e := range sheet.Table() {
		n := p.nodes[e.Node].Node
		for _, instance := range sites[l.Site(n)] {
			pairs = append(pairs, pair{instance, n})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.instance.Position(), b.instance.Position()) })
	for _, together := range pairs {
		before := sheet.Of(together.node)
		closes := before >= 0 && before.Add(l.Score()) < 0
		// A preference must not leave the dependent with nowhere to run.
		if l.Mandatory() || !closes || p.countOpen(sheet.Table()) > 1 {
			sheet.Add(together.node, l.Score(), colocationCause(l))
		}
	}
}
