package score

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// applyCondition turns what the history says of a resource into scores.
func (s *Scores) applyCondition(r *state.Resource) {
	for _, ban := range r.Bans() {
		s.ban(r, ban.Node, ban.Cause)
	}
	if !r.IsPrimitive() {
		return
	}
	active := r.ActiveNodes()
	switch {
	case !r.Managed():
		for _, n := range active {
			s.add(r, n, cib.Infinity, state.ByOption("it is not managed"))
		}
	case r.Orphan():
		s.ban(r, nil, state.ByOption("it is no longer configured"))
	case len(active) == 1 && r.Stickiness() > 0:
		// A negative stickiness would drive the resource from node to node for ever.
		s.add(r, active[0], r.Stickiness(), state.Cause{Kind: state.CauseStickiness})
	}
	if r.Lock() != nil {
		s.applyLock(r, r.Lock())
	}
}

// applyLock keeps a resource from being recovered elsewhere while its node is shut down.
func (s *Scores) applyLock(r *state.Resource, lock *state.Node) {
	cause := state.ByOption("it is locked to " + lock.Name() + ", which was shut down")
	for _, e := range s.Candidates(r) {
		if n := s.cluster.Nodes()[e.Node]; n != lock {
			s.add(r, n, -cib.Infinity, cause)
		}
	}
}

// applyThreshold keeps a primitive off the nodes where it has failed too often.
func (s *Scores) applyThreshold(r *state.Resource) {
	whole := r
	if r.Anonymous() && r.Replica() == nil {
		whole = r.Clone() // Its instances share their fail counts.
	}
	counted := append([]*state.Resource{r}, contentsThatCount(r)...)
	for _, source := range counted {
		for _, n := range s.cluster.NodesWithFailCounts(source) {
			if !s.of(whole).overThreshold.Has(n) && s.reachedThreshold(r, counted, n) {
				s.of(whole).overThreshold.Add(n)
				s.ban(whole, n, state.ByFailure(r.Config().ID+" has failed there too often (migration-threshold)"))
			}
		}
	}
}

// reachedThreshold reports whether the failures of the counted resources on a node reach r's migration-threshold.
func (s *Scores) reachedThreshold(r *state.Resource, counted []*state.Resource, n *state.Node) bool {
	var count cib.Score
	for _, source := range counted {
		count = count.Add(s.cluster.FailCount(source, n))
	}
	if r.Removed() || r.ClearsFailuresOn(n) || r.MigrationThreshold() == 0 {
		return false
	}
	return count >= r.MigrationThreshold() && !s.cluster.IgnoresAFailure(r)
}
