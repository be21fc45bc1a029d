package clients

import (
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestAnEditedCopyUndoesNobodysChange(t *testing.T) {
	t.Parallel()
	n := lab.Start(t, 1).Node("n1")
	for name, tools := range map[string][2]string{
		"cibadmin": {"cibadmin -Q >/tmp/copy.xml", "cibadmin --replace --scope configuration --xml-file /tmp/copy.xml"},
		"systole":  {"systole config export >/tmp/copy.xml", "systole config import /tmp/copy.xml"},
	} {
		take, push := tools[0], tools[1]
		edit := func(value string) {
			n.Sh("for i in 1 2 3; do CIB_file=/tmp/copy.xml crm_attribute -N n1 -l forever -n mine -v " + value + "$i; done")
		}
		attributes := func() string {
			return n.Sh("for name in mine theirs agents; do crm_attribute -l forever -n $name -G -q -d none; done | xargs")
		}

		// An agent's write does not stand in the way and is kept; nor does the same copy's earlier push.
		n.Sh(take + "; OCF_RESOURCE_INSTANCE=db crm_attribute -l forever -n agents -v " + name)
		edit("first")
		n.Sh(push)
		edit("second")
		n.Sh(push)
		mentions(t, attributes(), "second3 none "+name)

		n.Sh("crm_attribute -l forever -n theirs -v kept")
		edit("third")
		mentions(t, n.Try("sh", "-c", push).Stderr, "has changed since this copy was taken", "set attribute theirs")
		mentions(t, attributes(), "second3 kept "+name)
		n.Sh(push + " --force")
		mentions(t, attributes(), "third3 none")
	}
}

func TestPcsPushesNoCopyOverAnothersChange(t *testing.T) {
	t.Parallel()
	testenv.NeedProgram(t, "pcs", "pcs")
	n := lab.Start(t, 1).Node("n1")
	n.Sh(`pcs cluster cib /tmp/copy.xml
		for i in 1 2 3; do pcs -f /tmp/copy.xml node attribute n1 mine=$i; done
		crm_attribute -l forever -n theirs -v kept`)
	for _, scope := range []string{"", "--config"} {
		mentions(t, n.Try("sh", "-c", "pcs cluster cib-push /tmp/copy.xml "+scope).Stderr,
			"older than existing")
	}
	mentions(t, n.Sh("crm_attribute -l forever -n theirs -G -q"), "kept")
}
