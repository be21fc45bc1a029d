package monitor

import (
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/scheduler"
)

func emptyReport(t *testing.T) *Report {
	config, err := cib.ReadConfig(cib.NewDocument())
	if err != nil {
		t.Fatal(err)
	}
	return &Report{State: scheduler.Inspect(config, &cib.Status{}, time.Now()), Sections: All}
}

func TestTextStaysTextInAPage(t *testing.T) {
	const hostile = `"><script>`
	report := emptyReport(t)
	report.Header.User = hostile
	report.Fences = []api.Fence{{Target: hostile, State: api.FenceFailed, Error: hostile}}
	if page := report.Outline().HTML(hostile, hostile); strings.Contains(page, "<script>") ||
		strings.Count(page, "&lt;script&gt;") != 5 {
		t.Error(page)
	}
}

func TestFencingHistory(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	attempt := func(target string, state api.FenceState, minute int, cause string) api.Fence {
		return api.Fence{
			Target: target, Action: cib.TaskReboot, State: state, Origin: "a", Runner: "b",
			Ended: at.Add(time.Duration(minute) * time.Minute), Error: cause,
		}
	}
	report := emptyReport(t)
	report.Sections = Fences
	report.Fences = Latest([]api.Fence{
		attempt("c", api.FenceDone, 0, ""), attempt("c", api.FenceDone, 1, ""),
		attempt("d", api.FenceFailed, 2, "no answer"), attempt("d", api.FencePending, 3, ""),
	})
	const want = `Failed Fencing Actions:
  * reboot of d by b for systole@a failed (no answer) at 2030-01-02 03:06:05Z

Fencing History:
  * reboot of d by b for systole@a pending
  * reboot of c by b for systole@a successful at 2030-01-02 03:05:05Z
`
	if got := report.Outline().Text(); got != want {
		t.Error(got)
	}
	// The controld agent looks for this.
	if xml := string(report.XML()[0].XML()); !strings.Contains(xml, `extended-status="pending"`) {
		t.Error(xml)
	}
}

func TestSpan(t *testing.T) {
	spellings := map[int]string{0: "", 40: "40ms", 7740: "7.740s", 60000: "60s", 90009: "1m30.009s", 7200000: "2h"}
	for milliseconds, want := range spellings {
		if got := span(time.Duration(milliseconds) * time.Millisecond); got != want {
			t.Errorf("%d ms: %q, want %q", milliseconds, got, want)
		}
	}
}
