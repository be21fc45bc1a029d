package scheduler

import (
	"cmp"
	"math"
	"slices"

	"systole/cib"
)

// colocation places a dependent with a primary, or away from it.
type colocation struct {
	id                         string
	dependent, primary         *resource
	dependentRole, primaryRole cib.Role
	score                      cib.Score
	// attribute is what two nodes must share; empty means that they are the same node.
	attribute string
	// influence lets the dependent's preferences move a primary that is active.
	influence bool
	// hosts lists the instances of a clone or bundle at each site, once they are placed.
	hosts map[string][]int
}

func (l *colocation) mandatory() bool { return l.score >= cib.Infinity || l.score <= -cib.Infinity }

// weight is the share of the partner's scores that a colocation passes on.
func (l *colocation) weight() float64 { return float64(l.score) / float64(cib.Infinity) }

// site is what a colocation compares of a node.
func (l *colocation) site(n *node) string {
	if l.attribute == "" {
		return n.name
	}
	return n.attrs[l.attribute]
}

// connectionAffinity keeps a guest's connection on its container's node, but
// lets it go elsewhere if that node cannot hold it.
const connectionAffinity = 10000

func (c *cluster) resolveColocations() {
	for _, config := range c.config.Colocations {
		dependent, primary := c.subject(config.ID, config.Dependent), c.subject(config.ID, config.Primary)
		if dependent != nil && primary != nil {
			colocate(&colocation{
				id: config.ID, dependent: dependent, primary: primary, score: config.Score, attribute: config.Attribute,
				dependentRole: config.DependentRole, primaryRole: config.PrimaryRole,
				influence: cib.BoolOr(config.Influence, dependent.critical),
			})
		}
	}
	for _, top := range c.tops {
		for r := range top.all() {
			r.colocateImplicitly()
		}
		if top.Kind == cib.KindClone {
			top.members[0].pattern.colocateImplicitly()
		}
	}
	for _, top := range c.tops {
		for r := range top.all() {
			slices.SortStableFunc(r.follows, func(a, b *colocation) int { return comparePartners(a.primary, b.primary) })
			slices.SortStableFunc(r.followers, func(a, b *colocation) int { return comparePartners(a.dependent, b.dependent) })
		}
	}
}

func colocate(l *colocation) {
	if l.dependent != l.primary {
		l.dependent.follows = append(l.dependent.follows, l)
		l.primary.followers = append(l.primary.followers, l)
	}
}

// colocateImplicitly adds the colocations that groups, bundles and containers imply.
func (r *resource) colocateImplicitly() {
	with := func(dependent, primary *resource, score cib.Score, influence bool) {
		colocate(&colocation{id: r.id, dependent: dependent, primary: primary, score: score, influence: influence})
	}
	for i := 1; r.Kind == cib.KindGroup && r.colocated && i < len(r.children); i++ {
		with(r.children[i], r.children[i-1], cib.Infinity, r.children[i].critical)
	}
	for _, rep := range r.replicas {
		if rep.address != nil {
			with(rep.address, rep.container, cib.Infinity, true)
		}
	}
	switch {
	case r.container == nil:
	case r.guest != nil && r.replica != nil:
		with(r, r.container, connectionAffinity, true)
	case r.home() == nil:
		with(r, r.container, cib.Infinity, true)
	}
}

// comparePartners says whose wishes are heard first, and so prevail in a
// conflict: higher priority, then the larger kinds of resource.
func comparePartners(a, b *resource) int {
	promotable := func(r *resource) bool { return r.Kind == cib.KindClone && r.promotable }
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(b.Kind, a.Kind),
		trueFirst(promotable(a), promotable(b)), cmp.Compare(a.id, b.id))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// inherits reports whether the colocations of r's parent are r's too.
func (r *resource) inherits() bool {
	return r.parent != nil && (r.parent.Kind != cib.KindBundle || r.replica != nil && r == r.replica.container)
}

// primaries lists the colocations in which r, or something that it is part of, is the dependent.
func (r *resource) primaries() []*colocation {
	if !r.inherits() {
		return r.follows
	}
	inherited := r.parent.primaries()
	if group := r.parent; group.Kind == cib.KindGroup && group.colocated && r != group.children[0] {
		// A later member follows the one before it. Only if that cannot be moved
		// must it see to the group's mandatory colocations itself.
		earlier := group.children[:slices.Index(group.children, r)]
		if !slices.ContainsFunc(earlier, func(m *resource) bool { return !m.managed }) {
			return r.follows
		}
		inherited = slices.DeleteFunc(slices.Clone(inherited), func(l *colocation) bool { return l.score < cib.Infinity })
	}
	return merged(r.follows, inherited, func(l *colocation) *resource { return l.primary })
}

// dependents lists the colocations in which r, or something that it is part of,
// is the primary.
func (r *resource) dependents() []*colocation {
	if !r.inherits() {
		return r.followers
	}
	// A group's dependents reach its earlier members through the later ones.
	if group := r.parent; group.Kind == cib.KindGroup && r != group.children[len(group.children)-1] && group.colocated {
		return r.followers
	}
	return merged(r.followers, r.parent.dependents(), func(l *colocation) *resource { return l.dependent })
}

func merged(own, inherited []*colocation, partner func(*colocation) *resource) []*colocation {
	if len(own) == 0 {
		return inherited
	}
	if len(inherited) == 0 {
		return own
	}
	all := slices.Concat(own, inherited)
	slices.SortStableFunc(all, func(a, b *colocation) int { return comparePartners(partner(a), partner(b)) })
	return all
}

// sways reports whether the dependent's preferences bear on where r goes.
func (l *colocation) sways(r *resource) bool {
	// Moving a connection that cannot migrate would restart all that runs behind it,
	// unless that has failed, and restarts anyway.
	if d := l.dependent; d.guest != nil && (d.container == nil || d.replica != nil) && !d.migratable && len(r.active) == 1 && !r.failed {
		return false
	}
	return l.influence || len(r.active) == 0
}

// follow scores the dependent r by where the primary has been placed.
func (c *cluster) follow(r *resource, l *colocation) {
	if l.dependentRole != cib.RoleUnknown && l.dependentRole != r.next {
		return // It bears on which instances are promoted, not on where they run.
	}
	primary := l.primary
	switch {
	case !primary.decided():
	case primary.replicated():
		c.followInstances(r, l)
	case primary.Kind == cib.KindGroup && len(primary.children) > 0:
		// To be with a group for certain is to be with all of it.
		member := primary.children[0]
		if l.score >= cib.Infinity {
			member = primary.children[len(primary.children)-1]
		}
		c.followPrimitive(r, l, member)
	default:
		c.followPrimitive(r, l, primary)
	}
}

func (c *cluster) followPrimitive(r *resource, l *colocation, primary *resource) {
	if !primary.decided() || l.primaryRole != cib.RoleUnknown && l.primaryRole != primary.nextRole() {
		return
	}
	there := primary.target
	if there == nil && l.score < 0 {
		return
	}
	changed := c.borrow(r.scores)
	defer c.giveBack(changed)
	for i := range changed {
		e := &changed[i]
		switch {
		case there == nil:
			e.score = e.score.Add(-l.score)
		case l.site(c.nodes[e.node]) != l.site(there):
			if l.score >= cib.Infinity {
				e.score = -cib.Infinity
			}
		case l.score < cib.Infinity:
			e.score = e.score.Add(l.score)
		}
	}
	// A preference must not leave the dependent with nowhere to run.
	if l.mandatory() || c.viable(changed) {
		c.rescore(r, changed, Cause{CauseColocation, l.primary.id})
	}
}

// followInstances scores the dependent r by where a clone or a bundle runs.
func (c *cluster) followInstances(r *resource, l *colocation) {
	cause := Cause{CauseColocation, l.primary.id}
	if l.hosts == nil {
		l.hosts = map[string][]int{}
		for i, instance := range l.primary.copies() {
			inRole := l.primaryRole == cib.RoleUnknown || !l.primary.promotable || instance.serviceRole() == l.primaryRole
			n := instance.location()
			if l.dependent.replicated() && l.dependent.interleave && l.score >= cib.Infinity && len(instance.children) > 0 {
				n = instance.spokesman(true).target // Paired with a group, it needs all of it.
			}
			if n != nil && inRole && (!l.mandatory() || !instance.any(isBlocked)) {
				l.hosts[l.site(n)] = append(l.hosts[l.site(n)], i)
			}
		}
	}
	type meeting struct {
		instance int
		node     *node
	}
	var meetings []meeting
	for _, e := range r.scores {
		n := c.nodes[e.node]
		hosts := l.hosts[l.site(n)]
		if len(hosts) == 0 && l.score >= cib.Infinity {
			c.adjust(r, n, -cib.Infinity, cause)
		}
		// Of several promoted instances, it prefers the one that is best placed.
		if len(hosts) > 0 && l.score >= cib.Infinity && l.primaryRole == cib.RolePromoted && l.primary.Kind == cib.KindClone && l.attribute == "" {
			c.adjust(r, n, max(0, l.primary.children[hosts[0]].scores.of(n)), cause)
		}
		for i := 0; i < len(hosts) && l.score < cib.Infinity; i++ {
			meetings = append(meetings, meeting{hosts[i], n})
		}
	}
	slices.SortStableFunc(meetings, func(a, b meeting) int { return cmp.Compare(a.instance, b.instance) })
	for _, m := range meetings {
		// A preference must not leave the dependent with nowhere to run.
		before := r.scores.of(m.node)
		if l.mandatory() || before < 0 || before.Add(l.score) >= 0 || c.choices(r) > 1 {
			c.adjust(r, m.node, l.score, cause)
		}
	}
}

// serviceRole is the role that an instance will have; for a container, that of what is in it.
func (r *resource) serviceRole() cib.Role {
	if r.replica != nil && r.replica.inner != nil {
		r = r.replica.inner
	}
	return r.nextRole()
}

// listening carries a resource's regard for its dependents down their chain.
type listening struct {
	// placing is the resource whose scores are being changed.
	placing *resource
	// gentle keeps dependents from ruling out a node that the resource could use.
	gentle bool
	// upward follows the chain of primaries instead.
	upward bool
}

// discouraged marks a node that the resource could use but a dependent cannot.
const discouraged = cib.Score(math.MinInt32)

// heed adds to a resource's scores those of a dependent, and of the dependent's
// dependents, so that it goes where they can follow.
func (c *cluster) heed(r *resource, l *colocation) {
	changed := c.borrow(r.scores)
	defer c.giveBack(changed)
	c.merge(changed, l, l.dependent, l.weight(), listening{placing: r})
	c.rescore(r, changed, Cause{CauseDependent, l.dependent.id})
}

// merge adds the scores of source to a table, in proportion to weight, unless
// that would leave no node to choose.
func (c *cluster) merge(table scores, l *colocation, source *resource, weight float64, how listening) {
	if source.merging || source.Kind == cib.KindGroup && len(source.children) == 0 {
		return
	}
	source.merging = true
	defer func() { source.merging = false }()
	if source.Kind == cib.KindGroup {
		c.merge(table, l, source.spokesman(how.upward), weight, how)
		return
	}
	changed := c.borrow(table)
	defer c.giveBack(changed)
	c.addWeighted(changed, l, source, weight, how)
	if !c.viable(changed) {
		return
	}
	c.mergePartners(changed, source, weight, how)
	for i, e := range changed {
		if table[i] = e; e.score == discouraged {
			table[i].score = 1
		}
	}
}

// spokesman returns the member from which a walk along a group's colocations reaches all the others.
func (r *resource) spokesman(upward bool) *resource {
	if upward {
		return r.children[len(r.children)-1]
	}
	return r.children[0]
}

func (c *cluster) mergePartners(table scores, r *resource, weight float64, how listening) {
	if how.upward {
		for _, l := range r.primaries() {
			c.merge(table, l, l.primary, weight*l.weight(), how)
		}
		return
	}
	for _, l := range r.dependents() {
		if l.sways(l.primary) {
			c.merge(table, l, l.dependent, weight*l.weight(), how)
		}
	}
}

func (c *cluster) addWeighted(table scores, l *colocation, source *resource, weight float64, how listening) {
	best := c.bestBySite(l, source)
	// That a rival cannot run on a node is a reason to go there only if the rival
	// has but one node left, and that matters more than staying put.
	cornered := weight < 0 && float64(how.placing.stickiness) < -weight*float64(cib.Infinity) && c.choices(source) == 1
	for i := range table {
		e := &table[i]
		n := c.nodes[e.node]
		score := best(n)
		if e.score == discouraged || weight < 0 && (e.score < 0 || score < 0 && !cornered) {
			continue
		}
		delta := cib.Score(math.Round(weight * float64(score)))
		if delta == 0 && score != 0 {
			delta = cib.Score(math.Copysign(1, weight*float64(score)))
		}
		switch sum := e.score.Add(delta); {
		case source.container == how.placing && source.replica != nil:
			// A replica avoids a node that cannot hold its connection, unless it is drawn to
			// a remote one: it would move there as soon as it had started elsewhere.
			if e.score <= 0 || !n.isRemote() {
				e.score = sum
			}
		case !how.gentle || sum >= 0 || e.score < 0:
			e.score = sum
		case e.score > 0:
			e.score = discouraged
		}
	}
}

// choices counts the nodes that a resource could run on.
func (c *cluster) choices(r *resource) (count int) {
	for _, e := range r.scores {
		if e.score >= 0 && c.nodes[e.node].usable() {
			count++
		}
	}
	return count
}

// bestBySite gives, for any node, the best score that r has for a node at the same site.
func (c *cluster) bestBySite(l *colocation, r *resource) func(*node) cib.Score {
	if l.attribute == "" {
		return func(n *node) cib.Score {
			if !n.usable() {
				return -cib.Infinity
			}
			return r.scores.of(n)
		}
	}
	best := map[string]cib.Score{}
	for _, e := range r.scores {
		if n := c.nodes[e.node]; n.usable() {
			if score, seen := best[l.site(n)]; !seen || e.score > score {
				best[l.site(n)] = e.score
			}
		}
	}
	return func(n *node) cib.Score {
		if score, seen := best[l.site(n)]; seen {
			return score
		}
		return -cib.Infinity
	}
}

// borrow copies scores into a table that is reused once it is given back.
func (c *cluster) borrow(s scores) scores {
	var table scores
	if last := len(c.spare) - 1; last >= 0 {
		table, c.spare = c.spare[last], c.spare[:last]
	}
	return append(table[:0], s...)
}

func (c *cluster) giveBack(table scores) { c.spare = append(c.spare, table) }
