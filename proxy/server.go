package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"systole/internal/api"
	"systole/internal/codec"
	"systole/internal/keys"
	"systole/internal/wake"
	"systole/internal/wire"
)

const (
	// handshakeTimeout bounds the time until a new connection has sent its first notice.
	handshakeTimeout = 30 * time.Second
	// maxHandshakes bounds those connections. Past it the oldest is dropped, so
	// that idle strangers cannot keep a controller out.
	maxHandshakes = 128
)

// ServerConfig is what a remote's end needs.
type ServerConfig struct {
	Credential *keys.Credential
	Boot       uint64
	Logger     *slog.Logger
	// Session serves one stream from the elected node.
	Session func(ctx context.Context, conn net.Conn)
	// Behind is told if the cluster knows a greater boot of this node than Boot. No
	// link is taken then, since this boot's attributes would count as stale.
	Behind func(boot uint64)
	// Renewed is given the node's credential when the cluster's key has been rotated.
	Renewed func(content []byte)
}

// Server is a remote's end of its links. It is the [api.Transport] for the node's calls.
type Server struct {
	config     ServerConfig
	credential atomic.Pointer[keys.Credential]

	mutex sync.Mutex
	// links are the live ones, newest last.
	links     []*link
	greeting  []net.Conn
	tolerance time.Duration
	// dismissed is true from a goodbye to the next link. Otherwise a link is
	// expected back until expected.
	dismissed bool
	expected  time.Time
	// leaving makes a dismissal final.
	leaving bool
	// changed is closed and replaced when any of these change.
	changed chan struct{}
}

// NewServer returns a server that has yet to be run.
func NewServer(config ServerConfig) *Server {
	s := &Server{config: config, tolerance: wire.DefaultTolerance, changed: make(chan struct{})}
	s.credential.Store(config.Credential)
	s.expected = time.Now().Add(s.tolerance) // this may be a restart in place
	return s
}

// Serve takes links until the context ends. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var links sync.WaitGroup
	defer links.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		s.mutex.Lock()
		s.greeting = append(s.greeting, conn)
		if len(s.greeting) > maxHandshakes {
			abort(s.greeting[0])
			s.greeting = s.greeting[1:]
		}
		s.mutex.Unlock()
		links.Go(func() { s.serve(ctx, conn) })
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer abort(conn)
	defer context.AfterFunc(ctx, func() { abort(conn) })()
	l, control, first, err := s.greet(ctx, conn)
	s.mutex.Lock()
	s.greeting = slices.DeleteFunc(s.greeting, func(c net.Conn) bool { return c == conn })
	s.mutex.Unlock()
	if err != nil {
		// The controller reports why it was refused, and strangers may not fill the log.
		s.config.Logger.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
		return
	}
	if first.Boot > s.config.Boot {
		s.config.Behind(first.Boot)
		return
	}
	if !s.admit(l, first.Tolerance) {
		return
	}
	controller := keys.Peer(l.secure.ConnectionState()).Name
	s.config.Logger.Info("connected", "controller", controller)
	defer s.config.Logger.Info("disconnected", "controller", controller)

	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.drop(l)
	tasks.Go(func() { s.watch(l) })
	tasks.Go(func() {
		defer l.Close()
		if codec.Write(control, receipt{s.config.Boot}) == nil {
			s.readNotices(l, control)
		}
	})
	for {
		stream, err := l.session.Accept()
		if err != nil {
			return
		}
		tasks.Go(func() { s.config.Session(ctx, stream) })
	}
}

func (s *Server) admit(l *link, tolerance time.Duration) (admitted bool) {
	s.update(func() {
		if admitted = !s.leaving || !s.dismissed; admitted {
			s.links, s.dismissed, s.tolerance = append(s.links, l), false, tolerance
		}
	})
	return admitted
}

// Leave makes the server take no link once it is dismissed. A controller that
// reached an agent about to exit would take its silence for a failure.
func (s *Server) Leave() { s.update(func() { s.leaving = true }) }

// greet waits for the first notice. A controller tries several paths at once,
// and sends it on only one.
func (s *Server) greet(ctx context.Context, conn net.Conn) (l *link, control net.Conn, first notice, err error) {
	defer time.AfterFunc(handshakeTimeout, func() { abort(conn) }).Stop()
	secure := tls.Server(wake.Quiet(conn), s.credential.Load().Config(keys.Identity{Role: keys.RoleController}))
	if err = secure.HandshakeContext(ctx); err == nil {
		l, err = newLink(conn, secure, yamux.Server)
	}
	if err == nil {
		control, err = l.session.Accept()
	}
	if err == nil {
		first, err = readSmall[notice](control)
	}
	if err == nil && first.Tolerance < beatsPerTolerance {
		err = errors.New("the controller named no tolerance")
	}
	return l, control, first, err
}

// readNotices acts on the notices of a link, until the peer says goodbye or the link ends.
func (s *Server) readNotices(l *link, control net.Conn) {
	for {
		n, err := readSmall[notice](control)
		if err != nil {
			return
		}
		s.renew(n.Credential)
		s.update(func() {
			if n.Tolerance >= beatsPerTolerance {
				s.tolerance = n.Tolerance
			}
			// A goodbye from an earlier host says nothing of the present one.
			s.dismissed = s.dismissed || n.Goodbye && s.newest() == l
		})
		if n.Goodbye {
			return
		}
	}
}

func (s *Server) renew(content []byte) {
	current := s.credential.Load()
	if len(content) == 0 || slices.Equal(content, current.Marshal()) {
		return
	}
	if renewed, err := keys.ParseCredential(content); err == nil && renewed.Identity == current.Identity {
		s.credential.Store(renewed)
		s.config.Renewed(content)
	}
}

// watch cuts a link that is silent for the tolerance, or for a few beats once a
// newer one has come. The calls on it then move on.
func (s *Server) watch(l *link) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for silent := 0; ; {
		select {
		case <-l.closed():
			return
		case <-timer.C:
		}
		if silent++; l.heard.Swap(false) {
			silent = 0
		}
		s.mutex.Lock()
		replaced, beat := s.newest() != l, s.tolerance/beatsPerTolerance
		s.mutex.Unlock()
		if silent > beatsPerTolerance || replaced && silent >= suspectBeats {
			_ = l.Close()
			return
		}
		timer.Reset(beat)
	}
}

func (s *Server) drop(l *link) {
	s.update(func() {
		if at := slices.Index(s.links, l); at >= 0 {
			s.links = slices.Delete(s.links, at, at+1)
			// The cluster must notice the loss of a host, and fence it, before it connects again.
			s.expected = time.Now().Add(2 * s.tolerance)
		}
	})
}

func (s *Server) update(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) newest() *link {
	if len(s.links) == 0 {
		return nil
	}
	return s.links[len(s.links)-1]
}

// Standing is how a remote stands with the cluster.
type Standing uint8

// The standings.
const (
	// Linked: it has a link.
	Linked Standing = iota
	// Expecting: it has none, but lost the last one only just.
	Expecting
	// Abandoned: no link came in that time.
	Abandoned
	// Dismissed: the cluster has stopped the connection.
	Dismissed
)

// Await returns the first standing that is wanted, or the context's error.
func (s *Server) Await(ctx context.Context, wanted ...Standing) (Standing, error) {
	standing, _, err := s.await(ctx, wanted...)
	return standing, err
}

func (s *Server) await(ctx context.Context, wanted ...Standing) (Standing, *link, error) {
	for {
		s.mutex.Lock()
		standing, l, changed, left := Abandoned, s.newest(), s.changed, time.Until(s.expected)
		var expiry <-chan time.Time
		switch {
		case l != nil:
			standing = Linked
		case s.dismissed:
			standing = Dismissed
		case left > 0:
			standing, expiry = Expecting, time.After(left)
		}
		s.mutex.Unlock()
		if slices.Contains(wanted, standing) {
			return standing, l, nil
		}
		select {
		case <-ctx.Done():
			return standing, nil, context.Cause(ctx)
		case <-changed:
		case <-expiry:
		}
	}
}

// RoundTrip sends a call over the newest link. If that link ends, the next
// newest takes the call, provided it is safe to send again. While a link is
// expected back the call waits, so that a monitor outlives the loss of a host.
func (s *Server) RoundTrip(ctx context.Context, call api.Call) ([]byte, error) {
	for {
		_, l, err := s.await(ctx, Linked, Abandoned, Dismissed)
		if err != nil {
			return nil, err
		}
		if l == nil {
			return nil, api.Errorf(api.CodeUnreachable, "no controller is connected to the remote node %s", s.credential.Load().Name)
		}
		controller := api.NewClient(func(context.Context) (net.Conn, error) { return l.session.Open() }).Packing()
		reply, err := controller.RoundTrip(ctx, call)
		code := api.CodeOf(err)
		again := code == api.CodeUnreachable || code == api.CodeUnknown && call.Repeatable
		if !again || !l.broken() {
			return reply, err
		}
		s.drop(l)
	}
}
