package scheduler

import (
	"cmp"
	"slices"

	"systole/cib"
)

// orderConstraints turns the ordering constraints into edges.
func (c *cluster) orderConstraints() {
	for i := range c.config.Orderings {
		c.orderConstraint(&c.config.Orderings[i])
	}
	for _, top := range c.tops {
		for r := range top.all() {
			for _, l := range r.follows {
				if l.score <= -cib.Infinity {
					c.orderApart(l.dependent, l.dependentRole, l.primary, l.primaryRole)
					c.orderApart(l.primary, l.primaryRole, l.dependent, l.dependentRole)
				}
			}
		}
	}
}

func (c *cluster) orderConstraint(o *cib.Ordering) {
	then := c.subject(o.ID, o.Then)
	firstChange, firstOK := changeOf(o.FirstTask)
	thenChange, thenOK := changeOf(o.ThenTask)
	if !firstOK || !thenOK {
		c.problem("Constraint %s is ignored: only start, stop, promote and demote can be ordered.", o.ID)
		return
	}
	names := o.AnyOf
	if names == nil {
		names = []string{o.First}
	}
	var firsts []*resource
	for _, name := range names {
		if first := c.subject(o.ID, name); first != nil && then != nil {
			firsts = append(firsts, first)
		}
	}
	forward, backward := plain, plain
	switch {
	case o.Kind == cib.OrderOptional:
		forward, backward = advisory, advisory
	case o.Kind == cib.OrderSerialize:
	case !o.Symmetrical:
		forward = gatesChange
	case firstChange.rising():
		forward, backward = wakes|gates, holds
	default:
		forward = wakes | holds
	}
	for _, first := range firsts {
		least := first.minimum
		if o.AnyInstance {
			least = max(1, least)
		}
		switch {
		case o.AnyOf != nil:
		case first.Kind == cib.KindClone && least > 0:
			c.orderSome(first.children, least, firstChange, then, thenChange, gates)
		default:
			c.orderResources(first, firstChange, then, thenChange, forward)
		}
		if o.Symmetrical {
			c.orderResources(then, thenChange.opposite(), first, firstChange.opposite(), backward)
		}
	}
	if o.AnyOf != nil && then != nil {
		// Once none of the set can run, neither does what follows it, symmetrical or not.
		link := forward &^ wakes
		if link == gatesChange {
			link = gates
		}
		c.orderSome(firsts, 1, firstChange, then, thenChange, link)
	}
}

// orderSome has a resource wait for several others, of which only some must succeed.
func (c *cluster) orderSome(firsts []*resource, least int, firstChange change, then *resource, thenChange change, link effect) {
	enough := c.marker(nil, "enough")
	enough.least = least
	for _, first := range firsts {
		enough.parts = append(enough.parts, first.phases[firstChange].ends...)
	}
	c.orderEach(enough.parts, []*step{enough}, sums|shows)
	c.orderEach([]*step{enough}, then.phases[thenChange].steps, link)
}

// orderApart has one resource leave a role before another takes one that excludes it.
func (c *cluster) orderApart(first *resource, firstRole cib.Role, then *resource, thenRole cib.Role) {
	leaving := func(role cib.Role) []change {
		switch role {
		case cib.RolePromoted:
			return []change{demoting}
		case cib.RoleUnpromoted:
			return []change{stopping, promoting}
		default:
			return []change{stopping}
		}
	}
	for _, leave := range leaving(firstRole) {
		for _, enter := range leaving(thenRole) {
			for _, s := range then.phases[enter.opposite()].steps {
				c.orderEach(first.phases[leave].ends, []*step{s}, yielding)
				if leave == stopping {
					c.awaitProbes(first, s, true)
				}
			}
		}
	}
}

// orderResources orders a change of one resource before a change of another.
func (c *cluster) orderResources(first *resource, firstChange change, then *resource, thenChange change, link effect) {
	thens := then.phases[thenChange].steps
	if len(thens) == 0 {
		return
	}
	if firstChange == stopping && first.container != then {
		for _, s := range thens {
			c.awaitProbes(first, s, false)
		}
		c.orderEach(first.strays, thens, yielding)
	}
	ends := c.ends(first, firstChange)
	if link == advisory && first.Kind == cib.KindBundle && first.notify {
		// As in Pacemaker, which is safe here: each is declared to work without the other.
		if firstChange == stopping {
			return
		}
		ends = first.phases[firstChange].steps
	}
	if interleaved(first, then, thenChange) {
		c.interleave(first, firstChange, then, thenChange, link)
		if link&wakes != 0 {
			link = relays
		} else {
			link = plain
		}
	}
	c.orderEach(ends, thens, link)
	c.orderMigrations(first, firstChange, then, thenChange, link)
}

// ends returns the steps that end a change. A promotion that will not happen
// still has one, which is impossible, so that what depends on it is too.
func (c *cluster) ends(r *resource, p change) []*step {
	if phase := &r.phases[p]; len(phase.ends) == 0 && p == promoting {
		phase.ends = []*step{c.run(r, cib.TaskPromote, nil, false)}
	}
	return r.phases[p].ends
}

// interleaved reports whether two clones are ordered node by node. That is for
// the dependent to say, which starts second and stops first.
func interleaved(first, then *resource, thenChange change) bool {
	if !first.replicated() || !then.replicated() || first == then {
		return false
	}
	if thenChange.rising() {
		return then.interleave
	}
	return first.interleave
}

func (c *cluster) interleave(first *resource, firstChange change, then *resource, thenChange change, link effect) {
	where := func(r *resource) *node {
		if firstChange.rising() {
			return r.location()
		}
		return r.current()
	}
	partners := map[*node]*resource{}
	for _, instance := range slices.Backward(first.copies()) {
		partners[where(instance)] = instance
	}
	delete(partners, nil)
	for _, instance := range then.copies() {
		thens := instance.actor(thenChange, false).phases[thenChange].steps
		partner := partners[where(instance)]
		if partner != nil {
			c.orderEach(c.ends(partner.actor(firstChange, true), firstChange), thens, link)
			continue
		}
		if link&gates != 0 && instance.managed {
			absent := c.marker(first, firstChange.doneLabel())
			absent.impossible, absent.reason = true, "it has no instance on the same node"
			c.orderEach([]*step{absent}, thens, gates)
		}
	}
}

// actor returns what undergoes a change on behalf of an instance. For a container,
// that can be the resource inside it.
func (r *resource) actor(p change, first bool) *resource {
	if r.replica != nil && r.replica.inner != nil && (p == promoting || p == demoting || first && p == stopping) {
		return r.replica.inner
	}
	return r
}

// orderContainers starts what runs in a container after it, and stops it before.
func (c *cluster) orderContainers() {
	for r := range c.primitives() {
		if container := r.container; container != nil && r.home() == nil {
			c.orderResources(container, starting, r, starting, wakes|gates)
			c.orderResources(r, stopping, container, stopping, holds)
			if r.guest != nil {
				c.orderEach(container.probes, r.phases[stopping].steps, plain)
			}
		}
	}
}

// orderInstances has the instances of an ordered clone change one after another.
func (c *cluster) orderInstances() {
	for _, top := range c.tops {
		clone := cmp.Or(top.innerClone(), top)
		if clone.Kind != cib.KindClone || !clone.ordered {
			continue
		}
		for _, p := range clone.changes() {
			var previous *resource
			for _, instance := range clone.children {
				if !slices.ContainsFunc(instance.phases[p].steps, (*step).planned) {
					// Only neighbours wait for changes of role and for a bundle's stops, and none for one that is blocked.
					blocked := slices.ContainsFunc(instance.phases[p].steps, (*step).wanted)
					if p == promoting || p == demoting || clone.parent != nil && p == stopping || blocked {
						previous = nil
					}
					continue
				}
				if previous != nil && p.rising() {
					c.orderEach(previous.phases[p].ends, instance.phases[p].steps, plain)
				} else if previous != nil {
					c.orderEach(instance.phases[p].ends, previous.phases[p].steps, plain)
				}
				previous = instance
			}
		}
	}
}
