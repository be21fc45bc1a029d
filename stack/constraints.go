package stack

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/stack/value"
)

// score reads a score. YAML's .inf is taken for INFINITY.
func (d *declaration) score(fallback string) string {
	text := cmp.Or(d.Text("score"), fallback)
	size := strings.ToUpper(strings.TrimPrefix(strings.TrimPrefix(text, "+"), "-"))
	switch _, err := strconv.Atoi(text); {
	case (size == "INFINITY" || size == "INF") && text[0] == '-':
		return "-INFINITY"
	case size == "INFINITY" || size == "INF":
		return "INFINITY"
	case err != nil && text != "":
		d.Fail("score", "a score is a whole number, INFINITY or -INFINITY")
	}
	return text
}

// renamed reads properties whose XML attributes have other names. The
// names are given in pairs: the property, then the attribute.
func (d *declaration) renamed(keysAndNames ...string) cib.Pairs {
	var pairs cib.Pairs
	for pair := range slices.Chunk(keysAndNames, 2) {
		pairs = with(pairs, pair[1], d.Text(pair[0]))
	}
	return pairs
}

func (d *declaration) scoredRule(owner, key string) *cib.Element {
	rule := d.rule(owner, key)
	if attribute := d.attributes("score-attribute"); len(attribute) > 0 {
		if d.Has("score") {
			d.Fail("score", "give score or score_attribute, not both")
		}
		return rule.Set("score-attribute", attribute[0].Value)
	}
	return rule.Set("score", d.score("INFINITY"))
}

// resourceSetAttributes are those of a <resource_set> that a template can give, beside its score.
func resourceSetAttributes() []string {
	return []string{"sequential", "require-all", "action", "role", "kind", "symmetrical", "ordering"}
}

// constraint adds a constraint, which names its resources either in attributes or in
// sets. required are the properties that it must have if it has no sets.
func (d *declaration) constraint(name string, attributes cib.Pairs, required ...string) *cib.Element {
	e := d.builder.Named(name, d.id(), attributes).SetNonEmpty("description", d.Text("description"))
	for _, f := range d.Maps("sets") {
		set := d.reading(f)
		options := with(set.attributes(resourceSetAttributes()...), "score", set.score(""))
		element := d.builder.Named("resource_set", d.builder.NewID(e.ID(), "set"), options)
		e.Append(set.references(element, "resource_ref"))
	}
	for _, key := range required {
		d.exactlyOne(key, "sets")
	}
	return e
}

// references adds a child element for each id in the property "resources".
func (d *declaration) references(e *cib.Element, child string) *cib.Element {
	for _, id := range d.Texts("resources") {
		e.Add(child, "id", id)
	}
	if len(e.Children) == 0 {
		d.Fail("resources", "this needs at least one resource")
	}
	return e
}

func locationType(d *declaration) string {
	d.exactlyOne("resource", "resource_pattern", "sets")
	d.exactlyOne("node", "rule")
	e := d.constraint("rsc_location",
		append(d.renamed("resource", "rsc", "resource_pattern", "rsc-pattern"), d.attributes("node", "resource-discovery")...))
	if d.Has("rule") {
		e.Append(d.scoredRule(e.ID(), "rule").SetNonEmpty("role", d.Text("role")))
	} else {
		e.Set("score", d.score("INFINITY")).SetNonEmpty("role", d.Text("role"))
	}
	return d.add("constraints", e)
}

func colocationType(d *declaration) string {
	attributes := append(d.renamed("resource", "rsc", "with", "with-rsc", "role", "rsc-role", "with_role", "with-rsc-role"),
		d.attributes("node-attribute", "influence")...)
	return d.add("constraints",
		d.constraint("rsc_colocation", with(attributes, "score", d.score("INFINITY")), "resource", "with"))
}

func orderType(d *declaration) string {
	attributes := d.attributes("first", "first-action", "then", "then-action", "symmetrical", "require-all")
	return d.add("constraints", d.constraint("rsc_order",
		with(attributes, "kind", d.Choice("kind", "Mandatory", "Optional", "Serialize")), "first", "then"))
}

func ticketType(d *declaration) string {
	d.Require("ticket")
	attributes := append(d.renamed("resource", "rsc", "role", "rsc-role"), d.attributes("ticket", "loss-policy")...)
	return d.add("constraints", d.constraint("rsc_ticket", attributes, "resource"))
}

func tagType(d *declaration) string {
	return d.add("tags", d.references(d.builder.Named("tag", d.id(), nil), "obj_ref"))
}

func fenceLevelType(d *declaration) string {
	const highestLevel = 9
	d.Require("level", "devices")
	d.exactlyOne("target", "target_pattern", "target_attribute")
	if d.Has("target_attribute") != d.Has("target_value") {
		d.Fail("target_value", "target_attribute and target_value go together")
	}
	if d.Int("level", 1, 1) > highestLevel {
		d.Fail("level", "the levels are 1 to %d", highestLevel)
	}
	attributes := with(d.attributes("target", "target-pattern", "target-attribute", "target-value"), "index", d.count("level", 1))
	return d.add("fencing-topology",
		d.builder.Named("fencing-level", d.id(), with(attributes, "devices", strings.Join(d.Texts("devices"), ","))))
}

func alertType(d *declaration) string {
	d.Require("path")
	e := d.builder.Named("alert", d.id(), d.attributes("path", "description"))
	for _, kind := range d.Texts("select") {
		if !slices.Contains([]string{"nodes", "fencing", "resources", "attributes"}, kind) {
			d.Fail("select", "%s is not one of nodes, fencing, resources and attributes", kind)
		}
		e.Ensure("select").Ensure("select_" + kind)
	}
	for _, name := range d.Texts("attributes") {
		id := d.builder.NewID(e.ID(), "attribute", name)
		e.Ensure("select").Ensure("select_attributes").Add("attribute", "id", id, "name", name)
	}
	d.addSets(e, "meta", "params")
	for _, item := range d.List("recipients") {
		m, detailed := item.(*value.Map)
		if !detailed {
			m = value.NewMap(1).Put("value", item)
		}
		recipient := d.reading(d.Over("recipients", m))
		recipient.Require("value")
		element := d.builder.Named("recipient", d.builder.NewID(e.ID(), "recipient"),
			recipient.attributes("value", "description"))
		e.Append(recipient.addSets(element, "meta", "params"))
	}
	return d.add("alerts", e)
}
