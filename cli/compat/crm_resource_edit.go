package compat

import (
	"fmt"
	"slices"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/phrase"
	"systole/ops"
	"systole/scheduler"
)

func (v *view) sayf(format string, args ...any) {
	v.said = append(v.said, fmt.Sprintf(format, args...))
}

// setKind is the kind of set that the flags ask for.
func (v *view) setKind() cib.SetKind {
	switch v.last("meta", "utilization").key {
	case "meta":
		return cib.MetaAttributes
	case "utilization":
		return cib.Utilization
	}
	return cib.InstanceAttributes
}

func (v *view) sets(resource *cib.Resource) cib.Sets {
	owner, _, _ := ops.FindResource(v.state.Root, resource.ID) // What a bundle implies has no element, and so no sets.
	return cib.Sets{Root: v.state.Root, Owner: owner, Kind: v.setKind(), SetID: v.value("set-name"), PairID: v.value("nvpair")}
}

// holders returns the resources on which a value must change for the change to
// take effect: one that a child has would override its parent's, and a clone
// decides for what it holds.
func (v *view) holders(resource *cib.Resource, name string) []*cib.Resource {
	has := func(r *cib.Resource) bool { return len(v.sets(r).Find(name)) > 0 }
	switch parent := resource.Parent; {
	case v.has("force"):
	case parent != nil && parent.Kind == cib.KindClone && !has(resource):
		v.sayf("Performing %s of '%s' on '%s', the parent of '%s'", phrase.Either(v.verb == "set-parameter", "update", "delete"), name, parent.ID, resource.ID)
		return []*cib.Resource{parent}
	case resource.Kind == cib.KindClone && has(resource.Children[0]):
		v.sayf("A value for '%s' already exists in child '%s', performing %s on that instead of '%s'",
			name, resource.Children[0].ID, phrase.Either(v.verb == "set-parameter", "update", "delete"), resource.ID)
		return resource.Children
	case resource.Kind == cib.KindGroup:
		return append(slices.DeleteFunc(slices.Clone(resource.Children), func(member *cib.Resource) bool { return !has(member) }), resource)
	}
	return []*cib.Resource{resource}
}

func (v *view) targets(name string) []*cib.Resource {
	if v.setKind() != cib.MetaAttributes {
		return []*cib.Resource{v.resource().Config}
	}
	return v.holders(v.resource().Config, name)
}

func (v *view) setParameter(name string) error {
	value := v.value("parameter-value")
	if value == "" {
		return usagef("You need to supply a value with the -v option")
	}
	targets := v.targets(name)
	for i := 0; i < len(targets); i++ {
		sets := v.sets(targets[i])
		if sets.Owner == nil {
			return exitf(exitNoSuch, "%s is not in the configuration", targets[i].ID)
		}
		entry, created, err := sets.Put(name, value)
		if err != nil {
			return err
		}
		v.sayf("Set '%s' option: id=%s%s name=%s value=%s", targets[i].ID, entry.ID, phrase.Either(created, " set="+entry.SetID, ""), name, value)
		for _, c := range v.state.Config.Colocations {
			dependent := v.state.Config.Resource(c.Dependent)
			if v.has("recursive") && v.has("meta") && c.Primary == targets[i].ID && c.Score > 0 && dependent != nil && !slices.Contains(targets, dependent) {
				targets = append(targets, dependent)
			}
		}
	}
	return nil
}

func (v *view) deleteParameter(name string) error {
	for _, target := range v.targets(name) {
		deleted, err := v.sets(target).Delete(name)
		if err != nil {
			return err
		}
		for _, entry := range deleted {
			v.sayf("Deleted '%s' option: id=%s%s name=%s", target.ID, entry.ID, phrase.Labelled(" set=", v.value("set-name")), name)
		}
	}
	return nil
}

// pin returns the constraint that the flags describe, for a node.
func (v *view) pin(node string) (ops.Pin, error) {
	pin := ops.Pin{Resource: v.resource().Config.ID, Node: node, Promoted: v.has("promoted")}
	if v.has("lifetime") {
		period, err := cib.ParsePeriod(v.value("lifetime"))
		if err != nil {
			return pin, usagef("Invalid duration specified: %v", err)
		}
		pin.Until = period.After(time.Now())
		v.sayf("Migration will take effect until: %s", pin.Until.Format(ops.PinTime))
	}
	return pin, nil
}

// places returns the nodes where the resource is active, and those where it is promoted.
func (v *view) places() (active, promoted []string) {
	resource := v.resource()
	if resource.Parent != nil && resource.Parent.Kind == cib.KindClone && resource.ID != v.id {
		resource = resource.Parent
	}
	if resource.Kind == cib.KindBundle {
		for _, replica := range resource.Replicas {
			active = append(active, replica.Container.Nodes...)
			if replica.Inner != nil && replica.Inner.Role == cib.RolePromoted {
				promoted = append(promoted, replica.Container.Nodes...)
			}
		}
		return active, promoted
	}
	for _, instance := range append([]*scheduler.Resource{resource}, resource.Children...) {
		if instance.Kind != cib.KindClone && instance.Role == cib.RolePromoted && !slices.Contains(promoted, instance.Nodes[0]) {
			promoted = append(promoted, instance.Nodes[0])
		}
	}
	// What needs no fencing is given up with its node.
	requires := resource.Meta.Get("requires")
	givenUp := requires == "nothing" || requires == "quorum" || resource.Agent.Class == agents.ClassFence
	return slices.DeleteFunc(slices.Clone(resource.Nodes), func(name string) bool { return givenUp && !v.seen.Node(name).Online }), promoted
}

func (v *view) move(string) error {
	if v.node == "" {
		return v.ban("")
	}
	current, promoted := v.places()
	if len(promoted) > 0 || v.has("promoted") && v.resource().Promotable {
		current = promoted
	}
	switch {
	case len(current) == 1 && current[0] == v.node && !v.has("force"):
		return exitf(exitExists, "Error performing operation: Requested item already exists")
	case len(current) > 1 && ops.Top(v.resource()).Kind != cib.KindClone:
		return exitf(exitMultiple, "Error performing operation: %w", exitMultiple)
	case v.has("promoted") && !v.resource().Promotable:
		v.sayf("Ignoring --promoted option: %s is not promotable", v.id)
	}
	pin, err := v.pin(v.node)
	if err != nil {
		return err
	}
	pin.Promoted = pin.Promoted && v.resource().Promotable
	pin.Prefer(v.state.Root)
	if v.has("force") && len(current) == 1 && current[0] != v.node {
		pin.Node = current[0]
		v.putBan(pin)
	}
	return nil
}

func (v *view) ban(string) error {
	node := v.node
	switch active, promoted := v.places(); {
	case node != "":
	case len(active) == 1:
		node = active[0]
	case len(promoted) == 1:
		node = promoted[0]
	default:
		return usagef("Resource '%s' not moved: active in %d locations%s.\nTo prevent '%[1]s' from running on a specific location, specify a node.",
			v.id, len(active), phrase.Either(v.resource().Promotable, fmt.Sprintf(" (promoted in %d)", len(promoted)), ""))
	}
	pin, err := v.pin(node)
	if err == nil {
		v.putBan(pin)
	}
	return err
}

// putBan warns in the words that pcs looks for.
func (v *view) putBan(pin ops.Pin) {
	pin.Ban(v.state.Root)
	v.sayf("WARNING: Creating rsc_location constraint '%s' with a score of -INFINITY for resource %s on %s.\n"+
		"\tThis will prevent %[2]s from %[4]s on %[3]s until the constraint is removed using the clear option or by editing the CIB with an appropriate tool\n"+
		"\tThis will be the case even if %[3]s is the last node in the cluster",
		pin.BanID(), pin.Resource, pin.Node, phrase.Either(pin.Promoted, "being promoted", "running"))
}

func (v *view) clear(string) error {
	selection := ops.Unpin{Node: v.node, AnyMove: v.has("force"), Promoted: v.has("promoted")}
	if v.id != "" {
		selection.Resource = v.resource().Config.ID
	}
	if v.has("expired") {
		selection.ExpiredAt = time.Now()
	}
	for _, id := range slices.Sorted(slices.Values(selection.Clear(v.state.Root))) {
		v.sayf("Removing constraint: %s", id)
	}
	return nil
}
