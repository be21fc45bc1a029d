package stack

import (
	"slices"

	"systole/cib"
	"systole/stack/value"
)

// setProperty is a property of a template's resource that becomes sets of pairs.
type setProperty struct {
	key  string
	kind cib.SetKind
}

func setProperties() []setProperty {
	return []setProperty{{"params", cib.InstanceAttributes}, {"meta", cib.MetaAttributes}, {"utilization", cib.Utilization}}
}

// plainPairs reads a property of sets where it is one map of names and values. It gives none for a list.
func (d *declaration) plainPairs(key string) cib.Pairs {
	if _, isList := d.Value(key).(value.List); isList {
		return nil
	}
	return d.pairs(key)
}

// addSets adds the sets that an element still lacks, from the named properties. A property is either one map
// of names and values, or a list of sets, each with values and optionally a rule and a score.
func (d *declaration) addSets(e *cib.Element, keys ...string) *cib.Element {
	var sets []*cib.Element
	for _, property := range setProperties() {
		if !slices.Contains(keys, property.key) {
			continue
		}
		newID := func() string { return d.builder.NewID(e.ID(), string(property.kind)) }
		if _, isList := d.Value(property.key).(value.List); isList {
			for _, f := range d.Maps(property.key) {
				sets = append(sets, d.reading(f).set(property.kind, newID(), ""))
			}
		} else if pairs := d.pairs(property.key); len(pairs) > 0 && e.Child(string(property.kind)) == nil {
			sets = append(sets, d.builder.Set(property.kind, newID(), pairs))
		}
	}
	e.Children = append(sets, e.Children...)
	return e
}

// set reads the values of one set, with its rule and its score.
func (d *declaration) set(kind cib.SetKind, id, defaultScore string) *cib.Element {
	d.Require("values")
	set := d.builder.Set(kind, id, d.pairs("values"))
	if d.Has("rule") {
		set.Children = slices.Insert(set.Children, 0, d.rule(id, "rule").Set("score", "INFINITY"))
	}
	return set.SetNonEmpty("score", d.score(defaultScore))
}

// describe gives a resource its description, and the sets that it still lacks.
func (d *declaration) describe(e *cib.Element) *cib.Element {
	return d.addSets(e, "params", "meta", "utilization").SetNonEmpty("description", d.Text("description"))
}
