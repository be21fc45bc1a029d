package stack

import (
	"fmt"
	"slices"
	"strings"

	"systole/cib"
)

// Drift is a difference between a stack's record and the configuration. It shows no values.
type Drift struct {
	Subject string `json:"subject"`
	// What is the text "was removed", or says what was changed.
	What string `json:"what"`
}

// Drift finds what others have changed in the stack's objects and settings since it was applied. Disabling
// or unmanaging a resource does not count, unless the template sets that attribute itself.
func (s *Stack) Drift(root *cib.Element) []Drift {
	const removed = "was removed"
	var drift []Drift
	present, normalizer := indexOf(root), newNormalizer(root)
	keeper := newHoldKeeper(normalizer.document, present, s)
	for _, o := range s.Objects {
		found, exists := present[o.ID()]
		if !exists {
			drift = append(drift, Drift{o.ID(), removed})
			continue
		}
		now := found.Clone()
		if now.Name == "bundle" && o.Definition.Child("primitive") == nil {
			now.Remove(now.Child("primitive"))
		}
		expected := o.Definition.Clone()
		keeper.keep(expected, nil)
		if !o.CreateOnly && !normalizer.same(now, expected) {
			drift = append(drift, Drift{o.ID(), "was changed" + differences(normalizer.normal(expected), normalizer.normal(now))})
		}
	}
	for _, setting := range s.Settings {
		if pair, exists := setting.lookup(root); !exists {
			drift = append(drift, Drift{setting.String(), removed})
		} else if pair.Value != setting.Value {
			drift = append(drift, Drift{setting.String(), "was changed"})
		}
	}
	return drift
}

// differences names the attributes and pairs that two normal forms do not share.
func differences(a, b *cib.Element) string {
	type fact struct{ place, name, value string }
	count := map[fact]int{}
	for side, e := range []*cib.Element{a, b} {
		eachValue(e, func(place string, holder *cib.Element, attr *cib.Attr) {
			name := attr.Name
			if holder.IsPair() {
				name = holder.Get("name")
			} else if holder.Name == "op" {
				place += " " + holder.Get("name") + " " + holder.Get("role")
			} else if holder.IsResource() && attr.Name == "id" {
				name = holder.ID()
			}
			count[fact{place, name, attr.Value}] += 1 - 2*side
		})
	}
	var names []string
	for f, n := range count {
		if n != 0 && f.name != "id" {
			names = append(names, f.name)
		}
	}
	slices.Sort(names)
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s)", strings.Join(slices.Compact(names), ", "))
}
