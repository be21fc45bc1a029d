package scheduler

import (
	"slices"

	"systole/cib"
)

// settle follows the effects of the edges until nothing changes. It starts from
// the steps that are needed or impossible, so a cluster at rest costs little.
func (c *cluster) settle() {
	// What is impossible is found out first, so that it sets off no restarts.
	for _, c.waking = range []bool{false, true} {
		for _, s := range c.steps {
			if s.needed || s.impossible || s.least > 0 {
				c.enqueue(s)
			}
		}
		for len(c.queue) > 0 {
			s := c.queue[0]
			c.queue = c.queue[1:]
			c.settleStep(s)
		}
	}
	for _, s := range c.steps {
		c.show(s)
	}
}

func (c *cluster) settleStep(s *step) {
	s.queued = false
	s.sumUp()
	for e := s.out; e != nil; e = e.nextOut {
		c.carry(e)
	}
	for e := s.in; e != nil; e = e.nextIn {
		c.carryBack(e)
	}
	if s.kind == cib.ActionRun {
		c.settleResource(s)
	}
}

func (g *graph) enqueue(s *step) {
	if !s.queued {
		s.queued = true
		g.queue = append(g.queue, s)
	}
}

// sumUp brings a marker into line with its parts.
func (s *step) sumUp() {
	possible := 0
	var obstacle *step
	for _, part := range s.parts {
		if part.needed && !s.needed && s.r != nil {
			s.needed, s.wokenBy = true, part
		}
		if !part.impossible {
			possible++
		} else if obstacle == nil {
			obstacle = part
		}
	}
	if possible < s.least && !s.impossible {
		s.impossible, s.heldBy = true, obstacle
	}
}

// need makes a step needed; for a marker, all that it stands for.
func (g *graph) need(s, cause *step) {
	if s.kind == cib.ActionRun && s.node == nil {
		return
	}
	if !s.needed {
		s.needed, s.wokenBy = true, cause
		g.enqueue(s)
	}
	for _, part := range s.parts {
		if !part.impossible || s.r.Kind == cib.KindGroup {
			g.need(part, cause)
		}
	}
}

// forbid makes a step impossible; for a marker, all that it stands for.
func (g *graph) forbid(s, cause *step) {
	if !s.impossible {
		s.impossible, s.heldBy = true, cause
		g.enqueue(s)
	}
	for _, part := range s.parts {
		g.forbid(part, cause)
	}
}

// forbidChange is forbid for only those steps that would change something.
func (g *graph) forbidChange(s, cause *step) {
	for _, part := range s.parts {
		g.forbidChange(part, cause)
	}
	if !s.isMarker() && s.needed {
		g.forbid(s, cause)
	} else if !s.isMarker() {
		s.unchangeable = cause
	}
}

func (g *graph) forbidIdle(s, cause *step) {
	if len(s.r.active) == 0 {
		g.forbid(s, cause)
		return
	}
	for _, part := range s.parts {
		g.forbidIdle(part, cause)
	}
}

// carry applies what the first step of an edge means for the second.
func (c *cluster) carry(e *edge) {
	first, then := e.first, e.then
	if e.has(sums) && then.hasPart(first) {
		c.enqueue(then)
	}
	if c.waking && e.has(wakes) && first.disturbs(then) {
		c.need(then, first)
	}
	if !first.impossible {
		return
	}
	switch {
	case e.has(gates):
		c.forbid(then, first)
	case e.has(holds) && first.task != cib.TaskDemote && first.blocked():
		for _, s := range then.beneath(first.r) {
			c.forbid(s, first)
		}
	case e.has(gatesChange):
		c.forbidChange(then, first)
	case e.has(gatesIdle):
		c.forbidIdle(then, first)
	}
}

// beneath gives the steps, of those that s stands for, that a resource rests on.
// Of a clone, it needs only the instances on its own nodes, if there are any.
func (s *step) beneath(r *resource) []*step {
	if s.isMarker() && s.r.replicated() {
		local := slices.DeleteFunc(slices.Clone(s.parts), func(part *step) bool { return !slices.Contains(r.active, part.site()) })
		if len(local) > 0 {
			return local
		}
	}
	return []*step{s}
}

// blocked reports whether a stop cannot happen because its resource is blocked,
// or one that has to stop before it is.
func (s *step) blocked() bool {
	for ; s != nil && s.r != nil; s = s.heldBy {
		if s.r.any(isBlocked) {
			return true
		}
		if s.heldBy != nil && s.heldBy.verb() != string(cib.TaskStop) {
			break
		}
	}
	return false
}

// carryBack applies what the second step of an edge means for the first.
func (c *cluster) carryBack(e *edge) {
	first, then := e.first, e.then
	if e.has(sums) && first.hasPart(then) {
		c.enqueue(first)
	}
	if e.has(holds) && first.task == cib.TaskStop && first.kind == cib.ActionRun && then.needed && !then.migrates() {
		c.abandonMigration(first.r)
	}
}

// hasPart tells the two ends of a sums edge apart: a part is inside its whole.
func (s *step) hasPart(other *step) bool {
	return len(s.parts) > 0 && (s.r == nil || s.r != other.r && s.r.contains(other.r))
}

// disturbs reports whether a step is needed, as another sees it. A migration
// disturbs only what follows its whole group, and to a resource on one node a
// clone is only the instances on that node.
func (s *step) disturbs(then *step) bool {
	switch {
	case !s.needed || s.r == nil || s.r == then.r:
		return s.needed
	case !s.isMarker():
		// A start that cannot happen matters once, when the resource stops for it.
		movesGroup := s.r.parent != nil && !s.r.parent.contains(then.r)
		return (!s.migrates() || movesGroup) && (!s.impossible || len(s.r.undoing(starting)) > 0)
	}
	var n *node
	if s.r.Kind == cib.KindClone && then.r != nil && !then.r.replicated() {
		n = then.site()
	}
	return slices.ContainsFunc(s.parts, func(part *step) bool { return (n == nil || part.site() == n) && part.disturbs(then) })
}

// site is the node of a step; for a group's marker, that of its members.
func (s *step) site() *node {
	if s.node == nil && len(s.parts) > 0 {
		return s.parts[0].site()
	}
	return s.node
}

// settleResource applies the rules that tie the steps of one primitive together.
func (c *cluster) settleResource(s *step) {
	r := s.r
	if s.needed && s.unchangeable != nil {
		c.forbid(s, s.unchangeable)
	}
	if s.impossible && s.partOfMigration() {
		c.abandonMigration(r)
	}
	switch s.task {
	case cib.TaskStart:
		// What has to start again, or could not, must stop first. What is not managed
		// only passes the restart on.
		for _, stop := range r.phases[stopping].steps {
			if s.needed && (r.managed || r.blocked) || s.impossible && r.managed && !stop.impossible {
				c.need(stop, s)
			}
			if stop.impossible && stop.needed {
				c.forbid(s, stop)
			}
		}
		if s.impossible && (!r.blocked || s.awaited()) {
			c.strandDependents(r, starting, s)
		}
	case cib.TaskPromote:
		if s.impossible && s.node != nil {
			c.strandDependents(r, promoting, s)
		}
	case cib.TaskDemote:
		if s.needed && s.heldBy != nil {
			c.holdPromotions(s)
		}
	case cib.TaskStop:
		if !s.needed || !slices.Contains(r.phases[stopping].steps, s) {
			return
		}
		if s.impossible && r.mayBePromoted {
			c.holdPromotions(s)
		}
		for _, demote := range r.phases[demoting].steps {
			c.need(demote, s)
		}
		for _, start := range r.phases[starting].steps {
			c.need(start, s)
			if s.impossible {
				c.forbid(start, s)
			}
		}
	default:
	}
}

// awaited reports whether another resource cannot do without a step. Until one
// cannot, a resource whose stop has failed keeps those beside it that only share its node.
func (s *step) awaited() bool {
	for e := s.out; e != nil; e = e.nextOut {
		if e.has(gates|gatesChange) && e.then.r != s.r {
			return true
		}
	}
	return false
}

// holdPromotions keeps other instances from taking the place of one whose demotion is held up.
func (c *cluster) holdPromotions(demote *step) {
	clone := demote.r.clone()
	if clone == nil {
		return
	}
	for other := range clone.primitives() {
		for _, promote := range other.phases[promoting].steps {
			if other.role != cib.RolePromoted {
				c.forbid(promote, demote)
			}
		}
	}
}

// strandDependents keeps from starting all that must run with a resource that
// cannot start, or cannot be promoted. A group or a clone is lost only when all
// that is in it is.
func (c *cluster) strandDependents(r *resource, p change, cause *step) {
	top := r.top()
	if r.replica != nil && r.replica.inner != r {
		top = r
	}
	possible := func(m *resource) bool {
		return slices.ContainsFunc(m.phases[p].steps, func(s *step) bool { return !s.impossible })
	}
	if top.phases[p].stranded || top.any(possible) {
		return
	}
	if top.phases[p].stranded = true; top.location() == nil {
		return // Placement has seen to its dependents.
	}
	for _, l := range top.dependents() {
		if l.score < cib.Infinity || (l.primaryRole == cib.RolePromoted && top.promotable) != (p == promoting) {
			continue
		}
		blocked := starting
		if l.dependentRole == cib.RolePromoted {
			blocked = promoting
		}
		for dependent := range l.dependent.primitives() {
			if len(dependent.active) > 0 && (top.replica != nil || top.interleave && !cause.stranded) {
				continue // A replica keeps its address, and instances that wait for their partners stop nothing.
			}
			for _, s := range dependent.phases[blocked].steps {
				s.stranded = s.stranded || !s.impossible
				c.forbid(s, cause)
			}
		}
	}
}

// show has the markers around a planned step carry its order.
func (c *cluster) show(s *step) {
	if !s.planned() || len(s.parts) > 0 && !slices.ContainsFunc(s.parts, (*step).wanted) && !s.shown {
		return
	}
	reveal := func(e *edge, marker *step) {
		if e.has(shows) && marker.isMarker() && !marker.shown && (marker.r == nil || marker.r != s.r && s.r != nil && marker.r.contains(s.r)) {
			marker.shown = true
			c.show(marker)
		}
	}
	// A bundle does not begin to start for a promoted instance that was lost and cannot return.
	idle := s.task == cib.TaskStart && s.isMarker() && s.r.Kind == cib.KindClone && s.r.parent != nil &&
		!slices.ContainsFunc(s.parts, func(part *step) bool {
			return part.planned() || part.wanted() && (part.r.role != cib.RolePromoted || !part.r.failed)
		})
	for e := s.in; e != nil && !idle; e = e.nextIn {
		reveal(e, e.first)
	}
	for e := s.out; e != nil; e = e.nextOut {
		reveal(e, e.then)
		if p, ok := changeOf(e.then.task); ok && e.has(relays) && !e.then.shown {
			for _, marker := range slices.Concat(e.then.r.phases[p].steps, e.then.r.phases[p].ends) {
				marker.shown = true
				c.show(marker)
			}
		}
	}
}

// wanted reports whether a step is planned, or was called for from the outset.
func (s *step) wanted() bool { return s.planned() || s.needed && s.wokenBy == nil }

// contains reports whether another resource is inside r.
func (r *resource) contains(other *resource) bool {
	for other != nil && other != r {
		other = other.parent
	}
	return other == r
}

// planned reports whether a step belongs in the plan.
func (s *step) planned() bool {
	if s.impossible || !s.needed && !s.shown {
		return false
	}
	switch {
	case s.kind == cib.ActionClearFailures:
		return s.r.managed
	case s.kind != cib.ActionRun:
		return true
	case s.task == cib.TaskReloadAgent && s.r.called(stopping) != nil:
		return false // The next start takes the new parameters up.
	case s.partOfMigration() && s.task != cib.TaskStart && s.task != cib.TaskStop:
		return !s.r.migration.abandoned
	}
	// An unmanaged resource is still watched.
	return s.r.managed || s.task == cib.TaskMonitor
}
