package ledger

import (
	"cmp"
	"slices"

	"systole/internal/api"
)

// The audit trail keeps at least this many entries of each kind.
const (
	KeptActs        = 10000
	KeptRoutineActs = 1000
)

// actsPerPage is the size of a page. Adding an entry copies one page, and not the whole trail.
const actsPerPage = 100

// Trail is the audit trail.
type Trail struct {
	// Count is the Sequence of the newest act.
	Count uint64
	// Admin and Routine are pages of acts, oldest first. Only the last page of each is not full.
	Admin, Routine [][]api.Act
}

// After returns the acts whose Sequence is above a number, oldest first.
func (t Trail) After(sequence uint64) (acts []api.Act) {
	if sequence >= t.Count {
		return nil
	}
	for _, page := range slices.Concat(t.Admin, t.Routine) {
		if first := slices.IndexFunc(page, func(a api.Act) bool { return a.Sequence > sequence }); first >= 0 {
			acts = append(acts, page[first:]...)
		}
	}
	slices.SortFunc(acts, func(a, b api.Act) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return acts
}

// add keeps an act, unless it repeats one of the latest.
func (t *Trail) add(act api.Act) {
	pages, kept := &t.Admin, KeptActs
	if act.Routine {
		pages, kept = &t.Routine, KeptRoutineActs
	}
	for _, page := range (*pages)[max(0, len(*pages)-3):] {
		if slices.ContainsFunc(page, func(a api.Act) bool { return a.ID == act.ID }) {
			return
		}
	}
	t.Count++
	act.Sequence = t.Count
	full, open := *pages, []api.Act(nil)
	if last := len(full) - 1; last >= 0 && len(full[last]) < actsPerPage {
		full, open = full[:last], full[last]
	}
	full = full[max(0, len(full)-kept/actsPerPage):]
	*pages = slices.Concat(full, [][]api.Act{slices.Concat(open, []api.Act{act})})
}
