package place

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
)

// This file follows "The order in which instances choose their nodes" in docs/scheduler-rules.md.

// situation says how an instance stands on the node where it is active.
type situation uint8

const (
	// An instance that is at home is active on one node, which it may keep.
	healthyAtHome situation = iota
	failedAtHome
	// A duplicated instance is active on several nodes, of which it may keep the first.
	healthyDuplicated
	failedDuplicated
	// An instance that is left alone is not managed, and is on a node that cannot be used.
	leftAlone
	// A displaced instance is on a node that cannot be used, such as one in standby.
	healthyDisplaced
	failedDisplaced
	stopped
	// A banned instance is on a node where its score is negative.
	healthyBanned
	failedBanned
	situations
)

// lastRound is that of the instances which have no node to keep.
const lastRound = 3

// roundOf gives the round in which an instance chooses. Within a round, the order of the situations above counts.
var roundOf = [situations]int{
	healthyAtHome: 1, failedAtHome: 1,
	healthyDuplicated: 2, failedDuplicated: 2,
	leftAlone: lastRound, healthyDisplaced: lastRound, failedDisplaced: lastRound,
	stopped: lastRound, healthyBanned: lastRound, failedBanned: lastRound,
}

// chooser is an instance that waits for its turn.
type chooser struct {
	instance  *resource
	situation situation
	// homeScore is the score of the node that the instance may keep, or 0 if there is none.
	homeScore cib.Score
}

// inOrderOfChoosing lists the instances in the order in which they choose their nodes.
func (d *distribution) inOrderOfChoosing() []*resource {
	var rounds [lastRound + 1][]chooser
	for _, r := range d.whole.Copies() {
		c := d.newChooser(d.of(r))
		rounds[roundOf[c.situation]] = append(rounds[roundOf[c.situation]], c)
	}
	instances := make([]*resource, 0, len(d.whole.Copies()))
	for _, round := range rounds {
		slices.SortStableFunc(round, func(a, b chooser) int {
			return cmp.Or(cmp.Compare(b.instance.bestAgentScore, a.instance.bestAgentScore),
				cmp.Compare(a.situation, b.situation), cmp.Compare(b.homeScore, a.homeScore))
		})
		for _, c := range round {
			instances = append(instances, c.instance)
		}
	}
	return instances
}

func (d *distribution) newChooser(instance *resource) chooser {
	if d.shortlist == nil {
		d.makeSheets(instance, nil)
	} else {
		d.makeSheets(instance, score.Table{}) // Only the nodes where it is active matter yet.
	}
	c := chooser{instance: instance, situation: d.situationOf(instance)}
	if roundOf[c.situation] != lastRound {
		c.homeScore = d.scoreWithPartners(instance, instance.CurrentNode())
	}
	return c
}

func (d *distribution) situationOf(instance *resource) situation {
	byHealth := func(healthy, failed situation) situation {
		if instance.Any((*state.Resource).Failed) {
			return failed
		}
		return healthy
	}
	switch n := instance.CurrentNode(); {
	case n == nil:
		return stopped
	case instance.sheet.Of(n) < 0:
		return byHealth(healthyBanned, failedBanned)
	case !d.Usable(n) && !instance.Managed():
		return leftAlone
	case !d.Usable(n):
		return byHealth(healthyDisplaced, failedDisplaced)
	case len(instance.ActiveNodes()) > 1:
		return byHealth(healthyDuplicated, failedDuplicated)
	}
	return byHealth(healthyAtHome, failedAtHome)
}

// scoreWithPartners returns an instance's score on a node, plus a share
// of the scores that the clone's primaries and dependents have there.
func (d *distribution) scoreWithPartners(instance *resource, n *state.Node) cib.Score {
	if len(d.whole.primaries)+len(d.whole.dependents) == 0 {
		return instance.sheet.Of(n)
	}
	table := score.Table{}.With(n, instance.sheet.Of(n))
	primaries := d.newSurvey(instance, towardPrimaries)
	primaries.add(table, primaries.partnersOf(d.whole, 1, anyColocation)...)
	dependents := d.newAdvisorySurvey(instance)
	counts := func(l *score.Colocation) bool { return influences(l, instance.Resource) }
	dependents.add(table, dependents.contributions(d.whole.dependents, 1, counts)...)
	return table[0].Score
}
