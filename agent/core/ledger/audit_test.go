package ledger

import (
	"fmt"
	"testing"

	"systole/internal/api"
)

func applied(t *testing.T, s *State, c Command) *State {
	t.Helper()
	next, err := s.Apply(s.Index+1, 1, c)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestRoutineActsPushNoAdminsActOut(t *testing.T) {
	first := applied(t, &State{}, Command{Acts: []api.Act{{ID: "first", What: "fence n3"}}})
	s := applied(t, first, Command{Acts: []api.Act{{ID: "first", What: "proposed again"}}})
	for i := range 3 * KeptRoutineActs {
		s = applied(t, s, Command{Acts: []api.Act{{ID: fmt.Sprint(i), Routine: true}}})
	}
	acts := s.Audit.After(0)
	if acts[0].What != "fence n3" || acts[1].What != "" {
		t.Errorf("the trail begins with %v", acts[:2])
	}
	if routine := len(acts) - 1; routine < KeptRoutineActs || routine > KeptRoutineActs+actsPerPage {
		t.Errorf("%d routine acts are kept", routine)
	}
	if newest := s.Audit.After(s.Audit.Count - 1); len(newest) != 1 || newest[0].ID != fmt.Sprint(3*KeptRoutineActs-1) {
		t.Errorf("the newest act is %v", newest)
	}
	if earlier := first.Audit.After(0); len(earlier) != 1 {
		t.Errorf("an earlier state has changed: %v", earlier)
	}
}

func TestARefusedCommandLeavesNoAct(t *testing.T) {
	s, err := (&State{}).Apply(1, 1, Command{Commit: &Commit{Base: 7}, Acts: []api.Act{{ID: "a"}}})
	if api.CodeOf(err) != api.CodeConflict || s.Audit.Count != 0 {
		t.Errorf("the error is %v, and the trail has %d acts", err, s.Audit.Count)
	}
}
