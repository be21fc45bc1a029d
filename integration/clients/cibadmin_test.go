package clients

import (
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestEditsOfARunningClusterDoNotUndoOneAnother(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	l.Create(lab.Journalled("web", "setting", "a"), lab.Journalled("mail", "setting", "m"), lab.Location("web", "n1", "5"),
		lab.Location("mail", "n1", "5"))
	l.Settle()
	mark := len(l.Journal())
	exits := func(want int, command string) {
		t.Helper()
		if result := n1.Try("sh", "-c", command); result.Code != want {
			t.Fatalf("%s: want exit %d, got %v", command, want, result)
		}
	}

	// Replacing the whole configuration restarts only what differs.
	n1.Sh(`cibadmin -Q | sed 's/value="a"/value="b"/' | cibadmin --replace --xml-pipe`)
	caused(t, l, mark, "stop web n1, start web n1")

	n1.Sh(`cibadmin -Q >/tmp/old.xml; sed 's/value="b"/value="c"/' /tmp/old.xml >/tmp/new.xml
		crm_shadow --batch --create try; CIB_shadow=try crm_attribute --node n1 --name shadowed --update 1`)
	n2.Run("crm_attribute", "--node", "n2", "--name", "meanwhile", "--update", "1")
	exits(103, "cibadmin --replace --xml-file /tmp/new.xml")
	exits(103, "cibadmin --replace --scope configuration --xml-file /tmp/new.xml")
	exits(0, "crm_diff --no-version -o /tmp/old.xml -n /tmp/new.xml | cibadmin --patch --xml-pipe")
	exits(0, "crm_shadow --commit try --force")
	mentions(t, n2.Run("cibadmin", "-Q"), `name="meanwhile"`, `name="shadowed"`, `name="setting" value="c"`)

	exits(3, `cibadmin --delete --xpath "//lrm_resource[@id='web']"`)
	exits(3, `cibadmin --modify --scope status --xml-text '<node_state id="2" in_ccm="false"/>'`)
	exits(78, `cibadmin --delete --xml-text '<primitive id="web"/>'`)
	exits(0, "cibadmin --replace --force --xml-file /tmp/old.xml")
	if now := n2.Run("cibadmin", "-Q"); strings.Contains(now, "meanwhile") {
		t.Fatalf("--force has not brought the old configuration back:\n%s", now)
	}
	mentions(t, n1.Run("corosync-quorumtool"), "Quorate:          Yes", "n1 (local)")
}

func TestPcsFindsTheNodesAndDeletesARunningResource(t *testing.T) {
	testenv.NeedProgram(t, "pcs", "pcs")
	t.Parallel()
	findNodesWithPcs(t, hostSystem)
}

func findNodesWithPcs(t *testing.T, system string) {
	l := startOn(t, system, 3)
	n1 := l.Node("n1")
	l.Create(lab.Journalled("web"), lab.Location("web", "n1", "5"))
	caused(t, l, 0, "start web n1")

	mark := len(l.Journal())
	n1.Sh("pcs constraint location web prefers n3=10")
	caused(t, l, mark, "stop web n1, start web n3")
	mentions(t, n1.Sh("pcs status; pcs status nodes corosync; pcs quorum status"), "Cluster name: lab", "Online: n1 n2 n3",
		"Quorate:          Yes")

	mark = len(l.Journal())
	n1.Sh("pcs resource delete web")
	caused(t, l, mark, "stop web n3")
}
