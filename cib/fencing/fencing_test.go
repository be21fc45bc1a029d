package fencing

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/testenv"
)

var n2 = Target{Name: "n2", Attributes: cib.Pairs{{Name: "rack", Value: "7"}}}

func TestCandidates(t *testing.T) {
	devices := []cib.FenceDevice{
		testenv.FenceDevice("a", "power"), testenv.FenceDevice("b", "power priority=1"),
		testenv.FenceDevice("c", "power pcmk_host_list=n9"), testenv.FenceDevice("d", "power"),
	}
	devices[3].Banned = []string{"n1"}
	byName := cib.FenceLevel{Index: 2, Target: "n2", Devices: []string{"a", "b"}}
	byPattern := cib.FenceLevel{Index: 1, Pattern: "^n[[:digit:]]$", Devices: []string{"a"}}
	byAttribute := cib.FenceLevel{Index: 1, Attribute: "rack", Value: "7", Devices: []string{"b"}}
	for want, levels := range map[string][]cib.FenceLevel{
		"[[b] [a]]":   {{Index: 1, Target: "n3", Devices: []string{"a"}}, {Index: 1, Pattern: "(", Devices: []string{"a"}}},
		"[[b] [a b]]": {byName, byPattern, byAttribute, {Index: 1, Target: "n2", Devices: []string{"b"}}},
		"[[a]]":       {byAttribute, byPattern},
		"[[b]]":       {byAttribute},
		"[]": {
			{Index: 1, Target: "n2", Devices: []string{"a", "c"}}, {Index: 2, Target: "n2", Devices: []string{"d"}},
			{Index: 3, Target: "n2", Devices: []string{"a", "gone"}}, {Index: 4, Target: "n2"},
		},
	} {
		var got [][]string
		for _, way := range Candidates(Topology{devices, levels}, n2, "n1") {
			got = append(got, IDs(way))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%+v gives %v, not %s", levels, got, want)
		}
	}
}

func TestDelaysAndBudget(t *testing.T) {
	for params, want := range map[string][2]float64{
		"pcmk_delay_base=2s": {2, 2}, "pcmk_delay_max=5": {0, 5}, "pcmk_delay_base=2|pcmk_delay_max=5s": {2, 5},
		"pcmk_delay_base=9|pcmk_delay_max=5": {5, 5}, "pcmk_delay_base=n1:1s;n2:3s": {3, 3}, "pcmk_delay_base=n1:1s": {0, 0},
	} {
		o := Options(testenv.FenceDevice("a", "power "+params).Params)
		if shortest, longest := o.Delay(cib.TaskOff, "n2"); shortest.Seconds() != want[0] || longest.Seconds() != want[1] {
			t.Errorf("%s gives %s to %s", params, shortest, longest)
		}
		if _, longest := o.Delay(cib.TaskOn, "n2"); longest != 0 {
			t.Errorf("%s delays unfencing", params)
		}
	}
	topology := Topology{
		[]cib.FenceDevice{
			testenv.FenceDevice("a", "power pcmk_host_list=n2|pcmk_delay_max=5|pcmk_off_timeout=30"), testenv.FenceDevice("b", "lister"),
		},
		[]cib.FenceLevel{{Index: 1, Target: "n2", Devices: []string{"a"}}, {Index: 2, Target: "n2", Devices: []string{"a", "b"}}},
	}
	if got, want := Budget(topology, n2, cib.TaskReboot, 10*time.Second), ((5+30)+(5+30+10)+(10+10+10))*time.Second; got != want {
		t.Errorf("the budget is %s, not %s", got, want)
	}
}

func TestAnAgentsOwnDelayCounts(t *testing.T) {
	topology := Topology{Devices: []cib.FenceDevice{testenv.FenceDevice("a", "power pcmk_host_list=n2|delay=5|pcmk_delay_max=2")}}
	if got := LongestDelay(topology, n2, "n1", cib.TaskReboot); got != 7*time.Second {
		t.Errorf("got %s", got)
	}
}

func TestOnlySomeAgentsAreBelievedUnlessTheAdminSaysOtherwise(t *testing.T) {
	for _, c := range []struct {
		device, meta string
		want         bool
	}{
		{"ipmilan", "", true}, {"ipmilan", "false", false}, {"ipmilan pcmk_status_action=monitor", "", false},
		{"virsh", "", false}, {"lpar", "", false}, {"rhevm", "", false}, {"scsi", "", false}, {"virsh", "Yes", true},
	} {
		device := testenv.FenceDevice("a", c.device)
		device.Meta = cib.Pairs{{Name: "trust-status", Value: c.meta}}
		if TrustsStatus(device) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestTheManualListsTheAgentsThatAreBelieved(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "fencing.md"))
	testenv.Must(t, err)
	for _, agent := range truthfulAgents {
		if !bytes.Contains(page, []byte("`"+agent+"`")) {
			t.Errorf("docs/fencing.md does not name %s", agent)
		}
	}
}

func FuzzOptions(f *testing.F) {
	f.Add(`n1:1;n2=2,3 n3:a\ b\`, "n2")
	f.Fuzz(func(t *testing.T, text, node string) {
		o := Options{{Name: "pcmk_host_map", Value: text}, {Name: "pcmk_delay_base", Value: text},
			{Name: "pcmk_delay_max", Value: node}}
		if shortest, longest := o.Delay(cib.TaskOff, node); shortest < 0 || shortest > longest {
			t.Errorf("a delay of %s to %s", shortest, longest)
		}
		if !o.MayFence(node) && o.Plug(node) != node {
			t.Error("a mapped node cannot be fenced")
		}
	})
}
