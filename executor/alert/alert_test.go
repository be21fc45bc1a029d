package alert

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/testenv"
)

// setUp returns a sender for some alerts, and a folder that DIR in them stands for.
// The agent DIR/record appends its environment to its recipient.
func setUp(t *testing.T, alerts string) (*Sender, string) {
	t.Helper()
	folder, err := os.MkdirTemp("", "alert") // t.TempDir is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	if err := os.Chmod(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	testenv.WriteProgram(t, filepath.Join(folder, "record"),
		"#!/bin/sh\necho $(env | sort) uid=$(id -u) >>\"$CRM_alert_recipient\"\n")
	testenv.WriteProgram(t, filepath.Join(folder, "hang"), "#!/bin/sh\nexec sleep 600\n")
	root, err := cib.ParseString("<cib><configuration><alerts>" + strings.ReplaceAll(alerts, "DIR", folder) +
		"</alerts></configuration></cib>")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := NewSender(ctx, "9.9", slog.New(slog.DiscardHandler))
	t.Cleanup(func() { cancel(); s.Wait() })
	s.Configure(cib.ReadAlerts(root, time.Now()))
	return s, folder
}

func lines(folder, name string) []string {
	content, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

func TestAgentsHearWhatTheySelectInOrderAndWithoutPrivileges(t *testing.T) {
	t.Setenv("DAEMON_SECRET", "x")
	s, folder := setUp(t, `
<alert id="all" path="DIR/record">
  <instance_attributes id="i"><nvpair id="i1" name="colour" value="red"/>
    <nvpair id="i2" name="size" value="9"/></instance_attributes>
  <recipient id="r1" value="DIR/all">
    <instance_attributes id="j"><nvpair id="j1" name="colour" value="blue"/></instance_attributes></recipient>
  <recipient id="r2" value="DIR/off">
    <meta_attributes id="m"><nvpair id="m1" name="enabled" value="false"/></meta_attributes></recipient>
</alert>
<alert id="some" path="DIR/record">
  <select><select_attributes><attribute id="a" name="ping"/></select_attributes><select_fencing/></select>
  <recipient id="r3" value="DIR/some"/>
</alert>`)
	failed, _ := Resource("n1", "web", cib.Operation{Task: cib.TaskMonitor, Interval: 10 * time.Second, Code: cib.ExitNotRunning})
	for _, e := range []Event{
		Node("n2", "2", false), Attribute("n1", "1", "load", "3"), Attribute("n1", "1", "ping", "0"),
		Fencing("n2", cib.TaskReboot, "n1", ""), failed,
	} {
		s.Send(e)
	}
	s.Wait()
	for name, wanted := range map[string][]string{
		"all": {
			"_desc=lost _kind=node _node=n2 _nodeid=2 _node_sequence=1 _version=9.9 colour=blue size=9",
			"_kind=fencing _rc=0 _task=reboot", "_rsc=web _rc=7 _target_rc=0 _interval=10000 _status=0 _task=monitor",
		},
		"some": {"_attribute_name=ping _attribute_value=0", "_kind=fencing"},
		"off":  nil,
	} {
		got := lines(folder, name)
		if len(got) != len(wanted) {
			t.Fatalf("%s heard %q", name, got)
		}
		for i, line := range got {
			for variable := range strings.FieldsSeq(wanted[i]) {
				if !strings.Contains(line, variable+" ") {
					t.Errorf("%s: no %s in %s", name, variable, line)
				}
			}
			if strings.HasSuffix(line, "uid=0") || strings.Contains(line, "DAEMON_SECRET") {
				t.Errorf("%s has the daemon's privileges: %s", name, line)
			}
		}
	}
}

func TestAHungAgentHoldsUpNothingAndItsBacklogIsBounded(t *testing.T) {
	s, folder := setUp(t, `<alert id="hung" path="DIR/hang"/>
<alert id="fine" path="DIR/record"><select><select_fencing/></select><recipient id="r" value="DIR/fine"/></alert>`)
	for range 3 * backlog {
		s.Send(Node("n2", "2", true))
	}
	s.Send(Fencing("n2", cib.TaskOff, "n1", "no answer"))
	testenv.Eventually(t, "the other agent hears", func() bool { return len(lines(folder, "fine")) == 1 })
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting := len(s.queues["hung"].waiting); waiting > backlog {
		t.Errorf("%d events wait", waiting)
	}
}

func TestAnAgentIsKilledAtItsTimeout(t *testing.T) {
	s, _ := setUp(t, `<alert id="a" path="DIR/hang"><meta_attributes id="m">
		<nvpair id="t" name="timeout" value="50ms"/></meta_attributes></alert>`)
	s.Send(Node("n2", "2", true))
	testenv.Eventually(t, "the queue empties", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.queues) == 0
	})
}

func TestAProbeThatFindsNothingIsNoEvent(t *testing.T) {
	probe := cib.Operation{Task: cib.TaskMonitor, Code: cib.ExitNotRunning, Expect: cib.ExitNotRunning}
	if _, is := Resource("n1", "web", probe); is {
		t.Error("it is one")
	}
}

func TestTimestamp(t *testing.T) {
	at := time.Date(2026, 3, 4, 5, 6, 7, 89_123_456, time.UTC)
	for format, want := range map[string]string{
		"%H:%M:%S.%06N": "05:06:07.089123", "%F %3N": "2026-03-04 089", "%N": "089123456", "%%3N": "%3N", "%s": "1772600767",
	} {
		if got := timestamp(format, at); got != want {
			t.Errorf("%s gives %s, not %s", format, got, want)
		}
	}
}
