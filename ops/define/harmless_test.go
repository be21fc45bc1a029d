package define

import (
	"slices"
	"strings"
	"testing"

	"systole/cib"
)

func TestAReportShowsOnlyValuesThatAreKnownToBeHarmless(t *testing.T) {
	root, err := cib.ParseString(`<cib><configuration>
		<crm_config><cluster_property_set id="o"><nvpair id="a" name="tolerance" value="5s"/>
			<nvpair id="b" name="own" value="sesame1"/></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"><instance_attributes id="n">
			<nvpair id="c" name="rack" value="r7"/><nvpair id="d" name="note" value="sesame2"/></instance_attributes></node></nodes>
		<resources><primitive id="postgres" class="lsb" type="x" description="log in with sesame3">
			<instance_attributes id="p"><nvpair id="e" name="ip" value="192.0.2.1"/><nvpair id="f" name="word" value="sesame4"/>
				<nvpair id="g" name="pin" value="4711"/><nvpair id="h" name="user" value="postgres"/></instance_attributes>
			<meta_attributes id="m"><nvpair id="i" name="target-role" value="Stopped"/>
				<nvpair id="j" name="mine" value="sesame5"/></meta_attributes>
		</primitive><bundle id="site"><docker image="nginx" options="-e W=sesame6" run-command="run sesame7"/></bundle></resources>
		<constraints><rsc_location id="l" rsc="postgres"><rule id="r" score="1">
			<expression id="x" attribute="rack" operation="defined"/></rule></rsc_location></constraints>
		</configuration><status><node_state id="1"><transient_attributes id="1"><instance_attributes id="s">
			<nvpair id="k" name="master-db" value="100"/><nvpair id="q" name="cookie" value="sesame8"/>
				</instance_attributes></transient_attributes></node_state></status></cib>`)
	if err != nil {
		t.Fatal(err)
	}
	masked, taken := MaskAllButHarmless(t.Context(), root, nil)
	shown := string(masked.XML())
	for _, value := range []string{"5s", "r7", "192.0.2.1", "Stopped", "nginx", `"100"`} {
		if !strings.Contains(shown, value) {
			t.Errorf("%s is hidden", value)
		}
	}
	if strings.Contains(shown, "sesame") || strings.Contains(shown, "4711") ||
		len(taken) != 9 || slices.Contains(taken, "postgres") {
		t.Errorf("it took %q, and shows:\n%s", taken, shown)
	}
}
