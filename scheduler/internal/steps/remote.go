package steps

import (
	"cmp"

	"systole/cib"
	"systole/scheduler/internal/place"
	"systole/scheduler/internal/state"
)

// TaskGuestFenced labels the milestone at which a guest is known to be down,
// because its container has stopped or its host was fenced.
const TaskGuestFenced cib.Task = "guest-fenced"

// isDown reports whether no agent can be run on a node. A guest that is merely
// offline does not count as down, since the plan may start its connection first.
func (l *List) isDown(n *state.Node) bool {
	liveness := l.Liveness(n)
	if n.Kind() != state.Guest {
		return !liveness.Online
	}
	// A guest that cannot be fenced does not come back, even if its connection is placed.
	return liveness.FenceDue && (!liveness.Online || !l.cluster.CanFence(n, false))
}

// losesConnection reports whether a node has a connection that is to stop.
func (l *List) losesConnection(n *state.Node) bool {
	return n.Connection() != nil && l.placement.NextRole(n.Connection()) == cib.RoleStopped
}

// containerTarget returns the node that a resource's container is placed on, or nil.
func (l *List) containerTarget(r *state.Resource) *state.Node {
	if r.Container() == nil {
		return nil
	}
	return l.placement.Target(r.Container())
}

// couldBeFoundOn reports whether a probe of a primitive on a node can tell anything.
func couldBeFoundOn(r *state.Resource, n *state.Node) bool {
	switch {
	case r.Container() != nil && !r.IsConnection():
		return false // Its agent looks into the container, which may not be running.
	case r.HoldsGuest():
		return n.Kind() != state.Guest
	}
	return n.IsController() || !r.NeedsController()
}

// isGuestGoingDown reports whether a node is a guest whose container is stopped,
// or is to stop. Nothing can be active there afterwards, so it is not probed.
func (l *List) isGuestGoingDown(n *state.Node) bool {
	container := n.Container()
	if container == nil {
		return false
	}
	stopped := container.Role() == cib.RoleStopped || l.placement.NextRole(container) == cib.RoleStopped
	moves := l.placement.Target(container) != container.CurrentNode()
	return stopped || moves || container.Failed() || l.Liveness(n).FenceDue
}

// isLostRemote reports whether only fencing can act on a remote node.
func (l *List) isLostRemote(n *state.Node) bool {
	return n.Kind() == state.Remote && n.Connection() != nil && l.placement.Link(n) == place.LinkLost
}

func (l *List) fenceRemote(n *state.Node, reason string) {
	// The stop of a removed guest's container fences that guest.
	if !n.Connection().HadContainer() {
		l.node(n).liveness = n.FencedByDevice(l.Liveness(n), reason)
	}
}

// fenceLostRemotes fences the remote nodes that are offline, and that cannot be connected to be probed.
func (l *List) fenceLostRemotes() {
	for _, n := range l.cluster.Nodes() {
		if !l.Liveness(n).Online && l.isLostRemote(n) {
			l.fenceRemote(n, "its connection has failed, and cannot be made again")
		}
	}
}

func reasonMayBeActive(r *state.Resource) string {
	return r.ID() + " may be active there, and the connection cannot be made again"
}

// answersByFencing has a lost remote node fenced instead of probed, and reports whether the node can be fenced.
func (l *List) answersByFencing(r *state.Resource, n *state.Node) bool {
	if !l.isLostRemote(n) {
		return false
	}
	l.fenceRemote(n, reasonMayBeActive(r))
	return l.cluster.CanFence(n, l.Liveness(n).Online)
}

// fenceRemotesWithStops fences the lost remote nodes on which something would have to be stopped.
func (l *List) fenceRemotesWithStops() {
	for i := range l.own {
		if s := &l.own[i]; s.Task == cib.TaskStop && l.isLostRemote(s.Node) {
			l.fenceRemote(s.Node, reasonMayBeActive(s.Resource))
		}
	}
}

// listGuestFencing lists the milestone at which each guest that is due for fencing is known to be down.
func (l *List) listGuestFencing() {
	for _, n := range l.cluster.Nodes() {
		if liveness := l.Liveness(n); n.Kind() == state.Guest && liveness.FenceDue && l.cluster.CanFence(n, liveness.Online) {
			l.node(n).fenced = true
			l.ofNodes = append(l.ofNodes, Step{
				Purpose: Fence, Kind: cib.ActionMilestone, Task: TaskGuestFenced, Node: n, Needed: true,
				Reason: cmp.Or(liveness.FenceReason, "its container has failed or is lost"),
			})
		}
	}
}
