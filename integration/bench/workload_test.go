//go:build long

package bench

import (
	"fmt"
	"os/exec"
	"strings"

	"systole/integration/lab"
)

// addRemote makes a machine a remote node of the cluster.
func (c *cluster) addRemote(s stack, remote *lab.Node) {
	if s == pacemaker {
		// Debian's package conflicts with that of the controllers, so it is only unpacked.
		unpack := exec.Command("sh", "-ec", "apt-get download pacemaker-remote; dpkg -x pacemaker-remote_*.deb remote")
		unpack.Dir = c.Folder
		if output, err := unpack.CombinedOutput(); err != nil {
			c.tb.Fatalf("unpacking pacemaker-remote: %v\n%s", err, output)
		}
		c.first.Sh("install -d -g haclient -m 750 /etc/pacemaker; " +
			"head -c 256 /dev/urandom | install -g haclient -m 640 /dev/stdin /etc/pacemaker/authkey")
		for _, n := range c.Nodes[1:] {
			c.first.CopyTo(n, "/etc/pacemaker")
		}
		remote.Spawn("pacemaker", "/mnt/remote/usr/sbin/pacemaker-remoted")
	} else {
		remote.RunInput(c.first.Systole("remote", "credential", remote.Name), "systole", "remote", "join", "-")
		remote.StartAgent()
	}
	c.create("resources", lab.Primitive(remote.Name, "ocf:pacemaker:remote", "60s", "server", remote.Address))
	c.settle()
}

// deploy starts applications on the controllers. Each is a group of three that follows the
// promoted role of a clone, with a rule and a tag.
func (c *cluster) deploy(applications int) {
	resources, constraints, tags := []string{service("spare", "1h")}, []string{
		`<rsc_location id="inside" rsc-pattern="^(app|db|spare|new)" node="r1" score="-INFINITY" resource-discovery="never"/>`,
		`<rsc_location id="quiet" rsc="spare"><rule id="night" score="1">
			<date_expression id="night-e" operation="gt" start="2020-01-01"/></rule></rsc_location>`,
	}, []string(nil)
	for i := range applications {
		app, db := fmt.Sprint("app", i), fmt.Sprint("db", i)
		resources = append(resources,
			lab.Wrap("group", app, service(app+"-ip", "1h", "setting", app)+service(app+"-disk", "1h")+
				service(app+"-web", "1h", "tuning", "fast")),
			lab.Wrap("clone", db, lab.Primitive(db+"-server", "ocf:lab:Journal", "1h"), "promotable", "true", "clone-max", "3"))
		constraints = append(constraints, fmt.Sprintf(`
			<rsc_colocation id="%[1]s-with" rsc="%[1]s" with-rsc="%[2]s" with-rsc-role="Promoted" score="INFINITY"/>
			<rsc_order id="%[1]s-after" first="%[2]s" first-action="promote" then="%[1]s" then-action="start"/>
			<rsc_location id="%[1]s-zone" rsc="%[1]s"><rule id="%[1]s-r" score="10">
				<expression id="%[1]s-e" attribute="zone" operation="defined"/></rule></rsc_location>`, app, db))
		tags = append(tags, fmt.Sprintf(`<tag id="team%d"><obj_ref id="%s"/><obj_ref id="%s"/></tag>`, i, app, db))
	}
	c.create("configuration", "<resources>"+strings.Join(resources, "")+"</resources>",
		"<constraints>"+strings.Join(constraints, "")+"</constraints>", "<tags>"+strings.Join(tags, "")+"</tags>")
	c.await("the applications run", func() bool {
		return strings.Count(c.first.Run("crm_mon", "-1", "-R"), "Started") > 3*applications
	})
	c.settle()
}

// rester returns a quick wait for an idle cluster. Pacemaker's crm_resource --wait looks only every 2 s.
func (c *cluster) rester() func() {
	elected := c.elected()
	return func() {
		c.await("the elected node is idle", func() bool {
			state := elected.Try("crmadmin", "-S", elected.Name).Stdout
			if strings.Contains(state, "S_NOT_DC") { // A node that is drained hands over.
				elected = c.elected()
			}
			return strings.Contains(state, "S_IDLE")
		})
	}
}

// prepareFiles writes the files that testdata/commands.txt names.
func prepareFiles(n *lab.Node) {
	const template = `heat_template_version: 2018-08-31
resources:
  shop-web: {type: Systole::Primitive, properties: {agent: "ocf:lab:Journal"}}
`
	n.WriteFile("/tmp/stack.yaml", template, 0o644)
	n.WriteFile("/tmp/grown.yaml", template+`  shop-mail: {type: Systole::Primitive, properties: {agent: "ocf:lab:Journal"}}`, 0o644)
	n.Sh(`cd /tmp; cibadmin -Q >cib.xml; cp cib.xml saved.xml; cp cib.xml changed.xml; cibadmin -Q -o resources >resources.xml
		CIB_file=changed.xml crm_resource -r spare -m -p resource-stickiness -v 2
		crm_diff --no-version -o saved.xml -n changed.xml >patch.xml || true`)
}
