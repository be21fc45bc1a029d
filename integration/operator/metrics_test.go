package operator

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestMetricsAndHealthFollowTheCluster(t *testing.T) {
	const address = "127.0.0.1:9410"
	l := lab.Start(t, 3)
	n1 := l.Node("n1")
	if _, err := n1.Get("http://" + address + "/health"); err == nil {
		t.Error("metrics are served without being asked for")
	}
	// Turning them on takes a reload, which moves nothing.
	n1.Sh("systole resource create stays ocf:lab:Journal --wait; systole resource move stays n1")
	before := len(l.Journal())
	n1.WriteFile("/etc/default/systole", "#SYSTOLE_METRICS=127.0.0.1:1\r\n SYSTOLE_METRICS=\""+address+"\"\r\n", 0o644)
	n1.Agent().Signal(syscall.SIGHUP)
	await := func(path string, wanted ...string) (page string) {
		t.Helper()
		for _, want := range wanted {
			testenv.Eventually(t, path+" has "+want, func() bool {
				var err error
				if page, err = n1.Get("http://" + address + path); err != nil {
					page += err.Error()
				}
				return strings.Contains(page, want)
			})
		}
		return page
	}
	await("/health", "ok")
	l.Settle()
	if events := l.Journal()[before:]; len(events) > 0 {
		t.Errorf("turning metrics on has caused: %s", events)
	}
	n1.Sh(`systole resource create web ocf:lab:Journal setting=not-for-metrics
		systole constraint location web prefers n3=10
		systole resource create db ocf:lab:Journal score=5 promotable`)
	await("/metrics", `systole_resource_running{resource="web",node="n3"} 1`, `systole_resource_active{resource="db"} 3`,
		`systole_resource_promoted{resource="db"} 1`)

	l.Node("n3").PowerOff()
	owner := l.AwaitOwner("web", l.Node("n3"))
	l.Settle()
	n1.Run("crm_resource", "--fail", "--resource", "web", "--node", owner.Name)
	page := await("/metrics", `systole_node_online{node="n3"} 0`, `systole_fence_last_timestamp_seconds{node="n3",result="done"}`,
		`systole_resource_failures{resource="web"`)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	if err != nil || strings.Contains(page, "not-for-metrics") {
		t.Fatalf("%v in:\n%s", err, page)
	}
	// These nodes can make no cgroup. The tests of services, which run under systemd, look for these.
	needCgroups := []string{"systole_resource_processes", "systole_resource_memory_bytes", "systole_resource_cpu_seconds_total"}
	for _, path := range []string{"../../examples/prometheus-alerts.yml", "../../docs/monitoring.md"} {
		text, err := os.ReadFile(path)
		testenv.Must(t, err)
		for _, name := range regexp.MustCompile(`systole_\w+`).FindAllString(string(text), -1) {
			if families[name] == nil && !slices.Contains(needCgroups, name) {
				t.Errorf("%s names %s, which is not served", path, name)
			}
		}
	}

	l.Node("n2").PowerOff()
	await("/metrics", "systole_quorate 0")
	await("/health", "503")
}
