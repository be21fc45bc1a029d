package consensus

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Parcel is an envelope on its way to a node.
type Parcel struct {
	To       string
	Envelope Envelope
}

// Envelope is what one node sends another: a header, and one of the other fields at most.
// Envelopes may be lost or overtake one another. Tell a sender of a loss with [Node.Lost].
type Envelope struct {
	Header Header
	Raft   *Message
	// Snapshot goes with a message of Raft's that names it.
	Snapshot *Snapshot
	Proposal *Proposal
	Declined *Declined
	// Query asks the leader for a Position.
	Query    *Tag
	Position *Position
	// Fetch asks the leader for a Feed.
	Fetch *Fetch
	Feed  *Feed
}

// Bulky reports whether the envelope may be large. Send those apart from the
// others, so that none holds up a heartbeat or a vote.
func (e Envelope) Bulky() bool {
	return e.Proposal != nil || e.Feed != nil || e.Raft != nil && carriesLog(e.Raft.Message)
}

// IsBeat reports whether the envelope is the leader's regular heartbeat, or the answer to one.
// The heartbeats that confirm a read have a context.
func (e Envelope) IsBeat() bool {
	if e.Raft == nil || len(e.Raft.Message.GetContext()) > 0 {
		return false
	}
	kind := e.Raft.Message.GetType()
	return kind == raftpb.MsgHeartbeat || kind == raftpb.MsgHeartbeatResp
}

func carriesLog(m *raftpb.Message) bool {
	return m.GetType() == raftpb.MsgApp || m.GetType() == raftpb.MsgSnap
}

// Message is a message of Raft's, which keeps its own encoding inside an envelope.
type Message struct {
	Message *raftpb.Message
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (m *Message) MarshalBinary() ([]byte, error) { return proto.Marshal(m.Message) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (m *Message) UnmarshalBinary(data []byte) error {
	m.Message = &raftpb.Message{}
	return proto.Unmarshal(data, m.Message)
}

// Header says how the sender stands, and what it knows of the receiver.
type Header struct {
	Boot, Incarnation uint64
	// Clock is the sender's monotonic clock, which differs in each header.
	Clock time.Duration
	// Echo is the latest Clock heard from the receiver's incarnation EchoFor, and Held how long ago that was.
	Echo, Held time.Duration
	EchoFor    uint64
	// Asks is true if the sender wants a header in return.
	Asks bool

	Status Status
	Term   uint64
	Mark   Mark
	// Applied is the last entry that the sender's store has applied.
	Applied EntryID
	// Sync is how long the sender's writes take.
	Sync time.Duration
	// Saw is the latest mark of the receiver's that the sender has seen.
	Saw Mark
	// Controllers are the names in the sender's settings, sorted, while its store is empty.
	Controllers []string
}

// Status is the part of a header that is sent at once when it changes.
type Status struct {
	// Store is 0 while the sender has none on a disk.
	Store   StoreID
	Lineage string
	// Empty is true if the store has never held an entry, nor taken another store's place.
	Empty bool
	// Leads is true if Raft has elected the sender, and Acts if it also acts on that.
	Leads, Acts bool
	// Faulty is true while the sender's disk is unusable, and Slow if it was during the last write.
	Faulty, Slow bool
	// Ready is true if the sender is half of a pair that may go on alone. Yields is
	// true if it never will until this is taken back, so that the receiver may.
	Ready, Yields bool
	Retiring      bool
	// Newcomer is true if the sender has been added to a running cluster, and knows of no vote of its own.
	Newcomer bool
	// Votes is true if the store knows that it has a vote.
	Votes bool

	// Void is the receiver's store, if that has been removed.
	Void StoreID
	// Superseded is the receiver's lineage, if the sender's continues it.
	Superseded string
}

// Proposal asks the leader of a term to log a command.
type Proposal struct {
	Term uint64
	Data []byte
}

// Declined names a proposal that the sender has not logged, and never will.
type Declined struct {
	Tag  Tag
	Term uint64
}

// Position answers a query: Index includes every change that was acknowledged before it.
type Position struct {
	Tag   Tag
	Index uint64
}

// Fetch asks for what has been committed after an index, as soon as there is any.
type Fetch struct{ After uint64 }

// Feed has committed entries, or else the state after them.
type Feed struct {
	Entries  []Entry
	Snapshot *Snapshot
}
