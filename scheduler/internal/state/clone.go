package state

import (
	"cmp"
	"slices"

	"systole/cib"
)

// noInstance is the instance number of what is not in a clone.
const noInstance = -1

// CloneOptions are the options of a clone, which everything in the clone can see.
type CloneOptions struct {
	Unique, Notify, Interleave, Promotable bool
	// Max, NodeMax and Min are clone-max, clone-node-max and clone-min.
	Max, NodeMax, Min            int
	PromotedMax, PromotedNodeMax int
}

// Cloning returns the options of the clone that the resource is, or is in. A
// bundle has only Notify, Interleave and Promotable.
func (d *definition) Cloning() CloneOptions { return d.cloning }

// Promotable reports whether the resource is, or is in, a promotable clone or bundle.
func (d *definition) Promotable() bool { return d.cloning.Promotable }

// Template returns the resource that stands for all instances of a cloned
// resource. It is nil for what is not in a clone, and for a bundle's primitive.
// A template has no history, and is not among its clone's children.
func (d *definition) Template() *Resource { return d.template }

// InstanceTemplate returns the template of a clone's instances, or nil.
func (r *Resource) InstanceTemplate() *Resource {
	if !r.IsClone() {
		return nil
	}
	return r.members[0].template
}

// InInstance reports whether r is an instance of a clone, or a member of one.
func (r *Resource) InInstance() bool { return r.instance != noInstance }

// InstanceNumber returns the number of the instance that r is, or is in.
func (r *Resource) InstanceNumber() int { return r.instance }

// Anonymous reports whether r is in a clone whose instances are interchangeable.
func (r *Resource) Anonymous() bool { return r.InInstance() && !r.cloning.Unique }

// Clone returns the clone that r is, or is in, or nil.
func (r *Resource) Clone() *Resource {
	for r != nil && !r.IsClone() {
		r = r.parent
	}
	return r
}

// InstancesOn lists the instances of a clone that are active on a node.
func (r *Resource) InstancesOn(n *Node) []*Resource { return r.instancesOn[n] }

// HistoryID returns the name under which nodes keep the resource's history.
func (r *Resource) HistoryID() string {
	switch {
	case !r.Anonymous():
		return r.id
	case r.orphan && len(r.active) > 0:
		return cmp.Or(r.recordedID, r.config.ID)
	}
	return r.config.ID
}

// RecordedID returns the name in an anonymous instance's history, or "" if it has none. Old names have a number.
func (r *Resource) RecordedID() string { return r.recordedID }

func (c *Cluster) readCloneOptions(d *definition) {
	count := func(otherwise int, names ...string) int {
		for _, name := range names {
			if n := cib.ScoreOr(d.meta.Get(name), -1); n >= 0 {
				return min(int(n), cib.MaxInstances)
			}
		}
		return otherwise
	}
	o := CloneOptions{
		Notify:          cib.BoolOr(d.meta.Get("notify"), false),
		Interleave:      cib.BoolOr(d.meta.Get("interleave"), false),
		Promotable:      cib.BoolOr(d.meta.Get("promotable"), false),
		Max:             count(max(1, len(c.nodes)), "clone-max"),
		NodeMax:         count(1, "clone-node-max"),
		Min:             count(0, "clone-min"),
		PromotedMax:     count(1, "promoted-max", "master-max"),
		PromotedNodeMax: count(1, "promoted-node-max", "master-node-max"),
	}
	o.Unique = cib.BoolOr(d.meta.Get("globally-unique"), o.NodeMax > 1)
	if o.Unique && cannotTellInstancesApart(d.config) {
		c.Problemf("%s is treated as an anonymous clone: its agent cannot tell instances apart.", d.config.ID)
		o.Unique, o.Max = false, min(o.Max, len(c.nodes))
	}
	if !o.Unique {
		o.NodeMax = min(o.NodeMax, 1)
	}
	d.cloning = o
	// Instances are alike, so a stickiness of 1 keeps them from moving to a node that is no better.
	if _, set := d.meta.Lookup("resource-stickiness"); !set {
		d.inheritable = d.inheritable.Fill(NonEmpty("resource-stickiness", "1"))
	}
}

// cannotTellInstancesApart reports whether any agent in a resource is run without parameters.
func cannotTellInstancesApart(r *cib.Resource) bool {
	if r.Kind == cib.KindPrimitive {
		return r.Agent.Class != "ocf" && r.Agent.Class != "stonith"
	}
	return slices.ContainsFunc(r.Children, cannotTellInstancesApart)
}

func (c *Cluster) addInstances(clone *Resource) {
	if clone.parent == nil {
		c.addTemplate(clone.members[0], clone)
	}
	for range clone.cloning.Max {
		c.addInstance(clone)
	}
	if clone.cloning.Max == 0 {
		c.addSpareInstance(clone) // A history needs one instance to find the clone by.
	}
}

func (c *Cluster) addTemplate(d *definition, parent *Resource) *Resource {
	d.template = c.newResource(d, parent, noInstance)
	d.template.managed = true
	for _, member := range d.members {
		d.template.addChild(c.addTemplate(member, d.template))
	}
	return d.template
}

func (c *Cluster) addInstance(clone *Resource) *Resource {
	return clone.addChild(c.build(clone.members[0], clone, len(clone.children)))
}

// addSpareInstance adds an orphan instance, for a copy that is active beyond clone-max.
func (c *Cluster) addSpareInstance(clone *Resource) *Resource {
	instance := c.addInstance(clone)
	for r := range instance.All() {
		r.orphan = true
	}
	return instance
}

// anonymousOwner assigns one node's history of an anonymous clone to an instance, and returns
// the primitive in that instance. first is the same primitive in the clone's first instance.
func (c *Cluster) anonymousOwner(first *Resource, n *Node) *Resource {
	clone := first.Clone()
	memberOf := func(instance *Resource) *Resource {
		if instance.IsPrimitive() {
			return instance
		}
		return instance.children[first.position]
	}
	// The members of a cloned group on one node belong to one instance.
	for _, instance := range clone.instancesOn[n] {
		if r := memberOf(instance); len(r.active) == 0 {
			return r
		}
	}
	if idle := clone.firstIdleInstance(); idle != nil && len(clone.instancesOn[n]) == 0 && !idle.countsAsGoneOn(n) {
		return memberOf(idle)
	}
	return memberOf(c.addSpareInstance(clone))
}

// firstIdleInstance returns the first instance of a clone that is neither active nor blocked, or nil.
func (r *Resource) firstIdleInstance() *Resource {
	for ; r.idleFrom < len(r.children); r.idleFrom++ {
		if instance := r.children[r.idleFrom]; len(instance.active) == 0 && !instance.Any((*Resource).Blocked) {
			return instance
		}
	}
	return nil
}

// countsAsGoneOn reports whether an instance on a lost node would count as stopped without any fencing.
// Its history then goes to a spare instance, so that the clone can still start all of its own.
func (r *Resource) countsAsGoneOn(n *Node) bool {
	return r.requires < RequiresFencing && !r.orphan && n.kind != Guest && !n.liveness.Healthy()
}

// noteInstanceOn records that one of a clone's instances is active on a node.
func (r *Resource) noteInstanceOn(n *Node, instance *Resource) {
	if r.instancesOn == nil {
		r.instancesOn = map[*Node][]*Resource{}
	}
	r.instancesOn[n] = append(r.instancesOn[n], instance)
}
