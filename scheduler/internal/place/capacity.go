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

// take subtracts a demand from a node's free capacity. An attribute that the node does not list stays at 0.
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

// compare is positive if a is greater than b in more attributes than it is smaller, and negative in the opposite case.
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

// applyCapacity rules out the nodes that are too small for r together with all that must run with r. If every
// node is too small for that, only r itself has to fit, and the node with the most room is returned.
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
	// If only one node is open, r goes there whether or not its partners fit too.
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

// partsOnOneNode lists the parts of a group, clone or bundle that one node
// would run: all members of a group, or one instance that is not yet placed.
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

// inOrderOfClaims sorts resources as "The order in which resources claim capacity" in docs/scheduler-rules.md says.
func (p *Placement) inOrderOfClaims(resources []*state.Resource) []*state.Resource {
	var usable, others []*state.Node
	for _, n := range p.cluster.Nodes() {
		if p.Usable(n) {
			usable = append(usable, n)
		} else {
			others = append(others, n)
		}
	}
	nodes := append(usable, others...)
	claims := make([][]cib.Score, len(p.resources))
	for _, r := range resources {
		claims[r.Index()] = p.claimOnCapacity(r, nodes)
	}
	return slices.SortedStableFunc(slices.Values(resources), func(a, b *state.Resource) int {
		return slices.Compare(claims[b.Index()], claims[a.Index()])
	})
}

// claimOnCapacity returns the numbers that rank a resource, the most significant first:
// its priority, its score on the node where it runs, and its score on each of the given nodes.
func (p *Placement) claimOnCapacity(r *state.Resource, nodes []*state.Node) []cib.Score {
	last := p.of(representative(r, true))
	scores := slices.Clone(last.sheet.Table())
	p.newSurvey(last, towardPrimaries).addAll(scores)

	whereItRuns := -cib.Infinity
	if r.Active() {
		whereItRuns = scores.Of(r.CurrentNode())
	}
	claim := append(make([]cib.Score, 0, 2+len(nodes)), r.Priority(), whereItRuns)
	for _, n := range nodes {
		claim = append(claim, scores.Of(n))
	}
	return claim
}
