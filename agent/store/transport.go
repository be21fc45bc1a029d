package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"systole/internal/codec"
	"systole/internal/wire"
)

// The store's services on the mesh.
const (
	raftService = "raft"
	beatService = "raft.beat"
	callService = "store"
)

// callLimit bounds one of Raft's calls. The mesh finds a dead peer far sooner.
const callLimit = time.Minute

// opening is the first message on a stream of Raft's.
type opening struct {
	// To is the store that the sender means. Any other on that node hangs up.
	To      raft.ServerID
	From    raft.RPCHeader
	Lineage wire.Lineage
}

// request has one of Raft's calls. A snapshot's bytes follow it.
type request struct {
	Append     *raft.AppendEntriesRequest
	PreVote    *raft.RequestPreVoteRequest
	Vote       *raft.RequestVoteRequest
	Snapshot   *raft.InstallSnapshotRequest
	TimeoutNow *raft.TimeoutNowRequest
}

type response struct {
	Append   *raft.AppendEntriesResponse
	PreVote  *raft.RequestPreVoteResponse
	Vote     *raft.RequestVoteResponse
	Snapshot *raft.InstallSnapshotResponse
	Error    string
	// Committed is the commit index that the follower knows.
	Committed uint64
}

// transport carries one member's calls over the mesh.
type transport struct {
	member *member
	mesh   *wire.Mesh
	calls  chan raft.RPC
	// onHeartbeat handles a heartbeat beside Raft's loop, which may be writing.
	onHeartbeat func(raft.RPC)
	epoch       time.Time

	mutex     sync.Mutex
	followers map[raft.ServerID]*follower
	idle      map[raft.ServerID]net.Conn
	// news is closed when the log, the commit index, the leader or a follower changes.
	news chan struct{}
}

var (
	_ raft.Transport   = (*transport)(nil)
	_ raft.WithPreVote = (*transport)(nil)
)

func newTransport(m *member, mesh *wire.Mesh) *transport {
	return &transport{
		member: m, mesh: mesh, calls: make(chan raft.RPC), epoch: time.Now(),
		followers: map[raft.ServerID]*follower{}, idle: map[raft.ServerID]net.Conn{},
	}
}

func (t *transport) announce() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.news != nil {
		close(t.news)
		t.news = nil
	}
}

func (t *transport) nextNews() <-chan struct{} {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.news == nil {
		t.news = make(chan struct{})
	}
	return t.news
}

// boundConn is a stream that closes when its member is cut off.
type boundConn struct {
	net.Conn
	release func() bool
}

func (c boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (t *transport) dial(to raft.ServerID, service string) (net.Conn, error) {
	m := t.member
	raw, err := t.mesh.Dial(m.life, nodeOf(to), service)
	if err != nil {
		return nil, err
	}
	conn := boundConn{raw, context.AfterFunc(m.life, func() { _ = raw.Close() })}
	from := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(m.id), Addr: []byte(m.id)}
	if err := codec.Write(conn, opening{to, from, m.volume.self().Lineage}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// call makes one call, on the stream of the last if that still works.
func (t *transport) call(to raft.ServerID, req request, data io.Reader) (response, error) {
	t.mutex.Lock()
	conn := t.idle[to]
	delete(t.idle, to)
	t.mutex.Unlock()
	if conn != nil && data != nil {
		_ = conn.Close() // a snapshot can be read only once
	} else if conn != nil {
		if resp, err := t.exchange(to, conn, req, nil); err == nil {
			return resp, nil
		}
	}
	conn, err := t.dial(to, raftService)
	if err != nil {
		return response{}, err
	}
	return t.exchange(to, conn, req, data)
}

func (t *transport) exchange(to raft.ServerID, conn net.Conn, req request, data io.Reader) (resp response, err error) {
	// What a member says after its disk has failed may rest on a write that never happened.
	if err = t.member.life.Err(); err == nil {
		err = errors.Join(conn.SetDeadline(time.Now().Add(callLimit)), codec.Write(conn, req))
	}
	if err == nil && data != nil {
		_, err = io.Copy(conn, data)
	}
	if err == nil {
		resp, err = codec.Read[response](conn)
	}
	if err == nil && resp.Error != "" {
		err = errors.New(resp.Error)
	}
	t.mutex.Lock()
	keep := err == nil && t.idle[to] == nil
	if keep {
		t.idle[to] = conn
	}
	t.mutex.Unlock()
	if !keep {
		_ = conn.Close()
	}
	return resp, err
}

func (t *transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestPreVoteRequest, into *raft.RequestPreVoteResponse) error {
	resp, err := t.call(id, request{PreVote: req}, nil)
	*into = *cmp.Or(resp.PreVote, into)
	return err
}

func (t *transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestVoteRequest, into *raft.RequestVoteResponse) error {
	resp, err := t.call(id, request{Vote: req}, nil)
	if *into = *cmp.Or(resp.Vote, into); into.Granted {
		t.amend(id, req.Term, func(f *follower) { f.heard = time.Now() })
	}
	return err
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, req *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	_, err := t.call(id, request{TimeoutNow: req}, nil)
	return err
}

// AppendEntriesPipeline declines: a pipeline can wedge behind a follower's stalled disk.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// A server's address is its id: the mesh knows where each node is.

func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.member.id) }

func (t *transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

func (t *transport) DecodePeer(address []byte) raft.ServerAddress { return raft.ServerAddress(address) }

func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

func (t *transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.onHeartbeat = handler }
