package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"systole/internal/codec"
	"systole/internal/wire"
)

// This file is the receiving side of the transport.

// accept reads a stream's opening, and returns the member that it is meant for, or nil.
func (s *Store) accept(peer string, conn net.Conn) (*member, opening) {
	open, err := codec.Read[opening](conn)
	m := s.current()
	if err != nil || m == nil || open.To != m.id || nodeOf(raft.ServerID(open.From.ID)) != peer {
		return nil, open
	}
	return m, open
}

// heeds reports whether the member may act on what a node of a lineage says.
func (m *member) heeds(lineage wire.Lineage) bool {
	own := m.volume.self().Lineage
	return m.life.Err() == nil && (own.ID == "" || own == lineage)
}

func (s *Store) serveRaft(_ context.Context, peer string, conn net.Conn) {
	m, open := s.accept(peer, conn)
	if m == nil {
		return
	}
	defer context.AfterFunc(m.life, func() { _ = conn.Close() })()
	for {
		req, err := codec.Read[request](conn)
		if err != nil || (req.Append != nil || req.Snapshot != nil) && s.adopt(m, open.Lineage) != nil || !m.heeds(open.Lineage) {
			return
		}
		// Raft remembers the end of a log that a snapshot has replaced, until it restarts.
		stale := req.Snapshot != nil && m.raft.LastIndex() >= req.Snapshot.LastLogIndex
		resp := m.answer(req, conn)
		if m.life.Err() != nil || codec.Write(conn, resp) != nil && !stale {
			return
		}
		if stale {
			m.cutOff()
		}
		if req.Append != nil && len(req.Append.Entries) > 0 || req.Snapshot != nil {
			s.refresh() // the voters may have changed
		}
	}
}

// adopt gives an empty store the lineage of the first leader that writes to it.
func (s *Store) adopt(m *member, lineage wire.Lineage) error {
	if m.volume.self().Lineage.ID != "" {
		return nil
	}
	err := m.volume.amend(func(id *identity) {
		if id.Lineage.ID == "" {
			id.Lineage = lineage
		}
	})
	s.mesh.SetLineage(m.volume.self().Lineage)
	return err
}

func (m *member) answer(req request, conn net.Conn) (resp response) {
	var rpc raft.RPC
	switch {
	case req.Append != nil:
		rpc.Command = req.Append
	case req.PreVote != nil:
		rpc.Command = req.PreVote
	case req.Vote != nil:
		rpc.Command = req.Vote
	case req.TimeoutNow != nil:
		rpc.Command = req.TimeoutNow
	case req.Snapshot != nil:
		return m.install(req.Snapshot, conn)
	default:
		return response{Error: "unknown call"}
	}
	result := m.deliver(rpc)
	if result.Error != nil {
		return response{Error: result.Error.Error()}
	}
	switch r := result.Response.(type) {
	case *raft.AppendEntriesResponse:
		resp.Append, resp.Committed = r, m.raft.CommitIndex()
	case *raft.RequestPreVoteResponse:
		resp.PreVote = r
	case *raft.RequestVoteResponse:
		resp.Vote = r
	}
	return resp
}

// install receives a whole snapshot first, so that any failure after that is the disk's.
func (m *member) install(req *raft.InstallSnapshotRequest, conn net.Conn) (resp response) {
	var data bytes.Buffer
	if _, err := io.CopyN(&data, conn, req.Size); err != nil {
		return response{Error: err.Error()}
	}
	if m.holds(req.LastLogIndex, req.LastLogTerm) && req.Term == m.raft.CurrentTerm() {
		// Installing it would drop later entries that this node has acknowledged.
		return response{Snapshot: &raft.InstallSnapshotResponse{Term: req.Term, Success: true}}
	}
	results := make(chan raft.RPCResponse, 1)
	if err := within(8*time.Duration(m.volume.stall.Load()), func() error {
		result := m.deliver(raft.RPC{Command: req, Reader: &data})
		results <- result
		return result.Error
	}); err != nil {
		if m.life.Err() == nil {
			m.volume.fail(err)
		}
		return response{Error: err.Error()}
	}
	resp.Snapshot, _ = (<-results).Response.(*raft.InstallSnapshotResponse)
	return resp
}

func (m *member) holds(index, term uint64) bool {
	var entry raft.Log
	return m.volume.GetLog(index, &entry) == nil && entry.Term == term
}

// deliver has Raft's loop answer a call.
func (m *member) deliver(rpc raft.RPC) raft.RPCResponse {
	results := make(chan raft.RPCResponse, 1)
	rpc.RespChan = results
	select {
	case m.transport.calls <- rpc:
	case <-m.life.Done():
	}
	select {
	case result := <-results:
		return result
	case <-m.life.Done():
		return raft.RPCResponse{Error: errors.New("stopped")}
	}
}

func (s *Store) serveBeats(_ context.Context, peer string, conn net.Conn) {
	m, open := s.accept(peer, conn)
	if m == nil {
		return
	}
	defer context.AfterFunc(m.life, func() { _ = conn.Close() })()
	for {
		b, err := codec.Read[beat](conn)
		if err != nil || !m.heeds(open.Lineage) {
			return
		}
		rpc := raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: open.From, Term: b.Term}}
		// Beside Raft's loop, only a heartbeat that changes nothing is safe.
		if _, leader := m.raft.LeaderWithID(); string(leader) == string(open.From.ID) && b.Term == m.raft.CurrentTerm() {
			rpc.RespChan = make(chan raft.RPCResponse, 1)
			m.transport.onHeartbeat(rpc)
		} else {
			m.deliver(rpc)
		}
		if b.Ask && codec.Write(conn, beatAnswer{m.raft.CurrentTerm(), m.raft.CommitIndex()}) != nil {
			return
		}
	}
}
