package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
)

// resource is a primitive, a group, a clone or a bundle in one run. A clone has
// a tree of resources for each instance; those share their definitions.
type resource struct {
	*definition
	// id has the instance's number, if there is one.
	id       string
	instance int
	parent   *resource
	children []*resource
	// replica is set on each part of a bundle's replica.
	replica  *replica
	replicas []*replica
	// container is the resource that this one runs in, and launched the reverse.
	container *resource
	launched  []*resource
	// guest is the node that this resource is the connection of.
	guest *node
	// orphan is true if it has history but no place in the configuration.
	orphan bool

	managed, maintenance bool
	condition
	placement
	phases [phaseCount]phase
	// probes and monitors are this primitive's steps of those kinds.
	probes, monitors         []*step
	reloads, strays, cancels []*step
	reloadOn                 []*node
	chores                   []*chore
	migration                *migration
	// group numbers the top-level resources that are tied together.
	group int
	view  *Resource
	// reason says why it cannot be left as it is.
	reason string
}

// because records the first reason for acting on a resource.
func (r *resource) because(reason string) {
	if r.reason == "" {
		r.reason = reason
	}
}

func (r *resource) isPrimitive() bool { return r.Kind == cib.KindPrimitive }

// replicated reports whether r is a clone or a bundle.
func (r *resource) replicated() bool { return r.Kind == cib.KindClone || r.Kind == cib.KindBundle }

func (r *resource) top() *resource {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// clone returns the clone that r is, or is in, or nil.
func (r *resource) clone() *resource {
	for r != nil && r.Kind != cib.KindClone {
		r = r.parent
	}
	return r
}

// anonymous reports whether r is in a clone whose instances are interchangeable.
func (r *resource) anonymous() bool { return r.instance >= 0 && !r.unique }

// historyID is the name under which nodes keep the resource's history.
func (r *resource) historyID() string {
	if r.anonymous() && r.orphan && len(r.active) > 0 {
		return cmp.Or(r.alias, r.ID)
	}
	if r.anonymous() {
		return r.ID
	}
	return r.id
}

// current returns the node where r is active. Of several, it prefers the source
// of a migration, and then a node that is up.
func (r *resource) current() *node {
	if len(r.active) == 0 {
		return nil
	}
	if r.partial != nil {
		return r.partial.source
	}
	for _, n := range r.active {
		if n.online && !n.unclean {
			return n
		}
	}
	return r.active[0]
}

// all yields r and everything in it, parents first.
func (r *resource) all() iter.Seq[*resource] {
	return func(yield func(*resource) bool) { r.walk(yield) }
}

func (r *resource) walk(yield func(*resource) bool) bool {
	if !yield(r) {
		return false
	}
	for _, child := range r.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// primitives yields the primitives in r, or r if it is one.
func (r *resource) primitives() iter.Seq[*resource] {
	return func(yield func(*resource) bool) {
		r.walk(func(r *resource) bool { return !r.isPrimitive() || yield(r) })
	}
}

// any reports whether a test holds for some primitive in r.
func (r *resource) any(test func(*resource) bool) bool {
	return !r.walk(func(r *resource) bool { return !r.isPrimitive() || !test(r) })
}

// primitives yields every primitive in the cluster.
func (c *cluster) primitives() iter.Seq[*resource] {
	return func(yield func(*resource) bool) {
		for _, top := range c.tops {
			if !top.walk(func(r *resource) bool { return !r.isPrimitive() || yield(r) }) {
				return
			}
		}
	}
}

// addResources builds the tree of resources, and the nodes that some of them bring.
func (c *cluster) addResources() {
	var connections []*cib.Resource
	for _, config := range c.config.Resources {
		for _, member := range append([]*cib.Resource{config}, config.Children...) {
			if member.Kind != cib.KindPrimitive || config.Kind > cib.KindGroup {
				continue
			}
			if member.Agent.IsConnection() {
				c.addNode(member.ID, member.ID, Remote)
			} else if connection := c.guestConnection(member); connection != nil {
				c.addNode(connection.ID, connection.ID, Guest)
				connections = append(connections, connection)
			}
		}
	}
	for _, config := range slices.Concat(c.config.Resources, connections) {
		c.tops = append(c.tops, c.build(c.define(config, nil), nil, -1))
	}
	for r := range c.primitives() {
		c.link(r)
	}
	slices.SortStableFunc(c.tops, func(a, b *resource) int { return cmp.Compare(b.priority, a.priority) })
}

// build makes the resource for a definition, with all that is in it.
func (c *cluster) build(d *definition, parent *resource, instance int) *resource {
	r := &resource{
		definition: d, id: d.ID, instance: instance, parent: parent,
		managed: d.startsManaged, maintenance: d.startsInMaintenance,
	}
	r.role, r.next = cib.RoleStopped, d.roleLimit
	if instance >= 0 {
		r.id += ":" + strconv.Itoa(instance)
	}
	c.byName[r.id] = r
	if instance == 0 {
		c.byName[d.ID] = r
	}
	switch d.Kind {
	case cib.KindPrimitive:
	case cib.KindGroup:
		for _, member := range d.members {
			r.children = append(r.children, c.build(member, r, instance))
		}
	case cib.KindClone:
		if parent == nil {
			addPattern(d.members[0], r)
		}
		for range d.instances {
			c.addInstance(r)
		}
		if d.instances == 0 {
			c.addOrphanInstance(r) // It stands for any that history tells of.
		}
	case cib.KindBundle:
		c.addReplicas(r)
	}
	return r
}

func (c *cluster) addInstance(clone *resource) *resource {
	instance := c.build(clone.members[0], clone, len(clone.children))
	clone.children = append(clone.children, instance)
	return instance
}

// link ties a primitive to its container, its node and the list of fence devices.
func (c *cluster) link(r *resource) {
	if container := c.byName[r.meta.Get("container")]; container != nil && container != r && container.isPrimitive() {
		r.container = container
		container.launched = append(container.launched, r)
	}
	if n := c.node(r.id); n != nil && r.Agent.IsConnection() && n.isRemote() {
		r.guest, n.connection = n, r
		if r.container != nil {
			n.kind = Guest
		}
	}
	if r.isFenceDevice() {
		c.devices = append(c.devices, r)
	}
	c.unfencing = c.unfencing || c.options.Fencing && (r.isFenceDevice() && r.unfences() || r.requires == requiresUnfencing)
}

// guestConnection gives the connection that the meta attribute remote-node implies.
func (c *cluster) guestConnection(container *cib.Resource) *cib.Resource {
	meta := container.Meta.Fill(nil, c.timely)
	name := meta.Get("remote-node")
	if name == "" {
		return nil
	}
	if c.config.Resource(name) != nil {
		c.problem("The guest node of %s is ignored: its name %s is that of a resource.", container.ID, name)
		return nil
	}
	connection := newConnection(name, container.ID, meta.Get("remote-addr"), meta.Get("remote-port"))
	connection.Meta[0].Pairs = connection.Meta[0].Pairs.Fill(
		nonEmpty("is-managed", meta.Get("is-managed"), "allow-migrate", meta.Get("remote-allow-migrate")))
	connection.Operations = append(connection.Operations,
		newOperation(cib.TaskStart, "0", cmp.Or(meta.Get("remote-connect-timeout"), "60s")))
	return connection
}

func newConnection(id, container, address, port string) *cib.Resource {
	return &cib.Resource{
		ID: id, Agent: cib.Agent{Class: "ocf", Provider: "pacemaker", Type: "remote"},
		Meta:       block("container", container),
		Params:     block("addr", address, "port", port),
		Operations: []cib.OperationConfig{newOperation(cib.TaskMonitor, "30s", "30s")},
	}
}

func newOperation(task cib.Task, interval, timeout string) cib.OperationConfig {
	return cib.OperationConfig{
		Task: task, Interval: cib.DurationOr(interval, 0), Enabled: true,
		Attributes: nonEmpty("name", string(task), "timeout", timeout),
	}
}

// nonEmpty pairs alternating names and values, leaving out those without a value.
func nonEmpty(namesAndValues ...string) cib.Pairs {
	pairs := make(cib.Pairs, 0, len(namesAndValues)/2)
	for pair := range slices.Chunk(namesAndValues, 2) {
		if pair[1] != "" {
			pairs = append(pairs, cib.Pair{Name: pair[0], Value: pair[1]})
		}
	}
	return pairs
}

func block(namesAndValues ...string) cib.Blocks {
	return cib.Blocks{{Pairs: nonEmpty(namesAndValues...)}}
}

// baseName strips an instance's number from an id.
func baseName(id string) string {
	if i := strings.LastIndexByte(id, ':'); i > 0 && digits(id[i+1:]) == len(id)-i-1 {
		return id[:i]
	}
	return id
}

// subject returns the resource that a constraint names, or nil. What is in a
// clone stands for the clone.
func (c *cluster) subject(constraint, id string) *resource {
	r := c.byName[id]
	switch {
	case r == nil || r.orphan:
		c.problem("Constraint %s is ignored: there is no resource %s.", constraint, id)
		return nil
	case r.id != id:
		return r.top()
	}
	return r
}
