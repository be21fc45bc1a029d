package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"systole/internal/codec"
	"systole/internal/keys"
	"systole/internal/settings"
	"systole/internal/wake"
)

// maxHandshakes bounds the connections that have yet to show a certificate.
// Past it, new ones are closed at once; this node's own dials still get through.
const maxHandshakes = 256

// bind listens on a controller's addresses and on no others. It returns the new listeners.
func (m *Mesh) bind(self settings.Controller) (opened []net.Listener, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	wanted := settings.Binds(self.MeshAddresses())
	for address, listener := range m.listeners {
		if !slices.Contains(wanted, address) {
			_ = listener.Close()
			delete(m.listeners, address)
		}
	}
	config := settings.ListenConfig()
	config.SetMultipathTCP(false) // which lacks the option that detects a dead link
	for _, address := range wanted {
		if m.listeners[address] != nil {
			continue
		}
		listener, listenErr := config.Listen(m.life, "tcp", address)
		if listenErr != nil {
			err = errors.Join(err, listenErr)
			continue
		}
		m.listeners[address] = listener
		opened = append(opened, listener)
	}
	return opened, err
}

func (m *Mesh) closeListeners() { _, _ = m.bind(settings.Controller{}) }

func (m *Mesh) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			m.log.warn("accept", "cannot accept a connection", "error", err)
			wake.After(m.life, m.timing().redial)
			continue
		}
		m.tasks.Go(func() { m.answer(conn, "") })
	}
}

// answer serves a link that a peer has dialled, until it ends.
func (m *Mesh) answer(conn net.Conn, via string) {
	defer conn.Close()
	defer context.AfterFunc(m.life, func() { _ = conn.Close() })()
	select {
	case m.handshakes <- struct{}{}:
	default:
		m.log.warn("flood", "refused a connection: too many others have yet to identify themselves", "from", conn.RemoteAddr())
		return
	}
	p, l, err := m.greet(conn, via)
	<-m.handshakes
	if guest, isNewcomer := errors.AsType[newcomer](err); isNewcomer {
		m.serveNewcomer(guest.conn)
	} else if err == nil {
		p.carry(l, p.attach(l))
	} else if m.life.Err() == nil && !interrupted(err) {
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		m.log.warn("from "+host, "refused a connection", "from", host, "reason", explain(err))
	}
}

func (m *Mesh) greet(conn net.Conn, via string) (*peer, *link, error) {
	secure := tls.Server(wake.Quiet(conn), m.serverConfig())
	l, err := m.handshake(conn, secure)
	if err != nil {
		return nil, nil, err
	}
	if secure.ConnectionState().ServerName == NewcomerName {
		return nil, nil, newcomer{secure}
	}
	if l.theirs, err = codec.Read[hello](secure); err != nil {
		return nil, nil, err
	}
	l.via, l.mine = via, m.hello(l.theirs.Slot, 0)
	l.mine.Padding = make([]byte, l.padding)
	p, refused := m.admit(keys.Peer(secure.ConnectionState()).Name, l)
	if refused != nil {
		l.mine.Refusal = refused.Error()
	} else {
		l.mine.Token = p.currentToken()
	}
	return p, l, errors.Join(refused, codec.Write(secure, l.mine))
}

// admit finds the peer that a link is from. One that is unknown here, but has
// newer settings, was added while this node was away.
func (m *Mesh) admit(name string, l *link) (*peer, error) {
	if err := checkHellos(m.self, name, l.mine, l.theirs); err != nil {
		return nil, err
	}
	if err := m.vet(name, l.theirs.Identity); err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch {
	case m.life.Err() != nil:
		return nil, errStopped
	case name == m.self:
		return nil, fmt.Errorf("two machines are named %s, or it has dialled itself", name)
	case l.theirs.Slot < quicSlot || l.theirs.Slot >= settings.MaxLinks:
		return nil, fmt.Errorf("%s dialled link %d, which no node has", name, l.theirs.Slot)
	case m.peers[name] == nil && l.theirs.Revision <= m.revision:
		return nil, fmt.Errorf("%s is not among the controllers that %s knows", name, m.self)
	case m.peers[name] == nil:
		m.peers[name] = newPeer(m, name)
	}
	return m.peers[name], nil
}

// handshake runs TLS, and leaves a deadline for the hellos.
func (m *Mesh) handshake(conn net.Conn, secure *tls.Conn) (*link, error) {
	l := &link{raw: conn, secure: secure, wake: make(chan struct{}, 1)}
	l.measure()
	began, t := time.Now(), m.timing().across(l.roundTrip)
	if err := errors.Join(l.watch(t.unacknowledged), conn.SetDeadline(began.Add(t.mute))); err != nil {
		return nil, err
	}
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	if l.socket() == nil {
		l.roundTrip = roundTripOf(time.Since(began)) // TLS takes one, and no kernel measures a detour
	}
	l.certificate = secure.ConnectionState().PeerCertificates[0]
	return l, nil
}

// explain says what a failed handshake means to an admin.
func explain(err error) string {
	if _, garbage := errors.AsType[tls.RecordHeaderError](err); garbage {
		return "it does not speak Systole's protocol"
	}
	alert, isOp := errors.AsType[*net.OpError](err)
	if errors.Is(err, keys.ErrForeign) || isOp && alert.Op == "remote error" {
		return fmt.Sprintf("%v; the two nodes need the same %s and %s", err, keys.FileName, settings.FileName)
	}
	return err.Error()
}
