package migrate

import (
	"fmt"
	"strings"
	"testing"

	"systole/cib"
	"systole/internal/paths"
	"systole/internal/settings"
)

const corosyncConf = `# A comment
totem {
	cluster_name: shop
}
quorum {
	provider: corosync_votequorum
	two_node: 1
}
nodelist {
	node {
		nodeid: 7
		ring0_addr: 192.0.2.2
		ring1_addr: 2001:db8::2
	}
	node {
		name: n1
		nodeid: 3
		ring0_addr: 192.0.2.1
	}
}
`

// In this cluster a failure keeps web off the node that it prefers.
const pacemakersCIB = `<cib validate-with="pacemaker-3.5" have-quorum="1" dc-uuid="3"><configuration>
<crm_config><cluster_property_set id="options">
  <nvpair id="fencing" name="stonith-enabled" value="false"/><nvpair id="held" name="maintenance-mode" value="true"/>
</cluster_property_set></crm_config>
<nodes><node id="3" uname="n1"/><node id="7" uname="n2"/></nodes>
<resources><primitive id="web" class="ocf" provider="heartbeat" type="Dummy"/></resources>
<constraints><rsc_location id="home" rsc="web" node="n1" score="5"/></constraints>
</configuration><status>
<node_state id="3" uname="n1" in_ccm="true" crmd="online" join="member" expected="member">
  <transient_attributes id="3"><instance_attributes id="status-3">
  <nvpair id="count" name="fail-count-web#start_0" value="INFINITY"/>
</instance_attributes></transient_attributes></node_state>
<node_state id="7" uname="n2" in_ccm="true" crmd="online" join="member" expected="member"><lrm><lrm_resources>
  <lrm_resource id="web" class="ocf" provider="heartbeat" type="Dummy">
    <lrm_rsc_op id="web_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
  </lrm_resource>
</lrm_resources></lrm></node_state>
</status></cib>`

func assess(t *testing.T, root paths.Root, replacements ...string) *Report {
	t.Helper()
	edit := strings.NewReplacer(replacements...)
	document, err := cib.ParseString(edit.Replace(pacemakersCIB))
	if err != nil {
		t.Fatal(err)
	}
	report, err := Assess(root, edit.Replace(corosyncConf), document)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestTheReportForeseesAMoveAndPrepareKeepsIDsAndOrder(t *testing.T) {
	root := paths.Root(t.TempDir())
	report := assess(t, root, "\n", "\r\n", "# A", "\ufeff# A")
	if len(report.Blockers) > 0 || !strings.Contains(fmt.Sprint(report.Notes), "fail count of INFINITY on n1") {
		t.Errorf("blockers %v, notes %v", report.Blockers, report.Notes)
	}
	if len(report.Changes) != 1 || report.Changes[0].From != "n2" || report.Changes[0].To != "n1" {
		t.Errorf("without its fail count web goes home, but the plan is %+v", report.Changes)
	}
	for range 2 {
		if err := report.Prepare(root); err != nil {
			t.Fatal(err)
		}
	}
	written, err := settings.Load(root)
	if want := "[{n2 7 [192.0.2.2 2001:db8::2] false} {n1 3 [192.0.2.1] false}]"; err != nil ||
		fmt.Sprint(written.Controllers) != want {
		t.Fatalf("got %v, %v; want %s", written, err, want)
	}
}

func TestWhatCannotCarryOverIsRefusedByName(t *testing.T) {
	const agent = `provider="heartbeat" type="Dummy"/></resources>`
	for _, c := range [][3]string{
		{agent, `provider="pacemaker" type="controld"/></resources>`, "DLM"},
		{agent, `provider="heartbeat" type="lvmlockd"/></resources>`, "lvmlockd"},
		{agent, `provider="pacemaker" type="booth-site"/></resources>`, "booth"},
		{agent, `provider="heartbeat" type="Filesystem"><instance_attributes id="p">
			<nvpair id="q" name="fstype" value="gfs2"/></instance_attributes></primitive></resources>`, "GFS2"},
		{"</resources>", `<primitive id="sbd" class="stonith" type="fence_sbd"/></resources>`, "must name 1 to 3 disks"},
		{"</resources>", `<primitive id="old" class="stonith" type="external/ipmi"/></resources>`, "Linux-HA"},
		{"</resources>", `<primitive id="check" class="nagios" type="check_tcp"/></resources>`, "nagios"},
		{"two_node: 1", "device {\nmodel: net\n}", "qdevice"},
		{"nodeid: 7", "nodeid: 7\nquorum_votes: 2", "quorum_votes"},
		{"</nodes>", `<node id="9" uname="n9"/></nodes>`, "not in corosync.conf"},
		{`"n1" in_ccm="true" crmd="online"`, `"n1" in_ccm="false" crmd="offline"`, "not online"},
	} {
		root := paths.Root(t.TempDir())
		report := assess(t, root, c[0], c[1])
		if !strings.Contains(fmt.Sprint(report.Blockers), c[2]) || report.Prepare(root) == nil {
			t.Errorf("want %s refused, got %v", c[2], report.Blockers)
		}
	}
}

func TestATokenThatIsNoNumberIsNotTakenForZero(t *testing.T) {
	_, err := parseCorosync("totem {\n token: 10000 # slow disks\n}")
	if err == nil || !strings.Contains(err.Error(), "line 2: token") {
		t.Errorf("got %v", err)
	}
}

func FuzzCorosyncConf(f *testing.F) {
	f.Add(corosyncConf)
	f.Add("}\n{\na:")
	f.Fuzz(func(t *testing.T, text string) {
		if report, err := Assess("/nonexistent", text, cib.NewDocument()); err == nil && len(report.Nodes) == 0 {
			t.Error("a cluster without nodes is accepted")
		}
	})
}
