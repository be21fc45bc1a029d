package monitor

import (
	"maps"
	"slices"

	"systole/cib"
	"systole/internal/phrase"
	"systole/scheduler"
)

// A clone is shown in three parts:
//
//	Instance                                           Is shown
//	has an identity, or something to remark on         on lines of its own, first
//	runs on one healthy node, with nothing to remark   as that node, in the list of its role
//	is stopped, and has no identity                    by the list of nodes without an instance, last
//
// An instance has an identity if its clone is unique, or if the report shows detail.
func (r *Report) cloneItem(clone *scheduler.Resource) Item {
	heading := "Clone Set: " + clone.ID + " [" + clone.Config.Children[0].ID + "]" +
		remarks(when(clone.Promotable, "promotable"), when(clone.Unique, "unique"), unmanagedRemark(clone), disabledRemark(clone))
	instances := keep(clone.Children, r.showsResource)
	var lines Outline
	for _, instance := range instances {
		if r.hasOwnLines(clone, instance) {
			lines = append(lines, r.instanceItem(instance))
		}
	}
	plain := keep(instances, func(i *scheduler.Resource) bool { return r.anyUp(i) && !r.hasOwnLines(clone, i) })
	lines = append(lines, r.roleLines(clone, plain)...)
	if r.listsVacancies(clone, len(keep(instances, r.anyUp))) {
		lines = append(lines, r.vacancyLines(clone)...)
	}
	return Item{heading + ":", lines}
}

func (r *Report) hasOwnLines(clone, instance *scheduler.Resource) bool {
	switch {
	case clone.Unique:
		return r.anyUp(instance) || !instance.Orphan
	case r.Detail && !gone(instance):
		return true
	}
	return instance.Pending != "" || r.anyUp(instance) && !r.runsPlainly(instance)
}

// runsPlainly reports whether all of an instance runs on one node, with nothing to remark on.
func (r *Report) runsPlainly(instance *scheduler.Resource) bool {
	isRemarkable := func(p *scheduler.Resource) bool { return p.Orphan || !p.Managed || p.Failed || p.Pending != "" }
	onOneGoodNode := len(instance.Nodes) == 1 && !isLost(r.State.Node(instance.Nodes[0]))
	return onOneGoodNode && r.allUp(instance) && !anyPrimitive(instance, isRemarkable)
}

// instanceItem shows all members of a cloned group, stopped or not.
func (r *Report) instanceItem(instance *scheduler.Resource) Item {
	whole := *r
	whole.Inactive = true
	return whole.resourceItem(instance)
}

// roleLines lists the nodes of some instances under their roles, in the order of the node list.
func (r *Report) roleLines(clone *scheduler.Resource, instances []*scheduler.Resource) (o Outline) {
	const promoted = "Promoted"
	other := "Started"
	if clone.Promotable {
		other = "Unpromoted" + when(clone.TargetRole == cib.RoleUnpromoted, " (target-role)")
	}
	holds := map[[2]string]bool{}
	for _, instance := range instances {
		holds[[2]string{phrase.Either(instance.Role == cib.RolePromoted, promoted, other), instance.Nodes[0]}] = true
	}
	for _, label := range [...]string{promoted, other} {
		var names []string
		for _, n := range r.nodes() {
			if holds[[2]string{label, n.Name}] {
				names = append(names, n.Name)
			}
		}
		if len(names) > 0 {
			o.add(label + ": " + bracketed(names))
		}
	}
	return o
}

// listsVacancies reports whether the report lists the nodes where an anonymous clone has no instance.
func (r *Report) listsVacancies(clone *scheduler.Resource, active int) bool {
	configured := keep(clone.Children, func(i *scheduler.Resource) bool { return !i.Orphan })
	return r.Inactive && !r.Detail && !clone.Unique && active < len(configured)
}

// vacancyLines lists the nodes on which a clone could run, and does not.
func (r *Report) vacancyLines(clone *scheduler.Resource) (o Outline) {
	byLabel := map[string][]string{}
	for _, n := range r.nodes() {
		couldRun := n.Bundle == "" && (r.State.Options.Symmetric || r.probed(clone, n.Name))
		if !couldRun || slices.Contains(clone.Nodes, n.Name) {
			continue
		}
		remark := disabledRemark(clone)
		if op := r.unprobed(clone.Config.Children[0].ID, n.Name); op != nil {
			remark = r.Dialect.Code(op.Code)
		}
		label := "Stopped" + remarks(remark)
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
