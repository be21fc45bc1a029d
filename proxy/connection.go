package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"systole/internal/codec"
	"systole/internal/wake"
)

// connection is a started connection resource: one link after another to the same remote.
type connection struct {
	host   *Host
	target Target
	// patient says whether to wait on for the first link. It is nil after that.
	patient func() bool
	cancel  context.CancelFunc
	goodbye atomic.Bool
	done    chan struct{}
	// turn has a token while a handshake with this remote has just begun, and
	// queued is true while one waits for the host's leave.
	turn   chan struct{}
	queued atomic.Bool
	// turns counts the handshakes of the present search.
	turns atomic.Int32

	mutex   sync.Mutex
	current *hostLink
	// cause is why the last attempt to reach the remote failed, and err why the connection has ended.
	cause, err error
	// changed is closed and replaced when current or err changes.
	changed chan struct{}
}

func (c *connection) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *connection) end(err error) {
	c.update(func() { c.current, c.err = nil, err })
	close(c.done)
}

func (c *connection) failure() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.err
}

// tried keeps the most telling failure, which is the direct path's. A guest's
// address may well lead to another guest from another controller.
func (c *connection) tried(through string, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if through == "" || c.cause == nil {
		c.cause = err
	}
}

func (c *connection) lastCause() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.cause == nil {
		return errors.New("it does not answer")
	}
	return c.cause
}

// await returns the present link, or waits for the next.
func (c *connection) await(ctx context.Context) (*hostLink, error) {
	for {
		c.mutex.Lock()
		l, err, changed := c.current, c.err, c.changed
		c.mutex.Unlock()
		if err != nil || l != nil && !l.session.IsClosed() {
			return l, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("no controller reaches %s: %w", c.target.Name, c.lastCause())
		case <-changed:
		}
	}
}

// supervisor is the state of the goroutine that keeps a connection up.
type supervisor struct {
	*connection
	tasks sync.WaitGroup
	link  *hostLink
	// ping asks the link's goroutine for a heartbeat.
	ping chan struct{}
	// found is where the search that is under way, if any, ends.
	found      chan *hostLink
	stopSearch context.CancelFunc
	// silent counts the beats since the remote was heard.
	silent int
}

// supervise returns when the context ends, or the remote is lost.
func (c *connection) supervise(ctx context.Context) error {
	s := &supervisor{connection: c}
	defer s.tasks.Wait()
	defer s.adopt(ctx, nil)
	defer s.endSearch()
	due := c.host.nextBeat()
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	for {
		var closed <-chan struct{}
		if s.link != nil {
			closed = s.link.closed()
		}
		if s.link == nil || s.silent >= suspectBeats {
			s.search(ctx)
		}
		select {
		case <-ctx.Done():
			s.sayGoodbye()
			return context.Cause(ctx)
		case l := <-s.found:
			s.stopSearch()
			s.found = nil
			if l != nil {
				s.adopt(ctx, l)
			}
		case <-closed:
			s.adopt(ctx, nil)
		case <-timer.C:
			if err := s.tick(ctx, time.Since(due) > c.host.beat()); err != nil {
				return err
			}
			due = c.host.nextBeat()
			timer.Reset(time.Until(due))
		}
	}
}

func (s *supervisor) tick(ctx context.Context, paused bool) error {
	// Until the host has had time for a direct attempt and another, the silence is its own fault.
	if !s.queued.Load() || s.turns.Load() >= 2 {
		s.silent++
	}
	if l := s.link; l != nil {
		if err := s.host.accepts(l.peer); err != nil {
			s.tried("", refusal{err})
			s.adopt(ctx, nil)
		} else if l.heard.Swap(false) {
			s.silent = 1 // the answer came just after the beat before
			s.endSearch()
		}
		wake.Nudge(s.ping)
	}
	if paused || !s.host.config.Cluster.Quorate() {
		// Whatever was missed, the remote gets time to be searched for and to answer.
		s.silent = min(s.silent, suspectBeats)
	}
	if s.silent < beatsPerTolerance {
		return nil
	}
	cause := s.lastCause()
	if _, refused := errors.AsType[refusal](cause); !refused && s.patient != nil && s.patient() {
		return nil
	}
	return fmt.Errorf("no controller has reached %s for %s: %w", s.target.Name, s.host.config.Cluster.Tolerance(), cause)
}

func (s *supervisor) search(ctx context.Context) {
	if s.found != nil {
		return
	}
	ctx, s.stopSearch = context.WithCancel(ctx)
	s.turns.Store(0)
	found := make(chan *hostLink, 1)
	s.found = found
	s.tasks.Go(func() { found <- s.reach(ctx) })
}

func (s *supervisor) endSearch() {
	if s.found == nil {
		return
	}
	s.stopSearch()
	if l := <-s.found; l != nil {
		_ = l.Close()
	}
	s.found = nil
}

// adopt replaces the link, with none if l is nil.
func (s *supervisor) adopt(ctx context.Context, l *hostLink) {
	if s.link != nil {
		_ = s.link.Close()
	}
	s.link = l
	s.update(func() {
		s.current = l
		if l != nil {
			s.cause = nil
		}
	})
	if l == nil {
		return
	}
	if l.through != "" {
		s.host.config.Logger.Warn("a remote node is reached only through another controller",
			"node", s.target.Name, "through", l.through)
	}
	ping := make(chan struct{}, 1)
	s.ping, s.silent, s.patient = ping, 0, nil
	s.tasks.Go(func() { s.host.sendHeartbeats(l, ping) })
	s.tasks.Go(func() { s.host.serveCalls(ctx, l) })
}

// sayGoodbye waits a few beats for the remote to hang up, which it does once it has the notice.
func (s *supervisor) sayGoodbye() {
	l := s.link
	if l == nil || !s.goodbye.Load() {
		return
	}
	defer time.AfterFunc(suspectBeats*s.host.beat(), func() { _ = l.Close() }).Stop()
	if codec.Write(l.control, notice{Goodbye: true}) == nil {
		<-l.closed()
	}
}

// sendHeartbeats sends the heartbeats that are asked for, and keeps the remote's
// tolerance and credential up to date.
func (h *Host) sendHeartbeats(l *hostLink, ping <-chan struct{}) {
	defer l.Close()
	var told time.Duration
	var rotated <-chan struct{}
	for err := error(nil); err == nil; {
		if tolerance := h.config.Cluster.Tolerance(); tolerance != told {
			told, rotated = tolerance, h.config.Keys.Changed()
			if codec.Write(l.control, notice{Tolerance: told, Credential: h.config.Keys.Issue(l.peer).Marshal()}) != nil {
				return
			}
		}
		select {
		case <-l.closed():
			return
		case <-rotated:
			told = 0
		case <-ping:
			_, err = l.session.Ping()
		}
	}
}
