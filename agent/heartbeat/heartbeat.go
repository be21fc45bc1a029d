// Package heartbeat sends and receives the controllers' heartbeats. It runs the
// liveness monitor on a goroutine of its own, so that no plan, disk or agent
// can make a healthy node fall silent.
package heartbeat

import (
	"context"
	"sync"
	"time"

	"systole/agent/core/liveness"
	"systole/agent/store"
	"systole/internal/codec"
	"systole/internal/wire"
)

// maxTrouble keeps a heartbeat within one packet.
const maxTrouble = 300

// Config is what a Service needs.
type Config struct {
	Self     string
	Identity liveness.Identity
	// Store gives the controllers, the voters and the ledger.
	Store func() store.View
	// Send passes a datagram to a controller, without blocking.
	Send func(node string, payload []byte)
	// Mesh carries the heartbeats while datagrams are being lost.
	Mesh *wire.Mesh
	// Cues bring the next beat forward. They are Raft's heartbeats, so that an idle node wakes once for both kinds.
	// Without cues the beats go on by the clock.
	Cues <-chan struct{}
	// Problems returns what is wrong with this node.
	Problems func() []string
}

// Service is one controller's heartbeat, and its account of the others'.
type Service struct {
	config Config
	epoch  time.Time

	mu          sync.Mutex
	monitor     *liveness.Monitor
	timing      liveness.Timing
	subscribers []func()
	streams     map[string]*stream
	// trouble is the first of this node's problems, and peers are the verdicts, as of the last tick.
	trouble string
	peers   []liveness.Peer
}

// New returns a service that has yet to beat.
func New(config Config) *Service {
	s := &Service{config: config, epoch: time.Now(), timing: liveness.DefaultTiming, streams: map[string]*stream{}}
	s.monitor = liveness.NewMonitor(config.Self, config.Identity, s.Now())
	config.Mesh.Handle(streamService, s.serveStream)
	return s
}

// Now reads the monotonic clock that heartbeats and fencing deadlines use.
func (s *Service) Now() time.Duration { return time.Since(s.epoch) }

// Subscribe has wake called after each beat, and at once when a node is heard
// again or found to be off. It must not block. Subscribe before Run.
func (s *Service) Subscribe(wake func()) { s.subscribers = append(s.subscribers, wake) }

// SetTiming takes effect from the next beat.
func (s *Service) SetTiming(timing liveness.Timing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timing = timing
}

// View returns the verdicts as of now.
func (s *Service) View() liveness.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updateRoster()
	return s.monitor.View(s.Now())
}

// Peers returns the verdicts as of the last tick. Unlike View, it costs nothing.
func (s *Service) Peers() []liveness.Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peers
}

// Vet says why an agent may not speak under a controller's name, or returns nil if it may.
func (s *Service) Vet(name string, id liveness.Identity) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updateRoster()
	return s.monitor.Vet(s.Now(), name, id)
}

// Receive takes a datagram. One that is no heartbeat is dropped.
func (s *Service) Receive(payload []byte) {
	if beat, err := codec.Unmarshal[liveness.Heartbeat](payload); err == nil {
		s.receive(beat, liveness.Datagram)
	}
}

func (s *Service) receive(beat liveness.Heartbeat, path liveness.Path) {
	s.mu.Lock()
	news := s.monitor.Receive(s.Now(), beat, path)
	s.mu.Unlock()
	if news {
		s.beat(beat.From)
	}
}

// SawOff tells the other controllers that a power device says that a boot has ended.
func (s *Service) SawOff(node string, boot uint64) {
	s.mu.Lock()
	s.monitor.SawOff(s.Now(), node, boot)
	s.mu.Unlock()
	s.beat("")
}

// Run beats until the context ends.
func (s *Service) Run(ctx context.Context) error {
	var streams sync.WaitGroup
	defer streams.Wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		cued := false
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
		case <-s.config.Cues:
			cued = true
		}
		s.beat("")
		view := s.View()
		timer.Reset(untilNextBeat(view, cued))
		s.startStreams(ctx, streams.Go)
		s.takeStock(view.Peers)
	}
}

// untilNextBeat is the longest wait after a beat. It ends early when a peer's silence reaches a limit:
// nodes that beat in step would otherwise miss that moment narrowly, and act a whole interval later.
func untilNextBeat(view liveness.View, cued bool) time.Duration {
	wait := view.Timing.Interval()
	if cued {
		wait += wait / 20 // The next cue is due after one interval, give or take the network's jitter.
	}
	for _, peer := range view.Peers {
		for _, limit := range []time.Duration{view.Timing.Suspicion(), view.Timing.Tolerance} {
			if peer.Silence < limit {
				wait = min(wait, limit-peer.Silence)
			}
		}
	}
	return wait
}

// takeStock notes the verdicts, and then this node's problems, which depend on them.
func (s *Service) takeStock(peers []liveness.Peer) {
	s.mu.Lock()
	s.peers = peers
	s.mu.Unlock()
	trouble := ""
	if problems := s.config.Problems(); len(problems) > 0 {
		trouble = problems[0][:min(len(problems[0]), maxTrouble)]
	}
	s.mu.Lock()
	s.trouble = trouble
	s.mu.Unlock()
}

// beat sends a heartbeat to one controller, or to all for "".
func (s *Service) beat(only string) {
	s.mu.Lock()
	s.updateRoster()
	s.monitor.Beat(s.Now(), func(to string, beat liveness.Heartbeat, path liveness.Path) {
		if only == "" || only == to {
			s.send(to, beat, path)
		}
	})
	s.mu.Unlock()
	for _, wake := range s.subscribers {
		wake()
	}
}

func (s *Service) send(to string, beat liveness.Heartbeat, path liveness.Path) {
	if path == liveness.Stream {
		s.sendOnStream(to, beat)
	} else if payload, err := codec.Marshal(beat); err == nil {
		s.config.Send(to, payload)
	}
}

func (s *Service) updateRoster() {
	view := s.config.Store()
	roster := liveness.Roster{
		Voters: view.Voters, Timing: s.timing, Ledger: view.State, SavedAttempt: view.SavedAttempt, Trouble: s.trouble,
	}
	for _, c := range view.Controllers {
		roster.Controllers = append(roster.Controllers, liveness.Controller{Name: c.Name, Witness: c.Witness})
	}
	s.monitor.SetRoster(roster)
}
