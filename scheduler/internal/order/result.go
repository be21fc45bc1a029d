package order

import (
	"iter"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// Planned is a step of the plan.
type Planned struct {
	// Step has the reason filled in. It is Implied if no agent is run for it.
	steps.Step
	// After has the positions in the plan of the steps that this one waits for.
	After []int
	// NodeFenced is true if the plan fences the step's node.
	NodeFenced bool
}

// Len returns the number of steps in the plan.
func (g *Graph) Len() int { return len(g.sorted) }

// Plan yields the steps of the plan with their positions, each after those that it waits for.
func (g *Graph) Plan() iter.Seq2[int, Planned] {
	return func(yield func(int, Planned) bool) {
		for i, s := range g.sorted {
			p := Planned{Step: s.Step, After: s.inputs(), NodeFenced: s.Node != nil && g.node(s.Node).fence != nil}
			p.Reason, p.Implied = g.why(s), s.Implied || s.Purpose == steps.Start && s.migrates()
			if !yield(i, p) {
				return
			}
		}
	}
}

func (s *step) inputs() []int {
	count := s.countInputs()
	if count == 0 {
		return nil
	}
	positions := make([]int, 0, count)
	for e := s.in; e != nil; e = e.nextIn {
		if e.binds() {
			positions = append(positions, int(e.first.position))
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// Verdict says what has become of a step.
type Verdict struct {
	Purpose steps.Purpose
	Node    *state.Node
	// Planned is false for a step that is blocked. Reason says why it is planned, or why not.
	Planned bool
	Reason  string
	// Culprit is the other resource that blocks it, or nil.
	Culprit *state.Resource
	// Migrates is true if its resource moves without stopping.
	Migrates bool
}

func (g *Graph) verdict(s *step) Verdict {
	v := Verdict{Purpose: s.Purpose, Node: s.Node, Planned: s.included, Migrates: s.owner != nil && s.migrates()}
	if v.Planned {
		v.Reason = g.why(s)
		return v
	}
	v.Reason = s.whyNot()
	if root := s.obstruction(); root.owner != s.owner {
		v.Culprit = root.Resource
	}
	return v
}

// NeededChange returns the verdict on a change of role that a managed primitive needs, or nil if it does not need that change.
func (g *Graph) NeededChange(r *state.Resource, change steps.Purpose) *Verdict {
	s := g.of(r).neededChange(change)
	if s == nil {
		return nil
	}
	v := g.verdict(s)
	return &v
}

// Verdicts returns the verdict on each of a primitive's steps that has a purpose.
func (g *Graph) Verdicts(r *state.Resource, purpose steps.Purpose) (verdicts []Verdict) {
	for _, s := range g.of(r).listed {
		if s.Purpose == purpose {
			verdicts = append(verdicts, g.verdict(s))
		}
	}
	return verdicts
}

// OfNodes returns the planned steps that fence a node, unfence it, or let it leave.
func (g *Graph) OfNodes() (verdicts []Verdict) {
	for _, s := range g.steps {
		if s.included && s.owner == nil && s.Purpose != steps.Milestone {
			verdicts = append(verdicts, g.verdict(s))
		}
	}
	return verdicts
}

// Outcome returns the role that the plan really leaves a primitive in.
func (g *Graph) Outcome(r *state.Resource) cib.Role {
	isBlocked := func(change steps.Purpose) bool {
		s := g.of(r).neededChange(change)
		return s != nil && !s.included
	}
	switch {
	case !r.Managed(), isBlocked(steps.Start) && isBlocked(steps.Stop):
		return r.Role()
	case isBlocked(steps.Start):
		return cib.RoleStopped
	case isBlocked(steps.Promote):
		return cib.RoleUnpromoted
	}
	return g.placement.NextRole(r)
}
