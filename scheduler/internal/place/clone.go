package place

import (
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
	// discouraged holds the nodes where the clone itself has a negative score. An instance's stickiness cannot outweigh that.
	discouraged state.NodeSet
	// shortlist is nil unless there are too many nodes for each instance to consider them all.
	shortlist *shortlist
}

// distribute places up to total instances, with at most perNode on a node. Healthy instances that can
// stay where they are are placed first, so that a new instance never pushes an active one away.
func (p *Placement) distribute(whole *resource, total, perNode int) {
	d := &distribution{Placement: p, whole: whole, unplaced: total, perNode: perNode, count: make([]int, len(p.nodes))}
	d.findDiscouraged()
	d.shortlist = d.newShortlist()
	instances := d.inOrderOfChoosing()
	fairShare := max(1, total/max(1, p.countOpen(whole.sheet.Table())))
	for _, instance := range instances {
		if n := instance.CurrentNode(); d.mayStay(instance) && d.count[n.Index()] < fairShare {
			d.keepUnlessNeededElsewhere(instance, n)
		}
	}
	for _, instance := range instances {
		if instance.progress == undecided {
			d.prepare(instance)
			d.placeInstance(instance, nil)
		}
	}
}

func (d *distribution) findDiscouraged() {
	isFiniteAndNegative := func(e score.Entry) bool { return -cib.Infinity < e.Score && e.Score < 0 }
	if !slices.ContainsFunc(d.whole.sheet.Table(), isFiniteAndNegative) {
		return
	}
	table := slices.Clone(d.whole.sheet.Table())
	d.newAdvisorySurvey(d.whole).addAll(table)
	for _, e := range table {
		if e.Score < 0 {
			d.discouraged.Add(d.nodes[e.Node].Node)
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

// keepUnlessNeededElsewhere leaves an instance on its node if the other unplaced instances are enough to fill every
// free place on the nodes that score higher. Otherwise the instance stays unplaced, and competes for those places.
func (d *distribution) keepUnlessNeededElsewhere(instance *resource, current *state.Node) {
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
		// The better nodes are left to other instances. That can change what the dependents prefer, so the loop scores again.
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

// prepare gives an instance its scores, and rules out the nodes that have no room for another instance.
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
			case d.discouraged.Has(n):
				sheet.Add(n, -cib.Infinity, state.ByOption(d.whole.ID()+" has a negative score there"))
			}
		}
	}
}

// makeSheets rebuilds an instance's scores from its template. They cover the nodes listed in
// among, or all nodes if among is nil, and always the nodes where the instance is active.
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
