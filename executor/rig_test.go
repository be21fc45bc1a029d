package executor

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/paths"
	"systole/internal/testenv"
)

// agentScript logs each call, and first runs the test's hook for it, if there is one.
const agentScript = `#!/bin/sh
if [ "$1" = meta-data ]; then
	echo '<resource-agent name="Test"><version>1.1</version><parameters>
	<parameter name="size" reloadable="1"/><parameter name="path"/><parameter name="password" reloadable="1"/>
	</parameters><actions><action name="reload-agent"/></actions></resource-agent>'
	exit
fi
cd "$SYSTOLE_ROOT" || exit 1
me=$OCF_RESOURCE_INSTANCE
await() { until [ -e "$1" ] || [ ! -d "$SYSTOLE_ROOT" ]; do sleep 0.01; done; }
echo "$1" >>"$me.calls"
[ ! -e "$me.$1.hook" ] || . "./$me.$1.hook"
case $1 in
start) : >"$me.up" ;;
stop) rm -f "$me.up" ;;
monitor) [ -e "$me.up" ] || exit 7 ;;
esac
`

func TestMain(m *testing.M) {
	if root := os.Getenv(crashVariable); root != "" {
		beginAStart(paths.Root(root))
	}
	folder, err := os.MkdirTemp("", "ocf")
	if err == nil {
		err = os.MkdirAll(folder+"/resource.d/test", 0o755)
	}
	if err == nil {
		err = os.WriteFile(folder+"/resource.d/test/Test", []byte(agentScript), 0o755)
	}
	for _, name := range []string{"Holder", "Other"} { // Neither has a "#!" line.
		if err == nil {
			err = os.WriteFile(folder+"/resource.d/test/"+name, []byte(holderScript), 0o755)
		}
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	os.Setenv("OCF_ROOT", folder)
	m.Run()
}

// rig is a running executor, and the node that gives it orders.
type rig struct {
	*Executor
	t          testing.TB
	attachment *Attachment
	report     cib.Report
	stamp      cib.Stamp
	updates    chan cib.Update
	end        func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return start(t, Config{Root: paths.Root(t.TempDir()), Boot: 1}, 1)
}

func start(t testing.TB, config Config, term uint64) *rig {
	t.Helper()
	e, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	b := &rig{Executor: e, t: t, stamp: cib.Stamp{Term: term}, updates: make(chan cib.Update, 4096)}
	if b.attachment, b.report, err = e.Attach(b.stamp, func(u cib.Update) { b.updates <- u }); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { e.Run(ctx); close(done) }()
	b.end = func() { cancel(); <-done }
	t.Cleanup(b.end)
	return b
}

func (b *rig) restart() *rig {
	b.end()
	return start(b.t, b.config, b.stamp.Term+1)
}

func action(resource string, task cib.Task) cib.Action {
	a := cib.Action{
		Kind: cib.ActionRun, Resource: resource, Task: task, Timeout: testenv.Patience, Node: "n1",
		Agent: cib.Agent{Class: "ocf", Provider: "test", Type: "Test"},
	}
	if task == cib.TaskMonitor {
		a.Expect = cib.ExitNotRunning
	}
	return a
}

func every(interval time.Duration, resource string) cib.Action {
	a := action(resource, cib.TaskMonitor)
	a.Interval, a.Expect = interval, cib.ExitOK
	return a
}

func (b *rig) submit(actions ...cib.Action) {
	b.t.Helper()
	orders := make([]cib.Order, len(actions))
	for i, a := range actions {
		b.stamp.Sequence++
		orders[i] = cib.Order{Stamp: b.stamp, Action: a}
	}
	if err := b.attachment.Submit(orders); err != nil {
		b.t.Fatal(err)
	}
}

func (b *rig) next() cib.Update {
	b.t.Helper()
	select {
	case u := <-b.updates:
		return u
	case <-time.After(testenv.Patience):
		b.t.Fatal("no update")
		return cib.Update{}
	}
}

// do submits an action, whose end must be the next update.
func (b *rig) do(a cib.Action) cib.Update {
	b.t.Helper()
	b.submit(a)
	u := b.next()
	if !u.Finished || u.Stamp != b.stamp {
		b.t.Fatalf("after %s: %+v", a.Task, u)
	}
	return u
}

func (b *rig) succeed(actions ...cib.Action) (u cib.Update) {
	b.t.Helper()
	for _, a := range actions {
		if u = b.do(a); !u.Result.AsExpected() {
			b.t.Fatalf("%s: %+v", a.Task, u.Result)
		}
	}
	return u
}

func (b *rig) path(name string) string { return filepath.Join(string(b.config.Root), name) }

func (b *rig) write(name, content string) { testenv.WriteProgram(b.t, b.path(name), content) }

func (b *rig) read(name string) string {
	content, _ := os.ReadFile(b.path(name))
	return string(content)
}

func (b *rig) calls(resource string, task cib.Task) int {
	return strings.Count(b.read(resource+".calls"), string(task)+"\n")
}

func (b *rig) awaitCalls(resource string, task cib.Task, n int) {
	b.t.Helper()
	testenv.Eventually(b.t, "calls of "+string(task), func() bool { return b.calls(resource, task) >= n })
}

// BenchmarkDeploy probes, starts and monitors 300 resources.
func BenchmarkDeploy(b *testing.B) {
	const resources = 300
	for b.Loop() {
		node := start(b, Config{Root: paths.Root(b.TempDir())}, 1)
		for i := range resources {
			name := "r" + time.Duration(i).String()
			node.submit(action(name, cib.TaskMonitor), action(name, cib.TaskStart), every(time.Hour, name))
		}
		for range 3 * resources {
			node.next()
		}
		node.end()
	}
}
