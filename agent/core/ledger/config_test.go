package ledger

import (
	"bytes"
	"testing"

	"systole/cib"
	"systole/internal/api"
)

func committed(t *testing.T, s *State, c Commit) *State {
	t.Helper()
	c.Base = s.Config().Number
	next, err := s.Apply(s.Index+1, 1, Command{Commit: &c})
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestAgentsPushNoAdminsRevisionOut(t *testing.T) {
	s, config := &State{}, make([]byte, MaxRevisionBytes/MaxRevisions)
	written := []cib.AttributeKey{{Node: "n1", Kind: cib.InstanceAttributes, Name: "position"}}
	for range MaxRevisions {
		s = committed(t, s, Commit{Revision: api.Revision{Config: config}})
		for range 3 {
			s = committed(t, s, Commit{Revision: api.Revision{Config: config, Routine: true}, AgentWrites: written})
		}
	}
	if first := s.Revisions[0].Number; first != 1 || len(s.Revisions) != MaxRevisions+MaxAgentRevisions || len(s.AgentState) != 1 {
		t.Errorf("%d revisions from %d are kept, and agents wrote %v", len(s.Revisions), first, s.AgentState)
	}
}

func TestAStashedValueLeavesEveryRevision(t *testing.T) {
	with := func(value string) api.Revision {
		return api.Revision{Config: []byte(`<cib><primitive id="db"><instance_attributes><nvpair name="word" value="` + value +
			`"/></instance_attributes></primitive></cib>`)}
	}
	before := committed(t, committed(t, &State{}, Commit{Revision: with("sesame 1")}), Commit{Revision: with("sesame 2")})
	after := committed(t, before, Commit{
		Revision: with(cib.KeptOnNode), Stashed: []cib.ParameterKey{{Resource: "db", Name: "word"}},
	})
	for _, revision := range after.Revisions {
		if bytes.Contains(revision.Config, []byte("sesame")) {
			t.Errorf("revision %d is %s", revision.Number, revision.Config)
		}
	}
	if !bytes.Contains(before.Config().Config, []byte("sesame")) {
		t.Error("the earlier state was changed in place")
	}
}
