package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"time"

	"systole/internal/codec"
	"systole/internal/wake"
)

// keepLink dials one of a peer's addresses whenever that link is down. Both
// ends do so: a node that starts is connected without waiting for anyone's pause.
func (p *peer) keepLink(ctx context.Context, slot int, address string) {
	for failures := 0; p.awaitVacancy(ctx, slot); {
		began := time.Now()
		conn, err := p.mesh.connect(ctx, address)
		if err == nil {
			if err = p.call(ctx, conn, slot, ""); err != nil && ctx.Err() == nil && !interrupted(err) {
				err = refusal{err}
				p.mesh.log.warn("to "+address, "cannot connect to a controller", "peer", p.name, "address", address, "reason", explain(err))
			}
		}
		if failures++; err == nil {
			failures = 0
		} else {
			p.failed(slot, err)
		}
		wake.After(ctx, time.Until(began.Add(p.mesh.timing().redial*time.Duration(min(1+failures/4, 5)))))
	}
}

func (m *Mesh) connect(ctx context.Context, address string) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(address)
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	dialer := net.Dialer{Timeout: m.timing().connect, KeepAlive: -1}
	for _, ip := range ips {
		if conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(ip, port)); err == nil {
			break
		}
	}
	return conn, err
}

// call makes a link of a connection to the peer, and serves it until it ends.
// It fails only if the link was never made.
func (p *peer) call(ctx context.Context, conn net.Conn, slot int, via string) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secure := tls.Client(conn, p.mesh.credential().Config(controller(p.name)))
	l, err := p.mesh.handshake(conn, secure)
	if err != nil {
		return err
	}
	l.via, l.dialled, l.mine = via, true, p.mesh.hello(slot, p.currentToken())
	if err := codec.Write(secure, l.mine); err != nil {
		return err
	}
	if l.theirs, err = codec.Read[hello](secure); err != nil {
		return err
	}
	if l.theirs.Refusal != "" {
		return errors.New(l.theirs.Refusal)
	}
	p.serve(l)
	return nil
}

// refusal is the failure of a handshake in which both ends had their say.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// interrupted reports whether a handshake failed only because the connection did.
func interrupted(err error) bool {
	_, system := errors.AsType[syscall.Errno](err)
	return system || errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded)
}

// refused reports whether the peer's machine is up, and its agent is not.
func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// The services by which a controller joins two others. They run TLS end to end.
const (
	relayService   = "wire.relay"
	relayedService = "wire.relayed"
	// relaySlot stands for the position of a relayed link.
	relaySlot = -1
	// relayTries bounds the controllers that are asked at a time.
	relayTries = 4
)

// keepRelay reaches the peer through another controller while it has no link.
func (p *peer) keepRelay(ctx context.Context) {
	wait := p.mesh.timing().redial
	for wake.After(ctx, wait) && p.awaitVacancy(ctx, relaySlot) {
		t := p.mesh.timing()
		wait = min(2*wait, 8*t.redial)
		if p.lingering() {
			wait = t.redial / 2
		}
		others := p.mesh.allPeers()
		rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		tries := 0
		for _, via := range others {
			s := via.direct()
			if s == nil || via == p {
				continue
			}
			if tries++; p.callVia(ctx, via.name, s) == nil || tries == relayTries {
				break
			}
		}
	}
}

func (p *peer) callVia(ctx context.Context, via string, s *session) error {
	conn, err := s.open(streamHeader{Service: relayService})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(p.mesh.timing().connect)), codec.Write(conn, p.name)); err != nil {
		return err
	}
	if _, err := codec.Read[bool](conn); err != nil {
		return fmt.Errorf("%s does not reach %s: %w", via, p.name, err)
	}
	return p.call(ctx, conn, relaySlot, via)
}

func (m *Mesh) relay(_ context.Context, _ string, from net.Conn) {
	name, err := codec.Read[string](from)
	target := m.peer(name)
	if err != nil || target == nil {
		return
	}
	s := target.direct()
	if s == nil {
		return
	}
	to, err := s.open(streamHeader{Service: relayedService})
	if err != nil {
		return
	}
	defer to.Close()
	if codec.Write(from, true) != nil {
		return
	}
	m.tasks.Go(func() {
		_, _ = io.Copy(from, to)
		_ = from.Close()
	})
	_, _ = io.Copy(to, from)
}
