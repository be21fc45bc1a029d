package scheduler

import (
	"cmp"
	"sync"
	"time"

	"systole/cib"
	"systole/scheduler/internal/order"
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

	decision *decision
	// withTerms is the same decision, with the cause of every score.
	withTerms func() *decision
}

func (d *decision) plan() *Plan {
	c := d.cluster
	actions := make([]cib.Action, d.graph.Len())
	for i, planned := range d.graph.Plan() {
		actions[i].ID = i
		d.describe(&actions[i], &planned)
	}
	return &Plan{
		Actions: actions, RecheckAt: c.RecheckAt(), Problems: c.Problems(), decision: d,
		withTerms: sync.OnceValue(func() *decision { return decide(c.Config(), c.Status(), c.Now(), true) }),
	}
}

func (d *decision) describe(action *cib.Action, p *order.Planned) {
	identify(action, &p.Step)
	action.After = p.After
	switch {
	case p.Implied:
		action.Kind = cib.ActionMilestone
		if !p.NodeFenced {
			action.Node = ""
		}
	case p.Kind == cib.ActionRun || p.Kind == cib.ActionCancel:
		actionDetails{d.cluster, d.placement.Target}.describe(action, &p.Step)
	case p.Kind == cib.ActionFence:
		action.Timeout, action.Meta = d.cluster.Options().FenceTimeout, p.Meta
	}
}

// Group returns the number that a resource shares with all those that it is tied
// to by colocation, order or containment. It is 0 for an unknown resource.
func (p *Plan) Group(resourceID string) int {
	c := p.decision.cluster
	if r := cmp.Or(c.Resource(resourceID), c.Resource(cib.BaseName(resourceID))); r != nil {
		return r.Component()
	}
	return 0
}

// Capacity is what a node has, and what a plan leaves of it.
type Capacity struct {
	Node        string
	Total, Free cib.Pairs
}

// Capacities lists the nodes whose capacity bears on placement.
func (p *Plan) Capacities() (all []Capacity) {
	for _, n := range p.decision.cluster.Nodes() {
		if free := p.decision.placement.FreeCapacity(n); len(free) > 0 {
			all = append(all, Capacity{n.Name(), p.decision.cluster.Capacity(n), free})
		}
	}
	return all
}
