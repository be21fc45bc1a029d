package score

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// connectionAffinity keeps a replica's connection on the node of its container,
// but lets it go elsewhere if that node cannot hold a connection.
const connectionAffinity = 10000

// runsOnHost reports whether r is a replica's container or its address. A bundle's
// location constraints are about where those go.
func runsOnHost(r *state.Resource) bool {
	return r.IsBundleContainer() || r.Replica() != nil && r == r.Replica().Address()
}

// runsInBundle reports whether r is an instance of a bundle's primitive, or the clone of those.
func runsInBundle(r *state.Resource) bool {
	return r.IsBundlePrimitive() || r.IsClone() && r.Parent().IsBundle()
}

// guestsOf lists the nodes of the replicas that r runs in.
func guestsOf(r *state.Resource) (guests Table) {
	for instance := range r.Primitives() {
		if replica := instance.Replica(); replica != nil {
			guests = guests.With(replica.Node(), 0)
		}
	}
	return guests
}

// colocateReplicas ties each replica's address and connection to its container.
func (s *Scores) colocateReplicas(bundle *state.Resource) {
	for _, replica := range bundle.Replicas() {
		if replica.Address() != nil {
			s.colocate(Together(replica.Address(), replica.Container(), cib.Infinity))
		}
		if replica.Connection() != nil {
			s.colocate(Together(replica.Connection(), replica.Container(), connectionAffinity))
		}
	}
}
