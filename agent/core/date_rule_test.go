package core

import (
	"testing"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
)

func TestDateRuleOnPropertyTakesEffectOnTime(t *testing.T) {
	const document = `<cib><configuration><crm_config><cluster_property_set id="night">
		<rule id="r" score="0"><date_expression id="d" operation="date_spec"><date_spec id="s" hours="2-3"/></date_expression></rule>
		<nvpair id="a" name="tolerance" value="30s"/><nvpair id="b" name="stonith-action" value="off"/>
		</cluster_property_set></crm_config></configuration></cib>`
	state := &ledger.State{Revisions: []api.Revision{{Number: 1, Config: []byte(document)}}}
	n := New("n1", liveness.Identity{})
	two := time.Date(2030, 1, 1, 2, 0, 0, 0, time.Local)
	for _, step := range []struct {
		wall      time.Time
		tolerance time.Duration
		action    cib.Task
	}{
		{two.Add(-time.Second), 3 * time.Second, cib.TaskReboot},
		{two, 30 * time.Second, cib.TaskOff},
		{two.Add(2 * time.Hour), 3 * time.Second, cib.TaskReboot},
		{two.Add(time.Hour), 30 * time.Second, cib.TaskOff}, // The clock was set back.
	} {
		n.updateWorld(Input{Wall: step.wall, Ledger: state})
		if got := n.Timing().Tolerance; got != step.tolerance || n.World.Policy.Action != step.action {
			t.Errorf("at %v the tolerance is %v, and fencing is by %s", step.wall, got, n.World.Policy.Action)
		}
	}
}
