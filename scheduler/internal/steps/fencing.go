package steps

import (
	"slices"
	"strconv"

	"systole/cib"
	"systole/scheduler/internal/state"
)

// listFencing fences the unclean nodes, and lets go the controllers that are shutting down.
func (l *List) listFencing() {
	l.fenceRemotesWithStops()
	tops := l.cluster.TopLevel()
	isManaged := func(r *state.Resource) bool { return r.Any((*state.Resource).Managed) }
	nothingManaged := len(tops) > 0 && !slices.ContainsFunc(tops, isManaged)
	for _, n := range l.cluster.Nodes() {
		switch liveness := l.Liveness(n); {
		case n.Kind() == state.Guest:
		case liveness.Unclean:
			l.listFence(n, nothingManaged)
		case n.IsController() && liveness.Online && liveness.ShuttingDown:
			l.listDeparture(n)
		}
	}
	l.listGuestFencing()
	l.implyStops()
}

func (l *List) listFence(n *state.Node, nothingManaged bool) {
	liveness := l.Liveness(n)
	if obstacle := l.cluster.WhyNoFencing(liveness.Online); obstacle != "" {
		l.cluster.Problemf("%s must be fenced (%s), but cannot be: %s.", n.Name(), liveness.FenceReason, obstacle)
		return
	}
	if nothingManaged {
		// Fencing would free nothing to be recovered, and the admin may be at work on the node.
		l.cluster.Problemf("%s will be fenced (%s) once any resource is managed.", n.Name(), liveness.FenceReason)
		return
	}
	s := Step{
		Purpose: Fence, Kind: cib.ActionFence, Task: l.options.FenceAction, Node: n, Needed: true, Reason: liveness.FenceReason,
	}
	s.Meta = l.deviceDigests(n)
	if delay := int(l.options.PriorityFencingDelay.Seconds()); delay > 0 && l.isFencedWithDelay(n) {
		s.Meta = s.Meta.Fill(state.NonEmpty("priority_fencing_delay", strconv.Itoa(delay)))
	}
	l.node(n).fenced = true
	l.ofNodes = append(l.ofNodes, s)
}

// isFencedWithDelay reports whether priority-fencing-delay applies to a node. It does if the node is a lost
// controller that may be fencing this side too, no controller ran resources of higher priority, and some ran less.
func (l *List) isFencedWithDelay(target *state.Node) bool {
	if !target.IsController() || target.Online() {
		return false
	}
	importance := importanceOf(target)
	majority, outranksOne := 0, false
	for _, n := range l.cluster.Nodes() {
		if !n.IsController() {
			continue
		}
		other := importanceOf(n)
		if other > importance {
			return false
		}
		outranksOne = outranksOne || other < importance
		if n.Online() {
			majority++
		} else {
			majority--
		}
	}
	// If this side has the majority, the target has no quorum to fence with.
	return outranksOne && majority <= 0
}

// importanceOf sums the priorities of what is active on a node, and in its guests. A promoted instance counts one more.
func importanceOf(n *state.Node) (sum int) {
	for _, r := range n.Running() {
		sum += int(r.Priority())
		if r.Priority() != 0 && r.Role() == cib.RolePromoted {
			sum++
		}
		for _, content := range r.Contents() {
			if content.IsConnection() {
				sum += importanceOf(content.ConnectedNode())
			}
		}
	}
	return sum
}

// listDeparture lets a controller leave once its resources have stopped. Resources that are unmanaged or
// in maintenance are left running. A blocked resource keeps the controller from leaving.
func (l *List) listDeparture(n *state.Node) {
	l.ofNodes = append(l.ofNodes, Step{
		Purpose: Depart, Kind: cib.ActionDepart, Task: "shutdown", Node: n, Needed: true, Reason: "it is shutting down",
	})
	for i := range l.own {
		s := &l.own[i]
		if s.Node != n || s.Task != cib.TaskStop {
			continue
		}
		r := s.Resource
		leftRunning := n.Mode().Maintenance || r.InMaintenance() || !r.Managed() && !r.Blocked()
		if s.Purpose == CleanUp {
			s.BeforeDeparture = true
		} else if !leftRunning {
			s.BeforeDeparture, s.Needed = true, true
		}
	}
}

// implyStops marks the stops and demotions on fenced nodes as implied: the fencing does them, and no agent is run.
func (l *List) implyStops() {
	for i := range l.own {
		s := &l.own[i]
		if (s.Task == cib.TaskStop || s.Task == cib.TaskDemote) && l.node(s.Node).fenced {
			s.Implied, s.Impossible, s.Reason = true, false, s.Node.Name()+" is fenced"
		}
	}
}
