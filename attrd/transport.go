package attrd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"

	"systole/internal/settings"
	"systole/internal/wake"
	"systole/internal/wire"
)

const gossipService = "gossip"

// resolveInterval is how often a host name is looked up again.
const resolveInterval = 30 * time.Second

// transport carries memberlist's packets over every link at once, and its streams over the mesh.
type transport struct {
	mesh *wire.Mesh
	self string
	// probed is [Config.OnProbe].
	probed func([]byte)
	// binding is held while the sockets change. There is one for each of this node's links.
	binding sync.Mutex
	sockets atomic.Pointer[[]socket]
	routes  atomic.Pointer[map[string][]*route]
	packets chan *memberlist.Packet
	streams chan net.Conn
	ctx     context.Context
	stop    context.CancelFunc
	readers sync.WaitGroup
}

type socket struct {
	address string
	conn    *net.UDPConn
	raw     syscall.RawConn
	bound   netip.Addr
}

// route is one link of a peer.
type route struct {
	address string
	// target is nil until a host name has been looked up.
	target atomic.Pointer[netip.AddrPort]
	// lookUpAt is when to do so next (Unix nanoseconds), or 0 for an IP address.
	lookUpAt atomic.Int64
}

func newTransport(config Config) (*transport, error) {
	if _, found := config.Settings.Controller(config.Self); !found {
		return nil, fmt.Errorf("%s is not among the controllers", config.Self)
	}
	t := &transport{mesh: config.Mesh, self: config.Self, packets: make(chan *memberlist.Packet, 256), streams: make(chan net.Conn)}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.probed = config.OnProbe
	t.sockets.Store(new([]socket))
	config.Mesh.UseDatagrams(func(peer string, datagram []byte) {
		_, _ = t.WriteToAddress(datagram, memberlist.Address{Name: peer}) // as if lost on the way
	})
	if err := t.setControllers(config.Settings.Controllers); err != nil {
		return nil, errors.Join(err, t.Shutdown())
	}
	config.Mesh.Handle(gossipService, t.accept)
	return t, nil
}

// bind listens on these addresses, and on no others.
func (t *transport) bind(addresses []string) (err error) {
	t.binding.Lock()
	defer t.binding.Unlock()
	old := *t.sockets.Load()
	for _, s := range old {
		if !slices.Contains(addresses, s.address) {
			_ = s.conn.Close()
		}
	}
	var sockets []socket
	for _, address := range addresses {
		if at := slices.IndexFunc(old, func(s socket) bool { return s.address == address }); at >= 0 {
			sockets = append(sockets, old[at])
		} else if s, listenErr := t.listen(address); listenErr == nil {
			sockets = append(sockets, s)
		} else {
			err = errors.Join(err, fmt.Errorf("cannot listen for gossip: %w", listenErr))
		}
	}
	t.sockets.Store(&sockets)
	return err
}

func (t *transport) listen(address string) (socket, error) {
	if err := t.ctx.Err(); err != nil {
		return socket{}, err
	}
	listener, err := settings.ListenConfig().ListenPacket(t.ctx, "udp", address)
	if err != nil {
		return socket{}, err
	}
	conn := listener.(*net.UDPConn)
	raw, err := conn.SyscallConn()
	if err != nil {
		return socket{}, errors.Join(err, conn.Close())
	}
	t.readers.Go(func() { t.read(conn) })
	return socket{address, conn, raw, conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr()}, nil
}

// read drops packets while the queue is full, as the network might.
func (t *transport) read(conn *net.UDPConn) {
	buffer, quiet := make([]byte, 1<<16), wake.Quiet(conn)
	// Packets name their sender, and are answered by that name.
	from := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(placeholder))
	for {
		n, err := quiet.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n == 0 || t.mesh.TakeDatagram(buffer[:n]) {
			continue
		}
		if t.probed != nil && bytes.HasPrefix(buffer[:n], []byte(wire.ProbePrefix)) {
			t.probed(buffer[:n])
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		default:
		}
	}
}

func (t *transport) setControllers(controllers []settings.Controller) error {
	known := map[string]*route{}
	if old := t.routes.Load(); old != nil {
		for _, links := range *old {
			for _, r := range links {
				known[r.address] = r
			}
		}
	}
	routes := map[string][]*route{}
	for _, c := range controllers {
		for _, address := range c.MeshAddresses() {
			r := known[address]
			if r == nil {
				r = &route{address: address}
				if target, err := netip.ParseAddrPort(address); err == nil {
					r.target.Store(&target)
				} else {
					r.lookUpAt.Store(1)
				}
			}
			routes[c.Name] = append(routes[c.Name], r)
		}
	}
	t.routes.Store(&routes)
	if self, found := settings.Find(controllers, t.self); found {
		return t.bind(settings.Binds(self.MeshAddresses()))
	}
	return nil // a node that has been removed keeps its sockets until it has left
}

// resolve looks up the host names that are due, so that sending never waits for
// the name service. While that is down, the last answer stands.
func (t *transport) resolve(ctx context.Context, lookups *sync.WaitGroup) {
	now := time.Now()
	for _, links := range *t.routes.Load() {
		for _, r := range links {
			if at := r.lookUpAt.Load(); at == 0 || at > now.UnixNano() {
				continue
			}
			r.lookUpAt.Store(now.Add(resolveInterval).UnixNano())
			lookups.Go(func() {
				host, port, _ := net.SplitHostPort(r.address)
				number, _ := strconv.ParseUint(port, 10, 16)
				found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
				if err != nil {
					r.lookUpAt.Store(1)
					return
				}
				r.target.Store(new(netip.AddrPortFrom(found[0].Unmap(), uint16(number))))
			})
		}
	}
}

// WriteToAddress sends a packet on each of a peer's links. It fails only for an
// unknown peer: a dead link is for the probes to find.
func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	links := (*t.routes.Load())[to.Name]
	if links == nil {
		return time.Time{}, fmt.Errorf("%q is not among the controllers", to.Name)
	}
	for i, r := range links {
		if target := r.target.Load(); target != nil {
			t.send(packet, i, *target)
		}
	}
	return time.Now(), nil
}

// send uses the socket of the same link, or else the next that can reach the address.
func (t *transport) send(packet []byte, link int, to netip.AddrPort) {
	sockets := *t.sockets.Load()
	for i := range sockets {
		if s := sockets[(link+i)%len(sockets)]; s.bound.Is4() == to.Addr().Is4() || s.bound.IsUnspecified() {
			s.send(packet, to)
			return
		}
	}
}

// send drops the packet if the socket is full, as it is when packets to a dead
// neighbour queue up. The net package would wait.
func (s socket) send(packet []byte, to netip.AddrPort) {
	if !s.bound.Is4() {
		// A link-local address needs its zone only if the socket is bound to none.
		to = netip.AddrPortFrom(netip.AddrFrom16(to.Addr().As16()), to.Port())
	}
	wake.SendQuietly(s.raw, packet, to)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.mesh.Dial(ctx, to.Name, gossipService)
}

// accept lends a stream to memberlist until that closes it.
func (t *transport) accept(ctx context.Context, _ string, conn net.Conn) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	defer context.AfterFunc(t.ctx, done)()
	select {
	case t.streams <- lentConn{conn, done}:
		<-ctx.Done()
	case <-ctx.Done():
	}
	_ = conn.Close()
}

type lentConn struct {
	net.Conn
	giveBack func()
}

func (c lentConn) Close() error {
	c.giveBack()
	return nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	address := netip.MustParseAddrPort(placeholder)
	return address.Addr().AsSlice(), int(address.Port()), nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) WriteTo(packet []byte, address string) (time.Time, error) {
	return t.WriteToAddress(packet, memberlist.Address{Addr: address})
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

func (t *transport) Shutdown() error {
	t.stop()
	defer t.readers.Wait()
	return t.bind(nil)
}
