package scheduler

import (
	"systole/cib"
	"systole/scheduler/internal/order"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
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
	for _, v := range p.decision.graph.OfNodes() {
		switch v.Purpose {
		case steps.Fence:
			changes = append(changes, Change{Verb: Fence, From: v.Node.Name(), Reason: v.Reason})
		case steps.Unfence:
			changes = append(changes, Change{Verb: Unfence, From: v.Node.Name(), Reason: v.Reason})
		default:
			changes = append(changes, Change{Verb: Shutdown, From: v.Node.Name()})
		}
	}
	for r := range p.decision.cluster.Primitives() {
		changes = append(changes, p.decision.changesOf(r)...)
		for _, v := range p.decision.graph.Verdicts(r, steps.CleanUp) {
			changes = append(changes, p.decision.change(Stop, r, v, v.Node, nil))
		}
	}
	return changes
}

// changesOf sums up a primitive's changes of role: in one line, or one for each node that it stops on for good.
func (d *decision) changesOf(r *state.Resource) (changes []Change) {
	g, current, target := d.graph, r.CurrentNode(), d.placement.Target(r)
	start, stop := g.NeededChange(r, steps.Start), g.NeededChange(r, steps.Stop)
	promote, demote := g.NeededChange(r, steps.Promote), g.NeededChange(r, steps.Demote)
	one := func(verb Verb, v *order.Verdict, from *state.Node) []Change {
		return []Change{d.change(verb, r, *v, from, target)}
	}
	switch {
	case stop != nil && (start == nil || !start.Planned):
		for _, v := range g.Verdicts(r, steps.Stop) {
			change := d.change(Stop, r, v, v.Node, nil)
			change.ToRole = cib.RoleStopped
			changes = append(changes, change)
		}
		return changes
	case stop != nil:
		return one(restartVerb(r, start), stop, current)
	case promote != nil && demote != nil:
		return one(Repromote, promote, target)
	case promote != nil && (promote.Planned || start == nil):
		return one(Promote, promote, current)
	case start != nil:
		return one(Start, start, nil)
	case demote != nil:
		return one(Demote, demote, current)
	}
	if reloads := g.Verdicts(r, steps.Reload); len(reloads) > 0 {
		return one(Reload, &reloads[0], current)
	}
	return nil
}

func (d *decision) change(verb Verb, r *state.Resource, v order.Verdict, from, to *state.Node) Change {
	return Change{
		Verb: verb, Resource: r.ID(), From: nameOf(from), To: nameOf(to),
		FromRole: r.Role(), ToRole: d.placement.NextRole(r), Blocked: !v.Planned, Reason: v.Reason,
	}
}

func restartVerb(r *state.Resource, start *order.Verdict) Verb {
	switch {
	case start.Migrates:
		return Migrate
	case r.Failed():
		return Recover
	case r.CurrentNode() != start.Node:
		return Move
	}
	return Restart
}

// nameOf returns the name of a node, or "" if n is nil.
func nameOf(n *state.Node) string {
	if n == nil {
		return ""
	}
	return n.Name()
}

// namesOf returns the names of some nodes.
func namesOf(nodes []*state.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name())
	}
	return names
}
