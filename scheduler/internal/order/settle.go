package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// settling is the work list of [Graph.settle].
type settling struct {
	// A milestone can have thousands of parts, so it is looked at only once no other step is waiting.
	queue, milestoneQueue []*step
	// stillPossible holds, for a change of a whole resource, the steps in it that were possible when last looked at.
	stillPossible map[change][]*step
	// triggering is true once edges may make steps needed.
	triggering bool
}

// settle follows the effects of the edges until nothing changes. It starts from
// the steps that are needed or impossible, so a cluster at rest costs little.
func (g *Graph) settle() {
	g.stillPossible = map[change][]*step{}
	// The first pass only spreads what is impossible, so that an impossible step triggers no restarts in the second.
	for _, triggering := range [...]bool{false, true} {
		g.triggering = triggering
		for _, s := range g.steps {
			// A probe that is possible means nothing for any other step.
			if s.Impossible || s.quorum > 0 || s.Needed && s.Purpose != steps.Probe {
				g.enqueue(s)
			}
		}
		for s := g.dequeue(); s != nil; s = g.dequeue() {
			g.settleStep(s)
		}
	}
	for _, s := range g.steps {
		g.showMilestonesAround(s)
	}
}

func (q *settling) enqueue(s *step) {
	switch {
	case s.queued:
	case len(s.parts) > 0:
		q.milestoneQueue = append(q.milestoneQueue, s)
	default:
		q.queue = append(q.queue, s)
	}
	s.queued = true
}

func (q *settling) dequeue() (s *step) {
	switch {
	case len(q.queue) > 0:
		s, q.queue = q.queue[0], q.queue[1:]
	case len(q.milestoneQueue) > 0:
		s, q.milestoneQueue = q.milestoneQueue[0], q.milestoneQueue[1:]
	default:
		return nil
	}
	s.queued = false
	return s
}

func (g *Graph) settleStep(s *step) {
	s.followParts()
	for e := s.out; e != nil; e = e.nextOut {
		g.applyForward(e)
	}
	for e := s.in; e != nil; e = e.nextIn {
		g.applyBackward(e)
	}
	if s.Kind == cib.ActionRun {
		g.applyWithinPrimitive(s)
	}
}

// followParts makes a milestone needed if one of its parts is, and impossible if too few of them are possible.
func (s *step) followParts() {
	possible := 0
	var obstacle *step
	for _, part := range s.parts {
		if part.Needed && !s.Needed && s.owner != nil {
			s.Needed, s.neededBy = true, part
		}
		if !part.Impossible {
			possible++
		} else if obstacle == nil {
			obstacle = part
		}
	}
	if possible < int(s.quorum) && !s.Impossible {
		s.Impossible, s.ruledOutBy = true, obstacle
	}
}

// need makes a step needed, and the parts of a milestone with it.
func (g *Graph) need(s, cause *step) {
	if s.Kind == cib.ActionRun && s.Node == nil {
		return
	}
	if !s.Needed {
		s.Needed, s.neededBy = true, cause
		g.enqueue(s)
	}
	for _, part := range s.parts {
		// A clone can start without an impossible instance, but a group needs all its members.
		if !part.Impossible || s.Resource.IsGroup() {
			g.need(part, cause)
		}
	}
}

// ruleOut makes a step impossible, and the parts of a milestone with it.
func (g *Graph) ruleOut(s, cause *step) {
	if !s.Impossible {
		s.Impossible, s.ruledOutBy = true, cause
		g.enqueue(s)
	}
	for _, part := range s.parts {
		g.ruleOut(part, cause)
	}
}

// ruleOutIfNeeded is like ruleOut, but a step that is not needed is ruled out only if it becomes needed later.
func (g *Graph) ruleOutIfNeeded(s, cause *step) {
	switch {
	case s.isMilestone():
		for _, part := range s.parts {
			g.ruleOutIfNeeded(part, cause)
		}
	case s.Needed:
		g.ruleOut(s, cause)
	default:
		s.ifNeededRuledOutBy = cause
	}
}

// ruleOutIfInactive is like ruleOut, for only the resources that are not active.
func (g *Graph) ruleOutIfInactive(s, cause *step) {
	if !s.owner.Active() {
		g.ruleOut(s, cause)
		return
	}
	for _, part := range s.parts {
		g.ruleOutIfInactive(part, cause)
	}
}

// applyForward applies what the first step of an edge means for the second.
func (g *Graph) applyForward(e *edge) {
	first, then := e.first, e.then
	if e.has(partOf) && then.hasPart(first) {
		g.enqueue(then)
	}
	if g.triggering && e.has(triggers) && first.disturbs(then) {
		g.need(then, first)
	}
	switch {
	case !first.Impossible:
	case e.has(required):
		g.ruleOut(then, first)
	case e.has(dependentFirst) && first.Task != cib.TaskDemote && first.isBlocked():
		for _, s := range then.partsUnder(first.owner) {
			g.ruleOut(s, first)
		}
	case e.has(requiredToChange):
		g.ruleOutIfNeeded(then, first)
	case e.has(requiredIfInactive):
		g.ruleOutIfInactive(then, first)
	}
}

// applyBackward applies what the second step of an edge means for the first.
func (g *Graph) applyBackward(e *edge) {
	first, then := e.first, e.then
	if e.has(partOf) && first.hasPart(then) {
		g.enqueue(first)
	}
	mayBeMigration := first.Purpose == steps.Stop && first.owner.migration != nil
	if mayBeMigration && e.has(dependentFirst) && then.Needed && !then.migrates() {
		g.abandonMigration(first.owner)
	}
}

// hasPart reports whether other is a part of the milestone s, given that a partOf edge joins the two.
func (s *step) hasPart(other *step) bool {
	inside := s.owner == nil || s.owner != other.owner && s.owner.Contains(other.Resource)
	return len(s.parts) > 0 && inside
}

// partsUnder returns the steps of s that a dependent relies on. For a clone, those are the steps
// of the instances on the dependent's own nodes, if there are any. Otherwise it is s itself.
func (s *step) partsUnder(dependent *resource) []*step {
	if s.isMilestone() && s.owner.Replicated() {
		local := slices.DeleteFunc(slices.Clone(s.parts), func(part *step) bool { return !dependent.ActiveOn(part.location()) })
		if len(local) > 0 {
			return local
		}
	}
	return []*step{s}
}

// isBlocked reports whether a stop cannot happen because its resource is
// blocked, or because a resource that must stop first is.
func (s *step) isBlocked() bool {
	if s.owner == nil || s.behindBlock {
		return s.behindBlock
	}
	waitsForStop := s.ruledOutBy != nil && s.ruledOutBy.verb() == cib.TaskStop
	s.behindBlock = s.owner.Any((*state.Resource).Blocked) || waitsForStop && s.ruledOutBy.isBlocked()
	return s.behindBlock
}

// disturbs reports whether s triggers then, given an edge between them that can trigger.
func (s *step) disturbs(then *step) bool {
	if !s.Needed || s.owner == nil || s.owner == then.owner {
		return s.Needed
	}
	if !s.isMilestone() {
		// A migration triggers nothing, unless it moves a member of a group and the other resource follows that whole group.
		movesGroup := s.owner.Parent() != nil && !s.owner.Parent().Contains(then.Resource)
		// An impossible start triggers the other step only in the plan that stops the resource.
		happens := !s.Impossible || len(s.owner.undoing(steps.Start)) > 0
		return happens && (movesGroup || !s.migrates())
	}
	// A resource that is not cloned restarts only for the clone's instances on its own node.
	var only *state.Node
	if s.owner.IsClone() && then.owner != nil && !then.owner.Replicated() {
		only = then.location()
	}
	return slices.ContainsFunc(s.parts, func(part *step) bool {
		return (only == nil || part.location() == only) && part.disturbs(then)
	})
}

// location is the node of a step; for a group's milestone, that of its first member.
func (s *step) location() *state.Node {
	if s.Node == nil && len(s.parts) > 0 {
		return s.parts[0].location()
	}
	return s.Node
}

// showMilestonesAround puts the milestones next to a planned step into the plan, so that the order through them holds.
func (g *Graph) showMilestonesAround(s *step) {
	if !s.planned() || s.standsForNothing() {
		return
	}
	if !s.startsNothingInBundle() {
		for e := s.in; e != nil; e = e.nextIn {
			g.showIfAround(e, e.first, s)
		}
	}
	for e := s.out; e != nil; e = e.nextOut {
		g.showIfAround(e, e.then, s)
		if e.has(showsWhole) && !e.then.shown {
			change, _ := steps.RoleChange(e.then.Task)
			g.show(e.then.owner.begins(change)[0])
			g.show(e.then.owner.ends(change)[0])
		}
	}
}

// standsForNothing reports whether a milestone has parts, none of which is wanted.
func (s *step) standsForNothing() bool {
	return len(s.parts) > 0 && !s.shown && !slices.ContainsFunc(s.parts, (*step).wanted)
}

// showIfAround shows the milestone at one end of an edge, if it encloses the planned step at the other end.
func (g *Graph) showIfAround(e *edge, milestone, planned *step) {
	if !e.has(showsMilestone) || !milestone.isMilestone() || milestone.shown {
		return
	}
	if milestone.owner == nil || milestone.owner != planned.owner && milestone.owner.Contains(planned.Resource) {
		g.show(milestone)
	}
}

func (g *Graph) show(milestone *step) {
	milestone.shown = true
	g.showMilestonesAround(milestone)
}

// wanted reports whether a step is planned, or was needed from the outset.
func (s *step) wanted() bool { return s.planned() || s.Needed && s.neededBy == nil }

// planned reports whether a step belongs in the plan.
func (s *step) planned() bool {
	switch {
	case s.Impossible || !s.Needed && !s.shown:
		return false
	case s.Purpose == steps.ClearFailures:
		return s.owner.Managed()
	case s.Kind != cib.ActionRun:
		return true
	case s.Purpose == steps.Reload && s.owner.neededChange(steps.Stop) != nil:
		return false // The next start takes the new parameters up.
	case s.Task.IsMigration():
		return !s.owner.migration.abandoned
	}
	// A resource that is not managed is still watched.
	return s.owner.Managed() || s.Task == cib.TaskMonitor
}

// neededChange returns the first needed step of a managed primitive's change of role, or nil.
func (r *resource) neededChange(change steps.Purpose) *step {
	for _, s := range r.begins(change) {
		if s.Needed && r.Managed() {
			return s
		}
	}
	return nil
}
