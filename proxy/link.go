// Package proxy owns the links between controllers and remote or guest nodes.
//
// A [Host], on a controller, dials the remotes whose connections it is given,
// and watches them. A [Server], on the remote, keeps every live link and sends
// the node's calls over the newest. A link is mutual TLS with streams on it: one
// for notices, the elected node's sessions one way, and calls the other.
package proxy

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"systole/internal/codec"
	"systole/internal/wake"
)

// Silence is counted in beats of the listener's own ticker. So a node that was
// itself paused has missed nothing.
const (
	// beatsPerTolerance is how many heartbeats fit in the tolerance.
	beatsPerTolerance = 10
	// suspectBeats of silence make a link worth replacing.
	suspectBeats = 3
)

// notice is what a controller tells a remote. The first one opens the link.
type notice struct {
	Tolerance time.Duration
	// Boot, in the first notice, is the remote's latest that the controller knows of.
	Boot uint64
	// Credential is the remote's own, under the cluster key now in use.
	Credential []byte
	// Goodbye says that the connection is stopped, and not just moving.
	Goodbye bool
}

// receipt answers the first notice.
type receipt struct{ Boot uint64 }

// maxNotice bounds a notice or a receipt.
const maxNotice = 64 << 10

func readSmall[T any](r io.Reader) (T, error) { return codec.Read[T](io.LimitReader(r, maxNotice)) }

// link is one connection between a controller and a remote.
type link struct {
	session *yamux.Session
	secure  *tls.Conn
	raw     net.Conn
	// heard is set by every byte that arrives, and cleared at each beat.
	heard atomic.Bool
}

// sessionStarter is yamux.Client or yamux.Server.
type sessionStarter func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)

// newLink starts the streams on a connection whose handshake is done.
func newLink(raw net.Conn, secure *tls.Conn, start sessionStarter) (*link, error) {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.LogOutput, config.AcceptBacklog = false, io.Discard, 64
	// Heartbeats judge the link. These only free what a broken peer leaves behind.
	config.ConnectionWriteTimeout, config.StreamOpenTimeout, config.StreamCloseTimeout = 10*time.Minute, 0, time.Minute
	l := &link{secure: secure, raw: raw}
	var err error
	l.session, err = start(l, config)
	return l, err
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.secure.Read(p)
	if n > 0 {
		l.heard.Store(true)
	}
	return n, err
}

func (l *link) Write(p []byte) (int, error) { return l.secure.Write(p) }

// Close cuts the link, and the session then ends by itself.
func (l *link) Close() error {
	abort(l.raw)
	return nil
}

func (l *link) closed() <-chan struct{} { return l.session.CloseChan() }

// abort closes a connection without waiting for its peer. What is still unsent
// is dropped, so that a call that was made again elsewhere cannot arrive late.
func abort(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	wake.HangUp(conn)
}

// splice copies both ways until either side ends, and closes both.
func splice(a, b net.Conn) {
	var copies sync.WaitGroup
	for _, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		copies.Go(func() {
			// Sessions are mostly idle, and a host may splice a thousand.
			_, _ = io.CopyBuffer(struct{ io.Writer }{ends[0]}, struct{ io.Reader }{ends[1]}, make([]byte, 8<<10))
			wake.HangUp(ends[0])
		})
	}
	copies.Wait()
}

// broken reports whether the link has ended. A stream can learn that a moment
// before the session does, so it asks the peer.
func (l *link) broken() bool {
	_, err := l.session.Ping()
	if err != nil {
		_ = l.Close()
	}
	return err != nil
}
