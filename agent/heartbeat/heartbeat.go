// Package heartbeat sends and receives the controllers' heartbeats. It runs the
// liveness monitor on a goroutine of its own, so that no plan, disk or agent
// can make a healthy node fall silent.
package heartbeat

import (
	"context"
	"sync"
	"time"

	"systole/agent/boot"
	"systole/agent/core/liveness"
	"systole/agent/store"
	"systole/internal/codec"
)

// maxTrouble keeps a heartbeat within one packet.
const maxTrouble = 300

// Config is what a Service needs.
type Config struct {
	Self     string
	Identity boot.Identity
	// Store gives the controllers, the voters and the ledger.
	Store func() store.View
	// Send passes a datagram to a controller, without blocking.
	Send func(node string, payload []byte)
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
}

// New returns a pulse that has yet to beat.
func New(config Config) *Service {
	p := &Service{config: config, epoch: time.Now(), timing: liveness.DefaultTiming}
	p.monitor = liveness.NewMonitor(config.Self, config.Identity.Boot, config.Identity.Incarnation, p.Now())
	return p
}

// Now reads the monotonic clock that heartbeats and fencing deadlines use.
func (p *Service) Now() time.Duration { return time.Since(p.epoch) }

// Subscribe has wake called after each beat, and at once when a node is heard
// again or found to be off. It must not block. Subscribe before Run.
func (p *Service) Subscribe(wake func()) { p.subscribers = append(p.subscribers, wake) }

// SetTiming takes effect from the next beat.
func (p *Service) SetTiming(timing liveness.Timing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timing = timing
}

// View returns the verdicts as of now.
func (p *Service) View() liveness.View {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.updateRoster()
	return p.monitor.View(p.Now())
}

// Receive takes a datagram. One that is no heartbeat is dropped.
func (p *Service) Receive(payload []byte) {
	beat, err := codec.Unmarshal[liveness.Heartbeat](payload)
	if err != nil {
		return
	}
	p.mu.Lock()
	news := p.monitor.Receive(p.Now(), beat)
	p.mu.Unlock()
	if news {
		p.beat(beat.From)
	}
}

// SawOff tells the other controllers that a power device says that a boot has ended.
func (p *Service) SawOff(node string, boot uint64) {
	p.mu.Lock()
	p.monitor.SawOff(p.Now(), node, boot)
	p.mu.Unlock()
	p.beat("")
}

// Run beats until the context ends.
func (p *Service) Run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
			timer.Reset(p.beat(""))
		}
	}
}

// beat sends a heartbeat to one controller, or to all for "", and returns the interval.
func (p *Service) beat(only string) time.Duration {
	p.mu.Lock()
	p.updateRoster()
	p.monitor.Beat(p.Now(), func(to string, beat liveness.Heartbeat) {
		if only != "" && only != to {
			return
		}
		if payload, err := codec.Marshal(beat); err == nil {
			p.config.Send(to, payload)
		}
	})
	interval := p.timing.Interval()
	p.mu.Unlock()
	for _, wake := range p.subscribers {
		wake()
	}
	return interval
}

func (p *Service) updateRoster() {
	view := p.config.Store()
	roster := liveness.Roster{Voters: view.Voters, Timing: p.timing, Ledger: view.State}
	for _, c := range view.Controllers {
		roster.Controllers = append(roster.Controllers, liveness.Controller{Name: c.Name, Witness: c.Witness})
	}
	if problems := p.config.Problems(); len(problems) > 0 {
		roster.Trouble = problems[0][:min(len(problems[0]), maxTrouble)]
	}
	p.monitor.SetRoster(roster)
}
