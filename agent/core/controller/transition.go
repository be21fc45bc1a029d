package controller

import (
	"fmt"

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
	// afterFailure is true if one of those has failed, or itself follows a failure.
	afterFailure bool
	// afterFence is true if a fencing that it follows has been done.
	afterFence bool
	next       []*step
	// hold is what kept the step from beginning when it was last tried.
	hold hold
	// makesWayFor are the remote nodes on which the step makes room for a start. It waits until they are online.
	makesWayFor []*node
}

// transition is a plan that is being carried out.
type transition struct {
	*Job
	steps []step
	// unblocked are the steps whose last predecessor has just ended.
	unblocked []*step
	// ready are the steps that begin as soon as no rule holds them back.
	ready []*step
	// committing are the fencings and departures that have begun, and end when the ledger shows them.
	committing []*step
	// remaining counts the steps that have not ended, milestones aside.
	remaining int
	// concerns counts, for each node, the unended steps that fence it or act on its connection.
	concerns map[string]int

	// announced are the notices whose "pre" notification has begun.
	announced map[notice]bool
	// fenced are the nodes whose fencing the plan has seen done, and departing those that it lets go.
	fenced, departing map[string]bool
	// busyGroups and busyNodes have actions in flight that the plan does not know of. A group
	// is the resources that constraints or containment tie together.
	busyGroups map[int]bool
	busyNodes  map[string]bool
}

func newTransition(job *Job) *transition {
	actions := job.plan.Actions
	t := &transition{
		Job: job, steps: make([]step, len(actions)), concerns: map[string]int{}, announced: map[notice]bool{},
		fenced: map[string]bool{}, departing: map[string]bool{}, busyGroups: map[int]bool{}, busyNodes: map[string]bool{},
	}
	for i := range actions {
		s, action := &t.steps[i], &actions[i]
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

// markBusy notes an action on a resource and a node that the plan does not know of.
func (t *transition) markBusy(resource, node string) {
	t.busyGroups[t.plan.Group(resource)], t.busyNodes[node] = true, true
}

// String words the step for an admin, as in "start of web on n1".
func (s *step) String() string {
	switch {
	case s.Kind == cib.ActionFence:
		return fmt.Sprintf("fencing (%s) of %s", s.Task, s.Node)
	case s.Kind == cib.ActionDepart:
		return "departure of " + s.Node
	case s.IsProbe():
		return fmt.Sprintf("probe of %s on %s", s.Resource, s.Node)
	}
	return fmt.Sprintf("%s of %s on %s", s.Task, s.Resource, s.Node)
}

func (s *step) begin() {
	s.state = api.StepRunning
	s.markAnnounced()
}

func (s *step) beginCommitting() {
	s.begin()
	s.transition.committing = append(s.transition.committing, s)
}

func (s *step) markAnnounced() {
	if s.notifies(pre) {
		s.transition.announced[s.notice()] = true
	}
}

// count adds the step to its transition's counts of unended steps, or with -1 takes it out.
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

// finish ends a step. If it has failed, the steps after it are marked and
// released, so that the notifications beyond them can still be reached.
func (s *step) finish(ok bool) {
	if s.ended() {
		return
	}
	s.state = api.StepFailed
	if ok {
		s.state = api.StepDone
	}
	s.count(-1)
	passesOnFence := ok && (s.fences() || s.afterFence && s.Kind == cib.ActionMilestone)
	for _, next := range s.next {
		next.afterFailure = next.afterFailure || s.afterFailure || !ok
		next.afterFence = next.afterFence || passesOnFence
		next.waits--
		if next.waits == 0 {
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

// behind returns the unended steps that match a predicate, and all steps that wait for them.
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
		stack = stack[:len(stack)-1]
		if !s.ended() && !found[s] {
			found[s], stack = true, append(stack, s.next...)
		}
	}
	return found
}
