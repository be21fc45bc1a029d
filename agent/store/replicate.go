package store

import (
	"cmp"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"systole/internal/codec"
	"systole/internal/wake"
)

// This file is the leader's side of the transport. Left to itself, Raft sends
// each follower hundreds of messages a second, or else tells it of a commit late,
// and waits up to ten seconds before it tries a follower that has returned. So
// the transport decides when each of its calls is sent.

// follower is what the leader has heard of a server in one term.
type follower struct {
	term  uint64
	heard time.Time
	// matched is the last entry that it holds, and committed the last that it knows to be committed.
	matched, committed uint64
	beats              net.Conn
}

// beat is a heartbeat. It is answered only if the leader asks.
type beat struct {
	Term uint64
	Ask  bool
}

type beatAnswer struct {
	Term, Committed uint64
}

var (
	errDeposed = errors.New("no longer that server's leader")
	errUnheard = errors.New("the server has not answered for a while")
)

// amend changes what is known of a follower in a term, and returns the result.
func (t *transport) amend(id raft.ServerID, term uint64, change func(*follower)) follower {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	f := t.followers[id]
	if f == nil || f.term < term {
		if f != nil && f.beats != nil {
			go f.beats.Close()
		}
		f = &follower{term: term}
		t.followers[id] = f
	}
	if f.term > term {
		f = &follower{}
	}
	change(f)
	return *f
}

func (t *transport) follower(id raft.ServerID, term uint64) follower {
	return t.amend(id, term, func(*follower) {})
}

// forget drops what is kept for a server that has been removed.
func (t *transport) forget(id raft.ServerID) {
	t.mutex.Lock()
	f, idle := t.followers[id], t.idle[id]
	delete(t.followers, id)
	delete(t.idle, id)
	var beats net.Conn
	if f != nil {
		beats = f.beats
	}
	t.mutex.Unlock()
	for _, conn := range []net.Conn{beats, idle} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	t.announce()
}

// responsive reports whether a follower has answered as lately as a healthy one does.
func (t *transport) responsive(id raft.ServerID, term uint64) bool {
	return time.Since(t.follower(id, term).heard) < t.member.timing.lease/2
}

func (t *transport) replicates(id raft.ServerID, term uint64) bool {
	<-t.member.ready
	return t.member.leads(term) && t.member.lists(id)
}

func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, into *raft.AppendEntriesResponse) error {
	*into = raft.AppendEntriesResponse{Term: req.Term, Success: true}
	if len(req.Entries) == 0 && req.PrevLogEntry == 0 && req.LeaderCommitIndex == 0 {
		return t.heartbeat(id, req.Term)
	}
	if len(req.Entries) == 0 {
		if send, err := t.awaitNews(id, req); !send {
			return err
		}
	}
	req.Entries = oneBatch(req.Entries) // Raft reads back from the request what was sent
	for {
		resp, err := t.call(id, request{Append: req}, nil)
		if err == nil && resp.Append != nil {
			*into = *resp.Append
			t.amend(id, req.Term, func(f *follower) {
				if into.Term == req.Term {
					f.heard, f.committed = time.Now(), resp.Committed
				}
				if into.Success {
					f.matched = req.PrevLogEntry + uint64(len(req.Entries))
				}
			})
			return nil
		}
		if err := t.awaitAnswer(id, req.Term, time.Now()); err != nil {
			return err
		}
	}
}

// maxBatch bounds the bytes of one append, unless its first entry alone is more.
const maxBatch = 4 << 20

func oneBatch(entries []*raft.Log) []*raft.Log {
	size := 0
	for i, entry := range entries {
		if size += len(entry.Data); size > maxBatch && i > 0 {
			return entries[:i]
		}
	}
	return entries
}

// awaitNews holds back an append without entries until it has a commit to tell
// of. If there are new entries first, it is not sent: they will tell.
func (t *transport) awaitNews(id raft.ServerID, req *raft.AppendEntriesRequest) (send bool, err error) {
	m := t.member
	for {
		news, f := t.nextNews(), t.follower(id, req.Term)
		committed := min(m.raft.CommitIndex(), req.PrevLogEntry)
		switch {
		case !t.replicates(id, req.Term): // checked second, so that committed is of this term
			return false, errDeposed
		case f.matched == req.PrevLogEntry && m.volume.appended.Load() > f.matched:
			return false, nil
		case f.matched != req.PrevLogEntry || f.committed < committed:
			req.LeaderCommitIndex = committed
			return true, nil
		}
		select {
		case <-news:
		case <-m.life.Done():
		}
	}
}

// awaitAnswer waits until a follower is heard after a given time. Raft is told
// of no failure meanwhile, so it does not back off.
func (t *transport) awaitAnswer(id raft.ServerID, term uint64, after time.Time) error {
	for t.replicates(id, term) {
		news := t.nextNews()
		if t.follower(id, term).heard.After(after) {
			return nil
		}
		select {
		case <-news:
		case <-time.After(t.member.timing.lease):
		case <-t.member.life.Done():
		}
	}
	return errDeposed
}

func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, req *raft.InstallSnapshotRequest, into *raft.InstallSnapshotResponse, data io.Reader) error {
	if err := t.awaitAnswer(id, req.Term, time.Now().Add(-t.member.timing.lease)); err != nil {
		return err
	}
	resp, err := t.call(id, request{Snapshot: req}, data)
	*into = *cmp.Or(resp.Snapshot, into)
	return err
}

// heartbeat sends the next beat when it is due, at the same moment to every
// follower. It succeeds as long as the follower has answered within the lease.
func (t *transport) heartbeat(id raft.ServerID, term uint64) error {
	timing := t.member.timing
	if !wake.After(t.member.life, timing.beat-time.Since(t.epoch)%timing.beat) || !t.replicates(id, term) {
		return errDeposed
	}
	f := t.follower(id, term)
	if f.beats == nil {
		conn, err := t.dial(id, beatService)
		if err != nil {
			return err
		}
		f = t.amend(id, term, func(f *follower) { f.beats = conn })
		go t.readAnswers(id, term, conn)
	}
	silence := time.Since(f.heard)
	if err := codec.Write(f.beats, beat{term, silence > timing.election}); err != nil {
		return err
	}
	if silence > timing.lease {
		return errUnheard
	}
	return nil
}

func (t *transport) readAnswers(id raft.ServerID, term uint64, conn net.Conn) {
	defer conn.Close()
	for {
		answer, err := codec.Read[beatAnswer](conn)
		var old follower
		now := t.amend(id, term, func(f *follower) {
			old = *f
			switch {
			case err != nil:
				f.beats = nil
			case answer.Term == term:
				f.heard, f.committed = time.Now(), answer.Committed
			default:
				f.heard, f.matched = time.Now(), 0 // the next append brings Raft the newer term
			}
		})
		if err != nil {
			return
		}
		if now.committed != old.committed || now.matched != old.matched || now.heard.Sub(old.heard) > t.member.timing.lease/2 {
			t.announce()
		}
	}
}
