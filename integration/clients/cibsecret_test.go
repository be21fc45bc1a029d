package clients

import (
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

const secretFile = "/var/lib/pacemaker/lrm/secrets/db/setting"

func TestCibsecretKeepsAValueOnTheNodesAndOutOfTheConfiguration(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1, n2, n3 := l.Node("n1"), l.Node("n2"), l.Node("n3")
	setting := func() string { return n1.Try("crm_resource", "-r", "db", "-g", "setting").Stdout }
	n1.Systole("resource", "create", "db", "ocf:lab:Journal", "setting=it's very old", "--disabled", "--wait")
	testenv.Eventually(t, "a scheduler input has the value", func() bool {
		return l.Leader().Try("sh", "-c", "zcat /var/lib/systole/inputs/* | grep -q 'very old'").Code == 0
	})

	n1.Run("cibsecret", "stash", "db", "setting")
	mentions(t, setting(), "lrm://")
	mentions(t, n2.Sh("cibsecret check db setting; cibsecret get db setting; stat -c %a "+secretFile), "it's very old\n600")
	for _, n := range l.Controllers {
		testenv.Eventually(t, "the value is gone from the state of "+n.Name, func() bool {
			return n.Try("sh", "-c", "find /var/lib/systole -type f | xargs zcat -f | grep -aq 'very old'").Code == 1
		})
	}

	// A node that was away, and one whose file is damaged, get the new value before they use it.
	n3.StopAgent()
	n1.RunInput("-new one\n", "cibsecret", "set", "db", "setting")
	n2.Sh("echo tampered >" + secretFile)
	mentions(t, n2.Try("cibsecret", "check", "db", "setting").Stderr, "checksum")
	n1.Run("cibsecret", "sync")
	mentions(t, n2.Run("cibsecret", "get", "db", "setting"), "-new one")
	l.Hook("db", `[ $action != start ] || echo "$OCF_RESKEY_setting" >/mnt/given`)
	l.Create(`<rsc_location id="only" rsc="db"><rule id="r" score="-INFINITY">
		<expression id="e" attribute="#uname" operation="ne" value="n3"/></rule></rsc_location>`)
	n1.Systole("resource", "enable", "db")
	n3.StartAgent()
	l.AwaitActive("db", "n3")
	l.Settle()
	mentions(t, n1.Run("cat", "/mnt/given"), "-new one")
	told := n1.Sh("cibadmin -Q; systole config history; systole events; systole audit; systole logs")
	if strings.Contains(told, "new one") {
		t.Errorf("the secret shows in:\n%s", told)
	}

	n1.Sh("systole cluster backup /tmp/saved; cibsecret -C delete db setting; systole cluster restore /tmp/saved")
	mentions(t, n2.Run("cibsecret", "get", "db", "setting"), "-new one")

	n1.Run("cibsecret", "unstash", "db", "setting")
	mentions(t, setting(), "-new one")
	n1.Sh("cibsecret set db setting last; cibsecret delete db setting")
	if setting() != "" || n1.Try("test", "-e", secretFile).Code == 0 || n2.Try("test", "-e", secretFile).Code == 0 {
		t.Error("something is left of a secret that was deleted")
	}
	for _, wrong := range [][]string{
		{"set", "nobody", "a", "b"}, {"-C", "set", "db", "../a", "b"}, {"get", "db", "setting"}, {"-C", "stash", "db", "a"}, {"get"},
	} {
		if n1.Try(append([]string{"cibsecret"}, wrong...)...).Code == 0 {
			t.Errorf("cibsecret %v succeeded", wrong)
		}
	}
}
