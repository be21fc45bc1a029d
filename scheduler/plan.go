package scheduler

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"systole/cib"
)

// Plan is what the cluster should do next.
type Plan struct {
	// Actions can all be run. Each comes after those that it waits for.
	Actions []cib.Action
	// RecheckAt is when a date rule turns, or a failure or a lock expires, so that
	// the same input may give another plan. It is zero if nothing of the kind is due.
	RecheckAt time.Time
	// Problems are sentences for the admin, on what keeps the cluster from doing as configured.
	Problems []string

	cluster *cluster
	// annotated is the same run with the cause of every score.
	annotated func() *cluster
}

// Group returns the number that a resource shares with all those that it is tied
// to by colocation, order or containment. It is 0 for an unknown resource.
func (p *Plan) Group(resourceID string) int {
	r := p.cluster.byName[resourceID]
	if r == nil {
		r = p.cluster.byName[baseName(resourceID)]
	}
	if r == nil {
		return 0
	}
	return r.top().group
}

func (c *cluster) plan() *Plan {
	steps := c.sorted()
	actions := make([]cib.Action, len(steps))
	for i, s := range steps {
		s.id = i
		c.describe(&actions[i], s)
	}
	return &Plan{Actions: actions, RecheckAt: c.recheckAt, Problems: c.problems, cluster: c, annotated: sync.OnceValue(c.annotate)}
}

// numberGroups finds the sets of top-level resources that are tied together.
func (c *cluster) numberGroups() {
	leader := make([]int, len(c.tops)+1)
	for i, top := range c.tops {
		top.group, leader[i+1] = i+1, i+1
	}
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	join := func(a, b *resource) {
		if a != nil && b != nil {
			x, y := find(a.top().group), find(b.top().group)
			leader[max(x, y)] = min(x, y)
		}
	}
	for _, l := range c.config.Colocations {
		join(c.byName[l.Dependent], c.byName[l.Primary])
	}
	for _, o := range c.config.Orderings {
		join(c.byName[o.First], c.byName[o.Then])
		for _, first := range o.AnyOf {
			join(c.byName[first], c.byName[o.Then])
		}
	}
	for r := range c.primitives() {
		join(r, r.container)
	}
	for i, top := range c.tops {
		top.group = find(i + 1)
	}
}

// binds reports whether an edge is part of the plan.
func (e *edge) binds() bool {
	if !e.first.included || !e.then.included || e.has(cut) {
		return false
	}
	skipped := e.has(unlessMigrating) || e.has(advisory) && e.first.task == cib.TaskStop
	return !skipped || e.first.isMarker() || !e.first.migrates()
}

// sorted returns the planned steps, each after those that it waits for.
func (c *cluster) sorted() []*step {
	var planned []*step
	for _, s := range c.steps {
		if s.included = s.planned(); s.included {
			planned = append(planned, s)
		}
	}
	sorted := make([]*step, 0, len(planned))
	for _, s := range planned {
		for e := s.in; e != nil; e = e.nextIn {
			if e.binds() {
				s.waiting++
			}
		}
		if s.waiting == 0 {
			sorted = append(sorted, s)
		}
	}
	release := func(e *edge) {
		if e.then.waiting--; e.then.waiting == 0 {
			sorted = append(sorted, e.then)
		}
	}
	for done := 0; ; {
		for ; done < len(sorted); done++ {
			for e := sorted[done].out; e != nil; e = e.nextOut {
				if e.binds() {
					release(e)
				}
			}
		}
		planned = slices.DeleteFunc(planned, func(s *step) bool { return s.waiting == 0 || !s.included })
		if len(planned) == 0 {
			return sorted
		}
		if e := c.breakLoop(planned[0]); e != nil {
			release(e)
		}
	}
}

// breakLoop finds a loop that a step waits for, and returns the edge that it cut.
// If no order in the loop may be given up, all that waits for it is left out.
func (c *cluster) breakLoop(s *step) *edge {
	var path []*edge
	position := map[*step]int{}
	for _, seen := position[s]; !seen; _, seen = position[s] {
		position[s] = len(path)
		e := s.in
		for !e.binds() || e.first.waiting == 0 {
			e = e.nextIn
		}
		path, s = append(path, e), e.first
	}
	loop := path[position[s]:]
	for _, weakest := range []effect{yielding | advisory, yielding} {
		if weak := slices.DeleteFunc(slices.Clone(loop), func(e *edge) bool { return e.effect&weakest != weakest }); len(weak) > 0 {
			// Of two that wait for each other, the one that is listed first goes on waiting.
			e := slices.MaxFunc(weak, func(a, b *edge) int { return cmp.Compare(a.then.id, b.then.id) })
			e.effect |= cut
			return e
		}
	}
	names := ""
	for _, e := range slices.Backward(loop) {
		if !e.first.isMarker() || e.first.r != nil && e.first.r.Kind != cib.KindPrimitive && len(loop) < 6 {
			names += e.first.String() + ", then "
		}
	}
	c.problem("The constraints form a loop, so none of this is done: %sthe first again.", names)
	exclude(s)
	return nil
}

func exclude(s *step) {
	for e := s.out; e != nil; e = e.nextOut {
		if s.included = true; e.binds() {
			s.included = false
			exclude(e.then)
		}
	}
	s.included = false
}

// String names a step: start web on node1.
func (s *step) String() string {
	text := string(s.task)
	if s.r != nil {
		text += " " + s.r.id
	}
	if s.node != nil {
		text += " on " + s.node.name
	}
	return text
}

func (c *cluster) describe(action *cib.Action, s *step) {
	*action = cib.Action{ID: s.id, Kind: s.kind, Task: s.task, Interval: s.interval, Expect: s.expect, Reason: s.why()}
	for e := s.in; e != nil; e = e.nextIn {
		if e.binds() {
			action.After = append(action.After, e.first.id)
		}
	}
	slices.Sort(action.After)
	action.After = slices.Compact(action.After)
	if s.node != nil {
		action.Node = s.node.name
	}
	if r := s.r; r != nil {
		action.Resource, action.Instance, action.Agent, action.Group = r.historyID(), r.id, r.Agent, r.top().group
	}
	switch {
	case s.implied || s.task == cib.TaskStart && s.kind == cib.ActionRun && s.migrates():
		action.Kind = cib.ActionMilestone
		if s.node.fence == nil {
			action.Node = ""
		}
	case s.kind == cib.ActionRun || s.kind == cib.ActionCancel:
		c.describeCall(action, s)
		if s.task == cib.TaskStop && s.r.lock == s.node {
			action.Lock = unixTime(s.node.attrs["shutdown"])
		}
	case s.kind == cib.ActionFence:
		action.Timeout, action.Meta = c.options.FenceTimeout, s.extra
	}
}
