package clients

import (
	"strings"
	"testing"

	"systole/integration/lab"
)

// The stand-in for ssh keeps what it is given, and the test then runs that on the node.
func TestCibsecretKeepsAValueOnTheNodesAndOutOfTheConfiguration(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 2)
	n1, n2 := l.Node("n1"), l.Node("n2")
	n1.WriteFile("/usr/local/bin/ssh", "#!/bin/sh\n[ ! -e /mnt/no-route ] || { echo no route >&2; exit 255; }\nshift 3\necho \"$*\" >/mnt/command\ncat >/mnt/input\n", 0o755)
	deliver := func() {
		n2.Sh(`read -r node command </mnt/command; [ $node = n2 ]; $command </mnt/input; rm /mnt/command`)
	}
	setting := func() string { return n1.Try("crm_resource", "-r", "db", "-g", "setting").Stdout }
	const file = "/var/lib/pacemaker/lrm/secrets/db/setting"
	n1.Systole("resource", "create", "db", "ocf:lab:Journal", "setting=it's old", "--disabled")

	n1.Sh(": >/mnt/no-route")
	mentions(t, n1.Try("cibsecret", "stash", "db", "setting").Stderr, "ssh to n2 failed (no route)")
	mentions(t, setting(), "it's old")
	n1.Sh("rm /mnt/no-route; cibsecret stash db setting")
	deliver()
	mentions(t, setting(), "lrm://")
	mentions(t, n2.Sh("cibsecret check db setting; cibsecret get db setting; stat -c %a "+file), "it's old\n600")

	n1.RunInput("-new one\n", "cibsecret", "set", "db", "setting")
	n2.Sh("echo tampered >" + file)
	mentions(t, n2.Try("cibsecret", "check", "db", "setting").Stderr, "checksum")
	n1.Run("cibsecret", "sync")
	deliver()
	l.Hook("db", `[ $action != start ] || echo "$OCF_RESKEY_setting" >/mnt/given`)
	l.Create(lab.Location("db", "n2", "INFINITY"))
	n1.Systole("resource", "enable", "db", "--wait")
	mentions(t, n1.Run("cat", "/mnt/given"), "-new one")
	if told := n1.Sh("cibadmin -Q; systole config history; systole events"); strings.Contains(told, "new one") {
		t.Errorf("the secret shows in:\n%s", told)
	}

	n1.Run("cibsecret", "unstash", "db", "setting")
	deliver()
	mentions(t, setting(), "-new one")
	n1.Sh("cibsecret set db setting last; cibsecret delete db setting")
	deliver()
	if setting() != "" || n1.Try("test", "-e", file).Code == 0 || n2.Try("test", "-e", file).Code == 0 {
		t.Error("something is left of a secret that was deleted")
	}
	for _, wrong := range [][]string{{"set", "nobody", "a", "b"}, {"-C", "set", "db", "../a", "b"}, {"get", "db", "setting"}, {"-C", "stash", "db", "a"}, {"get"}} {
		if n1.Try(append([]string{"cibsecret"}, wrong...)...).Code == 0 {
			t.Errorf("cibsecret %v succeeded", wrong)
		}
	}
}
