package controller

import (
	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

// step is one action of a plan that is being carried out.
type step struct {
	*cib.Action
	transition *transition
	// node is looked up when the step is first tried.
	node  *node
	state api.StepState
	// waits counts the actions before it that have not ended.
	waits int
	// tainted is true if one of those failed, or was tainted itself.
	tainted bool
	// afterFence is true if a fencing that it follows has been done.
	afterFence bool
	next       []*step
	// awaits are the remotes that must be online before it is worth taking.
	awaits []*node
}

// transition is a plan that is being carried out.
type transition struct {
	plan  *scheduler.Plan
	steps []step
	// inspect gives the state that the plan was made from.
	inspect func() *scheduler.State
	// unblocked have just lost their last wait. ready have been found to need a
	// node, the fencer or the ledger, and errands are waiting for the last two.
	unblocked, ready, errands []*step
	// remaining counts the steps that have not ended, milestones aside.
	remaining int
	// concerns counts, for each remote, the unended steps that fence it or act on its connection.
	concerns map[string]int

	// announced are the notifications whose first half has begun.
	announced map[notice]bool
	// fenced are the nodes whose fencing it has seen done, and departing those that it lets go.
	fenced, departing map[string]bool
	// heldGroups and heldNodes have actions in flight that the plan does not know of.
	heldGroups map[int]bool
	heldNodes  map[string]bool
}

func newTransition(plan *scheduler.Plan) *transition {
	t := &transition{
		plan: plan, steps: make([]step, len(plan.Actions)), concerns: map[string]int{}, announced: map[notice]bool{},
		fenced: map[string]bool{}, departing: map[string]bool{}, heldGroups: map[int]bool{}, heldNodes: map[string]bool{},
	}
	for i := range plan.Actions {
		s, action := &t.steps[i], &plan.Actions[i]
		s.Action, s.transition, s.state, s.waits = action, t, api.StepWaiting, len(action.After)
		s.count(1)
		for _, first := range action.After {
			t.steps[first].next = append(t.steps[first].next, s)
		}
		if s.waits == 0 {
			t.unblocked = append(t.unblocked, s)
		}
	}
	return t
}

func (s *step) count(delta int) {
	if s.Kind != cib.ActionMilestone {
		s.transition.remaining += delta
	}
	if s.fences() {
		s.transition.concerns[s.Node] += delta
	} else if s.Kind != cib.ActionMilestone && s.Agent.IsConnection() {
		s.transition.concerns[s.Resource] += delta
	}
}

func (s *step) ended() bool { return s.state == api.StepDone || s.state == api.StepFailed }

// fences reports whether the step cuts a node off: by a device, or, for a
// guest, by the end of its container.
func (s *step) fences() bool { return fences(s.Action) }

func fences(a *cib.Action) bool {
	return a.Kind == cib.ActionFence && a.Task != cib.TaskOn || a.Task == scheduler.TaskGuestFenced
}

// finish ends a step. What follows a failure is not left waiting but tainted,
// so that the notifications beyond it can still be reached.
func (s *step) finish(ok bool) {
	if s.ended() {
		return
	}
	if s.state = api.StepDone; !ok {
		s.state = api.StepFailed
	}
	s.count(-1)
	for _, next := range s.next {
		next.tainted = next.tainted || s.tainted || !ok
		next.afterFence = next.afterFence || ok && (s.fences() || s.afterFence && s.Kind == cib.ActionMilestone)
		if next.waits--; next.waits == 0 {
			s.transition.unblocked = append(s.transition.unblocked, next)
		}
	}
}

// ancestors calls visit for a step and the unended steps that it waits for,
// except those already marked, and marks them.
func (s *step) ancestors(marked map[*step]bool, visit func(*step)) {
	for stack := []*step{s}; len(stack) > 0; {
		s, stack = stack[len(stack)-1], stack[:len(stack)-1]
		if s.ended() || marked[s] {
			continue
		}
		marked[s] = true
		visit(s)
		for _, first := range s.After {
			stack = append(stack, &s.transition.steps[first])
		}
	}
}

// behind returns the unended steps for which something holds, and all that wait for them.
func (t *transition) behind(holds func(*step) bool) map[*step]bool {
	var stack []*step
	for i := range t.steps {
		if s := &t.steps[i]; !s.ended() && holds(s) {
			stack = append(stack, s)
		}
	}
	found := map[*step]bool{}
	for len(stack) > 0 {
		s := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; !s.ended() && !found[s] {
			found[s], stack = true, append(stack, s.next...)
		}
	}
	return found
}
