package stack

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"systole/cib"
	"systole/stack/hot"
)

func (s *site) setMeta(id, name, value string) {
	cib.NewBuilder(s.root).SetPairs(s.element(id), cib.MetaAttributes, cib.Pairs{{Name: name, Value: value}})
}

func (s *site) meta(id string) string {
	return fmt.Sprint(cib.NewBuilder(s.root).Values(s.element(id), cib.MetaAttributes))
}

func TestWhatAnAdminHeldBackStaysSo(t *testing.T) {
	s := newSite(t, t.TempDir())
	members := primitive("a", "Delete") + primitive("b", "Delete")
	s.apply(members + groupOf("g", "a", "b"))
	s.setMeta("g", "target-role", "Stopped")
	s.setMeta("a", "is-managed", "false")
	if drift := s.stacks[0].Drift(s.root); len(drift) > 0 {
		t.Errorf("drift: %v", drift)
	}
	plan := s.apply(members + groupOf("g", "a", "b"))
	if len(plan.Changes) > 0 || fmt.Sprint(plan.Kept) != "[{g stays disabled} {a stays unmanaged}]" {
		t.Errorf("it changes %v, and keeps %v", plan.Changes, plan.Kept)
	}

	s.apply(members + groupOf("g", "a"))
	if s.meta("b") != "[{target-role Stopped}]" || s.meta("a") != "[{is-managed false}]" {
		t.Errorf("after b left the group, a has %s and b has %s", s.meta("a"), s.meta("b"))
	}

	// What the template says holds, and ends when the template no longer says it.
	withRole := func(meta string) string {
		return resource("b", "Primitive", "agent: 'ocf:test:Dummy', meta: {"+meta+"}")
	}
	for _, step := range [][2]string{{"target-role: Started", "Started"}, {"target-role: Stopped", "Stopped"}, {"", "[]"}} {
		s.apply(primitive("a", "Delete") + groupOf("g", "a") + withRole(step[0]))
		if !strings.Contains(s.meta("b"), step[1]) {
			t.Errorf("with {%s}, b has %s", step[0], s.meta("b"))
		}
	}
}

func TestAStashedValueStaysOutOfTheConfigurationAndTheRecord(t *testing.T) {
	s := newSite(t, t.TempDir())
	template := resource("db", "Primitive", "agent: 'ocf:test:Dummy', params: {word: {get_param: key}}")
	s.apply(template)
	key := cib.ParameterKey{Resource: "db", Name: "word"}
	cib.Stash(s.root, []cib.ParameterKey{key})
	s.stacks[0].Stash(key, "sesame")
	if record := must(s.stacks[0].Record())(t); strings.Contains(string(record), "sesame") {
		t.Errorf("the record is %s", record)
	}
	if plan := s.apply(template); len(plan.Changes) > 0 || len(plan.Kept) != 1 {
		t.Errorf("it changes %v, and keeps %v", plan.Changes, plan.Kept)
	}
}

func TestHistoryIsBoundedAndAnEarlierVersionKeepsItsSecretsHidden(t *testing.T) {
	s := newSite(t, t.TempDir())
	var present *Stack
	withSecret := resource("db", "Primitive", "agent: 'lsb:x', params: {word: {get_param: key}}")
	for _, template := range append([]string{withSecret}, primitive("a", "Delete"), primitive("a", "Delete")) {
		plan := s.apply(template)
		plan.Next.Succeed(present, Version{})
		s.forget(plan)
		present = s.stacks[0]
	}
	versions := present.Versions()
	if len(versions) != 2 || fmt.Sprint(versions[1].Differences(versions[0])) != "[+a -db]" {
		t.Fatalf("there are %d versions", len(versions))
	}
	back := must(Apply(s.root, must(present.AtVersion(0))(t), s.stacks, false))(t)
	shown := s.root.Clone()
	Hide(shown, back.Next.Hidden)
	if !strings.Contains(string(s.root.XML()), "sesame") || strings.Contains(string(shown.XML()), "sesame") {
		t.Errorf("with %v hidden: %s", back.Next.Hidden, s.root.XML())
	}
	for i := range 2 * MaxEarlierVersions {
		next := must(s.render("s", primitive(fmt.Sprint("r", i), "Delete")))(t)
		next.Succeed(present, Version{})
		present = next
	}
	if _, err := present.AtVersion(1); err == nil || len(present.Earlier) != MaxEarlierVersions || present.Version.Number != 22 {
		t.Errorf("at version %d, %d earlier ones are kept, and version 1 gives %v",
			present.Version.Number, len(present.Earlier), err)
	}
}

// The record was written by the first release, which kept no history and did not note which parameters were given.
func TestARecordOfTheFirstReleaseOpens(t *testing.T) {
	old := must(FromRecord("web", must(os.ReadFile("testdata/record-1.json"))(t)))(t)
	root, _, err := old.Alone()
	if err != nil || len(old.Objects) != 1 || len(old.Settings) != 1 || len(old.Drift(root)) > 0 ||
		old.Versions()[0].Version.Number != 1 {
		t.Fatalf("%v: %+v", err, old)
	}
	template := string(must(os.ReadFile("testdata/record-1.yaml"))(t))
	next := must(Render(hot.Options{Name: "web", Template: "t", Text: template}))(t)
	if forgotten := fmt.Sprint(next.ForgottenParameters(old)); forgotten != "[address key]" {
		t.Errorf("the parameters that would go back to their defaults are %s", forgotten)
	}
	next = must(Render(hot.Options{Name: "web", Template: "t", Text: template,
		Earlier: old.GivenParameters(), Parameters: map[string]string{"key": "sesame"}}))(t)
	if plan := must(Apply(root, next, []*Stack{old}, false))(t); len(plan.Changes) > 0 {
		t.Errorf("with the same values it changes %v", plan.Changes)
	}
}
