package fence

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"systole/cib"
	"systole/cib/fencing"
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
		device := testenv.FenceDevice("a", spec)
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

// An agent without reboot, such as fence_kdump, is asked for off, and must get the time that is set for that.
func TestTheTimeoutIsThatOfTheActionSent(t *testing.T) {
	topology, _ := rack(t, "plain pcmk_off_timeout=60|pcmk_reboot_timeout=100ms|then=sleep 0.3")
	order := orderOf(topology, "n1", cib.TaskReboot)
	if _, err := quiet().Fence(t.Context(), order, nil); err != nil {
		t.Error(err)
	}
	if budget := fencing.Budget(topology, n2, cib.TaskReboot, time.Second); budget < time.Minute {
		t.Errorf("the budget is only %s", budget)
	}
}

func TestAWayThatIsNotVerifiedGivesWayToTheNext(t *testing.T) {
	topology, _ := rack(t, "power pcmk_host_list=n2", "power pcmk_host_list=n2", "power pcmk_host_list=n2")
	order := orderOf(topology, "n1", cib.TaskOff)
	order.Target.Discredited = []string{"b"}
	verify := func(_ context.Context, report fencing.Report) error {
		if report.Devices[0].ID == "a" {
			return errors.New("it runs on")
		}
		return nil
	}
	if devices, err := quiet().Fence(t.Context(), order, verify); err != nil || !slices.Equal(devices, []string{"c"}) {
		t.Errorf("got %v, %v", devices, err)
	}
}
