package state

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"systole/cib"
)

// Replica is one copy of a bundle.
type Replica struct {
	name                                  string
	address, container, connection, inner *Resource
	node                                  *Node
}

// Name returns the replica's name, which is also that of its guest.
func (p *Replica) Name() string { return p.name }

// Address returns the resource that holds the replica's IP address, or nil.
func (p *Replica) Address() *Resource { return p.address }

// Container returns the replica's container.
func (p *Replica) Container() *Resource { return p.container }

// Connection returns the connection of the replica's guest. It is nil if the bundle has no primitive.
func (p *Replica) Connection() *Resource { return p.connection }

// Inner returns the replica's instance of the bundle's primitive, or nil.
func (p *Replica) Inner() *Resource { return p.inner }

// Node returns the guest inside the container, or nil.
func (p *Replica) Node() *Node { return p.node }

// Replica returns the replica whose guest the node is, or nil. Such a node runs nothing else.
func (n *Node) Replica() *Replica { return n.replica }

// Replica returns the replica that r is a part of, or nil.
func (r *Resource) Replica() *Replica { return r.replica }

// Replicas lists a bundle's replicas.
func (r *Resource) Replicas() []*Replica { return r.replicas }

// IsBundleContainer reports whether r is the container of a replica.
func (r *Resource) IsBundleContainer() bool { return r.replica != nil && r == r.replica.container }

// IsBundleConnection reports whether r is the connection of a replica.
func (r *Resource) IsBundleConnection() bool { return r.replica != nil && r == r.replica.connection }

// IsBundlePrimitive reports whether r is an instance of a bundle's primitive.
func (r *Resource) IsBundlePrimitive() bool { return r.replica != nil && r == r.replica.inner }

// InnerClone returns the clone of a bundle's primitive, or nil.
func (r *Resource) InnerClone() *Resource {
	if !r.IsBundle() || len(r.config.Children) == 0 {
		return nil
	}
	return r.children[len(r.children)-1]
}

// Service returns the primitive inside a replica's container, if r is a part of a replica that has one, or else r.
func (r *Resource) Service() *Resource {
	if r.replica != nil && r.replica.inner != nil {
		return r.replica.inner
	}
	return r
}

// Copies lists a clone's instances, or a bundle's containers.
func (r *Resource) Copies() []*Resource {
	if r.IsClone() {
		return r.children
	}
	return r.containers
}

// AttributeHolder returns the node that holds r's node attributes for n. That is n itself, unless n is a
// guest and r has container-attribute-target=host. Then it is host, the node that runs the guest.
func (r *Resource) AttributeHolder(n, host *Node) *Node {
	if r.usesHostAttributes && host != nil {
		return host
	}
	return n
}

// HostScoreAttribute names the attribute on a host that holds the promotion score of the primitive inside the
// container r. It is "" if the score is not kept on the host, or if another replica on that host shares the attribute.
func (r *Resource) HostScoreAttribute(host *Node) string {
	inner := r.Service()
	if !r.IsBundleContainer() || !inner.Promotable() || !inner.usesHostAttributes {
		return ""
	}
	shares := func(other *Resource) bool { return other != r && other.IsBundleContainer() && other.parent == r.parent }
	if slices.ContainsFunc(host.running, shares) {
		return ""
	}
	return "master-" + inner.config.ID
}

// ownCopyOf returns the instance of a bundle's primitive that belongs on this
// node, or nil if the node is not one of that bundle's guests.
func (n *Node) ownCopyOf(r *Resource) *Resource {
	if n.replica != nil && n.replica.inner.definition == r.definition {
		return n.replica.inner
	}
	return nil
}

const (
	defaultControlPort = "3121"
	// hostAddress in a connection's addr stands for the node that runs the container.
	hostAddress = "#uname"
)

// addReplicas expands a bundle into the resources that run it.
func (c *Cluster) addReplicas(bundle *Resource) {
	var inner *Resource
	if len(bundle.config.Children) > 0 {
		config := innerCloneConfig(bundle.config, bundle.inheritable, bundle.config.Children[0].Meta.Fill(nil, c.holdsNow))
		inner = c.build(c.define(config, bundle.definition), bundle, noInstance)
		bundle.cloning.Promotable, bundle.cloning.Notify = inner.cloning.Promotable, inner.cloning.Notify
	}
	addresses := replicaAddresses(bundle.config.Bundle)
	for i, address := range addresses {
		replica := &Replica{name: bundle.id + "-" + strconv.Itoa(i)}
		reachedAt := hostAddress
		if address.IsValid() {
			reachedAt = address.String()
			replica.address = c.addPart(bundle, replica, addressConfig(bundle.config, reachedAt))
		}
		replica.container = c.addPart(bundle, replica, containerConfig(bundle.config, i, addresses))
		if inner != nil {
			port := cmp.Or(bundle.config.Bundle.ControlPort, defaultControlPort)
			replica.connection = c.addPart(bundle, replica, newConnection(replica.name, replica.container.id, reachedAt, port))
			replica.inner, replica.node = inner.children[i], c.addNode(replica.name, replica.name, Guest)
			replica.inner.replica, replica.node.replica = replica, replica
		}
		bundle.replicas, bundle.containers = append(bundle.replicas, replica), append(bundle.containers, replica.container)
	}
	if inner != nil {
		bundle.addChild(inner)
	}
}

func (c *Cluster) addPart(bundle *Resource, replica *Replica, config *cib.Resource) *Resource {
	d := c.define(config, bundle.definition)
	d.cloning = CloneOptions{}
	part := bundle.addChild(c.build(d, bundle, noInstance))
	part.replica = replica
	return part
}

// replicaAddresses gives each replica's address. The addresses are not valid if the
// bundle has no ip-range-start. IPv4 addresses that end in .0 or .255 are skipped.
func replicaAddresses(b *cib.Bundle) []netip.Addr {
	addresses, next := make([]netip.Addr, b.Replicas), b.FirstAddress
	for i := range addresses {
		addresses[i], next = next, next.Next()
		for next.Is4() && next.As4()[3]%255 == 0 {
			next = next.Next()
		}
	}
	return addresses
}
