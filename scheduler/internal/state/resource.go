package state

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	"systole/cib"
)

// Resource is a primitive, a group, a clone or a bundle. A clone has a tree of
// resources for each instance, and those trees share their definitions.
type Resource struct {
	*definition
	condition

	index    int
	id       string
	instance int
	parent   *Resource
	children []*Resource
	// position is the resource's place among its parent's children.
	position  int
	orphan    bool
	component int

	replica  *Replica
	replicas []*Replica
	// containers are those of replicas, in the same order.
	containers []*Resource

	container     *Resource
	contents      []*Resource
	connectedNode *Node
	hadContainer  bool
}

// Index numbers the resources as [Cluster.Resources] lists them, so that a later stage can keep a table of them.
func (r *Resource) Index() int { return r.index }

// ID returns the resource's id, with the instance number if it is in a clone.
func (r *Resource) ID() string { return r.id }

// Parent returns the group, clone or bundle that r is directly in, or nil.
func (r *Resource) Parent() *Resource { return r.parent }

// Children lists a group's members, a clone's instances, or all parts of a bundle.
func (r *Resource) Children() []*Resource { return r.children }

// Position returns r's place among its parent's children.
func (r *Resource) Position() int { return r.position }

// Orphan reports whether r has a history, but no place in the configuration.
func (r *Resource) Orphan() bool { return r.orphan }

// Removed reports whether r has left the configuration. A spare instance of a clone is an orphan, but not removed.
func (r *Resource) Removed() bool { return r.orphan && r.parent == nil }

// IsPrimitive reports whether r has an agent.
func (r *Resource) IsPrimitive() bool { return r.config.Kind == cib.KindPrimitive }

// IsGroup reports whether r is a group. It is false if r is nil, as are IsClone and IsBundle.
func (r *Resource) IsGroup() bool { return r != nil && r.config.Kind == cib.KindGroup }

// IsClone reports whether r is a clone.
func (r *Resource) IsClone() bool { return r != nil && r.config.Kind == cib.KindClone }

// IsBundle reports whether r is a bundle.
func (r *Resource) IsBundle() bool { return r != nil && r.config.Kind == cib.KindBundle }

// Replicated reports whether r is a clone or a bundle.
func (r *Resource) Replicated() bool { return r.IsClone() || r.IsBundle() }

// Top returns the outermost resource that r is in, or r.
func (r *Resource) Top() *Resource {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// Contains reports whether another resource is r, or is inside r at any depth.
func (r *Resource) Contains(other *Resource) bool {
	for other != nil && other != r {
		other = other.parent
	}
	return other == r
}

// All yields r and everything in it, parents first.
func (r *Resource) All() iter.Seq[*Resource] {
	return func(yield func(*Resource) bool) { r.walk(yield) }
}

func (r *Resource) walk(yield func(*Resource) bool) bool {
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

// Primitives yields the primitives in r, or r if it is one.
func (r *Resource) Primitives() iter.Seq[*Resource] {
	return func(yield func(*Resource) bool) { r.walkPrimitives(yield) }
}

func (r *Resource) walkPrimitives(yield func(*Resource) bool) bool {
	if r.IsPrimitive() {
		return yield(r)
	}
	for _, child := range r.children {
		if !child.walkPrimitives(yield) {
			return false
		}
	}
	return true
}

// Any reports whether a test holds for some primitive in r.
func (r *Resource) Any(test func(*Resource) bool) bool {
	return !r.walkPrimitives(func(r *Resource) bool { return !test(r) })
}

// TopLevel lists the resources that have no parent, highest priority first, and then the orphans.
func (c *Cluster) TopLevel() []*Resource { return c.topLevel }

// Primitives yields every primitive in the cluster.
func (c *Cluster) Primitives() iter.Seq[*Resource] {
	return func(yield func(*Resource) bool) {
		for _, top := range c.topLevel {
			if !top.walkPrimitives(yield) {
				return
			}
		}
	}
}

// Resources lists every resource at any depth, templates included, by its index.
func (c *Cluster) Resources() []*Resource { return c.all }

// Resource returns the resource with an id, or nil. The id of what a clone holds gives the first instance.
func (c *Cluster) Resource(id string) *Resource { return c.byID[id] }

// addResources builds the tree of resources, and the nodes that some of them bring.
func (c *Cluster) addResources() {
	for _, config := range slices.Concat(c.config.Resources, c.addRemoteNodes()) {
		c.topLevel = append(c.topLevel, c.build(c.define(config, nil), nil, noInstance))
	}
	for r := range c.Primitives() {
		c.linkRemote(r)
		if r.IsFenceDevice() {
			c.fenceDevices = append(c.fenceDevices, r)
		}
		if c.options.Fencing && (r.ProvidesUnfencing() || r.requires == RequiresUnfencing) {
			c.unfencing = true
		}
	}
	slices.SortStableFunc(c.topLevel, func(a, b *Resource) int { return cmp.Compare(b.priority, a.priority) })
}

// newResource makes a resource, and gives it an index.
func (c *Cluster) newResource(d *definition, parent *Resource, instance int) *Resource {
	r := &Resource{definition: d, index: len(c.all), id: d.config.ID, instance: instance, parent: parent}
	r.managed, r.maintenance = d.managedByOptions, d.maintenanceByOptions
	r.role, r.roleCeiling = cib.RoleStopped, d.targetRole
	if instance != noInstance {
		r.id += ":" + strconv.Itoa(instance)
	}
	c.all = append(c.all, r)
	return r
}

// build makes the resource for a definition, with all that is in it.
func (c *Cluster) build(d *definition, parent *Resource, instance int) *Resource {
	r := c.newResource(d, parent, instance)
	c.byID[r.id] = r
	if instance == 0 {
		c.byID[d.config.ID] = r
	}
	switch d.config.Kind {
	case cib.KindPrimitive:
	case cib.KindGroup:
		for _, member := range d.members {
			r.addChild(c.build(member, r, instance))
		}
	case cib.KindClone:
		c.addInstances(r)
	case cib.KindBundle:
		c.addReplicas(r)
	}
	return r
}

func (r *Resource) addChild(child *Resource) *Resource {
	child.position = len(r.children)
	r.children = append(r.children, child)
	return child
}
