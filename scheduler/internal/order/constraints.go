package order

import (
	"slices"

	"systole/cib"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// change is one change of role of one resource: one side of an ordering constraint.
type change struct {
	*resource
	purpose steps.Purpose
}

func (r *resource) change(purpose steps.Purpose) change { return change{r, purpose} }

func (c change) opposite() change { return change{c.resource, c.purpose.Opposite()} }

func (c change) beginning() []*step { return c.begins(c.purpose) }

// ending returns the steps that end a change. A promotion that will not happen
// still has one, which is impossible, so that what depends on it is too.
func (g *Graph) ending(c change) []*step {
	if phase := &c.phases[c.purpose]; len(phase.ends) == 0 && c.purpose == steps.Promote {
		phase.ends = []*step{g.add(g.list.Call(steps.Promote, cib.TaskPromote, c.Resource, nil, false))}
	}
	return c.ends(c.purpose)
}

// orderConstraints turns the ordering constraints, and the mandatory anti-colocations, into edges.
func (g *Graph) orderConstraints() {
	orderings := g.cluster.Config().Orderings
	for i := range orderings {
		g.orderConstraint(&orderings[i])
	}
	for _, top := range g.cluster.TopLevel() {
		for r := range top.All() {
			for _, l := range g.scores.OwnPrimaries(r) {
				if l.Forbids() {
					g.orderApart(l.Dependent(), l.DependentRole(), l.Primary(), l.PrimaryRole())
					g.orderApart(l.Primary(), l.PrimaryRole(), l.Dependent(), l.DependentRole())
				}
			}
		}
	}
}

// effectsOf gives the effects of a constraint's own edges, and of those for the opposite changes.
func effectsOf(o *cib.Ordering, first steps.Purpose) (forward, backward effect) {
	switch {
	case o.Kind == cib.OrderOptional:
		return optional, optional
	case o.Kind == cib.OrderSerialize:
		return sequence, sequence
	case !o.Symmetrical:
		return requiredToChange, sequence
	case first.Raises():
		return triggers | required, dependentFirst
	}
	return triggers | dependentFirst, sequence
}

// sidesOf resolves an ordering constraint. It returns no firsts for one that cannot be obeyed.
func (g *Graph) sidesOf(o *cib.Ordering) (firsts []change, then change) {
	subject := g.cluster.Subject(o.ID, o.Then)
	firstPurpose, firstKnown := steps.RoleChange(o.FirstTask)
	thenPurpose, thenKnown := steps.RoleChange(o.ThenTask)
	if !firstKnown || !thenKnown {
		g.cluster.Problemf("Constraint %s is ignored: only start, stop, promote and demote can be ordered.", o.ID)
		return nil, change{}
	}
	names := o.AnyOf
	if names == nil {
		names = []string{o.First}
	}
	for _, name := range names {
		if first := g.cluster.Subject(o.ID, name); first != nil && subject != nil {
			firsts, then = append(firsts, g.of(first).change(firstPurpose)), g.of(subject).change(thenPurpose)
		}
	}
	return firsts, then
}

func (g *Graph) orderConstraint(o *cib.Ordering) {
	firsts, then := g.sidesOf(o)
	if len(firsts) == 0 {
		return
	}
	forward, backward := effectsOf(o, firsts[0].purpose)
	for _, first := range firsts {
		if o.AnyOf == nil {
			g.orderForward(o, first, then, forward)
		}
		if o.Symmetrical {
			g.orderChanges(then.opposite(), first.opposite(), backward)
		}
	}
	if o.AnyOf != nil {
		// Once none of the set can run, neither does what follows it, symmetrical or not.
		if forward == requiredToChange {
			forward = required
		}
		g.orderAfterSome(firsts, 1, then, forward&^triggers)
	}
}

// orderForward orders a constraint's own two changes. With clone-min or require-all=false, some instances are enough.
func (g *Graph) orderForward(o *cib.Ordering, first, then change, effect effect) {
	enough := first.Cloning().Min
	if o.AnyInstance {
		enough = max(1, enough)
	}
	if !first.IsClone() || enough == 0 {
		g.orderChanges(first, then, effect)
		return
	}
	instances := make([]change, len(first.Children()))
	for i, instance := range first.Children() {
		instances[i] = g.of(instance).change(first.purpose)
	}
	g.orderAfterSome(instances, enough, then, required)
}

// orderAfterSome has a change wait for several others, of which only some must be possible.
func (g *Graph) orderAfterSome(firsts []change, quorum int, then change, effect effect) {
	enough := g.milestone(nil, "enough")
	enough.quorum = int32(quorum)
	for _, first := range firsts {
		enough.parts = append(enough.parts, first.ends(first.purpose)...)
	}
	g.orderAfter(enough.parts, enough, partOf|showsMilestone)
	g.orderBefore(enough, then.beginning(), effect)
}

// changesOutOf lists the changes by which a resource leaves a role. Their opposites enter it.
func changesOutOf(role cib.Role) []steps.Purpose {
	switch role {
	case cib.RolePromoted:
		return []steps.Purpose{steps.Demote}
	case cib.RoleUnpromoted:
		return []steps.Purpose{steps.Stop, steps.Promote}
	default:
		return []steps.Purpose{steps.Stop}
	}
}

// orderApart has one resource leave a role before another takes a role that excludes it.
func (g *Graph) orderApart(first *state.Resource, firstRole cib.Role, then *state.Resource, thenRole cib.Role) {
	for _, leave := range changesOutOf(firstRole) {
		for _, undo := range changesOutOf(thenRole) {
			for _, enter := range g.of(then).begins(undo.Opposite()) {
				g.orderAfter(g.of(first).ends(leave), enter, droppable)
				if leave == steps.Stop {
					g.awaitLocalProbe(g.of(first), enter)
				}
			}
		}
	}
}

// orderChanges orders a change of one resource before a change of another.
func (g *Graph) orderChanges(first, then change, effect effect) {
	thens := then.beginning()
	if len(thens) == 0 {
		return
	}
	// A container's stop makes sure of its contents, whatever their probes find.
	if first.purpose == steps.Stop && first.Container() != then.Resource {
		for _, s := range thens {
			g.awaitProbes(first.resource, s)
		}
		g.orderAll(first.cleanUps, thens, droppable)
	}
	firsts := g.ending(first)
	if effect == optional && isNotifyingBundle(first.Resource) {
		// Each is declared to work without the other, so then waits only for the bundle to begin, and not for its stop.
		if first.purpose == steps.Stop {
			return
		}
		firsts = first.beginning()
	}
	if interleaved(first, then) {
		g.interleave(first, then, effect)
		effect = betweenInterleaved(effect)
	}
	g.orderAll(firsts, thens, effect)
	g.orderMigrations(first, then, effect)
}

// interleaved reports whether two clones are ordered node by node. The option interleave of
// the dependent clone decides, which is the one that starts second and stops first.
func interleaved(first, then change) bool {
	if !first.Replicated() || !then.Replicated() || first.resource == then.resource {
		return false
	}
	if then.purpose.Raises() {
		return then.Cloning().Interleave
	}
	return first.Cloning().Interleave
}

// betweenInterleaved gives the effect of the edge between two interleaved clones
// as wholes. The constraint's own effect is on the edges between their instances.
func betweenInterleaved(ofInstances effect) effect {
	if ofInstances&triggers != 0 {
		return showsWhole
	}
	return sequence
}

// interleave orders each instance of one clone after the instance of another on the same node.
func (g *Graph) interleave(first, then change, effect effect) {
	nodeOf := (*state.Resource).CurrentNode
	if first.purpose.Raises() {
		nodeOf = g.placement.Target
	}
	partners := map[*state.Node]*state.Resource{}
	for _, instance := range slices.Backward(first.Copies()) {
		partners[nodeOf(instance)] = instance
	}
	delete(partners, nil)
	for _, instance := range then.Copies() {
		thens := g.beginningIn(instance, then.purpose)
		if partner := partners[nodeOf(instance)]; partner != nil {
			g.orderAll(g.endingIn(partner, first.purpose), thens, effect)
		} else if effect&required != 0 && instance.Managed() {
			absent := g.milestone(first.resource, endLabels[first.purpose])
			absent.Impossible, absent.Reason = true, "it has no instance on the same node"
			g.orderBefore(absent, thens, required)
		}
	}
}
