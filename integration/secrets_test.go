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
