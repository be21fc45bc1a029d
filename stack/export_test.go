package stack

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"systole/cib"
	"systole/stack/hot"
)

func exported(t fataler, root *cib.Element, withSecrets bool) (template string, rendered *Stack) {
	t.Helper()
	masked := root.Clone()
	cib.Redact(masked)
	options := ExportOptions{Masked: masked, WithSecrets: withSecrets, AgentState: cib.AgentState{}.In(root)}
	template = string(must(Export(root, options))(t).Template)
	return template, must(Render(hot.Options{Template: "t.yaml", Text: template}))(t)
}

func sampleSite(t *testing.T) *cib.Element {
	root := must(cib.Parse(must(os.ReadFile("testdata/site.xml"))(t)))(t)
	must(0, cib.Validate(root))(t)
	return root
}

func TestAdoptingAnExportChangesNothing(t *testing.T) {
	root := sampleSite(t)
	template, want := exported(t, root, false)
	for _, absent := range []string{"odd-", "sesame", "STREAMING", "dc-version"} {
		if strings.Contains(template, absent) {
			t.Errorf("%s is in:\n%s", absent, template)
		}
	}
	after := root.Clone()
	plan := must(Apply(after, want, nil, true))(t)
	if !after.Equal(root) || len(plan.Next.Drift(after)) > 0 {
		t.Errorf("the plan is %v, and the drift %v, after:\n%s", plan.Changes, plan.Next.Drift(after), after.XML())
	}
	Hide(after, plan.Next.Hidden)
	if strings.Contains(string(after.XML()), "sesame") {
		t.Errorf("the secret that was left out is not among %v", plan.Next.Hidden)
	}
}

func TestAnExportMakesTheSameClusterElsewhere(t *testing.T) {
	empty := func() *cib.Element {
		root := cib.NewDocument(cib.Pair{Name: "cluster-name", Value: "shop"})
		root.Child("configuration").Child("nodes").Add("node", "id", "7", "uname", "n1")
		return root
	}
	template, want := exported(t, sampleSite(t), true)
	other := empty()
	must(Apply(other, want, nil, false))(t)
	must(0, cib.Validate(other))(t)
	if again, _ := exported(t, other, true); again != template || !strings.Contains(string(other.XML()), "sesame") {
		t.Errorf("the template was:\n%s\nand the new cluster's is:\n%s", template, again)
	}
	_, want = exported(t, sampleSite(t), false)
	if _, err := Apply(empty(), want, nil, false); err == nil || !strings.Contains(err.Error(), "password of power was left out") {
		t.Errorf("without its secret: %v", err)
	}
}

func TestAChangeAfterAdoptionKeepsIDsAndSparesThoseWhoShare(t *testing.T) {
	root := sampleSite(t)
	template, want := exported(t, root, false)
	first := must(Apply(root, want, nil, true))(t)
	changed := must(Render(hot.Options{Template: "t.yaml", Text: strings.Replace(template, "colour: red", "colour: blue", 1)}))(t)
	must(Apply(root, changed, []*Stack{first.Next}, false))(t)
	must(0, cib.Validate(root))(t)
	present, document := indexOf(root), cib.NewBuilder(root)
	pair := document.Sets(present["lender"].Element, cib.InstanceAttributes).Find("colour")
	if pair[0].ID != "odd-20" || pair[0].Value != "blue" {
		t.Errorf("the changed pair is %+v", pair)
	}
	if colour := document.Values(present["borrower"].Element, cib.InstanceAttributes).Get("colour"); colour != "red" {
		t.Errorf("the resource that shared the set now has %q", colour)
	}
}

func TestWhatATemplateCannotSayIsRefusedByName(t *testing.T) {
	root := sampleSite(t)
	for e := range root.Walk() {
		if e.ID() == "odd-31" {
			e.Set("value-source", "param")
		}
	}
	if _, err := Export(root, ExportOptions{Masked: root}); err == nil || !strings.Contains(err.Error(), `id="near"`) {
		t.Errorf("got %v", err)
	}
}

func TestAnyTextSurvivesAnExport(t *testing.T) {
	awkward := rapid.OneOf(
		rapid.SampledFrom([]string{"on", "No", "0755", "12:30", "1e3", "1.50", "null",
			"~", "-", "a: b", "a #b", "2030-01-01", "<<", "=", "get_param", "a?"}),
		rapid.StringMatching(`[ -~\n\téü]{1,12}`))
	rapid.Check(t, func(t *rapid.T) {
		root, pair := cib.NewDocument(), cib.Pair{Name: awkward.Draw(t, "name"), Value: awkward.Draw(t, "value")}
		if strings.EqualFold(pair.Value, "#default") || pair.Value == cib.Redacted {
			t.Skip("these values have a meaning of their own")
		}
		spec := cib.PrimitiveSpec{
			ID: "a", Agent: cib.Agent{Class: "lsb", Type: "x"}, Params: cib.Pairs{pair, {Name: "second name", Value: "1"}},
		}
		root.Child("configuration").Child("resources").Append(cib.NewBuilder(root).Primitive(spec))
		_, want := exported(t, root, true)
		got := cib.NewBuilder(nil).Values(want.Objects[0].Definition.Element, cib.InstanceAttributes).Get(pair.Name)
		if got != pair.Value {
			t.Fatalf("%q came back as %q", pair, got)
		}
	})
}
