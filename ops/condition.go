package ops

import (
	"systole/cib"
	"systole/scheduler"
)

// Condition is the state of a primitive, or of a group or an instance as a whole. Every face takes its words from here.
type Condition struct {
	Role cib.Role
	// Change is the task that is under way, or empty. A monitor changes nothing, and does not count.
	Change cib.Task
	Failed bool
}

// ConditionOf returns the condition of a resource. That of a group has the first change among its members.
func ConditionOf(resource *scheduler.Resource) Condition {
	c := Condition{Role: resource.Role, Failed: resource.Failed}
	for _, primitive := range resource.Primitives() {
		if c.Change == "" && primitive.Pending != cib.TaskMonitor {
			c.Change = primitive.Pending
		}
	}
	return c
}

// The words for a condition, apart from the names of the roles.
const (
	WordFailed    = "FAILED"
	WordStarting  = "Starting"
	WordStopping  = "Stopping"
	WordPromoting = "Promoting"
	WordDemoting  = "Demoting"
	WordMigrating = "Migrating"
)

// Activity words the change that is under way, or else the role, whether or not the resource has failed.
func (c Condition) Activity() string {
	switch c.Change {
	case cib.TaskStart:
		return WordStarting
	case cib.TaskStop:
		return WordStopping
	case cib.TaskPromote:
		return WordPromoting
	case cib.TaskDemote:
		return WordDemoting
	case cib.TaskMigrateTo, cib.TaskMigrateFrom:
		return WordMigrating
	default:
		return c.Role.String()
	}
}

// Word is the one word for the condition: WordFailed, or else its activity.
func (c Condition) Word() string {
	if c.Failed {
		return WordFailed
	}
	return c.Activity()
}

// InService reports whether an active resource is known to serve: it has not failed, and is neither starting nor stopping.
func (c Condition) InService() bool {
	return !c.Failed && c.Change != cib.TaskStart && c.Change != cib.TaskStop
}

// IsDisabled reports whether target-role keeps a resource stopped.
func IsDisabled(resource *scheduler.Resource) bool { return resource.TargetRole == cib.RoleStopped }

// IsKeptUnpromoted reports whether target-role keeps a promotable resource from being promoted.
func IsKeptUnpromoted(resource *scheduler.Resource) bool {
	return resource.TargetRole == cib.RoleUnpromoted && resource.Promotable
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
		Disabled: IsDisabled(top), NeverPromoted: IsKeptUnpromoted(top),
		Unmanaged: !top.Managed, LockedTo: top.LockedTo,
	}
	if node, health := state.Node(nodeName), state.Options.Health; node != nil && health.Tracked {
		score := map[string]cib.Score{"red": health.Red, "yellow": health.Yellow}[node.Health]
		r.Unhealthy = score <= -cib.Infinity && !cib.BoolOr(top.Meta.Get("allow-unhealthy-nodes"), false)
	}
	return r
}
