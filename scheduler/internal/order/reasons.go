package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// why says in a phrase why a step is needed.
func (g *Graph) why(s *step) string {
	r := s.Resource
	switch {
	case s.Reason != "" || r == nil || s.isMilestone():
		return s.Reason
	case s.Interval > 0:
		return "it is to be watched there"
	case g.list.Reason(r) != "":
		return g.list.Reason(r)
	case s.neededBy != nil:
		return s.origin()
	}
	return g.whyByPlacement(s)
}

func (g *Graph) whyByPlacement(s *step) string {
	r, target := s.Resource, g.placement.Target(s.Resource)
	switch {
	case target == nil:
		return "it has no node to run on"
	case !r.Active():
		return "it is not running"
	case r.CurrentNode() != target:
		return g.whyLeave(r, target)
	case s.Purpose == steps.Promote:
		return "it has the best promotion score"
	case s.Purpose == steps.Demote:
		return "it is no longer among the best to be promoted"
	case r.StartPending():
		return "its start is under way"
	}
	return "it may be only partly started"
}

func (g *Graph) whyLeave(r *state.Resource, target *state.Node) string {
	n, sheet := r.CurrentNode(), g.placement.Sheet(r)
	if obstacle := n.Obstacle(g.list.Liveness(n)); obstacle != "" {
		return n.Name() + " is " + obstacle
	}
	if sheet.Of(n) < 0 {
		return "it may not run on " + n.Name()
	}
	return target.Name() + " suits it better than " + n.Name()
}

// origin names the other resource whose change led to a step.
func (s *step) origin() string {
	for cause := s; cause != nil; cause = cause.neededBy {
		switch {
		case cause.Impossible && cause.owner == s.owner:
			return cause.whyNot()
		case cause.owner == nil:
			return cause.Node.Name() + " is to be unfenced" // No other step without a resource triggers any.
		case cause.owner != s.owner:
			return "it depends on " + cause.owner.ID() + ", which is to " + string(cause.verb())
		}
	}
	return "it has to restart"
}

// verb is the task of the change that a step is part of.
func (s *step) verb() cib.Task {
	for change := range steps.RoleChanges {
		if s.Task == endLabels[change] || s.owner != nil && slices.Contains(s.owner.ends(change), s) {
			return change.Task()
		}
	}
	return s.Task
}

// obstruction follows the chain of steps that made s impossible. It returns
// the first that belongs to another resource, or else the last in the chain.
func (s *step) obstruction() *step {
	root := s
	for root.ruledOutBy != nil && root.owner != nil && root.owner.Contains(s.Resource) {
		root = root.ruledOutBy
	}
	return root
}

// whyNot says in a phrase why a step that is needed is not in the plan.
func (s *step) whyNot() string {
	switch root := s.obstruction(); {
	case !s.Impossible:
		return "the constraints form a loop"
	case root == s:
		return s.Reason
	case root.owner == s.owner && root.Purpose == steps.Probe:
		return "it cannot be probed, as " + root.Reason
	case root.owner == s.owner:
		return "its " + string(root.verb()) + " cannot be done, as " + root.Reason
	case root.owner == nil && root.Node == nil:
		return "too few of the resources that it depends on can start"
	case root.owner == nil:
		return "it waits for " + root.Node.Name() + " to be fenced"
	case root.isMilestone() && root.Reason != "":
		return "it depends on " + root.owner.ID() + ", and " + root.Reason
	case s.Task == cib.TaskStop:
		return "it waits for " + root.owner.ID() + ", which cannot " + string(root.verb())
	default:
		return "it depends on " + root.owner.ID() + ", which cannot " + string(root.verb())
	}
}
