package cib

import "iter"

// ParameterKey names one parameter of one resource.
type ParameterKey struct{ Resource, Name string }

// parameters yields the pairs that give primitives their parameters, anywhere below e.
func parameters(e *Element) iter.Seq2[ParameterKey, Entry] {
	return func(yield func(ParameterKey, Entry) bool) {
		for resource := range (&Element{Children: []*Element{e}}).Walk() {
			if resource.Name != "primitive" {
				continue
			}
			for _, entry := range (Sets{Owner: resource, Kind: InstanceAttributes}).Find("") {
				if !yield(ParameterKey{resource.ID(), entry.Name}, entry) {
					return
				}
			}
		}
	}
}

// StashedIn lists the parameters below e whose values are kept on the nodes.
func StashedIn(e *Element) (keys []ParameterKey) {
	for key, entry := range parameters(e) {
		if entry.Value == KeptOnNode {
			keys = append(keys, key)
		}
	}
	return keys
}

// Stash replaces the values of some parameters below e by [KeptOnNode], and reports whether any had another.
func Stash(e *Element, keys []ParameterKey) (changed bool) {
	wanted := map[ParameterKey]bool{}
	for _, key := range keys {
		wanted[key] = true
	}
	for key, entry := range parameters(e) {
		if wanted[key] && entry.Value != KeptOnNode {
			entry.SetValue(KeptOnNode)
			changed = true
		}
	}
	return changed
}
