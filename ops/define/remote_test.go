package define

import (
	"errors"
	"strings"
	"testing"

	"systole/cib"
)

func TestAddingAndRemovingRemoteNodes(t *testing.T) {
	const start = `<cib><configuration><crm_config/><nodes><node id="1" uname="n1"/></nodes>` +
		`<resources><primitive id="vm" class="ocf" provider="heartbeat" type="VirtualDomain"/></resources>` +
		`<constraints/></configuration></cib>`
	for _, c := range []struct {
		remote Remote
		want   string
	}{
		{Remote{Name: "r1", Address: "[2001:DB8::1]:4000, 192.0.2.1"}, `name="server" value="2001:db8::1,192.0.2.1"`},
		{Remote{Name: "r1", Address: "host:4000"}, `name="port" value="4000"`},
		{Remote{Name: "g1", Guest: "vm"}, `name="remote-node" value="g1"`},
		{Remote{Name: "N1"}, "there is a node N1 already"},
		{Remote{Name: "vm"}, "in use already"},
		{Remote{Name: "r1", Address: "a:1,b:2"}, "one port"},
		{Remote{Name: "g1", Guest: "absent"}, `"absent"`},
	} {
		root, _ := cib.ParseString(start)
		d := Open(root)
		if err := d.AddRemote(c.remote); err != nil {
			if !strings.Contains(err.Error(), c.want) || string(root.CompactXML()) != start {
				t.Errorf("%+v: %v, leaving %s", c.remote, err, root.CompactXML())
			}
			continue
		}
		if got := string(root.CompactXML()); !strings.Contains(got, c.want) {
			t.Errorf("%+v gives %s", c.remote, got)
		}
		d.Section("constraints").Add("rsc_location", "id", "l", "rsc", "vm", "node", c.remote.Name, "score", "1")
		err := errors.Join(d.DrainRemote(c.remote.Name), d.RemoveRemote(c.remote.Name))
		if err != nil || strings.Contains(string(root.CompactXML()), c.remote.Name) {
			t.Errorf("removing %s: %v, leaving %s", c.remote.Name, err, root.CompactXML())
		}
	}
}
