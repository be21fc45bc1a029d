package steps

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// listProbes asks each node about the resources that it has not reported on.
func (l *List) listProbes() {
	if !l.options.Probes {
		return
	}
	l.fenceLostRemotes()
	nodes := slices.DeleteFunc(slices.Clone(l.cluster.Nodes()), func(n *state.Node) bool { return !l.takesProbes(n) })
	for _, top := range l.cluster.TopLevel() {
		if l.scores.Exclusive(top) && !top.IsBundle() {
			l.probeResource(top, l.exclusiveNodes(top))
		} else {
			l.probeResource(top, nodes)
		}
	}
}

// takesProbes reports whether a node is asked about resources in general. A replica's guest is asked only about its own.
func (l *List) takesProbes(n *state.Node) bool {
	return l.Liveness(n).Healthy() && n.AllowsProbes() && n.Replica() == nil
}

// exclusiveNodes lists the nodes to probe for a resource with resource-discovery=exclusive, without going through all nodes.
func (l *List) exclusiveNodes(r *state.Resource) (nodes []*state.Node) {
	for _, e := range l.scores.Candidates(r) {
		if n := l.cluster.Nodes()[e.Node]; l.takesProbes(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (l *List) probeResource(r *state.Resource, nodes []*state.Node) {
	switch {
	case r.IsPrimitive():
		for _, n := range nodes {
			l.probe(r, n)
		}
	case r.IsBundle():
		l.probeBundle(r, nodes)
	case r.IsClone() && !r.Cloning().Unique:
		l.probeAnonymous(r, nodes)
	default:
		for _, child := range r.Children() {
			l.probeResource(child, nodes)
		}
	}
}

// probeAnonymous probes one instance of an anonymous clone on each node, since all instances would give the same answer. It
// uses the instance that is active on the node, or else the one that is placed there, or else the first that has any node.
func (l *List) probeAnonymous(clone *state.Resource, nodes []*state.Node) {
	placedOn := make(map[*state.Node]*state.Resource, len(nodes))
	fallback := clone.Children()[0]
	for _, instance := range slices.Backward(clone.Children()) {
		if n := l.placement.Target(instance); n != nil {
			placedOn[n], fallback = instance, instance
		}
	}
	for _, n := range nodes {
		instance := cmp.Or(placedOn[n], fallback)
		if active := clone.InstancesOn(n); len(active) > 0 {
			instance = active[0]
		}
		for r := range instance.Primitives() {
			l.probe(r, n)
		}
	}
}

// probe lists the probe of a primitive on a node, if one is called for.
func (l *List) probe(r *state.Resource, n *state.Node) {
	if r.KnownOn(n) || r.Orphan() || !l.scores.AllowsProbe(r, n) || !couldBeFoundOn(r, n) {
		return
	}
	if l.answersByFencing(r, n) {
		return
	}
	l.probes = append(l.probes, probe{r, n})
	if !l.isGuestGoingDown(n) {
		l.requireUnfencing(r, n)
	}
}

// probe is the short form of a probe's step. Most steps of a large plan are probes, so the full step is made only on demand.
type probe struct {
	resource *state.Resource
	node     *state.Node
}

func (l *List) probeStep(p probe) Step {
	r, n := p.resource, p.node
	if l.isGuestGoingDown(n) {
		return Step{Purpose: SkippedProbe, Resource: r, Node: n}
	}
	s := l.Call(Probe, cib.TaskMonitor, r, n, true)
	s.Reason, s.AfterUnfencing = cmp.Or(s.Reason, "its state there is not known"), l.waitsForUnfencing(r, n)
	switch {
	case !r.ActiveOn(n):
		s.Expect = cib.ExitNotRunning
	case r.Role() == cib.RolePromoted:
		s.Expect = cib.ExitPromoted
	}
	return s
}
