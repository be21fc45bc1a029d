package cib

import "time"

// FeatureSet is the crm_feature_set that Systole shows to agents and tools.
const FeatureSet = "3.16.1"

// Agent names the program that manages a resource.
type Agent struct{ Class, Provider, Type string }

// String spells an agent as CLASS:PROVIDER:TYPE, or CLASS:TYPE.
func (a Agent) String() string {
	if a.Provider == "" {
		return a.Class + ":" + a.Type
	}
	return a.Class + ":" + a.Provider + ":" + a.Type
}

// IsConnection reports whether the agent is the link to a remote or guest node.
func (a Agent) IsConnection() bool { return a == Agent{"ocf", "pacemaker", "remote"} }

// Task is what an agent is asked to do.
type Task string

// The tasks that the scheduler knows. An agent may have others.
const (
	TaskStart       Task = "start"
	TaskStop        Task = "stop"
	TaskMonitor     Task = "monitor"
	TaskPromote     Task = "promote"
	TaskDemote      Task = "demote"
	TaskNotify      Task = "notify"
	TaskMigrateTo   Task = "migrate_to"
	TaskMigrateFrom Task = "migrate_from"
	TaskReload      Task = "reload"
	TaskReloadAgent Task = "reload-agent"
)

// ActionKind says who carries an action out, and how.
type ActionKind uint8

// The kinds of action.
const (
	// ActionMilestone does nothing: it only carries order. Task is its label.
	// One with Task stop, a Resource and a Node is a stop that fencing implies.
	ActionMilestone ActionKind = iota
	// ActionRun runs Task of Resource on Node; again and again if it has an Interval.
	ActionRun
	// ActionCancel ends the recurring operation Task with Interval, and forgets its result.
	ActionCancel
	// ActionForget erases the history of Resource on Node.
	ActionForget
	// ActionClearFailures erases the fail counts and the last failure of Resource on Node.
	ActionClearFailures
	// ActionFence fences or unfences Node. Task is reboot, off or on.
	ActionFence
	// ActionDepart lets Node leave the cluster.
	ActionDepart
	// ActionFail records a failure of Resource on Node, with Reason as its exit reason.
	ActionFail
)

// Action is one step of a plan.
type Action struct {
	// ID is the action's index in its plan.
	ID   int
	Kind ActionKind
	Task Task
	// Resource is the name under which the node keeps the history, and which the
	// agent sees. Instance adds the number of an anonymous clone's instance.
	Resource, Instance string
	Agent              Agent
	// Node is where the action runs, or the node that it is about.
	Node              string
	Interval, Timeout time.Duration
	// Params are the agent's parameters. Meta are its CRM_meta_* variables,
	// without that prefix and with underscores: timeout, on_node, notify_type.
	Params, Meta Pairs
	// OperationParams are those of Params that are set on the operation, not on the resource.
	OperationParams Pairs
	// SecretParams names those of Params whose values a stack hides, so that the node blanks them in the agent's output.
	SecretParams []string
	// Removed is true if the resource is no longer configured, so that the action has no parameters.
	// On an ActionForget it has the node let go of the resource, running or not.
	Removed bool
	// StopTimeout and DemoteTimeout are the resource's, for its node to remember in case it is removed.
	StopTimeout, DemoteTimeout time.Duration
	// HostScore is set on the stop of a bundle's container. It names the host's attribute that holds
	// the promotion score of the resource inside, which is deleted when the container stops.
	HostScore string
	// Expect is the exit code that the rest of the plan counts on.
	Expect ExitCode
	// Lock is set on a stop that locks its resource to a node that is shutting
	// down: it is the time for the history's ShutdownLock.
	Lock int64
	// After lists the actions that must have succeeded first.
	After []int
	// Group is shared by the actions of resources that constrain one another. It
	// is 0 for an action that belongs to no resource.
	Group int
	// Reason says why the action is needed, as a short phrase.
	Reason string
}

// IsProbe reports whether the action asks, once, what state a resource is in.
func (a *Action) IsProbe() bool {
	return a.Kind == ActionRun && a.Task == TaskMonitor && a.Interval == 0
}

// Arrival returns an order that tells the target of a migrate_to which resource is coming. It
// has the kind of a cancellation, since it runs no agent and does not change the history.
func (a *Action) Arrival() Action {
	arrival := *a
	arrival.Kind, arrival.Task, arrival.Node = ActionCancel, TaskMigrateFrom, a.Meta.Get("migrate_target")
	return arrival
}

// IsArrival reports whether the action was made by [Action.Arrival].
func (a *Action) IsArrival() bool { return a.Kind == ActionCancel && a.Task == TaskMigrateFrom }
