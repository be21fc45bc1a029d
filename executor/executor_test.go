package executor

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"systole/cib"
	"systole/executor/driver"
	"systole/internal/paths"
	"systole/internal/testenv"
)

func TestAMonitorCostsNothingUntilItsResultChanges(t *testing.T) {
	b := newRig(t)
	b.succeed(action("web", cib.TaskMonitor), action("web", cib.TaskStart), every(5*time.Millisecond, "web"))
	notes := b.read("run/systole/executor.journal")
	b.awaitCalls("web", cib.TaskMonitor, 8)
	if len(b.updates) > 0 || b.read("run/systole/executor.journal") != notes {
		t.Error("an unchanged result was sent or written")
	}

	os.Remove(b.path("web.up"))
	u := b.next()
	if u.Finished || u.Result.Code != cib.ExitNotRunning || u.Record.Failures[0].Count != 1 {
		t.Errorf("the failure came as %+v", u)
	}
	b.awaitCalls("web", cib.TaskMonitor, b.calls("web", cib.TaskMonitor)+3)
	if u = b.succeed(action("web", cib.TaskStop)); u.Record.Failures[0].Count != 1 {
		t.Errorf("one failure counts %d", u.Record.Failures[0].Count)
	}
	b.succeed(action("other", cib.TaskStart))
	if !strings.HasSuffix(b.read("web.calls"), "stop\n") {
		t.Error("the monitor outlived the stop")
	}
	if b.do(cib.Action{Kind: cib.ActionForget, Resource: "web"}); len(b.Records()) != 1 {
		t.Errorf("after forgetting one of two: %+v", b.Records())
	}
}

func TestTheAgentsEnvironmentAndExitReason(t *testing.T) {
	b := newRig(t)
	b.write("db:1.start.hook",
		`env >env; echo ocf-exit-reason:first >&2; printf 'ocf-exit-reason:no login with hunter22\nnoise\n' >&2; exit 6`)
	a := action("db:1", cib.TaskStart)
	a.Params = cib.Pairs{
		{Name: "path", Value: "a b\"$c"}, {Name: "password", Value: "hunter22"}, {Name: "OCF_CHECK_LEVEL", Value: "10"},
	}
	a.Meta = cib.Pairs{{Name: "clone", Value: "1"}}
	if r := b.do(a).Result; r.Code != cib.ExitNotConfigured || r.Reason != "no login with ******" {
		t.Errorf("got %+v", r)
	}
	for _, want := range []string{
		"OCF_RESOURCE_INSTANCE=db:1", "OCF_RESOURCE_TYPE=Test", "OCF_RESOURCE_PROVIDER=test", "OCF_RA_VERSION_MINOR=1",
		"OCF_RESKEY_path=a b\"$c", "OCF_CHECK_LEVEL=10", "OCF_RESKEY_CRM_meta_clone=1", "OCF_RESKEY_CRM_meta_timeout=90000",
		"OCF_RESKEY_CRM_meta_interval=0", "OCF_RESKEY_CRM_meta_on_node=n1", "OCF_RESKEY_crm_feature_set=" + cib.FeatureSet,
		"HA_RSCTMP=" + b.path("run/resource-agents"),
	} {
		if !strings.Contains("\n"+b.read("env"), "\n"+want+"\n") {
			t.Errorf("the agent did not get %s", want)
		}
	}
}

func TestAgentsThatCannotAnswer(t *testing.T) {
	b := newRig(t)
	b.write("hung.start.hook", "sleep 600")
	hung := action("hung", cib.TaskStart)
	hung.Timeout = 100 * time.Millisecond
	if u := b.do(hung); u.Result.Outcome != cib.OutcomeTimeout || u.Record.Failures[0].Count != int(cib.Infinity) {
		t.Errorf("a hung agent gives %+v", u)
	}
	for _, agent := range []cib.Agent{
		{Class: "ocf", Provider: "test", Type: "Absent"}, {Class: "ocf", Provider: "../../../../bin", Type: "true"},
		{Class: "lsb", Type: "../../bin/true"}, {Class: "stonith", Type: "true"}, {Class: "nagios", Type: "x"},
	} {
		a := action("absent", cib.TaskStart)
		a.Agent = agent
		if r := b.do(a).Result; r.Code != cib.ExitNotInstalled {
			t.Errorf("%s gives %+v", agent, r)
		}
	}
}

func TestDigestsFollowTheMetadata(t *testing.T) {
	b := newRig(t)
	a := action("web", cib.TaskStart)
	a.Params = cib.Pairs{{Name: "size", Value: "1"}, {Name: "path", Value: "/a"}, {Name: "password", Value: "x"}}
	want := cib.Digests{
		All: cib.Digest(a.Params), Restart: cib.Digest(a.Params[1:2]), RestartNames: " path ",
		Secure: cib.Digest(a.Params[:2]), SecureNames: " password ",
	}
	if got := b.succeed(a).Result.Digests; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOneVoice(t *testing.T) {
	b := newRig(t)
	b.write("web.start.hook", "await go")
	b.submit(action("web", cib.TaskStart))
	ignore := func(cib.Update) {}
	if _, _, err := b.Attach(b.stamp, ignore); !errors.Is(err, cib.ErrStale) {
		t.Errorf("attaching with a used stamp gives %v", err)
	}
	fresh := cib.Order{Stamp: cib.Stamp{Term: 1, Sequence: 9}, Action: action("never", cib.TaskStart)}
	if err := b.attachment.Submit([]cib.Order{fresh, fresh}); !errors.Is(err, cib.ErrStale) {
		t.Errorf("a repeated order gives %v", err)
	}

	later := make(chan cib.Update, 1)
	_, report, err := b.Attach(cib.Stamp{Term: 5}, func(u cib.Update) { later <- u })
	if err != nil || len(report.InFlight) != 1 || report.InFlight[0].Stamp != b.stamp {
		t.Fatalf("got %+v, %v", report, err)
	}
	<-b.attachment.Superseded()
	if err := b.attachment.Submit([]cib.Order{fresh}); !errors.Is(err, ErrDetached) {
		t.Errorf("the old attachment gives %v", err)
	}
	b.write("go", "")
	if u := <-later; u.Stamp != b.stamp || len(b.updates) > 0 {
		t.Errorf("got %+v, and the old attachment %d updates", u, len(b.updates))
	}

	b.end()
	own := start(t, b.config, 0)
	own.succeed(action("web", cib.TaskStop))
	if _, _, err := own.Attach(cib.Stamp{Term: 4, Sequence: 99}, ignore); !errors.Is(err, cib.ErrStale) {
		t.Errorf("after a restart and the node's own order, an old term gives %v", err)
	}
}

func TestOneActionAtATimeAndSlowOnesHoldUpNoOthers(t *testing.T) {
	b := newRig(t)
	slow := cap(b.pace) + 1
	for i := range slow {
		name := "slow" + strconv.Itoa(i)
		b.write(name+".start.hook", "flock -s gate true")
	}
	gate := hold(t, b.path("gate"))
	for i := range slow {
		b.submit(action("slow"+strconv.Itoa(i), cib.TaskStart))
	}
	b.submit(action("slow0", cib.TaskStop))
	b.succeed(action("quick", cib.TaskStart))
	if b.calls("slow0", cib.TaskStop) > 0 {
		t.Error("a stop ran during the start")
	}
	gate.Close()
	for range slow + 1 {
		b.next()
	}
}

func TestAHungMonitorDoesNotHoldUpAStop(t *testing.T) {
	b := newRig(t)
	b.succeed(action("web", cib.TaskStart), every(5*time.Millisecond, "web"))
	b.write("hang", ": >hung; sleep 600")
	if err := os.Rename(b.path("hang"), b.path("web.monitor.hook")); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the monitor hangs", func() bool { _, err := os.Stat(b.path("hung")); return err == nil })
	if u := b.succeed(action("web", cib.TaskStop)); len(u.Record.Failures) > 0 {
		t.Errorf("the interrupted monitor counts: %+v", u.Record)
	}
}

func TestANotificationLetsASlowMonitorFinish(t *testing.T) {
	b := newRig(t)
	b.succeed(action("db", cib.TaskStart), every(5*time.Millisecond, "db"))
	b.write("slow", "echo >>begun; sleep 1.5; echo >>finished; rm db.monitor.hook")
	testenv.Must(t, os.Rename(b.path("slow"), b.path("db.monitor.hook")))
	testenv.Eventually(t, "the slow monitor runs", func() bool { return b.read("begun") != "" })
	if b.succeed(action("db", cib.TaskNotify)); b.read("finished") == "" {
		t.Error("the monitor was killed halfway")
	}
}

func TestADelayedMonitorHoldsUpNoPlan(t *testing.T) {
	b := newRig(t)
	delayed := every(5*time.Millisecond, "web")
	delayed.Meta = cib.Pairs{{Name: "start_delay", Value: "3600000"}}
	if b.succeed(delayed, action("web", cib.TaskNotify)); b.calls("web", cib.TaskMonitor) > 0 {
		t.Error("it ran at once")
	}
	delayed.Meta[0].Value = "20"
	b.succeed(delayed)
	if u := b.next(); u.Result.Code != cib.ExitNotRunning {
		t.Errorf("its first run gave %+v", u)
	}

	now := time.Date(2026, 1, 1, 10, 20, 0, 0, time.UTC)
	hourly := &cib.Action{Interval: time.Hour, Meta: cib.Pairs{{Name: "interval_origin", Value: "2020-01-01 02:30:00Z"}}}
	if got := untilNext(hourly, now); got != 10*time.Minute {
		t.Errorf("the next half past is in %s", got)
	}
}

// links is a driver of connections that can fail by event, and can get stuck.
type links struct {
	up      atomic.Bool
	suspect chan func(string)
}

func (l *links) Watch(_ context.Context, suspect func(string)) { l.suspect <- suspect }

func (l *links) Run(_ context.Context, a *cib.Action) Result {
	switch {
	case a.Task == cib.TaskStart:
		l.up.Store(true)
	case a.Task == cib.TaskStop:
		select {}
	case !l.up.Load():
		return driver.Exitf(cib.ExitNotRunning, "no link")
	}
	return Result{}
}

func TestConnections(t *testing.T) {
	t.Parallel()
	connection := func(a cib.Action) cib.Action {
		a.Agent = cib.Agent{Class: "ocf", Provider: "pacemaker", Type: "remote"}
		return a
	}
	config := Config{Root: paths.Root(t.TempDir()), Connections: &links{suspect: make(chan func(string), 1)}}
	b := start(t, config, 1)
	b.succeed(connection(action("r1", cib.TaskStart)), connection(every(time.Hour, "r1")))
	b.end()

	second := &links{suspect: make(chan func(string), 1)}
	config.Connections = second
	b = start(t, config, 2)
	if b.succeed(connection(action("r1", cib.TaskNotify))); !second.up.Load() {
		t.Fatal("the link was not made again after a restart")
	}
	second.up.Store(false)
	(<-second.suspect)("r1")
	if u := b.next(); u.Result.Reason != "no link" || u.Result.Interval != time.Hour {
		t.Errorf("the event gave %+v", u)
	}

	stuck := connection(action("r1", cib.TaskStop))
	stuck.Timeout = time.Millisecond
	if r := b.do(stuck).Result; r.Outcome != cib.OutcomeTimeout {
		t.Errorf("a driver that ignores its deadline gives %+v", r)
	}
}

func TestInitScriptsAndFenceDevices(t *testing.T) {
	root := t.TempDir()
	t.Setenv(paths.RootVariable, root)
	b := start(t, Config{Root: paths.Root(root)}, 1)
	b.write("etc/init.d/old",
		"#!/bin/sh\ncd $SYSTOLE_ROOT; case $1 in start) :>up;; stop) rm up;; status) [ -e up ] || exit 3;; esac\n")
	b.write("usr/sbin/fence_test", `#!/bin/sh
read -r action; echo "$action" >>$SYSTOLE_ROOT/device.calls
echo '<resource-agent name="fence_test"/>'`)
	kinds := []cib.Agent{{Class: "lsb", Type: "old"}, {Class: "service", Type: "old"}, {Class: "stonith", Type: "fence_test"}}
	for _, agent := range kinds {
		found := action("r", cib.TaskMonitor)
		found.Expect = cib.ExitOK
		for _, a := range []cib.Action{
			action("r", cib.TaskMonitor), action("r", cib.TaskStart), found, every(time.Hour, "r"),
			action("r", cib.TaskStop), action("r", cib.TaskMonitor),
		} {
			a.Agent = agent
			b.succeed(a)
		}
	}
	if got := b.calls("device", "action=monitor"); got != 2 {
		t.Errorf("the device was asked %d times, not at the start and by the monitor alone", got)
	}
}

func TestAPrivateParameterIsBlankedInAnExitReason(t *testing.T) {
	root := t.TempDir()
	t.Setenv("OCF_ROOT", root+"/ocf")
	b := start(t, Config{Root: paths.Root(root)}, 1)
	b.write("ocf/resource.d/test/Test",
		strings.Replace(agentScript, "<parameters>", `<parameters><parameter name="pin" private="1"/>`, 1))
	b.write("db.start.hook", `echo "ocf-exit-reason:$OCF_RESKEY_path refuses $OCF_RESKEY_pin" >&2; exit 1`)
	start := action("other", cib.TaskStart)
	start.Params = cib.Pairs{{Name: "path", Value: "/srv/db"}, {Name: "pin", Value: "4711"}}
	b.succeed(start) // so that the metadata has been read
	start.Resource = "db"
	if got := b.do(start).Result.Reason; got != "/srv/db refuses ******" {
		t.Errorf("the reason is %q", got)
	}

	monitor := every(10*time.Millisecond, "other")
	monitor.Params = start.Params
	b.succeed(monitor)
	b.write("other.monitor.hook", `echo "$OCF_RESKEY_pin has expired" >&2; exit 1`)
	if got := b.next().Result.Reason; got != "****** has expired" {
		t.Errorf("a recurring monitor's reason is %q", got)
	}
}

func TestEveryParameterIsBlankedWhileTheMetadataIsLate(t *testing.T) {
	root := t.TempDir()
	t.Setenv("OCF_ROOT", root+"/ocf")
	b := start(t, Config{Root: paths.Root(root)}, 1)
	b.write("ocf/resource.d/test/Test",
		strings.Replace(agentScript, "meta-data ]; then", "meta-data ]; then while [ -d "+root+" ]; do sleep 0.05; done", 1))
	b.write("db.stop.hook", `echo "ocf-exit-reason:$OCF_RESKEY_pin is refused" >&2; exit 1`)
	stop := action("db", cib.TaskStop)
	stop.Params = cib.Pairs{{Name: "pin", Value: "4711"}}
	if got := b.do(stop).Result.Reason; got != "****** is refused" {
		t.Errorf("the reason is %q", got)
	}
}

func TestSecretsThatAreKeptOnTheNode(t *testing.T) {
	root := t.TempDir()
	t.Setenv(paths.RootVariable, root)
	b := start(t, Config{Root: paths.Root(root)}, 1)
	const file = "var/lib/pacemaker/lrm/secrets/db/path"
	b.write("db.start.hook", `echo "$OCF_RESKEY_path" >got; echo "cannot open $OCF_RESKEY_path" >&2; exit 1`)
	start, stop := action("db", cib.TaskStart), action("db", cib.TaskStop)
	start.Params = cib.Pairs{{Name: "path", Value: "lrm://"}}
	stop.Params = start.Params
	if r := b.do(start).Result; r.Outcome != cib.OutcomeNoSecrets {
		t.Errorf("without the file: %+v", r)
	}
	b.succeed(stop)

	b.write(file, "abc\n")
	b.write(file+".sign", "900150983cd24fb0d6963f7d28e17f72\n")
	r := b.do(start).Result
	if b.read("got") != "abc\n" || r.Reason != "cannot open ******" || r.Digests.All != cib.Digest(start.Params) {
		t.Errorf("the agent got %q, and the result is %+v", b.read("got"), r)
	}
	b.write(file, "abd\n")
	if r := b.do(start).Result; r.Outcome != cib.OutcomeNoSecrets {
		t.Errorf("with a wrong checksum: %+v", r)
	}
}
