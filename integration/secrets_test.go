package integration

import (
	"strings"
	"testing"

	"systole/integration/lab"
)

func TestARemoteGetsOnlyTheSecretsThatItNeeds(t *testing.T) {
	l, r := remoteLab(t)
	n := l.Leader()
	n.Sh("cibsecret -C set db setting first; cibsecret -C set elsewhere setting private")
	l.Hook("db", `[ $action != start ] || echo "$OCF_RESKEY_setting" >/mnt/given`)
	l.Create(lab.Journalled("db", "setting", "lrm://"), lab.Location("db", "r1", "INFINITY"),
		lab.Journalled("elsewhere", "setting", "lrm://"),
		`<rsc_location id="never" rsc="elsewhere" node="r1" score="-INFINITY" resource-discovery="never"/>`)
	l.AwaitActive("db", "r1")
	l.Settle()
	n.Sh("cibsecret set db setting second; cibsecret set elsewhere setting changed")
	got := r.Sh("cat /mnt/given; cibsecret -C get db setting; ls /var/lib/pacemaker/lrm/secrets")
	if strings.Join(strings.Fields(got), " ") != "first second db" {
		t.Errorf("the value at the start, the present one and the resources with secrets are %q", got)
	}
}

func TestAReportHoldsNoValueUnderAnInnocentName(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Node("n1")
	l.Hook("db", `echo "logging in with $OCF_RESKEY_setting" >&2`)
	n.Sh(`systole resource create db ocf:lab:Journal setting=sesame-1 --wait; systole resource update db setting=sesame-2 --wait
		systole attribute set cookie=sesame-3; crm_attribute -l reboot -n passing -v sesame-4; systole report /tmp/report.tar.gz`)
	shown := n.Sh("tar -xzOf /tmp/report.tar.gz")
	if at := strings.Index(shown, "sesame"); at >= 0 || !strings.Contains(shown, "logging in with") {
		t.Errorf("the report lacks the agent's output, or has: %.300s", shown[max(0, at-200):])
	}
}
