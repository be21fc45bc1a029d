package cib

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Findings are what is wrong with a document, in the document's order. Each is an [*Error].
type Findings struct {
	// Errors keep a document from being used.
	Errors []error
	// Ignored are well-formed parts that make no sense, and that the scheduler
	// passes over. A cluster can run with them, but no change may add one.
	Ignored []error
	// Warnings are about parts that have no effect, or probably not the one that was meant.
	Warnings []error
}

// maxReportedErrors bounds the message about a document that is wrong throughout.
const maxReportedErrors = 20

func summarize(found []error) error {
	if more := len(found) - maxReportedErrors; more > 0 {
		found = append(found[:maxReportedErrors], fmt.Errorf("and %d more", more))
	}
	return errors.Join(found...)
}

// Validate returns the errors of a <cib> element, one a line, or nil if it has none.
func Validate(root *Element) error { return summarize(Check(root).Errors) }

// ValidateChange is [Validate] for the document that follows another, or follows
// nil. It also refuses the parts that would be ignored, unless they were before.
func ValidateChange(before, after *Element) error {
	found := Check(after)
	if len(found.Errors) == 0 && len(found.Ignored) > 0 && before != nil {
		old := map[Error]bool{}
		for _, err := range Check(before).Ignored {
			old[withoutLine(err)] = true
		}
		found.Ignored = slices.DeleteFunc(found.Ignored, func(err error) bool { return old[withoutLine(err)] })
	}
	return summarize(append(found.Errors, found.Ignored...))
}

func withoutLine(err error) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return Error{Element: e.Element, ID: e.ID, Cause: e.Cause}
	}
	return Error{Cause: err.Error()}
}

// Check examines a <cib> element's configuration: its form, ids, references,
// rules and the values of the options that Systole knows. It does not look at <status>.
func Check(root *Element) Findings {
	v := &validator{shapes: shapes(), ids: map[string]*Element{}, nodes: map[Pair]*Element{}}
	section := v.checkRoot(root)
	if section == nil {
		return v.Findings
	}
	v.index(section)
	v.element(section, root)
	if len(v.Errors) > 0 {
		return v.Findings
	}
	config, err := ReadConfig(root)
	if err != nil {
		return Findings{Errors: []error{err}}
	}
	v.Ignored = append(v.Ignored, config.Problems...)
	return v.Findings
}

type validator struct {
	Findings
	shapes map[string]*shape
	ids    map[string]*Element
	// nodes holds each <node> under its id and under its name.
	nodes map[Pair]*Element
}

func (v *validator) fail(e *Element, format string, args ...any) {
	v.Errors = append(v.Errors, e.Errorf(format, args...))
}

func (v *validator) warn(e *Element, format string, args ...any) {
	v.Warnings = append(v.Warnings, e.Errorf(format, args...))
}

func (v *validator) checkRoot(root *Element) (configuration *Element) {
	if root.Name != "cib" {
		v.fail(root, "the document must be a <cib>")
		return nil
	}
	for _, name := range VersionAttributes() {
		if text, present := root.Lookup(name); present {
			if _, err := strconv.ParseUint(text, 10, 63); err != nil {
				v.fail(root, "%s is %q, but must be a whole number", name, text)
			}
		}
	}
	if _, err := SchemaVersion(root); err != nil {
		v.Errors = append(v.Errors, err)
	}
	v.children(root, &shape{children: []childShape{{"configuration", true, true}, {"status", false, true}}})
	return root.Child("configuration")
}

func (v *validator) index(section *Element) {
	for e := range section.Walk() {
		s, id := v.shapes[e.Name], e.ID()
		if s == nil || id == "" || len(s.attributes) == 0 || s.attributes[0].kind != "id" {
			continue
		}
		if first := v.ids[id]; first != nil {
			v.fail(e, "the id is in use already, by %s", describe(first))
		} else {
			v.ids[id] = e
		}
	}
}

func describe(e *Element) string {
	if e.Line == 0 {
		return "a <" + e.Name + ">"
	}
	return fmt.Sprintf("the <%s> on line %d", e.Name, e.Line)
}

func (v *validator) element(e, parent *Element) {
	s := v.shapes[e.Name]
	before := len(v.Errors)
	v.attributes(e, s)
	if e.Text != "" {
		v.fail(e, "the element holds text, which has no place in a configuration")
	}
	if e.Get("id-ref") != "" {
		if e.ID() != "" || e.Child("rule") != nil || e.Child("nvpair") != nil || e.Child("op") != nil {
			v.fail(e, "an element with id-ref has no id or content of its own")
		}
		return
	}
	v.children(e, s)
	if len(v.Errors) == before {
		v.meaning(e, parent)
	}
	for child := range e.Elements() {
		if slices.ContainsFunc(s.children, func(c childShape) bool { return c.name == child.Name }) {
			v.element(child, e)
		}
	}
}

func (v *validator) attributes(e *Element, s *shape) {
	for _, attr := range e.Attrs {
		i := slices.IndexFunc(s.attributes, func(a attributeShape) bool { return a.name == attr.Name })
		if i < 0 {
			v.fail(e, "there is no attribute %q here%s", attr.Name, formerly(attr.Name))
		} else if wanted := s.attributes[i].check(attr.Value); wanted != "" {
			v.fail(e, "%s is %q, but must be %s", attr.Name, attr.Value, wanted)
		} else {
			v.reference(e, attr, s.attributes[i].kind)
		}
	}
	for _, a := range s.attributes {
		if _, present := e.Lookup(a.name); a.required && !present && e.Get("id-ref") == "" {
			v.fail(e, "the attribute %q is required", a.name)
		}
	}
}

// formerly advises on what an earlier Pacemaker accepted.
func formerly(name string) string {
	switch name {
	case "requires", "score-attribute", "score-attribute-mangle", "acl_user", "read", "write", "deny", "attributes":
		return "; cibadmin --upgrade converts older configurations"
	case "lifetime":
		return "; use a location rule with a date expression"
	case "rkt":
		return "; use <podman> or <docker>"
	}
	return ""
}

func (v *validator) reference(e *Element, attr Attr, kind string) {
	target := v.ids[attr.Value]
	switch kind {
	case "same":
		kind = e.Name
	case "template", "acl_role":
	case "any":
		if target == nil {
			v.fail(e, "%s is %q, but nothing has that id", attr.Name, attr.Value)
		}
		return
	case "resource":
		if target == nil || !target.IsResource() && target.Name != "template" && target.Name != "tag" {
			v.fail(e, "%s is %q, but there is no such resource, template or tag", attr.Name, attr.Value)
		}
		return
	default:
		return
	}
	if target == nil || target.Name != kind {
		v.fail(e, "%s is %q, but there is no such <%s>", attr.Name, attr.Value, kind)
	}
}

// IsResource reports whether the element is a primitive, group, clone or bundle.
func (e *Element) IsResource() bool {
	_, is := resourceKind(e.Name)
	return is
}

func (v *validator) children(e *Element, s *shape) {
	var counts [16]int
	for child := range e.Elements() {
		i := slices.IndexFunc(s.children, func(c childShape) bool { return c.name == child.Name })
		if i < 0 {
			v.fail(child, "this has no place in <%s>%s", e.Name, formerly(child.Name))
		} else if counts[i]++; counts[i] == 2 && s.children[i].single {
			v.fail(child, "<%s> may hold only one of these", e.Name)
		}
	}
	for i, c := range s.children {
		if c.required && counts[i] == 0 {
			v.fail(e, "a <%s> is required inside", c.name)
		}
	}
}

// exactlyOne requires one of several ways to say something. A way is the names
// of attributes, or of a child in angle brackets, all of which it needs.
func (v *validator) exactlyOne(e *Element, ways ...string) {
	complete, begun := 0, 0
	for _, way := range ways {
		some, all := false, true
		for name := range strings.SplitSeq(way, " and ") {
			_, has := e.Lookup(name)
			has = has || name[0] == '<' && e.Child(name[1:len(name)-1]) != nil
			some, all = some || has, all && has
		}
		if some {
			begun++
		}
		if all {
			complete++
		}
	}
	if complete != 1 || begun != 1 {
		v.fail(e, "this needs either %s", strings.Join(ways, ", or "))
	}
}

// meaning checks what the grammar cannot say, on an element whose form is right.
func (v *validator) meaning(e, parent *Element) {
	switch e.Name {
	case "node":
		v.node(e)
	case "primitive", "template":
		v.agent(e)
	case "clone", "master":
		v.exactlyOne(e, "<primitive>", "<group>")
	case "bundle":
		v.exactlyOne(e, "<docker>", "<podman>")
	case "docker", "podman":
		if err := checkInstanceCount("replicas", e.Get("replicas")); err != nil {
			v.fail(e, "%v", err)
		}
	case "port-mapping":
		v.exactlyOne(e, "port", "range")
	case "storage-mapping":
		v.exactlyOne(e, "source-dir", "source-dir-root")
	case "operations":
		v.operations(e)
	case "rsc_location":
		v.exactlyOne(e, "rsc", "rsc-pattern", "<resource_set>")
		v.exactlyOne(e, "node and score", "<rule>")
	case "rsc_colocation":
		v.exactlyOne(e, "rsc and with-rsc", "<resource_set>")
		if text := e.Get("influence"); text != "" && (attributeShape{kind: "boolean"}).check(text) != "" {
			v.warn(e, "influence is %q, which is neither true nor false, so the resource's \"critical\" decides", text)
		}
	case "rsc_order":
		v.exactlyOne(e, "first and then", "<resource_set>")
	case "rsc_ticket":
		v.exactlyOne(e, "rsc", "<resource_set>")
	case "rule":
		v.rule(e, parent)
	case "fencing-level":
		v.fenceLevel(e)
	case "acl_permission":
		v.exactlyOne(e, "xpath", "reference", "object-type")
	case string(PropertySet), string(MetaAttributes):
		v.options(e, parent)
	}
}

func (v *validator) node(e *Element) {
	for _, key := range [...]Pair{{"id", e.ID()}, {"uname", strings.ToLower(e.Get("uname"))}} {
		if first := v.nodes[key]; first != nil {
			v.fail(e, "the %s %q is in use already, by %s", key.Name, key.Value, describe(first))
		}
		v.nodes[key] = e
	}
}

func (v *validator) agent(e *Element) {
	v.exactlyOne(e, "class and type", "template")
	if e.Get("class") == "ocf" && e.Get("provider") == "" {
		v.fail(e, "an OCF agent needs a provider, such as heartbeat")
	}
}

func (v *validator) operations(e *Element) {
	var seen []string
	for op := range e.Named("op") {
		if timeout := op.Get("timeout"); timeout != "" && DurationOr(timeout, -1) < 0 {
			v.Ignored = append(v.Ignored, op.Errorf("timeout: %v", notDuration(timeout)))
		}
		interval := DurationOr(op.Get("interval"), 0)
		key := op.Get("name") + " " + interval.String()
		if interval > 0 && slices.Contains(seen, key) {
			v.warn(op, "another %s has the same interval, so only the first is run", op.Get("name"))
		}
		seen = append(seen, key)
	}
}

func (v *validator) rule(e, parent *Element) {
	if !slices.ContainsFunc(e.Children, func(child *Element) bool { return !child.IsComment() }) {
		v.fail(e, "a rule needs a condition")
	}
	if parent.Name == "rsc_location" {
		v.exactlyOne(e, "score", "score-attribute")
	}
	if parent.Name != "rule" {
		if _, err := ReadRule(e, v.ids); err != nil {
			v.Errors = append(v.Errors, err)
		}
	}
}

func (v *validator) fenceLevel(e *Element) {
	v.exactlyOne(e, "target", "target-pattern", "target-attribute and target-value")
	if _, err := regexp.CompilePOSIX(e.Get("target-pattern")); err != nil {
		v.fail(e, "target-pattern: %v", err)
	}
	for device := range strings.SplitSeq(e.Get("devices"), ",") {
		if device = strings.TrimSpace(device); v.ids[device] == nil && device != "watchdog" {
			v.warn(e, "there is no fence device %q, so this level always fails", device)
		}
	}
}

// options checks the values in a set of cluster options or meta attributes.
func (v *validator) options(set, owner *Element) {
	scope, _ := ScopeOf(owner, set.SetKind())
	for pair := range set.Named("nvpair") {
		name, value := pair.Get("name"), cmp.Or(pair.Get("value"), "#default")
		option, known := scope.Find(name)
		switch {
		case !known && set.ID() == BootstrapOptions:
			v.warn(pair, "there is no cluster option %q", name)
		case !known || strings.EqualFold(value, "#default"):
		case option.NoEffect != "":
			v.warn(pair, "%s has no effect: %s", name, option.NoEffect)
		default:
			if err := option.Check(value); err != nil {
				v.fail(pair, "%v", err)
			}
		}
	}
}
