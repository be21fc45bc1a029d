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
	return phrase.Either(r.ByNode, "Inactive Resources:", phrase.Either(r.Inactive, "Full List of Resources:", "Active Resources:"))
}

func (r *Report) resourceList() (o Outline) {
	if r.ByNode && !r.Inactive {
		return nil
	}
	var counted []*scheduler.Resource
	for _, resource := range r.State.Resources {
		switch {
		case resource.Orphan && !r.up(resource, false), !r.showsResource(resource):
		case r.ByNode && r.up(resource, true), !r.Inactive && !r.up(resource, false):
		case r.Brief && !r.ByNode && resource.Kind == cib.KindPrimitive:
			counted = append(counted, resource)
		case !r.implied(resource):
			o = append(o, r.resourceItem(resource))
		}
	}
	if o = append(r.countByAgent(counted, r.Inactive), o...); len(o) == 0 {
		o.add(phrase.Either(r.ByNode, "No inactive resources", phrase.Either(r.Inactive, "No resources", "No active resources")))
	}
	return o
}

// implied reports whether a resource is a guest's connection, of which its node says all.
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
	return phrase.Either(resource.Pending == cib.TaskMonitor, "Monitoring", "")
}

func (r *Report) line(resource *scheduler.Resource, name string, nodes []string) string {
	state, pending := ops.Activity(resource), monitoring(resource)
	if ops.HasFailed(resource) {
		state = "FAILED" + phrase.Either(resource.Role > cib.RoleUnpromoted, " "+resource.Role.String(), "")
	}
	line := name + "\t(" + resource.Agent.String() + "):\t " + phrase.Either(resource.Orphan, "ORPHANED ", "") + state
	unclean := false
	if len(nodes) == 1 && !r.Placeless {
		n := r.State.Node(nodes[0])
		line += " " + n.Name
		unclean = n.Unclean && !n.Online
	}
	if op := r.unprobed(resource.HistoryID, ""); op != nil && len(nodes) == 0 && resource.Parent == nil {
		line += " (" + r.Dialect.Code(op.Code) + ") "
	}
	limit := phrase.Either(disabled(resource), "disabled", phrase.Either(resource.TargetRole == cib.RoleUnpromoted && resource.Promotable, "target-role:"+resource.Meta.Get("target-role"), ""))
	line += remarks(phrase.Either(unclean, "UNCLEAN", ""), phrase.Either(resource.LockedTo != "", "LOCKED", ""), pending, limit,
		phrase.Either(resource.Blocked, "blocked", phrase.Either(resource.Managed, "", "unmanaged")), phrase.Either(resource.FailureIgnored, "failure ignored", ""))
	if r.Placeless || r.Descriptions || len(nodes) > 1 {
		line += phrase.Labelled(" ", resource.Config.Description)
	}
	if len(nodes) > 1 && !r.Placeless {
		line += " " + bracketed(nodes)
	}
	return line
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
		if total[agent]++; active[agent] == nil {
			active[agent] = map[string]int{}
		}
		for _, node := range resource.Nodes {
			active[agent][node]++
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(total)) {
		of := phrase.Either(withTotal, fmt.Sprint("/", total[agent]), "")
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
	item := Item{Text: "Resource Group: " + group.ID + remarks(phrase.Either(group.Managed, "", "unmanaged"), phrase.Either(disabled(group), "disabled", "")) + ":"}
	members := slices.DeleteFunc(slices.Clone(group.Children), func(m *scheduler.Resource) bool { return !r.showsResource(m) })
	if r.Brief {
		item.Children = r.countByAgent(members, true)
		return item
	}
	inactive := 0
	for _, member := range members {
		if r.Inactive || r.up(member, false) {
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

// cloneItem lists the nodes of a clone by role. Only an instance that is in no
// plain state gets lines of its own.
func (r *Report) cloneItem(clone *scheduler.Resource) Item {
	item := Item{Text: "Clone Set: " + clone.ID + " [" + clone.Config.Children[0].ID + "]" + remarks(
		phrase.Either(clone.Promotable, "promotable", ""), phrase.Either(clone.Unique, "unique", ""),
		phrase.Either(clone.Managed, "", "unmanaged"), phrase.Either(disabled(clone), "disabled", "")) + ":"}
	var promoted, started []string
	active := 0
	for _, instance := range clone.Children {
		if !r.showsResource(instance) {
			continue
		}
		partly, wholly := r.up(instance, false), r.up(instance, true)
		troubled := anyPrimitive(instance, func(p *scheduler.Resource) bool { return p.Orphan || !p.Managed || ops.HasFailed(p) || p.Pending != "" })
		switch {
		case clone.Unique && (partly || !instance.Orphan), !clone.Unique && (r.Detail && !gone(instance) || instance.Pending != ""):
			item.Children = append(item.Children, r.instanceItem(instance))
		case !partly:
		case troubled || !wholly || len(instance.Nodes) != 1 || r.State.Node(instance.Nodes[0]).Unclean && !r.State.Node(instance.Nodes[0]).Online:
			item.Children = append(item.Children, r.instanceItem(instance))
		case instance.Role == cib.RolePromoted:
			promoted = append(promoted, instance.Nodes[0])
		default:
			started = append(started, instance.Nodes[0])
		}
		active += count(partly)
	}
	if r.Detail {
		return item
	}
	label := phrase.Either(clone.Promotable, "Unpromoted"+phrase.Either(clone.TargetRole == cib.RoleUnpromoted, " (target-role)", ""), "Started")
	for _, role := range []struct {
		label string
		nodes []string
	}{{"Promoted", promoted}, {label, started}} {
		if len(role.nodes) > 0 {
			item.Children.add(role.label + ": " + bracketed(r.inNodeOrder(role.nodes)))
		}
	}
	if configured := slices.IndexFunc(clone.Children, func(i *scheduler.Resource) bool { return i.Orphan }); r.Inactive && !clone.Unique &&
		active < cmp.Or(max(configured, 0), len(clone.Children)) {
		item.Children = append(item.Children, r.stoppedLines(clone)...)
	}
	return item
}

// instanceItem shows all members of a cloned group, stopped or not.
func (r *Report) instanceItem(instance *scheduler.Resource) Item {
	whole := *r
	whole.Inactive = true
	return whole.resourceItem(instance)
}

func (r *Report) inNodeOrder(names []string) (ordered []string) {
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[name] = true
	}
	for _, n := range r.nodes() {
		if wanted[n.Name] {
			ordered = append(ordered, n.Name)
		}
	}
	return ordered
}

// stoppedLines lists the nodes on which an anonymous clone could run, and does not.
func (r *Report) stoppedLines(clone *scheduler.Resource) (o Outline) {
	byLabel := map[string][]string{}
	for _, n := range r.nodes() {
		if slices.Contains(clone.Nodes, n.Name) || n.Bundle != "" || !r.State.Options.Symmetric && !r.probed(clone, n.Name) {
			continue
		}
		label := "Stopped" + phrase.Either(disabled(clone), " (disabled)", "")
		if op := r.unprobed(clone.Config.Children[0].ID, n.Name); op != nil {
			label = "Stopped (" + r.Dialect.Code(op.Code) + ")"
		}
		byLabel[label] = append(byLabel[label], n.Name)
	}
	for _, label := range slices.Backward(slices.Sorted(maps.Keys(byLabel))) {
		o.add(label + ": " + bracketed(byLabel[label]))
	}
	return o
}

// probed reports whether a node has a history of something in a resource.
func (r *Report) probed(resource *scheduler.Resource, node string) bool {
	return r.Status != nil && slices.ContainsFunc(r.Status.Nodes, func(state cib.NodeState) bool {
		return state.Name == node && slices.ContainsFunc(state.Resources, func(h cib.History) bool {
			return anyPrimitive(resource, func(p *scheduler.Resource) bool { return p.HistoryID == h.ID })
		})
	})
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
	item := Item{Text: "Container bundle" + phrase.Either(several, " set", "") + ": " + bundle.ID + " [" + bundle.Config.Bundle.Image + "]" +
		remarks(phrase.Either(uniqueBundle(bundle), "unique", "")) + remarks(phrase.Either(bundle.Managed, "", "unmanaged")) + ":"}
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
