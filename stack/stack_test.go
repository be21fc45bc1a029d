package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"systole/cib"
	"systole/stack/hot"
)

const base = `<cib><configuration>
<crm_config><cluster_property_set id="cib-bootstrap-options">
  <nvpair id="quorum" name="no-quorum-policy" value="stop"/></cluster_property_set></crm_config>
<nodes><node id="1" uname="n1"/></nodes>
<resources><primitive id="theirs" class="ocf" provider="test" type="Dummy"/></resources>
<constraints/>
</configuration></cib>`

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must[T any](v T, err error) func(fataler) T {
	return func(t fataler) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return v
	}
}

// site is a configuration with its stacks, which pass through their stored form.
type site struct {
	t      fataler
	file   string
	root   *cib.Element
	stacks []*Stack
}

func newSite(t fataler, folder string) *site {
	return &site{t: t, file: filepath.Join(folder, "t.yaml"), root: must(cib.ParseString(base))(t)}
}

func (s *site) write(text string) string {
	must(0, os.WriteFile(s.file, []byte(text), 0o644))(s.t)
	return s.file
}

func (s *site) render(name, resources string) (*Stack, error) {
	return Render(hot.Options{Name: name, Template: s.write("heat_template_version: wallaby\n" +
		"parameters: {key: {type: string, hidden: true, default: sesame}}\nresources:\n" + resources)})
}

func (s *site) store(next *Stack) {
	s.stacks = slices.DeleteFunc(s.stacks, func(old *Stack) bool { return old.Name == next.Name })
	if record := must(next.Record())(s.t); record != nil {
		s.stacks = append(s.stacks, must(FromRecord(next.Name, record))(s.t))
	}
}

func (s *site) try(name, resources string, adopt bool) (*Plan, error) {
	want, err := s.render(name, resources)
	if err != nil {
		return nil, err
	}
	root := s.root.Clone()
	plan, err := Apply(root, want, s.stacks, adopt)
	if err == nil {
		s.root = root
		s.store(plan.Next)
	}
	return plan, err
}

func (s *site) apply(resources string) *Plan {
	s.t.Helper()
	return must(s.try("s", resources, false))(s.t)
}

func (s *site) forget(plan *Plan) { s.store(Forget(s.root, plan.Next)) }

func (s *site) element(id string) *cib.Element { return indexOf(s.root)[id].Element }

// outline lists the resources and constraints. A disabled one has a "!".
func (s *site) outline() string {
	var describe func(e *cib.Element) string
	describe = func(e *cib.Element) string {
		var inner []string
		text := e.ID()
		for child := range e.Elements() {
			if child.IsResource() || e.Name == "constraints" {
				inner = append(inner, describe(child))
			} else if child.Child("nvpair").Get("value") == "Stopped" {
				text += "!"
			}
		}
		if len(inner) > 0 {
			text += "(" + strings.Join(inner, " ") + ")"
		}
		return text
	}
	configuration := s.root.Child("configuration")
	return describe(configuration.Child("resources")) + describe(configuration.Child("constraints"))
}

func (s *site) expect(want string) {
	s.t.Helper()
	if got := s.outline(); got != want {
		s.t.Fatalf("the configuration is %s, want %s", got, want)
	}
}

func (s *site) refuses(resources, want string) {
	s.t.Helper()
	if _, err := s.try("s", resources, false); err == nil || !strings.Contains(err.Error(), want) {
		s.t.Fatalf("%s gave %v, want %s", resources, err, want)
	}
}

func primitive(name, policy string) string {
	return fmt.Sprintf("  %s: {type: Systole::Primitive, deletion_policy: %s, properties: {agent: 'ocf:test:Dummy'}}\n",
		name, policy)
}

func resource(name, kind, properties string) string {
	return fmt.Sprintf("  %s: {type: Systole::%s, properties: {%s}}\n", name, kind, properties)
}

func groupOf(name string, members ...string) string {
	return resource(name, "Group", "members: [{get_resource: "+strings.Join(members, "}, {get_resource: ")+"}]")
}

func TestBundleTakesPuppetsShapes(t *testing.T) {
	s := newSite(t, t.TempDir())
	s.apply(resource("db", "Bundle",
		`image: 'db:1', replicas: '3', masters: 3, container_options: network=host, options: '--user=root -e A="b c"',
    run_command: /bin/run, network: control-port=3123 port-map id=sql-port port=3306,
    storage_maps: {data: {source-dir: /srv, target-dir: /data, options: rw}},
    location_rule: {resource_discovery: exclusive, score: 0, expression: ['db-role eq true']},
    resource: {name: sql, agent: 'ocf:test:Stateful'}`))
	want := must(cib.ParseString(`<x><bundle id="db">
<docker image="db:1" replicas="3" promoted-max="3" network="host" options='--user=root -e A="b c"' run-command="/bin/run"/>
<network control-port="3123"><port-mapping id="sql-port" port="3306"/></network>
<storage><storage-mapping id="data" source-dir="/srv" target-dir="/data" options="rw"/></storage>
<primitive id="sql" class="ocf" provider="test" type="Stateful"><operations>
<op id="sql-monitor-interval-10s" name="monitor" interval="10s"/>
  <op id="sql-monitor-interval-9s" name="monitor" interval="9s" role="Promoted"/>
</operations></primitive></bundle>
<rsc_location id="location-db" rsc="db" resource-discovery="exclusive"><rule id="location-db-rule" score="0">
<expression id="location-db-rule-expr" attribute="db-role" operation="eq" value="true"/></rule></rsc_location></x>`))(t)
	for e := range want.Elements() {
		if got := s.element(e.ID()); !got.Equal(e) {
			t.Errorf("got %s\nwant %s", got.XML(), e.XML())
		}
	}
}

func TestFaultyPropertiesAreRefused(t *testing.T) {
	s := newSite(t, t.TempDir())
	for properties, want := range map[string]string{
		"replicas: 0":                           "t.yaml:4: resources.b.properties.replicas: this must be a whole number from 1, not 0",
		"replicas: 1.5":                         "whole number",
		"masters: many":                         "whole number",
		"masters: 1, promoted_max: 2":           "promoted-max is given twice",
		"tries: -1":                             "whole number from 1",
		"try_sleep: soon":                       "a number from 0",
		"post_success_sleep: -1":                "a number from 0",
		"update_settle_secs: .nan":              "a number from 0",
		"container_backend: rkt":                "not one of docker, podman",
		"container_options: 'a\"/><x=1'":        "Unterminated",
		"container_options: colour=red":         "unknown property",
		"storage_maps: {m: {source-dir: /a}}":   "needs a target-dir",
		"location_rule: {expression: [a is b]}": "in the rule",
		"options: \"\\x01\"":                    "control character",
		"name: 'a b'":                           "cannot be an id",
		"resource: theirs":                      "must be a primitive of this stack",
	} {
		s.refuses(resource("b", "Bundle", "image: i, "+properties), want)
	}
}

func TestRemovedResourcesStopInOrderBeforeTheyAreForgotten(t *testing.T) {
	s := newSite(t, t.TempDir())
	s.apply(primitive("a", "Delete") + primitive("b", "Snapshot") + primitive("c", "Retain") + primitive("d", "Delete") +
		resource("ab", "Order", "first: a, then: b") + resource("da", "Colocation", "resource: d, with: a"))
	plan := s.apply(primitive("d", "Delete"))
	s.expect("(theirs c d a! b!)(ab)")
	s.forget(plan)
	s.expect("(theirs c d)")
	stored := s.stacks[0]
	if stored.owners()["c"] != nil || stored.Snapshots["b"].Get("type") != "Dummy" || len(stored.Snapshots) != 1 {
		t.Errorf("the record is %+v", stored)
	}
	s.refuses(primitive("c", "Delete"), "c exists already")
	must(s.try("s", primitive("c", "Delete"), true))(t)
	s.expect("(theirs c d!)")
}

func TestMembersLeaveAGroupByTheirOwnPolicy(t *testing.T) {
	s := newSite(t, t.TempDir())
	s.apply(primitive("a", "Delete") + primitive("b", "Retain") + primitive("c", "Delete") + groupOf("g", "a", "b", "c"))
	s.apply(primitive("c", "Delete"))
	s.expect("(theirs c b g!(a))")
}

func TestOthersAreLeftAlone(t *testing.T) {
	s := newSite(t, t.TempDir())
	template := primitive("a", "Delete") + groupOf("g", "a") + resource("b", "Bundle", "image: i")
	s.apply(template)
	if _, err := s.try("other", primitive("a", "Delete"), true); err == nil || !strings.Contains(err.Error(), "belongs to stack s") {
		t.Errorf("another stack got %v", err)
	}
	s.element("b").Add("primitive", "id", "guest")
	constraints := s.root.Child("configuration").Child("constraints")
	constraints.Add("rsc_location", "id", "cli-ban-g-on-n1", "rsc", "g")
	order := constraints.Add("rsc_order", "id", "own", "first", "g", "then", "theirs")
	if plan := s.apply(template); len(plan.Changes) > 0 || len(plan.Next.Drift(s.root)) > 0 {
		t.Errorf("others' work counts as a change: %v", plan.Changes)
	}
	s.refuses(primitive("a", "Delete")+groupOf("g", "a"), "guest does not belong to the stack")
	s.refuses(resource("b", "Bundle", "image: i"), `g would be removed, but <rsc_order id="own"> still names it`)
	s.root.Child("configuration").Child("constraints").Remove(s.element(order.ID()))
	s.forget(s.apply(resource("b", "Bundle", "image: i")))
	s.expect("(theirs b(guest))")
}

func TestDriftIsReportedAndMendedUnlessIgnored(t *testing.T) {
	for deep, want := range map[bool]string{true: "i", false: "by hand"} {
		s := newSite(t, t.TempDir())
		template := resource("b", "Bundle", fmt.Sprint("image: i, deep_compare: ", deep))
		s.apply(template)
		s.element("b").Child("docker").Set("image", "by hand")
		if drift := s.stacks[0].Drift(s.root); deep != slices.Equal(drift, []Drift{{"b", "was changed (image)"}}) {
			t.Errorf("deep_compare %v: the drift is %v", deep, drift)
		}
		s.apply(template)
		if got := s.element("b").Child("docker").Get("image"); got != want {
			t.Errorf("deep_compare %v: the image is %s", deep, got)
		}
	}
}

func TestSettingsGoBackToWhatTheyWere(t *testing.T) {
	s := newSite(t, t.TempDir())
	s.apply(resource("p", "Properties", "values: {no-quorum-policy: freeze, batch-limit: 3}") +
		resource("z", "NodeAttributes", "node: n1, attributes: {zone: east}"))
	if zones := Zones(s.root); !slices.Equal(zones, []string{"east"}) || !strings.Contains(string(s.root.XML()), `"freeze"`) {
		t.Errorf("the zones are %v in %s", zones, s.root.XML())
	}
	s.apply("")
	original := must(cib.ParseString(base))(t)
	got, want := s.root.Child("configuration").Child("crm_config"), original.Child("configuration").Child("crm_config")
	if !got.Equal(want) || Zones(s.root) != nil {
		t.Errorf("left behind: %s", s.root.XML())
	}
	s.refuses(resource("z", "NodeAttributes", "node: n9, attributes: {zone: east}"), "no such node")
}

func TestSecretsAreMaskedBeforeAndAfter(t *testing.T) {
	s := newSite(t, t.TempDir())
	s.apply(resource("a", "Primitive",
		"agent: 'ocf:t:D', params: {url: {make_url: {host: h, password: {get_param: key}}}, user: admin}"))
	before := s.root.Clone()
	plan := s.apply(resource("a", "Primitive", "agent: 'ocf:t:D', params: {url: {digest: [md5, {get_param: key}]}, user: admin}"))
	was, now := MaskChange(before, s.root, plan.Next)
	text := string(was.XML()) + string(now.XML()) + fmt.Sprint(plan.Next.Parameters)
	if strings.Contains(text, "sesame") || !strings.Contains(text, `value="****** (changed)"`) ||
		!strings.Contains(text, `"admin"`) {
		t.Errorf("got %s", text)
	}
}

func TestBundleFile(t *testing.T) {
	s := newSite(t, t.TempDir())
	apply := func(text string) []Change {
		return must(must(ReadBundle(s.write(text)))(t).Apply(s.root, nil))(t).Changes
	}
	apply("name: b\nimage: one\nlocation_rule: {expression: [role eq db]}")
	s.element("b").Add("meta_attributes", "id", "m").Add("nvpair", "id", "m1", "name", "target-role", "value", "Stopped")
	s.element("b").Add("primitive", "id", "guest")
	if changes := apply("name: b\nimage: one\nlocation_rule: {expression: [role eq db]}"); len(changes) > 0 {
		t.Errorf("the same file changed %v", changes)
	}
	apply("name: b\nimage: two")
	s.expect("(theirs b!(guest))")
	plan := must(must(ReadBundle(s.write("name: b\nensure: absent")))(t).Apply(s.root, nil))(t)
	Forget(s.root, plan.Next)
	s.expect("(theirs)")
}

func TestNewerRecordIsRefused(t *testing.T) {
	if _, err := FromRecord("s", []byte(`{"format": 2, "objects": 7}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

// anyTemplate arranges some of four primitives into groups, clones and bundles, with orders.
func anyTemplate(t *rapid.T) string {
	free := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.ID).Draw(t, "primitives")
	text := ""
	for _, name := range free {
		text += primitive(name, "Delete")
	}
	if len(free) > 1 && rapid.Bool().Draw(t, "ordered") {
		text += resource("o", "Order", "first: "+free[0]+", then: "+free[1])
	}
	for _, name := range rapid.Permutation([]string{"x", "y"}).Draw(t, "wrappers") {
		if kind := rapid.SampledFrom([]string{"", "Group", "Clone", "Bundle"}).Draw(t, "kind"); kind == "" || len(free) == 0 {
			continue
		} else if n := rapid.IntRange(1, len(free)).Draw(t, "members"); kind == "Group" {
			text, free = text+groupOf(name, free[:n]...), free[n:]
		} else if kind == "Clone" {
			text, free = text+resource(name, kind, "resource: {get_resource: "+free[0]+"}"), free[1:]
		} else {
			text, free = text+resource(name, kind, "image: i, resource: {get_resource: "+free[0]+"}, storage_maps: {m"+free[0]+
				": {source-dir: /a, target-dir: /b}}"), free[1:]
		}
	}
	return text
}

func (s *site) sameAs(other *site) {
	s.t.Helper()
	mine, theirs := indexOf(s.root), indexOf(other.root)
	for id, e := range mine {
		if len(mine) != len(theirs) || !e.Equal(theirs[id].Element) || e.parent.ID() != theirs[id].parent.ID() {
			s.t.Fatalf("%s differs: %s, want %s", id, s.outline(), other.outline())
		}
	}
}

// Whatever came before, a stack ends as it would from nothing, loses no resource before it has been
// disabled, changes nothing when applied again, and can be rolled back.
func TestAnySequenceOfTemplates(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s, previous := newSite(t, folder), newSite(t, folder)
		for range 3 {
			template, before := anyTemplate(t), indexOf(s.root)
			plan := s.apply(template)
			ids := uniqueIDs(t, s.root)
			for id, e := range before {
				if e.Name == "primitive" && !ids[id] {
					t.Fatalf("%s was forgotten before it could stop", id)
				}
			}
			fresh := newSite(t, folder)
			fresh.apply(template)
			if rapid.Bool().Draw(t, "roll back") {
				plan, fresh = must(plan.Rollback(s.root, s.stacks))(t), previous
				s.forget(plan)
				s.sameAs(fresh)
				continue
			}
			previous = fresh
			if rapid.Bool().Draw(t, "interrupted") {
				s.store(plan.Next)
				continue
			}
			s.forget(plan)
			s.sameAs(fresh)
			settled := s.root.Clone()
			if again := s.apply(template); len(again.Changes) > 0 || !s.root.Equal(settled) {
				t.Fatalf("applying again did %v", again.Changes)
			}
		}
	})
}

// uniqueIDs returns the ids in a document, and fails the test if one is used twice.
func uniqueIDs(t *rapid.T, root *cib.Element) map[string]bool {
	ids := map[string]bool{}
	for e := range root.Walk() {
		if ids[e.ID()] && e.ID() != "" {
			t.Fatalf("the id %s is used twice", e.ID())
		}
		ids[e.ID()] = true
	}
	return ids
}
