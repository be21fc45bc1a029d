package stack

import (
	"cmp"
	"slices"
	"strings"

	"systole/cib"
)

// A configuration can say one thing in many ways: with other ids on nested elements, with two sets where one would
// do, or by reference. The normal form of an element leaves all that out, so two elements mean the same if their
// normal forms are equal. Drift is measured on normal forms, and exports are written from them.

// maxReferences bounds the id-refs that are followed for one element, which a cycle or a fan of them would multiply.
const maxReferences = 10_000

// normalizer makes the normal forms of one document's elements.
type normalizer struct {
	// document follows references to sets.
	document *cib.Builder
	root     *cib.Element
	// ids is built when the first id-ref is met.
	ids      map[string]*cib.Element
	followed int
}

func newNormalizer(root *cib.Element) *normalizer {
	return &normalizer{document: cib.NewBuilder(root), root: root}
}

// same reports whether two elements mean the same.
func (n *normalizer) same(a, b *cib.Element) bool {
	return a.Equal(b) || n.normal(a).Equal(n.normal(b))
}

// normal returns the normal form of a child of a section, or of a resource.
func (n *normalizer) normal(e *cib.Element) *cib.Element {
	n.followed = 0
	return n.element(e, nil).Set("id", e.ID())
}

// hasOwnID reports whether an element's id is a name that people choose and
// use, as a resource's is. Other ids only tell elements apart.
func hasOwnID(e *cib.Element) bool {
	return e.IsResource() || isReference(e) || e.Name == "storage-mapping"
}

func (n *normalizer) follow(e *cib.Element) *cib.Element {
	ref := e.Get("id-ref")
	if ref == "" || n.followed == maxReferences {
		return e
	}
	n.followed++
	if n.ids == nil {
		n.ids = map[string]*cib.Element{}
		for inner := range n.root.Child("configuration").Walk() {
			if !isReference(inner) {
				n.ids[inner.ID()] = inner
			}
		}
	}
	return cmp.Or(n.ids[ref], e)
}

func (n *normalizer) element(written, parent *cib.Element) *cib.Element {
	e := n.follow(written)
	out := &cib.Element{Name: e.Name, Attrs: slices.Clone(e.Attrs)}
	if !hasOwnID(e) {
		out.Unset("id")
	}
	if e.SetKind() != "" {
		out.Children = pairElements(n.document.Sets(cib.NewElement("").Append(e), e.SetKind()).Blocks())
	}
	for child := range e.Elements() {
		if !child.IsPair() {
			out.Append(n.element(child, e))
		}
	}
	for _, kind := range []cib.SetKind{cib.InstanceAttributes, cib.MetaAttributes, cib.Utilization} {
		n.mergeSets(out, e, kind)
	}
	out.Children = slices.DeleteFunc(out.Children, saysNothing)
	slices.SortStableFunc(out.Children, func(a, b *cib.Element) int { return cmp.Compare(a.Name, b.Name) })
	normalizeAttributes(out, parent)
	return out
}

// pairElements spells the pairs of the first block, sorted by name.
func pairElements(blocks cib.Blocks) (elements []*cib.Element) {
	if len(blocks) == 0 {
		return nil
	}
	byName := func(a, b cib.Pair) int { return cmp.Compare(a.Name, b.Name) }
	for _, pair := range slices.SortedFunc(slices.Values(blocks[0].Pairs), byName) {
		elements = append(elements, cib.NewElement("nvpair", "name", pair.Name, "value", pair.Value))
	}
	return elements
}

// mergeSets replaces the sets of a kind by a single set with the effective values, unless one of them has a rule.
func (n *normalizer) mergeSets(out, written *cib.Element, kind cib.SetKind) {
	promotable := written.Name == "master" && kind == cib.MetaAttributes
	if written.Child(string(kind)) == nil && !promotable {
		return
	}
	blocks := n.document.Sets(written, kind).Blocks()
	if blocks.Conditional() {
		return
	}
	var pairs cib.Pairs
	if promotable {
		out.Name, pairs = "clone", cib.Pairs{{Name: "promotable", Value: "true"}}
	}
	out.Children = slices.DeleteFunc(out.Children, func(child *cib.Element) bool { return child.SetKind() == kind })
	out.Add(string(kind)).Append(pairElements(cib.Blocks{{Pairs: blocks.Fill(pairs, nil)}})...)
}

// saysNothing reports whether a normal form is an empty container.
func saysNothing(e *cib.Element) bool {
	if e.SetKind() != "" {
		return e.Child("nvpair") == nil
	}
	isContainer := e.Name == "operations" || e.Name == "network" || e.Name == "storage"
	return isContainer && len(e.Attrs)+len(e.Children) == 0
}

// normalizeAttributes drops the attributes that have no effect, and gives the others their usual spelling.
func normalizeAttributes(e, parent *cib.Element) {
	if score, err := cib.ParseScore(e.Get("score")); err == nil {
		e.Set("score", score.String())
	}
	switch e.Name {
	case "primitive", "template":
		if e.Get("class") != "ocf" {
			e.Unset("provider")
		}
	case "op":
		if cib.DurationOr(e.Get("interval"), 0) == 0 {
			e.Unset("interval")
		}
	case "docker", "podman":
		e.SetNonEmpty("promoted-max", cmp.Or(e.Get("promoted-max"), e.Get("masters"))).Unset("masters")
	case "rsc_colocation":
		e.Set("score", cmp.Or(e.Get("score"), "0"))
	case "rsc_order":
		if e.Get("kind") == "" && e.Get("score") == "0" {
			e.Set("kind", "Optional")
		}
		e.Unset("score")
	case "rsc_location":
		if rule := e.Child("rule"); rule != nil {
			rule.SetNonEmpty("role", cmp.Or(rule.Get("role"), e.Get("role")))
			e.Unset("role")
		}
	case "rule":
		normalizeRule(e, parent)
	case "expression":
		normalizeExpression(e)
	}
	if e.SetKind() != "" && e.Get("score") == "0" {
		e.Unset("score")
	}
	if !e.IsPair() {
		e.Attrs = slices.DeleteFunc(e.Attrs, func(attr cib.Attr) bool { return attr.Name == "description" && attr.Value == "" })
	}
}

func normalizeRule(e, parent *cib.Element) {
	if parent.Name != "rsc_location" {
		e.Unset("score")
		e.Unset("score-attribute")
		e.Unset("role")
	}
	if e.Get("boolean-op") == "and" || len(e.Children) == 1 {
		e.Unset("boolean-op")
	}
}

func normalizeExpression(e *cib.Element) {
	if e.Get("value-source") == "literal" {
		e.Unset("value-source")
	}
	if strings.HasSuffix(e.Get("operation"), "defined") {
		e.Unset("value")
		e.Unset("type")
	}
}

// counterpart returns the child of other that corresponds to a child of e, or nil. Resources
// are matched by id, pairs and operations by name, and the rest by position.
func counterpart(e, child, other *cib.Element) *cib.Element {
	label := func(c *cib.Element) string {
		switch {
		case hasOwnID(c):
			return c.ID()
		case c.Name == "op":
			return c.Get("name") + " " + c.Get("role")
		case c.IsPair():
			return c.Get("name")
		}
		return ""
	}
	alike := func(c *cib.Element) bool { return c.Name == child.Name && label(c) == label(child) }
	earlier := 0
	for _, sibling := range e.Children[:slices.Index(e.Children, child)] {
		if alike(sibling) {
			earlier++
		}
	}
	for candidate := range other.Elements() {
		if !alike(candidate) {
			continue
		}
		if earlier == 0 {
			return candidate
		}
		earlier--
	}
	return nil
}

// eachDetail visits each element nested in e, except other resources,
// together with its counterpart in the other element or nil.
func eachDetail(e, other *cib.Element, visit func(detail, counterpart *cib.Element)) {
	for child := range e.Elements() {
		if !child.IsResource() {
			match := counterpart(e, child, other)
			visit(child, match)
			eachDetail(child, match, visit)
		}
	}
}
