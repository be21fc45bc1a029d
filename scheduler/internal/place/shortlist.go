package place

import (
	"cmp"
	"slices"

	"systole/scheduler/internal/score"
)

// shortlistLength is how many nodes an instance chooses among, besides its own.
const shortlistLength = 32

// shortlist keeps the work for a clone in proportion to its instances, however many nodes there are.
type shortlist struct {
	// ranking has the nodes that may still have room, the best for a new instance first.
	ranking score.Table
	// quota is the number of instances at which a node leaves the ranking.
	quota int
}

// newShortlist ranks the nodes for a clone. It returns nil if there are few enough for each instance to consider them all.
func (d *distribution) newShortlist() *shortlist {
	if d.whole.InstanceTemplate() == nil {
		return nil
	}
	template := d.of(representative(d.whole.InstanceTemplate(), false))
	if len(template.sheet.Table()) <= shortlistLength {
		return nil
	}
	sheet := template.sheet.Copy()
	d.preferPromotableNodes(template, &sheet)
	d.applyColocations(template, &sheet)
	d.applyCapacity(template, &sheet)
	ranking := slices.DeleteFunc(slices.Clone(sheet.Table()), func(e score.Entry) bool { return !d.isOpen(e) })
	newInstance := tie{rules: d.tieRules}
	slices.SortFunc(ranking, func(a, b score.Entry) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), newInstance.compare(&d.nodes[a.Node], &d.nodes[b.Node]))
	})
	evenShare := (d.unplaced + len(ranking) - 1) / max(1, len(ranking))
	return &shortlist{ranking, min(d.perNode, evenShare)}
}

// best returns the best nodes that have room for another instance, sorted by
// index, given the instances on each node. It returns nil only if s is nil.
func (s *shortlist) best(count []int) score.Table {
	if s == nil {
		return nil
	}
	list, scanned := make(score.Table, 0, shortlistLength+1), 0
	for ; scanned < len(s.ranking) && len(list) < shortlistLength; scanned++ {
		if e := s.ranking[scanned]; count[e.Node] < s.quota {
			list = append(list, e)
		}
	}
	// The nodes that are full are never looked at again.
	s.ranking = s.ranking[scanned-len(list):]
	copy(s.ranking, list)
	slices.SortFunc(list, func(a, b score.Entry) int { return cmp.Compare(a.Node, b.Node) })
	return list
}
