package clients

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// script runs commands on a node. Each line is "COMMAND => OUTPUT", where the
// output's lines are joined by "|" and a failure is "exit N".
func script(t *testing.T, n *lab.Node, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), "=>")
		result := n.Try("sh", "-c", command)
		got := strings.ReplaceAll(strings.TrimSpace(result.Stdout), "\n", "|")
		if result.Code != 0 {
			got = fmt.Sprint("exit ", result.Code)
		}
		if got != strings.TrimSpace(want) {
			t.Errorf("%s\ngave %s", strings.TrimSpace(line), result)
		}
	}
}

// The tools' calls that need a running cluster. Those on files are compared with Pacemaker's.
func TestTools(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	l.Create(lab.Journalled("web"), lab.Location("web", "n1", "100"),
		lab.Wrap("clone", "dbs", lab.Journalled("db"), "promotable", "true"))
	l.AwaitPromoted("db")
	l.Settle()

	t.Run("membership", func(t *testing.T) {
		script(t, n2, `
			crm_node -n => n2
			crm_node -i => 2
			crm_node -l => 1 n1 member|2 n2 member|3 n3 member
			crm_node -p => n1 n2 n3
			crm_node -q => 1
			crm_node -N 3 => n3
			crm_node -N 9 => exit 68
			crm_node -R n3 --force => exit 3
			crm_mon -s => CLUSTER OK: 3 nodes online, 5 resource instances configured`)
		// A busy machine may cause an election at any time.
		testenv.Eventually(t, "crmadmin knows the elected node", func() bool {
			leader, follower := l.Leader().Name, l.Followers()[0].Name
			return n2.Try("sh", "-c", "crmadmin -D; crmadmin -S "+leader+"; crmadmin -q -S "+follower).Stdout ==
				"Designated Controller is: "+leader+"\nController on "+leader+" in state S_IDLE: ok\nS_NOT_DC\n"
		})
	})

	t.Run("attributes", func(t *testing.T) {
		script(t, n2, `
			attrd_updater -n a -Q => exit 78
			attrd_updater -n a -U 5; attrd_updater -n a -Q => name="a" host="n2" value="5"
			attrd_updater -n a -N n3 -v value+=2; attrd_updater -n a -A => name="a" host="n2" value="5"|name="a" host="n3" value="2"
			crm_attribute -l reboot -n a => scope=status  name=a value=5
			crm_attribute -l reboot -n a -D; crm_attribute -l reboot -n a => exit 105
			crm_attribute -l reboot -n a -N nowhere -v 1 => exit 105
			attrd_updater -p -n secret -U 1; attrd_updater -n secret -Q => name="secret" host="n2" value="1"
			crm_attribute -l reboot -n secret => exit 105
			attrd_updater -n slow -B 1 -d 1h; cibadmin -Q --xpath '//nvpair[@name="slow"]' => exit 105
			crm_attribute -l forever -n site -v east; crm_attribute -N n2 -n site -q => east
			crm_attribute -N n2 -n site -D => Deleted nodes attribute: id=nodes-2-site name=site
			crm_attribute -p db -G -q => 5
			crm_master -r db -l reboot -G -q => 5
			crm_standby -G => scope=status  name=standby value=off
			crm_ticket -t site -g => exit 4
			crm_ticket -t site -g -f -S owner -v east; crm_ticket -t site -G granted; crm_ticket -t site -G owner => true|east
			for i in $(seq 20); do crm_ticket -t site -S k$i -v 1 & done; crm_ticket -t site -r -f; wait; `+
			`crm_ticket -t site -G granted; crm_ticket -t site -q | grep -o ' k[0-9]*=' | wc -l => false|20
			crm_ticket -t site -C -f; crm_ticket -w => Cleaned up site`)
		n2.Run("attrd_updater", "--refresh")
		testenv.Eventually(t, "the delayed value is published", func() bool {
			return strings.Contains(n1.Run("cibadmin", "-Q"), `name="slow"`)
		})
	})

	t.Run("concurrent edits all survive", func(t *testing.T) {
		var writers sync.WaitGroup
		for _, n := range l.Controllers {
			writers.Go(func() { script(t, n, strings.Repeat("crm_attribute -N n1 -n counter -v value++ =>\n", 10)) })
		}
		writers.Wait()
		script(t, n1, "crm_attribute -N n1 -n counter -q => 30")
	})

	t.Run("resources", func(t *testing.T) {
		mark, before := len(l.Journal()), n1.Run("cibadmin", "-Q", "-o", "configuration")
		script(t, n2, `
			crm_resource -r web --restart =>
			crm_resource -r web --restart -N n3 => exit 105
			crm_resource -r web -W => resource web is running on: n1`)
		caused(t, l, mark, "stop web n1, start web n1")
		if after := n1.Run("cibadmin", "-Q", "-o", "configuration"); after != before {
			t.Errorf("a restart changed the configuration:\n%s", after)
		}
		script(t, n2, `
			crm_resource -r web -F -N n1; crm_resource --wait; crm_failcount -r web -N n1 -G -q => 1
			crm_failcount -r web -N n1 -D; crm_resource --wait; crm_failcount -r web -N n1 -G -q => Cleaned up web on n1|0
			crm_resource -r nothing -C => exit 105
			crm_resource -r web --force-check => exit 7
			crm_resource -r dbs --force-start => exit 107
			cibadmin -Q | CIB_file=/dev/stdin crm_mon -X | grep -c 'resource id="db".*active="true"' => 3`)

		l.Hook("web", `[ $action != stop ] || while [ ! -e /mnt/go-on ]; do sleep 0.05; done`)
		n2.Run("crm_resource", "-r", "web", "-m", "-p", "target-role", "-v", "Stopped")
		if result := n2.Try("crm_resource", "--wait", "--timeout", "2"); result.Code != 124 ||
			!strings.Contains(result.Stderr, "stop of web on n1") {
			t.Errorf("waiting for a stop that hangs: %s", result)
		}
		script(t, n2, "touch /mnt/go-on; crm_resource --wait =>")
	})

	t.Run("a page that is kept up to date", func(t *testing.T) {
		testenv.NeedFile(t, "/usr/lib/ocf/resource.d/pacemaker/ClusterMon", "pacemaker-resource-agents")
		l.Create(lab.Primitive("page", "ocf:pacemaker:ClusterMon", "1s", "htmlfile", "/run/page.html", "update", "1"),
			lab.Location("page", "n1", "INFINITY"))
		testenv.Eventually(t, "the page shows its own resource", func() bool {
			return strings.Contains(n1.Try("cat", "/run/page.html").Stdout,
				"<li>page\t(ocf:pacemaker:ClusterMon):\t Started n1</li>")
		})
		script(t, n1, "crm_resource -r page --force-check | head -1 => Operation force-check for page "+
			"(ocf:pacemaker:ClusterMon) returned 0 (ok)")
	})

	t.Run("fencing", func(t *testing.T) {
		script(t, n1, `
			stonith_admin -L => power|1 fence device found
			stonith_admin -l stranger => 0 fence devices found
			stonith_admin -s power => n1|n2|n3
			stonith_admin -Q power =>
			stonith_admin -Q nothing => exit 105
			stonith_admin -R another -a fence_lab => exit 3
			stonith_admin -K -a fence_lab => Validation of fence_lab succeeded
			stonith_admin -h n3 => Node n3 has never been fenced
			stonith_admin -F stranger => exit 105
			stonith_admin -B n3 && stonith_admin -B n3 --tolerance 600 =>
			stonith_admin -H '*' --output-as xml | grep -c 'action="reboot" target="n3".*status="success"' => 1
			crm_mon -1 -m | grep -c 'reboot of n3 by n.* successful' => 1
			crm_resource --wait; crm_node -l => 1 n1 member|2 n2 member|3 n3 lost
			stonith_admin -H n3 -c -q; stonith_admin -H n3 => 0 events found`)
		if fenced := fmt.Sprint(l.Fenced()); fenced != "[n3]" {
			t.Errorf("fenced: %s", fenced)
		}
	})
}

func TestFencingTheElectedNodeReportsSuccess(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	leader, caller := l.Leader(), l.Node("n1")
	if caller == leader {
		caller = l.Node("n2")
	}
	caller.Run("stonith_admin", "--reboot", leader.Name)
	if fenced := fmt.Sprint(l.Fenced()); fenced != "["+leader.Name+"]" {
		t.Errorf("fenced: %s", fenced)
	}
}
