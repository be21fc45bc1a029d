package place

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// placeConnections places the connections before all else, since they decide which remote nodes there are.
func (p *Placement) placeConnections(order []*state.Resource) {
	for _, r := range order {
		if r.IsConnection() {
			route, _ := r.UnfinishedMigration()
			p.place(p.of(r), route.Target)
		}
	}
}

// followConnection brings a remote or guest node up or down, as its connection is placed.
func (p *Placement) followConnection(connection *resource) {
	n := p.node(connection.ConnectedNode())
	liveness := n.liveness
	if p.willBeConnected(n.Node) {
		liveness.Online = true
		if liveness.AwaitsConnection {
			liveness.Unclean, liveness.FenceDue = false, false
		}
	} else {
		liveness.ShuttingDown = true
	}
	n.setLiveness(liveness)
}

// wouldDropConnection reports whether moving a healthy primary for the sake of a
// dependent would break that dependent's connection, and so restart all that runs behind it.
func wouldDropConnection(dependent, primary *state.Resource) bool {
	// The connection of a guest outside a bundle has to be wherever its container is.
	independent := dependent.IsConnection() && (dependent.Container() == nil || dependent.IsBundleConnection())
	return independent && !dependent.AllowsMigration() && len(primary.ActiveNodes()) == 1 && !primary.Failed()
}

// PlannedHost returns the node that a guest's container is placed on, or else is active on. It is nil for any other node.
func (p *Placement) PlannedHost(n *state.Node) *state.Node {
	if container := n.Container(); container != nil && p.Target(container) != nil {
		return p.Target(container)
	}
	return n.Host()
}

// Link says how a remote node can be reached in the course of the plan.
type Link uint8

// The links.
const (
	// LinkUp is connected now, and will be: an action can be sent at once.
	LinkUp Link = iota
	// LinkLater is not connected now, but is expected to be: an action has to wait.
	LinkLater
	// LinkClosing is connected now, or is cleanly stopped, and will be stopped: an action has to come first.
	LinkClosing
	// LinkLost has broken, and will not be made again: only fencing can act on the node.
	LinkLost
)

// Link says how a node that has a connection can be reached.
func (p *Placement) Link(n *state.Node) Link {
	connection := n.Connection()
	var holder state.Liveness // of the node that holds the connection now
	if current := connection.CurrentNode(); current != nil {
		holder = p.Liveness(current)
	}
	if p.willBeConnected(n) {
		if _, migrating := connection.UnfinishedMigration(); holder.Healthy() && !migrating {
			return LinkUp
		}
		return LinkLater
	}
	if !holder.Unclean && !connection.Failed() {
		return LinkClosing
	}
	if !holder.Unclean && n.AwaitsReconnectInterval() {
		return LinkLater
	}
	return LinkLost
}

func (p *Placement) willBeConnected(n *state.Node) bool {
	connection := p.of(n.Connection())
	return connection.target != nil && connection.next != cib.RoleStopped
}
