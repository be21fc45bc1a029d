package clients

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// pacemakerCluster is Debian's Corosync and Pacemaker on a lab's nodes.
type pacemakerCluster struct {
	t                   *testing.T
	lab                 *lab.Lab
	corosync, pacemaker []*lab.Process
}

func (p *pacemakerCluster) start() {
	p.corosync, p.pacemaker = nil, nil
	for _, n := range p.lab.Controllers {
		p.corosync = append(p.corosync, n.Spawn("corosync", "corosync", "-f"))
	}
	for _, n := range p.lab.Controllers {
		testenv.Eventually(p.t, "Corosync has quorum on "+n.Name, func() bool { return n.Try("corosync-quorumtool").Code == 0 })
		p.pacemaker = append(p.pacemaker, n.Spawn("pacemaker", "pacemakerd"))
	}
	p.await("Online: [ n1 n2 n3 ]")
}

func (p *pacemakerCluster) await(texts ...string) {
	p.t.Helper()
	n1 := p.lab.Node("n1")
	for _, text := range texts {
		testenv.Eventually(p.t, "Pacemaker shows "+text, func() bool {
			return strings.Contains(n1.Try("crm_mon", "-1").Stdout, text)
		})
	}
	n1.Run("crm_resource", "--wait", "--timeout=80")
}

func (p *pacemakerCluster) stop() {
	for _, daemons := range [][]*lab.Process{p.pacemaker, p.corosync} {
		for _, daemon := range daemons {
			daemon.Signal(syscall.SIGTERM)
		}
		for _, daemon := range daemons {
			testenv.Eventually(p.t, "Pacemaker and Corosync stop", func() bool { return !daemon.Runs() })
		}
	}
}

// startPacemaker runs Pacemaker on three nodes, with an empty configuration of the newest schema that it knows.
func startPacemaker(t *testing.T, system string, others ...string) *pacemakerCluster {
	l := lab.New(t, lab.Options{Controllers: 3, Others: others, KeepPacemaker: true, NoSetup: true, System: system})
	configurePacemaker(l)
	pacemaker := &pacemakerCluster{t: t, lab: l}
	pacemaker.start()
	return pacemaker
}

func configurePacemaker(l *lab.Lab) {
	// Neither the ids nor the order are those that Systole would choose.
	conf := "totem {\nversion: 2\ncluster_name: shop\ntoken: 10000\n}\n" +
		"quorum {\nprovider: corosync_votequorum\n}\nsystem {\nsched_rr: no\n}\nnodelist {\n"
	for i, name := range []string{"n2", "n3", "n1"} {
		conf += fmt.Sprintf("node {\nname: %s\nnodeid: %d\nring0_addr: %s\n}\n", name, 10*(i+1), l.Node(name).Address)
	}
	for _, n := range l.Controllers {
		n.WriteFile("/etc/corosync/corosync.conf", conf+"}\n", 0o644)
		// Pacemaker would otherwise wait 20 seconds before each of its two elections.
		n.Sh(`export CIB_file=/var/lib/pacemaker/cib/cib.xml; cibadmin --empty >$CIB_file
			crm_attribute --name dc-deadtime --update 4s; chown hacluster:haclient $CIB_file*`)
	}
}

// handOver takes the manual's steps from maintenance mode up to the start of Systole's agents.
func (p *pacemakerCluster) handOver() {
	n1 := p.lab.Node("n1")
	n1.Run("crm_attribute", "--name", "maintenance-mode", "--update", "true")
	n1.Systole("migrate", "prepare")
	p.stop()
	for _, n := range p.lab.Controllers {
		if n != n1 {
			n1.CopyTo(n, "/etc/systole")
		}
		n.Systole("compat", "link", "--force")
		n.StartAgent()
	}
}

func TestMigrationThereAndBackTouchesNoService(t *testing.T) {
	testenv.NeedProgram(t, "pacemakerd", "pacemaker")
	testenv.NeedProgram(t, "corosync", "corosync")
	t.Parallel()
	migrateThereAndBack(t, hostSystem)
}

func migrateThereAndBack(t *testing.T, system string) {
	pacemaker := startPacemaker(t, system)
	l := pacemaker.lab
	n1 := l.Node("n1")
	n1.RunInput(`<configuration><resources>`+
		lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 n2 n3")+
		lab.Wrap("group", "site", lab.Journalled("disk")+lab.Journalled("web", "setting", "it's"))+
		lab.Wrap("clone", "db-clone", lab.Journalled("db"), "promotable", "true")+
		`</resources><constraints>`+lab.Location("site", "n2", "10")+`
		<rsc_ticket id="needs-east" rsc="site" ticket="east" loss-policy="stop"/>
		</constraints></configuration>`, "cibadmin", "--modify", "--xml-pipe")
	n1.Run("crm_ticket", "--ticket", "east", "--grant", "--force")
	l.AwaitActive("web", "n2")
	primary := l.AwaitPromoted("db")
	pacemaker.await("Unpromoted: [")
	mark := len(l.Journal())
	untouched := func(when string) {
		t.Helper()
		if got := l.Journal()[mark:]; len(got) > 0 {
			t.Fatalf("%s, the journal has: %s", when, got)
		}
	}

	mentions(t, n1.Systole("migrate", "check"), "Nothing would stop or start", "tolerance=10.65s")
	mentions(t, n1.Try("systole", "migrate", "prepare").Stderr, "maintenance-mode")
	pacemaker.handOver()
	mentions(t, n1.Systole("migrate", "adopt"), "Systole is in charge")
	untouched("under Systole")
	mentions(t, n1.Run("crm_mon", "-1"), "Promoted: [ "+primary.Name+" ]")
	mentions(t, n1.Run("crm_node", "-l"), "10 n2 member", "30 n1 member")
	mentions(t, n1.Run("corosync-cmapctl", "nodelist"), "nodelist.node.2.name (str) = n1")

	// Systole really manages them, and what changes under it goes back too.
	n1.Run("crm_resource", "-r", "web", "-p", "setting", "-v", "o'clock")
	caused(t, l, mark, "stop web n2, start web n2")
	mark = len(l.Journal())

	n1.Systole("migrate", "back", "/tmp/back.sh")
	for _, n := range l.Controllers {
		n.StopAgent()
		n.Systole("compat", "unlink")
	}
	pacemaker.start()
	n1.Run("sh", "/tmp/back.sh")
	n1.Run("crm_attribute", "--name", "maintenance-mode", "--update", "false")
	pacemaker.await("Promoted: [ "+primary.Name+" ]", "Started n2")
	untouched("back under Pacemaker")
	mentions(t, n1.Run("crm_resource", "-r", "web", "-g", "setting"), "o'clock")

	l.Node("n2").Crash("web")
	testenv.Eventually(t, "Pacemaker recovers web", func() bool { return len(l.Journal()[mark:].Only("start")) > 0 })
}

// Pacemaker's part is played by a saved CIB and a service that runs already.
func TestMigrationAdoptsWhatRunsOnARemoteNode(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, Others: []string{"r1"}, NoSetup: true})
	n1, r1 := l.Node("n1"), l.Node("r1")
	r1.Sh("OCF_RESOURCE_INSTANCE=web /usr/lib/ocf/resource.d/lab/Journal start")
	mark := len(l.Journal())
	n1.WriteFile("/tmp/corosync.conf", "nodelist {\nnode {\nname: n1\nnodeid: 1\nring0_addr: "+n1.Address+"\n}\n}\n", 0o600)
	n1.WriteFile("/tmp/cib.xml", `<cib validate-with="pacemaker-2.10"><configuration>
		<crm_config><cluster_property_set id="options">
			<nvpair id="held" name="maintenance-mode" value="true"/></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"/></nodes>
		<resources>`+lab.Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", "n1 r1")+
		strings.Replace(lab.Primitive("r1", "ocf:pacemaker:remote", "10s", "server", r1.Address),
			"<operations>", `<operations><op id="r1-start" name="start" interval="0" timeout="2s"/>`, 1)+
		lab.Journalled("web")+`</resources>
		<constraints>`+lab.Location("web", "r1", "5")+`</constraints></configuration><status>
		<node_state id="1" uname="n1" in_ccm="true" crmd="online" join="member" expected="member"><lrm><lrm_resources>
			<lrm_resource id="r1" class="ocf" provider="pacemaker" type="remote"><lrm_rsc_op id="r1_last_0"
				operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/></lrm_resource>
		</lrm_resources></lrm></node_state>
		<node_state id="r1" uname="r1" remote_node="true" in_ccm="true"><transient_attributes id="r1">
			<instance_attributes id="status-r1"><nvpair id="r1-rack" name="rack" value="7"/></instance_attributes>
		</transient_attributes></node_state></status></cib>`, 0o600)

	mentions(t, n1.Systole("migrate", "prepare", "--file", "/tmp/cib.xml", "--corosync-conf", "/tmp/corosync.conf"),
		"r1 runs pacemaker-remoted")
	n1.StartAgent()
	l.AwaitOnline(n1)
	mentions(t, n1.Try("systole", "migrate", "adopt").Stderr, "r1 is not connected", "stays in maintenance mode")
	r1.RunInput(n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
	r1.StartAgent()
	mentions(t, n1.Systole("migrate", "adopt"), "No service was stopped or started")
	caused(t, l, mark, "")
	mentions(t, n1.Run("attrd_updater", "--query", "--node", "r1", "--name", "rack"), `value="7"`)
	mentions(t, n1.Run("crm_resource", "--locate", "-r", "web"), "running on: r1")
}
