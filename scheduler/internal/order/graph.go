package order

import (
	"systole/cib"
	"systole/scheduler/internal/steps"
)

// step is a copy of a listed step, or a milestone. Its Needed and Impossible only ever turn true.
type step struct {
	steps.Step
	// owner is nil if Resource is.
	owner *resource
	// neededBy and ruledOutBy are the steps that made this one needed, or impossible.
	neededBy, ruledOutBy *step
	// ifNeededRuledOutBy is the step that rules this one out, should it become needed.
	ifNeededRuledOutBy *step

	// parts are the steps that a milestone stands for. It is needed if any of
	// them is, and impossible once fewer than quorum of them are possible.
	parts  []*step
	quorum int32

	in, out *edge
	// id is the index among all steps, and position that in the sorted plan.
	id, position int32
	// waiting counts the edges into the step that the sort has yet to pass.
	waiting, reachedIn int32

	// shown puts a step in the plan although it is not needed, so that the order through it holds.
	shown bool
	// byColocation is true if it is impossible because of a colocation.
	byColocation bool
	// behindBlock is set once isBlocked has returned true.
	behindBlock      bool
	queued, included bool
}

func (s *step) isMilestone() bool { return s.Kind == cib.ActionMilestone }

// String names a step: start web on node1.
func (s *step) String() string {
	text := string(s.Task)
	if s.Resource != nil {
		text += " " + s.Resource.ID()
	}
	if s.Node != nil {
		text += " on " + s.Node.Name()
	}
	return text
}

// effect is what an edge does besides ordering its two steps.
type effect uint16

// sequence only orders the steps, if both are planned.
const sequence effect = 0

const (
	// required makes the second step impossible if the first is.
	required effect = 1 << iota
	// requiredToChange is like required, but only if the second step is needed. A resource that has its role already keeps it.
	requiredToChange
	// requiredIfInactive is like required, but only for resources that are not active.
	requiredIfInactive
	// triggers makes the second step needed if the first is.
	triggers
	// dependentFirst orders a dependent's stop before that of what it depends on. If the dependent
	// is blocked, the second stop is impossible. If the second stop happens, the dependent cannot migrate.
	dependentFirst
	// partOf joins a milestone and one of its parts, in either order.
	partOf
	// showsMilestone shows a milestone at either end if the other end is planned.
	showsMilestone
	// showsWhole shows both milestones of the second step's change if the first step is planned.
	showsWhole
	// droppable marks an order that is given up if it would close a loop.
	droppable
	// unlessMigrating drops the order if the first step is part of a migration.
	unlessMigrating
	// optional is an ordering constraint of the kind Optional.
	optional
	// dropped marks an order that was given up.
	dropped
)

// edge has one step wait for another. It is in the linked lists of both.
type edge struct {
	first, then     *step
	effect          effect
	nextIn, nextOut *edge
}

// has reports whether the edge has any of some effects.
func (e *edge) has(effects effect) bool { return e.effect&effects != 0 }

func (g *Graph) add(listed steps.Step) *step {
	if len(g.spareSteps) == 0 {
		g.spareSteps = make([]step, 64)
	}
	s := &g.spareSteps[0]
	g.spareSteps = g.spareSteps[1:]
	s.Step, s.id, s.shown = listed, int32(len(g.steps)), listed.UnderWay
	if listed.Resource != nil {
		s.owner = g.of(listed.Resource)
	}
	g.steps = append(g.steps, s)
	return s
}

// milestone adds a step that does nothing but carry order. r may be nil.
func (g *Graph) milestone(r *resource, label cib.Task) *step {
	listed := steps.Step{Purpose: steps.Milestone, Kind: cib.ActionMilestone, Task: label}
	if r != nil {
		listed.Resource = r.Resource
	}
	return g.add(listed)
}

// order has then wait for first. Either may be nil, which orders nothing.
func (g *Graph) order(first, then *step, effect effect) {
	if first == nil || then == nil || first == then {
		return
	}
	if len(g.spareEdges) == 0 {
		g.spareEdges = make([]edge, 256)
	}
	e := &g.spareEdges[0]
	g.spareEdges = g.spareEdges[1:]
	*e = edge{first: first, then: then, effect: effect, nextIn: then.in, nextOut: first.out}
	then.in, first.out = e, e
}

// orderAll has each of thens wait for each of firsts.
func (g *Graph) orderAll(firsts, thens []*step, effect effect) {
	for _, first := range firsts {
		g.orderBefore(first, thens, effect)
	}
}

// orderBefore has each of thens wait for first.
func (g *Graph) orderBefore(first *step, thens []*step, effect effect) {
	for _, then := range thens {
		g.order(first, then, effect)
	}
}

// orderAfter has then wait for each of firsts.
func (g *Graph) orderAfter(firsts []*step, then *step, effect effect) {
	for _, first := range firsts {
		g.order(first, then, effect)
	}
}
