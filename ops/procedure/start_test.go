package procedure

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/testenv"
	"systole/ops"
	"systole/ops/view"
)

// everyKind has the best promotion scores on n1, where the scheduler would also put all else.
const everyKind = `<cib validate-with="pacemaker-3.9"><configuration>
<crm_config><cluster_property_set id="o"><nvpair id="f" name="stonith-enabled" value="false"/></cluster_property_set></crm_config>
<nodes>%s</nodes>
<resources>
  <group id="web">
    <primitive id="a" class="ocf" provider="p" type="t"/><primitive id="b" class="ocf" provider="p" type="t"/>
  </group>
  <clone id="db-clone">
    <meta_attributes id="m">
      <nvpair id="p" name="promotable" value="true"/><nvpair id="c" name="clone-max" value="2"/>
    </meta_attributes>
    <primitive id="db" class="ocf" provider="p" type="t"/>
  </clone>
  <bundle id="cache">
    <docker image="redis" replicas="2" promoted-max="1"/><network control-port="3122"/>
    <primitive id="redis" class="ocf" provider="p" type="t">
      <meta_attributes id="r"><nvpair id="h" name="container-attribute-target" value="host"/></meta_attributes>
    </primitive>
  </bundle>
</resources><constraints/></configuration></cib>`

func TestEachKindOfResourceIsPinnedToWhereItWas(t *testing.T) {
	nodes, status := "", &cib.Status{Quorate: true, ElectedID: "1"}
	for i := 1; i <= 3; i++ {
		nodes += fmt.Sprintf(`<node id="%[1]d" uname="n%[1]d"><instance_attributes id="s%[1]d">
			<nvpair id="d%[1]d" name="master-db" value="%[2]d"/><nvpair id="r%[1]d" name="master-redis" value="%[2]d"/>
			</instance_attributes></node>`, i, 100-i)
		status.Nodes = append(status.Nodes, cib.NodeState{
			ID: fmt.Sprint(i), Name: fmt.Sprint("n", i), InCluster: true, Online: true, Join: cib.JoinMember, Expected: cib.JoinMember,
		})
	}
	root, err := cib.ParseString(fmt.Sprintf(everyKind, nodes))
	testenv.Must(t, err)
	config, err := cib.ReadConfig(root)
	testenv.Must(t, err)
	stopped := view.At(&ops.State{Root: root, Config: config, Status: status}, time.Now())

	wanted := []home{
		{"web", cib.RoleUnknown, []string{"n3"}},
		{"db-clone", cib.RoleUnknown, []string{"n2", "n3"}}, {"db-clone", cib.RolePromoted, []string{"n3"}},
		{"cache", cib.RoleUnknown, []string{"n1", "n3"}}, {"cache", cib.RolePromoted, []string{"n3"}},
	}
	free, err := settled(stopped, root)
	testenv.Must(t, err)
	if differences := strayed(free, wanted); len(differences) != len(wanted) {
		t.Fatalf("even without pins, only these differ: %q", differences)
	}
	pinned, started := root.Clone(), stopped
	for range 2 {
		testenv.Must(t, pinHomes(started, wanted, time.Now().Add(time.Hour))(pinned))
		started, err = settled(started, pinned)
		testenv.Must(t, err)
	}
	if differences := strayed(started, wanted); len(differences) > 0 {
		t.Errorf("%q", differences)
	}
	for id, to := range map[string]string{"web": "n2", "db-clone": "n2", "cache": "n3"} {
		m, err := prepare(free, id, to)
		testenv.Must(t, err)
		pushed := root.Clone()
		testenv.Must(t, m.push(pushed, time.Now().Add(time.Hour)))
		if moved, err := settled(free, pushed); err != nil || !slices.Equal(m.hosts(moved), []string{to}) {
			t.Errorf("%s does not move to %s: %v", id, to, err)
		}
	}
	testenv.Must(t, unpinHomes(pinned))
	if !pinned.Equal(root) {
		t.Errorf("the pins leave behind: %s", pinned.XML())
	}
}
