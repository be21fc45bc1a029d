package scheduler

import (
	"time"

	"systole/cib"
)

// readMembership finds out which nodes are up, and which must be fenced. Remote
// and guest nodes are only prepared here: their connections' history decides.
func (c *cluster) readMembership() {
	for _, n := range c.nodes {
		n.standby = cib.BoolOr(n.attrs["standby"], false)
		n.maintenance = cib.BoolOr(n.attrs["maintenance"], false)
		shutdown := n.attrs["shutdown"]
		n.shutdown = shutdown != "" && shutdown != "0"
		switch {
		case n.state == nil:
			n.unseen = n.kind == Controller || n.kind == Remote && n.connection != nil
			// Nobody dials a remote in maintenance mode, or one that is disabled, so its silence says nothing.
			untried := n.unseen && n.kind == Remote && (c.options.Maintenance || n.connection.roleLimit == cib.RoleStopped)
			if n.unseen && !untried && c.options.Fencing && c.options.StartupFencing {
				n.unclean, n.fenceReason = true, "it has never been seen"
			}
		case n.isRemote():
			n.wasFenced, n.doubtful = n.state.Fenced || n.state.Vacant, n.state.Doubtful
			n.maintenance = n.maintenance || n.connection != nil && !n.connection.managed
			n.discovery = cib.BoolOr(n.attrs["resource-discovery-enabled"], true) || n.kind == Remote && !c.options.Fencing
		default:
			c.readController(n)
		}
	}
	if c.noQuorum != cib.QuorumFence {
		return
	}
	for _, n := range c.nodes {
		if n.kind == Controller && n.online {
			c.condemn(n, "the cluster has no quorum")
		}
	}
}

func (c *cluster) readController(n *node) {
	s := n.state
	n.expectedUp = !n.shutdown && s.Expected == cib.JoinMember
	if !c.options.Fencing {
		n.online = s.InCluster && s.Online && s.Join == cib.JoinMember
		if s.InCluster && !s.Online && n.expectedUp {
			c.condemn(n, "its agent is down unexpectedly")
		}
		return
	}
	terminate := n.terminating()
	n.online = s.InCluster
	switch {
	case n.shutdown:
		n.online = s.Online
	case s.Unseen:
		c.condemn(n, "it has never been seen")
	case s.Join == cib.JoinBanned:
		c.condemn(n, "it was refused when it tried to join")
	case terminate && !s.InCluster && !s.Online && s.Join != cib.JoinMember:
		// It was asked to go, and has gone.
	case s.Expected != cib.JoinMember && !s.Online && c.pendingTooLong(s):
		c.condemn(n, "it has not joined within node-pending-timeout")
	case !terminate && s.Expected != cib.JoinMember:
		n.pending = s.InCluster || s.Online
		n.standby = n.standby || n.pending
	case !s.InCluster:
		c.condemn(n, "it is no longer part of the cluster")
	case !s.Online:
		c.condemn(n, "its agent is no longer running")
	case terminate:
		c.condemn(n, "fencing was requested")
	case s.Join != cib.JoinMember:
		n.pending, n.standby = true, true
	}
}

func (c *cluster) pendingTooLong(s *cib.NodeState) bool {
	// A time of 1 is only an old way of saying "true".
	if c.options.PendingTimeout == 0 || s.Since <= 1 {
		return false
	}
	deadline := time.Unix(s.Since, 0).Add(c.options.PendingTimeout)
	c.recheck(deadline)
	return !c.now.Before(deadline)
}

func (n *node) terminating() bool {
	value := n.attrs["terminate"]
	return cib.BoolOr(value, cib.ScoreOr(value, 0) > 0)
}

// readRemote judges a remote or guest node by the state of its connection.
func (c *cluster) readRemote(n *node) {
	connection := n.connection
	if connection == nil {
		return
	}
	n.online = connection.role == cib.RoleStarted
	n.maintenance = n.maintenance || connection.maintenance
	// A node that has asked to leave waits for the stop of its connection.
	if asked := n.attrs["shutdown"]; asked != "" && asked != "0" && connection.managed {
		connection.next = cib.RoleStopped
		connection.because(n.name + " is shutting down")
	}
	n.shutdown = n.shutdown || connection.next == cib.RoleStopped
	container, host := connection.container, n.host()
	switch {
	case container != nil && container.failed:
		n.online, n.reset = false, true
	case connection.failed:
		n.online = false
	case connection.role == cib.RoleStopped || container != nil && container.role == cib.RoleStopped:
		n.online, n.reset = false, false
	case host != nil && !host.online && host.unclean:
		n.online, n.reset = false, true
	}
}

// condemn marks a node for fencing. A guest is fenced by stopping its container.
func (c *cluster) condemn(n *node, reason string) {
	container := n.container()
	switch {
	case container != nil:
		if container.failed || !container.managed {
			return
		}
		n.reset, container.failed, container.mustStop = true, true, true
		container.because("its guest " + n.name + " must be fenced: " + reason)
	case n.connection != nil && n.connection.heldContainer:
		// The guest's container has left the configuration, and its stop will do.
		n.connection.failed, n.connection.mustStop = true, true
	case n.isRemote() && n.connection != nil && !n.connection.managed:
		n.unclean = true
	default:
		n.unclean, n.reset = true, n.isRemote()
	}
	if n.fenceReason == "" {
		n.fenceReason = reason
	}
}

// canFence reports whether this partition is able and allowed to fence a node.
func (c *cluster) canFence(n *node) bool {
	if container := n.container(); container != nil {
		for _, host := range container.active {
			if !host.online && !c.canFence(host) {
				return false
			}
		}
		return true
	}
	if !c.options.Fencing || c.lacksFenceDevice() {
		return false
	}
	// Without quorum, only the partition's own members may be fenced.
	return c.noQuorum == cib.QuorumIgnore || n.online
}
