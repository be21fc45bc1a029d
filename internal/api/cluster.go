package api

import (
	"time"

	"systole/cib"
)

// The methods that show and steer the running cluster.
var (
	// Identify returns the membership as the nearest controller knows it. It does not wait for the elected node.
	Identify = Method[None, Identity]{"identify", RightAgent, Here, true}
	// Settle waits until the cluster has nothing left to do, or for Patience.
	Settle = Method[SettleRequest, Progress]{"settle", RightAgent, Elected, true}
	// Events returns the events after a sequence number. If there are none, it waits for up to Patience.
	Events = Method[EventsRequest, []Event]{"events", RightAdmin, ElectedOrHere, true}
	// Cleanup forgets failures or whole histories, so that resources are probed again.
	Cleanup = Method[CleanupRequest, []Cleaned]{"cleanup", RightAdmin, Elected, true}
	// Fail records a failure of a resource, as if its monitor had found one.
	Fail = Method[FailRequest, None]{"fail", RightAgent, Elected, false}
	// CurrentPlan returns the plan being carried out, or the last one that had actions.
	CurrentPlan = Method[None, []Step]{"plan", RightAdmin, Elected, true}
)

// Identity is a node's view of itself and of the membership.
type Identity struct {
	Cluster string
	// Node and ID are the caller's node, also when that is a remote.
	Node, ID string
	Quorate  bool
	// Elected is the name of the elected node, or "".
	Elected string
	// Nodes lists the controllers by id, then the remotes and guests.
	Nodes []Node
}

// Node is one machine of the cluster.
type Node struct {
	Name, ID        string
	Addresses       []string
	Remote, Witness bool
	// Online is true if the node is admitted and heard.
	Online bool
	// Version and Protocol are those of its agent, if known.
	Version  string
	Protocol int
}

// Cluster is the part of the status that a CIB has no place for.
type Cluster struct {
	Identity
	Progress Progress
	// Problems are what an admin should see first, each as a sentence.
	Problems []string
	// Fences is the fencing history, oldest first.
	Fences []Fence
	// Fencing is what is known of the fence devices and watchdogs.
	Fencing FencingFacts
	// Changed is the configuration's revision, without its Config.
	Changed Revision
}

// SettleRequest bounds one wait, so that a caller can show progress between waits.
type SettleRequest struct{ Patience time.Duration }

// Progress says what the cluster still has to do.
type Progress struct {
	Settled bool
	// Running are the actions in flight, without their parameters.
	Running []cib.Action
	// Ages has how long each of those has been under way, as far as the elected node knows.
	Ages []time.Duration
	// Remaining counts the actions of the current plan that have not ended.
	Remaining int
	// Waiting says what holds the plan up, if that is not an action.
	Waiting []string
	// Held lists the actions that the plan would begin now, but that the elected node holds back. After
	// those it lists, for each other resource, the first action that waits for a held one.
	Held []HeldAction
}

// HeldAction is an action that one of the elected node's rules keeps from beginning.
type HeldAction struct {
	Resource string
	// Action describes the action, as in "start of web on n1". If the action
	// only waits for a held one, Behind describes that one.
	Action, Behind string
	// Rule names the rule for programs, and Reason says why it applies.
	Rule, Reason string
	// IsProblem is true if the reason is among [Progress.Waiting] too.
	IsProblem bool
}

// String describes the hold, as a clause to use in a sentence.
func (h HeldAction) String() string {
	if h.Behind != "" {
		return h.Action + " follows " + h.Behind + ", which is held back: " + h.Reason
	}
	return h.Action + " is held back: " + h.Reason
}

// StepState is how far an action has come.
type StepState string

// The states of a step.
const (
	StepWaiting StepState = "waiting"
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
)

// Step is an action of a plan, without its parameters, and its state.
type Step struct {
	Action cib.Action
	State  StepState
}

// EventKind is what an event is about.
type EventKind string

// The kinds of event.
const (
	EventNode     EventKind = "node"
	EventFence    EventKind = "fence"
	EventResource EventKind = "resource"
	EventConfig   EventKind = "config"
	EventElection EventKind = "election"
	EventAdmin    EventKind = "admin"
)

// Event is one line of the cluster's timeline.
type Event struct {
	Sequence       uint64
	At             time.Time
	Kind           EventKind
	Node, Resource string
	// Text says what happened, and Cause why.
	Text, Cause string
	Failed      bool
	// Act is the admin's act that led to it, if one did.
	Act string
}

// EventsRequest asks for the events whose Sequence is above After.
type EventsRequest struct {
	After    uint64
	Patience time.Duration
}

// CleanupRequest selects histories. An empty field matches all.
type CleanupRequest struct {
	// Resources are history ids: primitives, with an instance number for unique clones.
	Resources []string
	Node      string
	// Task and Interval narrow the cleanup to resources where that operation failed.
	Task     cib.Task
	Interval time.Duration
	// Refresh forgets a history even if it holds no failure.
	Refresh bool
}

// Cleaned names a history that was forgotten.
type Cleaned struct{ Resource, Node string }

// FailRequest names the resource to fail.
type FailRequest struct{ Resource, Node, Reason string }
