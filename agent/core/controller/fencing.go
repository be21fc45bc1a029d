package controller

import (
	"cmp"
	"slices"
	"strconv"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/cib"
	"systole/scheduler"
)

// asksFor reports whether a demand asks for what a plan's action does.
func asksFor(d fencer.Demand, a *cib.Action) bool {
	return a.Kind == cib.ActionFence && d.Target == a.Node && (d.Action == cib.TaskOn) == (a.Task == cib.TaskOn)
}

// demands reports whether the plan still includes a fencing that an earlier plan asked for.
func (t *transition) demands(d fencer.Demand) bool {
	return slices.ContainsFunc(t.ready, func(s *step) bool { return asksFor(d, s.Action) })
}

// awaitsFencingOf reports whether the current plan is waiting for a node to be cut off.
func (c *Controller) awaitsFencingOf(name string) bool {
	return slices.ContainsFunc(c.demands, func(d fencer.Demand) bool { return d.Target == name && d.Action != cib.TaskOn })
}

func (c *Controller) demandFence(a *cib.Action) {
	if slices.ContainsFunc(c.demands, func(d fencer.Demand) bool { return asksFor(d, a) }) {
		return
	}
	reason := cmp.Or(c.node(a.Node).lossCause, a.Reason)
	d := fencer.Demand{Target: a.Node, Action: a.Task, Reason: reason, Since: c.world.Ledger.Index}
	if a.Task == cib.TaskOn {
		d.Unfenced = cib.Pairs{
			{Name: scheduler.UnfencedAttribute, Value: strconv.FormatInt(c.world.Wall.Unix(), 10)},
			{Name: scheduler.DigestsAttribute, Value: a.Meta.Get("digests_all")},
			{Name: scheduler.SecureDigestsAttribute, Value: a.Meta.Get("digests_secure")},
		}
	}
	c.demands = append(c.demands, d)
}

// dropDemandIfMet reports whether a plan's fencing has been done, and then drops its demand.
func (c *Controller) dropDemandIfMet(a *cib.Action) bool {
	at := slices.IndexFunc(c.demands, func(d fencer.Demand) bool { return asksFor(d, a) })
	if at < 0 {
		return false
	}
	// A node that the ledger shows as fenced has been given no action since, so an earlier fencing is enough.
	fenced := a.Task != cib.TaskOn && c.world.Ledger.Members[a.Node].Standing == ledger.Fenced
	if !fenced && c.demands[at].Met(c.world.Ledger) == nil {
		return false
	}
	c.demands = slices.Delete(c.demands, at, at+1)
	return true
}

// RequestFence adds an admin's request to fence a node. It stays in force until it is withdrawn.
func (c *Controller) RequestFence(d *fencer.Demand) { c.requests = append(c.requests, d) }

// WithdrawFence withdraws an admin's request. An attempt that is already committed goes on.
func (c *Controller) WithdrawFence(d *fencer.Demand) {
	c.requests = slices.DeleteFunc(c.requests, func(other *fencer.Demand) bool { return other == d })
}

// stillWanted reports whether a fencing that a plan has asked for should be attempted now.
func (c *Controller) stillWanted(d fencer.Demand) bool {
	l := c.world.Ledger
	if d.Met(l) != nil || d.Action != cib.TaskOn && l.Members[d.Target].Standing == ledger.Fenced {
		return false
	}
	// While the plan is out of date, a node that has come back is not fenced. The next plan decides.
	return c.planIsValid() || c.node(d.Target).lossCause != ""
}

// fenceDemands returns all the fencings that are wanted now.
func (c *Controller) fenceDemands() (demands []fencer.Demand) {
	l := c.world.Ledger
	for _, d := range c.demands {
		if c.stillWanted(d) {
			demands = append(demands, d)
		}
	}
	for _, d := range c.requests {
		if d.Met(l) == nil {
			demands = append(demands, *d)
		}
	}
	for _, n := range c.remotesThatWillNotAnswer() {
		reason := "it may hold resources, and has not been reached since " + c.world.Self + " was elected"
		demands = append(demands, fencer.Demand{Target: n.name, Action: c.world.Options.FenceAction, Reason: reason})
	}
	for _, n := range c.strandedRemotes() {
		reason := "something must be stopped on it, and its connection has failed"
		demands = append(demands, fencer.Demand{Target: n.name, Action: c.world.Options.FenceAction, Reason: reason})
	}
	return demands
}
