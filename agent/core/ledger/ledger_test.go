package ledger

import (
	"bytes"
	"strconv"
	"testing"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/codec"
)

// must applies a command, and checks that the state before it is left as it was.
func must(t *testing.T, s *State, c Command) *State {
	t.Helper()
	before, _ := codec.Marshal(s.Attempts)
	members := len(s.Members)
	next, err := s.Apply(s.Index+1, 1, c)
	if after, _ := codec.Marshal(s.Attempts); err != nil || !bytes.Equal(before, after) || len(s.Members) != members {
		t.Fatalf("%+v: the old state changed, or: %v", c, err)
	}
	return next
}

func admit(boot uint64) Command {
	return Command{Admit: &Admit{Arrivals: []Arrival{{Node: "n", Boot: boot}}}}
}

func intend(boot uint64) Command {
	return Command{Intend: &Attempt{Fence: api.Fence{Target: "n", Boot: boot, Action: cib.TaskReboot, State: api.FencePending}}}
}

func expect(t *testing.T, s *State, standing Standing, boot uint64) {
	t.Helper()
	if m := s.Members["n"]; m.Standing != standing || m.Boot != boot {
		t.Fatalf("got boot %d %s, want boot %d %s", m.Boot, m.Standing, boot, standing)
	}
}

func TestALaterBootWaitsUntilEveryAttemptHasEnded(t *testing.T) {
	s := must(t, must(t, must(t, &State{}, admit(1)), intend(1)), intend(1))
	first, second := s.Attempts[0].ID, s.Attempts[1].ID
	expect(t, must(t, s, admit(1)), Condemned, 1)

	s = must(t, must(t, s, Command{Conclude: &Conclude{ID: second}}), admit(2))
	expect(t, s, Fenced, 1)

	s = must(t, s, Command{Conclude: &Conclude{ID: first, Error: "expired"}})
	expect(t, must(t, s, admit(1)), Fenced, 1)
	s = must(t, s, admit(2))
	expect(t, must(t, s, Command{Conclude: &Conclude{ID: first}}), Admitted, 2)
	if _, err := s.Apply(s.Index+1, 1, intend(1)); api.CodeOf(err) != api.CodeConflict {
		t.Errorf("an intent against an old boot gave %v", err)
	}
}

func TestANodeThatSurvivesAFailedAttemptIsAdmittedAgain(t *testing.T) {
	s := must(t, must(t, &State{}, admit(1)), intend(1))
	s = must(t, s, Command{Conclude: &Conclude{ID: s.Index, Error: "no route"}})
	expect(t, s, Condemned, 1)
	expect(t, must(t, s, admit(1)), Admitted, 1)
}

func TestADecisionDiesWithItsTerm(t *testing.T) {
	c := admit(1)
	c.Term = 1
	if s, err := new(State).Apply(1, 2, c); err == nil || len(s.Members) != 0 || s.Index != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestCommitsAreComparedAndSwappedOnce(t *testing.T) {
	commit := func(base uint64, token string) Command {
		return Command{Commit: &Commit{Base: base, Revision: api.Revision{Token: token, Config: make([]byte, MaxRevisionBytes/10)}}}
	}
	s := must(t, must(t, &State{}, commit(0, "a")), commit(0, "a"))
	if _, err := s.Apply(9, 1, commit(0, "b")); s.Config().Number != 1 || api.CodeOf(err) != api.CodeConflict {
		t.Fatalf("revision %d, %v", s.Config().Number, err)
	}
	for i := range uint64(30) {
		s = must(t, s, commit(i+1, strconv.FormatUint(i, 10)))
	}
	if len(s.Revisions) != 10 || s.Config().Number != 31 {
		t.Errorf("%d revisions up to %d", len(s.Revisions), s.Config().Number)
	}
}
