package state

import (
	"cmp"
	"slices"

	"systole/cib"
)

// requireFencing notes that a node must be fenced. The first reason given is kept.
func (n *Node) requireFencing(reason string) {
	switch {
	case n.Container() != nil:
		n.fenceThroughContainer(reason)
	case n.connection != nil && n.connection.hadContainer:
		// The guest's container has left the configuration, and the container's stop fences the guest.
		n.connection.requireRecovery()
		n.liveness.FenceReason = cmp.Or(n.liveness.FenceReason, reason)
	default:
		n.liveness = n.FencedByDevice(n.liveness, reason)
	}
}

// FencedByDevice returns the liveness of a controller or a remote node once it must be fenced.
func (n *Node) FencedByDevice(p Liveness, reason string) Liveness {
	p.Unclean, p.FenceReason = true, cmp.Or(p.FenceReason, reason)
	if n.kind != Controller && (n.connection == nil || n.connection.managed) {
		p.FenceDue = true
	}
	return p
}

// CanFence reports whether this partition is able and allowed to fence a node that is, or is not, online.
func (c *Cluster) CanFence(n *Node, online bool) bool {
	if container := n.Container(); container != nil {
		return !slices.ContainsFunc(container.active, c.isBeyondReach)
	}
	return c.WhyNoFencing(online) == ""
}

// isBeyondReach reports whether a node is offline and cannot be fenced, so that nothing on it can be stopped.
func (c *Cluster) isBeyondReach(n *Node) bool { return !n.liveness.Online && !c.CanFence(n, false) }

// WhyNoFencing says why no device can fence a node that is, or is not, online. It is empty if one can.
func (c *Cluster) WhyNoFencing(online bool) string {
	switch {
	case !c.options.Fencing:
		return "fencing is disabled"
	case c.LacksFenceDevice():
		return "there is no fence device"
	case c.quorumPolicy != cib.QuorumIgnore && !online:
		// Without quorum, only the partition's own members may be fenced.
		return "the cluster has no quorum"
	}
	return ""
}

// FenceDevices lists the fence devices, with each instance of a cloned one.
func (c *Cluster) FenceDevices() []*Resource { return c.fenceDevices }

// LacksFenceDevice reports whether fencing is enabled with nothing to do it. A
// device that has left the configuration counts until its history is erased.
func (c *Cluster) LacksFenceDevice() bool { return c.noDeviceConfigured() && !c.removedDevice }

func (c *Cluster) noDeviceConfigured() bool {
	watchdog := c.options.HaveWatchdog || c.options.WatchdogTimeout != 0
	return c.options.Fencing && len(c.fenceDevices) == 0 && !watchdog
}

// requireFenceDevice stops managing all resources if fencing is enabled without a device, since no failure could be fenced.
func (c *Cluster) requireFenceDevice() {
	if c.noDeviceConfigured() && len(c.topLevel) > 0 {
		c.Problemf("Nothing can start: fencing is enabled, but there is no fence device. Add one, or set fencing-enabled=false.")
	}
	if c.LacksFenceDevice() {
		for r := range c.Primitives() {
			r.awaitsFenceDevice = true
		}
	}
}

// UsesUnfencing reports whether any device provides unfencing, or any resource requires it.
func (c *Cluster) UsesUnfencing() bool { return c.unfencing }

// NeedsUnfencing reports whether a resource may start only on a node that has been unfenced.
func (c *Cluster) NeedsUnfencing(r *Resource) bool {
	return r.requires == RequiresUnfencing || r.requires == requiresDefault && c.unfencing
}
