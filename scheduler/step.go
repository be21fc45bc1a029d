package scheduler

import (
	"time"

	"systole/cib"
)

// step is an action that the plan may come to include. Every active resource has
// a stop and a start, say, which are needed only if something makes them so.
type step struct {
	kind     cib.ActionKind
	task     cib.Task
	interval time.Duration
	r        *resource
	node     *node

	// A step is planned if it is needed and not impossible. Both only ever turn true.
	needed, impossible bool
	// shown has a marker carry order without being needed.
	shown bool
	// implied is true for a step that takes effect without an agent being run.
	implied bool
	// stranded is true if it is impossible because of a colocation.
	stranded         bool
	queued, included bool
	// wokenBy and heldBy are the steps that made this one needed, or impossible.
	wokenBy, heldBy *step
	// unchangeable is the step that rules this one out, should it become needed.
	unchangeable *step
	reason       string

	// parts are the steps that a marker stands for. It is needed if any of them
	// is, and impossible once fewer than least of them are possible.
	parts []*step
	least int

	expect cib.ExitCode
	// extra is what the action's meta attributes hold beyond the usual.
	extra cib.Pairs

	in, out *edge
	// id is the index among all steps, and later in the plan. waiting counts inputs while the plan is sorted.
	id, waiting int
}

func (s *step) isMarker() bool { return s.kind == cib.ActionMilestone }

// effect is what an edge does besides ordering its two steps.
type effect uint16

const (
	// plain only orders the steps, if both are planned.
	plain effect = 0
	// gates makes the second impossible if the first is.
	gates effect = 1 << iota
	// gatesChange is like gates, but leaves alone what is already done.
	gatesChange
	// gatesIdle is like gates, but only for resources that are not active.
	gatesIdle
	// wakes makes the second needed if the first is.
	wakes
	// holds orders a dependent's stop before that of what it depends on. If the
	// dependent is blocked, so is the second; if the second really stops, the
	// dependent cannot migrate.
	holds
	// sums joins a marker and one of its parts, in either order.
	sums
	// shows has a marker at either end shown if the other end is planned.
	shows
	// relays has a whole that changes nothing pass on the order of what it follows.
	relays
	// yielding marks an order that is given up if it would close a loop.
	yielding
	// unlessMigrating drops the order if the first step is part of a migration.
	unlessMigrating
	// advisory is an optional ordering constraint.
	advisory
	// cut marks an order that was given up.
	cut
)

// edge has one step wait for another. Each is in two linked lists.
type edge struct {
	first, then     *step
	effect          effect
	nextIn, nextOut *edge
}

func (e *edge) has(effect effect) bool { return e.effect&effect != 0 }

// graph holds the steps and the order among them.
type graph struct {
	steps []*step
	queue []*step
	// waking is true once edges may make steps needed.
	waking bool
	// Steps and edges are allocated in batches: a large plan has many.
	freeSteps []step
	freeEdges []edge
	// afterProbes are steps that wait for a resource's stop, and so for its probes.
	afterProbes []probeWait
}

func (g *graph) add(kind cib.ActionKind, task cib.Task, r *resource, n *node) *step {
	if len(g.freeSteps) == 0 {
		g.freeSteps = make([]step, 128)
	}
	s := &g.freeSteps[0]
	g.freeSteps = g.freeSteps[1:]
	s.id, s.kind, s.task, s.r, s.node = len(g.steps), kind, task, r, n
	g.steps = append(g.steps, s)
	return s
}

// marker adds a step that does nothing but carry order.
func (g *graph) marker(r *resource, label cib.Task) *step {
	return g.add(cib.ActionMilestone, label, r, nil)
}

// order has then wait for first. Either may be nil, which orders nothing.
func (g *graph) order(first, then *step, effect effect) {
	if first == nil || then == nil || first == then {
		return
	}
	if len(g.freeEdges) == 0 {
		g.freeEdges = make([]edge, 256)
	}
	e := &g.freeEdges[0]
	g.freeEdges = g.freeEdges[1:]
	*e = edge{first: first, then: then, effect: effect, nextIn: then.in, nextOut: first.out}
	then.in, first.out = e, e
}

func (g *graph) orderEach(firsts, thens []*step, effect effect) {
	for _, first := range firsts {
		for _, then := range thens {
			g.order(first, then, effect)
		}
	}
}

// change is one of the four ways in which a resource's role changes.
type change uint8

const (
	starting change = iota
	stopping
	promoting
	demoting
	phaseCount
)

func (p change) task() cib.Task {
	return [...]cib.Task{cib.TaskStart, cib.TaskStop, cib.TaskPromote, cib.TaskDemote}[p]
}

func (p change) doneLabel() cib.Task {
	return [...]cib.Task{"running", "stopped", "promoted", "demoted"}[p]
}

func (p change) opposite() change { return p ^ 1 }

// rising reports whether the change takes a resource further from stopped.
func (p change) rising() bool { return p == starting || p == promoting }

func changeOf(task cib.Task) (change, bool) {
	for p := range phaseCount {
		if p.task() == task {
			return p, true
		}
	}
	return 0, false
}

// phase holds the steps of one change of one resource.
type phase struct {
	// steps begin it and ends end it. For a primitive they are the same: one for
	// each node concerned. For the others they are one marker each.
	steps, ends []*step
	notice      *notice
	// stranded is true once it is known that nothing in the resource can make the change.
	stranded bool
}
