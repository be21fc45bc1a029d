package migrate

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"systole/internal/paths"
)

func assessBundles(t *testing.T, replacements ...string) *Report {
	t.Helper()
	text, err := os.ReadFile("testdata/bundles.xml")
	if err != nil {
		t.Fatal(err)
	}
	saved := strings.NewReplacer(replacements...).Replace(string(text))
	return assess(t, paths.Root(t.TempDir()), pacemakersCIB, saved, "nodeid: 7", "nodeid: 2", "nodeid: 3", "nodeid: 1")
}

func TestThePlanShowsThatGuestsAreReplacedAndPlainContainersStay(t *testing.T) {
	report := assessBundles(t)
	var plan []string
	for _, change := range report.Changes {
		plan = append(plan, fmt.Sprint(change.Verb, " ", change.Resource, " ", cmp.Or(change.To, change.From)))
	}
	want := "Stop db-podman-0 n1, Stop db-podman-1 n2, Stop ip n2, " +
		"Start db-podman-0 n1, Start db-0 n1, Start db-podman-1 n2, Start db-1 n2, Start redis:0 db-0, Promote redis:1 db-1, " +
		"Start ip n2"
	if got := strings.Join(plan, ", "); got != want || len(report.Blockers) > 0 {
		t.Errorf("the plan is %s, and the blockers are %v", got, report.Blockers)
	}
}

func TestContainerOptionsThatCouldNotBeUsedAgainAreInTheWay(t *testing.T) {
	report := assessBundles(t, "--user=root", "--first", "</resources>",
		`<primitive id="single" class="ocf" provider="heartbeat" type="docker">
		<instance_attributes id="s"><nvpair id="o" name="run_opts" value="--second"/></instance_attributes></primitive></resources>`)
	if len(report.Blockers) != 2 || !strings.Contains(report.Blockers[0].Text, "first") ||
		!strings.Contains(report.Blockers[1].Text, "second") {
		t.Errorf("the blockers are %v", report.Blockers)
	}
}
