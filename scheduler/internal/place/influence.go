package place

import (
	"math"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// A resource is placed where its dependents can follow it. Before it is placed, a
// survey goes along the colocations from it to its dependents, their dependents
// and so on. Each colocation on the way adds its dependent's scores to the
// resource's, times a weight: the product of the colocations' scores on the way
// there, each as a fraction of INFINITY. A dependent whose scores would leave the
// resource no node is passed over, and so is all that depends on it. The survey
// goes on from each resource only once, so it counts each colocation at most once.

// negligibleWeight ends a survey along a chain of preferences, after three or four of ordinary scores.
const negligibleWeight = 1e-15

// indirectLimit bounds the colocations that one survey counts beyond the subject's own.
// Without it, a set of resources that all avoid each other would take cubic time. The limit
// does not apply to a dependent that is tied to the subject by required colocations alone.
const indirectLimit = 500

// direction says which way a survey goes along colocations.
type direction bool

const (
	towardDependents direction = false
	// towardPrimaries is for ranking resources by what their primaries prefer. It decides no node.
	towardPrimaries direction = true
)

// survey gathers the preferences that bear on one resource.
type survey struct {
	*Placement
	subject   *resource
	direction direction
	// number marks the resources that the survey has reached.
	number int
	// indirect counts towards indirectLimit.
	indirect int
	// advisory is true if a dependent cannot rule a node out, but only rank
	// it last. Such a node is added to last, and its score is capped at 1.
	advisory bool
	last     state.NodeSet
}

// contribution is one resource's scores, as they count for the subject of a survey by way of one colocation.
type contribution struct {
	from   *resource
	via    *score.Colocation
	weight float64
	// tied is true if every colocation on the way is required.
	tied bool
	// leadsOn is true if the survey reaches the resource for the first time, and so continues with its colocations.
	leadsOn bool
}

func (p *Placement) newSurvey(subject *resource, d direction) *survey {
	p.walks++
	subject.reachedIn = p.walks
	return &survey{Placement: p, subject: subject, direction: d, number: p.walks}
}

// newAdvisorySurvey is for a clone, which goes on running on the nodes where its dependents cannot.
func (p *Placement) newAdvisorySurvey(subject *resource) *survey {
	s := p.newSurvey(subject, towardDependents)
	s.advisory = true
	return s
}

// influences reports whether the preferences of a colocation's dependent bear on
// where r goes, which is the primary or a part of it.
func influences(l *score.Colocation, r *state.Resource) bool {
	return !r.Active() || l.Influence() && !wouldDropConnection(l.Dependent(), r)
}

// contributions lists the partners in those colocations for which counts is
// true, and marks each partner as reached. weight is that of the path so far.
func (s *survey) contributions(
	colocations []*score.Colocation, weight float64, counts func(*score.Colocation) bool,
) []contribution {
	var contributions []contribution
	for _, l := range colocations {
		partner := l.Dependent()
		if s.direction == towardPrimaries {
			partner = l.Primary()
		}
		// A group's members are a chain, which the survey enters at the near end.
		c := contribution{from: s.of(representative(partner, s.direction == towardPrimaries)), via: l, tied: l.Requires()}
		c.weight = weight * float64(l.Score()) / float64(cib.Infinity)
		if c.from.IsGroup() || c.from == s.subject || math.Abs(c.weight) < negligibleWeight || !counts(l) {
			continue
		}
		c.leadsOn, c.from.reachedIn = c.from.reachedIn != s.number, s.number
		contributions = append(contributions, c)
	}
	return contributions
}

// partnersOf lists the contributions of r's dependents, or of its primaries if
// the survey goes that way. Colocations for which counts is false are left out.
func (s *survey) partnersOf(r *resource, weight float64, counts func(*score.Colocation) bool) []contribution {
	if s.direction == towardPrimaries {
		return s.contributions(r.primaries, weight, counts)
	}
	return s.contributions(r.dependents, weight, func(l *score.Colocation) bool { return influences(l, l.Primary()) && counts(l) })
}

func anyColocation(*score.Colocation) bool { return true }

// beyond lists the contributions of the next partners along the path, as far as indirectLimit allows.
func (s *survey) beyond(c contribution) []contribution {
	tied := c.tied && s.direction == towardDependents
	if !tied && s.indirect >= indirectLimit {
		return nil
	}
	contributions := s.partnersOf(c.from, c.weight, func(l *score.Colocation) bool {
		if tied && l.Requires() {
			return true
		}
		s.indirect++
		return s.indirect <= indirectLimit
	})
	for i := range contributions {
		contributions[i].tied = contributions[i].tied && tied
	}
	return contributions
}

// addToSheet adds the contributions of the subject's mandatory dependents to its
// sheet, or else those of its optional ones. Each direct dependent becomes one term.
func (s *survey) addToSheet(sheet *score.Sheet, mandatory bool) {
	counts := func(l *score.Colocation) bool { return l.Mandatory() == mandatory && influences(l, s.subject.Resource) }
	for _, c := range s.contributions(s.subject.dependents, 1, counts) {
		s.draft = append(s.draft[:0], sheet.Table()...)
		s.add(s.draft, c)
		sheet.Replace(s.draft, state.Cause{Kind: state.CauseDependent, Detail: c.via.Dependent().ID()})
	}
}

// addAll adds all of the subject's partners to a table.
func (s *survey) addAll(table score.Table) {
	s.add(table, s.partnersOf(s.subject, 1, anyColocation)...)
}

// add adds contributions to a table, each followed by those of the partners behind it.
func (s *survey) add(table score.Table, contributions ...contribution) {
	for _, c := range contributions {
		if s.addUnlessItClosesAll(table, c) && c.leadsOn {
			s.add(table, s.beyond(c)...)
		}
	}
}

// addUnlessItClosesAll adds one contribution to a table, unless that would leave no open node. It reports whether it did.
func (s *survey) addUnlessItClosesAll(table score.Table, c contribution) bool {
	s.trial = append(s.trial[:0], table...)
	sites, makesWay := s.bestBySite(c.from.sheet.Table(), c.via), s.makesWayFor(c)
	for i, e := range table {
		n := &s.nodes[e.Node]
		theirs := c.scoreAt(n, sites)
		// In an anti-colocation, a negative score of the partner would turn into a positive
		// one. That is no reason to go to the node, and must not open a node that is closed.
		indifferent := c.weight < 0 && (e.Score < 0 || theirs < 0 && !makesWay)
		if !indifferent && !s.last.Has(n.Node) && !ignoresConnection(s.subject, c.from, n, e.Score) {
			s.trial[i].Score = e.Score.Add(weighted(theirs, c.weight))
		}
	}
	if !s.anyOpen(s.trial) {
		return false
	}
	for i, e := range s.trial {
		if s.advisory && e.Score < 0 && table[i].Score >= 0 {
			e.Score = min(table[i].Score, 1)
			s.last.Add(s.nodes[e.Node].Node)
		}
		table[i] = e
	}
	return true
}

// makesWayFor reports whether the subject is drawn to the nodes where an anti-colocated partner cannot run.
// It is if the partner has only one node left, and the colocation outweighs the subject's stickiness.
func (s *survey) makesWayFor(rival contribution) bool {
	apart := -rival.weight * float64(cib.Infinity)
	return rival.weight < 0 && apart > float64(s.subject.Stickiness()) && s.countOpen(rival.from.sheet.Table()) == 1
}

// weighted multiplies a score by a weight. However small the product is, it keeps its sign, so that it still breaks a tie.
func weighted(value cib.Score, weight float64) cib.Score {
	product := weight * float64(value)
	if product == 0 {
		return 0
	}
	return cib.Score(math.Copysign(max(1, math.Round(math.Abs(product))), product))
}

// scoreAt gives the contributing resource's score on a node. If the colocation
// has a node-attribute, sites holds that resource's best score at each site.
func (c contribution) scoreAt(n *node, sites map[string]cib.Score) cib.Score {
	if c.via.ByNode() && n.usable {
		return c.from.sheet.Of(n.Node)
	}
	if value, found := sites[c.via.Site(n.Node)]; found {
		return value
	}
	return -cib.Infinity
}

// bestBySite gives the best score in a table for a usable node at each site. It is nil for a colocation without a node-attribute.
func (p *Placement) bestBySite(table score.Table, l *score.Colocation) map[string]cib.Score {
	if l.ByNode() {
		return nil
	}
	best := map[string]cib.Score{}
	for _, e := range table {
		if n := &p.nodes[e.Node]; n.usable {
			if known, seen := best[l.Site(n.Node)]; !seen || e.Score > known {
				best[l.Site(n.Node)] = e.Score
			}
		}
	}
	return best
}
