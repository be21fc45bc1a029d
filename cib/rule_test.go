package cib

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func parsed(t rapid.TB, text string) *Element {
	t.Helper()
	e, err := ParseString(text)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func compiled(t rapid.TB, conditions string) *Rule {
	t.Helper()
	rule, err := ReadRule(parsed(t, "<rule>"+conditions+"</rule>"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestConditions(t *testing.T) {
	in := RuleInput{
		Attributes: map[string]string{"site": "East", "cores": "10", "load": "1.5",
			"kernel": "6.10.2", "position": "9007199254740993", "has-web": "1"},
		Agent: Agent{"ocf", "heartbeat", "IPaddr2"}, Task: TaskMonitor, Interval: 10 * time.Second,
		Param: Pairs{{"where", "east"}}.Lookup, Submatches: []string{"ip-web", "web"},
	}
	for condition, want := range map[string]bool{
		`expression attribute="site" operation="eq" value="east"`:                       true,
		`expression attribute="site" operation="ne" value="east"`:                       false,
		`expression attribute="cores" operation="gt" value="9"`:                         true,
		`expression attribute="cores" operation="gt" value="9" type="string"`:           false,
		`expression attribute="cores" operation="eq" value="010"`:                       false,
		`expression attribute="cores" operation="eq" value="010" type="integer"`:        true,
		`expression attribute="load" operation="gt" value="1"`:                          true,
		`expression attribute="load" operation="gt" value="1" type="integer"`:           false,
		`expression attribute="position" operation="gt" value="9007199254740992"`:       true,
		`expression attribute="kernel" operation="gte" value="6.9" type="version"`:      true,
		`expression attribute="site" operation="lt" value="west" type="number"`:         true,
		`expression attribute="absent" operation="lt" value="1"`:                        false,
		`expression attribute="absent" operation="ne" value="1"`:                        true,
		`expression attribute="absent" operation="not_defined"`:                         true,
		`expression attribute="has-%1" operation="defined"`:                             true,
		`expression attribute="site" operation="eq" value="where" value-source="param"`: true,
		`expression attribute="site" operation="eq" value="where" value-source="meta"`:  false,
		`rsc_expression class="ocf" type="IPaddr2"`:                                     true,
		`rsc_expression provider="pacemaker"`:                                           false,
		`op_expression name="monitor"`:                                                  true,
		`op_expression name="monitor" interval="PT10S"`:                                 true,
		`op_expression name="monitor" interval="0"`:                                     false,
	} {
		if got := compiled(t, "<"+condition+"/>").Holds(&in); got != want {
			t.Errorf("%s is %v", condition, got)
		}
	}
}

// A rule's result may not change before the time that it gives.
func TestNextChangeIsNeverLate(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		zone = time.FixedZone("", 5*3600+1800)
	}
	base := time.Date(2030, time.March, 29, 0, 0, 0, 0, zone) // Clocks change two days later.
	moment := rapid.Map(rapid.IntRange(0, 4*86400), func(s int) time.Time { return base.Add(time.Duration(s) * time.Second) })
	condition := rapid.Custom(func(t *rapid.T) string {
		operation := rapid.SampledFrom([]string{"gt", "lt", "in_range", "date_spec"}).Draw(t, "operation")
		unit := rapid.SampledFrom([]string{"seconds", "minutes", "hours", "weekdays", "monthdays"}).Draw(t, "unit")
		low := rapid.IntRange(0, 31).Draw(t, "low")
		return fmt.Sprintf(`<date_expression operation=%q start=%q end=%q><date_spec %s="%d-%d"/></date_expression>`, operation,
			moment.Draw(t, "start").Format(time.RFC3339), moment.Draw(t, "end").Format(time.RFC3339),
			unit, low, low+rapid.IntRange(0, 30).Draw(t, "length"))
	})
	rapid.Check(t, func(t *rapid.T) {
		rule := compiled(t, condition.Draw(t, "first")+`<rule boolean-op="or">`+condition.Draw(t, "second")+
			condition.Draw(t, "third")+`</rule>`)
		in := RuleInput{Now: moment.Draw(t, "now")}
		result, until := rule.Holds(&in), in.NextChange
		if until.IsZero() {
			until = in.Now.AddDate(0, 0, 10)
		}
		if !until.After(in.Now) {
			t.Fatalf("the next change, %v, is not after %v", until, in.Now)
		}
		for step := range 200 {
			if at := until.Add(-1 - until.Sub(in.Now)/200*time.Duration(step)); rule.Holds(&RuleInput{Now: at}) != result {
				t.Fatalf("the result has changed at %v, before %v", at, until)
			}
		}
	})
}

func TestRulesThatMultiplyAreRefused(t *testing.T) {
	ids := map[string]*Element{"r0": parsed(t, `<rule><expression attribute="a" operation="defined"/></rule>`)}
	for i := range 60 {
		ids[fmt.Sprint("r", i+1)] = parsed(t, fmt.Sprintf(`<rule><rule id-ref="r%d"/><rule id-ref="r%[1]d"/></rule>`, i))
	}
	if _, err := ReadRule(ids["r60"], ids); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkRule(b *testing.B) {
	rule := compiled(b, `<expression attribute="site" operation="eq" value="east"/>
		<expression attribute="pingd" operation="gt" value="0"/>`)
	in := RuleInput{Attributes: map[string]string{"site": "east", "pingd": "1000"}}
	for b.Loop() {
		rule.Holds(&in)
	}
}
