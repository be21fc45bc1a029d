package define

import (
	"cmp"
	"strings"
	"testing"

	"systole/cib"
)

func TestRemovingResourcesTakesAllThatWouldDangle(t *testing.T) {
	root, err := cib.ParseString(`<cib><configuration><resources>
		<clone id="c"><group id="g"><primitive id="a"/><primitive id="b"/></group></clone>
			<primitive id="pdu"/><primitive id="kept"/></resources>
		<constraints><rsc_order id="plain" first="c" then="kept"/>
		<rsc_order id="sets"><resource_set id="s1"><resource_ref id="a"/></resource_set>
			<resource_set id="s2"><resource_ref id="kept"/></resource_set></rsc_order></constraints>
		<tags><tag id="t"><obj_ref id="b"/></tag></tags>
		<fencing-topology><fencing-level id="l" devices="kept, pdu"/></fencing-topology>
		</configuration></cib>`)
	if err != nil {
		t.Fatal(err)
	}
	if err := Open(root).RemoveResources([]string{"a", "g", "pdu"}); err != nil {
		t.Fatal(err)
	}
	var left []string
	for e := range root.Child("configuration").Walk() {
		left = append(left, cmp.Or(e.ID(), e.Name))
	}
	if got, want := strings.Join(left, " "), "resources kept constraints sets s2 kept tags"; got != want {
		t.Errorf("left: %s; want: %s", got, want)
	}
}
