package place

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

func (p *Placement) placeClone(clone *resource) {
	p.placePrimaries(clone)
	p.distribute(clone, clone.Cloning().Max, clone.Cloning().NodeMax)
	if clone.Promotable() {
		p.promote(clone)
	}
}

// distribution shares out a clone's instances, or a bundle's containers, among the nodes.
type distribution struct {
	*Placement
	whole *resource
	// unplaced counts the instances that may still be given a node.
	unplaced, perNode int
	// count holds the instances on each node so far, by the node's index.
	count []int
	// unwelcome are the nodes where the whole has a negative score, which no stickiness outweighs.
	unwelcome state.NodeSet
	// shortlist is nil unless there are too many nodes for each instance to consider them all.
	shortlist *shortlist
}

// distribute places up to total instances. Those that are well where they are stay
// there, and go first, so that a new instance never pushes an active one away.
func (p *Placement) distribute(whole *resource, total, perNode int) {
	d := &distribution{Placement: p, whole: whole, unplaced: total, perNode: perNode, count: make([]int, len(p.nodes))}
	d.findUnwelcome()
	d.shortlist = d.newShortlist()
	instances := d.sortByClaimOnNode()
	fairShare := max(1, total/max(1, p.countOpen(whole.sheet.Table())))
	for _, instance := range instances {
		if n := instance.CurrentNode(); d.mayStay(instance) && d.count[n.Index()] < fairShare {
			d.keepIfNoNodeWouldGoWithout(instance, n)
		}
	}
	for _, instance := range instances {
		if instance.progress == undecided {
			d.prepare(instance)
			d.placeInstance(instance, nil)
		}
	}
}

func (d *distribution) findUnwelcome() {
	discouraged := func(e score.Entry) bool { return -cib.Infinity < e.Score && e.Score < 0 }
	if !slices.ContainsFunc(d.whole.sheet.Table(), discouraged) {
		return
	}
	table := slices.Clone(d.whole.sheet.Table())
	d.newAdvisorySurvey(d.whole).addAll(table)
	for _, e := range table {
		if e.Score < 0 {
			d.unwelcome.Add(d.nodes[e.Node].Node)
		}
	}
}

// mayStay reports whether an instance is active and healthy, on a node that its clone can use.
func (d *distribution) mayStay(instance *resource) bool {
	n := instance.CurrentNode()
	if n == nil || d.unplaced == 0 || instance.progress != undecided {
		return false
	}
	return !instance.Orphan() && !instance.Any((*state.Resource).Failed) && d.Usable(n) && d.whole.sheet.Table().Has(n)
}

// keepIfNoNodeWouldGoWithout leaves an instance on its node if the other unplaced
// instances are enough to fill every free place on the nodes that suit it better.
// Moving it would then gain nothing. Otherwise it is left to be placed with those.
func (d *distribution) keepIfNoNodeWouldGoWithout(instance *resource, current *state.Node) {
	d.prepare(instance)
	// The first member of a group chooses for all.
	lead := d.of(representative(instance.Resource, false))
	if !lead.Managed() {
		d.placeInstance(instance, current)
		return
	}
	own, others := lead.sheet.Copy(), d.unplaced-1
	for others >= 0 {
		sheet := own.Copy()
		d.evaluate(lead, &sheet)
		// Leaving these nodes to others can change what the dependents ask for, so the scores are worked out again.
		better := d.betterNodes(sheet.Table(), current)
		if len(better) == 0 {
			if sheet.Of(current) >= 0 {
				lead.sheet = sheet
				d.assign(lead, current)
				d.placeInstance(instance, current)
			}
			return
		}
		for _, n := range better {
			others -= d.perNode - d.count[n.Index()]
			own.Add(n, -cib.Infinity, state.ByOption("another instance can go there"))
		}
	}
}

func (d *distribution) betterNodes(table score.Table, than *state.Node) (better []*state.Node) {
	least := table.Of(than)
	for _, e := range table {
		if e.Score > least && d.isOpen(e) {
			better = append(better, d.nodes[e.Node].Node)
		}
	}
	return better
}

// prepare gives an instance its scores, without the nodes that can take no further instance.
func (d *distribution) prepare(instance *resource) {
	d.makeSheets(instance, d.shortlist.best(d.count))
	for part := range instance.All() {
		sheet := &d.of(part).sheet
		if d.unplaced <= 0 {
			sheet.BanEverywhere(state.ByOption("there are enough instances"))
		}
		for _, e := range sheet.Table() {
			switch n := d.nodes[e.Node].Node; {
			case e.Score <= -cib.Infinity:
			case d.count[e.Node] >= d.perNode:
				sheet.Add(n, -cib.Infinity, state.ByOption("another instance runs there"))
			case d.unwelcome.Has(n):
				sheet.Add(n, -cib.Infinity, state.ByOption(d.whole.ID()+" has a negative score there"))
			}
		}
	}
}

// makeSheets makes an instance's scores afresh from its template, for the nodes
// where it is active and those in among; for all nodes, if among is nil.
func (d *distribution) makeSheets(instance *resource, among score.Table) {
	if !score.HasTemplate(instance.Resource) {
		return
	}
	for _, n := range instance.ActiveNodes() {
		if candidates := d.scores.Candidates(instance.Resource); among == nil && !candidates.Has(n) {
			among = slices.Clone(candidates).With(n, 0)
		} else if among != nil {
			among = among.With(n, 0)
		}
	}
	for part := range instance.All() {
		d.of(part).sheet = d.scores.InstanceSheet(part, among)
	}
	d.preferPromotableNodes(instance, &instance.sheet)
}

func (d *distribution) placeInstance(instance *resource, preferred *state.Node) {
	d.place(instance, preferred)
	if n := d.Target(instance.Resource); n != nil {
		d.unplaced--
		d.count[n.Index()]++
	}
}

// claim is how strong an instance's hold on its node is.
type claim struct {
	instance *resource
	// banned is true if it is active on a node where it may not run.
	banned, active, onOneNode bool
	// canStay is true if it is active on a usable node where it may run.
	canStay, healthy bool
	score            cib.Score
}

// sortByClaimOnNode lists the instances in the order in which they choose their nodes.
func (d *distribution) sortByClaimOnNode() []*resource {
	claims := make([]claim, len(d.whole.Copies()))
	for i, instance := range d.whole.Copies() {
		claims[i] = d.claimOf(d.of(instance))
	}
	slices.SortStableFunc(claims, compareClaims)
	instances := make([]*resource, len(claims))
	for i, c := range claims {
		instances[i] = c.instance
	}
	return instances
}

func (d *distribution) claimOf(instance *resource) claim {
	if d.shortlist == nil {
		d.makeSheets(instance, nil)
	} else {
		d.makeSheets(instance, score.Table{})
	}
	n := instance.CurrentNode()
	if n == nil {
		return claim{instance: instance}
	}
	allowed := instance.sheet.Of(n) >= 0
	return claim{
		instance: instance, banned: !allowed, active: true, onOneNode: len(instance.ActiveNodes()) == 1,
		canStay: allowed && d.Usable(n), healthy: !instance.Any((*state.Resource).Failed),
		score: d.scoreWithPartners(instance, n),
	}
}

func compareClaims(a, b claim) int {
	promotion := cmp.Compare(b.instance.bestAgentScore, a.instance.bestAgentScore)
	if !a.canStay && !b.canStay && promotion != 0 {
		return promotion // Neither has a node to keep, so the likelier to be promoted chooses first.
	}
	return cmp.Or(
		trueFirst(!a.banned, !b.banned), trueFirst(a.active, b.active), trueFirst(a.onOneNode, b.onOneNode), promotion,
		trueFirst(a.canStay, b.canStay), trueFirst(a.healthy, b.healthy), cmp.Compare(b.score, a.score))
}

// scoreWithPartners is the score of an instance's node, with what the clone's primaries and dependents think of that node.
func (d *distribution) scoreWithPartners(instance *resource, n *state.Node) cib.Score {
	if len(d.whole.primaries)+len(d.whole.dependents) == 0 {
		return instance.sheet.Of(n)
	}
	table := score.Table{}.With(n, instance.sheet.Of(n))
	primaries := d.newSurvey(instance, towardPrimaries)
	primaries.add(table, primaries.partnersOf(d.whole, 1, anyColocation)...)
	dependents := d.newAdvisorySurvey(instance)
	counts := func(l *score.Colocation) bool { return influences(l, instance.Resource) }
	dependents.add(table, dependents.opinions(d.whole.dependents, 1, counts)...)
	return table[0].Score
}
