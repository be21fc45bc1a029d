package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"systole/internal/codec"
	"systole/internal/keys"
	"systole/internal/wake"
)

// hostLink is a link as its controller holds it.
type hostLink struct {
	*link
	peer    keys.Identity
	control net.Conn
	// through is the controller that tunnels it, or "".
	through string
}

// refusal is a failure that trying again will not mend.
type refusal struct{ error }

// reach tries every path to the remote, again and again, until one gives a link
// or the context ends. Tunnels join in after a beat.
func (c *connection) reach(ctx context.Context) *hostLink {
	var paths sync.WaitGroup
	defer paths.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	secured := make(chan *hostLink)
	for _, address := range c.target.Addresses {
		paths.Go(func() { c.try(ctx, "", address, secured) })
		for _, controller := range c.host.config.Cluster.Controllers() {
			if controller != c.host.config.Self {
				paths.Go(func() { c.try(ctx, controller, address, secured) })
			}
		}
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case l := <-secured:
			err := c.open(ctx, l)
			if err == nil {
				return l
			}
			_ = l.Close()
			c.tried(l.through, err)
		}
	}
}

// try offers the connections that one path gives.
func (c *connection) try(ctx context.Context, through, address string, secured chan<- *hostLink) {
	beat := c.host.beat()
	// A guest that is starting listens within milliseconds, so the first retries are quick.
	pause, longest := time.Duration(0), beat
	if through != "" {
		pause, longest = beat, 2*beat
	}
	for ; ; pause = min(pause+pause/2+5*time.Millisecond, longest) {
		if !wake.After(ctx, pause) {
			return
		}
		l, err := c.secure(ctx, through, address)
		if err != nil {
			if ctx.Err() == nil {
				c.tried(through, err)
			}
			continue
		}
		select {
		case secured <- l:
		case <-ctx.Done():
			_ = l.Close()
		}
	}
}

// secure makes a connection, and has the remote prove who it is. TLS runs from
// end to end, so a tunnel sees nothing.
func (c *connection) secure(ctx context.Context, through, address string) (*hostLink, error) {
	h := c.host
	conn, err := c.connect(ctx, through, address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { abort(conn) })()
	done, err := c.pace(ctx)
	if err != nil {
		abort(conn)
		return nil, err
	}
	defer done()
	defer time.AfterFunc(h.config.Cluster.Tolerance(), func() { abort(conn) }).Stop()
	self := h.config.Keys.Issue(keys.Identity{Name: h.config.Self, Role: keys.RoleController})
	config := self.Config(keys.Identity{Name: c.target.Name, Role: keys.RoleRemote})
	verify := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := verify(state)
		if err == nil {
			err = h.accepts(keys.Peer(state))
		}
		if err != nil {
			return refusal{fmt.Errorf("the node at %s is refused: %w", address, err)}
		}
		return nil
	}
	secure := tls.Client(wake.Quiet(conn), config)
	if err := secure.Handshake(); err != nil {
		abort(conn)
		return nil, err
	}
	l, err := newLink(conn, secure, yamux.Client)
	return &hostLink{link: l, peer: keys.Peer(secure.ConnectionState()), through: through}, err
}

func (c *connection) connect(ctx context.Context, through, address string) (net.Conn, error) {
	if through == "" {
		return c.host.dial(ctx, address)
	}
	ctx, cancel := context.WithTimeout(ctx, c.host.config.Cluster.Tolerance())
	defer cancel()
	return c.host.relay(ctx, through, tunnelService, address)
}

// maxHandshakesBegun is how many handshakes a host begins before it waits for one to end.
const maxHandshakesBegun = 8

// pace waits for the turn to begin a handshake. Unpaced, a host whose remotes are
// slow to answer would bury them, and itself, under key exchanges. A turn lapses
// after a beat, so a remote or a path that hangs holds up no other for long.
func (c *connection) pace(ctx context.Context) (done func(), err error) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	c.queued.Store(true)
	defer c.queued.Store(false)
	select {
	case c.host.handshakes <- struct{}{}:
	case <-ctx.Done():
		<-c.turn
		return nil, context.Cause(ctx)
	}
	c.turns.Add(1)
	release := sync.OnceFunc(func() {
		<-c.host.handshakes
		<-c.turn
	})
	lapse := time.AfterFunc(c.host.beat(), release)
	return func() {
		lapse.Stop()
		release()
	}, nil
}

func (h *Host) accepts(peer keys.Identity) error {
	if peer.Generation < h.config.Cluster.Generation(peer.Name) {
		return fmt.Errorf("its credential is revoked; make another with: systole remote credential %s", peer.Name)
	}
	return nil
}

// open makes a connection the remote's newest link.
func (c *connection) open(ctx context.Context, l *hostLink) (err error) {
	cluster := c.host.config.Cluster
	ctx, cancel := context.WithTimeout(ctx, cluster.Tolerance())
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	if l.control, err = l.session.Open(); err != nil {
		return err
	}
	if err := codec.Write(l.control, notice{Tolerance: cluster.Tolerance(), Boot: cluster.Boot(c.target.Name)}); err != nil {
		return err
	}
	answer, err := readSmall[receipt](l.control)
	if err != nil {
		return errors.New("it did not answer after the handshake")
	}
	c.host.config.Linked(c.target.Name, answer.Boot)
	return nil
}
