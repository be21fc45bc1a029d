package ops

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/testenv"
)

// Whatever names and values are set and deleted, in whatever scope, the document
// stays valid and holds what a plain map would.
func TestAttributesBehaveLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, s, _ := inMemory()
		model := map[Attribute]string{}
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			a := Attribute{
				Scope: rapid.SampledFrom([]Scope{ScopeProperty, ScopeResourceDefaults, ScopePermanent}).Draw(t, "scope"),
				Name:  rapid.SampledFrom([]string{"a", "a b", "ab", "#a", ".a", ":a", `<"'&>`, "ä"}).Draw(t, "name"),
			}
			if a.Scope == ScopePermanent {
				a.Node = rapid.SampledFrom([]string{"n1", "n2", "far"}).Draw(t, "node")
			}
			var err error
			if rapid.Bool().Draw(t, "set") {
				model[a] = rapid.SampledFrom([]string{"", "1", "-INFINITY", "a\nb", `"/><x`}).Draw(t, "value")
				err = c.SetAttribute(t.Context(), a, model[a])
			} else {
				delete(model, a)
				_, err = c.DeleteAttribute(t.Context(), a)
			}
			root, unreadable := cib.Parse(s.Config)
			if err := errors.Join(err, unreadable, cib.Validate(root)); err != nil {
				t.Fatal(err)
			}
			if _, held := model[a]; !held {
				if found, _ := c.Attributes(t.Context(), a); len(found) > 0 {
					t.Fatalf("%+v is still there", a)
				}
			}
		}
		for a, want := range model {
			if found, err := c.Attributes(t.Context(), a); err != nil || len(found) != 1 || found[0].Value != want {
				t.Fatalf("%+v: %v, %v; want %q", a, found, err, want)
			}
		}
	})
}

func TestANameInSeveralSetsNeedsItsSet(t *testing.T) {
	c, _ := onDisk(t)
	for _, set := range []string{"day", "night"} {
		testenv.Must(t, c.SetAttribute(t.Context(), Attribute{Name: "a", SetID: set}, set))
	}
	err := c.SetAttribute(t.Context(), Attribute{Name: "a"}, "1")
	if _, ambiguous := errors.AsType[*cib.AmbiguousError](err); !ambiguous || !strings.Contains(err.Error(), "day, night") {
		t.Errorf("setting: %v", err)
	}
	if deleted, err := c.DeleteAttribute(t.Context(), Attribute{Name: "a", SetID: "day"}); err != nil || len(deleted) != 1 {
		t.Errorf("deleting: %v, %v", deleted, err)
	}
	onNoNode := Attribute{Scope: ScopePermanent, Node: "web", Name: "a"}
	if err := c.SetAttribute(t.Context(), onNoNode, "1"); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("a resource that is no node: %v", err)
	}
}

func TestUnpin(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		selection Unpin
		want      string
	}{
		{Unpin{Resource: "web"}, "cli-ban-web-on-n1 cli-prefer-web"},
		{Unpin{Resource: "web", Node: "N1"}, "cli-ban-web-on-n1"},
		{Unpin{Resource: "web", Node: "far", AnyMove: true}, "cli-prefer-web"},
		{Unpin{ExpiredAt: now}, "cli-ban-many-on-n1"},
		{Unpin{ExpiredAt: now.Add(2 * time.Hour)}, "cli-ban-web-on-n1 cli-ban-many-on-n1"},
		{Unpin{ExpiredAt: now.Add(2 * time.Hour), Promoted: true}, "cli-ban-many-on-n1"},
	} {
		root, err := cib.ParseString(twoNodes)
		testenv.Must(t, err)
		Section(root, "constraints").Add("rsc_location", "id", "mine", "rsc", "web", "node", "n1", "score", "-INFINITY")
		Pin{Resource: "web", Node: "n1", Until: now.Add(time.Hour)}.Ban(root)
		Pin{Resource: "web", Node: "n2"}.Ban(root)
		Pin{Resource: "web", Node: "n2"}.Prefer(root)
		Pin{Resource: "many", Node: "n1", Promoted: true, Until: now.Add(-time.Hour)}.Ban(root)
		testenv.Must(t, cib.Validate(root))
		if got := strings.Join(test.selection.Clear(root), " "); got != test.want {
			t.Errorf("%+v cleared %q, want %q", test.selection, got, test.want)
		}
	}
}

func TestHistoryIDs(t *testing.T) {
	c, _ := onDisk(t)
	state, err := c.Read(t.Context())
	testenv.Must(t, err)
	for _, test := range []struct {
		id    string
		exact bool
		want  []string
	}{
		{"web", false, []string{"web"}},
		{"a", false, []string{"a:0", "b:0", "a:1", "b:1"}},
		{"a", true, []string{"a:0", "a:1"}},
		{"a:1", true, []string{"a:1"}},
		{"nothing", false, nil},
	} {
		if got, err := HistoryIDs(state.Inspect(), test.id, test.exact); !slices.Equal(got, test.want) ||
			(err != nil) != (test.want == nil) {
			t.Errorf("%s, exact %v: %v, %v", test.id, test.exact, got, err)
		}
	}
}

func TestFailCount(t *testing.T) {
	attributes := []cib.Entry{
		{Name: "fail-count-db:0#monitor_10000", Value: "2"}, {Name: "fail-count-db:1#monitor_10000", Value: "3"},
		{Name: "fail-count-db:1#start_0", Value: "1"}, {Name: "fail-count-db2#start_0", Value: "INFINITY"},
		{Name: "last-failure-db:1#start_0", Value: "1700000000"},
	}
	got := fmt.Sprint(FailCount(attributes, "db", "", 0), FailCount(attributes, "db:1", "", 0),
		FailCount(attributes, "db", cib.TaskMonitor, 10*time.Second), FailCount(attributes, "db2", "", 0))
	if got != "6 4 5 INFINITY" {
		t.Error(got)
	}
}
