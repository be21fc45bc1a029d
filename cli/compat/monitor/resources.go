package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/phrase"
	"systole/ops"
	"systole/scheduler"
)

func (r *Report) resourceHeading() string {
	if r.ByNode {
		return "Inactive Resources:"
	}
	return phrase.Either(r.Inactive, "Full List of Resources:", "Active Resources:")
}

func (r *Report) resourceList() (o Outline) {
	if r.ByNode && !r.Inactive {
		return nil
	}
	var counted []*scheduler.Resource
	for _, resource := range r.State.Resources {
		switch {
		case resource.Orphan && !r.anyUp(resource), !r.showsResource(resource):
		case r.ByNode && r.allUp(resource), !r.Inactive && !r.anyUp(resource):
		case r.Brief && !r.ByNode && resource.Kind == cib.KindPrimitive:
			counted = append(counted, resource)
		case !r.implied(resource):
			o = append(o, r.resourceItem(resource))
		}
	}
	o = append(r.countByAgent(counted, r.Inactive), o...)
	if len(o) == 0 {
		o.add(phrase.Either(r.ByNode, "No inactive resources", phrase.Either(r.Inactive, "No resources", "No active resources")))
	}
	return o
}

// implied reports whether a resource is a guest's connection, which is left out since the guest is in the list of nodes.
func (r *Report) implied(resource *scheduler.Resource) bool {
	return resource.Agent.IsConnection() && resource.Container != "" && !r.Detail
}

func (r *Report) resourceItem(resource *scheduler.Resource) Item {
	switch resource.Kind {
	case cib.KindGroup:
		return r.groupItem(resource)
	case cib.KindClone:
		return r.cloneItem(resource)
	case cib.KindBundle:
		return r.bundleItem(resource)
	default:
		return Item{Text: r.PrimitiveLine(resource)}
	}
}

// Inside describes what a collective resource holds, or a primitive itself.
func (r *Report) Inside(resource *scheduler.Resource) Outline {
	active := *r
	active.Inactive = resource.Kind != cib.KindClone
	if item := active.resourceItem(resource); resource.Kind != cib.KindPrimitive {
		return item.Children
	}
	return Outline{{Text: r.PrimitiveLine(resource)}}
}

// PrimitiveLine describes a primitive: its name, its agent, its state and its nodes.
func (r *Report) PrimitiveLine(resource *scheduler.Resource) string {
	return r.line(resource, resource.HistoryID, resource.Nodes)
}

// monitoring is the remark on a primitive whose monitor is under way.
func monitoring(resource *scheduler.Resource) string {
	return when(resource.Pending == cib.TaskMonitor, "Monitoring")
}

func unmanagedRemark(resource *scheduler.Resource) string {
	return when(!resource.Managed, "unmanaged")
}

func disabledRemark(resource *scheduler.Resource) string {
	return when(ops.IsDisabled(resource), "disabled")
}

// stateWords says what a primitive is doing, or that it has failed. A failed primitive that is promoted says that too.
func stateWords(resource *scheduler.Resource) string {
	failedPromoted := resource.Failed && resource.Role == cib.RolePromoted
	return when(resource.Orphan, "ORPHANED ") + ops.ConditionOf(resource).Word() + when(failedPromoted, " "+resource.Role.String())
}

// primitiveRemarks lists what is special about a primitive. onLostNode is true if its line names a node that awaits fencing.
func primitiveRemarks(resource *scheduler.Resource, onLostNode bool) string {
	return remarks(
		when(onLostNode, "UNCLEAN"),
		when(resource.LockedTo != "", "LOCKED"),
		monitoring(resource),
		disabledRemark(resource),
		when(ops.IsKeptUnpromoted(resource), "target-role:"+resource.Meta.Get("target-role")),
		phrase.Either(resource.Blocked, "blocked", unmanagedRemark(resource)),
		when(resource.FailureIgnored, "failure ignored"),
	)
}

// line describes a primitive under a name. One node stands before the remarks, and several stand after them.
func (r *Report) line(resource *scheduler.Resource, name string, nodes []string) string {
	var before, after string
	onLostNode := false
	switch {
	case len(nodes) == 0:
		if op := r.unprobed(resource.HistoryID, ""); op != nil && resource.Parent == nil {
			before = remarks(r.Dialect.Code(op.Code)) + " "
		}
	case r.Placeless:
	case len(nodes) == 1:
		before, onLostNode = " "+nodes[0], isLost(r.State.Node(nodes[0]))
	default:
		after = " " + bracketed(nodes)
	}
	if r.Placeless || r.Descriptions || len(nodes) > 1 {
		after = phrase.Labelled(" ", resource.Config.Description) + after
	}
	start := name + "\t(" + resource.Agent.String() + "):\t " + stateWords(resource)
	return start + before + primitiveRemarks(resource, onLostNode) + after
}

// runningOn lists what is active on a node.
func (r *Report) runningOn(n *scheduler.Node) (o Outline) {
	here := *r
	here.Placeless = true
	counts := map[string]int{}
	for _, resource := range n.Running {
		switch {
		case !r.named(resource):
		case r.Brief:
			counts[resource.Agent.String()]++
		case !r.implied(resource):
			o.add(here.PrimitiveLine(resource))
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(counts)) {
		o.add(fmt.Sprintf("%d\t(%s):\tActive ", counts[agent], agent))
	}
	return o
}

// countByAgent says how many primitives of each agent are active on each node.
func (r *Report) countByAgent(primitives []*scheduler.Resource, withTotal bool) (o Outline) {
	total, active := map[string]int{}, map[string]map[string]int{}
	for _, resource := range primitives {
		agent := resource.Agent.String()
		total[agent]++
		if active[agent] == nil {
			active[agent] = map[string]int{}
		}
		for _, node := range resource.Nodes {
			active[agent][node]++
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(total)) {
		of := when(withTotal, fmt.Sprint("/", total[agent]))
		for _, node := range slices.Sorted(maps.Keys(active[agent])) {
			o.add(fmt.Sprintf("%d%s\t(%s):\tActive %s", active[agent][node], of, agent, node))
		}
		if len(active[agent]) == 0 && withTotal {
			o.add(fmt.Sprintf("0%s\t(%s):\tActive", of, agent))
		}
	}
	return o
}

func (r *Report) groupItem(group *scheduler.Resource) Item {
	item := Item{Text: "Resource Group: " + group.ID + remarks(unmanagedRemark(group), disabledRemark(group)) + ":"}
	members := keep(group.Children, r.showsResource)
	if r.Brief {
		item.Children = r.countByAgent(members, true)
		return item
	}
	inactive := 0
	for _, member := range members {
		if r.Inactive || r.anyUp(member) {
			item.Children.add(r.PrimitiveLine(member))
		} else {
			inactive++
		}
	}
	if inactive > 0 && r.Detail {
		item.Text = strings.TrimSuffix(item.Text, ":") + " (" + Plural(inactive, "member") + " inactive):"
	}
	return item
}

// parts returns what a replica is made of, in the order of display.
func parts(replica scheduler.Replica) []*scheduler.Resource {
	return slices.DeleteFunc([]*scheduler.Resource{replica.Address, replica.Inner, replica.Container, replica.Connection},
		func(part *scheduler.Resource) bool { return part == nil })
}

func uniqueBundle(bundle *scheduler.Resource) bool {
	return bundle.Config.Bundle.ReplicasPerHost > 1 && len(bundle.Config.Children) > 0
}

func (r *Report) bundleItem(bundle *scheduler.Resource) Item {
	several := len(bundle.Replicas) > 1
	item := Item{Text: "Container bundle" + when(several, " set") + ": " + bundle.ID + " [" + bundle.Config.Bundle.Image + "]" +
		remarks(when(uniqueBundle(bundle), "unique")) + remarks(unmanagedRemark(bundle)) + ":"}
	for i, replica := range bundle.Replicas {
		if !slices.ContainsFunc(parts(replica), r.showsResource) {
			continue
		}
		if !r.Detail {
			name := phrase.Either(replica.Connection != nil, replica.Name, replica.Container.ID)
			if replica.Address != nil {
				name += " (" + r.State.Params(replica.Address, "").Get("ip") + ")"
			}
			item.Children.add(r.line(cmp.Or(replica.Inner, replica.Container), name, replica.Container.Nodes))
			continue
		}
		var lines Outline
		for _, part := range parts(replica) {
			lines.add(r.PrimitiveLine(part))
		}
		if several {
			lines = Outline{{fmt.Sprintf("Replica[%d]", i), lines}}
		}
		item.Children = append(item.Children, lines...)
	}
	return item
}
