package steps

import (
	"systole/cib"
	"systole/scheduler/internal/state"
)

// course describes what must happen to take a primitive from its present state to its placement.
type course struct {
	*state.Resource
	// target is nil if it is to be stopped.
	target *state.Node
	next   cib.Role

	// moves is true if it is active, and is placed on another node.
	moves bool
	// resumesMigration is true if a migration that is half done goes on.
	resumesMigration bool
	// duplicated is true if it is active on several nodes; see copiesThatCount.
	duplicated bool
	// interrupted is true if it has to stop, even if it then starts again.
	interrupted bool
	// keepsTargetCopy is true under multiple-active=stop_unexpected, if the copy on its target goes on running.
	keepsTargetCopy bool
	// promotedAgain is true if it recovers from a failure by a demotion and a promotion.
	promotedAgain bool
}

func (l *List) courseOf(r *state.Resource) course {
	c := course{Resource: r, target: l.placement.Target(r), next: l.placement.NextRole(r)}
	c.moves = r.Active() && c.target != nil && r.CurrentNode() != c.target
	c.resumesMigration = l.resumesMigration(r)
	c.duplicated = l.copiesThatCount(r) > 1 && !c.resumesMigration
	recovers := r.Failed() && r.MustStop() || r.Blocked()
	c.interrupted = c.moves || c.duplicated || recovers || l.mustRestart(r)
	c.promotedAgain = r.Failed() && !r.MustStop() && r.Role() == cib.RolePromoted && c.next == cib.RolePromoted
	if c.next == cib.RoleStopped {
		c.target = nil
	}
	c.keepsTargetCopy = c.duplicated && r.MultipleActive() == state.StopUnexpected && isHealthyOn(r, c.target)
	return c
}

func (l *List) mustRestart(r *state.Resource) bool { return r.MustRestart() || l.of(r).restart }

// stops reports whether the primitive has to stop, for good or not.
func (c course) stops() bool { return c.interrupted || c.next == cib.RoleStopped }

func isHealthyOn(r *state.Resource, n *state.Node) bool {
	rec := r.Record(n)
	return rec != nil && r.ActiveOn(n) && len(rec.Failures()) == 0
}

// copiesThatCount counts the nodes where r is active. A lost node is not counted for a resource that does not require fencing.
func (l *List) copiesThatCount(r *state.Resource) (count int) {
	for _, n := range r.ActiveNodes() {
		if r.Requires() >= state.RequiresFencing || l.Liveness(n).Healthy() {
			count++
		}
	}
	return count
}

func (l *List) listPrimitive(r *state.Resource) {
	c := l.courseOf(r)
	if c.duplicated {
		l.of(r).because("it is active on several nodes")
	}
	for _, n := range r.ActiveNodes() {
		l.listLeaving(c, n)
	}
	l.listArriving(c)
	for _, n := range r.Leftovers() {
		if !r.ActiveOn(n) {
			l.add(l.Call(CleanUp, cib.TaskStop, r, n, true)).Reason = "a migration left it behind"
		}
	}
	for _, n := range l.of(r).reloadOn {
		l.add(l.Call(Reload, cib.TaskReloadAgent, r, n, true)).Reason = reasonParameters
	}
	l.listMigration(c)
	l.listMonitors(r)
}

// add lists a step of the present primitive. The pointer is good until the next step is added.
func (l *List) add(s Step) *Step {
	l.own = append(l.own, s)
	return &l.own[len(l.own)-1]
}

func (l *List) addRoleChange(change Purpose, c course, n *state.Node, needed bool) *Step {
	s := l.add(l.Call(change, change.Task(), c.Resource, n, needed))
	s.Implied = c.keepsTargetCopy && n == c.target
	return s
}

// listLeaving lists the demotion and the stop on a node where a primitive is active.
func (l *List) listLeaving(c course, n *state.Node) {
	if c.Role() == cib.RolePromoted {
		l.addRoleChange(Demote, c, n, c.stops() || c.promotedAgain || c.next < cib.RolePromoted)
	}
	// The target of an unfinished migration counts as active, but needs no stop if the resource is to run there.
	if n == l.placement.Target(c.Resource) && (c.resumesMigration || c.Role() == cib.RoleStopped) {
		return
	}
	stop := l.addRoleChange(Stop, c, n, c.stops())
	if !c.Managed() {
		stop.ruleOut("it is not managed")
	}
}

// listArriving lists a primitive's start, which it has even without a node, and its promotion.
func (l *List) listArriving(c course) {
	start := l.addRoleChange(Start, c, c.target, c.interrupted || c.Role() == cib.RoleStopped)
	start.UnderWay = c.StartPending() && !c.stops()
	if c.Blocked() && c.MustStop() {
		start.ruleOut(c.Reason()) // What depends on it must not start either.
	}
	if c.next == cib.RolePromoted {
		promote := l.addRoleChange(Promote, c, c.target, c.interrupted || c.promotedAgain || c.Role() < cib.RolePromoted)
		promote.Implied = promote.Implied && c.Role() == cib.RolePromoted
	}
}
