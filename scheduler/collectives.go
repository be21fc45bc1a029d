package scheduler

import "slices"

// frame gives a group, a clone or a bundle the markers that begin and end a
// change of its members.
func (c *cluster) frame(r *resource, p change, members []*resource, link effect) (begin, end *step) {
	begin, end = c.marker(r, p.task()), c.marker(r, p.doneLabel())
	for _, member := range members {
		begin.parts = append(begin.parts, member.phases[p].steps...)
		end.parts = append(end.parts, member.phases[p].ends...)
		if p == stopping {
			c.awaitProbes(member, end, false)
		}
	}
	for _, part := range begin.parts {
		c.order(begin, part, link)
	}
	for _, part := range end.parts {
		c.order(part, end, link)
	}
	c.order(begin, end, plain)
	r.phases[p] = phase{steps: []*step{begin}, ends: []*step{end}}
	return begin, end
}

// changes lists the changes of role that r can undergo.
func (r *resource) changes() []change {
	all := []change{starting, stopping, promoting, demoting}
	if r.promotable {
		return all
	}
	return all[:2]
}

// orderPhases has a collective finish each change before it begins the next.
func (c *cluster) orderPhases(r *resource) {
	sequence := []change{demoting, stopping, starting, promoting}
	for i, earlier := range sequence {
		for _, later := range sequence[i+1:] {
			c.orderEach(r.phases[earlier].ends, r.phases[later].steps, plain)
			if notice := r.phases[later].notice; notice != nil {
				c.orderEach(r.phases[earlier].ends, []*step{notice.before}, plain)
			}
		}
	}
}

func (c *cluster) listGroup(group *resource) {
	for _, p := range group.changes() {
		_, end := c.frame(group, p, group.children, sums)
		// A group is up only when all of it is.
		end.least = len(end.parts)
		if p == promoting && len(end.parts) < len(group.children) {
			end.impossible = true
		}
		if p.rising() && len(group.children) > 0 && !slices.ContainsFunc(end.parts, func(s *step) bool { return s.node != nil }) {
			group.phases[p].steps[0].impossible = true
		}
	}
	c.orderPhases(group)
	var lastActive *resource
	for i, member := range group.children {
		if i == 0 || !group.ordered {
			if len(member.active) > 0 {
				lastActive = member
			}
			continue
		}
		previous := group.children[i-1]
		c.orderResources(previous, starting, member, starting, gates|wakes)
		c.orderResources(member, stopping, previous, stopping, holds|gatesChange)
		if group.promotable {
			c.orderResources(previous, promoting, member, promoting, gates|wakes)
			c.orderResources(member, demoting, previous, demoting, plain)
		}
		if len(member.active) == 0 {
			continue
		}
		if len(previous.active) == 0 {
			// It runs ahead of its turn, so it makes way for those before it.
			c.orderResources(member, stopping, previous, starting, gatesChange)
			if lastActive != nil {
				c.orderResources(member, stopping, lastActive, stopping, plain)
			}
		}
		lastActive = member
	}
}

func (c *cluster) listClone(clone *resource) {
	for _, p := range clone.changes() {
		begin, end := c.frame(clone, p, clone.children, sums)
		anyOf(p, begin, end)
		if clone.notify {
			c.addNotice(clone, p)
		}
	}
	c.orderPhases(clone)
}

// anyOf has a change count as possible as long as it is for one instance.
func anyOf(p change, markers ...*step) {
	for _, marker := range markers {
		if p.rising() || len(marker.parts) > 0 {
			marker.least = 1
		}
	}
}

// listBundle frames a bundle's changes. To other resources, it starts and stops
// with its containers, and is promoted and demoted with what is in them.
func (c *cluster) listBundle(bundle *resource) {
	inner := bundle.innerClone()
	for _, p := range bundle.changes() {
		members := bundle.copies()
		if p == promoting || p == demoting {
			members = inner.children
		}
		begin, end := c.frame(bundle, p, members, sums)
		anyOf(p, begin, end)
		if inner != nil {
			c.order(begin, inner.phases[p].steps[0], shows)
			c.order(inner.phases[p].ends[0], end, shows)
		}
	}
	// Other replicas have no role to wait for, so one starts while another stops.
	if bundle.promotable {
		c.orderPhases(bundle)
	}
	for _, rep := range bundle.replicas {
		if rep.address != nil {
			c.orderResources(rep.address, starting, rep.container, starting, gates)
			c.orderResources(rep.container, stopping, rep.address, stopping, holds)
		}
	}
}
