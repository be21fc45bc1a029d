package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// addBundle encloses a bundle's changes. To other resources, it starts and stops
// with its containers, and is promoted and demoted with what is in them.
func (g *Graph) addBundle(bundle *resource) {
	inner := bundle.InnerClone()
	for _, change := range bundle.roleChanges() {
		members := bundle.Copies()
		if change == steps.Promote || change == steps.Demote {
			members = inner.Children()
		}
		begin, end := g.encloseInstances(bundle, change, members)
		if inner != nil {
			g.orderBefore(begin, g.of(inner).begins(change), showsMilestone)
			g.orderAfter(g.of(inner).ends(change), end, showsMilestone)
		}
	}
	// The replicas of any other bundle have no role to wait for, so one starts while another stops.
	if bundle.Promotable() {
		g.orderPhases(bundle)
	}
	for _, replica := range bundle.Replicas() {
		if replica.Address() != nil {
			address, container := g.of(replica.Address()), g.of(replica.Container())
			g.orderChanges(address.change(steps.Start), container.change(steps.Start), required)
			g.orderChanges(container.change(steps.Stop), address.change(steps.Stop), dependentFirst)
		}
	}
}

// orderBundleProbes orders the probes of a bundle's containers and connections with the containers' starts.
func (g *Graph) orderBundleProbes(bundle *state.Resource) {
	startOn := map[*state.Node]*step{}
	for _, container := range bundle.Copies() {
		startOn[g.of(container).start().Node] = g.of(container).start()
	}
	for _, replica := range bundle.Replicas() {
		container := g.of(replica.Container())
		for _, probe := range container.probes {
			// A container that is found on a host leaves no room there for another.
			if start := startOn[probe.Node]; start != container.start() && excludesOtherReplicas(bundle) {
				g.order(probe, start, sequence)
			}
		}
		if replica.Connection() == nil {
			continue
		}
		// The connection has no address until the container has started.
		effect := required
		if replica.Connection().Active() || container.Active() {
			effect = droppable
		}
		g.orderBefore(container.start(), g.of(replica.Connection()).probes, effect)
	}
}

func excludesOtherReplicas(bundle *state.Resource) bool {
	return bundle.Config().Bundle.ReplicasPerHost == 1
}

// rivalContainers lists the containers that cannot share a host with r, if r is a replica's container.
func rivalContainers(r *state.Resource) []*state.Resource {
	if !r.IsBundleContainer() || !excludesOtherReplicas(r.Parent()) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Parent().Copies()), func(other *state.Resource) bool { return other == r })
}

// orderReplicaFencing orders the fencing of a replica's guest with what is active there. The container
// always stops after what is in it, so the fencing cannot come before the stop itself, but only before its clone's.
func (g *Graph) orderReplicaFencing(r *resource, fence *step) {
	if r.Clone() == nil {
		return
	}
	stopping := g.of(r.Clone()).phases[steps.Stop]
	g.orderBefore(fence, stopping.begins, droppable)
	if stopping.notifications != nil {
		g.order(fence, stopping.notifications.postBegin, droppable)
	}
}

// beginningIn returns the steps that begin a change of an instance. A replica is promoted and demoted with its primitive.
func (g *Graph) beginningIn(instance *state.Resource, change steps.Purpose) []*step {
	if change == steps.Promote || change == steps.Demote {
		instance = instance.Service()
	}
	return g.of(instance).begins(change)
}

// endingIn returns the steps that end a change of an instance. To what depends on it,
// a replica has also stopped once its primitive has.
func (g *Graph) endingIn(instance *state.Resource, change steps.Purpose) []*step {
	if change != steps.Start {
		instance = instance.Service()
	}
	return g.ending(g.of(instance).change(change))
}

func isNotifyingBundle(r *state.Resource) bool { return r.IsBundle() && r.Cloning().Notify }

// stopsInBundle reports whether a change is the stop of the clone inside a bundle.
func stopsInBundle(clone *resource, change steps.Purpose) bool {
	return change == steps.Stop && clone.Parent().IsBundle()
}

// colocationUnit returns what a primitive counts as for the colocations that name a primary: its
// top-level resource, or itself if it is a replica's container, address or connection.
func colocationUnit(r *state.Resource) *state.Resource {
	if r.Replica() != nil && !r.IsBundlePrimitive() {
		return r
	}
	return r.Top()
}

// startsNothingInBundle reports whether a milestone begins the start of a bundle's clone for no more than
// a promoted instance that was lost and cannot return. The bundle does not begin to start for that.
func (s *step) startsNothingInBundle() bool {
	if s.Task != cib.TaskStart || !s.Resource.IsClone() || !s.Resource.Parent().IsBundle() {
		return false
	}
	return !slices.ContainsFunc(s.parts, func(part *step) bool {
		lostPromoted := part.owner.Role() == cib.RolePromoted && part.owner.Failed()
		return part.planned() || part.wanted() && !lostPromoted
	})
}

// tellPartsOfFencing has the parts of a bundle with notifications start knowing where they were fenced.
func (g *Graph) tellPartsOfFencing(bundle *state.Resource) {
	for _, part := range bundle.Children() {
		if stop := g.firstFencedStop(part); stop != nil && part.IsPrimitive() && cib.BoolOr(part.Meta().Get("notify"), false) {
			g.of(part).start().Meta = withOnlyStop(nil, stop)
		}
	}
}
