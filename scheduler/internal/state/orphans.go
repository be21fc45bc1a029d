package state

import (
	"slices"

	"systole/cib"
)

// addOrphan makes the resource for a history that belongs to nothing in the configuration.
func (c *Cluster) addOrphan(history *cib.History) *Resource {
	// A group or a unique clone may now have the id of a removed primitive. byID must go on giving the configured resource.
	namesake := c.byID[history.ID]
	if namesake != nil {
		if i := slices.IndexFunc(c.topLevel, func(r *Resource) bool { return r.orphan && r.id == history.ID }); i >= 0 {
			return c.topLevel[i]
		}
	}
	r := c.build(c.define(&cib.Resource{ID: history.ID, Agent: history.Agent}, nil), nil, noInstance)
	if namesake != nil {
		c.byID[history.ID] = namesake
	}
	r.orphan, r.hadContainer = true, history.Container != ""
	r.managed = r.managed && c.options.StopRemovedResources
	c.topLevel = append(c.topLevel, r)
	c.removedDevice = c.removedDevice || r.IsFenceDevice()
	if history.Agent.IsConnection() {
		c.addOrphanNode(r)
	}
	return r
}

// addOrphanNode adds a remote node whose connection is no longer configured,
// so that the resources on the node can be stopped before the connection is.
func (c *Cluster) addOrphanNode(connection *Resource) {
	n := c.Node(connection.id)
	if n == nil {
		n = c.addNode(connection.id, connection.id, Remote)
		if i := slices.IndexFunc(c.status.Nodes, func(s cib.NodeState) bool { return s.Name == n.name }); i >= 0 {
			n.status = &c.status.Nodes[i]
			c.unread = append(c.unread, n)
		}
		c.readAttributes(n)
	}
	if n.kind != Controller {
		n.connection, connection.connectedNode, n.liveness.ShuttingDown = connection, n, true
	}
}
