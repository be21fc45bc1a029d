package score

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

func isExclusive(l state.Location) bool { return l.Config.Discovery == cib.DiscoverExclusive }

func (s *Scores) markExclusive() {
	for _, l := range s.locations {
		if isExclusive(l) {
			eachScored(l.Resource, func(r *state.Resource) { s.of(r).exclusive = r.Replica() == nil || runsOnHost(r) })
		}
	}
}

func (s *Scores) applyLocations() {
	// Exclusive constraints come first, since they decide which nodes the other constraints can score.
	for _, exclusive := range []bool{true, false} {
		for _, l := range s.locations {
			switch {
			case isExclusive(l) != exclusive:
			case l.Config.Role == cib.RolePromoted:
				s.addPromotionLocation(l)
			default:
				s.applyLocation(l, l.Resource, false)
			}
		}
	}
}

func (s *Scores) addPromotionLocation(l state.Location) {
	clone := l.Resource.Clone()
	if l.Resource.IsBundle() {
		clone = l.Resource.InnerClone()
	}
	if clone != nil && clone.Promotable() {
		s.of(clone).promotionLocations = append(s.of(clone).promotionLocations, l)
	}
}

// applyLocation applies a constraint to r and to what is in r. With bansOnly, it
// lists the constraint's nodes, but adds no score other than -INFINITY.
func (s *Scores) applyLocation(l state.Location, r *state.Resource, bansOnly bool) {
	own, cause := s.of(r), state.Cause{Kind: state.CauseLocation, Detail: l.Config.ID}
	admits := !HasTemplate(r) && (!own.exclusive || isExclusive(l))
	for _, p := range l.Preferences {
		if admits && p.Node.Replica() == nil {
			own.sheet.admit(p.Node)
		}
		if !bansOnly || p.Score <= -cib.Infinity {
			s.add(r, p.Node, p.Score, cause)
		}
		if l.Config.Discovery == cib.DiscoverNever && !own.exclusive {
			own.neverProbed.Add(p.Node)
		}
	}
	for _, child := range scoredChildren(r) {
		if !r.IsBundle() || runsOnHost(child) {
			s.applyLocation(l, child, bansOnly || sharesNodeWithPrevious(child))
		}
	}
}
