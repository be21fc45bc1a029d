package ops

import (
	"slices"

	"systole/cib"
	"systole/scheduler"
)

// HasFailed reports whether a resource, or something in it, awaits recovery. Every face asks this, and not the
// resource's own flag: a migration that failed leaves its resource stopped on the source, and in an unknown state on
// the target, where no operation has failed.
func HasFailed(resource *scheduler.Resource) bool {
	if resource.Kind != cib.KindPrimitive {
		return resource.Failed || slices.ContainsFunc(resource.Children, HasFailed)
	}
	return resource.Failed || resource.Role == cib.RoleStopped && len(resource.Nodes) > 0 && resource.Pending == ""
}

// Activity words what a primitive is doing: its role, or the change that is under way, such as "Starting".
func Activity(resource *scheduler.Resource) string {
	switch resource.Pending {
	case cib.TaskStart:
		return "Starting"
	case cib.TaskStop:
		return "Stopping"
	case cib.TaskPromote:
		return "Promoting"
	case cib.TaskDemote:
		return "Demoting"
	case cib.TaskMigrateTo, cib.TaskMigrateFrom:
		return "Migrating"
	default:
		return resource.Role.String()
	}
}

// Restraints are the settings that keep a resource from running, or from being changed.
type Restraints struct {
	// Disabled and NeverPromoted follow from target-role.
	Disabled, NeverPromoted bool
	Unmanaged               bool
	// LockedTo is the node that a shutdown lock keeps the resource for.
	LockedTo string
	// Unhealthy is true if the health attributes of the node in question keep resources off it.
	Unhealthy bool
}

// RestraintsOn returns the restraints on a top-level resource, on a node or, for "", anywhere.
func RestraintsOn(state *scheduler.State, top *scheduler.Resource, nodeName string) Restraints {
	r := Restraints{
		Disabled: top.TargetRole == cib.RoleStopped, NeverPromoted: top.TargetRole == cib.RoleUnpromoted && top.Promotable,
		Unmanaged: !top.Managed, LockedTo: top.LockedTo,
	}
	if node, health := state.Node(nodeName), state.Options.Health; node != nil && health.Tracked {
		score := map[string]cib.Score{"red": health.Red, "yellow": health.Yellow}[node.Health]
		r.Unhealthy = score <= -cib.Infinity && !cib.BoolOr(top.Meta.Get("allow-unhealthy-nodes"), false)
	}
	return r
}
