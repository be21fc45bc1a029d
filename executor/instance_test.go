package executor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"systole/cib"
	"systole/internal/paths"
	"systole/internal/testenv"
)

// holderScript holds the file that its parameter "thing" names, and logs each call as AGENT:TASK:THING.
const holderScript = `me=$OCF_RESOURCE_TYPE thing=$OCF_RESKEY_thing
if [ "$1" = meta-data ]; then
	echo '<resource-agent name="Holder"><version>1.0</version><parameters><parameter name="thing" unique="1"/>
	<parameter name="colour"/></parameters><actions><action name="reload"/></actions></resource-agent>'
	exit
fi
cd "$SYSTOLE_ROOT" || exit 1
echo "$me:$1:$thing" >>log
env >"$1.env"
[ ! -e "$1.hook" ] || . "./$1.hook"
[ -n "$thing" ] || exit 6
case $1 in
start) : >"held.$me.$thing" ;;
stop) rm -f "held.$me.$thing" ;;
monitor) [ -e "held.$me.$thing" ] || exit 7 ;;
esac
`

func holding(task cib.Task, thing string) cib.Action {
	a := action("web", task)
	a.Agent.Type, a.Params = "Holder", cib.Pairs{{Name: "thing", Value: thing}}
	return a
}

func by(agent string, a cib.Action) cib.Action {
	a.Agent.Type = agent
	return a
}

func removed(task cib.Task) cib.Action {
	a := holding(task, "")
	a.Params, a.Removed = nil, true
	return a
}

func watching(thing string) cib.Action {
	a := holding(cib.TaskMonitor, thing)
	a.Interval, a.Expect = time.Hour, cib.ExitOK
	return a
}

var forget = cib.Action{Kind: cib.ActionForget, Resource: "web"}

func (b *rig) held() string {
	files, _ := filepath.Glob(b.path("held.*"))
	for i, file := range files {
		files[i] = strings.TrimPrefix(filepath.Base(file), "held.")
	}
	return strings.Join(files, " ")
}

func (b *rig) wantLog(want string) {
	b.t.Helper()
	if got := strings.Join(strings.Fields(strings.ReplaceAll(b.read("log"), "Holder:", "")), " "); got != want {
		b.t.Errorf("the calls are\n%s\nwant\n%s", got, want)
	}
}

func TestWhatWasStartedIsWhatIsStopped(t *testing.T) {
	start, stop, probe := cib.TaskStart, cib.TaskStop, cib.TaskMonitor
	departure := holding(cib.TaskMigrateTo, "a")
	arrival := departure.Arrival()
	for name, c := range map[string]struct {
		actions []cib.Action
		want    string
	}{
		"a change": {
			[]cib.Action{holding(start, "a"), holding(cib.TaskDemote, "b"), holding(stop, "b"), holding(start, "b"), holding(stop, "b")},
			"start:a demote:a stop:a start:b stop:b",
		},
		"another agent": {[]cib.Action{holding(start, "a"), by("Other", holding(stop, "a"))}, "start:a stop:a"},
		"a removal":     {[]cib.Action{holding(start, "a"), removed(cib.TaskDemote), removed(stop)}, "start:a demote:a stop:a"},
		"a reload": {
			[]cib.Action{holding(start, "a"), holding(cib.TaskReloadAgent, "a"), removed(stop)}, "start:a reload:a stop:a",
		},
		"a monitor while unmanaged": {
			[]cib.Action{holding(start, "a"), watching("b"), holding(stop, "b")}, "start:a monitor:a stop:a",
		},
		"a cleanup": {
			[]cib.Action{holding(start, "a"), forget, holding(probe, "b"), holding(stop, "b")}, "start:a monitor:a stop:a",
		},
		"a cleanup without a probe": {
			[]cib.Action{holding(start, "a"), forget, holding(start, "b"), removed(stop)}, "start:a stop:a start:b stop:b",
		},
		"a change during a migration": {
			[]cib.Action{arrival, holding(probe, "b"), holding(cib.TaskMigrateFrom, "b"), removed(stop)},
			"monitor:a monitor:b migrate_from:a stop:a",
		},
		"a start that was refused, and then mended": {
			[]cib.Action{holding(start, ""), holding(stop, "b")}, "start: stop: stop:b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newRig(t)
			var last cib.Update
			for _, a := range c.actions {
				last = b.do(a)
				if a.Interval == 0 { // A restart would run the monitor again.
					b = b.restart()
				}
			}
			if b.wantLog(c.want); b.held() != "" || last.Record.History.Presence() != cib.Stopped {
				t.Errorf("%q is held, and the history is %+v", b.held(), last.Record.History)
			}
		})
	}
}

func TestAProbeTellsTheSchedulerWhichDefinitionRuns(t *testing.T) {
	b := newRig(t)
	b.write("held.Holder.a", "")
	found := b.do(holding(cib.TaskMonitor, "a")).Result.Digests
	b.do(forget)
	if again := b.do(holding(cib.TaskMonitor, "b")).Result; again.Code != cib.ExitOK || again.Digests != found {
		t.Errorf("after a change the probe gives %+v, want the digests %+v", again, found)
	}
	b.do(forget)
	u := b.do(by("Other", holding(cib.TaskMonitor, "a")))
	d := u.Result.Digests
	if u.Result.Code != cib.ExitOK || d.All == found.All || d.Restart != "" || u.Record.History.Agent.Type != "Other" {
		t.Errorf("after a change of agent the probe gives %+v", u)
	}

	// An admin replaces the instance by hand.
	if err := os.Rename(b.path("held.Holder.a"), b.path("held.Holder.b")); err != nil {
		t.Fatal(err)
	}
	b.do(forget)
	r := b.do(holding(cib.TaskMonitor, "b")).Result
	if r.Code != cib.ExitOK || r.Digests.All != cib.Digest(holding("", "b").Params) {
		t.Errorf("after the change was made by hand the probe gives %+v", r)
	}
	if b.succeed(removed(cib.TaskStop)); b.held() != "" {
		t.Errorf("%s is left", b.held())
	}
}

func TestARunningResourceThatNoPlanProbesGetsItsHistoryBack(t *testing.T) {
	b := newRig(t)
	started := b.succeed(holding(cib.TaskStart, "a"))
	b.do(forget)
	if u := b.next(); !u.Record.History.Healthy() || u.Result.Digests != started.Result.Digests {
		t.Errorf("the update is %+v", u)
	}
	disown := forget
	disown.Removed = true
	b.do(disown)
	b.succeed(holding(cib.TaskStart, "b"))
	b.wantLog("start:a monitor:a start:b")
}

func TestWhatIsLeftRunningIsKnownWhenSystoleComesBack(t *testing.T) {
	b := newRig(t)
	b.succeed(holding(cib.TaskStart, "a"))
	b.end()
	b.config.Boot++
	b = start(t, b.config, 1)
	b.do(holding(cib.TaskMonitor, "b"))
	if b.succeed(holding(cib.TaskStop, "b")); b.held() != "" {
		t.Errorf("%s is left", b.held())
	}
}

func TestAStopGetsReloadedParametersAndItsOwn(t *testing.T) {
	b := newRig(t)
	reload, stop := holding(cib.TaskReloadAgent, "a"), holding(cib.TaskStop, "b")
	reload.Params = append(reload.Params, cib.Pair{Name: "colour", Value: "blue"})
	stop.OperationParams = cib.Pairs{{Name: "force", Value: "yes"}}
	stop.Params = stop.OperationParams.Fill(stop.Params)
	b.succeed(holding(cib.TaskStart, "a"), reload, stop)
	b.wantEnvironment("stop.env", "OCF_RESKEY_thing=a", "OCF_RESKEY_colour=blue", "OCF_RESKEY_force=yes")
}

func (b *rig) wantEnvironment(file string, settings ...string) {
	b.t.Helper()
	for _, want := range settings {
		if !slices.Contains(strings.Split(b.read(file), "\n"), want) {
			b.t.Errorf("%s lacks %s", file, want)
		}
	}
}

func TestARemovedResourceKeepsItsTimeoutsAndItsPlaceInAClone(t *testing.T) {
	b := newRig(t)
	start, stop := holding(cib.TaskStart, "a"), removed(cib.TaskStop)
	start.StopTimeout, start.Meta = time.Hour, cib.Pairs{{Name: "master_max", Value: "1"}}
	stop.Timeout, stop.Meta = time.Millisecond, cib.Pairs{{Name: "timeout", Value: "1"}}
	b.succeed(start, stop)
	b.wantEnvironment("stop.env", "OCF_RESKEY_CRM_meta_timeout=3600000", "OCF_RESKEY_CRM_meta_master_max=1")
}

func TestAFailedProbeAfterACleanupStillCountsAsPromoted(t *testing.T) {
	b := newRig(t)
	b.succeed(holding(cib.TaskStart, "a"), holding(cib.TaskPromote, "a"))
	b.do(forget)
	b.write("monitor.hook", "exit 1")
	if history := b.do(holding(cib.TaskMonitor, "a")).Record.History; history.Presence() != cib.Promoted {
		t.Errorf("the history is %+v", history)
	}
}

func TestNothingIsLeftBehindWhateverIsOrdered(t *testing.T) {
	t.Parallel()
	b := start(t, Config{Root: paths.Root(t.TempDir()), Boot: 1}, 1)
	actions := rapid.Custom(func(t *rapid.T) cib.Action {
		task := rapid.SampledFrom([]cib.Task{cib.TaskStart, cib.TaskStop, cib.TaskMonitor, cib.TaskDemote, "forget"}).Draw(t, "task")
		if task == "forget" {
			return forget
		}
		a := holding(task, rapid.SampledFrom([]string{"a", "b"}).Draw(t, "thing"))
		return by(rapid.SampledFrom([]string{"Holder", "Other"}).Draw(t, "agent"), a)
	})
	for seed := range 20 {
		ordered := rapid.SliceOfN(actions, 3, 8).Example(seed)
		for _, a := range ordered {
			if b.do(a); strings.Contains(b.held(), " ") {
				t.Fatalf("%s are held after some of %+v", b.held(), ordered)
			}
		}
		if b.do(removed(cib.TaskStop)); b.held() != "" {
			t.Fatalf("%s is left after %+v", b.held(), ordered)
		}
	}
}

func TestSecretsStayOutOfTheJournalAndOutlastTheirFile(t *testing.T) {
	root := t.TempDir()
	t.Setenv(paths.RootVariable, root)
	b := start(t, Config{Root: paths.Root(root)}, 1)
	const file = "var/lib/pacemaker/lrm/secrets/web/thing"
	b.write(file, "hunter2")
	// The value is moved out of the configuration, as by "cibsecret stash".
	b.succeed(holding(cib.TaskStart, "hunter2"), holding(cib.TaskStop, cib.KeptOnNode), holding(cib.TaskStart, cib.KeptOnNode))
	testenv.Eventually(t, "the value leaves the journal", func() bool {
		journal, err := os.ReadFile(b.journal.path)
		return err == nil && !strings.Contains(string(journal), "hunter2")
	})
	os.Remove(b.path(file))
	if b.succeed(removed(cib.TaskStop)); b.held() != "" {
		t.Errorf("%s is left", b.held())
	}
}

// The journal was written by commit 8c00b78 in boot 1, with the agent Holder. It had started
// "watched" (which has a monitor with a check level) before a restart of its own, then
// "unwatched", and had started and stopped "stopped". Each holds the thing of its name.
func TestTheJournalOfTheFirstReleaseTellsWhatRuns(t *testing.T) {
	t.Parallel()
	root := paths.Root(t.TempDir())
	journal, err := os.ReadFile("testdata/journal-v1")
	if err != nil {
		t.Fatal(err)
	}
	testenv.WriteProgram(t, root.Run("executor.journal"), string(journal))
	for _, thing := range []string{"watched", "unwatched"} {
		testenv.WriteProgram(t, filepath.Join(string(root), "held.Holder."+thing), "")
	}
	b := start(t, Config{Root: root, Boot: 1}, 9)
	var states []string
	for _, record := range b.report.Records {
		states = append(states, record.History.ID+"="+record.History.Presence().String())
	}
	if got := strings.Join(states, " "); got != "stopped=stopped unwatched=active watched=active" {
		t.Errorf("the journal says %s", got)
	}
	for _, id := range []string{"watched", "unwatched"} {
		stop := holding(cib.TaskStop, "changed")
		stop.Resource = id
		b.succeed(stop)
	}
	if b.held() != "" {
		t.Errorf("%s is left", b.held())
	}
}
