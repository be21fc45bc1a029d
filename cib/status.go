package cib

import (
	"slices"
	"time"
)

// Pair is a name with a value: a parameter, a meta attribute or a node attribute.
type Pair struct{ Name, Value string }

// Pairs is an ordered list of pairs with distinct names.
type Pairs []Pair

// Lookup returns the value of a name, and whether the name is present.
func (p Pairs) Lookup(name string) (string, bool) {
	for i := range p {
		if p[i].Name == name {
			return p[i].Value, true
		}
	}
	return "", false
}

// Get returns the value of a name, or "".
func (p Pairs) Get(name string) string {
	value, _ := p.Lookup(name)
	return value
}

// Status is what is known of a cluster at one moment: the typed form of a CIB's
// <status> and of the attributes of its root.
type Status struct {
	Quorate bool
	// WasQuorate is true once the cluster has had quorum (no-quorum-panic).
	WasQuorate bool
	// ElectedID is the id of the elected node, if there is one.
	ElectedID string
	// Succession is true in a running Systole cluster, where the next elected node takes over
	// a plan's actions. The elected node then need not be the last to be fenced or to leave.
	Succession bool
	// WindingDown is true if a node without quorum is planning to stop its own resources.
	// Such a plan relies on no fencing, not even that of the node itself, which may fail.
	WindingDown bool
	// Leaving is true if that node is also shutting down. It then stops its resources whatever no-quorum-policy says.
	Leaving bool
	// FeatureSet is the crm_feature_set of whoever wrote the status.
	FeatureSet string
	// Blanked is true for a copy whose secrets may have been blanked, as in a bug
	// report. A change in secret parameters alone then counts as none.
	Blanked bool
	Nodes   []NodeState
	Tickets []TicketState
}

// Join is how far a controller has come in joining the cluster.
type Join string

// The values of [NodeState.Join] and [NodeState.Expected]. Either may be empty.
const (
	JoinDown    Join = "down"
	JoinPending Join = "pending"
	JoinMember  Join = "member"
	JoinBanned  Join = "banned"
)

// NodeState is one node's part of the status. A configured controller that has
// none has never been seen.
type NodeState struct {
	ID, Name string
	// Remote is true for remote and guest nodes.
	Remote bool
	// InCluster is true while the node is reachable (in_ccm).
	InCluster bool
	// Since is when it became reachable (Unix time), where the status tells.
	Since int64
	// Unseen is true for a controller of whose membership nothing is known.
	Unseen bool
	// Online is true while its controller runs (crmd).
	Online bool
	// Join is the node's actual membership, and Expected is what it should be. A
	// node that is expected as a member but is not in the cluster must be fenced.
	Join, Expected Join
	// Fenced is true for a remote node that has been fenced, and has not been connected again.
	Fenced bool
	// Vacant is true for a remote node that is known to run nothing, so that a failed connection needs no fencing.
	Vacant bool
	// Doubtful is true for a remote node that may be dead. A plan tries to connect to it, but places no resource there.
	Doubtful bool
	// InMaintenance marks a remote node that was told it is in maintenance.
	InMaintenance bool
	// Attributes are the transient attributes. Fail counts, "shutdown" and
	// "terminate" are among them, under Pacemaker's names.
	Attributes Pairs
	// Utilization is capacity that the node has set for this boot only.
	Utilization Pairs
	Resources   []History
}

// TicketState is the state of one ticket.
type TicketState struct {
	ID          string
	Granted     bool
	Standby     bool
	LastGranted int64
	// Attributes are any others that crm_ticket has set.
	Attributes Pairs
}

// Equal reports whether two states say the same.
func (t TicketState) Equal(other TicketState) bool {
	sameGrant := t.Granted == other.Granted && t.Standby == other.Standby && t.LastGranted == other.LastGranted
	return t.ID == other.ID && sameGrant && slices.Equal(t.Attributes, other.Attributes)
}

// Ticket returns a ticket's state. One that has none is not granted.
func (s *Status) Ticket(id string) TicketState {
	if i := slices.IndexFunc(s.Tickets, func(t TicketState) bool { return t.ID == id }); i >= 0 {
		return s.Tickets[i]
	}
	return TicketState{ID: id}
}

// History is what one node has done with one resource.
type History struct {
	// ID has an instance number only for unique clones.
	ID    string
	Agent Agent
	// Container is the resource that holds a guest, on the guest's connection.
	Container string
	// ShutdownLock is when the resource was locked to this node (Unix time), or 0.
	ShutdownLock int64
	// Operations are the last one-off operation, the last failure, and the last
	// result of each recurring operation, in no particular order.
	Operations []Operation
}

// Operation is one entry in a history.
type Operation struct {
	// ID is the entry's slot: RESOURCE_last_0, RESOURCE_last_failure_0 or
	// RESOURCE_TASK_MILLISECONDS.
	ID       string
	Task     Task
	Interval time.Duration
	// Call orders a node's operations. It is -1 while the operation is pending.
	Call int
	// Transition numbers the plan that asked for it, where the history tells.
	Transition int
	// Ordered is the stamp of the order that asked for it, in a running cluster. It
	// orders operations across nodes, whatever their clocks say.
	Ordered Stamp
	// Outcome says whether the agent ran to its end; if so, Code is its answer.
	Outcome Outcome
	Code    ExitCode
	// Expect is the code that the plan counted on.
	Expect ExitCode
	Reason string
	// WasPromoted is true for a failure of a resource that may have been promoted when it
	// failed. A history keeps only one failure, so this would otherwise be lost.
	WasPromoted bool
	// Changed is when this result was first seen (Unix time).
	Changed      int64
	Took, Queued time.Duration
	Digests      Digests
	// MigrateSource and MigrateTarget are set on both halves of a migration.
	MigrateSource, MigrateTarget string
	// FeatureSet is the crm_feature_set that the digests were computed under.
	FeatureSet string
}

// IsProbe reports whether the operation only looked whether the resource was active.
func (o *Operation) IsProbe() bool { return o.Task == TaskMonitor && o.Interval == 0 }

// Digests record the parameters that an operation ran with.
type Digests struct {
	All string
	// Restart covers only RestartNames: the parameters that a reload cannot
	// change. It is empty if the agent cannot reload.
	Restart string
	// Secure covers all but SecureNames.
	Secure string
	// Both lists are spelled as in the CIB: " a  b ".
	RestartNames, SecureNames string
}

// Outcome is how the attempt to run an agent ended (op-status).
type Outcome int

// The outcomes, numbered as in the CIB.
const (
	OutcomePending      Outcome = -1
	OutcomeDone         Outcome = 0
	OutcomeCancelled    Outcome = 1
	OutcomeTimeout      Outcome = 2
	OutcomeNotSupported Outcome = 3
	OutcomeError        Outcome = 4
	OutcomeErrorHard    Outcome = 5
	OutcomeErrorFatal   Outcome = 6
	OutcomeNotInstalled Outcome = 7
	OutcomeNotConnected Outcome = 8
	OutcomeInvalid      Outcome = 9
	OutcomeNoDevice     Outcome = 10
	OutcomeNoSecrets    Outcome = 11
)

// ExitCode is an OCF agent's answer (rc-code).
type ExitCode int

// The exit codes of OCF 1.1, and the two that stand for no answer.
const (
	ExitOK               ExitCode = 0
	ExitError            ExitCode = 1
	ExitInvalidParameter ExitCode = 2
	ExitUnimplemented    ExitCode = 3
	ExitNoPermission     ExitCode = 4
	ExitNotInstalled     ExitCode = 5
	ExitNotConfigured    ExitCode = 6
	ExitNotRunning       ExitCode = 7
	ExitPromoted         ExitCode = 8
	ExitFailedPromoted   ExitCode = 9
	ExitConnectionDied   ExitCode = 189
	ExitDegraded         ExitCode = 190
	ExitDegradedPromoted ExitCode = 191
	ExitUnknown          ExitCode = 193
)
