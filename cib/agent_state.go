package cib

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// AttributeKey names a permanent node attribute, a node's utilization, or, without a Node, a cluster property.
type AttributeKey struct {
	Node string
	Kind SetKind
	Name string
}

func (k AttributeKey) String() string {
	switch k.Kind {
	case PropertySet:
		return "property " + k.Name
	case Utilization:
		return "utilization " + k.Name + " of " + k.Node
	}
	return "attribute " + k.Name + " of " + k.Node
}

// attributesIn finds the node attributes of a <cib>, and the properties that are no cluster options.
func attributesIn(root *Element) map[AttributeKey][]Entry {
	found := map[AttributeKey][]Entry{}
	add := func(owner *Element, kind SetKind) {
		for _, entry := range (Sets{Root: root, Owner: owner, Kind: kind}).Find("") {
			if _, isOption := ClusterOptions.Find(entry.Name); kind != PropertySet || !isOption {
				key := AttributeKey{owner.Get("uname"), kind, entry.Name}
				found[key] = append(found[key], entry)
			}
		}
	}
	add(root.Child("configuration").Child("crm_config"), PropertySet)
	for node := range root.Child("configuration").Child("nodes").Named("node") {
		add(node, InstanceAttributes)
		add(node, Utilization)
	}
	return found
}

// differingKeys lists, sorted, the keys whose values are not the same on both sides.
func differingKeys(a, b map[AttributeKey][]Entry) (keys []AttributeKey) {
	for key, entries := range a {
		if !slices.EqualFunc(entries, b[key], func(x, y Entry) bool { return x.Value == y.Value }) {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if a[key] == nil {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(x, y AttributeKey) int {
		return cmp.Or(cmp.Compare(x.Node, y.Node), cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name))
	})
	return keys
}

// ChangedAttributes lists the node attributes and properties that differ
// between two <cib> elements. Cluster options are left out.
func ChangedAttributes(before, after *Element) []AttributeKey {
	return differingKeys(attributesIn(before), attributesIn(after))
}

// AgentState lists the attributes and properties that resource agents are known to write. Agents use these to
// decide which replica to promote, so restoring an earlier configuration must not restore their earlier values.
type AgentState []AttributeKey

// looksLikeAgentState recognises by its name an attribute that an agent has written
// without being recorded as the author: under Pacemaker, in a file, or through sudo.
func looksLikeAgentState(key AttributeKey, entry Entry) bool {
	if key.Kind == PropertySet {
		return entry.SetID != BootstrapOptions && entry.set.Child("rule") == nil
	}
	return strings.HasPrefix(key.Name, "master-") || strings.HasPrefix(key.Name, "hana_") ||
		strings.HasSuffix(key.Name, "-data-status")
}

// In returns the agents' attributes in a <cib>: those that they are known to write, and those whose names suggest it.
func (s AgentState) In(root *Element) map[AttributeKey]bool {
	owned := map[AttributeKey]bool{}
	for _, key := range s {
		owned[key] = true
	}
	for key, entries := range attributesIn(root) {
		if looksLikeAgentState(key, entries[0]) {
			owned[key] = true
		}
	}
	return owned
}

// Keep copies the agents' present attributes into a <cib> that is to replace the current one. It returns those that it changed.
func (s AgentState) Keep(next, current *Element) (kept []AttributeKey) {
	owned, now, then := s.In(current), attributesIn(current), attributesIn(next)
	builder := NewBuilder(next)
	for _, key := range differingKeys(now, then) {
		if !owned[key] {
			continue
		}
		kept = append(kept, key)
		if len(now[key]) == 1 && len(then[key]) == 1 {
			then[key][0].SetValue(now[key][0].Value)
			continue
		}
		for _, entry := range then[key] {
			entry.Remove()
		}
		for _, entry := range now[key] {
			if owner := ownerIn(next, current, key); owner != nil {
				sets := builder.Sets(owner, key.Kind)
				sets.SetID, sets.PairID = entry.SetID, entry.ID
				sets.Set(key.Name, entry.Value)
			}
		}
	}
	return kept
}

// ownerIn returns the element of next that holds an attribute, which it adds if need be. It returns nil for
// a remote node that next no longer has.
func ownerIn(next, current *Element, key AttributeKey) *Element {
	if key.Kind == PropertySet {
		return next.Ensure("configuration").Ensure("crm_config")
	}
	if node := NodeNamed(next, key.Node); node != nil {
		return node
	}
	known := NodeNamed(current, key.Node)
	if known.Get("type") == "remote" && !ConnectsTo(next, key.Node) {
		return nil
	}
	node := &Element{Name: known.Name, Attrs: slices.Clone(known.Attrs)}
	next.Ensure("configuration").Ensure("nodes").Append(node)
	return node
}

// NodeNamed returns the <node> of a <cib> that has a name, or nil.
func NodeNamed(root *Element, name string) *Element {
	for node := range root.Child("configuration").Child("nodes").Named("node") {
		if node.Get("uname") == name {
			return node
		}
	}
	return nil
}

// ConnectsTo reports whether a resource in a <cib> defines a remote or guest node of that name.
func ConnectsTo(root *Element, name string) bool {
	for e := range root.Child("configuration").Child("resources").Walk() {
		switch e.Name {
		case "primitive":
			if e.ID() == name && (Agent{e.Get("class"), e.Get("provider"), e.Get("type")}).IsConnection() {
				return true
			}
		case "nvpair":
			if e.Get("name") == "remote-node" && e.Get("value") == name {
				return true
			}
		case "bundle":
			replica, ours := strings.CutPrefix(name, e.ID()+"-")
			if _, err := strconv.ParseUint(replica, 10, 16); ours && err == nil && e.Child("primitive") != nil {
				return true
			}
		}
	}
	return false
}
