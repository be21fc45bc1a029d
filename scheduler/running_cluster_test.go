package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"systole/cib"
	"systole/scheduler"
)

// These tests cover the parts of a status that only a running cluster sets, and no CIB holds.

// planFor returns the starts, stops and fencings of a plan, as in "start web n1".
func planFor(t *testing.T, policy cib.QuorumPolicy, resources, constraints string, status *cib.Status) (actions []string) {
	t.Helper()
	root, err := cib.ParseString(fmt.Sprintf(`<cib><configuration>
		<crm_config><cluster_property_set id="o">
		<nvpair id="q" name="no-quorum-policy" value="%s"/></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"/></nodes>
		<resources><primitive id="power" class="stonith" type="fence_test"/>
		<primitive id="web" class="ocf" provider="test" type="Service"/>%s</resources>
		<constraints>%s</constraints></configuration></cib>`, policy, resources, constraints))
	if err != nil {
		t.Fatal(err)
	}
	config, err := cib.ReadConfig(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range scheduler.Schedule(config, status, time.Unix(1_800_000_000, 0)).Actions {
		if a.Kind == cib.ActionFence {
			actions = append(actions, "fence "+a.Node)
		} else if a.Kind == cib.ActionRun && a.Resource != "power" && a.Task != cib.TaskMonitor {
			actions = append(actions, fmt.Sprint(a.Task, " ", a.Resource, " ", a.Node))
		}
	}
	slices.Sort(actions)
	return actions
}

func onlineController(resources ...cib.History) cib.NodeState {
	return cib.NodeState{
		ID: "1", Name: "n1", InCluster: true, Online: true, Join: cib.JoinMember, Expected: cib.JoinMember, Resources: resources,
	}
}

func TestANodeThatWindsDownStopsWhatItHoldsAndFencesNobody(t *testing.T) {
	agent := cib.Agent{Class: "ocf", Provider: "test", Type: "Service"}
	start := cib.Action{Kind: cib.ActionRun, Task: cib.TaskStart, Resource: "web", Agent: agent}
	result := start.Operation()
	result.Call, result.Digests.All = 1, cib.Digest(nil)
	nodes := []cib.NodeState{onlineController(cib.History{ID: "web"}.Apply(&start, result))}
	for policy, status := range map[cib.QuorumPolicy]*cib.Status{
		cib.QuorumFence:  {WasQuorate: true, WindingDown: true, Nodes: nodes},
		cib.QuorumFreeze: {WindingDown: true, Leaving: true, Nodes: nodes},
	} {
		if got := planFor(t, policy, "", "", status); !slices.Equal(got, []string{"stop web n1"}) {
			t.Errorf("under no-quorum-policy=%s the plan is %q", policy, got)
		}
	}
}

func TestADoubtfulRemoteIsConnectedToAndGetsNoResource(t *testing.T) {
	const remote = `<primitive id="r1" class="ocf" provider="pacemaker" type="remote"/>`
	const preference = `<rsc_location id="l" rsc="web" node="r1" score="100"/>`
	for doubtful, want := range map[bool][]string{false: {"start r1 n1", "start web r1"}, true: {"start r1 n1", "start web n1"}} {
		nodes := []cib.NodeState{onlineController(), {ID: "r1", Name: "r1", Remote: true, Vacant: true, Doubtful: doubtful}}
		got := planFor(t, cib.QuorumStop, remote, preference, &cib.Status{Quorate: true, Nodes: nodes})
		if !slices.Equal(got, want) {
			t.Errorf("with Doubtful %t the plan is %q, not %q", doubtful, got, want)
		}
	}
}
