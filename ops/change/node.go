package change

import (
	"context"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

// The switches of nodes.
var (
	Standby       = Switch{"standby", "standby", "on"}
	Unstandby     = Switch{"unstandby", "standby", ""}
	Maintenance   = Switch{"maintenance", "maintenance", "on"}
	Unmaintenance = Switch{"unmaintenance", "maintenance", ""}
)

// Nodes applies the switch to nodes.
func (s Switch) Nodes(d *define.Document, nodes []string) (Outcome, error) {
	for _, node := range nodes {
		if err := d.SetNodePairs(node, cib.InstanceAttributes, cib.Pairs{{Name: s.Attribute, Value: s.Value}}); err != nil {
			return Outcome{}, err
		}
	}
	return Done(nil, "%s %s: %s", phrase.Either(s.Value != "", "In", "Out of"), s.Attribute, view.Names(nodes))
}

// TransientAttributes sets node attributes of the kind that lasts until a reboot. An empty value deletes one.
func TransientAttributes(ctx context.Context, c *ops.Cluster, node string, pairs cib.Pairs) (_ Outcome, err error) {
	if c.DryRun != nil {
		if err := view.CheckNames(ctx, c, "", node); err != nil {
			return Outcome{}, err
		}
		return supposing(func(s *scheduler.Simulation) {
			for _, pair := range pairs {
				s.SetAttribute(node, pair.Name, pair.Value)
			}
		})
	}
	for _, pair := range pairs {
		attribute := ops.Attribute{Scope: ops.ScopeTransient, Node: node, Name: pair.Name}
		if pair.Value == "" {
			_, err = c.DeleteAttribute(ctx, attribute)
		} else {
			err = c.SetAttribute(ctx, attribute, pair.Value)
		}
		if err != nil {
			return Outcome{}, err
		}
	}
	return Done(nil, "Updated %s", node)
}

// Fence is [ops.Cluster.Fence] with a dry run.
func Fence(ctx context.Context, c *ops.Cluster, request api.FenceRequest) (Outcome, error) {
	target := []string{request.Target}
	switch {
	case c.DryRun == nil:
		attempt, err := c.Fence(ctx, request)
		return Done(err, "%s: %s done", request.Target, attempt.Action)
	case request.Action == cib.TaskOn:
		return Outcome{Scenario: view.Scenario{Up: target}}, nil
	case request.Confirm:
		return Outcome{Scenario: view.Scenario{Down: target}}, nil
	}
	return Outcome{Scenario: view.Scenario{Fail: target}}, nil
}
