package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// addBundle adds the milestones around a bundle's changes. Other resources see a bundle start
// and stop with its containers, and be promoted and demoted with the primitives inside them.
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
	// Only a promotable bundle finishes each change before the next. In any other, one replica may start while another stops.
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

// orderReplicaFencing orders the fencing of a replica's guest with a resource in that guest. The guest
// is fenced by its container's stop, which comes after the resource's stop. So the fencing is ordered
// only before the stop of the resource's clone, and that order is dropped if it closes a loop.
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

// endingIn returns the steps that end a change of an instance. A replica's start ends
// with its container's, and every other change with that of the primitive inside.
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

// colocationUnit returns the resource that colocations name when they mean the primitive r. That is r's
// top-level resource, except that a replica's container, address and connection are named themselves.
func colocationUnit(r *state.Resource) *state.Resource {
	if r.Replica() != nil && !r.IsBundlePrimitive() {
		return r
	}
	return r.Top()
}

// startsNothingInBundle reports whether a milestone begins the start of a bundle's clone, although the only instances to
// start are promoted ones that were lost and cannot start again. The bundle's own start is then left out of the plan.
func (s *step) startsNothingInBundle() bool {
	if s.Task != cib.TaskStart || !s.Resource.IsClone() || !s.Resource.Parent().IsBundle() {
		return false
	}
	return !slices.ContainsFunc(s.parts, func(part *step) bool {
		lostPromoted := part.owner.Role() == cib.RolePromoted && part.owner.Failed()
		return part.planned() || part.wanted() && !lostPromoted
	})
}

// tellPartsOfFencing gives the start of each fenced part of a notifying bundle the variables that name its stop.
func (g *Graph) tellPartsOfFencing(bundle *state.Resource) {
	for _, part := range bundle.Children() {
		if stop := g.firstFencedStop(part); stop != nil && part.IsPrimitive() && cib.BoolOr(part.Meta().Get("notify"), false) {
			g.of(part).start().Meta = withOnlyStop(nil, stop)
		}
	}
}
