package view

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"systole/internal/testenv"
	"systole/ops"
)

func TestManyStoppedResourcesAreExplainedOnlyOnceTheClusterHasSettled(t *testing.T) {
	for _, c := range []struct {
		stopped            int
		settled, onlyNamed bool
	}{{maxExplained, false, false}, {maxExplained + 1, true, false}, {maxExplained + 1, false, true}} {
		var resources strings.Builder
		for i := range c.stopped {
			fmt.Fprintf(&resources, `<primitive id="web%d" class="ocf" provider="pacemaker" type="Dummy"/>`, i)
		}
		path := filepath.Join(t.TempDir(), "cib.xml")
		testenv.Must(t, os.WriteFile(path, []byte(`<cib have-quorum="1"><configuration><crm_config><cluster_property_set id="set">
			<nvpair id="unfenced" name="stonith-enabled" value="false"/></cluster_property_set></crm_config>
			<nodes><node id="1" uname="offline"/></nodes>
			<resources>`+resources.String()+`</resources><constraints/></configuration><status/></cib>`), 0o600))
		state, err := ops.File(path).Read(t.Context())
		testenv.Must(t, err)
		state.Revision, state.Cluster.Progress.Settled = 1, c.settled

		problems := At(state, time.Now()).resourceProblems()
		if CountErrors(problems) == 0 {
			t.Fatalf("%+v: there is no error", c)
		}
		if onlyNamed := strings.HasPrefix(problems[0].Text, "Not yet running"); onlyNamed != c.onlyNamed {
			t.Errorf("%+v: the problems are %v", c, problems)
		}
	}
}
