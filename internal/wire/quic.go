package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/quic-go/quic-go"

	"systole/internal/wake"
)

// While TCP is blocked, a link runs over QUIC, in datagrams on the port of the heartbeats. QUIC only
// stands in for TCP: the link's own TLS runs inside it, so that every link is checked in one way.

const (
	// quicPrefix begins each datagram. The sender's name follows, then a zero byte, then QUIC's packet.
	quicPrefix   = "Q"
	quicProtocol = "systole-link"
	// quicPacketSize is the least that QUIC allows, so that it passes the most paths.
	quicPacketSize = 1200
	// maxQueuedPackets bounds the packets that wait to be read. More are dropped, as by the network.
	maxQueuedPackets = 1024
)

// UseDatagrams lets the mesh make links of datagrams. send must not block. Call it before Run.
func (m *Mesh) UseDatagrams(send func(peer string, datagram []byte)) {
	m.packets = &packetConn{self: m.self, send: send, arrived: make(chan packet, maxQueuedPackets), life: m.life}
	m.quic = &quic.Transport{Conn: m.packets}
}

// TakeDatagram reports whether a datagram is the mesh's, and if so takes a copy. It never blocks.
func (m *Mesh) TakeDatagram(datagram []byte) bool {
	rest, ours := bytes.CutPrefix(datagram, []byte(quicPrefix))
	if !ours {
		return false
	}
	if name, content, _ := bytes.Cut(rest, []byte{0}); m.packets != nil && m.peer(string(name)) != nil {
		select {
		case m.packets.arrived <- packet{nodeAddress(name), bytes.Clone(content)}:
		default:
		}
	}
	return true
}

func quicConfig(t timing) *quic.Config {
	return &quic.Config{
		// Links watch themselves, and the tolerance may grow, so this limit only clears away what nobody has closed.
		MaxIdleTimeout:       time.Hour,
		HandshakeIdleTimeout: t.mute / 2,
		MaxIncomingStreams:   1, MaxIncomingUniStreams: -1,
		InitialPacketSize: quicPacketSize, DisablePathMTUDiscovery: true,
	}
}

func (m *Mesh) quicTLS(peer string) *tls.Config {
	config := m.credential().Config(controller(peer))
	config.NextProtos = []string{quicProtocol}
	return config
}

// keepQUIC reaches the peer by datagrams while it has no link.
func (p *peer) keepQUIC(ctx context.Context) {
	for p.awaitNoLink(ctx) {
		// TCP is given the first try, unless streams are waiting for any link at all.
		t := p.timing()
		pause := t.connect
		if p.lingering() {
			pause = t.redial / 2
		}
		if wake.After(ctx, pause) && p.awaitNoLink(ctx) {
			_ = p.callByQUIC(ctx) // status shows why TCP fails, which is what an admin can mend
		}
	}
}

func (p *peer) callByQUIC(ctx context.Context) error {
	conn, err := p.mesh.quic.Dial(ctx, nodeAddress(p.name), p.mesh.quicTLS(p.name), quicConfig(p.timing()))
	if err != nil {
		return err
	}
	stream, err := conn.OpenStream()
	if err != nil {
		_ = conn.CloseWithError(0, "")
		return err
	}
	return p.call(ctx, quicStream{stream, conn}, way{slot: quicSlot})
}

// acceptQUIC answers peers until the mesh stops.
func (m *Mesh) acceptQUIC() {
	defer m.quic.Close()
	// Both follow changes: of the cluster's key, and of the tolerance.
	secure := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return m.quicTLS(""), nil }}
	config := &quic.Config{GetConfigForClient: func(*quic.ClientInfo) (*quic.Config, error) { return quicConfig(m.timing()), nil }}
	listener, err := m.quic.Listen(secure, config)
	for err == nil {
		var conn *quic.Conn
		if conn, err = listener.Accept(m.life); err == nil {
			m.tasks.Go(func() { m.answerQUIC(conn) })
		}
	}
	if m.life.Err() == nil {
		m.log.Warn("no link can be made over UDP", "error", err)
	}
}

func (m *Mesh) answerQUIC(conn *quic.Conn) {
	defer conn.CloseWithError(0, "") //nolint:errcheck // it returns none
	ctx, cancel := context.WithTimeout(m.life, m.timing().mute)
	defer cancel()
	if stream, err := conn.AcceptStream(ctx); err == nil {
		m.answer(quicStream{stream, conn}, "")
	}
}

// quicStream is the one stream of a QUIC connection, as a socket.
type quicStream struct {
	*quic.Stream
	conn *quic.Conn
}

func (s quicStream) Close() error         { return s.conn.CloseWithError(0, "") }
func (s quicStream) LocalAddr() net.Addr  { return s.conn.LocalAddr() }
func (s quicStream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

// nodeAddress is a node's name. Datagrams go to all of the addresses that the settings give it, and to no other.
type nodeAddress string

func (nodeAddress) Network() string  { return "systole" }
func (a nodeAddress) String() string { return string(a) }

type packet struct {
	from    nodeAddress
	content []byte
}

// packetConn is the socket that QUIC sees. It ends with the mesh, and has no deadlines or buffers to set.
type packetConn struct {
	self    string
	send    func(peer string, datagram []byte)
	arrived chan packet
	life    context.Context
}

func (c *packetConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case p := <-c.arrived:
		return copy(buffer, p.content), p.from, nil
	case <-c.life.Done():
		return 0, nil, net.ErrClosed
	}
}

func (c *packetConn) WriteTo(content []byte, to net.Addr) (int, error) {
	c.send(to.String(), append([]byte(quicPrefix+c.self+"\x00"), content...))
	return len(content), nil
}

func (c *packetConn) LocalAddr() net.Addr            { return nodeAddress(c.self) }
func (*packetConn) Close() error                     { return nil }
func (*packetConn) SetDeadline(time.Time) error      { return nil }
func (*packetConn) SetReadDeadline(time.Time) error  { return nil }
func (*packetConn) SetWriteDeadline(time.Time) error { return nil }
func (*packetConn) SetReadBuffer(int) error          { return nil }
func (*packetConn) SetWriteBuffer(int) error         { return nil }
