package admin

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"systole/cib"
	"systole/scheduler"
)

// TestScripts runs the commands on cib.xml, a cluster of three nodes with a fence device.
// In a script, "systole ARGS" must succeed, "exit CODE systole ARGS" must end with that
// code, and "settle" carries the file's plans out.
func TestScripts(t *testing.T) {
	machine, err := filepath.Abs("testdata/machine")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command would take a second
			env.Setenv("SYSTOLE_ROOT", machine)
			env.Setenv("OCF_ROOT", filepath.Join(machine, "ocf"))
			env.Setenv("CIB_file", filepath.Join(env.WorkDir, "cib.xml"))
			return os.WriteFile(env.Getenv("CIB_file"), threeNodes().XML(), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exit": expectExit, "settle": settleFile},
	})
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"systole": func() { os.Exit(Main(os.Args[1:])) }})
}

func threeNodes() *cib.Element {
	root := cib.NewDocument(cib.Pair{Name: "cluster-name", Value: "test"})
	config, status := root.Child("configuration"), &cib.Status{Quorate: true, ElectedID: "1"}
	for _, id := range []string{"1", "2", "3"} {
		config.Child("nodes").Add("node", "id", id, "uname", "n"+id)
		status.Nodes = append(status.Nodes,
			cib.NodeState{ID: id, Name: "n" + id, InCluster: true, Online: true, Join: cib.JoinMember, Expected: cib.JoinMember})
	}
	config.Child("resources").Add("primitive", "id", "power", "class", "stonith", "type", "fence_test")
	cib.WriteStatus(root, status)
	return root
}

func expectExit(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if failure, ok := ts.Exec(args[1], args[2:]...).(interface{ ExitCode() int }); ok {
		code = failure.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// settleFile takes ID:ACTION:REASON words, for the actions that are to fail.
func settleFile(ts *testscript.TestScript, _ bool, faults []string) {
	root, err := cib.ParseString(ts.ReadFile("cib.xml"))
	ts.Check(err)
	config, err := cib.ReadConfig(root)
	ts.Check(err)
	status, err := cib.ReadStatus(root)
	ts.Check(err)
	simulation := scheduler.Simulate(config, status, time.Now())
	for range 10 {
		simulation.Run(simulation.Plan(), func(a *cib.Action) cib.ExitCode {
			if strings.Contains(" "+strings.Join(faults, " "), " "+a.Resource+":"+string(a.Task)+":") {
				return cib.ExitError
			}
			return a.Expect
		})
	}
	for _, fault := range faults {
		parts := strings.SplitN(fault, ":", 3)
		for _, node := range simulation.Status.Nodes {
			for _, history := range node.Resources {
				for i, op := range history.Operations {
					if history.ID == parts[0] && string(op.Task) == parts[1] {
						history.Operations[i].Reason = parts[2]
					}
				}
			}
		}
	}
	cib.WriteStatus(root, simulation.Status)
	ts.Check(os.WriteFile(ts.MkAbs("cib.xml"), root.XML(), 0o600))
}
