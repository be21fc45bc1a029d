package cib_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
)

func configFrom(t *testing.T, sections string) *cib.Config {
	t.Helper()
	root, err := cib.ParseString("<cib><configuration>" + sections + "</configuration></cib>")
	if err != nil {
		t.Fatal(err)
	}
	config, err := cib.ReadConfig(root)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestConfigPrecedence(t *testing.T) {
	config := configFrom(t, `<resources>
<template id="t" class="ocf" provider="p" type="T">
  <instance_attributes id="ti"><nvpair id="1" name="a" value="template"/>
    <nvpair id="2" name="b" value="template"/></instance_attributes>
  <operations><op id="to" name="monitor" interval="10s"/><op id="ts" name="start" interval="0"/></operations>
</template>
<primitive id="r" template="t">
  <instance_attributes id="low"><nvpair id="3" name="a" value="own"/><nvpair id="4" name="c" value="low"/></instance_attributes>
  <instance_attributes id="high" score="5"><nvpair id="5" name="c" value="high"/>
    <nvpair id-ref="2" name="d"/><nvpair id="6" name="b" value="#default"/></instance_attributes>
  <operations><op id="ro" name="monitor" interval="1min"/></operations>
</primitive></resources>`)
	r := config.Resource("r")
	got, want := fmt.Sprint(r.Agent, r.Params.Fill(nil, nil)), "ocf:p:T [{c high} {d template} {a own} {b template}]"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if ops := r.Operations; len(ops) != 2 || ops[0].Interval != time.Minute || ops[1].ID != "ts" {
		t.Errorf("operations: %+v", ops)
	}
}

func TestConfigExpandsSets(t *testing.T) {
	sets := `<resource_set id="s1"><resource_ref id="a"/><resource_ref id="b"/></resource_set>
<resource_set id="s2" sequential="false"><resource_ref id="c"/><resource_ref id="d"/></resource_set>`
	config := configFrom(t, `<constraints><rsc_order id="o">`+sets+`</rsc_order><rsc_colocation id="l" score="5">`+sets+
		`</rsc_colocation></constraints>`)
	var got []string
	for _, o := range config.Orderings {
		got = append(got, o.First+" then "+o.Then)
	}
	for _, l := range config.Colocations {
		got = append(got, l.Dependent+" with "+l.Primary)
	}
	if want := []string{"a then b", "b then c", "b then d", "b with a", "a with c", "a with d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConfigOptionNames(t *testing.T) {
	for _, prefix := range []string{"stonith", "fencing"} {
		o := cib.ReadOptions(cib.Pairs{
			{Name: prefix + "-enabled", Value: "No"}, {Name: prefix + "-action", Value: "poweroff"},
			{Name: "no-quorum-policy", Value: "suicide"},
		})
		if o.Fencing || o.FenceAction != cib.TaskOff || o.NoQuorum != cib.QuorumStop || o.Tolerance != 3*time.Second {
			t.Errorf("%s: %+v", prefix, o)
		}
	}
}

func TestConfigPassesOverBadParts(t *testing.T) {
	config := configFrom(t, `<resources><primitive id="good" class="lsb" type="x"/>
<primitive id="bad" template="gone"/><clone id="empty"/></resources>
<constraints><rsc_location id="l" rsc-pattern="(" node="a" score="1"/></constraints>`)
	problems := fmt.Sprint(config.Problems)
	if len(config.Resources) != 1 || len(config.Problems) != 3 ||
		!strings.Contains(problems, `line 2: <primitive id="bad">: there is no template "gone"`) {
		t.Errorf("%d resources; problems: %s", len(config.Resources), problems)
	}
}
