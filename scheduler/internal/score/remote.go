package score

import "systole/scheduler/internal/state"

// confineToReachable removes from a resource's sheet the nodes that cannot run it because of how remote nodes are reached.
func (s *Scores) confineToReachable(r *state.Resource) {
	sheet, nodes := &s.of(r).sheet, s.cluster.Nodes()
	switch only := r.OnlyNode(); {
	case r.NeedsController():
		sheet.drop(func(e Entry) bool { return !nodes[e.Node].IsController() })
	case r.HoldsGuest():
		// A replica in a guest would not be probed there, and so could run twice.
		sheet.drop(func(e Entry) bool { return nodes[e.Node].Kind() == state.Guest })
	case only != nil:
		sheet.drop(func(e Entry) bool { return nodes[e.Node] != only })
	}
}

// contentsThatCount lists the resources whose failures count towards the migration-threshold of their container r.
func contentsThatCount(r *state.Resource) []*state.Resource {
	if r.IsBundleContainer() {
		return nil
	}
	return r.Contents()
}
