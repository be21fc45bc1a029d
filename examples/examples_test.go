// Package examples tests the templates beside it, through the command line.
package examples

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/scheduler"
)

// idle is a cluster of three nodes that run nothing.
func idle(t *testing.T) string {
	var nodes, states string
	for _, id := range []string{"1", "2", "3"} {
		nodes += `<node id="` + id + `" uname="node` + id + `"/>`
		states += `<node_state id="` + id + `" uname="node` + id +
			`" in_ccm="true" crmd="online" join="member" expected="member"/>`
	}
	path := filepath.Join(t.TempDir(), "cib.xml")
	document := `<cib epoch="1" have-quorum="1" dc-uuid="1" validate-with="pacemaker-3.9">
		<configuration><crm_config><cluster_property_set id="cib-bootstrap-options">
<nvpair id="fencing" name="stonith-enabled" value="false"/></cluster_property_set></crm_config>
<nodes>` + nodes + `</nodes><resources/><constraints/></configuration><status>` + states + `</status></cib>`
	if err := os.WriteFile(path, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// run gives the command's output as text, after reading it into report.
func run(t *testing.T, report any, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(lab.Binary(t), append(args, "--output", "json")...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, report)
	}
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	// --force is only for the web and NFS servers, which need not be installed here.
	for line := range strings.Lines(stderr.String()) {
		if !strings.Contains(line, "nginx") && !strings.HasSuffix(line, " is not installed\n") {
			t.Errorf("%v: %s", args, line)
		}
	}
	return string(out)
}

func TestEachExampleRendersAndPlans(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/galera", "resource-agents")
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	examples := map[string]struct {
		output, value string
		starts        []string
	}{
		"web-address": {"url", `"http://192.0.2.10"`, []string{"web-address", "web-server"}},
		"nfs-drbd":    {"mount", `"mount -t nfs4 192.0.2.20:/ /mnt"`, []string{"nfs-drbd:0", "nfs-drbd:1"}},
		"postgresql-pair": {"url", `"postgresql://192.0.2.30:5432"`,
			[]string{"fence-node1", "fence-node2", "postgresql:0", "postgresql:1"}},
		"control-plane": {"galera", `"mysql://192.0.2.40:3306"`,
			[]string{"galera:2", "rabbitmq:2", "redis:2", "haproxy-bundle-docker-2", "control-address"}},
	}
	templates, _ := filepath.Glob("*/stack.yaml")
	if len(templates) != len(examples) {
		t.Fatalf("the examples are %v, and %d are tested", templates, len(examples))
	}
	for name, want := range examples {
		t.Run(name, func(t *testing.T) {
			args := []string{name, "--template", name + "/stack.yaml"}
			if _, err := os.Stat(name + "/environment.yaml"); err == nil {
				args = append(args, "--environment", name+"/environment.yaml")
			}
			var rendered struct{ Outputs map[string]any }
			shown := run(t, &rendered, append([]string{"stack", "render"}, args...)...)
			if got, _ := json.Marshal(rendered.Outputs[want.output]); string(got) != want.value {
				t.Errorf("output %s is %s, want %s", want.output, got, want.value)
			}
			var plan struct{ Actions []scheduler.Change }
			run(t, &plan, append([]string{"stack", "validate", "--force"}, args...)...)
			shown += run(t, &plan, append([]string{"stack", "plan", "--force", "--file", idle(t)}, args...)...)
			for _, resource := range want.starts {
				if !slices.ContainsFunc(plan.Actions, func(c scheduler.Change) bool {
					return c.Verb == scheduler.Start && c.Resource == resource && !c.Blocked
				}) {
					t.Errorf("%s would not start: %v", resource, plan.Actions)
				}
			}
			if strings.Contains(shown, "change-me") {
				t.Errorf("a hidden parameter shows in %s", shown)
			}
		})
	}
}

// BenchmarkRender times the whole process. TEMPLATE names a template to render in place of an example.
func BenchmarkRender(b *testing.B) {
	binary, template := lab.Binary(b), cmp.Or(os.Getenv("TEMPLATE"), "nfs-drbd/stack.yaml")
	var cpu time.Duration
	for b.Loop() {
		cmd := exec.Command(binary, "stack", "render", "--template", template, "--output", "json")
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(cpu.Nanoseconds())/float64(b.N), "cpu-ns/op")
}
