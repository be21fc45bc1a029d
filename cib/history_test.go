package cib

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// play applies steps such as "start=0", "probe=7", "monitor=7" (every 10 s),
// "watch=7" (a monitor for the role Stopped) or "clear".
func play(record Record, steps string, meta ...Pair) Record {
	kinds := map[string]ActionKind{"clear": ActionClearFailures, "forget": ActionForget, "cancel": ActionCancel, "fail": ActionFail}
	for step := range strings.FieldsSeq(steps) {
		task, code, runs := strings.Cut(step, "=")
		a := &Action{Kind: ActionRun, Resource: "r", Task: Task(task), Meta: meta}
		if !runs {
			a.Kind = kinds[task]
		}
		switch task {
		case "probe":
			a.Task, a.Expect = TaskMonitor, ExitNotRunning
		case "watch":
			a.Task, a.Interval, a.Expect = TaskMonitor, time.Second, ExitNotRunning
		case "monitor", "cancel":
			a.Task, a.Interval = TaskMonitor, 10*time.Second
		}
		result := a.Operation()
		if last := record.History.Latest(); last != nil {
			result.Call = last.Call + 1
		}
		if runs {
			result.Code = ExitCode(code[0] - '0')
		}
		record = record.Apply(a, result)
	}
	return record
}

func summary(record Record) string {
	var parts []string
	for _, op := range record.History.Operations {
		parts = append(parts, fmt.Sprintf("%s:%s=%d", strings.TrimPrefix(op.ID, "r_"), op.Task, op.Code))
	}
	slices.Sort(parts)
	for _, failure := range record.Failures {
		count, _ := failure.Attributes("")
		parts = append(parts, strings.TrimPrefix(count.Name, "fail-count-")+"="+count.Value)
	}
	return strings.Join(parts, " ")
}

func TestSlotsAndCounts(t *testing.T) {
	for steps, want := range map[string]string{
		"probe=7 start=0 monitor=0 notify=1":    "last_0:start=0 monitor_10000:monitor=0",
		"probe=0":                               "last_0:monitor=0 last_failure_0:monitor=0",
		"probe=0 stop=0 start=0 promote=0":      "last_0:promote=0",
		"probe=1":                               "last_0:monitor=1 last_failure_0:monitor=1",
		"start=1 stop=0":                        "last_0:stop=0 last_failure_0:start=1 #start_0=INFINITY",
		"stop=1 stop=1":                         "last_0:stop=1 last_failure_0:stop=1 #stop_0=INFINITY",
		"start=0 monitor=7 monitor=0 monitor=1": "last_0:start=0 last_failure_0:monitor=1 monitor_10000:monitor=1 #monitor_10000=2",
		"start=0 monitor=7 stop=0":              "last_0:stop=0 last_failure_0:monitor=7 #monitor_10000=1",
		"start=0 monitor=0 promote=1":           "last_0:promote=1 last_failure_0:promote=1 #promote_0=1",
		"start=0 monitor=0 migrate_to=1":        "last_0:migrate_to=1 last_failure_0:migrate_to=1",
		"start=0 monitor=0 cancel":              "last_0:start=0",
		"start=0 fail":                          "last_0:start=0 last_failure_0:asyncmon=1 #asyncmon_0=1",
		"start=0 monitor=7 monitor=0 clear":     "last_0:start=0 monitor_10000:monitor=0",
		"start=1 forget":                        "",
		"start=0 monitor=0 reload-agent=0":      "last_0:start=0 monitor_10000:monitor=0",
		"probe=8 reload-agent=0":                "last_0:promote=0",
		"start=0 promote=0 reload=0 reload=0":   "last_0:promote=0",
		"start=0 reload-agent=1":                "last_0:reload-agent=1 last_failure_0:reload-agent=1 #reload-agent_0=1",
	} {
		if got := summary(play(Record{}, steps)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", steps, got, want)
		}
	}
	lenient := play(Record{}, "start=1 start=1", Pair{Name: "start_failure_is_fatal", Value: "false"})
	if got := lenient.Failures[0].Count; got != 2 {
		t.Errorf("two failed starts that are not fatal count %d", got)
	}
}

func TestRecordsAreNeverChangedAndSlotsStayDistinct(t *testing.T) {
	steps := strings.Fields("probe=7 probe=0 start=0 start=1 stop=0 stop=1 monitor=0 monitor=7 " +
		"promote=0 reload=0 clear forget cancel fail")
	rapid.Check(t, func(t *rapid.T) {
		var records []Record
		var summaries []string
		var record Record
		for _, step := range rapid.SliceOf(rapid.SampledFrom(steps)).Draw(t, "steps") {
			record = play(record, step)
			records, summaries = append(records, record), append(summaries, summary(record))
			for _, op := range record.History.Operations {
				if *record.History.Slot(op.ID) != op {
					t.Fatalf("two entries in one slot: %s", summary(record))
				}
			}
		}
		for i, earlier := range records {
			if summary(earlier) != summaries[i] {
				t.Fatalf("%s became %s", summaries[i], summary(earlier))
			}
		}
	})
}

func TestFloor(t *testing.T) {
	floor := Floor{Term: 2, Sequence: 5}
	for _, stale := range []Stamp{{Term: 2, Sequence: 5}, {Term: 2, Sequence: 4}, {Term: 1, Sequence: 99}} {
		if got, err := floor.Raise(stale); got != floor || !errors.Is(err, ErrStale) {
			t.Errorf("%v gives %v, %v", stale, got, err)
		}
	}
	if got, err := floor.Raise(Stamp{Sequence: 99}); got != floor || err != nil {
		t.Errorf("term 0 gives %v, %v", got, err)
	}
	if got, err := floor.Raise(Stamp{Term: 3}); got != (Floor{Term: 3}) || err != nil {
		t.Errorf("a new term gives %v, %v", got, err)
	}
}

func TestPresence(t *testing.T) {
	for steps, want := range map[string]Presence{
		"": Absent, "probe=5": Absent, "probe=2": Absent, "start=0 forget": Absent,
		"probe=7": Stopped, "probe=7 watch=7": Stopped, "start=1 stop=0 watch=7": Stopped, "promote=1 stop=0": Stopped,
		"probe=0": Active, "probe=1": Active, "probe=6": Active, "start=1": Active, "start=0 monitor=7": Active,
		"start=0 reload=5": Active, "start=0 stop=1": Active, "stop=0 watch=0": Active, "start=0 migrate_to=0": Active,
		"promote=0 demote=0": Active, "promote=0 monitor=9 demote=0 stop=1": Active, "promote=0 demote=7": Active,
		"promote=0 demote=1 stop=0 start=0": Active,
		"probe=8":                           Promoted, "probe=9": Promoted,
		"start=0 promote=1": Promoted, "start=0 monitor=8": Promoted,
		"promote=0 demote=1": Promoted, "promote=0 monitor=9 demote=1 stop=1 stop=1": Promoted, "promote=0 stop=1 clear": Promoted,
		"promote=0 reload=1": Promoted, "promote=0 fail": Promoted,
	} {
		history := play(Record{}, steps).History
		if got := history.Presence(); got != want {
			t.Errorf("%q leaves it %s, want %s", steps, got, want)
		}
		root := NewElement("cib")
		WriteStatus(root, &Status{Nodes: []NodeState{{ID: "1", Resources: []History{history}}}})
		status, err := ReadStatus(root)
		if err != nil {
			t.Fatal(err)
		}
		if got := status.Nodes[0].Resources[0].Presence(); got != want {
			t.Errorf("%q, read back from XML, leaves it %s, want %s", steps, got, want)
		}
	}
}

func TestPendingOperationsComeLast(t *testing.T) {
	history := History{Operations: []Operation{
		{Task: TaskPromote, Call: -1, Outcome: OutcomePending, Changed: 20},
		{Task: TaskMonitor, Call: 8, Changed: 20}, {Task: TaskStart, Call: 7, Changed: 10},
	}}
	order := history.InOrder()
	if order[0].Task != TaskStart || order[2].Task != TaskPromote || history.Latest() != order[2] || history.Presence() != Promoted {
		t.Errorf("the order is %s, %s, %s", order[0].Task, order[1].Task, order[2].Task)
	}
}

func TestSplitInstance(t *testing.T) {
	for id, want := range map[string][2]string{
		"db": {"db"}, "db:12": {"db", "12"}, "db:": {"db:"}, ":1": {":1"}, "a:b": {"a:b"}, "a:b:0": {"a:b", "0"},
	} {
		if resource, number := SplitInstance(id); [2]string{resource, number} != want {
			t.Errorf("%q is %q and %q", id, resource, number)
		}
	}
}
