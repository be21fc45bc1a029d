package services

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/ops/view"
)

// hoarder acts for a service with nothing in its environment to say whose it is. Its
// daemon holds 20 MB, and has one child. The script needs $action and $resource.
const hoarder = `pid=/run/$resource.daemon
runs() { grep -qs '^State:.[RSD]' "/proc/$(cat "$pid")/status"; }
case $action in
start) env -i setsid bash -c 'echo $$ >"$0"; printf -v hoard %20000000s; sleep 9999; exit' "$pid" >/dev/null 2>&1 &
	until runs; do sleep 0.05; done ;;
stop) if [ -e "$pid" ]; then pkill -KILL -s "$(cat "$pid")"; while pgrep -s "$(cat "$pid")"; do sleep 0.05; done; rm "$pid"; fi ;;
monitor) echo >>"/run/$resource.monitors"; runs || exit 7 ;;
status) echo >>"/run/$resource.monitors"; runs || exit 3 ;;
esac`

func usageOn(t *testing.T, n *lab.Node) []view.ResourceUsage {
	var status struct{ Usage view.Usage }
	testenv.Must(t, json.Unmarshal([]byte(n.Systole("status", "--usage", "--output", "json")), &status))
	return status.Usage.Resources
}

func TestEachResourceKeepsItsCgroupWhateverBecomesOfTheAgent(t *testing.T) {
	t.Parallel()
	const unit = "/system.slice/systole.service"
	l, n := underOwnUnit(t)
	l.Hook("ocf", hoarder)
	n.WriteFile("/etc/init.d/hoarder", "#!/bin/sh\naction=$1 resource=lsb\n"+hoarder+"\nexit 0\n", 0o755)
	l.Create(primitive("ocf", "ocf:lab:Journal", []string{rarely}), primitive("lsb", "lsb:hoarder", []string{rarely}),
		lab.Journalled("bare"))
	l.Settle()
	daemons := n.Sh("cat /run/lsb.daemon /run/ocf.daemon")
	for i, id := range []string{"lsb", "ocf"} {
		got := n.Sh("grep ^0: /proc/" + strings.Fields(daemons)[i] + "/cgroup")
		if !strings.HasSuffix(got, unit+"/resource-"+id+"\n") {
			t.Errorf("the daemon of %s is in %s", id, got)
		}
	}
	testenv.Eventually(t, "both daemons have their child", func() bool {
		usage := usageOn(t, n)
		return len(usage) == 2 && usage[0].Processes == 2 && usage[1].Processes == 2
	})
	for _, u := range usageOn(t, n) {
		if u.MemoryBytes < 20e6 || u.MemoryBytes > 100e6 || u.CPUSeconds <= 0 || u.Node != "n1" {
			t.Errorf("the usage is %+v", u)
		}
	}

	n.WriteFile("/etc/default/systole", "SYSTOLE_METRICS=127.0.0.1:9641\n", 0o644)
	n.Systole("property", "set", "maintenance-mode=true", "--wait")
	for _, restart := range []string{"reload", "kill --kill-who=main --signal=KILL", "restart"} {
		starts := strings.Count(n.Log("agent"), "the agent has started")
		n.Sh("systemctl " + restart + " systole")
		testenv.Eventually(t, "a new agent", func() bool { return strings.Count(n.Log("agent"), "the agent has started") > starts })
		awaitCommand(t, n, "systemctl is-active systole")
		l.AwaitOnline(n)
		if usage := usageOn(t, n); len(usage) != 2 || usage[0].Processes != 2 || usage[1].Processes != 2 {
			t.Fatalf("after systemctl %s, the usage is %+v", restart, usage)
		}
	}
	n.Systole("property", "set", "maintenance-mode=false", "--wait")
	expectNoFailures(t, l)
	if now := n.Sh("cat /run/lsb.daemon /run/ocf.daemon"); now != daemons {
		t.Errorf("the daemons were %q, and are %q", daemons, now)
	}
	page, _ := n.Get("http://127.0.0.1:9641/metrics")
	for _, want := range []string{
		`systole_resource_processes{resource="lsb",node="n1"} 2`,
		`systole_resource_memory_bytes{resource="lsb",node="n1"} `,
		`systole_resource_cpu_seconds_total{resource="lsb",node="n1"} `,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the metrics lack %s:\n%s", want, page)
		}
	}

	// Only the cgroup can tell this agent whose daemon has ended.
	monitors := n.Sh("wc -l </run/lsb.monitors")
	n.Sh("kill -KILL $(cat /run/ocf.daemon)")
	awaitFailure(t, l, "ocf", cib.TaskMonitor)
	await(t, l, "ocf", cib.RoleStarted)
	if now := n.Sh("wc -l </run/lsb.monitors"); now != monitors {
		t.Errorf("the other resource had been monitored %s times, and now %s", monitors, now)
	}

	n.Systole("resource", "disable", "ocf", "--wait")
	if left := n.Sh(fmt.Sprintf("cd /sys/fs/cgroup%s; echo resource-*", unit)); left != "resource-lsb\n" {
		t.Errorf("the cgroups are %s", left)
	}
}
