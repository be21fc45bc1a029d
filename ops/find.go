package ops

import (
	"strings"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
)

// maxListed is the most names that an error lists.
const maxListed = 8

// NotFound says that there is no such thing. It suggests the nearest of the known names, or else
// lists them if they are few.
func NotFound(thing, name string, known []string) error {
	var advice string
	if near := agents.Closest(name, known); near != "" {
		advice = "; did you mean " + near + "?"
	} else if len(known) > 0 && len(known) <= maxListed {
		advice = ", only " + strings.Join(known, ", ")
	}
	return api.Errorf(api.CodeNotFound, "there is no %s %q%s", thing, name, advice)
}

// Section returns a part of the configuration, such as "resources", or nil.
func Section(root *cib.Element, name string) *cib.Element {
	return root.Child("configuration").Child(name)
}

// FindResource returns the element of a resource at any depth, and its parent.
func FindResource(root *cib.Element, id string) (resource, parent *cib.Element, err error) {
	resource, parent = findResource(Section(root, "resources"), id)
	if resource != nil {
		return resource, parent, nil
	}
	var known []string
	for e := range Section(root, "resources").Walk() {
		if e.IsResource() {
			known = append(known, e.ID())
		}
	}
	return nil, nil, NotFound("resource", id, known)
}

// findResource searches only resource elements, which are a small part of the document.
func findResource(within *cib.Element, id string) (resource, parent *cib.Element) {
	for e := range within.Elements() {
		if !e.IsResource() {
			continue
		}
		if e.ID() == id {
			return e, within
		}
		if e.Name != "primitive" {
			resource, parent = findResource(e, id)
			if resource != nil {
				break
			}
		}
	}
	return resource, parent
}

// AgentOf returns the agent that a <primitive> names itself.
func AgentOf(primitive *cib.Element) cib.Agent {
	return cib.Agent{Class: primitive.Get("class"), Provider: primitive.Get("provider"), Type: primitive.Get("type")}
}

// FindNode returns the <node> of that name, in any letter case. For a remote or
// guest node that has none yet, it adds one.
func FindNode(root *cib.Element, name string) (*cib.Element, error) {
	var known []string
	for node := range Section(root, "nodes").Named("node") {
		if strings.EqualFold(node.Get("uname"), name) {
			return node, nil
		}
		known = append(known, node.Get("uname"))
	}
	if name != "" && cib.ConnectsTo(root, name) {
		return addRemoteNode(root, name), nil
	}
	return nil, NotFound("node", name, known)
}

func addRemoteNode(root *cib.Element, name string) *cib.Element {
	return root.Ensure("configuration").Ensure("nodes").Add("node", "id", name, "uname", name, "type", "remote")
}
