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

func TestThePlanLeavesBundlesAsTheyRun(t *testing.T) {
	if report := assessBundles(t); !report.Planned || len(report.Changes) > 0 || len(report.Blockers) > 0 {
		t.Errorf("the plan is %v, and the blockers are %v", report.Changes, report.Blockers)
	}
}

func TestThePlanReplacesTheContainersOfABundleWithAGuestThatIsOutOfReach(t *testing.T) {
	report := assessBundles(t, `id="db-0_last_0" operation="start"`, `id="db-0_last_0" operation="stop"`)
	var plan []string
	for _, change := range report.Changes {
		plan = append(plan, fmt.Sprint(change.Verb, " ", change.Resource, " ", cmp.Or(change.To, change.From)))
	}
	want := "Stop db-podman-0 n1, Stop db-podman-1 n2, Stop db-1 n2, Stop redis:1 db-1, Stop ip n2, " +
		"Start db-podman-0 n1, Start db-0 n1, Start db-podman-1 n2, Start db-1 n2, Start redis:0 db-0, Promote redis:1 db-1, " +
		"Start ip n2"
	if got := strings.Join(plan, ", "); got != want || len(report.Blockers) > 0 {
		t.Errorf("the plan is %s, and the blockers are %v", got, report.Blockers)
	}
}

func TestTheCheckForeseesThatAContainerWithItsHostsRunFolderIsReplaced(t *testing.T) {
	report := assessBundles(t, `<network control-port="3124"/>`, `<network control-port="3124"/>
		<storage><storage-mapping id="run" source-dir="/run" target-dir="/run"/></storage>`)
	if notes := fmt.Sprint(report.Notes); !strings.Contains(notes, "replaces each container, since it shares /run with its host") {
		t.Errorf("the notes are %s", notes)
	}
	if len(report.Changes) == 0 || report.Changes[0].Resource != "db-podman-0" {
		t.Errorf("the plan is %v", report.Changes)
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
