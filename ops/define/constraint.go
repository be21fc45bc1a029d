package define

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
)

// ConstraintKinds lists the names of the elements that are constraints.
func ConstraintKinds() []string {
	return []string{"rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket"}
}

// Constraint describes a constraint of any kind.
type Constraint struct {
	// Kind is one of [ConstraintKinds].
	Kind string
	// Subject holds the attributes that say what the constraint is about,
	// such as rsc and node. Options holds those that the user may add.
	Subject, Options cib.Pairs
	// Rule is the text of a location's rule.
	Rule string
	Sets []ResourceSet
}

// ResourceSet describes a <resource_set>.
type ResourceSet struct {
	Members []string
	Options cib.Pairs
}

func constraintOptions(kind string) string {
	switch kind {
	case "rsc_location":
		return "id score score-attribute role resource-discovery"
	case "rsc_colocation":
		return "id score node-attribute influence"
	case "rsc_order":
		return "id kind symmetrical require-all"
	}
	return "id ticket loss-policy"
}

// AddConstraint adds a constraint, and returns its id. One that differs from an
// existing constraint only in its options replaces it, so a command can be repeated.
func (d *Document) AddConstraint(c Constraint) (string, error) {
	if err := cmp.Or(only("this constraint", c.Options, constraintOptions(c.Kind)), d.checkSubject(c)); err != nil {
		return "", err
	}
	c.Subject, c.Options = spellRoles(c.Subject), spellRoles(c.Options)
	if c.Kind == "rsc_colocation" || c.Kind == "rsc_location" && c.Options.Get("score-attribute") == "" {
		score, err := cib.ParseScore(cmp.Or(c.Options.Get("score"), "INFINITY"))
		if err != nil {
			return "", invalid("%v", err)
		}
		c.Options = cib.Pairs{{Name: "score", Value: score.String()}}.Fill(c.Options)
	}
	sketch, err := c.build(cib.NewBuilder(nil), "sketch")
	if err != nil {
		return "", err
	}
	id := c.Options.Get("id")
	if twin := d.equivalentConstraint(sketch, id); twin != nil {
		// The ids inside the twin are free again.
		twin.Children = nil
		d.Builder = cib.NewBuilder(d.Root)
		e, err := c.build(d.Builder, twin.ID())
		replace(d.Section("constraints"), twin, e)
		return twin.ID(), err
	}
	if id == "" {
		id = d.NewID(constraintStem(c)...)
	} else if err := d.claim(id); err != nil {
		return "", err
	}
	e, err := c.build(d.Builder, id)
	d.EnsureSection("constraints").Append(e)
	return id, err
}

func (c Constraint) build(b *cib.Builder, id string) (*cib.Element, error) {
	e := b.Named(c.Kind, id, c.Subject.Fill(c.Options))
	if c.Rule != "" {
		rule, err := b.Rule(id, c.Rule)
		if err != nil {
			return e, invalid("%v", err)
		}
		for _, name := range []string{"score", "score-attribute", "role"} {
			rule.SetNonEmpty(name, e.Get(name))
			e.Unset(name)
		}
		e.Append(rule)
	}
	for _, set := range c.Sets {
		if err := only("a set", set.Options, "sequential require-all action role score"); err != nil {
			return e, err
		}
		made := b.Identified("resource_set", spellRoles(set.Options), id, "set")
		for _, member := range set.Members {
			made.Add("resource_ref", "id", member)
		}
		e.Append(made)
	}
	return e, nil
}

// spellRoles gives each role its usual spelling, which is the only one that other tools read.
func spellRoles(pairs cib.Pairs) cib.Pairs {
	pairs = slices.Clone(pairs)
	for i, pair := range pairs {
		if role, err := cib.ParseRole(pair.Value); err == nil && role != cib.RoleUnknown && strings.HasSuffix(pair.Name, "role") {
			pairs[i].Value = role.String()
		}
	}
	return pairs
}

func (c Constraint) resources() []string {
	var ids []string
	for _, name := range resourceAttributes() {
		if id := c.Subject.Get(name); id != "" {
			ids = append(ids, id)
		}
	}
	for _, set := range c.Sets {
		ids = append(ids, set.Members...)
	}
	return ids
}

func constraintStem(c Constraint) []string {
	resources := c.resources()
	return slices.Concat([]string{strings.TrimPrefix(c.Kind, "rsc_"), c.Subject.Get("ticket"), c.Subject.Get("rsc-pattern")},
		resources[:min(len(resources), 3)], []string{c.Subject.Get("node")})
}

func (d *Document) checkSubject(c Constraint) error {
	ids := c.resources()
	for i, id := range ids {
		_, parent, err := d.Find("resource", id, append(ResourceKinds(), "tag", "template")...)
		switch {
		case err != nil:
			return err
		case slices.Contains(ids[:i], id) && c.Subject.Get("first-action") == c.Subject.Get("then-action"):
			return invalid("the constraint names %s twice", id)
		case isWrapper(parent) && !d.Force:
			return d.doubt(fmt.Errorf("%s is in the %s %s; name that instead", id, parent.Name, parent.ID()))
		}
	}
	if node := c.Subject.Get("node"); node != "" {
		return d.CheckNode(node)
	}
	return nil
}

// equivalentConstraint returns an existing constraint with the same subject as
// like, or nil. If id is not empty, the constraint must also have that id.
func (d *Document) equivalentConstraint(like *cib.Element, id string) *cib.Element {
	wanted := subject(like)
	for e := range d.Section("constraints").Named(like.Name) {
		// Constraints of moves and bans are skipped. "resource clear" removes
		// those, and must not remove a permanent constraint.
		if cmp.Or(id, e.ID()) == e.ID() && !strings.HasPrefix(e.ID(), "cli-") && slices.Equal(subject(e), wanted) {
			return e
		}
	}
	return nil
}

// subject lists what a constraint is about, in a form that does not depend on which tool wrote it.
func subject(e *cib.Element) []string {
	firstAction := cmp.Or(e.Get("first-action"), string(cib.TaskStart))
	words := append(ConstraintResources(e), e.Get("rsc-pattern"), e.Get("node"), e.Get("ticket"),
		cmp.Or(e.Get("node-attribute"), "#uname"), firstAction, cmp.Or(e.Get("then-action"), firstAction))
	for _, text := range []string{e.Get("rsc-role"), e.Get("with-rsc-role"), cmp.Or(e.Get("role"), e.Child("rule").Get("role"))} {
		if role, err := cib.ParseRole(text); err == nil {
			text = cmp.Or(role, cib.RoleStarted).String()
		}
		words = append(words, text)
	}
	for rule := range e.Named("rule") {
		words = append(words, cib.RuleText(rule))
	}
	for set := range e.Named("resource_set") {
		words = slices.Concat(words, []string{""}, ConstraintResources(set), slices.Sorted(slices.Values(Options(set))))
	}
	return words
}

// ConstraintResources lists the resources that a constraint names.
func ConstraintResources(e *cib.Element) []string {
	var ids []string
	for _, name := range resourceAttributes() {
		if id := e.Get(name); id != "" {
			ids = append(ids, id)
		}
	}
	for ref := range e.Walk() {
		if ref.Name == "resource_ref" {
			ids = append(ids, ref.ID())
		}
	}
	return ids
}

// ConstraintText words a constraint much as the command that makes it does.
func ConstraintText(e *cib.Element) string {
	e = e.Clone()
	take := func(name string) string {
		defer e.Unset(name)
		return e.Get(name)
	}
	var words []string
	for set := range e.Named("resource_set") {
		words = slices.Concat(words, []string{"set"}, ConstraintResources(set), Options(set))
	}
	if len(words) > 0 && len(Options(e)) > 0 {
		words = append(words, "setoptions")
	}
	if pattern := take("rsc-pattern"); pattern != "" {
		words = append(words, "regexp%"+pattern)
	}
	switch {
	case e.Get("node") != "" && strings.HasPrefix(e.Get("score"), "-"):
		words = append(words, take("rsc"), "avoids", take("node")+"="+take("score")[1:])
	case e.Get("node") != "":
		words = append(words, take("rsc"), "prefers", take("node")+"="+take("score"))
	case e.Get("with-rsc") != "":
		words = append(words, take("rsc-role"), take("rsc"), "with", take("with-rsc-role"), take("with-rsc"))
	case e.Get("first") != "":
		words = append(words, take("first-action"), take("first"), "then", take("then-action"), take("then"))
	case e.Get("ticket") != "" && e.Get("rsc") != "":
		words = append(words, take("ticket"), take("rsc-role"), take("rsc"))
	default:
		words = append(words, take("rsc"))
	}
	for rule := range e.Named("rule") {
		text := cib.RuleText(rule)
		rule.Unset("boolean-op")
		words = slices.Concat(words, []string{"rule"}, Options(rule), []string{text})
	}
	return strings.Join(slices.DeleteFunc(append(words, Options(e)...), func(word string) bool { return word == "" }), " ")
}

// Options spells an element's attributes, apart from its id, as NAME=VALUE.
func Options(e *cib.Element) []string {
	var words []string
	for _, attr := range e.Attrs {
		if attr.Name != "id" {
			words = append(words, Spell(cib.Pair(attr)))
		}
	}
	return words
}

func spellAll(pairs cib.Pairs) (words []string) {
	for _, pair := range pairs {
		words = append(words, Spell(pair))
	}
	return words
}

// Spell writes NAME=VALUE, quoted for a shell if need be.
func Spell(pair cib.Pair) string {
	if strings.ContainsAny(pair.Value, " \t\n'\"\\$`;&|<>()") {
		return pair.Name + "='" + strings.ReplaceAll(pair.Value, "'", `'\''`) + "'"
	}
	return pair.Name + "=" + pair.Value
}
