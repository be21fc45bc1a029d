package scheduler

import (
	"slices"

	"systole/cib"
)

// why says in a phrase why a step is needed.
func (s *step) why() string {
	r := s.r
	switch {
	case s.reason != "" || r == nil || s.isMarker():
		return s.reason
	case s.interval > 0:
		return "it is to be watched there"
	case r.reason != "":
		return r.reason
	case s.wokenBy != nil:
		return s.origin()
	case r.target == nil:
		return "it has no node to run on"
	case len(r.active) == 0:
		return "it is not running"
	case r.current() != r.target:
		return r.whyLeave()
	case s.task == cib.TaskPromote:
		return "it has the best promotion score"
	case s.task == cib.TaskDemote:
		return "it is no longer among the best to be promoted"
	case r.startPending:
		return "its start is under way"
	}
	return "it may be only partly started"
}

// origin names the other resource whose change led to a step.
func (s *step) origin() string {
	for cause := s; cause != nil; cause = cause.wokenBy {
		switch {
		case cause.impossible && cause.r == s.r:
			return cause.whyNot()
		case cause.r == nil:
			return "required by " + cause.String()
		case cause.r != s.r:
			return "it depends on " + cause.r.id + ", which is to " + cause.verb()
		}
	}
	return "it has to restart"
}

// verb is the change that a step is part of.
func (s *step) verb() string {
	for p := range phaseCount {
		if s.task == p.doneLabel() || s.r != nil && slices.Contains(s.r.phases[p].ends, s) {
			return string(p.task())
		}
	}
	return string(s.task)
}

func (r *resource) whyLeave() string {
	n := r.current()
	if state := n.obstacle(); state != "" {
		return n.name + " is " + state
	}
	if r.scores.of(n) < 0 {
		return "it may not run on " + n.name
	}
	return r.target.name + " suits it better than " + n.name
}

// obstacle says why a node can run no resources, or is empty if it can.
func (n *node) obstacle() string {
	switch {
	case n.unclean:
		return "unclean"
	case !n.online:
		return "offline"
	case n.shutdown:
		return "shutting down"
	case n.pending:
		return "still joining"
	case n.doubtful:
		return "not connected yet, and may be dead"
	case n.standby:
		return "in standby"
	case n.maintenance:
		return "in maintenance"
	case !n.usable():
		return "only an observer"
	}
	return ""
}

// String words a cause.
func (c Cause) String() string {
	switch c.Kind {
	case CauseLocation:
		return "location constraint " + c.Detail
	case CauseColocation:
		return "colocation with " + c.Detail
	case CauseDependent:
		return "the preferences of " + c.Detail + ", which is colocated with it"
	case CauseTicket:
		return "ticket " + c.Detail + " is not granted"
	case CauseHealth:
		return "the node's health"
	case CauseCapacity:
		return "too little capacity"
	case CausePromotion:
		return "the agent's promotion score"
	case CauseStickiness:
		return "stickiness"
	default:
		return c.Detail
	}
}
