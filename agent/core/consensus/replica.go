package consensus

import (
	"io"
	"log"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// Limits on what Raft sends and keeps.
const (
	maxAppend      = 1 << 20
	maxInFlight    = 512
	maxUncommitted = 4 * maxCommand
	// transferBeats is how long a leader refuses changes while it hands over.
	transferBeats = 10
	// trailingEntries are kept before a snapshot, for a follower that is only a little behind.
	trailingEntries = 32
)

// replica is Raft on one store. It is also Raft's storage, which is all in memory.
type replica struct {
	*raft.MemoryStorage
	id   StoreID
	raft *raft.RawNode
	hard HardState
	// applied is the state after the entries that Raft has committed here.
	applied Snapshot
	role    raft.StateType
	leader  StoreID
	// snapshots are those that Raft's next Ready may name, by index.
	snapshots map[uint64]Snapshot
}

var silent = quiet{&raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}}

// quiet drops Raft's commentary. Raft's panics still happen.
type quiet struct{ raft.Logger }

func (quiet) Infof(string, ...any) {}

// useImage replaces the replica by one that holds an image.
func (n *Node) useImage(image Image) {
	r := &replica{
		MemoryStorage: raft.NewMemoryStorage(), id: image.Identity.Store, hard: image.HardState,
		applied: emptySnapshot(), snapshots: map[uint64]Snapshot{},
	}
	if image.Base.Index > 0 {
		r.restore(image.Base)
	}
	entries := make([]*raftpb.Entry, len(image.Entries))
	for i, e := range image.Entries {
		entries[i] = e.raft()
		if e.Index <= r.hard.Commit {
			r.applied, _ = r.applied.Apply(e)
		}
	}
	must(r.Append(entries))
	r.hard.Commit = r.applied.Index
	r.start()
	n.identity, n.replica = image.Identity, r
	n.disk.savedAttempt, n.disk.savingAttempt = 0, 0
	n.resetElection()
}

// must is for calls of Raft's that fail only if this package misuses them.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// start begins Raft as a follower, from what the storage holds. Raft is ticked
// only while it leads: elections and the leader's lease have timers of their own.
func (r *replica) start() {
	node, err := raft.NewRawNode(&raft.Config{
		ID: uint64(r.id), Storage: r, Applied: r.applied.Index, Logger: silent,
		HeartbeatTick: 1, ElectionTick: transferBeats, PreVote: true, AsyncStorageWrites: true,
		MaxSizePerMsg: maxAppend, MaxInflightMsgs: maxInFlight, MaxInflightBytes: 16 * maxAppend,
		MaxUncommittedEntriesSize: maxUncommitted, DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	must(err)
	r.raft, r.role, r.leader = node, raft.StateFollower, 0
}

// InitialState implements [raft.Storage].
func (r *replica) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	hard := &raftpb.HardState{Term: new(r.hard.Term), Vote: new(uint64(r.hard.Vote)), Commit: new(r.hard.Commit)}
	return hard, r.applied.Membership.confState(), nil
}

// Snapshot implements [raft.Storage], with the latest state.
func (r *replica) Snapshot() (*raftpb.Snapshot, error) {
	r.snapshots[r.applied.Index] = r.applied
	return r.applied.metadata(), nil
}

func (r *replica) restore(snapshot Snapshot) {
	must(r.ApplySnapshot(snapshot.metadata()))
	r.applied = snapshot
}

func (r *replica) compact() {
	if first, _ := r.FirstIndex(); r.applied.Index >= first+trailingEntries {
		must(r.Compact(r.applied.Index - trailingEntries))
	}
}

func (r *replica) lastIndex() uint64 {
	index, _ := r.LastIndex() // memory does not fail
	return index
}

func (r *replica) lastTerm() uint64 {
	term, _ := r.Term(r.lastIndex()) // the last index always has one
	return term
}

func (r *replica) holds(entry EntryID) bool {
	term, err := r.Term(entry.Index)
	return err == nil && term == entry.Term
}

// entries returns the entries from first to last, or none if a snapshot has replaced the first.
func (r *replica) entries(first, last uint64) (entries []Entry) {
	if first > last {
		return nil
	}
	stored, _ := r.Entries(first, last+1, math.MaxUint64)
	for _, e := range stored {
		entries = append(entries, entryOf(e))
	}
	return entries
}

// logged returns the state after every entry, committed or not.
func (r *replica) logged() Snapshot {
	state := r.applied
	for _, e := range r.entries(state.Index+1, r.lastIndex()) {
		state, _ = state.Apply(e)
	}
	return state
}

// matched returns the last entry that a follower has made durable.
func (r *replica) matched(store StoreID) (index uint64) {
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if StoreID(id) == store {
			index = progress.Match
		}
	})
	return index
}

func (r *replica) leads() bool { return r != nil && r.role == raft.StateLeader }

// step gives Raft a message. Raft refuses only those from stores that it does not know.
func (r *replica) step(m *raftpb.Message) { _ = r.raft.Step(m) }

// stepDown makes this node a follower that knows no leader.
func (n *Node) stepDown() {
	n.drain()
	n.replica.start()
	n.resetElection()
}

// drain does all that Raft has ready.
func (n *Node) drain() {
	r := n.replica
	if r == nil {
		return
	}
	for r.raft.HasReady() {
		ready, role, term := r.raft.Ready(), r.role, r.hard.Term
		if ready.SoftState != nil {
			r.role, r.leader = ready.RaftState, StoreID(ready.Lead)
		}
		if !raft.IsEmptyHardState(ready.HardState) {
			n.setHardState(HardState{ready.GetTerm(), StoreID(ready.GetVote()), ready.GetCommit()})
		}
		if r.role != role || r.hard.Term != term {
			n.roleChanged(r.hard.Term != term)
		}
		for _, m := range ready.Messages {
			switch m.GetTo() {
			case raft.LocalAppendThread:
				n.appendToLog(m)
			case raft.LocalApplyThread:
				n.applyCommitted(m)
			default:
				n.sendRaft(m)
			}
		}
		for _, read := range ready.ReadStates {
			n.confirmRead(read)
		}
	}
	clear(r.snapshots)
}

func (n *Node) setHardState(hard HardState) {
	if old := n.replica.hard; hard.Term != old.Term || hard.Vote != old.Vote {
		n.disk.next.due = true
	}
	n.replica.hard = hard
}

// appendToLog takes entries or a snapshot into memory at once, and holds back
// each answer that promises something until the disk has them too.
func (n *Node) appendToLog(m *raftpb.Message) {
	r := n.replica
	if !raft.IsEmptySnap(m.GetSnapshot()) {
		r.restore(r.snapshots[m.GetSnapshot().GetMetadata().GetIndex()])
		n.jumpTo(r.applied)
		n.saveImage()
	}
	if entries := m.GetEntries(); len(entries) > 0 {
		must(r.Append(entries))
		n.saveEntries(entries[0].GetIndex())
	}
	for _, response := range m.GetResponses() {
		switch response.GetType() {
		case raftpb.MsgStorageAppendResp, raftpb.MsgPreVoteResp:
			n.route(response)
		default:
			n.routeWhenDurable(response)
		}
	}
}

func (n *Node) routeWhenDurable(m *raftpb.Message) {
	r := n.replica
	n.whenDurable(func() {
		if n.replica == r && n.runsRaft() {
			n.route(m)
		}
	})
}

func (n *Node) route(m *raftpb.Message) {
	if StoreID(m.GetTo()) == n.replica.id {
		n.replica.step(m)
	} else {
		n.sendRaft(m)
	}
}

func (n *Node) applyCommitted(m *raftpb.Message) {
	r := n.replica
	for _, stored := range m.GetEntries() {
		e := entryOf(stored)
		next, refusal := r.applied.Apply(e)
		r.applied = next
		if e.Membership && refusal == nil {
			change, _ := decodeChange(e.Data)
			r.raft.ApplyConfChange(change.confChange())
			n.disk.next.due = true // a restart must not bring back a voter that has gone
		}
		n.advanceHead(next, e, refusal)
	}
	for _, response := range m.GetResponses() {
		r.step(response)
	}
}
