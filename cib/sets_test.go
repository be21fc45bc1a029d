package cib_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"systole/cib"
)

// randomSets writes sets that name one option in every way: plainly, twice, with scores, under a rule, and by reference.
func randomSets(r *rand.Rand, kind cib.SetKind, spellings []string) string {
	var sets strings.Builder
	for i := range r.IntN(4) {
		pair := fmt.Sprintf(`<nvpair id="p%d" name="%s" value="%d"/>`, i, spellings[r.IntN(len(spellings))], i+1)
		switch r.IntN(5) {
		case 0:
			fmt.Fprintf(&sets, `<%s id-ref="shared"/>`, kind)
			continue
		case 1:
			pair = `<nvpair id-ref="shared-pair"/>`
		case 2:
			pair = fmt.Sprintf(`<rule id="r%d" score="0"><date_expression id="d%[1]d" operation="lt" end="2001-01-01"/></rule>`,
				i) + pair
		}
		fmt.Fprintf(&sets, `<%s id="s%d" score="%d">%s</%[1]s>`, kind, i, r.IntN(3), pair)
	}
	return sets.String()
}

func parseSets(t *testing.T, configuration string) (*cib.Element, func() *cib.Config) {
	t.Helper()
	root, err := cib.Parse([]byte("<cib><configuration>" + configuration + "</configuration></cib>"))
	if err != nil {
		t.Fatal(err)
	}
	return root, func() *cib.Config {
		config, err := cib.ReadConfig(root)
		if err != nil || len(config.Problems) > 0 {
			t.Fatal(err, config.Problems)
		}
		return config
	}
}

func TestWhatIsSetIsWhatIsObeyed(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		spellings := []string{"promoted-max", "master-max"}
		root, read := parseSets(t, `<resources><primitive id="other" class="lsb" type="x">
			<meta_attributes id="shared" score="1"><nvpair id="shared-pair" name="promoted-max" value="9"/></meta_attributes></primitive>
			<primitive id="a" class="lsb" type="x">`+randomSets(r, cib.MetaAttributes, spellings)+`</primitive></resources>`)
		obeyed := func(id string) string {
			holds := func(rule *cib.Rule) bool { return rule.Holds(&cib.RuleInput{Now: time.Now()}) }
			return cib.ResourceOptions.Written(read().Resource(id).Meta.Fill(nil, holds), "promoted-max")
		}
		sets := cib.Sets{Root: root, Owner: root.Child("configuration").Child("resources").Children[1], Kind: cib.MetaAttributes}
		if shown, _ := sets.Lookup("master-max"); shown.Value != obeyed("a") {
			t.Fatalf("seed %d: %q is shown and %q obeyed in %s", seed, shown.Value, obeyed("a"), root.XML())
		}
		sets.Set(spellings[r.IntN(2)], "7")
		if obeyed("a") != "7" || obeyed("other") != "9" {
			t.Fatalf("seed %d: after setting 7, a has %q and the other %q in %s", seed, obeyed("a"), obeyed("other"), root.XML())
		}
	}
}

func TestPropertiesInSeveralSetsAndSpellings(t *testing.T) {
	root, read := parseSets(t, `<crm_config>
		<cluster_property_set id="first" score="1"><nvpair id="a" name="maintenance-mode" value="false"/>
			<nvpair id="b" name="fencing-enabled" value="false"/></cluster_property_set>
		<cluster_property_set id="second" score="2"><nvpair id="c" name="maintenance-mode" value="true"/>
			<nvpair id="d" name="stonith-enabled" value="true"/></cluster_property_set></crm_config>`)
	sets := cib.Sets{Root: root, Owner: root.Child("configuration").Child("crm_config"), Kind: cib.PropertySet}
	shown, options := fmt.Sprint(cib.ClusterOptions.Obeyed(sets.Values())), read().Options(time.Now())
	if shown != "[{maintenance-mode true} {fencing-enabled false}]" || !options.Maintenance || options.Fencing {
		t.Errorf("%s is shown, and %+v obeyed", shown, options)
	}
	sets.Change(cib.Pairs{
		{Name: "maintenance-mode"}, {Name: "stonith-enabled", Value: "true"}, {Name: "batch-limit", Value: "3"},
	})
	options = read().Options(time.Now())
	if options.Maintenance || !options.Fencing {
		t.Errorf("after the change, %+v is obeyed", options)
	}
	if added := sets.Find("batch-limit"); len(added) != 1 || added[0].SetID != cib.BootstrapOptions {
		t.Errorf("a new option went to %+v", added)
	}
}

func TestTooManyInstancesAreRefused(t *testing.T) {
	for _, resource := range []string{
		`<clone id="c"><meta_attributes id="m"><nvpair id="n" name="clone-max" value="%d"/></meta_attributes>
			<primitive id="a" class="lsb" type="x"/></clone>`,
		`<bundle id="b"><docker image="i" replicas="%d"/></bundle>`,
	} {
		for count, fits := range map[int]bool{cib.MaxInstances: true, cib.MaxInstances + 1: false} {
			root, _ := parseSets(t, "<crm_config/><nodes/><resources>"+fmt.Sprintf(resource, count)+"</resources><constraints/>")
			if err := cib.Validate(root); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "limit is 10000") {
				t.Errorf("%d in %s: %v", count, resource, err)
			}
		}
	}
}
