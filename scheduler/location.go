package scheduler

import (
	"slices"

	"systole/cib"
)

// location is a location constraint on one resource.
type location struct {
	*cib.Location
	r *resource
	// nodes are those that it scores, with their scores.
	nodes scores
}

// score gives every resource its own opinion of each node, before colocation.
func (c *cluster) score() {
	locations := c.resolveLocations()
	for _, l := range locations {
		if l.Discovery == cib.DiscoverExclusive {
			l.r.eachScored(func(member *resource) {
				// A bundle's constraints are about where its containers go.
				member.exclusive = member.replica == nil || member == member.replica.container || member == member.replica.address
			})
		}
	}
	var open scores
	var weighted []*node
	for _, n := range c.nodes {
		if n.config != nil && n.config.Score != 0 {
			weighted = append(weighted, n)
		}
		if n.replica == nil {
			open = append(open, candidate{node: n.index})
		}
		if !n.isRemote() {
			c.controllers = append(c.controllers, candidate{node: n.index})
		}
	}
	for _, top := range c.tops {
		top.eachScored(func(r *resource) { c.openNodes(r, open) })
	}
	// Exclusive constraints say which nodes there are for the others to score.
	for _, exclusive := range []bool{true, false} {
		for _, l := range locations {
			if exclusive == (l.Discovery == cib.DiscoverExclusive) {
				c.applyLocation(l, l.r, true)
			}
		}
	}
	for _, top := range c.tops {
		c.applyBaseScores(top, weighted)
		c.applyHealth(top)
		for r := range top.all() {
			c.applyState(r)
		}
		top.eachScored(c.confine)
		for r := range top.primitives() {
			c.applyThresholds(r)
		}
	}
}

// openNodes lists the nodes that resources may use without a constraint saying so.
func (c *cluster) openNodes(r *resource, open scores) {
	switch {
	case r.replica != nil && r == r.replica.inner:
		r.scores = scores{{node: r.replica.node.index}}
	case r.Kind == cib.KindClone && r.parent != nil:
		for _, rep := range r.parent.replicas {
			r.scores.admit(rep.node)
		}
	case r.container != nil && r.guest != nil:
		// Any controller can reach a guest, wherever that may run.
		r.scores = slices.Clone(c.controllers)
	case !c.options.Symmetric || r.exclusive:
	case r.guest != nil || r.isFenceDevice():
		r.scores = slices.Clone(c.controllers)
	default:
		r.scores = slices.Clone(open)
	}
}

func (c *cluster) resolveLocations() []location {
	locations := make([]location, 0, len(c.config.Locations))
	for i := range c.config.Locations {
		l := &c.config.Locations[i]
		if l.Pattern == nil {
			if r := c.subject(l.ID, l.Resource); r != nil {
				locations = append(locations, location{l, r, c.preferences(l, r, nil)})
			}
			continue
		}
		for _, r := range c.tops {
			if match := l.Pattern.FindStringSubmatch(r.id); (match == nil) == l.Inverted && !r.orphan {
				locations = append(locations, location{l, r, c.preferences(l, r, match)})
			}
		}
	}
	return locations
}

// preferences gives the scores that a location constraint assigns.
func (c *cluster) preferences(l *cib.Location, r *resource, match []string) scores {
	if l.Rule == nil {
		if n := c.node(l.Node); n != nil {
			return scores{{n.index, l.Score}}
		}
		return nil
	}
	nodes := c.matching(l.Rule, r, match)
	preferred := make(scores, len(nodes))
	attribute := (&cib.RuleInput{Submatches: match}).Expand(l.ScoreAttribute)
	for i, n := range nodes {
		preferred[i] = candidate{n.index, l.Score}
		if attribute != "" {
			preferred[i].score = cib.ScoreOr(r.attributeHolder(n).attrs[attribute], -cib.Infinity)
		}
	}
	return preferred
}

// attributeHolder returns the node whose attributes speak for n: a bundle's
// primitive can keep them on the host of its container.
func (r *resource) attributeHolder(n *node) *node {
	container := n.container()
	switch {
	case container == nil || !r.hostAttributes:
		return n
	case container.target != nil:
		return container.target
	case container.current() != nil:
		return container.current()
	}
	return n
}

// applyLocation applies a constraint to r and to what is in it. The members of a
// group add up their scores, so only the first of them counts it.
func (c *cluster) applyLocation(l location, r *resource, counts bool) {
	if l.Role == cib.RolePromoted {
		if clone := r.promotableClone(); clone != nil {
			clone.promotionLocations = append(clone.promotionLocations, l)
		}
		return
	}
	for _, e := range l.nodes {
		n := c.nodes[e.node]
		if n.replica == nil && !r.undrawn() && (!r.exclusive || l.Discovery == cib.DiscoverExclusive) {
			r.scores.admit(n)
		}
		if counts || e.score <= -cib.Infinity {
			c.adjust(r, n, e.score, Cause{CauseLocation, l.ID})
		}
		if l.Discovery == cib.DiscoverNever && !r.exclusive {
			r.unprobed.add(n)
		}
	}
	for i, child := range r.scoredChildren() {
		if rep := child.replica; r.Kind != cib.KindBundle || rep != nil && child != rep.connection {
			c.applyLocation(l, child, counts && (i == 0 || r.Kind != cib.KindGroup || !r.colocated))
		}
	}
}

// promotableClone returns the clone that decides which of r's instances are promoted.
func (r *resource) promotableClone() *resource {
	clone := r.clone()
	if inner := r.innerClone(); inner != nil {
		clone = inner
	}
	if clone == nil || !clone.promotable {
		return nil
	}
	return clone
}

// applyBaseScores adds the scores that nodes are configured with, which count for every resource.
func (c *cluster) applyBaseScores(top *resource, weighted []*node) {
	for _, n := range weighted {
		top.eachScored(func(r *resource) {
			if r.parent == nil || r.parent.Kind != cib.KindGroup || r == r.parent.children[0] || !r.parent.colocated {
				c.adjust(r, n, n.config.Score, Cause{CauseOption, "the node's own score"})
			}
		})
	}
}

func (c *cluster) applyHealth(top *resource) {
	if !c.options.Health.Tracked {
		return
	}
	tolerant := cib.BoolOr(top.meta.Get("allow-unhealthy-nodes"), false)
	for _, n := range c.nodes {
		if n.health == 0 || n.health < 0 && tolerant {
			continue
		}
		top.eachScored(func(r *resource) { c.adjust(r, n, n.health, Cause{Kind: CauseHealth}) })
	}
}

// applyState turns what history says of a resource into scores.
func (c *cluster) applyState(r *resource) {
	for _, b := range r.bans {
		c.banAll(r, b.node, b.cause)
	}
	if !r.isPrimitive() {
		return
	}
	if r.orphan && r.managed {
		c.banAll(r, nil, Cause{CauseOption, "it is no longer configured"})
	}
	if !r.managed {
		for _, n := range r.active {
			c.adjust(r, n, cib.Infinity, Cause{CauseOption, "it is not managed"})
		}
	} else if len(r.active) == 1 && r.stickiness > 0 {
		// A negative stickiness would drive it from node to node for ever.
		c.adjust(r, r.active[0], r.stickiness, Cause{Kind: CauseStickiness})
	}
	c.applyLock(r)
}

// confine keeps off remote nodes what only a controller can run: fence devices,
// connections, and the containers of guests other than bundles.
func (c *cluster) confine(r *resource) {
	if home := r.home(); home != nil {
		r.scores = slices.DeleteFunc(r.scores, func(e candidate) bool { return e.node != home.index })
	}
	if r.holdsGuest() {
		r.scores = slices.DeleteFunc(r.scores, func(e candidate) bool { return c.nodes[e.node].kind == Guest })
	}
	if r.guest == nil && !r.isFenceDevice() && (!r.holdsGuest() || r.replica != nil) {
		return
	}
	r.controllersOnly = true
	r.scores = slices.DeleteFunc(r.scores, func(e candidate) bool { return c.nodes[e.node].isRemote() })
}

func (r *resource) holdsGuest() bool {
	return slices.ContainsFunc(r.launched, func(l *resource) bool { return l.guest != nil })
}

// home returns the one node that a resource can run on because its container is,
// or holds, a remote node. It is nil for any other resource.
func (r *resource) home() *node {
	if r.container == nil || r.guest != nil {
		return nil
	}
	for _, connection := range append([]*resource{r.container}, r.container.launched...) {
		if connection.guest != nil {
			return connection.guest
		}
	}
	return nil
}
