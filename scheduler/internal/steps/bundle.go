package steps

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// probeBundle probes each replica's parts on the nodes, and its primitive only on its own guest.
func (l *List) probeBundle(bundle *state.Resource, nodes []*state.Node) {
	for _, replica := range bundle.Replicas() {
		for _, n := range nodes {
			for _, part := range [...]*state.Resource{replica.Address(), replica.Container(), replica.Connection()} {
				if part != nil {
					l.probe(part, n)
				}
			}
		}
		if replica.Inner() != nil && l.Liveness(replica.Node()).Healthy() {
			l.probe(replica.Inner(), replica.Node())
		}
	}
}

// clearChangedBundleConnections clears the failures of the replicas' connections
// whose addresses have changed, as they do when a container is placed on another host.
func (l *List) clearChangedBundleConnections() {
	for _, f := range l.cluster.LastFailures() {
		if r := f.Resource; r.IsBundleConnection() && l.cluster.FailedWithOtherParameters(f, l.containerTarget(r)) {
			l.addChore(state.Chore{Kind: cib.ActionClearFailures, Resource: r, Node: f.Node(), Reason: state.ReasonChangedSinceFailure})
		}
	}
}
