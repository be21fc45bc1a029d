package order

import (
	"cmp"
	"slices"
	"strings"

	"systole/cib"
)

// binds reports whether an edge is part of the plan.
func (e *edge) binds() bool {
	if !e.first.included || !e.then.included || e.has(dropped) {
		return false
	}
	// The stop of a migration only cleans up, and its start only marks the arrival.
	lapses := e.has(unlessMigrating) || e.has(optional) && e.first.Task == cib.TaskStop
	return !lapses || e.first.isMilestone() || !e.first.migrates()
}

// sort lists the planned steps, each after those that it waits for.
func (g *Graph) sort() {
	unsorted := make([]*step, 0, len(g.steps))
	for _, s := range g.steps {
		s.included = s.planned()
		if s.included {
			unsorted = append(unsorted, s)
		}
	}
	g.sorted = make([]*step, 0, len(unsorted))
	for _, s := range unsorted {
		s.waiting = s.countInputs()
		if s.waiting == 0 {
			g.sorted = append(g.sorted, s)
		}
	}
	passed := g.passEdgesFrom(0)
	for _, s := range unsorted {
		for s.included && s.waiting > 0 {
			g.breakLoopBefore(s)
			passed = g.passEdgesFrom(passed)
		}
	}
}

func (s *step) countInputs() (count int32) {
	for e := s.in; e != nil; e = e.nextIn {
		if e.binds() {
			count++
		}
	}
	return count
}

// passEdgesFrom goes through the sorted steps from a position on, and appends each
// step that then waits for nothing more. It returns the new number of sorted steps.
func (g *Graph) passEdgesFrom(position int) int {
	for ; position < len(g.sorted); position++ {
		g.sorted[position].position = int32(position)
		for e := g.sorted[position].out; e != nil; e = e.nextOut {
			if e.binds() {
				g.pass(e)
			}
		}
	}
	return position
}

func (g *Graph) pass(e *edge) {
	e.then.waiting--
	if e.then.waiting == 0 {
		g.sorted = append(g.sorted, e.then)
	}
}

// loopBefore follows the edges that a step still waits for backwards, until they form a loop.
func loopBefore(s *step) []*edge {
	var path []*edge
	seenAt := map[*step]int{}
	for {
		if i, seen := seenAt[s]; seen {
			return path[i:]
		}
		seenAt[s] = len(path)
		e := s.in
		for !e.binds() || e.first.waiting == 0 {
			e = e.nextIn
		}
		path, s = append(path, e), e.first
	}
}

// breakLoopBefore drops the weakest edge of a loop that a step waits for. If no
// edge in the loop may be dropped, it leaves out the loop and all that waits for it.
func (g *Graph) breakLoopBefore(s *step) {
	loop := loopBefore(s)
	for _, weakness := range [...]effect{droppable | optional, droppable} {
		weak := slices.DeleteFunc(slices.Clone(loop), func(e *edge) bool { return e.effect&weakness != weakness })
		if len(weak) > 0 {
			// Of two steps that wait for each other, the one that is listed first goes on waiting.
			e := slices.MaxFunc(weak, func(a, b *edge) int { return cmp.Compare(a.then.id, b.then.id) })
			e.effect |= dropped
			g.pass(e)
			return
		}
	}
	g.cluster.Problemf("The constraints form a loop, so none of this is done: %s, then the first again.", describeLoop(loop))
	exclude(loop[0].then)
}

// describeLoop names the steps in a loop. Milestones of groups and clones are
// named only in a short loop, which would be hard to follow without them.
func describeLoop(loop []*edge) string {
	const short = 5
	var names []string
	for _, e := range slices.Backward(loop) {
		if s := e.first; !s.isMilestone() || s.owner != nil && len(loop) <= short {
			names = append(names, s.String())
		}
	}
	return strings.Join(names, ", then ")
}

// exclude leaves a step out of the plan, with all that waits for it.
func exclude(s *step) {
	var waiting []*step
	for e := s.out; e != nil; e = e.nextOut {
		if e.binds() {
			waiting = append(waiting, e.then)
		}
	}
	s.included = false
	for _, then := range waiting {
		if then.included {
			exclude(then)
		}
	}
}
