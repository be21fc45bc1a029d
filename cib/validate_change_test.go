package cib

import (
	"strings"
	"testing"
)

func TestWhoMayBringAFaultIn(t *testing.T) {
	const ignored, refused = true, false
	good := parsed(t, sound)
	for _, c := range []struct {
		old, new        string
		lenientAccepted bool
	}{
		{`value="Started"`, `value="Stoped"`, ignored},
		{`interval="10s"`, `interval="often"`, ignored},
		{`first="pool"`, `first="meta"`, ignored},
		{`rsc="web"`, `rsc-pattern="("`, ignored},
		{`</rule>`, `<date_expression id="d" operation="lt" end="soon"/></rule>`, ignored},
		{`</constraints>`, `</constraints><tags><tag id="all"><obj_ref id="gone"/></tag></tags>`, ignored},
		{`<clone id="pool">`,
			`<clone id="pool"><meta_attributes id="m"><nvpair id="p" name="promotable" value="1"/></meta_attributes>`, ignored},
		{`value="3s"`, `value="soon"`, refused},
		{`first="pool"`, `first="gone"`, refused},
		{`id="worker"`, `id="web"`, refused},
		{`operation="eq"`, `operation="is"`, refused},
		{`uname="n2"`, `uname="n1"`, refused},
	} {
		text := strings.Replace(sound, c.old, c.new, 1)
		bad := parsed(t, text)
		if ValidateChange(good, bad) == nil || (ValidateLenientChange(good, bad) == nil) != c.lenientAccepted {
			t.Errorf("bringing %s in: %v, and leniently: %v", c.new, ValidateChange(good, bad), ValidateLenientChange(good, bad))
		}
		// The agent has the document in another layout than the client.
		next := parsed(t, string(parsed(t, strings.Replace(text, `value="hush"`, `value="other"`, 1)).CompactXML()))
		if err := ValidateChange(bad, next); err != nil {
			t.Errorf("%s blocks another change: %v", c.new, err)
		}
		worse := parsed(t, strings.Replace(text, `timeout="20s"`, `timeout="20s" colour="red"`, 1))
		if err := ValidateLenientChange(bad, worse); err == nil || strings.Count(err.Error(), "line ") != 1 {
			t.Errorf("beside %s, a new fault gives: %v", c.new, err)
		}
	}
}

func TestATagMayHoldNodes(t *testing.T) {
	tagged := strings.Replace(sound, `</constraints>`,
		`</constraints><tags><tag id="all"><obj_ref id="1"/><obj_ref id="web"/></tag></tags>`, 1)
	if err := ValidateChange(nil, parsed(t, tagged)); err != nil {
		t.Fatal(err)
	}
}
