// Package wire connects the controllers to each other.
//
// A link is one mutual TLS connection: one for each address of a peer, or one
// through a third controller when there is no other. A bond is a byte stream
// that is sent over all of a peer's links at once, and so outlives any of them.
// The streams that callers dial are multiplexed over the bond.
package wire

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"systole/internal/keys"
	"systole/internal/settings"
	"systole/internal/wake"
)

// DefaultTolerance is how long a node may be silent, until the configuration says otherwise.
const DefaultTolerance = 3 * time.Second

// Config is what a Mesh needs.
type Config struct {
	Self     string
	Settings *settings.Settings
	Keys     *keys.Keys
	Logger   *slog.Logger
	// Protocol is the version to speak, or 0 for this build's.
	Protocol int
}

// Handler serves one stream from a peer. The stream is closed when it returns.
// Its context ends when the peer is lost.
type Handler = func(ctx context.Context, peer string, conn net.Conn)

// Mesh is one controller's connections to all the others.
type Mesh struct {
	newcomers atomic.Pointer[func(context.Context, net.Conn)]

	self, cluster string
	protocol      int
	keys          *keys.Keys
	log           *limitedLog
	tolerance     atomic.Int64
	floor         atomic.Int64

	// life ends, and tasks are waited for, when Run returns.
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
	// changed wakes Run when the controllers have changed.
	changed chan struct{}
	// handshakes bounds the connections whose peer is not yet known.
	handshakes chan struct{}
	loopback   *session

	mutex       sync.Mutex
	revision    uint64
	controllers []settings.Controller
	lineage     Lineage
	handlers    map[string]Handler
	peers       map[string]*peer
	listeners   map[string]net.Listener
}

// NewMesh opens this node's ports. Nothing is dialled or accepted before Run.
func NewMesh(config Config) (*Mesh, error) {
	self, found := config.Settings.Controller(config.Self)
	if !found {
		return nil, fmt.Errorf("%s is not a controller of %s", config.Self, config.Settings.Cluster)
	}
	m := &Mesh{
		self: config.Self, cluster: config.Settings.Cluster, protocol: config.Protocol, keys: config.Keys,
		log:     newLimitedLog(config.Logger),
		changed: make(chan struct{}, 1), handshakes: make(chan struct{}, maxHandshakes),
		handlers: map[string]Handler{}, peers: map[string]*peer{}, listeners: map[string]net.Listener{},
	}
	if m.protocol == 0 {
		m.protocol = Protocol()
	}
	m.life, m.end = context.WithCancel(context.Background())
	m.SetTolerance(DefaultTolerance)
	m.SetControllers(config.Settings.Revision, config.Settings.Controllers)
	m.Handle(relayService, m.relay)
	m.Handle(relayedService, func(_ context.Context, via string, conn net.Conn) { m.answer(conn, via) })
	if _, err := m.bind(self); err != nil {
		m.closeListeners()
		return nil, err
	}
	m.loopback = m.newLoopback()
	return m, nil
}

// Run keeps the links up until the context ends.
func (m *Mesh) Run(ctx context.Context) error {
	m.mutex.Lock()
	for _, listener := range m.listeners {
		m.tasks.Go(func() { m.accept(listener) })
	}
	m.mutex.Unlock()
	for rekeyed := m.keys.Changed(); ; {
		select {
		case <-m.changed:
			m.reconcile()
		case <-rekeyed:
			rekeyed = m.keys.Changed()
			m.dropRetiredLinks()
		case <-ctx.Done():
			m.stop()
			return nil
		}
	}
}

func (m *Mesh) stop() {
	for _, p := range m.allPeers() {
		p.flush()
	}
	m.mutex.Lock()
	m.end()
	m.mutex.Unlock()
	m.closeListeners()
	for _, p := range m.allPeers() {
		p.close()
	}
	m.tasks.Wait()
}

// reconcile makes the listeners and the diallers match the controllers.
func (m *Mesh) reconcile() {
	m.mutex.Lock()
	controllers := m.controllers
	m.mutex.Unlock()
	if self, found := settings.Find(controllers, m.self); found {
		opened, err := m.bind(self)
		if err != nil {
			m.log.warn("listen", "cannot listen on a new address", "error", err)
		}
		for _, listener := range opened {
			m.tasks.Go(func() { m.accept(listener) })
		}
	}
	for _, p := range m.allPeers() {
		if controller, found := settings.Find(controllers, p.name); found {
			p.setAddresses(controller.MeshAddresses())
			continue
		}
		m.mutex.Lock()
		delete(m.peers, p.name)
		m.mutex.Unlock()
		// Its streams get a moment to tell it that it has been removed.
		m.tasks.Go(func() {
			wake.After(m.life, m.timing().linger)
			p.close()
		})
	}
}

// SetControllers replaces the set of peers, as of a revision of the settings.
// The store calls it as the cluster changes.
func (m *Mesh) SetControllers(revision uint64, controllers []settings.Controller) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.revision, m.controllers = revision, slices.Clone(controllers)
	for _, c := range controllers {
		if c.Name != m.self && m.peers[c.Name] == nil {
			m.peers[c.Name] = newPeer(m, c.Name)
		}
	}
	wake.Nudge(m.changed)
}

// SetTolerance sets the time from which all of the mesh's timers derive.
func (m *Mesh) SetTolerance(tolerance time.Duration) { m.tolerance.Store(int64(tolerance)) }

// Handle registers the function that serves a service's streams.
func (m *Mesh) Handle(service string, handler Handler) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.handlers[service] = handler
}

// Dial opens a stream to a service of a controller, which may be this one. It
// waits a tenth of the tolerance, at most, for a peer that is not connected.
func (m *Mesh) Dial(ctx context.Context, peer, service string) (net.Conn, error) {
	s := m.loopback
	if peer != m.self {
		p := m.peer(peer)
		if p == nil {
			return nil, fmt.Errorf("%s is not a controller of %s", peer, m.cluster)
		}
		var err error
		if s, err = p.await(ctx); err != nil {
			return nil, err
		}
	}
	return s.open(streamHeader{service, m.currentLineage()})
}

// Link is the state of one way to a peer.
type Link struct {
	Peer string
	// Address is the peer's, or empty for a link through the controller Via.
	Address, Via string
	Up           bool
	// Protocol is the peer's version, if the link is up. Error is why it is not.
	Protocol int
	Error    string
	// Refused is true if the peer was reached, and one end would not have the other.
	Refused bool
}

// Links lists every link, in the order of the controllers.
func (m *Mesh) Links() (links []Link) {
	for _, p := range m.allPeers() {
		links = append(links, p.describe()...)
	}
	return links
}

func (m *Mesh) peer(name string) *peer {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.peers[name]
}

func (m *Mesh) allPeers() []*peer {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	peers := make([]*peer, 0, len(m.peers))
	for _, p := range m.peers {
		peers = append(peers, p)
	}
	position := func(p *peer) int {
		return slices.IndexFunc(m.controllers, func(c settings.Controller) bool { return c.Name == p.name })
	}
	slices.SortFunc(peers, func(a, b *peer) int { return position(a) - position(b) })
	return peers
}

func (m *Mesh) credential() *keys.Credential { return m.keys.Issue(controller(m.self)) }

func controller(name string) keys.Identity {
	return keys.Identity{Name: name, Role: keys.RoleController}
}

// dropRetiredLinks ends the links that were made with a key that is no longer
// accepted. A peer that has the new key dials again, and keeps its streams.
func (m *Mesh) dropRetiredLinks() {
	credential := m.credential()
	for _, p := range m.allPeers() {
		p.dropLinks(func(l *link) bool { return credential.Check(l.certificate, controller(p.name)) != nil })
	}
}

// timing is the mesh's timers, as shares of the tolerance.
type timing struct {
	// redial is the pause between attempts, and connect the limit of each, so
	// that no attempt waits for TCP's own back-off.
	redial, connect time.Duration
	// ping is how often an idle link is tried. Data that the peer's kernel has
	// not acknowledged after unacknowledged ends a link: a frozen process does not.
	ping, unacknowledged time.Duration
	// mute ends a link whose peer has said nothing at all.
	mute time.Duration
	// linger is how long streams outlive their last link.
	linger time.Duration
}

func (m *Mesh) timing() timing {
	t := time.Duration(m.tolerance.Load())
	return timing{
		redial: min(t/30, time.Second), connect: max(t/6, 200*time.Millisecond),
		ping: t / 6, unacknowledged: max(t/3, 500*time.Millisecond),
		mute: max(2*t, 3*time.Second), linger: max(t/10, 100*time.Millisecond),
	}
}

var errStopped = errors.New("the mesh has stopped")
