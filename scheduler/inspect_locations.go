package scheduler

import "systole/cib"

// Preference is the score that one location constraint gives a resource on one node.
type Preference struct {
	ID, Resource, Node string
	Score              cib.Score
}

// Locations resolves the location constraints, with their rules and patterns.
func (s *State) Locations() (preferences []Preference) {
	for _, l := range s.cluster.resolveLocations() {
		for _, e := range l.nodes {
			preferences = append(preferences, Preference{l.ID, l.r.id, s.cluster.nodes[e.node].name, e.score})
		}
	}
	return preferences
}
