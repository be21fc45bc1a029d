package compat_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"systole/cib"
	"systole/cli/compat"
	"systole/internal/testenv"
)

const simulatedCIB = `<cib have-quorum="1"><configuration><crm_config/>
<nodes><node id="1" uname="a"/><node id="2" uname="b"/></nodes>
<resources>
  <primitive id="power" class="stonith" type="fence_test"/>
  <primitive id="my_web" class="ocf" provider="pacemaker" type="Dummy">
    <instance_attributes id="p"><nvpair id="p1" name="fake" value="a&lt;b"/>
      <nvpair id="p2" name="1 x" value="y"/></instance_attributes>
  </primitive>
</resources>
<constraints><rsc_location id="home" rsc="my_web" node="a" score="10"/></constraints>
</configuration><status/></cib>`

func simulate(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var out strings.Builder
	if code := compat.Run(context.Background(), "crm_simulate", args, nil, &out, &out); code != wantCode {
		t.Fatalf("%q: exit %d, want %d:\n%s", args, code, wantCode, &out)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestSimulateTool(t *testing.T) {
	file, graph := filepath.Join(t.TempDir(), "cib.xml"), filepath.Join(t.TempDir(), "graph.xml")
	if err := os.WriteFile(file, []byte(simulatedCIB), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		args string
		code int
		want string
	}{
		{"-u a -u b -X -G " + graph, 0, "Start my_web ( a )"},
		{"-s", 0, "my_web allocation score on a: 10"},
		{"-f a -S", 0, "Fencing a (reboot)"},
		{"-f a -R --output-as=xml", 0, `<rsc_action action="move" resource="my_web"`},
		{"-i my_web_monitor_0@a=1 -F my_web_stop_0@a=1 -S", 0, "FAILED a"},
		{"-i my_web@a=1 -R", 2, "RESOURCE_TASK_MILLISECONDS@NODE=CODE"},
		{"-f nobody -R", 2, `there is no node "nobody"`},
		{"-t noon -R", 64, "--set-datetime"},
	} {
		if got := simulate(t, step.code, append(strings.Fields(step.args), "-x", file)...); !strings.Contains(got, step.want) {
			t.Errorf("%s: no %q in:\n%s", step.args, step.want, got)
		}
	}

	text, err := os.ReadFile(graph)
	if err != nil {
		t.Fatal(err)
	}
	root, err := cib.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	for synapse := range root.Named("synapse") {
		if action := synapse.Child("action_set").Child("rsc_op"); action.Get("operation_key") == "my_web_start_0" {
			if probes := len(synapse.Child("inputs").Children); probes != 2 || action.Child("attributes").Get("fake") != "a<b" {
				t.Errorf("the start should wait for two probes and have its parameter:\n%s", synapse.XML())
			}
			return
		}
	}
	t.Errorf("the graph has no start:\n%s", text)
}

func TestKeptInputsAreUnpacked(t *testing.T) {
	for program, suffix := range map[string]string{"gzip": ".gz", "bzip2": ".bz2"} {
		testenv.NeedProgram(t, program, program)
		file := filepath.Join(t.TempDir(), "input")
		if err := errors.Join(os.WriteFile(file, []byte(simulatedCIB), 0o600), exec.Command(program, file).Run()); err != nil {
			t.Fatal(err)
		}
		if got := simulate(t, 0, "-u", "a", "-R", "-x", file+suffix); !strings.Contains(got, "Start my_web ( a )") {
			t.Errorf("%s: no start in:\n%s", suffix, got)
		}
		if got := simulate(t, 78, "-u", "a", "-X", "-x", file+suffix); !strings.Contains(got, "is compressed") {
			t.Errorf("%s: changing it in place gave:\n%s", suffix, got)
		}
	}
}
