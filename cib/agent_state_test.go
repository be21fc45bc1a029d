package cib_test

import (
	"fmt"
	"testing"

	"systole/cib"
)

func TestAnEarlierConfigurationGetsWhatAgentsHaveWrittenSince(t *testing.T) {
	earlier, _ := parseSets(t, `<crm_config><cluster_property_set id="cib-bootstrap-options">
			<nvpair id="m" name="maintenance-mode" value="true"/></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"><instance_attributes id="nodes-1"><nvpair id="a" name="rack" value="1"/>
			<nvpair id="b" name="db-data-status" value="LATEST"/>
				<nvpair id="c" name="deleted" value="old"/></instance_attributes></node></nodes>
		<resources><primitive id="r1" class="ocf" provider="pacemaker" type="remote"/></resources><constraints/>`)
	current, _ := parseSets(t, `<crm_config><cluster_property_set id="redis_replication">
			<nvpair id="p" name="redis_REPL_INFO" value="n2"/></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"><instance_attributes id="nodes-1"><nvpair id="a" name="rack" value="2"/>
			<nvpair id="b" name="db-data-status" value="DISCONNECT"/></instance_attributes></node>
			<node id="r1" uname="r1" type="remote">
				<instance_attributes id="x"><nvpair id="y" name="seen" value="1"/></instance_attributes></node>
			<node id="r2" uname="r2" type="remote">
				<instance_attributes id="z"><nvpair id="w" name="seen" value="1"/></instance_attributes></node></nodes>`)
	key := func(node, name string) cib.AttributeKey {
		return cib.AttributeKey{Node: node, Kind: cib.InstanceAttributes, Name: name}
	}
	cib.AgentState{key("n1", "deleted"), key("r1", "seen"), key("r2", "seen")}.Keep(earlier, current)
	if left := fmt.Sprint(cib.ChangedAttributes(current, earlier)); left != "[attribute rack of n1 attribute seen of r2]" {
		t.Errorf("these differ from the present: %s in %s", left, earlier.XML())
	}
	if err := cib.Validate(earlier); err != nil {
		t.Error(err)
	}
}
