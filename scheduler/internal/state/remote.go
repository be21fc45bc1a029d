package state

import (
	"cmp"
	"slices"

	"systole/cib"
)

// Connection returns the resource that reaches a remote or guest node, or nil.
func (n *Node) Connection() *Resource { return n.connection }

// Container returns the resource that holds a guest, or nil.
func (n *Node) Container() *Resource {
	if n.connection == nil {
		return nil
	}
	return n.connection.container
}

// Host returns the node that a guest's container is active on, or nil.
func (n *Node) Host() *Node {
	if container := n.Container(); container != nil {
		return container.CurrentNode()
	}
	return nil
}

// AwaitsReconnectInterval reports whether a remote node has been fenced, and will be tried again later.
func (n *Node) AwaitsReconnectInterval() bool {
	return n.fencedEarlier && n.connection.failed && n.connection.reconnectInterval > 0
}

// ConnectedNode returns the remote or guest node that r is the connection of, or nil.
func (r *Resource) ConnectedNode() *Node { return r.connectedNode }

// IsConnection reports whether r is the connection of a remote or guest node.
func (r *Resource) IsConnection() bool { return r.connectedNode != nil }

// Container returns the resource that r runs in, or nil. A guest's connection counts as running in the guest's container.
func (r *Resource) Container() *Resource { return r.container }

// Contents lists the resources whose container r is.
func (r *Resource) Contents() []*Resource { return r.contents }

// HoldsGuest reports whether r is the container of a guest.
func (r *Resource) HoldsGuest() bool {
	return slices.ContainsFunc(r.contents, (*Resource).IsConnection)
}

// HadContainer reports whether r is an orphan that ran in a container.
func (r *Resource) HadContainer() bool { return r.hadContainer }

// OnlyNode returns the remote or guest node that r is confined to, because r's container
// is that node's connection or holds that node. It is nil for any other resource.
func (r *Resource) OnlyNode() *Node {
	switch {
	case r.container == nil || r.IsConnection():
		return nil
	case r.container.IsConnection():
		return r.container.connectedNode
	}
	if i := slices.IndexFunc(r.container.contents, (*Resource).IsConnection); i >= 0 {
		return r.container.contents[i].connectedNode
	}
	return nil
}

// NeedsController reports whether only a controller can run r: a fence device, a
// connection, or the container of a guest that is not in a bundle.
func (r *Resource) NeedsController() bool {
	return r.IsConnection() || r.IsFenceDevice() || r.replica == nil && r.HoldsGuest()
}

// addRemoteNodes adds the nodes that resources define, and returns the connections that guests imply.
func (c *Cluster) addRemoteNodes() (implied []*cib.Resource) {
	add := func(primitive *cib.Resource) {
		if primitive.Agent.IsConnection() {
			c.addNode(primitive.ID, primitive.ID, Remote)
		} else if connection := c.guestConnection(primitive); connection != nil {
			c.addNode(connection.ID, connection.ID, Guest)
			implied = append(implied, connection)
		}
	}
	for _, config := range c.config.Resources {
		switch config.Kind {
		case cib.KindPrimitive:
			add(config)
		case cib.KindGroup:
			for _, member := range config.Children {
				add(member)
			}
		default: // What is cloned cannot stand for one node.
		}
	}
	return implied
}

// guestConnection gives the connection that the meta attribute remote-node implies, or nil.
func (c *Cluster) guestConnection(container *cib.Resource) *cib.Resource {
	meta := container.Meta.Fill(nil, c.holdsNow)
	name := meta.Get("remote-node")
	if name == "" {
		return nil
	}
	if c.config.Resource(name) != nil {
		c.Problemf("The guest node of %s is ignored: its name %s is that of a resource.", container.ID, name)
		return nil
	}
	connection := newConnection(name, container.ID, meta.Get("remote-addr"), meta.Get("remote-port"))
	connection.Meta[0].Pairs = connection.Meta[0].Pairs.Fill(
		NonEmpty("is-managed", meta.Get("is-managed"), "allow-migrate", meta.Get("remote-allow-migrate")))
	connection.Operations = append(connection.Operations,
		newOperation(cib.TaskStart, "0", cmp.Or(meta.Get("remote-connect-timeout"), "60s")))
	return connection
}

func newConnection(id, container, address, port string) *cib.Resource {
	return &cib.Resource{
		ID: id, Agent: cib.Agent{Class: "ocf", Provider: "pacemaker", Type: "remote"},
		Meta:       newBlock("container", container),
		Params:     newBlock("addr", address, "port", port),
		Operations: []cib.OperationConfig{newOperation(cib.TaskMonitor, "30s", "30s")},
	}
}

func newOperation(task cib.Task, interval, timeout string) cib.OperationConfig {
	return cib.OperationConfig{
		Task: task, Interval: cib.DurationOr(interval, 0), Enabled: true,
		Attributes: NonEmpty("name", string(task), "timeout", timeout),
	}
}

func newBlock(namesAndValues ...string) cib.Blocks {
	return cib.Blocks{{Pairs: NonEmpty(namesAndValues...)}}
}

// linkRemote ties a primitive to its container, and a connection to its node.
func (c *Cluster) linkRemote(r *Resource) {
	if r.Agent().IsConnection() {
		if n := c.Node(r.id); n != nil && n.kind != Controller {
			r.connectedNode, n.connection = n, r
		}
	}
	r.putIn(c.byID[r.meta.Get("container")])
}

// putIn makes another primitive the container of r. Anything else, or nil, changes nothing.
func (r *Resource) putIn(container *Resource) {
	if container == nil || container == r || !container.IsPrimitive() {
		return
	}
	r.container = container
	container.contents = append(container.contents, r)
	if r.IsConnection() {
		r.connectedNode.kind = Guest
	}
}

// prepareRemote reads what is known of a remote or guest node before any history is.
func (c *Cluster) prepareRemote(n *Node) {
	if n.status != nil {
		n.fencedEarlier, n.mode.Doubtful = n.status.Fenced || n.status.Vacant, n.status.Doubtful
		n.mode.Maintenance = n.mode.Maintenance || n.connection != nil && !n.connection.managed
		// Without fencing, probes are all that keeps a resource from running twice.
		n.discovery = cib.BoolOr(n.attributes["resource-discovery-enabled"], true) || n.kind == Remote && !c.options.Fencing
		return
	}
	if n.kind == Guest || n.connection == nil {
		return
	}
	n.liveness.AwaitsConnection = true
	// In maintenance mode, or with its connection disabled, nobody tries to
	// connect to the node. It is not fenced for being silent.
	if !c.options.Maintenance && n.connection.targetRole != cib.RoleStopped {
		c.noteNeverSeen(n)
	}
}

// deriveRemoteLiveness gives a remote or guest node the liveness that follows from its connection and its container.
func (n *Node) deriveRemoteLiveness() {
	connection := n.connection
	if connection == nil {
		return
	}
	if n.askedToShutDown() && connection.managed {
		connection.roleCeiling = cib.RoleStopped
		connection.because(n.name + " is shutting down")
	}
	p, connected, lost := &n.liveness, n.isConnected(), n.isLostGuest()
	p.Online = connected && !connection.failed && !lost
	p.ShuttingDown = p.ShuttingDown || connection.roleCeiling == cib.RoleStopped
	// A node whose connection or container was stopped cleanly has nothing left to be fenced for.
	p.FenceDue = lost || p.FenceDue && (connected || connection.failed)
	n.mode.Maintenance = n.mode.Maintenance || connection.maintenance
}

// isConnected reports whether a node's connection, and its container if it has one, are active.
func (n *Node) isConnected() bool {
	container := n.Container()
	return n.connection.role == cib.RoleStarted && (container == nil || container.role != cib.RoleStopped)
}

// isLostGuest reports whether a guest's container has failed, or has vanished with its host.
func (n *Node) isLostGuest() bool {
	container := n.Container()
	if container == nil {
		return false
	}
	host := container.CurrentNode()
	hostLost := host != nil && !host.liveness.Online && host.liveness.Unclean
	return container.failed || hostLost && n.isConnected() && !n.connection.failed
}

// fenceThroughContainer has a guest fenced by the stop of its container.
func (n *Node) fenceThroughContainer(reason string) {
	container := n.Container()
	if container.failed || !container.managed {
		return
	}
	n.liveness.FenceDue, n.liveness.FenceReason = true, cmp.Or(n.liveness.FenceReason, reason)
	container.requireRecovery()
	container.because("its guest " + n.name + " must be fenced: " + reason)
}

// restartContainers restarts the containers of the resources that have failed in them.
func (c *Cluster) restartContainers() {
	for _, failure := range c.containerFailures {
		r, container, n := failure.Resource, failure.Resource.container, failure.record.node
		if failure.Operation.Task == cib.TaskStop && failure.stopWasMadeGood() {
			continue
		}
		switch {
		case r.IsConnection() && len(container.active) == 0 && !container.KnownOn(n):
			// The container's history has been erased. It must have run on the node
			// that held the connection, and only its stop can fence the guest.
			container.role = cib.RoleStarted
			container.markActive(n)
		case n.kind == Controller && r.replica == nil:
			container.addLeftover(n)
		}
		r.requireRecovery()
		container.mustRestart = true
		container.because(r.id + " failed in it")
	}
}

// stopWasMadeGood reports whether a failed stop no longer matters, because
// the resource or its container has been stopped or started since.
func (f Failure) stopWasMadeGood() bool {
	container, failed := f.Resource.container, f.Operation
	for _, rec := range container.records {
		for _, op := range rec.operations {
			sameNode := rec.node == f.record.node
			later := op.RanAfter(failed, sameNode)
			if !sameNode && !later && !failed.RanAfter(op, false) {
				// Timestamps from two nodes are equal. The operation counts as later if
				// the container has left the node where the stop failed.
				later = !container.ActiveOn(f.record.node)
			}
			if later && op.AsExpected() && (op.Task == cib.TaskStop || op.Task == cib.TaskStart) {
				return true
			}
		}
	}
	return f.record.supersedes(failed)
}
