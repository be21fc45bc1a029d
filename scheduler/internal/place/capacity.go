package place

import (
	"cmp"
	"slices"
	"strconv"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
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
func (a amounts) take(demand amounts) {
	for name, amount := range demand {
		if _, listed := a[name]; listed {
			a[name] -= amount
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

func (p *Placement) countsCapacity() bool { return p.options.Strategy != cib.StrategyDefault }

// FreeCapacity returns what the placement leaves of a node's capacity. It is empty if capacity does not count.
func (p *Placement) FreeCapacity(n *state.Node) cib.Pairs {
	if !p.countsCapacity() {
		return nil
	}
	free := slices.Clone(p.cluster.Capacity(n))
	for i := range free {
		free[i].Value = strconv.FormatInt(p.node(n).free[free[i].Name], 10)
	}
	return free
}

// UsesCapacity reports whether a primitive takes up any of its node's capacity.
func (p *Placement) UsesCapacity(r *state.Resource) bool { return len(p.demand(r)) > 0 }

// demand is what a primitive needs of a node. The needs of a bundle's primitive are those of its container.
func (p *Placement) demand(r *state.Resource) amounts {
	if !p.countsCapacity() || r.IsBundlePrimitive() {
		return nil
	}
	if p.demands[r.Config()] == nil {
		p.demands[r.Config()] = readAmounts(p.cluster.Utilization(r))
	}
	return p.demands[r.Config()]
}

// applyCapacity rules out the nodes that are too small for r and all that must run
// with it. If that is every node, only r has to fit, and the node with the most room is returned.
func (p *Placement) applyCapacity(r *resource, sheet *score.Sheet) (roomiest *state.Node) {
	if !p.countsCapacity() {
		return nil
	}
	var open []*node
	for _, e := range sheet.Table() {
		if p.isOpen(e) {
			open = append(open, &p.nodes[e.Node])
		}
	}
	needed := p.demand(r.Resource)
	// With only one node left, what else must run there changes nothing.
	if len(open) > 1 {
		together := p.jointDemand(r)
		if slices.ContainsFunc(open, func(n *node) bool { return n.free.covers(together) }) {
			needed = together
		} else {
			roomiest = slices.MaxFunc(open, func(a, b *node) int { return a.free.compare(b.free) }).Node
		}
	}
	for _, n := range open {
		if !n.free.covers(needed) {
			sheet.Add(n.Node, -cib.Infinity, state.Cause{Kind: state.CauseCapacity})
		}
	}
	return roomiest
}

// jointDemand sums the demands of r and of the primitives, not yet placed, that must share its node.
func (p *Placement) jointDemand(r *resource) amounts {
	p.walks++
	// One instance of r's own clone is counted already.
	p.of(r.Top()).reachedIn = p.walks
	r.reachedIn = 0
	sum := amounts{}
	p.addDemand(sum, r)
	return sum
}

func (p *Placement) addDemand(sum amounts, r *resource) {
	if r.reachedIn == p.walks || r.progress == decided {
		return
	}
	r.reachedIn = p.walks
	if !r.IsPrimitive() {
		for _, part := range p.partsOnOneNode(r) {
			p.addDemand(sum, p.of(part))
		}
		return
	}
	for name, amount := range p.demand(r.Resource) {
		sum[name] += amount
	}
	for _, l := range r.dependents {
		if l.Requires() {
			p.addDemand(sum, p.of(l.Dependent()))
		}
	}
	for _, l := range r.primaries {
		if l.Requires() {
			p.addDemand(sum, p.of(l.Primary()))
		}
	}
}

// partsOnOneNode lists what a node takes on with a collective: all of a group, or one unplaced instance of a clone or a bundle.
func (p *Placement) partsOnOneNode(r *resource) []*state.Resource {
	if r.IsGroup() {
		return r.Children()
	}
	copies := r.Copies()
	if i := slices.IndexFunc(copies, func(instance *state.Resource) bool { return p.of(instance).progress != decided }); i >= 0 {
		return copies[i : i+1]
	}
	return nil
}

// sortByClaimOnCapacity orders the resources for a cluster of limited capacity:
// those of higher priority first, then those that most want to stay where they
// are, and then those that most want each node in turn, the usable nodes first.
func (p *Placement) sortByClaimOnCapacity(resources []*state.Resource) []*state.Resource {
	wishes := make(map[*state.Resource]score.Table, len(resources))
	for _, r := range resources {
		last := p.of(representative(r, true))
		wishes[r] = slices.Clone(last.sheet.Table())
		p.newSurvey(last, towardPrimaries).addAll(wishes[r])
	}
	wish := func(table score.Table, n *state.Node) cib.Score {
		if n == nil {
			return -cib.Infinity
		}
		return table.Of(n)
	}
	nodes := slices.SortedStableFunc(slices.Values(p.cluster.Nodes()), func(a, b *state.Node) int {
		return trueFirst(p.Usable(a), p.Usable(b))
	})
	return slices.SortedStableFunc(slices.Values(resources), func(a, b *state.Resource) int {
		ofA, ofB := wishes[a], wishes[b]
		order := cmp.Or(cmp.Compare(b.Priority(), a.Priority()),
			cmp.Compare(wish(ofB, b.CurrentNode()), wish(ofA, a.CurrentNode())))
		for i := 0; order == 0 && i < len(nodes); i++ {
			order = cmp.Compare(ofB.Of(nodes[i]), ofA.Of(nodes[i]))
		}
		return order
	})
}
