package clients

import (
	"strings"
	"testing"

	"systole/integration/lab"
)

func TestACLsHoldLocalUsers(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	l.Create(lab.Journalled("web", "setting", "hush"), lab.Location("web", "n1", "5"))
	l.AwaitActive("web", "n1")
	// On a follower, the caller's name has to travel to the elected node.
	n := l.Followers()[0]
	n.Sh(`groupadd -f haclient; groupadd operators
		useradd -G haclient viewer; useradd -G haclient,operators operator1; useradd -G haclient nobodys; ` +
		`useradd -G haclient boss; useradd outsider`)
	as := func(user string, want int, command string) string {
		t.Helper()
		result := n.Try("setpriv", "--reuid", user, "--regid", user, "--init-groups", "sh", "-c", command)
		if result.Code != want {
			t.Fatalf("%s as %s: want exit %d, got %v", command, user, want, result)
		}
		return result.Stdout
	}
	const denied = 4
	as("outsider", denied, "cibadmin -Q")
	as("nobodys", 0, "crm_attribute -n enable-acl -v false")

	n.RunInput(`<acls>
		<acl_role id="read">
		  <acl_permission id="all" kind="read" xpath="/cib"/>
		  <acl_permission id="hide" kind="deny" xpath="//nvpair[@name='setting' or @name='private']"/>
		</acl_role>
		<acl_role id="steer">
		  <acl_permission id="roles" kind="write" xpath="//meta_attributes/nvpair[@name='target-role']"/>
		  <acl_permission id="load" kind="write" xpath="//transient_attributes//nvpair[@name='load']"/>
		</acl_role>
		<acl_role id="rule"><acl_permission id="everything" kind="write" xpath="/cib"/></acl_role>
		<acl_target id="viewer"><role id="read"/></acl_target>
		<acl_target id="boss"><role id="rule"/></acl_target>
		<acl_group id="operators"><role id="read"/><role id="steer"/></acl_group>
		</acls>`, "cibadmin", "--create", "--scope", "configuration", "--xml-pipe")
	n.Sh("crm_attribute -n enable-acl -v true; attrd_updater -n private -U hush")
	l.Settle()
	mark := len(l.Journal())

	as("nobodys", denied, "cibadmin -Q")
	if seen := as("viewer", 0, "cibadmin -Q; crm_mon -1A; systole status; "+
		"systole config export --with-secrets"); strings.Contains(seen, "hush") || !strings.Contains(seen, "Started n1") {
		t.Fatalf("the viewer sees:\n%s", seen)
	}
	for _, command := range []string{
		"crm_resource -r web --meta -p target-role -v Stopped", "crm_attribute -n enable-acl -v false",
		"attrd_updater -n load -U 1",
		"crm_resource -r web --fail -N n1", "crm_resource --refresh", "stonith_admin --reboot n1",
	} {
		as("viewer", denied, command)
	}
	as("operator1", denied, "crm_resource -r web --meta -p priority -v 1")
	as("operator1", denied, "attrd_updater -n terminate -U true")
	caused(t, l, mark, "")

	as("operator1", 0, "attrd_updater -n load -U 1; crm_resource -r web --meta -p target-role -v Stopped")
	caused(t, l, mark, "stop web n1")
	mentions(t, as("boss", 0, "crm_resource --refresh; cibadmin -Q"), `name="setting" value="hush"`)
}
