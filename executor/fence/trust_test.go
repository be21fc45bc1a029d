package fence

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/testenv"
)

func TestWhichStockAgentsNeedAHostList(t *testing.T) {
	t.Parallel()
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	for spec, needs := range map[string]bool{
		"ipmilan ip=x": true, "ipmilan ip=x|pcmk_host_argument=port": true, "ipmilan pcmk_host_map=n1:x": false,
		"ipmilan pcmk_host_argument=ip": false, "dummy": true, "kdump": false, "scsi": false, "apc_snmp": false,
		"apc_snmp port=3": true,
	} {
		device := deviceOf("a", spec)
		metadata, err := agents.Describe(t.Context(), device.Agent)
		testenv.Must(t, err)
		if got := CheckTargets(device.Params, metadata); (got != nil) != needs {
			t.Errorf("%s: %v", spec, got)
		}
		if NeedsUnfencing(metadata) != (spec == "scsi") {
			t.Errorf("%s: unfencing is %t", spec, NeedsUnfencing(metadata))
		}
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
		device := deviceOf("a", c.device)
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

// An agent without reboot, such as fence_kdump, is asked for off, and must get the time that is set for that.
func TestTheTimeoutIsThatOfTheActionSent(t *testing.T) {
	topology, _ := rack(t, "plain pcmk_off_timeout=60|pcmk_reboot_timeout=100ms|then=sleep 0.3")
	order := orderOf(topology, "n1", cib.TaskReboot)
	if _, err := quiet().Fence(t.Context(), order); err != nil {
		t.Error(err)
	}
	if budget := Budget(topology, n2, cib.TaskReboot, time.Second); budget < time.Minute {
		t.Errorf("the budget is only %s", budget)
	}
}

func TestAWayThatIsNotVerifiedGivesWayToTheNext(t *testing.T) {
	topology, _ := rack(t, "power pcmk_host_list=n2", "power pcmk_host_list=n2", "power pcmk_host_list=n2")
	order := orderOf(topology, "n1", cib.TaskOff)
	order.Target.Discredited = []string{"b"}
	order.Verify = func(_ context.Context, report Report) error {
		if report.Devices[0].ID == "a" {
			return errors.New("it runs on")
		}
		return nil
	}
	if devices, err := quiet().Fence(t.Context(), order); err != nil || !slices.Equal(devices, []string{"c"}) {
		t.Errorf("got %v, %v", devices, err)
	}
}

func TestAnAgentsOwnDelayCounts(t *testing.T) {
	topology := Topology{Devices: []cib.FenceDevice{deviceOf("a", "power pcmk_host_list=n2|delay=5|pcmk_delay_max=2")}}
	if got := LongestDelay(topology, n2, "n1", cib.TaskReboot); got != 7*time.Second {
		t.Errorf("got %s", got)
	}
}
