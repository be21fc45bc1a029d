package agent

import (
	"context"
	"net"
	"sync"
	"time"

	"systole/agent/core/ledger"
	"systole/agent/session"
	"systole/internal/version"
)

// sessionService is the mesh service on which the elected node drives an executor.
const sessionService = "session"

// sessions holds what this node says of itself in a welcome.
type sessions struct {
	mu       sync.Mutex
	watchdog time.Duration
	// end ends the sessions that began before the watchdog last changed.
	valid context.Context
	end   context.CancelFunc
}

// promise sets the watchdog's timeout. A change ends the open session, so that
// the elected node opens another and commits it.
func (s *sessions) promise(watchdog time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.valid != nil && s.watchdog == watchdog {
		return
	}
	if s.end != nil {
		s.end()
	}
	s.watchdog = watchdog
	s.valid, s.end = context.WithCancel(context.Background())
}

func (d *daemon) serveSessions() {
	d.sessions.promise(0)
	d.Mesh.Handle(sessionService, func(ctx context.Context, peer string, conn net.Conn) {
		defer conn.Close()
		// An action must see the attributes that earlier ones wrote.
		select {
		case <-d.Attributes.Ready():
		case <-ctx.Done():
			return
		}
		if d.Attributes.CatchUp(ctx, peer) != nil || !d.settleNumbering() {
			return
		}
		d.sessions.mu.Lock()
		watchdog, valid := d.sessions.watchdog, d.sessions.valid
		d.sessions.mu.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(valid, cancel)()

		err := session.Serve(ctx, conn, &session.Node{
			Arrival: ledger.Arrival{Node: d.Self, Boot: d.claim.Boot, Incarnation: d.claim.Incarnation, Machine: d.claim.Machine, Watchdog: watchdog},
			Version: version.Number, Executor: d.Executor, Flush: d.server.Flush,
		})
		d.Logger.Debug("session ended", "with", peer, "error", err)
	})
}
