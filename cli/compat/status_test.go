package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"systole/internal/testenv"
	"systole/ops"
	"systole/ops/view"
)

// The migration failed on the source, which has since stopped the machine. Nobody knows what reached the target.
const halfMigrated = `<cib validate-with="pacemaker-3.9" have-quorum="1" dc-uuid="1"><configuration><crm_config/>
<nodes><node id="1" uname="a"/><node id="2" uname="b"/></nodes>
<resources><primitive id="vm" class="ocf" provider="heartbeat" type="Dummy"/></resources><constraints/></configuration><status>
<node_state id="1" uname="a" in_ccm="true" crmd="online" join="member" expected="member"><lrm><lrm_resources>
<lrm_resource id="vm" class="ocf" provider="heartbeat" type="Dummy">
<lrm_rsc_op id="vm_last_failure_0" operation="migrate_to" call-id="2" rc-code="1" op-status="0" interval="0"
  transition-key="1:1:0:x" migrate_source="a" migrate_target="b"/>
<lrm_rsc_op id="vm_last_0" operation="stop" call-id="3" rc-code="0" op-status="0" interval="0" transition-key="1:2:0:x"/>
</lrm_resource></lrm_resources></lrm></node_state>
<node_state id="2" uname="b" in_ccm="true" crmd="online" join="member" expected="member"><lrm><lrm_resources>
<lrm_resource id="vm" class="ocf" provider="heartbeat" type="Dummy">
<lrm_rsc_op id="vm_last_0" operation="monitor" call-id="1" rc-code="7" op-status="0" interval="0" transition-key="1:0:7:x"/>
</lrm_resource></lrm_resources></lrm></node_state>
</status></cib>`

func TestStatusAndCrmMonAgreeAboutAFailedMigration(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cib.xml")
	testenv.Must(t, os.WriteFile(file, []byte(halfMigrated), 0o600))
	var shown strings.Builder
	Run(t.Context(), "crm_mon", []string{"-1", "--xml-file", file}, nil, &shown, &shown)
	if !strings.Contains(shown.String(), "FAILED b") {
		t.Errorf("crm_mon says:\n%s", &shown)
	}
	cluster, err := view.Read(t.Context(), ops.File(file))
	testenv.Must(t, err)
	if vm, _ := cluster.Resource("vm"); vm.State != view.Failed {
		t.Errorf("status says %+v", vm)
	}
}
