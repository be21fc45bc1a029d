package scheduler

import (
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// NodeKind says how a node is attached to the cluster.
type NodeKind = state.NodeKind

// The kinds of node, as the #kind attribute spells them.
const (
	// Controller is a full member.
	Controller = state.Controller
	// Remote is a machine that a controller reaches through a connection resource.
	Remote = state.Remote
	// Guest is a remote node inside a container or virtual machine that is a resource.
	Guest = state.Guest
)

// Cause is the origin of a score. It has a Kind and a Detail, and words itself with String.
type Cause = state.Cause

// CauseKind says what sort of thing gave a score.
type CauseKind = state.CauseKind

// The kinds of cause. Each comment says what the cause's Detail holds.
const (
	CauseLocation   = state.CauseLocation   // the constraint's id
	CauseColocation = state.CauseColocation // the id of the primary
	CauseDependent  = state.CauseDependent  // the id of the dependent
	CauseStickiness = state.CauseStickiness
	CauseFailure    = state.CauseFailure // a phrase
	CauseTicket     = state.CauseTicket  // the ticket's id
	CauseHealth     = state.CauseHealth
	CauseCapacity   = state.CauseCapacity
	CausePromotion  = state.CausePromotion
	CauseOption     = state.CauseOption // NAME=VALUE, or a phrase
)

// The tasks of actions that run no agent.
const (
	// TaskUnlock marks an ActionForget for a node that is down, whose shutdown lock
	// has ended. Only the cluster's copy of the history is there to be erased.
	TaskUnlock = steps.TaskUnlock
	// TaskGuestFenced labels the milestone at which the guest Action.Node is known to
	// be down, because its container has stopped or its host was fenced.
	TaskGuestFenced = steps.TaskGuestFenced
)

// The node attributes in which the fencer records a node's unfencing.
const (
	// UnfencedAttribute holds the time of it, or 0 once the node is fenced again.
	UnfencedAttribute = steps.UnfencedAttribute
	// DigestsAttribute holds the action's digests_all, and SecureDigestsAttribute its digests_secure.
	DigestsAttribute       = steps.DigestsAttribute
	SecureDigestsAttribute = steps.SecureDigestsAttribute
)

// CompareNames sorts as people do: in any letter case, and node2 before node10.
func CompareNames(a, b string) int { return state.CompareNames(a, b) }
