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

// indirectLimit bounds the colocations that one survey counts beyond the subject's own, so
// that a set of resources that all avoid each other takes time in proportion to its pairs. The
// limit never cuts off a dependent that is tied to the subject by required colocations alone.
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
	// advisory is true if a dependent cannot rule a node out, but only put it
	// last. Such a node is in last, and keeps a score of at most 1.
	advisory bool
	last     state.NodeSet
}

// opinion is the scores of one resource, as they reach the subject of a survey over one colocation.
type opinion struct {
	of     *resource
	via    *score.Colocation
	weight float64
	// tied is true if every colocation on the way is required.
	tied bool
	// leadsOn is true for the first opinion of a resource, from which the survey goes on.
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

// opinions lists the partners in some colocations, reached with a weight, and claims those that are new to the survey.
func (s *survey) opinions(colocations []*score.Colocation, weight float64, counts func(*score.Colocation) bool) []opinion {
	var opinions []opinion
	for _, l := range colocations {
		partner := l.Dependent()
		if s.direction == towardPrimaries {
			partner = l.Primary()
		}
		// A group's members are a chain, which the survey enters at the near end.
		o := opinion{of: s.of(representative(partner, s.direction == towardPrimaries)), via: l, tied: l.Requires()}
		o.weight = weight * float64(l.Score()) / float64(cib.Infinity)
		if o.of.IsGroup() || o.of == s.subject || math.Abs(o.weight) < negligibleWeight || !counts(l) {
			continue
		}
		o.leadsOn, o.of.reachedIn = o.of.reachedIn != s.number, s.number
		opinions = append(opinions, o)
	}
	return opinions
}

// partnersOf lists the opinions that come after r's in the survey's direction. counts can leave colocations out.
func (s *survey) partnersOf(r *resource, weight float64, counts func(*score.Colocation) bool) []opinion {
	if s.direction == towardPrimaries {
		return s.opinions(r.primaries, weight, counts)
	}
	return s.opinions(r.dependents, weight, func(l *score.Colocation) bool { return influences(l, l.Primary()) && counts(l) })
}

func anyColocation(*score.Colocation) bool { return true }

// beyond lists the opinions that one leads on to, as far as indirectLimit allows.
func (s *survey) beyond(o opinion) []opinion {
	tied := o.tied && s.direction == towardDependents
	if !tied && s.indirect >= indirectLimit {
		return nil
	}
	opinions := s.partnersOf(o.of, o.weight, func(l *score.Colocation) bool {
		if tied && l.Requires() {
			return true
		}
		s.indirect++
		return s.indirect <= indirectLimit
	})
	for i := range opinions {
		opinions[i].tied = opinions[i].tied && tied
	}
	return opinions
}

// addToSheet adds the subject's mandatory dependents to its sheet, or its other ones, each as one term.
func (s *survey) addToSheet(sheet *score.Sheet, mandatory bool) {
	counts := func(l *score.Colocation) bool { return l.Mandatory() == mandatory && influences(l, s.subject.Resource) }
	for _, o := range s.opinions(s.subject.dependents, 1, counts) {
		s.draft = append(s.draft[:0], sheet.Table()...)
		s.add(s.draft, o)
		sheet.Replace(s.draft, state.Cause{Kind: state.CauseDependent, Detail: o.via.Dependent().ID()})
	}
}

// addAll adds all of the subject's partners to a table.
func (s *survey) addAll(table score.Table) {
	s.add(table, s.partnersOf(s.subject, 1, anyColocation)...)
}

// add adds opinions to a table, each followed by those that it leads on to.
func (s *survey) add(table score.Table, opinions ...opinion) {
	for _, o := range opinions {
		if s.addUnlessItClosesAll(table, o) && o.leadsOn {
			s.add(table, s.beyond(o)...)
		}
	}
}

// addUnlessItClosesAll adds one opinion to a table, and reports whether it did.
func (s *survey) addUnlessItClosesAll(table score.Table, o opinion) bool {
	s.trial = append(s.trial[:0], table...)
	sites, makesWay := s.bestBySite(o.of.sheet.Table(), o.via), s.makesWayFor(o)
	for i, e := range table {
		n := &s.nodes[e.Node]
		theirs := o.scoreAt(n, sites)
		// A rival's dislike of a node is no reason to go there, and never opens a node that is closed.
		indifferent := o.weight < 0 && (e.Score < 0 || theirs < 0 && !makesWay)
		if !indifferent && !s.last.Has(n.Node) && !ignoresConnection(s.subject, o.of, n, e.Score) {
			s.trial[i].Score = e.Score.Add(weighted(theirs, o.weight))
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

// makesWayFor reports whether the subject goes where a rival cannot: the rival
// has only one node left, and keeping apart outweighs the subject's stickiness.
func (s *survey) makesWayFor(rival opinion) bool {
	apart := -rival.weight * float64(cib.Infinity)
	return rival.weight < 0 && apart > float64(s.subject.Stickiness()) && s.countOpen(rival.of.sheet.Table()) == 1
}

// weighted multiplies a score by a weight. However small the product is, it keeps its sign, so that it still breaks a tie.
func weighted(value cib.Score, weight float64) cib.Score {
	product := weight * float64(value)
	if product == 0 {
		return 0
	}
	return cib.Score(math.Copysign(max(1, math.Round(math.Abs(product))), product))
}

// scoreAt gives the score of an opinion for a node. With a node-attribute, sites has the opinion's best score at each site.
func (o opinion) scoreAt(n *node, sites map[string]cib.Score) cib.Score {
	if o.via.ByNode() && n.usable {
		return o.of.sheet.Of(n.Node)
	}
	if value, found := sites[o.via.Site(n.Node)]; found {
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
