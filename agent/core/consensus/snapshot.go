package consensus

import (
	"encoding/binary"

	"go.etcd.io/raft/v3/raftpb"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/codec"
)

// Entry is one entry of the log.
type Entry struct {
	Index, Term uint64
	// Membership is true if Data is a [Change]. Otherwise Data is a command, or
	// empty in the entry with which a leader opens its term.
	Membership bool
	Data       []byte
}

// EntryID names an entry within a lineage. Two logs that have the same entry are the same up to it.
type EntryID struct{ Index, Term uint64 }

func entryOf(e *raftpb.Entry) Entry {
	return Entry{Index: e.GetIndex(), Term: e.GetTerm(), Membership: e.GetType() == raftpb.EntryConfChange, Data: e.GetData()}
}

func (e Entry) raft() *raftpb.Entry {
	kind := raftpb.EntryNormal
	if e.Membership {
		kind = raftpb.EntryConfChange
	}
	return &raftpb.Entry{Index: &e.Index, Term: &e.Term, Type: kind.Enum(), Data: e.Data}
}

// Tag names a request. It begins each command in the log, so that the node that
// proposed the command learns the result as it applies it.
type Tag struct{ Run, Number uint64 }

const tagSize = 16

func (t Tag) bytes() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, t.Run), t.Number)
}

func readTag(data []byte) Tag {
	if len(data) < tagSize {
		return Tag{}
	}
	return Tag{binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])}
}

// maxCommand bounds an encoded command.
const maxCommand = 64 << 20

// Command is a command of the ledger, ready for the log.
type Command struct {
	term uint64
	// data begins with room for a tag.
	data []byte
}

// Encode prepares a command. A large one takes a while, so this is apart from [Node.Propose].
func Encode(command ledger.Command) (Command, error) {
	body, err := codec.Marshal(command)
	if len(body) > maxCommand {
		err = api.Errorf(api.CodeInvalid, "the change is over the limit of %d MiB", maxCommand>>20)
	}
	return Command{command.Term, CommandEntry(0, 0, body).Data}, err
}

// CommandEntry returns an entry for an encoded [ledger.Command] that nobody waits for.
func CommandEntry(index, term uint64, encoded []byte) Entry {
	return Entry{Index: index, Term: term, Data: append(make([]byte, tagSize, tagSize+len(encoded)), encoded...)}
}

// Snapshot is the state after the entry at Index. It is immutable.
type Snapshot struct {
	Index, Term uint64
	Membership  Membership
	State       *ledger.State
}

func emptySnapshot() Snapshot { return Snapshot{State: &ledger.State{}} }

// Apply returns the snapshot after the next entry, and the ledger's refusal of it, if any.
func (s Snapshot) Apply(e Entry) (next Snapshot, refusal error) {
	s.Index, s.Term = e.Index, e.Term
	switch {
	case e.Membership:
		change, err := decodeChange(e.Data)
		if err != nil {
			return s, err
		}
		s.Membership = s.Membership.Apply(change)
	case len(e.Data) >= tagSize:
		command, err := codec.Unmarshal[ledger.Command](e.Data[tagSize:])
		if err != nil {
			command = ledger.Command{} // which the ledger refuses, alike on every node
		}
		s.State, refusal = s.State.Apply(e.Index, e.Term, command)
	}
	return s, refusal
}

// metadata is all that Raft sees of a snapshot. The state travels beside it, in an [Envelope].
func (s Snapshot) metadata() *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: &s.Index, Term: &s.Term, ConfState: s.Membership.confState()}}
}
