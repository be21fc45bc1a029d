package stacks

import (
	"context"

	"systole/cib"
	"systole/ops"
	"systole/ops/define"
	"systole/stack"
)

// Export turns a cluster's configuration into a template, with its secrets as hidden parameters.
func Export(ctx context.Context, c *ops.Cluster, withSecrets bool) (*stack.Exported, error) {
	root, err := c.Document(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := cib.ReadConfig(root); err != nil {
		return nil, invalid(err)
	}
	hidden, err := c.HiddenPlaces(ctx)
	if err != nil {
		return nil, err
	}
	written, err := c.AgentState(ctx)
	if err != nil {
		return nil, err
	}
	root.Remove(root.Child("status"))
	masked, _ := define.Mask(ctx, root, hidden)
	exported, err := stack.Export(root, stack.ExportOptions{
		Masked: masked, WithSecrets: withSecrets, AgentState: written.In(root),
	})
	return exported, invalid(err)
}
