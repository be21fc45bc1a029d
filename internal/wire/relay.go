package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"systole/internal/codec"
	"systole/internal/wake"
)

// The services by which a controller joins two others. They run TLS end to end.
const (
	relayService   = "wire.relay"
	relayedService = "wire.relayed"
)

// relayTries bounds the controllers that are asked at a time.
const relayTries = 4

// keepRelay reaches the peer through another controller while it has no link.
func (p *peer) keepRelay(ctx context.Context) {
	wait := p.timing().redial
	for wake.After(ctx, wait) && p.awaitNoLink(ctx) {
		t := p.timing()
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
			tries++
			if p.callVia(ctx, via, s) == nil || tries == relayTries {
				break
			}
		}
	}
}

func (p *peer) callVia(ctx context.Context, via *peer, s *session) error {
	conn, err := s.open(streamHeader{Service: relayService})
	if err != nil {
		return err
	}
	err = errors.Join(conn.SetDeadline(time.Now().Add(via.timing().connect)), codec.Write(conn, p.name))
	if err == nil {
		_, err = codec.Read[bool](conn)
	}
	if err != nil {
		_ = conn.Close()
		return fmt.Errorf("%s does not reach %s: %w", via.name, p.name, err)
	}
	return p.call(ctx, conn, way{slot: relaySlot, via: via.name})
}

// relay joins a stream from one peer to a stream to the peer that it names.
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
