package order

import (
	"cmp"

	"systole/cib"
	"systole/scheduler/internal/place"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// orderContainers starts what runs in a container after the container, and stops it before.
func (g *Graph) orderContainers() {
	for primitive := range g.cluster.Primitives() {
		if primitive.Container() == nil || primitive.OnlyNode() != nil {
			continue
		}
		r, container := g.of(primitive), g.of(primitive.Container())
		g.orderChanges(container.change(steps.Start), r.change(steps.Start), triggers|required)
		g.orderChanges(r.change(steps.Stop), container.change(steps.Stop), dependentFirst)
		if r.IsConnection() {
			g.orderAll(container.probes, r.stops(), sequence)
		}
	}
}

// use says which connection a step on a remote or guest node goes over.
type use uint8

const (
	// useAny is a step that is not ordered with the connection.
	useAny use = iota
	// useOld is a step that goes over the present connection, before that stops.
	useOld
	// useOldToLeave is like useOld. The connection's stop also waits for the
	// resource's probes, which could make the step needed.
	useOldToLeave
	// useNew is a step that waits for the connection's start, and cannot do without it.
	useNew
	// useNewEachTime is like useNew, and is done again whenever the connection is made again.
	useNewEachTime
	// useNewIfPossible is like useNew, but takes the present connection if waiting would close a loop.
	useNewIfPossible
	// useEither waits for the connection's start if that closes no loop, and can do without it.
	useEither
)

// traffic classes the steps by how they use a connection.
type traffic uint8

const (
	// arriving is a start or a promotion.
	arriving traffic = iota
	// leaving is a stop, or a half of a migration between two nodes that are up.
	leaving
	demoting
	// recurring is a recurring operation, which ends when the connection that it was started over does.
	recurring
	probing
	cancelling
	forgetting
	// otherTraffic is a reload, or the arrival of a migration on a node that is yet to be connected.
	otherTraffic
	trafficKinds
)

func (s *step) traffic() traffic {
	switch s.Purpose {
	case steps.Start, steps.Promote:
		return arriving
	case steps.Stop, steps.CleanUp, steps.MigrateTo:
		return leaving
	case steps.MigrateFrom:
		if s.Node.Online() {
			return leaving
		}
		return otherTraffic
	case steps.Demote:
		return demoting
	case steps.Monitor, steps.MonitorStopped:
		return recurring
	case steps.Probe:
		return probing
	case steps.Forget:
		return forgetting
	case steps.Reload:
		return otherTraffic
	default:
		return cancelling
	}
}

// usesOnRemote gives the use of a remote node's connection for each kind of step.
// The columns are the links: LinkUp, LinkLater, LinkClosing and LinkLost.
var usesOnRemote = [trafficKinds][place.LinkLost + 1]use{
	arriving:     {useNew, useNew, useNew, useNew},
	otherTraffic: {useNew, useNew, useNew, useNew},
	probing:      {useNew, useNew, useOld, useNew},
	recurring:    {useNewEachTime, useNewEachTime, useNewEachTime, useNewEachTime},
	leaving:      {useOldToLeave, useNew, useOldToLeave, useOldToLeave},
	demoting:     {useAny, useNew, useAny, useAny},
	cancelling:   {useOld, useNew, useOld, useOld},
	forgetting:   {useOld, useNew, useOld, useOld},
}

// usesInGuest gives the use of a guest's connection for each kind of step.
var usesInGuest = [trafficKinds]use{
	arriving: useNew, otherTraffic: useNew, probing: useNew, recurring: useNewEachTime, forgetting: useNewIfPossible,
	leaving: useOldToLeave, demoting: useOld, cancelling: useOld,
}

// useOf says which connection a step goes over.
func (g *Graph) useOf(s *step) use {
	n, kind := s.Node, s.traffic()
	link, inGuest := g.placement.Link(n), n.Container() != nil
	chosen := usesOnRemote[kind][link]
	if inGuest {
		chosen = usesInGuest[kind]
	}
	brokenOff := inGuest || link == place.LinkLater || link == place.LinkLost
	switch {
	case s.Implied && g.list.Liveness(n).FenceDue && brokenOff:
		return useAny // The fencing does this step, so it needs no connection.
	case inGuest && n.Container().Failed() && (kind == leaving || kind == demoting):
		return useAny
	case !inGuest && s.Kind != cib.ActionRun && g.of(n.Connection()).migration != nil:
		return useEither
	case kind == probing && chosen == useNew && n.Online():
		return useNewIfPossible // The connection's start may be waiting for this very probe.
	}
	return chosen
}

// orderRemotes orders what happens on remote and guest nodes with their connections.
func (g *Graph) orderRemotes() {
	for _, s := range g.steps {
		switch {
		case s.owner == nil || s.Node == nil || s.Task == steps.TaskUnlock:
		case s.Purpose == steps.ClearFailures:
			g.orderReconnect(s)
		case s.Node.Connection() != nil:
			g.orderWithConnection(s, g.of(s.Node.Connection()))
		}
	}
}

// orderReconnect fences a remote node before its connection's failure is cleared, which lets it be dialled again.
func (g *Graph) orderReconnect(clearing *step) {
	if r := clearing.owner; r.IsConnection() && r.ReconnectInterval() > 0 {
		g.order(g.node(r.ConnectedNode()).fence, clearing, sequence)
	}
}

func (g *Graph) orderWithConnection(s *step, connection *resource) {
	r := s.owner
	if s.Purpose == steps.Start && r.migration == nil {
		// The resource is not stopped where it runs until its destination can be reached.
		for _, stop := range r.stops() {
			if stop.Node != s.Node {
				g.order(connection.start(), stop, droppable)
			}
		}
	}
	switch g.useOf(s) {
	case useAny:
	case useOld:
		g.orderBefore(s, connection.stops(), sequence)
	case useOldToLeave:
		g.orderLeaving(s, connection)
	case useNew:
		if container := connection.Container(); container != nil && s.Purpose.Raises() {
			g.order(g.of(container).start(), s, required|triggers)
		}
		g.order(connection.start(), s, required)
	case useNewEachTime:
		g.order(connection.start(), s, required|triggers)
	case useNewIfPossible:
		g.order(connection.start(), s, required|droppable)
	case useEither:
		g.order(connection.start(), s, droppable)
	}
}

// orderLeaving has a stop, or a half of a migration, use a connection before that stops or migrates.
func (g *Graph) orderLeaving(s *step, connection *resource) {
	if s.Purpose == steps.MigrateFrom {
		g.orderBefore(s, connection.stops(), droppable) // It may be waiting for a probe over the next connection.
	} else {
		g.orderBefore(s, connection.stops(), sequence)
	}
	if s.Task != cib.TaskStop {
		return
	}
	for _, stop := range connection.stops() {
		g.awaitProbes(s.owner, stop)
	}
	if connection.migration != nil && s.owner.migration == nil {
		g.order(s, connection.migration.next(), droppable)
		g.awaitProbes(s.owner, connection.migration.next())
	}
}

// awaitGuestDown stands in for a probe of r in a guest: r starts once the guest's container is known to be down.
func (g *Graph) awaitGuestDown(r *state.Resource, guest *state.Node) {
	container, start := g.of(guest.Container()), g.of(cmp.Or(r.Clone(), r.Top())).start()
	if container.Role() == cib.RoleStopped {
		g.awaitProbes(container, start)
	} else {
		g.orderAfter(container.stops(), start, optional|droppable)
	}
}

// orderGuestFencing has each fenced guest count as down once its host is fenced, or else once its container has stopped.
func (g *Graph) orderGuestFencing() {
	for _, n := range g.cluster.Nodes() {
		if n.Kind() != state.Guest || g.node(n).fence == nil {
			continue
		}
		fence, container, host := g.node(n).fence, g.of(n.Container()), n.Host()
		switch {
		case host != nil && g.node(host).fence != nil && !g.list.Liveness(host).Online:
			g.order(g.node(host).fence, fence, required)
		case len(container.stops()) > 0:
			g.orderAfter(container.stops(), fence, required)
		default:
			g.orderAfter(g.of(n.Connection()).stops(), fence, required)
		}
	}
}

// couldBeStartedByHand reports whether a resource that only controllers may run could still be active on a remote node.
func couldBeStartedByHand(r *state.Resource, n *state.Node) bool {
	return r.NeedsController() && (n.Replica() == nil || n.Configured())
}

// isStuckInGuest reports whether a step is impossible in a guest, whose state is then unknown. Notifications do not list it.
func (s *step) isStuckInGuest() bool { return s.Impossible && s.Node.Kind() == state.Guest }

// isBackFromFencing reports whether a node that the plan fences can receive a notification.
// Only a guest can, once its container has restarted and an instance has started in it.
func isBackFromFencing(n *state.Node, change steps.Purpose, when moment) bool {
	return n.Kind() == state.Guest && (change == steps.Promote || change == steps.Start && when == post)
}
