package scheduler

import (
	"slices"

	"systole/cib"
)

// Verb sums up what a plan does to one primitive or node.
type Verb string

// The verbs. The last three are for nodes.
const (
	Start     Verb = "Start"
	Stop      Verb = "Stop"
	Move      Verb = "Move"
	Migrate   Verb = "Migrate"
	Restart   Verb = "Restart"
	Recover   Verb = "Recover"
	Reload    Verb = "Reload"
	Promote   Verb = "Promote"
	Demote    Verb = "Demote"
	Repromote Verb = "Re-promote"
	Fence     Verb = "Fence"
	Unfence   Verb = "Unfence"
	Shutdown  Verb = "Shutdown"
)

// Change is one line of a plan's summary.
type Change struct {
	Verb Verb `json:"verb"`
	// Resource has the instance's number, if any. It is empty for a change to a node.
	Resource string `json:"resource,omitempty"`
	// From is the node that it leaves or that is acted on; To is where it ends up.
	From     string   `json:"from,omitempty"`
	To       string   `json:"to,omitempty"`
	FromRole cib.Role `json:"-"`
	ToRole   cib.Role `json:"-"`
	// Blocked is true if the change is called for but cannot be made.
	Blocked bool   `json:"blocked,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Changes sums the plan up: first what happens to nodes, then to resources.
func (p *Plan) Changes() []Change {
	var changes []Change
	for _, s := range p.cluster.steps {
		switch {
		case !s.included || s.r != nil || s.node == nil:
		case s.kind == cib.ActionDepart:
			changes = append(changes, Change{Verb: Shutdown, From: s.node.name})
		case s == s.node.fence:
			changes = append(changes, Change{Verb: Fence, From: s.node.name, Reason: s.reason})
		case s == s.node.unfence:
			changes = append(changes, Change{Verb: Unfence, From: s.node.name, Reason: s.reason})
		}
	}
	for r := range p.cluster.primitives() {
		changes = append(changes, r.summary()...)
	}
	return changes
}

// called returns the first step of a change that is needed, or nil.
func (r *resource) called(p change) *step {
	steps := r.phases[p].steps
	if i := slices.IndexFunc(steps, func(s *step) bool { return s.needed && r.managed }); i >= 0 {
		return steps[i]
	}
	return nil
}

func (r *resource) summary() []Change {
	start, stop, promote, demote := r.called(starting), r.called(stopping), r.called(promoting), r.called(demoting)
	line := func(verb Verb, s *step, from, to *node) Change {
		change := Change{Verb: verb, Resource: r.id, FromRole: r.role, ToRole: r.next, Blocked: !s.included, Reason: s.why()}
		if change.Blocked {
			change.Reason = s.whyNot()
		}
		if from != nil {
			change.From = from.name
		}
		if to != nil {
			change.To = to.name
		}
		return change
	}
	var lines []Change
	switch {
	case stop != nil && (start == nil || !start.included):
		for _, s := range r.phases[stopping].steps {
			stopped := line(Stop, s, s.node, nil)
			stopped.ToRole = cib.RoleStopped
			lines = append(lines, stopped)
		}
	case stop != nil:
		lines = append(lines, line(r.restartVerb(start), stop, r.current(), r.target))
	case promote != nil && demote != nil:
		lines = append(lines, line(Repromote, promote, r.target, r.target))
	case promote != nil && (promote.included || start == nil):
		lines = append(lines, line(Promote, promote, r.current(), r.target))
	case start != nil:
		lines = append(lines, line(Start, start, nil, r.target))
	case demote != nil:
		lines = append(lines, line(Demote, demote, r.current(), r.target))
	case len(r.reloads) > 0:
		lines = append(lines, line(Reload, r.reloads[0], r.current(), r.target))
	}
	for _, s := range r.strays {
		lines = append(lines, line(Stop, s, s.node, nil))
	}
	return lines
}

func (r *resource) restartVerb(start *step) Verb {
	switch {
	case start.migrates():
		return Migrate
	case r.failed:
		return Recover
	case r.current() != r.target:
		return Move
	}
	return Restart
}
