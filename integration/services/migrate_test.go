package services

import (
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
)

// Pacemaker's part is played by a saved CIB, and by containers that run already and do not answer.
func TestMigrationKeepsPlainContainersAndReplacesAGuestThatItCannotTakeOver(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, Machines: true, NoLinks: true, NoSetup: true})
	n := l.Node("n1")
	n.StartDocker(lab.BusyboxImage)
	n.WriteFile("/srv/Web", webAgent, 0o755)
	for _, name := range []string{"plain-docker-0", "web-docker-0"} {
		n.Privileged("docker", "run", "--detach", "--init", "--network=host", "--name", name, lab.BusyboxImage, "sleep", "1d")
	}
	n.Sh("OCF_RESOURCE_INSTANCE=other /usr/lib/ocf/resource.d/lab/Journal start")
	plain, guest, mark := incarnation(n, "plain-docker-0"), incarnation(n, "web-docker-0"), len(l.Journal())
	n.WriteFile("/tmp/corosync.conf", "nodelist {\nnode {\nname: n1\nnodeid: 1\nring0_addr: "+n.Address+"\n}\n}\n", 0o600)
	n.WriteFile("/tmp/cib.xml", `<cib validate-with="pacemaker-3.9"><configuration>
		<crm_config><cluster_property_set id="options">
			<nvpair id="held" name="maintenance-mode" value="true"/></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"/></nodes>
		<resources>`+lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1")+lab.Journalled("other")+`
		<bundle id="plain"><docker image="`+lab.BusyboxImage+`" network="host" run-command="sleep 1d"/></bundle>
		<bundle id="web"><docker image="`+lab.BusyboxImage+`" network="host"/><network control-port="3124"/>
			<storage>
				<storage-mapping id="pages" source-dir-root="/srv/pages" target-dir="/pages"/>
				<storage-mapping id="agent" source-dir="/srv/Web" target-dir="/usr/lib/ocf/resource.d/lab/Web" options="ro"/>
			</storage>
			<primitive id="httpd" class="ocf" provider="lab" type="Web"/>
		</bundle></resources><constraints/></configuration></cib>`, 0o600)

	n.Systole("migrate", "prepare", "--file", "/tmp/cib.xml", "--corosync-conf", "/tmp/corosync.conf")
	n.StartAgent()
	refused := n.Try("systole", "migrate", "adopt")
	if refused.Code != 10 || !strings.Contains(refused.Stdout, "web-docker-0") || strings.Contains(refused.Stdout, "plain") {
		t.Errorf("without --force: %s", refused)
	}
	if !strings.Contains(refused.Stderr, "web-docker-0 on n1 cannot be taken over as it runs: no pacemaker-remoted runs in it") {
		t.Errorf("it does not say why: %s", refused)
	}
	n.Systole("migrate", "adopt", "--force")
	expectNoFailures(t, l)
	if r := inspect(l).Resource("web").Replicas[0].Inner; r.Role != cib.RoleStarted {
		t.Errorf("the resource in the bundle is %s", r.Role)
	}
	if incarnation(n, "plain-docker-0") != plain || incarnation(n, "web-docker-0") == guest || len(l.Journal()) > mark {
		t.Errorf("not exactly the guest's container was replaced; the journal has %s", l.Journal()[mark:])
	}
	if constraints := l.State().Config.Locations; len(constraints) > 0 {
		t.Errorf("constraints are left: %+v", constraints)
	}

	refused = n.Try("systole", "migrate", "back", "/tmp/back.sh")
	if !strings.Contains(refused.Stderr, "resource disable web --wait") {
		t.Errorf("the way back, with a guest running: %s", refused)
	}
	n.Systole("resource", "disable", "web", "--wait")
	n.Systole("migrate", "back", "/tmp/back.sh")
}
