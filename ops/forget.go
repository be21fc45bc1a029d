package ops

import (
	"context"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
)

// ForgetNode deletes what the document holds of a node that has left. In a running
// cluster that must be a remote or guest node whose resource is gone.
func (c *Cluster) ForgetNode(ctx context.Context, name string) error {
	named := func(e *cib.Element) bool { return strings.EqualFold(e.Get("uname"), name) }
	return c.Edit(ctx, "forget node "+name, func(root *cib.Element) error {
		for node := range Section(root, "nodes").Named("node") {
			if c.IsLive() && named(node) && node.Get("type") != "remote" {
				return api.Errorf(api.CodeUnsupported, "%s is a controller; take it out with systole cluster node remove", name)
			}
		}
		for _, section := range []*cib.Element{Section(root, "nodes"), root.Child("status")} {
			if section != nil {
				section.Children = slices.DeleteFunc(section.Children, named)
			}
		}
		return nil
	})
}
