package score

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// Colocation places a dependent with a primary, or away from it if the score is negative.
type Colocation struct {
	dependent, primary         *state.Resource
	dependentRole, primaryRole cib.Role
	score                      cib.Score
	attribute                  string
	influence                  bool
}

// Together returns a colocation that no constraint names, such as that of a container's contents.
func Together(dependent, primary *state.Resource, score cib.Score) *Colocation {
	return &Colocation{dependent: dependent, primary: primary, score: score, influence: true}
}

// Dependent returns the resource that is placed by where the primary is.
func (l *Colocation) Dependent() *state.Resource { return l.dependent }

// Primary returns the resource that is placed first.
func (l *Colocation) Primary() *state.Resource { return l.primary }

// DependentRole returns the one role of the dependent that is meant, or RoleUnknown.
func (l *Colocation) DependentRole() cib.Role { return l.dependentRole }

// PrimaryRole returns the one role of the primary that is meant, or RoleUnknown.
func (l *Colocation) PrimaryRole() cib.Role { return l.primaryRole }

// Score returns the constraint's score.
func (l *Colocation) Score() cib.Score { return l.score }

// Requires reports whether the dependent can run only with the primary.
func (l *Colocation) Requires() bool { return l.score >= cib.Infinity }

// Forbids reports whether the dependent can never run with the primary.
func (l *Colocation) Forbids() bool { return l.score <= -cib.Infinity }

// Mandatory reports whether the colocation is more than a preference.
func (l *Colocation) Mandatory() bool { return l.Requires() || l.Forbids() }

// Influence reports whether the dependent's preferences can move a primary that is active.
func (l *Colocation) Influence() bool { return l.influence }

// ByNode reports whether "together" means on one node, rather than on nodes that share a node-attribute.
func (l *Colocation) ByNode() bool { return l.attribute == "" }

// Site returns what the colocation compares of a node: its name, or the value of the node-attribute.
func (l *Colocation) Site(n *state.Node) string {
	if l.ByNode() {
		return n.Name()
	}
	return n.Attribute(l.attribute)
}

// SameSite reports whether resources on two nodes count as together.
func (l *Colocation) SameSite(a, b *state.Node) bool {
	return a == b || !l.ByNode() && l.Site(a) == l.Site(b)
}

// colocations are those of one resource, in the order in which they are applied.
type colocations struct {
	// ownPrimaries and ownDependents name the resource itself. The other two have the inherited ones as well.
	ownPrimaries, ownDependents []*Colocation
	primaries, dependents       []*Colocation
}

// Primaries lists the colocations in which r, or something that r is part of, is the dependent.
func (s *Scores) Primaries(r *state.Resource) []*Colocation { return s.of(r).primaries }

// Dependents lists the colocations in which r, or something that r is part of, is the primary.
func (s *Scores) Dependents(r *state.Resource) []*Colocation { return s.of(r).dependents }

// OwnPrimaries is like Primaries, without the inherited colocations.
func (s *Scores) OwnPrimaries(r *state.Resource) []*Colocation { return s.of(r).ownPrimaries }

// OwnDependents is like Dependents, without the inherited colocations.
func (s *Scores) OwnDependents(r *state.Resource) []*Colocation { return s.of(r).ownDependents }

func (s *Scores) listColocations() {
	c := s.cluster
	for _, config := range c.Config().Colocations {
		dependent, primary := c.Subject(config.ID, config.Dependent), c.Subject(config.ID, config.Primary)
		if dependent != nil && primary != nil {
			s.colocate(&Colocation{
				dependent: dependent, primary: primary, dependentRole: config.DependentRole, primaryRole: config.PrimaryRole,
				score: config.Score, attribute: config.Attribute, influence: cib.BoolOr(config.Influence, dependent.Critical()),
			})
		}
	}
	for _, r := range c.Resources() {
		s.colocateImplicitly(r)
	}
	for _, top := range c.TopLevel() {
		s.inherit(top, nil, nil)
	}
}

func (s *Scores) colocate(l *Colocation) {
	if l.dependent != l.primary {
		dependent, primary := s.of(l.dependent), s.of(l.primary)
		dependent.ownPrimaries, primary.ownDependents = append(dependent.ownPrimaries, l), append(primary.ownDependents, l)
	}
}

// colocateImplicitly adds the colocations that groups, bundles and containers imply.
func (s *Scores) colocateImplicitly(r *state.Resource) {
	if sharesNodeWithPrevious(r) {
		previous := r.Parent().Children()[r.Position()-1]
		s.colocate(&Colocation{dependent: r, primary: previous, score: cib.Infinity, influence: r.Critical()})
	}
	if r.Container() != nil && r.Replica() == nil && r.OnlyNode() == nil {
		s.colocate(Together(r, r.Container(), cib.Infinity))
	}
	s.colocateReplicas(r)
}

// inherit gives r its own colocations together with those that it takes from its parent, and goes on to its children.
func (s *Scores) inherit(r *state.Resource, primaries, dependents []*Colocation) {
	own := s.of(r)
	own.primaries = byPrecedence(own.ownPrimaries, primaries, (*Colocation).Primary)
	own.dependents = byPrecedence(own.ownDependents, dependents, (*Colocation).Dependent)
	if r.IsGroup() && r.Colocated() {
		s.inheritAlongGroup(r)
		return
	}
	if template := r.InstanceTemplate(); template != nil {
		s.inherit(template, own.primaries, own.dependents)
	}
	for _, child := range r.Children() {
		if r.IsBundle() && !child.IsBundleContainer() {
			s.inherit(child, nil, nil)
		} else {
			s.inherit(child, own.primaries, own.dependents)
		}
	}
}

// inheritAlongGroup passes a group's colocations to its members, which form a chain: the first
// member takes the group's primaries, and the last takes its dependents. An unmanaged member does
// not follow the one before it, so the members after it take the group's required primaries too.
func (s *Scores) inheritAlongGroup(group *state.Resource) {
	own, members := s.of(group), group.Children()
	primaries := own.primaries
	var required []*Colocation
	for i, member := range members {
		var dependents []*Colocation
		if i == len(members)-1 {
			dependents = own.dependents
		}
		s.inherit(member, primaries, dependents)
		if !member.Managed() {
			required = slices.DeleteFunc(slices.Clone(own.primaries), func(l *Colocation) bool { return !l.Requires() })
		}
		primaries = required
	}
}

// kindPrecedence ranks the kinds of resource by how much is lost if a colocation with one cannot be met.
var kindPrecedence = [...]int{cib.KindPrimitive: 0, cib.KindGroup: 1, cib.KindClone: 2, cib.KindBundle: 4}

// promotablePrecedence puts a promotable clone between a plain clone and a bundle.
const promotablePrecedence = 3

func precedence(r *state.Resource) int {
	if r.IsClone() && r.Promotable() {
		return promotablePrecedence
	}
	return kindPrecedence[r.Config().Kind]
}

// byPrecedence merges a resource's own colocations with the inherited ones, which are sorted already. It may sort own in place.
// If two colocations conflict, the earlier prevails. They are sorted by the partner's priority, then its kind, then its id.
func byPrecedence(own, inherited []*Colocation, partner func(*Colocation) *state.Resource) []*Colocation {
	if len(own) == 0 {
		return inherited
	}
	all := own
	if len(inherited) > 0 {
		all = slices.Concat(own, inherited)
	}
	slices.SortStableFunc(all, func(x, y *Colocation) int {
		a, b := partner(x), partner(y)
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(precedence(b), precedence(a)),
			cmp.Compare(a.ID(), b.ID()))
	})
	return all
}
