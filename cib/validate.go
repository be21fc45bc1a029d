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
	// Errors break the schema, or are unsafe. No change may add one.
	Errors []error
	// Ignored are mistakes that Pacemaker's schema accepts. The cluster skips the faulty
	// part, or uses the default. Only a change through Pacemaker's tool names may add one.
	Ignored []error
	// Warnings are about parts that have no effect, or probably not the one that was meant.
	Warnings []error

	// faults are the errors and the ignored parts together, in the document's order.
	faults []error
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

// ValidateChange returns the errors and ignored parts that a change adds. Those that the earlier document
// already had are accepted, so that an old fault never blocks another change. before may be nil.
func ValidateChange(before, after *Element) error {
	return newFaults(before, after, func(f Findings) []error { return f.faults })
}

// ValidateLenientChange is [ValidateChange] as Pacemaker would judge it: ignored parts may be added.
func ValidateLenientChange(before, after *Element) error {
	return newFaults(before, after, func(f Findings) []error { return f.Errors })
}

func newFaults(before, after *Element, refused func(Findings) []error) error {
	faults := refused(Check(after))
	if len(faults) == 0 || before == nil {
		return summarize(faults)
	}
	old := map[Error]int{}
	for _, err := range refused(Check(before)) {
		old[withoutLines(err)]++
	}
	return summarize(slices.DeleteFunc(faults, func(err error) bool {
		key := withoutLines(err)
		old[key]--
		return old[key] >= 0
	}))
}

// onLine introduces the line of a second element at the end of an error's cause.
const onLine = " on line "

// withoutLines returns a fault's text without line numbers, so that it compares equal in a reformatted document.
func withoutLines(err error) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		cause, _, _ := strings.Cut(e.Cause, onLine)
		return Error{Element: e.Element, ID: e.ID, Cause: cause}
	}
	return Error{Cause: err.Error()}
}

// Check examines a <cib> element's configuration: its form, ids, references,
// rules and the values of the options that Systole knows. It does not look at <status>.
func Check(root *Element) Findings {
	v := &validator{shapes: shapes(), ids: map[string]*Element{}, nodes: map[Pair]*Element{}, nodeIDs: map[string]bool{}}
	section := v.checkRoot(root)
	if section == nil {
		return v.Findings
	}
	v.index(section)
	v.element(section, root)
	config, err := ReadConfig(root)
	if err != nil {
		return Findings{Errors: []error{err}, faults: []error{err}}
	}
	v.addPassedOver(config.Problems)
	return v.Findings
}

// addPassedOver adds the problems that [ReadConfig] has found, except for elements that already have a finding.
func (v *validator) addPassedOver(problems []error) {
	place := func(err error) Pair {
		e := withoutLines(err)
		return Pair{e.Element, e.ID}
	}
	reported := map[Pair]bool{}
	for _, err := range v.faults {
		reported[place(err)] = true
	}
	for _, problem := range problems {
		if !reported[place(problem)] {
			v.addIgnored(problem)
		}
	}
}

type validator struct {
	Findings
	shapes map[string]*shape
	ids    map[string]*Element
	// nodes holds each <node> under its id and under its name.
	nodes map[Pair]*Element
	// nodeIDs are apart from ids: a node's id may be a number, and a remote node has the id of its resource.
	nodeIDs map[string]bool
}

func (v *validator) addError(err error) {
	v.Errors, v.faults = append(v.Errors, err), append(v.faults, err)
}

func (v *validator) addIgnored(err error) {
	v.Ignored, v.faults = append(v.Ignored, err), append(v.faults, err)
}

func (v *validator) fail(e *Element, format string, args ...any) {
	v.addError(e.Errorf(format, args...))
}

func (v *validator) ignore(e *Element, format string, args ...any) {
	v.addIgnored(e.Errorf(format, args...))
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
		v.addError(err)
	}
	v.children(root, &shape{children: []childShape{{"configuration", true, true}, {"status", false, true}}})
	return root.Child("configuration")
}

func (v *validator) index(section *Element) {
	for node := range section.Child("nodes").Named("node") {
		v.nodeIDs[node.ID()] = true
	}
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
		return "the <" + e.Name + ">"
	}
	return "the <" + e.Name + ">" + onLine + strconv.Itoa(e.Line)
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
			continue
		}
		switch wanted := s.attributes[i].check(attr.Value); {
		case wanted == "":
			v.reference(e, attr, s.attributes[i].kind)
		case s.attributes[i].freeText:
			v.ignore(e, "%s is %q, but must be %s", attr.Name, attr.Value, wanted)
		default:
			v.fail(e, "%s is %q, but must be %s", attr.Name, attr.Value, wanted)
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

// reference checks an attribute that names another element. The schema asks only that the id exists.
func (v *validator) reference(e *Element, attr Attr, kind string) {
	target := v.ids[attr.Value]
	fits := target != nil
	var wanted string
	switch kind {
	case "same":
		wanted, fits = "<"+e.Name+">", fits && target.Name == e.Name
	case "template", "acl_role":
		wanted, fits = "<"+kind+">", fits && target.Name == kind
	case "resource":
		wanted = "resource, template or tag"
		fits = fits && (target.IsResource() || target.Name == "template" || target.Name == "tag")
	case "any":
		wanted = "element"
	case "member":
		wanted, fits = "resource or node", fits || v.nodeIDs[attr.Value]
	default:
		return
	}
	const format = "%s is %q, but there is no such %s"
	switch {
	case fits:
	case target == nil && kind != "member":
		v.fail(e, format, attr.Name, attr.Value, wanted)
	default:
		v.ignore(e, format, attr.Name, attr.Value, wanted)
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

// exactlyOne checks that an element uses exactly one of several alternatives. Each
// alternative lists the attributes, or children in angle brackets, that it needs.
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

// meaning checks the rules that the grammar cannot express, on an element that matches the grammar.
func (v *validator) meaning(e, parent *Element) {
	switch e.Name {
	case "node":
		v.node(e)
	case "primitive", "template":
		v.agent(e)
	case "clone", "master":
		v.exactlyOne(e, "<primitive>", "<group>")
		v.promotable(e)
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
	case "date_expression":
		v.dateExpression(e)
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
			v.ignore(op, "timeout: %v", notDuration(timeout))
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
			v.addIgnored(err)
		}
	}
}

// dateExpression requires what the operation compares with.
func (v *validator) dateExpression(e *Element) {
	switch e.Get("operation") {
	case "gt":
		v.exactlyOne(e, "start")
	case "lt":
		v.exactlyOne(e, "end")
	case "date_spec":
		v.exactlyOne(e, "<date_spec>")
	}
}

// promotable finds a promotable clone of an agent that has no promote action.
func (v *validator) promotable(clone *Element) {
	isPromotable := clone.Name == "master"
	for set := range clone.Sets(MetaAttributes) {
		for pair := range set.Named("nvpair") {
			isPromotable = isPromotable || pair.Get("name") == "promotable" && BoolOr(pair.Get("value"), false)
		}
	}
	primitive := clone.Child("primitive")
	class := cmp.Or(primitive.Get("class"), v.ids[primitive.Get("template")].Get("class"), "ocf")
	if isPromotable && class != "ocf" {
		v.ignore(clone, "the clone is promotable, but a %s agent cannot be promoted; only an OCF agent can", class)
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
			v.optionValue(pair, option, value)
		}
	}
}

// optionValue checks one value. Pacemaker accepts any value, and uses the default if it cannot read it. Systole
// refuses such a value if the default would silently remove a safeguard, or if a number is over a limit.
func (v *validator) optionValue(pair *Element, option Option, value string) {
	err := option.Check(value)
	isSafeguard := option.Name == "tolerance" || option.Name == "enable-acl" || option.Name == "stonith-watchdog-timeout"
	switch {
	case err == nil:
	case isSafeguard || option.Name == "clone-max":
		v.fail(pair, "%v", err)
	default:
		v.ignore(pair, "%v", err)
	}
}
