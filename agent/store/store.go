// Package store keeps the ledger in Raft, on the disk of every controller.
//
// A voter is a node's name together with the random id of its store, so a node
// whose store is new or was set aside is a stranger: it catches up without a
// vote, and then takes the old voter's place. A node whose disk fails follows
// the log in memory, without a vote, until the disk works again.
package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/internal/wire"
)

// Config is what a Store needs.
type Config struct {
	Root     paths.Root
	Settings *settings.Settings
	Self     string
	// Mesh is told by the store of new controllers, the lineage and the protocol in use.
	Mesh   *wire.Mesh
	Logger *slog.Logger
}

// View is what this node knows at one moment. Nothing in it may be changed.
type View struct {
	// State is committed, and never nil. Without a leader it may be behind.
	State *ledger.State
	// Leader is the elected node, or "".
	Leader string
	Term   uint64
	// Leading is true if this node leads, and has applied all that was committed before Term.
	Leading     bool
	Controllers []settings.Controller
	// Voters are the controllers that have a vote. One that is catching up has none.
	Voters []string
	// Problems are what is wrong with this node's store, as sentences for an admin.
	Problems []string
	// Changed is closed when there is a newer view.
	Changed <-chan struct{}
}

// Store is this node's share of the replicated ledger.
type Store struct {
	root      paths.Root
	self      string
	mesh      *wire.Mesh
	log       *slog.Logger
	calls     api.Mux
	tolerance atomic.Int64
	view      atomic.Pointer[View]
	// wake has Run look at the member and its volume, duties wakes the leader's
	// loop, and restarted tells the seeker of a new member.
	wake, duties, restarted chan struct{}
	// opened is the revision that the settings file had at the start.
	opened uint64

	// cycle is held while the member is stopped or replaced. It guards the next two.
	cycle  sync.Mutex
	closed bool
	outage outage
	// membership is held while the leader changes Raft's configuration.
	membership sync.Mutex

	mutex sync.Mutex
	// member is nil before Run, and may have stopped.
	member   *member
	volume   *volume
	settings settings.Settings
	changed  chan struct{}
	problems map[topic]string
	surveyed survey
	// held keeps a leader from acting, and retired keeps a leaving node from asking for its vote back.
	held, retired bool
	// wary also keeps it from acting, from its start until it has looked around
	// and met no other lineage, which may be running the same services.
	wary bool
	// armed is the boot for which the store is armed, or 0.
	armed uint64
}

// topic is what a problem is about. Each has one sentence at most.
type topic int

const (
	topicDisk topic = iota
	topicDamage
	topicSpace
	topicSnapshot
	topicSettings
	topicStanding
	topicLineage
	topicLinks
)

// Open reads the store from the disk. A disk that fails is reported in the
// view, and is no error.
func Open(config Config) (*Store, error) {
	s := &Store{
		root: config.Root, self: config.Self, mesh: config.Mesh, log: cmp.Or(config.Logger, slog.Default()),
		settings: *config.Settings, calls: api.Mux{},
		wake: make(chan struct{}, 1), duties: make(chan struct{}, 1), restarted: make(chan struct{}, 1),
		opened: config.Settings.Revision, changed: make(chan struct{}), problems: map[topic]string{},
	}
	s.SetTolerance(wire.DefaultTolerance)
	s.view.Store(&View{State: &ledger.State{}, Changed: s.changed})
	if err := s.openVolume(); err != nil {
		return nil, err
	}
	if needed := s.View().State.Protocol; needed > s.mesh.Protocol() {
		s.volume.close()
		return nil, fmt.Errorf("this Systole is too old for the cluster: it speaks protocol %d, and the cluster has moved to %d; upgrade it",
			s.mesh.Protocol(), needed)
	}
	s.wary = s.armed == 0
	s.handleCalls()
	return s, nil
}

// Run takes part in the cluster until the context ends, and then closes the store.
func (s *Store) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	s.tend()
	tasks.Go(func() { s.seek(ctx) })
	tasks.Go(func() { s.lead(ctx) })
	go s.keepFiles(ctx) // not waited for: it may be stuck on a hung disk
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-s.wake:
		case <-ticker.C:
		case <-ctx.Done():
		}
		s.tend()
	}
	tasks.Wait()
	s.shutDown()
	return nil
}

// View returns the current view. It never blocks.
func (s *Store) View() View { return *s.view.Load() }

// SetTolerance sets the time from which Raft's timeouts derive. A new value
// costs one election.
func (s *Store) SetTolerance(tolerance time.Duration) {
	if s.tolerance.Swap(int64(tolerance)) != int64(tolerance) {
		wake.Nudge(s.wake)
	}
}

// Settings returns the current settings.
func (s *Store) Settings() settings.Settings {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.settings
}

// current returns the member, if one is running.
func (s *Store) current() *member {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.running()
}

func (s *Store) running() *member {
	if s.member == nil || s.member.life.Err() != nil {
		return nil
	}
	return s.member
}

// update changes the store's fields, and publishes the result.
func (s *Store) update(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	s.publish()
}

func (s *Store) refresh() { s.update(func() {}) }

// report sets the sentence on a topic, or clears it with "".
func (s *Store) report(about topic, sentence string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.problems[about] == sentence {
		return
	}
	if s.problems[about] = sentence; sentence == "" {
		delete(s.problems, about)
	} else {
		s.log.Warn(sentence)
	}
	s.publish()
}

func (s *Store) ownProblems() []string {
	var sentences []string
	for _, about := range slices.Sorted(maps.Keys(s.problems)) {
		sentences = append(sentences, s.problems[about])
	}
	return sentences
}

func (s *Store) publish() {
	if s.volume == nil {
		return
	}
	old := s.view.Load()
	next := View{State: old.State, Term: old.Term, Voters: old.Voters, Problems: s.ownProblems()}
	// A volume that is catching up does not take the view back in time.
	if state := s.volume.machine.current(); state.Index > old.State.Index {
		next.State = state
		s.mesh.SetFloor(state.Protocol)
	}
	if roster := next.State.Roster; roster.Revision > s.settings.Revision {
		s.settings.Revision, s.settings.Controllers = roster.Revision, roster.Controllers
		s.mesh.SetControllers(roster.Revision, roster.Controllers)
	}
	next.Controllers = s.settings.Controllers
	if m := s.running(); m != nil {
		s.describe(m, &next)
	}
	if next.State == old.State && next.Leader == old.Leader && next.Term == old.Term && next.Leading == old.Leading &&
		slices.Equal(next.Voters, old.Voters) && slices.Equal(next.Problems, old.Problems) &&
		reflect.DeepEqual(next.Controllers, old.Controllers) {
		return
	}
	stale := s.changed
	s.changed = make(chan struct{})
	next.Changed = s.changed
	s.view.Store(&next)
	close(stale)
}

func (s *Store) describe(m *member, view *View) {
	view.Leader, view.Term = m.leader()
	if voters := m.voters(); len(voters) > 0 {
		view.Voters = nil
		for _, c := range view.Controllers {
			if _, votes := voters[c.Name]; votes {
				view.Voters = append(view.Voters, c.Name)
			}
		}
	}
	// A witness may win an election, but only to hand over.
	if leader, _ := s.settings.Controller(view.Leader); leader.Witness || view.Leader == s.self && (s.held || s.wary) {
		view.Leader = ""
	}
	view.Leading = view.Leader == s.self && m.settled.Load() == view.Term
}

// await waits until a view satisfies a condition.
func (s *Store) await(ctx context.Context, holds func(View) bool) (View, error) {
	for {
		view := s.View()
		if holds(view) {
			return view, nil
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
			return view, context.Cause(ctx)
		}
	}
}
