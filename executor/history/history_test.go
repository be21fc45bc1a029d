package history

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"systole/cib"
)

// play applies steps such as "start=0", "probe=7", "monitor=7" (every 10 s) or "clear".
func play(record cib.Record, steps string, meta ...cib.Pair) cib.Record {
	kinds := map[string]cib.ActionKind{"clear": cib.ActionClearFailures, "forget": cib.ActionForget, "cancel": cib.ActionCancel, "fail": cib.ActionFail}
	for step := range strings.FieldsSeq(steps) {
		task, code, runs := strings.Cut(step, "=")
		a := &cib.Action{Kind: cib.ActionRun, Resource: "r", Task: cib.Task(task), Meta: meta}
		if !runs {
			a.Kind = kinds[task]
		}
		switch task {
		case "probe":
			a.Task, a.Expect = cib.TaskMonitor, cib.ExitNotRunning
		case "monitor", "cancel":
			a.Task, a.Interval = cib.TaskMonitor, 10*time.Second
		}
		result := Operation(a)
		if runs {
			result.Code = cib.ExitCode(code[0] - '0')
		}
		record = Apply(record, a, result)
	}
	return record
}

func summary(record cib.Record) string {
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
		"start=0 reload-agent=1":                "last_0:monitor=1 last_failure_0:monitor=1",
	} {
		if got := summary(play(cib.Record{}, steps)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", steps, got, want)
		}
	}
	lenient := play(cib.Record{}, "start=1 start=1", cib.Pair{Name: "start_failure_is_fatal", Value: "false"})
	if got := lenient.Failures[0].Count; got != 2 {
		t.Errorf("two failed starts that are not fatal count %d", got)
	}
}

func TestRecordsAreNeverChangedAndSlotsStayDistinct(t *testing.T) {
	steps := strings.Fields("probe=7 probe=0 start=0 start=1 stop=0 stop=1 monitor=0 monitor=7 promote=0 reload=0 clear forget cancel fail")
	rapid.Check(t, func(t *rapid.T) {
		var records []cib.Record
		var summaries []string
		var record cib.Record
		for _, step := range rapid.SliceOf(rapid.SampledFrom(steps)).Draw(t, "steps") {
			record = play(record, step)
			records, summaries = append(records, record), append(summaries, summary(record))
			for _, op := range record.History.Operations {
				if first, _ := slot(record, op.ID); !reflect.DeepEqual(first, op) {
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
	for _, stale := range []cib.Stamp{{Term: 2, Sequence: 5}, {Term: 2, Sequence: 4}, {Term: 1, Sequence: 99}} {
		if got, err := floor.Raise(stale); got != floor || !errors.Is(err, ErrStale) {
			t.Errorf("%v gives %v, %v", stale, got, err)
		}
	}
	if got, err := floor.Raise(cib.Stamp{Sequence: 99}); got != floor || err != nil {
		t.Errorf("term 0 gives %v, %v", got, err)
	}
	if got, err := floor.Raise(cib.Stamp{Term: 3}); got != (Floor{Term: 3}) || err != nil {
		t.Errorf("a new term gives %v, %v", got, err)
	}
}
