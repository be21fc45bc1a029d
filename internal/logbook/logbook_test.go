package logbook

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/testenv"
)

func texts(page api.LogPage) string {
	var all []string
	for _, entry := range page.Entries {
		all = append(all, entry.Text)
	}
	return strings.Join(all, " ")
}

func TestTheLogOutlivesItsProcessAndATornLine(t *testing.T) {
	root := paths.Root(t.TempDir())
	testenv.Must(t, os.MkdirAll(root.State("log"), 0o700))
	// This is the first version of the format.
	stored := `{"version":1}` + "\n" + `{"sequence":5,"at":"2030-01-31T03:00:00Z","level":"warn","resource":"db:1","text":"old"}` +
		"\n" + `{"sequence":6,"at":"2030-01`
	testenv.Must(t, os.WriteFile(root.State("log", currentFile), []byte(stored), 0o600))
	first := New(root)
	first.Add(api.LogEntry{Text: "written", Resource: "web"})
	first.flush()
	first.Add(api.LogEntry{Text: "unwritten"})
	if got := texts(first.Read(api.LogQuery{})); got != "old written unwritten" {
		t.Errorf("the first process reads: %s", got)
	}

	second := New(root)
	page := second.Read(api.LogQuery{Resources: []string{"db"}})
	if got := texts(page); got != "old" {
		t.Errorf("the second process reads of db: %s", got)
	}
	if got := texts(second.Read(api.LogQuery{After: page.Next})); got != "" {
		t.Errorf("with nothing new, a follower gets: %s", got)
	}
	second.Add(api.LogEntry{Text: "new"})
	if got := texts(second.Read(api.LogQuery{After: page.Next})); got != "new" {
		t.Errorf("a follower gets: %s", got)
	}
}

func TestTheLogIsBoundedAndLosesOnlyItsOldest(t *testing.T) {
	root := paths.Root(t.TempDir())
	book, output := New(root), strings.Repeat("x", 64<<10)
	const count = 400
	for i := range count {
		book.Add(api.LogEntry{Text: fmt.Sprint(i), Output: output})
		book.flush()
	}
	entries := book.Read(api.LogQuery{}).Entries
	kept := len(entries) * len(output)
	if kept < maxFileBytes || kept > 2*maxFileBytes+maxRecentBytes || book.recentBytes > maxRecentBytes {
		t.Errorf("%d bytes are kept, %d of them in memory", kept, book.recentBytes)
	}
	for i, entry := range entries {
		if entry.Text != fmt.Sprint(count-len(entries)+i) {
			t.Fatalf("entry %d of %d is %s", i, len(entries), entry.Text)
		}
	}
}

func TestAMonitorIsLoggedOnlyWhenItsAnswerChanges(t *testing.T) {
	book := New(paths.Root(t.TempDir()))
	monitor := &cib.Action{Kind: cib.ActionRun, Task: cib.TaskMonitor, Resource: "db", Interval: time.Second}
	for _, code := range []cib.ExitCode{0, 0, 0, 7, 7, 0} {
		book.Ran(monitor, cib.Operation{Code: code}, func() string { return "chatter" })
	}
	want := "monitor of db took 0s: ok monitor of db took 0s: failed, not running monitor of db took 0s: ok"
	if got := texts(book.Read(api.LogQuery{})); got != want {
		t.Errorf("got %q", got)
	}
}
