package api

import (
	"time"

	"systole/cib"
)

// The methods that read and change the configuration.
var (
	// Read returns the configuration and, if asked, the status. Without an
	// elected node it returns what this node last knew, with Quorate false.
	Read = Method[ReadRequest, Snapshot]{"read", RightAgent, ElectedOrHere, true}
	// Commit replaces the configuration. If that has changed since Base, it fails with CodeConflict, and
	// the caller should read it again and redo the edit. A commit that succeeds is durable.
	Commit = Method[CommitRequest, CommitReply]{"commit", RightAgent, Elected, true}
	// Revisions lists the kept configurations, oldest first.
	Revisions = Method[RevisionsRequest, []Revision]{"revisions", RightAdmin, ElectedOrHere, true}
	// Stacks returns each stack's record.
	Stacks = Method[None, StacksReply]{"stacks", RightAdmin, ElectedOrHere, true}
	// AgentState names the permanent attributes and properties that resource agents have written.
	AgentState = Method[None, cib.AgentState]{"agent-state", RightAgent, ElectedOrHere, true}
	// SetTicket replaces or deletes a ticket's state.
	SetTicket = Method[TicketRequest, None]{"set-ticket", RightAdmin, Elected, true}
)

// ReadRequest says how much to read.
type ReadRequest struct {
	WithStatus bool
	// NoHistory leaves the resources' histories, by far its largest part, out of the status.
	NoHistory bool
	// Abridged allows the configuration to be shortened by [cib.Abridge].
	Abridged bool
}

// Snapshot is the cluster at one moment.
type Snapshot struct {
	// Revision counts commits. Config is <cib> with <configuration> and no <status>.
	Revision uint64
	Config   []byte
	// Status and Cluster are filled in only for WithStatus, except Status.Quorate
	// and Status.ElectedID.
	Status  cib.Status
	Cluster Cluster
}

// CommitRequest is a new configuration, made from the revision Base.
type CommitRequest struct {
	Base uint64
	// Config is a <cib> element. Its <status> is ignored. The agent validates it
	// and raises its epoch; if nothing differs, nothing is committed.
	Config []byte
	// Token is a random text that lets the agent recognise a repeated request.
	Token string
	// Note says what the change is, for the history. It holds no secret.
	Note string
	// Stacks are records to store in the same commit. An empty Record deletes one.
	Stacks []Stack
	// Restored accepts fence devices from a backup that would otherwise be refused. Those devices are still never used.
	Restored bool
	// Lenient accepts the mistakes that Pacemaker accepts, for a change made through one of its tool names.
	Lenient bool
}

// CommitReply gives the revision that is current after a commit.
type CommitReply struct {
	Revision uint64
	Changed  bool
}

// Stack is what the store keeps of a stack. The record's format is the stack package's.
type Stack struct {
	Name   string
	Record []byte
}

// StacksReply has the stacks, sorted by name, as of a revision.
type StacksReply struct {
	Revision uint64
	Stacks   []Stack
}

// RevisionsRequest names the revisions whose Config is wanted.
type RevisionsRequest struct{ WithConfig []uint64 }

// Revision is one version of the configuration.
type Revision struct {
	Number     uint64
	At         time.Time
	User, Node string
	Note       string
	Token      string
	Config     []byte
	// Routine is true if a resource agent made it.
	Routine bool
}

// TicketRequest changes one ticket's state.
type TicketRequest struct {
	State  cib.TicketState
	Delete bool
	// Base, if set, is the state that the change was made from. If the ticket no
	// longer has it, the call fails with CodeConflict.
	Base *cib.TicketState
}
