package scheduler

import (
	"slices"

	"systole/cib"
)

func (c *cluster) addOrphanInstance(clone *resource) *resource {
	instance := c.addInstance(clone)
	for r := range instance.all() {
		r.orphan = true
	}
	return instance
}

func (c *cluster) addOrphan(history *cib.History) *resource {
	shadowed := c.byName[history.ID]
	for _, top := range c.tops {
		if shadowed != nil && top.orphan && top.id == history.ID {
			return top
		}
	}
	r := c.build(c.define(&cib.Resource{ID: history.ID, Agent: history.Agent}, nil), nil, -1)
	if shadowed != nil {
		c.byName[history.ID] = shadowed
	}
	r.orphan, r.heldContainer = true, history.Container != ""
	r.managed = r.managed && c.options.StopRemovedResources
	c.tops = append(c.tops, r)
	c.removedDevice = c.removedDevice || r.isFenceDevice()
	if history.Agent.IsConnection() {
		c.addOrphanNode(r)
	}
	return r
}

// addOrphanNode brings back a remote node whose connection has left the
// configuration, so that what runs on it is stopped first.
func (c *cluster) addOrphanNode(connection *resource) {
	n := c.node(connection.id)
	if n == nil {
		n = c.addNode(connection.id, connection.id, Remote)
		n.index = int32(len(c.nodes) - 1)
		if i := slices.IndexFunc(c.status.Nodes, func(s cib.NodeState) bool { return s.Name == n.name }); i >= 0 {
			n.state = &c.status.Nodes[i]
			c.late = append(c.late, n)
		}
		c.readAttributes(n)
	}
	if n.isRemote() {
		n.connection, connection.guest, n.shutdown = connection, n, true
	}
}

func (c *cluster) adoptContainer(orphan, container *resource) {
	if container == nil || orphan.container != nil || !container.isPrimitive() {
		return
	}
	orphan.container = container
	container.launched = append(container.launched, orphan)
	if orphan.guest != nil {
		orphan.guest.kind = Guest
	}
}
