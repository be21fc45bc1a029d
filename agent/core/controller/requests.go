package controller

import (
	"maps"
	"slices"

	"systole/cib"
	"systole/internal/api"
)

// Cleanup forgets histories, so that their resources are probed again. It spares the target of a live
// migration: a probe there could come too early, and a resource that has been removed would get no other.
func (c *Controller) Cleanup(request api.CleanupRequest) (cleaned []api.Cleaned, err error) {
	if n := c.byName[request.Node]; request.Node != "" && n == nil {
		return nil, api.Errorf(api.CodeNotFound, "there is no node %s", request.Node)
	}
	for _, n := range c.nodes {
		if request.Node != "" && request.Node != n.name || !n.ready() && n.presence != down {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(n.records)) {
			named := len(request.Resources) == 0 || slices.Contains(request.Resources, id)
			if named && (request.Refresh || failed(n.records[id], request)) && !c.isArriving(n, id) {
				cleaned = append(cleaned, api.Cleaned{Resource: id, Node: n.name})
				c.forgetHistory(n, id, len(request.Resources) > 0)
			}
		}
	}
	return cleaned, nil
}

// forgetHistory erases one history. A removed resource that still runs is let go of only if
// the admin has named it. Otherwise its node will probe it again, so that it is stopped in the end.
func (c *Controller) forgetHistory(n *node, id string, named bool) {
	text := "history of " + id + " on " + n.name + " cleared"
	c.note(api.Event{Kind: api.EventResource, Node: n.name, Resource: id, Text: text, Cause: "an admin asked"})
	c.invalidatePlan()
	if n.presence == down {
		c.setRecord(n, cib.Record{History: cib.History{ID: id}})
		return
	}
	forget := cib.Action{Kind: cib.ActionForget, Resource: id, Agent: n.records[id].History.Agent, Node: n.name}
	if named && c.current != nil && c.world.Config.Resource(cib.BaseName(id)) == nil {
		r := c.current.inspect().Resource(id) // The parts of a bundle are not in the configuration either.
		forget.Removed = r != nil && r.Orphan
	}
	c.send(n, forget, nil)
	// A plan that knew nothing of a live connection would take its guest for dead.
	if remote := c.byName[id]; remote != nil && remote.host == n && c.current != nil {
		c.probe(c.current, n, id, "its history was cleared")
	}
}

// failed reports whether a record holds a failure of the operation that a request names.
func failed(record cib.Record, request api.CleanupRequest) bool {
	matches := func(f cib.FailCount) bool {
		return request.Task == "" || f.Task == request.Task && f.Interval == request.Interval
	}
	if slices.ContainsFunc(record.Failures, matches) {
		return true
	}
	op := record.History.Slot(cib.FailureSlot(record.History.ID))
	return op != nil && !probeFoundNoFault(op) && matches(cib.FailCount{Task: op.Task, Interval: op.Interval})
}

// Fail records a failure of a resource, as if its monitor had found one.
func (c *Controller) Fail(request api.FailRequest) error {
	n := c.byName[request.Node]
	if n == nil || !n.ready() {
		return api.Errorf(api.CodeNotFound, "%s is not an online node", request.Node)
	}
	record, known := n.records[request.Resource]
	if !known {
		return api.Errorf(api.CodeNotFound, "%s knows no resource %s", n.name, request.Resource)
	}
	c.invalidatePlan()
	c.send(n, cib.Action{
		Kind: cib.ActionFail, Resource: request.Resource, Agent: record.History.Agent, Node: n.name, Reason: request.Reason,
	}, nil)
	return nil
}

// Connect starts a connection in maintenance mode, so that the plans can probe what runs behind it.
func (c *Controller) Connect(request api.ConnectRequest) error {
	n := c.byName[request.Controller]
	if n == nil || n.remote || !n.ready() {
		return api.Errorf(api.CodeNotFound, "%s is not an online controller", request.Controller)
	}
	if !c.world.Options.Maintenance || c.current == nil {
		return api.Errorf(api.CodeInvalid, "the cluster is not in maintenance mode")
	}
	state := c.current.inspect()
	r := state.Resource(request.Remote)
	if r == nil || !r.Agent.IsConnection() {
		return api.Errorf(api.CodeNotFound, "there is no remote or guest node %s", request.Remote)
	}
	if c.isConnectedOrDialled(r.ID) {
		return nil
	}
	c.invalidatePlan()
	c.send(n, state.Action(r, cib.TaskStart, 0, n.name), nil)
	return nil
}

func (c *Controller) isConnectedOrDialled(remote string) bool {
	dials := func(f *flight) bool { return f.Action.Resource == remote && f.Action.Task == cib.TaskStart }
	return slices.ContainsFunc(c.nodes, func(n *node) bool {
		return n.name == remote && n.host != nil || slices.ContainsFunc(n.flights, dials)
	})
}

// Obeyed reports whether the orders that Cleanup and Fail gave have ended.
func (c *Controller) Obeyed() bool {
	asked := func(f *flight) bool { return f.Action.Kind == cib.ActionForget || f.Action.Kind == cib.ActionFail }
	return !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.attached && slices.ContainsFunc(n.flights, asked) })
}
