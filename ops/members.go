package ops

import (
	"strings"

	"systole/internal/api"
)

// MemberNamed returns the node of a running cluster that has a name, in any letter case.
func MemberNamed(identity api.Identity, name string) (api.Node, error) {
	var known []string
	for _, node := range identity.Nodes {
		if strings.EqualFold(node.Name, name) {
			return node, nil
		}
		known = append(known, node.Name)
	}
	return api.Node{}, NotFound("node", name, known)
}
