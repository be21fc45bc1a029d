// Package ledger is the replicated state, and the commands that change it.
// It does no I/O: the store feeds it from Raft's log, and the simulation from memory.
package ledger

import (
	"slices"
	"time"

	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/internal/api"
)

// State is all that the controllers have agreed on. It is immutable: a command
// makes a new State that shares what it did not change.
type State struct {
	// Index is the position in the log of the last command applied.
	Index uint64

	// Revisions are the kept configurations, oldest first.
	Revisions []api.Revision
	Stacks    []api.Stack
	Tickets   []cib.TicketState
	// AgentState names the attributes and properties that resource agents have written.
	AgentState cib.AgentState
	// Stashes counts the commits that moved a secret value to files on the nodes. The
	// log before each must be dropped, since it still has that value.
	Stashes uint64

	Roster    Roster
	FirstShot FirstShot
	// Protocol is the version that every controller speaks, or 0 for the first.
	Protocol int

	// Members has each node that was ever admitted or fenced, by name.
	Members map[string]Member
	// Attempts are the open attempts to fence and the latest ended ones, oldest first.
	Attempts []Attempt
	// Distrusted are the devices that once reported a running node as off.
	// Their "off" no longer ends the wait for a silent node.
	Distrusted []string
	// Findings are what is known of how each fence device serves each node.
	Findings []api.DeviceFinding
	// Generations has the lowest valid credential of each remote that has had one revoked.
	Generations map[string]uint64
	// Tokens are the access tokens of the HTTP API, oldest first.
	Tokens []api.Token

	// Records is a delayed copy of what may be active on each node, by node and resource. It lets a
	// newly elected node plan for a dead one. It never proves that a resource is stopped.
	Records map[string]map[string]cib.Record
	Events  []api.Event
	Audit   Trail
}

// Config returns the current configuration. Before the first commit its Number is 0.
func (s *State) Config() api.Revision {
	if len(s.Revisions) == 0 {
		return api.Revision{}
	}
	return s.Revisions[len(s.Revisions)-1]
}

// Standing is the state of a node's latest boot in the cluster.
type Standing string

// The standings. A node that is not in Members has the empty one.
const (
	// Admitted: it may be given actions, and may hold resources.
	Admitted Standing = "admitted"
	// Condemned: an attempt to fence it was committed. It may still hold resources.
	Condemned Standing = "condemned"
	// Fenced: it is known to hold nothing.
	Fenced Standing = "fenced"
	// Departed: it left cleanly, or has yet to join a running cluster.
	Departed Standing = "departed"
)

// Member is a node's standing, for one boot.
type Member struct {
	Standing Standing
	// Boot tells a node's boots apart; a later one is greater.
	Boot uint64
	// Machine tells the machine of that boot from a copy of it, or is 0 if it is not known.
	Machine uint64
	Remote  bool
	// Watchdog is the timeout of the node's armed watchdog, or 0.
	Watchdog time.Duration
	// Disks are the shared disks that may keep that watchdog fed.
	Disks watchdog.DiskSet
	// Grace is how long the node may be silent while its agent restarts,
	// or 0. GraceFor is the incarnation that asked for it.
	Grace    time.Duration
	GraceFor uint64
	// Vouched are the devices that said "on" during this boot, by [DeviceKey].
	Vouched []string
	// Unfenced are the node attributes that record this boot's unfencing.
	Unfenced cib.Pairs
	// Left is what it left running when it departed, and must not run elsewhere.
	Left []Holding
	// LeftAnything is true if it left those running, or only instances of clones.
	LeftAnything bool
	// MayRunOn is true if its fencing may only have cut it off from its data, and no admin has confirmed that it is off.
	// The unfencing of another machine under its name would give it that data again.
	MayRunOn bool
}

// HasLeftServices reports whether anything ran on when the node departed.
func (m Member) HasLeftServices() bool { return m.LeftAnything || len(m.Left) > 0 }

// MayHold reports whether resources could be active on the node.
func (m Member) MayHold() bool { return m.Standing == Admitted || m.Standing == Condemned }

// DeviceKey names a device as it is now defined, so that what is known of it
// ends when its definition changes.
func DeviceKey(device cib.FenceDevice) string {
	return device.ID + ":" + device.Agent.Type + ":" + cib.Digest(device.Params)
}

// Attempt is a committed intent to fence, and later its result.
type Attempt struct {
	api.Fence
	// Only this Incarnation of the Runner's agent may run the attempt, and only until its
	// own monotonic clock reads NotAfter. NotAfter was computed before the commit, so the
	// attempt can do nothing once Timeout has passed since the commit.
	Incarnation uint64
	NotAfter    time.Duration
	Timeout     time.Duration
	// RunnerBoot is the boot of that incarnation.
	RunnerBoot uint64
	// Only, in a drill, are the devices to use.
	Only []string
	// Watchdog is true if the target is to fence itself.
	Watchdog bool
	// Unfenced is copied to [Member.Unfenced] if the attempt unfences the node.
	Unfenced cib.Pairs
}

// Open reports whether the attempt may still act.
func (a *Attempt) Open() bool { return a.State == api.FencePending }

// LastAttempt returns the highest ID among the attempts, or 0.
func (s *State) LastAttempt() uint64 {
	if len(s.Attempts) == 0 {
		return 0
	}
	return s.Attempts[len(s.Attempts)-1].ID
}

// UnderFire reports whether an attempt to fence the node is still open.
func (s *State) UnderFire(node string) bool {
	return slices.ContainsFunc(s.Attempts, func(a Attempt) bool {
		return a.Target == node && a.Open() && a.Action != cib.TaskOn
	})
}
