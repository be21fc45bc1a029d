package store

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"systole/internal/wake"
)

// A snapshot is taken after snapshotAfter bytes of entries. The trailingEntries
// before it are kept, for a follower that is only a little behind.
const (
	snapshotAfter   = 4 << 20
	trailingEntries = 32
)

// member is one run of Raft on a volume.
type member struct {
	id     raft.ServerID
	volume *volume
	timing timing
	// raft may be used once ready is closed.
	raft      *raft.Raft
	ready     chan struct{}
	transport *transport
	// life ends when the member is cut off from its peers, which is for good.
	life   context.Context
	cutOff context.CancelFunc
	// settled is the term in which it leads and has applied all earlier entries.
	settled atomic.Uint64
	// stirred tells of a change of leader.
	stirred chan raft.Observation
}

func (s *Store) newMember(v *volume) (*member, error) {
	m := &member{id: v.self().serverID(), volume: v, timing: s.timing(), ready: make(chan struct{}), stirred: make(chan raft.Observation, 1)}
	m.life, m.cutOff = context.WithCancel(context.Background())
	m.transport = newTransport(m, s.mesh)
	v.mutex.Lock()
	v.user = m
	v.mutex.Unlock()

	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry = m.id, hclog.NewNullLogger(), true
	// Raft allows no longer lease, so a leader that is paused for one timeout steps down.
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = m.timing.election, m.timing.election, m.timing.election
	config.CommitTimeout = time.Millisecond // the transport holds back the appends that have no news
	config.MaxAppendEntries, config.TrailingLogs, config.ShutdownOnRemove = 32, trailingEntries, false
	config.SnapshotInterval, config.SnapshotThreshold = 24*time.Hour, math.MaxUint64 // taken by size instead
	err := guard(func() (err error) {
		m.raft, err = raft.NewRaft(config, v.machine, v, v, v.snapshots, m.transport)
		return err
	})
	if err != nil {
		m.cutOff()
		return nil, err
	}
	close(m.ready)
	m.raft.RegisterObserver(raft.NewObserver(m.stirred, false, func(o *raft.Observation) bool {
		_, ofLeader := o.Data.(raft.LeaderObservation)
		return ofLeader
	}))
	go func() {
		for m.life.Err() == nil {
			select {
			case <-m.stirred:
			case <-m.life.Done():
			}
			m.transport.announce()
			s.refresh()
			wake.Nudge(s.wake)
			wake.Nudge(s.duties)
		}
	}()
	return m, nil
}

// stop ends the member, and fails its volume if the disk keeps it from ending.
func (m *member) stop() {
	m.cutOff()
	if err := within(2*time.Duration(m.volume.stall.Load())+time.Second, func() error { return m.raft.Shutdown().Error() }); err != nil {
		m.volume.fail(err)
	}
}

// hurry has a member that has never heard a leader stand for election now.
// Raft looks at its timer whenever its timeout is shortened.
func (m *member) hurry() {
	config := m.raft.ReloadableConfig()
	slower := config
	slower.HeartbeatTimeout, slower.ElectionTimeout = config.HeartbeatTimeout+1, config.ElectionTimeout+1
	_, _ = m.raft.ReloadConfig(slower), m.raft.ReloadConfig(config) // both are valid
}

// leader returns the node that leads, or "", and the term in which it does.
func (m *member) leader() (string, uint64) {
	for {
		term := m.raft.CurrentTerm()
		if _, id := m.raft.LeaderWithID(); m.raft.CurrentTerm() == term {
			return nodeOf(id), term
		}
	}
}

func (m *member) leads(term uint64) bool {
	return m.life.Err() == nil && m.raft.State() == raft.Leader && m.raft.CurrentTerm() == term
}

// servers returns the latest configuration in the log, committed or not.
func (m *member) servers() []raft.Server { return m.raft.GetConfiguration().Configuration().Servers }

// voters returns the voters' server ids by node.
func (m *member) voters() map[string]raft.ServerID {
	voters := map[string]raft.ServerID{}
	for _, server := range m.servers() {
		if server.Suffrage == raft.Voter {
			voters[nodeOf(server.ID)] = server.ID
		}
	}
	return voters
}

func (m *member) votes() bool { return m.voters()[nodeOf(m.id)] == m.id }

func (m *member) lists(id raft.ServerID) bool {
	for _, server := range m.servers() {
		if server.ID == id {
			return true
		}
	}
	return false
}

// wait runs a call of Raft's, which knows no contexts, and which a shutdown may leave unanswered.
func (m *member) wait(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-m.life.Done():
		return raft.ErrRaftShutdown
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
