package state

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"systole/cib"
)

// resolved returns what the scheduler makes of a clone's meta attributes, without the text that it has read them from.
func resolved(t *testing.T, pair string) definition {
	t.Helper()
	root, err := cib.ParseString(`<cib><configuration><resources><clone id="webs"><meta_attributes id="m">` + pair +
		`</meta_attributes><primitive id="web" class="ocf" provider="test" type="Service"/></clone></resources></configuration></cib>`)
	if err != nil {
		t.Fatal(err)
	}
	config, err := cib.ReadConfig(root)
	if err != nil {
		t.Fatal(err)
	}
	d := *ReadConfiguration(config, &cib.Status{}, time.Time{}).Resource("webs").definition
	d.config, d.members, d.inheritable, d.meta = nil, nil, nil, nil
	return d
}

// The manual takes each default from cib.ResourceOptions, and the scheduler from readMeta and readCloneOptions.
func TestTheDocumentedDefaultOfAMetaAttributeIsTheSchedulers(t *testing.T) {
	unset := resolved(t, "")
	for _, option := range cib.ResourceOptions.All() {
		if option.Default == "" {
			continue
		}
		spelledOut := resolved(t, fmt.Sprintf(`<nvpair id="p" name=%q value=%q/>`, option.Name, option.Default))
		if !reflect.DeepEqual(spelledOut, unset) {
			t.Errorf("%s=%s is not the same as leaving it out", option.Name, option.Default)
		}
	}
}
