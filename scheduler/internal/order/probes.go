package order

import (
	"cmp"

	"systole/cib"
	"systole/scheduler/internal/steps"
)

// addProbes adds the probes. Nothing starts until every node where it could be active has answered.
func (g *Graph) addProbes() {
	for listed := range g.list.Probes() {
		if listed.Purpose == steps.SkippedProbe {
			g.awaitGuestDown(listed.Resource, listed.Node)
		} else {
			g.orderProbe(g.addListed(listed))
		}
	}
	for _, top := range g.cluster.TopLevel() {
		if top.IsBundle() {
			g.orderBundleProbes(top)
		}
	}
}

func (g *Graph) orderProbe(probe *step) {
	r := probe.owner
	effect := requiredIfInactive
	if !probe.Node.Online() {
		// Constraints may have the node's connection wait for this very resource.
		effect |= droppable
	}
	if r.IsBundlePrimitive() {
		// Only this replica can be in its guest. So this replica needs the
		// answer, and the others start even if the probe is impossible.
		g.order(probe, r.start(), effect)
		effect &^= requiredIfInactive
	}
	// What is found of one instance of a clone bears on where the others go.
	g.order(probe, g.of(cmp.Or(r.Clone(), r.Resource)).start(), effect)
	g.orderBefore(probe, r.reloads, sequence)
	if r.migration != nil {
		g.order(probe, r.migration.next(), sequence)
	}
	for _, monitor := range r.monitors {
		if monitor.Purpose == steps.MonitorStopped && monitor.Node == probe.Node && r.Managed() {
			g.order(probe, monitor, required)
		}
	}
}

// probeWait is a step that comes after a primitive's stop.
type probeWait struct {
	primitive *resource
	then      *step
	// local is true if only the probe on the step's own node matters.
	local bool
}

// awaitProbes notes that a step waits for a resource to stop. A probe may yet
// find that resource active, so the step waits for its probes too.
func (g *Graph) awaitProbes(r *resource, then *step) {
	if r.IsPrimitive() {
		g.probeWaits = append(g.probeWaits, probeWait{r, then, false})
	}
}

// awaitLocalProbe is like awaitProbes, for only the probe on the step's own node, if the step has a node.
func (g *Graph) awaitLocalProbe(r *resource, then *step) {
	if r.IsPrimitive() {
		g.probeWaits = append(g.probeWaits, probeWait{r, then, then.Node != nil})
	}
}

// orderProbesBeforeStops has probes come before the stops that their results could change.
func (g *Graph) orderProbesBeforeStops() {
	for _, wait := range g.probeWaits {
		switch probes := wait.primitive.probes; {
		case len(probes) == 0 || !wait.then.planned():
		case wait.local:
			g.order(stepOn(probes, wait.then.Node), wait.then, droppable)
		default:
			g.orderAfter(probes, wait.then, droppable)
		}
	}
	// Only a component in which something stops or is demoted needs to be searched.
	components := map[int]*component{}
	for primitive := range g.cluster.Primitives() {
		r := g.of(primitive)
		if undoing := append(r.undoing(steps.Start), r.undoing(steps.Promote)...); len(undoing) > 0 {
			if components[r.Component()] == nil {
				components[r.Component()] = &component{}
			}
			components[r.Component()].undoing = append(components[r.Component()].undoing, undoing...)
		}
	}
	for primitive := range g.cluster.Primitives() {
		if r, c := g.of(primitive), components[primitive.Component()]; c != nil && len(r.probes) > 0 {
			g.orderProbesBeforeRestarts(r, c)
		}
	}
}

// component is a set of resources that are tied together.
type component struct {
	// undoing are its planned stops and demotions.
	undoing []*step
	// probed is nil, unless the component is too large to be searched for each probe.
	probed *step
}

// searchLimit bounds the steps that are looked at for the probes of one primitive.
const searchLimit = 2000

// orderProbesBeforeRestarts orders r's probes before the stops and demotions of the resources that restart
// because r starts. If a probe finds r active, those restarts are not needed. In a very large component,
// all stops wait for all probes through one milestone instead, which saves an edge for each pair.
func (g *Graph) orderProbesBeforeRestarts(r *resource, c *component) {
	if c.probed == nil {
		g.walks++
		search := restartSearch{Graph: g, origin: r}
		search.run()
		if search.looked <= searchLimit {
			g.orderAll(r.probes, search.found, droppable)
			return
		}
		c.probed = g.milestone(nil, "probed")
		c.probed.Needed = true
		g.orderBefore(c.probed, c.undoing, droppable)
	}
	// In a loop, this edge from the probe is dropped before the edge to a stop is.
	g.orderAfter(r.probes, c.probed, droppable|optional)
}

// undoing lists the planned stops (for Start) or demotions (for Promote) of r that run an agent.
func (r *resource) undoing(change steps.Purpose) (found []*step) {
	for _, s := range r.begins(change.Opposite()) {
		if s.planned() && !s.Implied {
			found = append(found, s)
		}
	}
	return found
}

// restartSearch finds the stops and demotions that the start of one primitive leads to.
type restartSearch struct {
	*Graph
	origin *resource
	found  []*step
	looked int
}

func (s *restartSearch) run() {
	r := s.origin
	if !r.Parent().IsClone() || s.placement.Target(r.Parent()) != nil {
		s.visit(r.start())
	}
	peers := rivalContainers(r.Resource)
	if clone := r.Clone(); clone != nil && (r.Parent() != clone || clone.Ordered()) {
		for other := range clone.Primitives() {
			s.looked++
			if other != r.Resource && s.waitsForProbesOf(s.of(other)) {
				peers = append(peers, other)
			}
		}
	}
	for _, peer := range peers {
		s.looked++
		s.found = append(s.found, s.of(peer).undoing(steps.Start)...)
	}
}

func (s *restartSearch) visit(at *step) {
	if at.reachedIn == s.walks || s.looked > searchLimit {
		return
	}
	at.reachedIn = s.walks
	s.looked++
	if at.Purpose.Raises() && at.owner != s.origin {
		s.found = append(s.found, at.owner.undoing(at.Purpose)...)
	}
	for e := at.out; e != nil; e = e.nextOut {
		if s.leadsToStart(e) {
			s.visit(e.then)
		}
	}
}

// leadsToStart reports whether an edge leads on from the origin's start to other starts or promotions.
func (s *restartSearch) leadsToStart(e *edge) bool {
	first, then := e.first, e.then
	switch {
	case e.has(triggers) && then.Interval == 0, then.Task == cib.TaskPromote && then.owner == first.owner:
		return true
	case !e.has(partOf):
		return false
	case first.hasPart(then):
		return first.owner != nil && !first.owner.IsBundle() && !first.owner.Contains(s.origin.Resource)
	}
	// The search ends at a top-level group: finding one member active would not prevent the restart of what follows the group.
	return !then.Resource.IsGroup() || then.Resource.Parent() != nil
}

// waitsForProbesOf reports whether the stop of another primitive in the origin's
// clone waits for the origin's probes, which may change the instances' numbers.
func (s *restartSearch) waitsForProbesOf(other *resource) bool {
	r, clone := s.origin, s.origin.Clone()
	stays := s.placement.Target(other.Resource) == other.CurrentNode()
	if clone.Ordered() && (stays || other.InstanceNumber()+1 == r.InstanceNumber()) {
		return true
	}
	group := r.Parent()
	if group == clone {
		return false
	}
	// The members of an ordered group stop in their order anyway if the group stops for good, or restarts in place.
	stopsForGood := s.placement.Target(other.Parent()) == nil
	restartsInPlace := other.Parent() == group && stays
	return !group.Ordered() || !stopsForGood && !restartsInPlace
}
