package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"systole/internal/codec"
)

// streamHeader opens every stream.
type streamHeader struct {
	Service string
	Lineage Lineage
}

// session multiplexes the streams to one peer.
type session struct {
	*yamux.Session
	bond *bond
}

func multiplex(conn io.ReadWriteCloser, client bool) *yamux.Session {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.LogOutput = false, io.Discard // links watch themselves
	config.AcceptBacklog, config.StreamOpenTimeout, config.StreamCloseTimeout = 1024, 0, 30*time.Second
	config.ConnectionWriteTimeout = time.Hour // a bond never blocks, so only this node's own pause could run it out
	open := yamux.Server
	if client {
		open = yamux.Client
	}
	s, err := open(conn, config)
	if err != nil {
		panic(err) // the configuration is constant
	}
	return s
}

func (m *Mesh) newSession(peer string) *session {
	b := newBond()
	s := &session{multiplex(b, m.self < peer), b}
	m.tasks.Go(func() { m.serveStreams(peer, s.Session) })
	return s
}

// newLoopback gives streams to this node the same buffering as any others.
func (m *Mesh) newLoopback() *session {
	near, far := net.Pipe()
	m.tasks.Go(func() { m.serveStreams(m.self, multiplex(far, false)) })
	return &session{Session: multiplex(near, true)}
}

func (s *session) open(header streamHeader) (net.Conn, error) {
	raw, err := s.OpenStream()
	if err != nil {
		return nil, err
	}
	conn := &stream{Stream: raw}
	if err := codec.Write(conn, header); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (m *Mesh) serveStreams(peer string, s *yamux.Session) {
	defer s.Close()
	ctx, cancel := context.WithCancel(m.life)
	defer cancel()
	for {
		raw, err := s.AcceptStreamWithContext(ctx)
		if err != nil {
			return
		}
		m.tasks.Go(func() { m.dispatch(ctx, peer, &stream{Stream: raw}) })
	}
}

func (m *Mesh) dispatch(ctx context.Context, peer string, conn net.Conn) {
	defer conn.Close()
	header, err := codec.Read[streamHeader](conn)
	if err != nil {
		return
	}
	m.mutex.Lock()
	handler, lineage := m.handlers[header.Service], m.lineage
	m.mutex.Unlock()
	switch {
	case handler == nil:
		m.log.Debug("a controller asked for a service that does not run here", "peer", peer, "service", header.Service)
	case header.Service != ConsensusService && !lineage.Related(header.Lineage):
		m.log.warn("lineage "+peer, "refused a controller whose history has parted from this node's", "peer", peer)
	default:
		handler(ctx, peer, conn)
	}
}

// stream makes a multiplexed stream behave as a socket does.
type stream struct {
	*yamux.Stream
	closed atomic.Bool
}

// writeChunk keeps a bulk writer from holding up the other streams.
const writeChunk = 32 << 10

func (s *stream) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = s.Stream.Write(data[written:min(len(data), written+writeChunk)])
		written += n
	}
	return written, s.translate(err)
}

func (s *stream) Read(data []byte) (int, error) {
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := s.Stream.Read(data)
	return n, s.translate(err)
}

// Close also ends a read in progress.
func (s *stream) Close() error {
	s.closed.Store(true)
	return errors.Join(s.SetReadDeadline(time.Unix(1, 0)), s.Stream.Close())
}

func (s *stream) translate(err error) error {
	switch {
	case err != nil && s.closed.Load():
		return net.ErrClosed
	case errors.Is(err, yamux.ErrTimeout):
		return os.ErrDeadlineExceeded
	}
	return err
}
