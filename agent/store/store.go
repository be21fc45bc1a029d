// Package store runs a [consensus.Node] against a real disk, network and clock.
//
// One goroutine owns the node, and never waits for the disk or a peer: another
// writes, and others send. It wakes on each envelope, each finished write, each
// call, and the node's own timer.
package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/agent/core/pair"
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
	Identity liveness.Identity
	// Mesh is told by the store of new controllers, the lineage and the protocol in use.
	Mesh *wire.Mesh
	// Announced returns the protocol version that a controller has announced by gossip, or 0.
	Announced func(node string) int
	Logger    *slog.Logger
}

// inboxSize bounds the news that waits for the node. When it is full, senders wait.
const inboxSize = 1024

// Store is this node's share of the replicated ledger.
type Store struct {
	root      paths.Root
	self      string
	mesh      *wire.Mesh
	announced func(node string) int
	log       *slog.Logger
	epoch     time.Time
	// opened is the settings file as it was at the start.
	opened    settings.Settings
	tolerance atomic.Int64

	inbox   chan func()
	stopped chan struct{}
	beats   chan struct{}
	// writes has room for the one write that the node has under way.
	writes     chan consensus.Write
	diskClosed chan struct{}
	devices    Devices
	// observed is nudged when there are new surroundings.
	observed     chan struct{}
	surroundings atomic.Pointer[pair.Surroundings]

	// These belong to the goroutine that owns the node.
	node    *consensus.Node
	lanes   map[laneKey]*lane
	callOff context.CancelFunc
	tasks   sync.WaitGroup

	// mutex guards problems and the making of views.
	mutex    sync.Mutex
	problems map[topic]string
	changed  chan struct{}
	view     atomic.Pointer[View]
}

// Open reads the store from the disk. A disk that fails is reported in the view, and is no error.
func Open(config Config) (*Store, error) {
	s := &Store{
		root: config.Root, self: config.Self, mesh: config.Mesh, announced: config.Announced,
		log: cmp.Or(config.Logger, slog.Default()), epoch: time.Now(),
		opened: *config.Settings, inbox: make(chan func(), inboxSize),
		stopped: make(chan struct{}), writes: make(chan consensus.Write, 1),
		diskClosed: make(chan struct{}), beats: make(chan struct{}, 1), observed: make(chan struct{}, 1),
		lanes: map[laneKey]*lane{}, callOff: func() {}, problems: map[topic]string{}, changed: make(chan struct{}),
	}
	s.tolerance.Store(int64(wire.DefaultTolerance))
	s.view.Store(&View{View: consensus.View{State: &ledger.State{}}, Changed: s.changed})
	s.node = consensus.New(consensus.Config{
		Self: s.self, Identity: config.Identity, Armed: s.readArming(), Tolerance: wire.DefaultTolerance,
		Roster: ledger.Roster{Revision: config.Settings.Revision, Controllers: config.Settings.Controllers},
		Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}, s.now())
	if err := s.openDisk(); err != nil {
		close(s.stopped)
		return nil, err
	}
	s.publish(s.node.View())
	if needed := s.View().State.Protocol; needed > s.mesh.Protocol() {
		close(s.stopped)
		s.closeDisk()
		return nil, fmt.Errorf("this Systole is too old for the cluster: it speaks protocol %d, "+
			"and the cluster has moved to %d; upgrade it",
			s.mesh.Protocol(), needed)
	}
	s.mesh.Handle(wire.ConsensusService, s.receive)
	return s, nil
}

func (s *Store) now() time.Duration { return time.Since(s.epoch) }

// Run takes part in the cluster until the context ends, and then closes the store.
func (s *Store) Run(ctx context.Context) error {
	defer s.closeDisk()
	s.tasks.Go(func() { s.keepProtocol(ctx) })
	go s.keepFiles(ctx) // not waited for: it may be stuck on a hung disk
	s.loop(ctx, ctx.Done())

	flushing, flushed := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer flushed()
	s.node.Flush(func(error) { flushed() })
	s.loop(ctx, flushing.Done())
	close(s.stopped)
	s.tasks.Wait()
	return nil
}

func (s *Store) loop(ctx context.Context, done <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		out := s.node.Advance(s.now())
		s.carryOut(ctx, out)
		timer.Reset(out.Wake - s.now())
		select {
		case news := <-s.inbox:
			news()
		case <-s.observed:
			s.node.Observe(*s.surroundings.Load())
		case <-timer.C:
		case <-done:
			return
		}
		for range len(s.inbox) {
			(<-s.inbox)()
		}
	}
}

func (s *Store) carryOut(ctx context.Context, out consensus.Output) {
	if out.Armed != nil {
		s.keepArming(*out.Armed)
	}
	if out.View != nil {
		s.publish(*out.View)
	}
	for _, parcel := range out.Send {
		s.send(ctx, parcel)
	}
	if slices.ContainsFunc(out.Send, func(p consensus.Parcel) bool { return p.Envelope.IsBeat() }) {
		wake.Nudge(s.beats)
	}
	if out.Write != nil {
		s.writes <- *out.Write
	}
	for _, answer := range out.Answers {
		answer.Reply(answer.Err)
	}
	if out.CallOff {
		s.callOff()
	}
	if out.Call != nil {
		s.reach(ctx, out.Call)
	}
	if out.Shot != nil {
		s.shoot(ctx, out.Shot)
	}
	for _, note := range out.Notes {
		s.logNote(ctx, note)
	}
}

// Beats is nudged when this node sends or answers the leader's regular heartbeat.
func (s *Store) Beats() <-chan struct{} { return s.beats }

func (s *Store) logNote(ctx context.Context, note consensus.Note) {
	level, attributes := slog.LevelInfo, []slog.Attr{slog.Uint64("term", s.View().Term)}
	if note.Warning {
		level = slog.LevelWarn
	}
	if note.Node != "" {
		attributes = append(attributes, slog.String("node", note.Node))
	}
	if note.Cause != "" {
		attributes = append(attributes, slog.String("cause", note.Cause))
	}
	s.log.LogAttrs(ctx, level, note.Text, attributes...)
}

// post has a function run on the goroutine that owns the node, unless the store has stopped.
func (s *Store) post(news func()) {
	select {
	case s.inbox <- news:
	case <-s.stopped:
	}
}

// SetTolerance sets the time from which the store's timers derive.
func (s *Store) SetTolerance(tolerance time.Duration) {
	s.tolerance.Store(int64(tolerance))
	s.post(func() { s.node.SetTolerance(tolerance) })
}

// keepProtocol has the leader record a newer protocol once every controller has announced it.
func (s *Store) keepProtocol(ctx context.Context) {
	for {
		view, err := s.await(ctx, func(v View) bool { return v.Leading && max(v.State.Protocol, 1) < s.mesh.Protocol() })
		if err != nil {
			return
		}
		if common := s.commonProtocol(view); common > max(view.State.Protocol, 1) {
			s.log.Info("every controller has been upgraded", "protocol", common)
			_ = s.Propose(ctx, ledger.Command{Term: view.Term, Upgrade: &ledger.Upgrade{Protocol: common}}) // or else it is tried again
		}
		if !wake.After(ctx, protocolPause) {
			return
		}
	}
}

const protocolPause = 100 * time.Millisecond

// commonProtocol returns the newest protocol that every controller speaks.
func (s *Store) commonProtocol(view View) int {
	lowest := s.mesh.Protocol()
	for _, c := range view.Controllers {
		lowest = min(lowest, s.announced(c.Name))
	}
	return lowest
}
