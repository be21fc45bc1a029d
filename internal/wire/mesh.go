// Package wire connects the controllers to each other.
//
// A link is one mutual TLS connection: one for each address of a peer. When there is none,
// a detour is made: through a third controller (relay.go), or over UDP (quic.go). A bond is a
// byte stream that is sent over all of a peer's links at once, and so outlives any of them.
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

	"github.com/quic-go/quic-go"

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
	// Identity is this agent's. Vet, if set, says why an agent may not have a link under a name.
	Identity Identity
	Vet      func(name string, id Identity) error
}

// Identity names one run of an agent, and its machine. It is zero for a build that tells none.
type Identity struct{ Boot, Incarnation, Machine uint64 }

// Handler serves one stream from a peer. The stream is closed when it returns.
// Its context ends when the peer is lost.
type Handler = func(ctx context.Context, peer string, conn net.Conn)

// Mesh is one controller's connections to all the others.
type Mesh struct {
	newcomers atomic.Pointer[func(context.Context, net.Conn)]

	self, cluster string
	protocol      int
	identity      Identity
	vet           func(name string, id Identity) error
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
	// quic and packets are nil unless the mesh has been given datagrams.
	quic    *quic.Transport
	packets *packetConn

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
		identity: config.Identity, vet: config.Vet,
		log:     newLimitedLog(config.Logger),
		changed: make(chan struct{}, 1), handshakes: make(chan struct{}, maxHandshakes),
		handlers: map[string]Handler{}, peers: map[string]*peer{}, listeners: map[string]net.Listener{},
	}
	if m.protocol == 0 {
		m.protocol = Protocol()
	}
	if m.vet == nil {
		m.vet = func(string, Identity) error { return nil }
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
	if m.quic != nil {
		m.tasks.Go(m.acceptQUIC)
	}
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

// Dial opens a stream to a service of a controller, which may be this one. For a peer that
// is not connected it waits a tenth of the tolerance, and the round trips that a new link needs.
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
	// Address is the peer's, or empty for a detour. Via is then the controller that relays it, or "UDP".
	Address, Via string
	Up           bool
	// Error is why the link is not up.
	Error string
	// Refused is true if the peer was reached, and one end would not have the other.
	Refused bool
	// LargePacketsLost is true if the link uses small packets because large ones do not arrive.
	LargePacketsLost bool
	// Bypassed is true if the link has been down for some time, while the peer is reached in another way.
	Bypassed bool
}

// Identity returns this agent's.
func (m *Mesh) Identity() Identity { return m.identity }

// Connected returns the agent that has a session under a peer's name, if one has.
func (m *Mesh) Connected(peer string) (id Identity, connected bool) {
	p := m.peer(peer)
	if p == nil {
		return Identity{}, false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.identity, p.session != nil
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

var errStopped = errors.New("the mesh has stopped")
