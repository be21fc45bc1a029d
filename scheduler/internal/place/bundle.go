package place

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// placeBundle places the containers as a clone's instances are placed, and then all that goes with each.
func (p *Placement) placeBundle(bundle *resource) {
	p.placePrimaries(bundle)
	p.distribute(bundle, len(bundle.Replicas()), bundle.Config().Bundle.ReplicasPerHost)
	for _, replica := range bundle.Replicas() {
		if replica.Address() != nil {
			p.place(p.of(replica.Address()), nil)
		}
		if replica.Connection() != nil {
			p.routeThroughHost(replica)
			p.place(p.of(replica.Connection()), nil)
		}
	}
	if bundle.InnerClone() == nil {
		return
	}
	inner := p.of(bundle.InnerClone())
	inner.progress = deciding
	for _, instance := range inner.Children() {
		p.place(p.of(instance), nil)
	}
	if inner.Promotable() {
		p.promote(inner)
	}
	inner.progress = decided
}

// routeThroughHost colocates the connection of a replica on a remote node with that
// node's connection, since only the controller that holds the latter can reach the replica.
func (p *Placement) routeThroughHost(replica *state.Replica) {
	host := p.Target(replica.Container())
	if host == nil || host.Connection() == nil {
		return
	}
	l := score.Together(replica.Connection(), host.Connection(), cib.Infinity)
	dependent, primary := p.of(l.Dependent()), p.of(l.Primary())
	dependent.primaries = append(slices.Clip(dependent.primaries), l)
	primary.dependents = append(slices.Clip(primary.dependents), l)
}

// staysWithContainer reports whether a bundle's primitive is assigned to its replica's guest even if that
// guest is not usable yet. Whether the primitive can start then depends on whether its container does.
func (p *Placement) staysWithContainer(r *resource) bool {
	guest := r.Replica().Node()
	return r.sheet.Of(guest) >= 0 && !guest.Mode().Standby
}

// ignoresConnection reports whether a replica's connection is left out of the container's score
// for a remote node that the container prefers. The connection cannot run on a remote node, and
// would pull the container to a controller, from which the next plan would move it back.
func ignoresConnection(container, dependent *resource, n *node, preference cib.Score) bool {
	return dependent.IsBundleConnection() && dependent.Container() == container.Resource && preference > 0 && !n.IsController()
}

// constraintNode returns the node by which constraints know an instance: for one
// in a bundle, the host of its container. It is nil if the instance has no node.
func (p *Placement) constraintNode(instance *state.Resource) *state.Node {
	n := p.Target(instance)
	if n != nil && instance.IsBundlePrimitive() {
		return p.Target(instance.Replica().Container())
	}
	return n
}
