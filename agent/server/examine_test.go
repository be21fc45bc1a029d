package server

import (
	"slices"
	"testing"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/testenv"
)

func TestAFenceAgentThatCallsAMissingToolIsNamed(t *testing.T) {
	testenv.NeedProgram(t, "fence_scsi", "fence-agents")
	t.Setenv("PATH", t.TempDir())
	device := func(agent string) *cib.Resource {
		return &cib.Resource{Kind: cib.KindPrimitive, Agent: cib.Agent{Class: agents.ClassFence, Type: agent}}
	}
	named := agentsWithoutTools([]*cib.Resource{device("fence_ipmilan"), device("fence_scsi")})
	if want := []string{"stonith:fence_scsi"}; !slices.Equal(named, want) {
		t.Errorf("got %v, want %v", named, want)
	}
}
