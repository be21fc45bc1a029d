package fence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/internal/testenv"
)

// recorder is an agent that logs its input, one call a line, and then runs its
// parameter "then".
const recorder = `#!/bin/sh
input=$(cat)
value() { echo "$input" | sed -n "s/^$1=//p"; }
action=$(value action)
if [ "$action" = metadata ]; then echo '<resource-agent name="x">%s</resource-agent>'; exit; fi
echo $(echo "$input" | grep -v -e ^log= -e ^then=) >>"$(value log)"
eval "$(value then)"
`

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "fence")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	const plug = `<parameters><parameter name="plug" obsoletes="port"/></parameters>`
	for name, metadata := range map[string]string{
		"power":  plug + `<actions><action name="reboot"/><action name="status"/></actions>`,
		"lister": plug + `<actions><action name="reboot"/><action name="status"/><action name="list"/></actions>`,
		"plain":  `<parameters><parameter name="nodeid"/></parameters>`,
		"board": `<parameters><parameter name="plug" obsoletes="port"><getopt mixed="-n, --plug=[ip]"/></parameter></parameters>` +
			`<actions><action name="reboot"/><action name="status"/></actions>`,
		"own":  `<actions><action name="reboot"/><action name="status"/><action name="list"/></actions>`,
		"disk": plug + `<actions><action name="on" automatic="1" on_target="1"/></actions>`,
	} {
		if err := os.WriteFile(folder+"/fence_"+name, fmt.Appendf(nil, recorder, metadata), 0o755); err != nil {
			panic(err)
		}
	}
	os.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	m.Run()
}

var n2 = fencing.Target{Name: "n2", ID: "2", Attributes: cib.Pairs{{Name: "rack", Value: "7"}}}

// rack returns devices named a, b and so on, and a function that reads their log.
func rack(t *testing.T, specs ...string) (fencing.Topology, func() string) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "log")
	var topology fencing.Topology
	for i, spec := range specs {
		topology.Devices = append(topology.Devices, testenv.FenceDevice(string(rune('a'+i)), spec+"|log="+log))
	}
	return topology, func() string {
		content, _ := os.ReadFile(log)
		return strings.ReplaceAll(strings.TrimSpace(string(content)), "\n", "; ")
	}
}

func orderOf(topology fencing.Topology, runner string, action cib.Task) fencing.Order {
	return fencing.Order{Topology: topology, Target: n2, Runner: runner, Action: action, Timeout: testenv.Patience}
}

func quiet() *Runner { return NewRunner(slog.New(slog.DiscardHandler)) }

func TestWhatTheAgentIsTold(t *testing.T) {
	const told = "action=reboot nodename=n2 "
	for _, c := range []struct {
		device, calls string
		fails         bool
	}{
		{"power pcmk_host_list=n1,N2|ip=x|CRM_meta_y=1|provides=", told + "plug=n2 ip=x", false},
		{"power pcmk_host_map=n1:1;n2:2,3", told + "plug=2,3", false},
		{`power pcmk_host_map=n1=1 n2=my\ vm`, told + "plug=my vm", false},
		{"power pcmk_host_list=n2|pcmk_host_argument=none", "action=reboot nodename=n2", false},
		{"power pcmk_host_list=n2|pcmk_host_argument=vm", told + "vm=n2", false},
		{"power pcmk_host_list=n2|port=5", told + "port=5", false},
		{"power pcmk_host_list=n2|plug=dynamic", told + "plug=n2", false},
		{"power pcmk_host_list=n2|pcmk_reboot_action=diag", "action=diag nodename=n2 plug=n2", false},
		{"power pcmk_host_list=n2|action=off", "action=off nodename=n2 plug=n2", false},
		{"plain x=1", "action=off nodename=n2 nodeid=2 port=n2 x=1", false},
		{"power then=[ $action != status ] && exit; exit 2", "action=status nodename=n2 plug=n2; " + told + "plug=n2", false},
		{"lister then=echo n1,; echo 7,n2", "action=list; " + told + "plug=n2", false},
		{"lister pcmk_host_check=dynamic-list|pcmk_host_map=n2:7|then=echo 7,", "action=list; " + told + "plug=7", false},
		{"lister then=echo n22,", "action=list", true},
		{"power pcmk_host_list=n1 n22", "", true},
		{"power pcmk_host_check=static-list", "", true},
		{"power pcmk_host_check=statik", "", true},
		{"power pcmk_host_list=n2|ip=x\naction=on", "", true},
		{"power pcmk_host_list=n2|then=exit 1", told + "plug=n2; " + told + "plug=n2", true},
		{"power pcmk_host_list=n2|pcmk_reboot_retries=1|then=exit 2", told + "plug=n2", true},
		{"board pcmk_host_list=n2", told + "plug=n2", false},
		{"board", "", true},
		{"board pcmk_host_list=n2|pcmk_host_check=none", "", true},
		{"lister plug=n1|then=echo n1,n2", "", true},
		{"power pcmk_host_argument=none", "", true},
		{"own then=echo n2", "action=list; " + told + "port=n2", false},
		{"own pcmk_list_retries=1|then=[ $action != list ]", "action=list", true},
		{"disk pcmk_host_list=n2", "", true},
		{"absent pcmk_host_list=n2", "", true},
	} {
		t.Run(c.device, func(t *testing.T) {
			topology, calls := rack(t, c.device)
			_, err := quiet().Fence(t.Context(), orderOf(topology, "n1", cib.TaskReboot), nil)
			if calls() != c.calls || (err != nil) != c.fails {
				t.Errorf("got %q, %v\nwant %q", calls(), err, c.calls)
			}
		})
	}
}

func TestALevelNeedsEveryDeviceAndRebootsThemAllOffThenAllOn(t *testing.T) {
	const common = "power pcmk_host_list=n2|pcmk_host_argument=none|nodename=-|pcmk_off_retries=1|pcmk_on_retries=1|"
	topology, calls := rack(t, common+"d=a", common+"d=b|then=exit 1", common+"d=c|then=[ $action = off ]")
	topology.Levels = []cib.FenceLevel{{Index: 1, Target: "n2", Devices: []string{"a", "b"}},
		{Index: 2, Target: "n2", Devices: []string{"c", "a"}}}
	devices, err := quiet().Fence(t.Context(), orderOf(topology, "n1", cib.TaskReboot), nil)
	got := strings.NewReplacer("action=", "", " nodename=- d=", " ").Replace(calls())
	if err != nil || !slices.Equal(devices, []string{"c", "a"}) || got != "off a; off b; off c; off a; on c; on a" {
		t.Errorf("got %v, %v after %s", devices, err, got)
	}
}

func TestUnfencingRunsOnTheTarget(t *testing.T) {
	topology, calls := rack(t, "power pcmk_host_list=n2", "disk pcmk_host_list=n2", "power pcmk_host_list=n2|provides=unfencing")
	topology.Devices[1].Unfences = true
	r := quiet()
	if _, err := r.Fence(t.Context(), orderOf(topology, "n1", cib.TaskOn), nil); err == nil || calls() != "" {
		t.Errorf("from another node: %v after %q", err, calls())
	}
	devices, err := r.Fence(t.Context(), orderOf(topology, "n2", cib.TaskOn), nil)
	if err != nil || !slices.Equal(devices, []string{"b", "c"}) {
		t.Errorf("got %v, %v", devices, err)
	}
}

func TestTheDeadlineKillsTheAgentAndStartsNoOther(t *testing.T) {
	topology, calls := rack(t, "power pcmk_host_list=n2|then=sleep 600", "power pcmk_host_list=n2|d=b")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { _, err := quiet().Fence(ctx, orderOf(topology, "n1", cib.TaskOff), nil); done <- err }()
	testenv.Eventually(t, "the agent runs", func() bool { return calls() != "" })
	cancel()
	if err := <-done; err == nil || strings.Contains(calls(), ";") {
		t.Errorf("got %v after %q", err, calls())
	}
}

func TestFencingDisplacesAQuestionThatHoldsTheDevice(t *testing.T) {
	topology, calls := rack(t, `power pcmk_host_list=n2|then=grep -q off "$(value log)" && exit; sleep 600`)
	r := quiet()
	done := make(chan error)
	go func() { done <- r.Monitor(t.Context(), topology.Devices[0], time.Hour) }()
	testenv.Eventually(t, "the monitor runs", func() bool { return calls() != "" })
	if _, err := r.Fence(t.Context(), orderOf(topology, "n1", cib.TaskOff), nil); err != nil {
		t.Fatal(err)
	}
	if err := <-done; err != nil || calls() != "action=monitor; action=off nodename=n2 plug=n2; action=monitor" {
		t.Errorf("got %v after %q", err, calls())
	}
}

func TestSecretsStayOutOfErrorsAndLogs(t *testing.T) {
	topology, _ := rack(t, `power pcmk_host_list=n2|pcmk_off_retries=1|passwd=hunter2|`+
		`then=echo "ERROR: bad login $(value passwd)" >&2; echo usage >&2; exit 1`)
	var log bytes.Buffer
	_, err := NewRunner(slog.New(slog.NewTextHandler(&log, nil))).Fence(t.Context(), orderOf(topology, "n1", cib.TaskOff), nil)
	if err == nil || err.Error() != "a: fence_power exited with 1: bad login ******" ||
		strings.Contains(log.String(), "hunter2") {
		t.Errorf("got %v, and logged %s", err, &log)
	}
}

// Debian's fence_dummy is a stock agent whose power switch is a file.
func TestAStockAgent(t *testing.T) {
	t.Parallel()
	testenv.NeedFile(t, "/usr/sbin/fence_dummy", "fence-agents")
	switchFile := filepath.Join(t.TempDir(), "switch")
	device := testenv.FenceDevice("a", "dummy pcmk_host_list=n2|status_file="+switchFile)
	topology := fencing.Topology{Devices: []cib.FenceDevice{device}}
	r := quiet()
	for _, action := range []cib.Task{cib.TaskOn, cib.TaskOff} {
		if _, err := r.Fence(t.Context(), orderOf(topology, "n1", action), nil); err != nil {
			t.Fatal(err)
		}
		if found := r.Check(t.Context(), orderOf(topology, "n1", action)); found[0].Err != nil ||
			found[0].Power != string(action) {
			t.Errorf("after %s: %+v", action, found)
		}
	}
	if _, err := r.Power(t.Context(), topology.Devices[0], fencing.Target{Name: "n3"}); !errors.Is(err, errUnknownTarget) {
		t.Errorf("a device that is not n3's says %v of it", err)
	}
}
