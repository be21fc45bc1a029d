package order

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// endLabels label the milestones that end the changes of role.
var endLabels = [steps.RoleChanges]cib.Task{
	steps.Start: "running", steps.Stop: "stopped", steps.Promote: "promoted", steps.Demote: "demoted",
}

// roleChanges lists the changes of role that r can undergo.
func (r *resource) roleChanges() []steps.Purpose {
	all := []steps.Purpose{steps.Start, steps.Stop, steps.Promote, steps.Demote}
	if r.Promotable() {
		return all
	}
	return all[:2]
}

// enclose gives a group, a clone or a bundle the milestones that begin and end a change of its members.
func (g *Graph) enclose(r *resource, change steps.Purpose, members []*state.Resource) (begin, end *step) {
	begin, end = g.milestone(r, change.Task()), g.milestone(r, endLabels[change])
	for _, member := range members {
		begin.parts = append(begin.parts, g.of(member).begins(change)...)
		end.parts = append(end.parts, g.of(member).ends(change)...)
		if change == steps.Stop {
			g.awaitProbes(g.of(member), end)
		}
	}
	g.orderBefore(begin, begin.parts, partOf)
	g.orderAfter(end.parts, end, partOf)
	g.order(begin, end, sequence)
	r.phases[change] = phase{begins: []*step{begin}, ends: []*step{end}}
	return begin, end
}

// encloseInstances is like enclose, for a change that is possible as long as it is for one instance.
func (g *Graph) encloseInstances(r *resource, change steps.Purpose, instances []*state.Resource) (begin, end *step) {
	begin, end = g.enclose(r, change, instances)
	if change.Raises() || len(begin.parts) > 0 {
		begin.quorum, end.quorum = 1, 1
	}
	return begin, end
}

// orderPhases has a collective finish each change before it begins the next.
func (g *Graph) orderPhases(r *resource) {
	inTurn := [...]steps.Purpose{steps.Demote, steps.Stop, steps.Start, steps.Promote}
	for i, earlier := range inTurn {
		for _, later := range inTurn[i+1:] {
			g.orderAll(r.ends(earlier), r.begins(later), sequence)
			if told := r.phases[later].notifications; told != nil {
				g.orderAfter(r.ends(earlier), told.preBegin, sequence)
			}
		}
	}
}

func (g *Graph) addGroup(group *resource) {
	members := group.Children()
	for _, change := range group.roleChanges() {
		begin, end := g.enclose(group, change, members)
		// A group is started, or promoted, only when all of it is.
		end.quorum = int32(len(end.parts))
		end.Impossible = change == steps.Promote && len(end.parts) < len(members)
		hasNode := slices.ContainsFunc(begin.parts, func(s *step) bool { return s.Node != nil })
		begin.Impossible = change.Raises() && len(members) > 0 && !hasNode
	}
	g.orderPhases(group)
	if !group.Ordered() {
		return
	}
	var lastActive *resource
	for i, member := range members {
		if i > 0 {
			g.orderMembers(g.of(members[i-1]), g.of(member), lastActive)
		}
		if member.Active() {
			lastActive = g.of(member)
		}
	}
}

// orderMembers orders two neighbours in a group. lastActive is the nearest active member before the second, or nil.
func (g *Graph) orderMembers(previous, member, lastActive *resource) {
	g.orderChanges(previous.change(steps.Start), member.change(steps.Start), required|triggers)
	g.orderChanges(member.change(steps.Stop), previous.change(steps.Stop), dependentFirst|requiredToChange)
	if member.Promotable() {
		g.orderChanges(previous.change(steps.Promote), member.change(steps.Promote), required|triggers)
		g.orderChanges(member.change(steps.Demote), previous.change(steps.Demote), sequence)
	}
	if member.Active() && !previous.Active() {
		// The member is active although the one before it is not, so it stops before that one starts.
		g.orderChanges(member.change(steps.Stop), previous.change(steps.Start), requiredToChange)
		if lastActive != nil {
			g.orderChanges(member.change(steps.Stop), lastActive.change(steps.Stop), sequence)
		}
	}
}

func (g *Graph) addClone(clone *resource) {
	for _, change := range clone.roleChanges() {
		g.encloseInstances(clone, change, clone.Children())
		if clone.Cloning().Notify {
			g.encloseInNotifications(clone, change)
		}
	}
	g.orderPhases(clone)
}

// cloneOf returns a top-level resource if it is a clone, or the clone inside it if it is a bundle, or else nil.
func (g *Graph) cloneOf(top *state.Resource) *resource {
	if clone := cmp.Or(top.InnerClone(), top); clone.IsClone() {
		return g.of(clone)
	}
	return nil
}

// orderInstances has the instances of each ordered clone change one after another.
func (g *Graph) orderInstances() {
	for _, top := range g.cluster.TopLevel() {
		if clone := g.cloneOf(top); clone != nil && clone.Ordered() {
			for _, change := range clone.roleChanges() {
				g.orderInstancesIn(clone, change)
			}
		}
	}
}

// orderInstancesIn starts and promotes instances from the first, and stops and demotes them from the last.
func (g *Graph) orderInstancesIn(clone *resource, change steps.Purpose) {
	onlyNeighbours := change == steps.Promote || change == steps.Demote || stopsInBundle(clone, change)
	var previous *resource
	for _, child := range clone.Children() {
		instance := g.of(child)
		switch {
		case !slices.ContainsFunc(instance.begins(change), (*step).planned):
			// An instance that is blocked breaks the chain: the next one does not wait for the one before it.
			if onlyNeighbours || slices.ContainsFunc(instance.begins(change), (*step).wanted) {
				previous = nil
			}
			continue
		case previous == nil:
		case change.Raises():
			g.orderAll(previous.ends(change), instance.begins(change), sequence)
		default:
			g.orderAll(instance.ends(change), previous.begins(change), sequence)
		}
		previous = instance
	}
}
