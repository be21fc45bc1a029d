package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/wire"
)

// Cluster is what a host asks of the rest of its controller. The methods are
// called at every heartbeat, and must not block.
type Cluster interface {
	Tolerance() time.Duration
	// Controllers lists those through which a remote may be reached.
	Controllers() []string
	// Quorate reports whether this controller hears a majority. One that does
	// not accuses nobody.
	Quorate() bool
	// Generation is the lowest of a remote's credentials that is not revoked.
	Generation(remote string) uint64
	// Boot is the latest that is known of a remote, or 0.
	Boot(remote string) uint64
}

// HostConfig is what a controller's end needs.
type HostConfig struct {
	Self    string
	Keys    *keys.Keys
	Mesh    *wire.Mesh
	Cluster Cluster
	Logger  *slog.Logger
	// Calls answers the remotes' calls. Their Caller comes from the certificate.
	Calls api.Transport
	// Linked is told of a remote's boot before any call of that boot is passed on.
	Linked func(remote string, boot uint64)
}

// Target is a remote to connect to.
type Target struct {
	Name string
	// Addresses are HOST:PORT, one for each network link.
	Addresses []string
}

// ErrNotHosted means that a controller has no connection to the remote.
var ErrNotHosted = errors.New("its connection is not started on this controller")

// Host is a controller's end of its links. It is safe for concurrent use.
type Host struct {
	config HostConfig
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	began  time.Time
	// handshakes has a token for each handshake that has just begun.
	handshakes chan struct{}
	// dial opens a TCP connection from this controller.
	dial func(ctx context.Context, address string) (net.Conn, error)

	mutex       sync.Mutex
	connections map[string]*connection
	lost        func(remote string)
}

// NewHost returns a host with no connections.
func NewHost(config HostConfig) *Host {
	h := &Host{
		config: config, began: time.Now(), connections: map[string]*connection{}, lost: func(string) {},
		handshakes: make(chan struct{}, maxHandshakesBegun),
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.dial = h.dialDirectly
	config.Mesh.Handle(tunnelService, h.serveTunnel)
	config.Mesh.Handle(sessionService, h.serveSession)
	return h
}

// Close cuts all links without a goodbye, as a restart of the agent needs.
func (h *Host) Close() {
	h.mutex.Lock()
	h.stop()
	h.mutex.Unlock()
	h.tasks.Wait()
}

// OnLost names the function to call when a connection fails. It must not block.
func (h *Host) OnLost(lost func(remote string)) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.lost = lost
}

func (h *Host) find(remote string) *connection {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.connections[remote]
}

func (h *Host) begin(target Target, patient func() bool) *connection {
	c := &connection{
		host: h, target: target, patient: patient,
		turn: make(chan struct{}, 1), changed: make(chan struct{}), done: make(chan struct{}),
	}
	ctx, cancel := context.WithCancel(h.ctx)
	c.cancel = cancel
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.connections[target.Name] = c
	if h.ctx.Err() != nil {
		c.end(context.Cause(h.ctx))
		return c
	}
	h.tasks.Go(func() {
		err := c.supervise(ctx)
		failed := ctx.Err() == nil
		cancel()
		c.end(err)
		if failed {
			h.config.Logger.Warn("lost a remote node", "node", target.Name, "error", err)
			h.mutex.Lock()
			lost := h.lost
			h.mutex.Unlock()
			lost(target.Name)
		}
	})
	return c
}

// Connect returns once the remote is linked. It fails when no controller has
// reached it for the tolerance, unless patient says to wait on.
func (h *Host) Connect(ctx context.Context, target Target, patient func() bool) error {
	c := h.find(target.Name)
	if c == nil || c.failure() != nil || !slices.Equal(c.target.Addresses, target.Addresses) {
		h.disconnect(target.Name, false)
		c = h.begin(target, patient)
	}
	_, err := c.await(ctx)
	if err != nil {
		h.disconnect(target.Name, false)
	}
	return err
}

// Disconnect ends a connection, if there is one, and says goodbye. A remote that
// has since been linked to another controller takes no notice.
func (h *Host) Disconnect(remote string) { h.disconnect(remote, true) }

func (h *Host) disconnect(remote string, goodbye bool) {
	c := h.find(remote)
	if c == nil {
		return
	}
	c.goodbye.Store(goodbye)
	c.cancel()
	<-c.done
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.connections[remote] == c {
		delete(h.connections, remote)
	}
}

// Check returns nil while a connection is started and has not failed, though it
// may be between links. Otherwise it returns the failure, or [ErrNotHosted].
func (h *Host) Check(remote string) error {
	if c := h.find(remote); c != nil {
		return c.failure()
	}
	return ErrNotHosted
}

// Open returns a stream to the executor of a remote that this controller hosts.
// Between links it waits for the next.
func (h *Host) Open(ctx context.Context, remote string) (net.Conn, error) {
	c := h.find(remote)
	if c == nil {
		return nil, fmt.Errorf("%s: %w", remote, ErrNotHosted)
	}
	l, err := c.await(ctx)
	if err != nil {
		return nil, err
	}
	return l.session.Open()
}

func (h *Host) beat() time.Duration { return h.config.Cluster.Tolerance() / beatsPerTolerance }

// nextBeat is the same moment for all connections, so that an idle host wakes
// once for all of them. It is at least half a beat away.
func (h *Host) nextBeat() time.Time {
	beat := h.beat()
	return h.began.Add((time.Since(h.began) + beat/2).Truncate(beat) + beat)
}
