package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// moment says whether a notification comes before or after its change.
type moment string

const (
	pre  moment = "pre"
	post moment = "post"
)

// notifications holds the milestones around the two rounds of notifications of one change of a clone.
type notifications struct{ preBegin, preEnd, postBegin, postEnd *step }

// encloseInNotifications wraps a clone's change in its notifications. What waits
// for the change also waits until all instances have been told of it.
func (g *Graph) encloseInNotifications(clone *resource, change steps.Purpose) {
	phase := &clone.phases[change]
	begin, end := phase.begins[0], phase.ends[0]
	n := &notifications{
		preBegin: g.milestone(clone, "pre_notify_"+begin.Task), preEnd: g.milestone(clone, "confirmed-pre_notify_"+begin.Task),
		postBegin: g.milestone(clone, "post_notify_"+end.Task), postEnd: g.milestone(clone, "confirmed-post_notify_"+end.Task),
	}
	n.postEnd.parts, n.postEnd.quorum = end.parts, end.quorum
	g.orderAfter(end.parts, n.postEnd, partOf)
	g.order(n.preBegin, n.preEnd, sequence)
	g.order(n.preEnd, begin, sequence)
	g.order(n.preEnd, n.postBegin, sequence)
	g.order(end, n.postBegin, sequence)
	g.order(n.postBegin, n.postEnd, sequence)
	phase.notifications, phase.ends = n, []*step{n.postEnd}
}

// addNotifications tells the instances of each clone of the changes that are planned.
func (g *Graph) addNotifications() {
	for _, top := range g.cluster.TopLevel() {
		if isNotifyingBundle(top) {
			g.tellPartsOfFencing(top)
		}
		if clone := g.cloneOf(top); clone != nil && clone.Cloning().Notify {
			g.notifyClone(clone)
		}
	}
}

func (g *Graph) notifyClone(clone *resource) {
	var variables cib.Pairs
	for _, change := range clone.roleChanges() {
		if !clone.begins(change)[0].planned() {
			continue
		}
		n := clone.phases[change].notifications
		n.preBegin.shown, n.preEnd.shown, n.postBegin.shown, n.postEnd.shown = true, true, true, true
		if !clone.Any(func(r *state.Resource) bool { return slices.ContainsFunc(g.of(r).begins(change), (*step).isAnnounced) }) {
			continue
		}
		if variables == nil {
			variables = g.notifyVariables(clone)
		}
		a := g.newAnnouncement(clone, change, variables)
		for r := range clone.Primitives() {
			a.addFor(g.of(r))
		}
	}
}

// isAnnounced reports whether the clone's instances are notified of a step. A blocked
// stop is announced too, since the other instances can no longer count on that one.
func (s *step) isAnnounced() bool { return s.Needed && (!s.Impossible || s.Purpose == steps.Stop) }

// announcement is the notifications of one change of one clone.
type announcement struct {
	*Graph
	*notifications
	clone  *resource
	change steps.Purpose
	// variables describe the clone, and meta adds to them for each moment.
	variables cib.Pairs
	meta      map[moment]cib.Pairs
	// fencedStop is the first of the clone's stops that a fencing implies, or nil. If there
	// is one, the post notification names only that stop. toldOfFencing is the milestone
	// after the notifications of that fencing, and is set only if change is Stop.
	fencedStop, toldOfFencing *step
}

func (g *Graph) newAnnouncement(clone *resource, change steps.Purpose, variables cib.Pairs) *announcement {
	a := &announcement{
		Graph: g, notifications: clone.phases[change].notifications, clone: clone, change: change, variables: variables,
		meta: map[moment]cib.Pairs{}, fencedStop: g.firstFencedStop(clone.Resource),
	}
	for _, when := range [...]moment{pre, post} {
		a.meta[when] = slices.Concat(variables, about(when, change))
	}
	if a.fencedStop != nil && change == steps.Stop {
		a.meta[post], a.toldOfFencing = withOnlyStop(a.meta[post], a.fencedStop), g.milestone(clone, "post_notify_fenced")
		a.toldOfFencing.shown = true
	}
	return a
}

func about(when moment, change steps.Purpose) cib.Pairs {
	return state.NonEmpty("notify_type", string(when), "notify_operation", string(change.Task()))
}

// addFor gives one primitive of the clone its notifications, and the change itself its variables.
func (a *announcement) addFor(r *resource) {
	for _, s := range r.begins(a.change) {
		s.Meta = a.variables
		if a.fencedStop != nil && s.neededBy == nil {
			s.Meta = withOnlyStop(a.variables, a.fencedStop)
		}
	}
	a.orderBefore(a.postEnd, r.monitors, sequence)
	a.orderBefore(a.toldOfFencing, r.monitors, sequence)
	if !a.change.Raises() {
		for _, stop := range r.stops() {
			a.tellActive(stop)
		}
		return
	}
	if start := r.start(); !start.Impossible {
		if a.change == steps.Promote || !start.Needed {
			a.tell(r, start.Node, pre)
		}
		a.tell(r, start.Node, post)
	}
}

// tellActive notifies an active instance of a stop or a demotion in its
// clone. The instance is given by its own stop, which need not be planned.
func (a *announcement) tellActive(stop *step) {
	r, n := stop.owner, stop.Node
	if !stop.Impossible {
		a.tell(r, n, pre)
	}
	switch {
	case !stop.Needed || a.change == steps.Demote && !stop.Impossible:
		a.tell(r, n, post)
	case a.toldOfFencing != nil && stop.neededBy != nil && !stop.Impossible:
		// An instance that stops only because of another resource is notified of the fencing at once, with no other variables.
		s := a.addNotify(r, n, post)
		s.Meta = withOnlyStop(about(post, steps.Stop), a.fencedStop)
		a.order(a.node(a.fencedStop.Node).fence, s, sequence)
		a.order(s, a.toldOfFencing, sequence)
	}
}

func (a *announcement) tell(r *resource, n *state.Node, when moment) {
	s, begin, end := a.addNotify(r, n, when), a.preBegin, a.preEnd
	if when == post {
		begin, end = a.postBegin, a.postEnd
	}
	a.order(begin, s, sequence)
	a.order(s, end, sequence)
}

func (a *announcement) addNotify(r *resource, n *state.Node, when moment) *step {
	s := a.add(a.list.Call(steps.Notify, cib.TaskNotify, r.Resource, n, true))
	s.Meta, s.Reason = a.meta[when], a.clone.ID()+" is to "+string(a.change.Task())
	if a.node(n).fence != nil {
		s.Impossible = !isBackFromFencing(n, a.change, when)
	}
	return s
}

// firstFencedStop returns the stop in a resource on the first node that is fenced, or nil.
func (g *Graph) firstFencedStop(r *state.Resource) (first *step) {
	for member := range r.Primitives() {
		for _, stop := range g.of(member).stops() {
			if g.isDoneByFencing(stop) && (first == nil || stop.Node.Index() < first.Node.Index()) {
				first = stop
			}
		}
	}
	return first
}

// withOnlyStop has the variables name one stop alone.
func withOnlyStop(variables cib.Pairs, stop *step) cib.Pairs {
	return state.NonEmpty("notify_stop_resource", stop.Resource.ID(), "notify_stop_uname", stop.Node.Name()).Fill(variables)
}
