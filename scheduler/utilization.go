package scheduler

import (
	"cmp"
	"slices"
	"strconv"

	"systole/cib"
)

// amounts are quantities by name: a node's capacity, or a resource's demand.
type amounts map[string]int64

func readAmounts(pairs cib.Pairs) amounts {
	a := make(amounts, len(pairs))
	for _, pair := range pairs {
		a[pair.Name], _ = strconv.ParseInt(pair.Value, 10, 64)
	}
	return a
}

// take uses capacity up. Of what a node does not list it has none, and never less.
func (a amounts) take(demand amounts) { a.shift(demand, -1) }

func (a amounts) give(demand amounts) { a.shift(demand, 1) }

func (a amounts) shift(demand amounts, sign int64) {
	for name, amount := range demand {
		if _, listed := a[name]; listed {
			a[name] += sign * amount
		}
	}
}

func (a amounts) covers(demand amounts) bool {
	for name, amount := range demand {
		if amount > a[name] {
			return false
		}
	}
	return true
}

// compare is positive if a has more than b of more things than it has less.
func (a amounts) compare(b amounts) int {
	balance := 0
	for name, amount := range a {
		balance += cmp.Compare(amount, b[name])
	}
	for name, amount := range b {
		if _, listed := a[name]; !listed {
			balance += cmp.Compare(0, amount)
		}
	}
	return balance
}

func (c *cluster) readCapacities() {
	for _, n := range c.nodes {
		var pairs cib.Pairs
		if n.state != nil {
			pairs = n.state.Utilization
		}
		if n.config != nil {
			pairs = n.config.Utilization.Fill(pairs, c.timely)
		}
		n.capacity, n.free = pairs, readAmounts(pairs)
	}
}

// Capacity is what a node has, and what a plan leaves of it.
type Capacity struct {
	Node        string
	Total, Free cib.Pairs
}

// Capacities lists the nodes whose capacity bears on placement.
func (p *Plan) Capacities() []Capacity {
	var all []Capacity
	for _, n := range p.cluster.nodes {
		free := slices.Clone(n.capacity)
		for i := range free {
			free[i].Value = strconv.FormatInt(n.free[free[i].Name], 10)
		}
		if len(free) > 0 {
			all = append(all, Capacity{n.name, n.capacity, free})
		}
	}
	return all
}

// demand is what a primitive needs of a node, if capacity counts at all.
func (c *cluster) demand(r *resource) amounts {
	if c.options.Strategy == cib.StrategyDefault || r.replica != nil && r == r.replica.inner {
		return nil
	}
	if r.needs == nil {
		r.needs = readAmounts(c.utilization(r.definition))
	}
	return r.needs
}

func (c *cluster) utilization(d *definition) cib.Pairs {
	var pairs cib.Pairs
	for ; d != nil; d = d.outer {
		pairs = d.Utilization.Fill(pairs, c.timely)
	}
	return pairs
}

// reserveCapacity rules out the nodes that are too small for r and all that must
// run with it. If that is every node, r alone must fit, and the roomiest is preferred.
func (c *cluster) reserveCapacity(r *resource, preferred *node) *node {
	if c.options.Strategy == cib.StrategyDefault {
		return preferred
	}
	together := amounts{}
	for _, companion := range r.companions(nil) {
		for name, amount := range c.demand(companion) {
			together[name] += amount
		}
	}
	var roomiest *node
	fits := false
	for _, e := range r.scores {
		if n := c.nodes[e.node]; e.score >= 0 && n.usable() {
			fits = fits || n.free.covers(together)
			if roomiest == nil || n.free.compare(roomiest.free) > 0 {
				roomiest = n
			}
		}
	}
	if !fits {
		together, preferred = c.demand(r), cmp.Or(preferred, roomiest)
	}
	for _, e := range r.scores {
		if n := c.nodes[e.node]; e.score >= 0 && n.usable() && !n.free.covers(together) {
			c.adjust(r, n, -cib.Infinity, Cause{Kind: CauseCapacity})
		}
	}
	return preferred
}

// companions adds to a list r and the primitives, not yet placed, that must share its node.
func (r *resource) companions(found []*resource) []*resource {
	if r.merging {
		return found
	}
	r.merging = true
	defer func() { r.merging = false }()
	switch {
	case r.replicated():
		// One instance goes on each node, and any that is not yet placed stands for it.
		copies := r.copies()
		if i := slices.IndexFunc(copies, func(p *resource) bool { return !p.decided() }); i >= 0 &&
			!slices.ContainsFunc(found, func(f *resource) bool { return f.top() == r }) {
			return copies[i].companions(found)
		}
		return found
	case !r.isPrimitive():
		for _, member := range r.children {
			found = member.companions(found)
		}
		return found
	case r.decided() || slices.Contains(found, r):
		return found
	}
	found = append(found, r)
	for _, l := range r.dependents() {
		if l.score >= cib.Infinity {
			found = l.dependent.companions(found)
		}
	}
	for _, l := range r.primaries() {
		if l.score >= cib.Infinity {
			found = l.primary.companions(found)
		}
	}
	return found
}

// orderUtilization frees a node's capacity before anything else takes it.
func (c *cluster) orderUtilization() {
	if c.options.Strategy == cib.StrategyDefault {
		return
	}
	freed := make([]*step, len(c.nodes))
	marker := func(n *node) *step {
		if freed[n.index] == nil {
			freed[n.index] = c.marker(nil, "capacity-freed")
			freed[n.index].node, freed[n.index].needed = n, true
		}
		return freed[n.index]
	}
	for r := range c.primitives() {
		if len(c.demand(r)) == 0 || !r.managed {
			continue
		}
		for _, stop := range r.phases[stopping].steps {
			c.order(stop, marker(stop.node), plain)
		}
		if r.target != nil {
			c.orderEach([]*step{marker(r.target)}, r.phases[starting].steps, plain)
		}
		if m := r.migration; m != nil && m.to != nil {
			// Two that swap places would wait for each other for ever.
			c.order(marker(r.target), m.to, yielding)
		}
	}
}
