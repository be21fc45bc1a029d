package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

// Switch is a command that sets one attribute, or removes it if Value is empty.
type Switch struct{ Verb, Attribute, Value string }

// The switches of resources.
var (
	Enable   = Switch{"enable", "target-role", ""}
	Disable  = Switch{"disable", "target-role", "Stopped"}
	Manage   = Switch{"manage", "is-managed", ""}
	Unmanage = Switch{"unmanage", "is-managed", "false"}
)

// Resources applies the switch to resources, and to the members of tags.
func (s Switch) Resources(d *define.Document, names []string) (Outcome, error) {
	var ids []string
	for _, name := range names {
		ids = append(ids, d.Members(name)...)
	}
	result := Outcome{IDs: ids, Message: fmt.Sprintf("%s%sd %s", strings.ToUpper(s.Verb[:1]), s.Verb[1:], strings.Join(ids, ", "))}
	for _, id := range ids {
		if err := d.Switch(id, s.Attribute, s.Value); err != nil {
			return result, err
		}
	}
	for _, id := range ids {
		if holder, held := d.Inherited(id, s.Attribute); s.Value == "" && holdsBack(held) {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"%s is in the %s %s, which has %s=%s; to lift that, run: systole resource %s %[3]s",
				id, holder.Name, holder.ID(), s.Attribute, held, s.Verb))
		}
	}
	return result, nil
}

// holdsBack reports whether a value of target-role or is-managed keeps the cluster from running a resource.
func holdsBack(value string) bool {
	role, _ := cib.ParseRole(value)
	return role == cib.RoleStopped || !cib.BoolOr(value, true)
}

// Ban keeps a resource off a node.
func Ban(d *define.Document, pin ops.Pin) (Outcome, error) {
	_, _, err := d.Resource(pin.Resource)
	pin.Ban(d.Root)
	return Done(cmp.Or(err, d.CheckNode(pin.Node)),
		"Banned %s from %s; to lift it: systole resource clear %[1]s", pin.Resource, pin.Node)
}

// Clear lifts a resource's bans and moves, on one node or on all for "".
func Clear(d *define.Document, id, node string) (Outcome, error) {
	_, _, err := d.Resource(id)
	removed := ops.Unpin{Resource: id, Node: node}.Clear(d.Root)
	if err == nil && len(removed) == 0 && node != "" && !slices.Contains(d.NodeNames(), node) {
		err = ops.NotFound("node", node, d.NodeNames())
	}
	return Done(err, "Removed %s", strings.Join(removed, ", "))
}

// Restart is [ops.Cluster.Restart] with a dry run.
func Restart(ctx context.Context, c *ops.Cluster, id, node string, report func(api.Progress)) (Outcome, error) {
	if err := view.CheckNames(ctx, c, "", node); err != nil {
		return Outcome{}, err
	}
	if c.DryRun != nil {
		return Outcome{Scenario: view.Scenario{Restart: id, RestartOn: node}}, nil
	}
	return Done(c.Restart(ctx, id, node, report), "Restarted %s", id)
}

// Cleanup is [ops.Cluster.Cleanup] with a dry run.
func Cleanup(ctx context.Context, c *ops.Cluster, selection ops.Cleanup) (Outcome, error) {
	if c.DryRun != nil {
		if err := view.CheckNames(ctx, c, selection.Resource, selection.Node); err != nil {
			return Outcome{}, err
		}
		return supposing(func(s *scheduler.Simulation) { view.ClearFailures(s, selection.Resource, selection.Node) })
	}
	cleaned, err := c.Cleanup(ctx, selection)
	var what []string
	for _, history := range cleaned {
		what = append(what, history.Resource+" on "+history.Node)
	}
	return Done(err, "Forgot the history of: %s", cmp.Or(view.Names(what), "nothing, since nothing has failed"))
}
