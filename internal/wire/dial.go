package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"systole/internal/codec"
	"systole/internal/wake"
)

// Some paths drop large packets without a word, as a tunnel does whose ICMP is filtered. TCP then
// connects, and stalls on its first full packet. So a link that has stalled is dialled again as a
// narrow one, with small packets. While a link is narrow, a full one is tried beside it again and
// again: either it takes the narrow link's place, or its stalls show that large packets are lost.

// stallsToBlame is how many full links in a row must stall beside a narrow one before status names the fault.
const stallsToBlame = 2

// dialler is the state of one of a peer's addresses. The peer's mutex guards it.
type dialler struct {
	address string
	stop    context.CancelFunc
	failure error
	// lost is when its last link ended.
	lost time.Time
	// stalled is true if the last link or handshake ended because data went unanswered.
	stalled bool
	// fullStalls counts the full links in a row that have stalled beside a narrow one.
	fullStalls int
}

// keepLink dials one of a peer's addresses whenever that link is down or narrow. Both
// ends do so: a node that starts is connected without waiting for anyone's pause.
func (p *peer) keepLink(ctx context.Context, slot int, address string) {
	for failures := 0; p.waitFor(ctx, func() bool { return p.links[slot] == nil || p.links[slot].narrow() }); {
		began, narrow := time.Now(), p.mustDialNarrow(slot)
		conn, err := p.connect(ctx, address, narrow)
		if err == nil {
			err = p.call(ctx, conn, way{slot: slot, narrow: narrow})
		}
		if err != nil && conn != nil && ctx.Err() == nil && !interrupted(err) {
			err = refusal{err}
			p.mesh.log.warn("to "+address, "cannot connect to a controller", "peer", p.name, "address", address, "reason", explain(err))
		}
		failures++
		if err == nil {
			failures = 0
		} else {
			p.dialFailed(slot, err, conn != nil && stalled(err))
		}
		p.pause(ctx, slot, began, failures)
	}
}

// pause waits before the next attempt: longer after each failure, and longest while a narrow link serves.
func (p *peer) pause(ctx context.Context, slot int, began time.Time, failures int) {
	t := p.timing()
	wake.After(ctx, time.Until(began.Add(t.redial*time.Duration(min(1+failures/4, 5)))))
	probeAgain, cancel := context.WithTimeout(ctx, t.mute)
	defer cancel()
	p.waitFor(probeAgain, func() bool { return !p.losesLargePackets(slot) })
}

func (p *peer) mustDialNarrow(slot int) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	d := p.dialler(slot)
	return d != nil && d.stalled && p.links[slot] == nil
}

// losesLargePackets reports whether a slot's link is narrow because it must be. The caller holds the mutex.
func (p *peer) losesLargePackets(slot int) bool {
	l, d := p.links[slot], p.dialler(slot)
	return l != nil && l.narrow() && d != nil && d.fullStalls >= stallsToBlame
}

// connect makes a TCP connection. It begins another attempt each time that those before have gone
// unanswered for a while, and lets them run on: they may be lost, or the peer may only be far away.
func (p *peer) connect(ctx context.Context, address string, narrow bool) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	ips, err := net.DefaultResolver.LookupHost(ctx, host) // with no limit of ours, since a name service may be slow
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: p.timing().mute / 2, KeepAlive: -1}
	if narrow {
		dialer.Control = useSmallSegments
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes := make(chan outcome)
	attempt := func(ip string) {
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
		select {
		case outcomes <- outcome{conn, err}:
		case <-ctx.Done():
			if conn != nil {
				_ = conn.Close()
			}
		}
	}
	for begun, failed := 0, 0; failed < len(ips); begun++ {
		ip := ips[begun%len(ips)]
		p.mesh.tasks.Go(func() { attempt(ip) })
		select {
		case o := <-outcomes:
			if o.err == nil {
				return o.conn, nil
			}
			failed, err = failed+1, o.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(p.mesh.timing().connect):
		}
	}
	return nil, err
}

// way is how a link reaches its peer.
type way struct {
	slot int
	// via is the controller that relays the link, if any.
	via    string
	narrow bool
}

// call makes a link of a connection to the peer, which then serves until it or the context ends.
func (p *peer) call(ctx context.Context, conn net.Conn, w way) error {
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	hangUp := func() {
		stopWatching()
		_ = conn.Close()
	}
	l, err := p.introduce(conn, w)
	if err != nil {
		hangUp()
		return err
	}
	s := p.attach(l)
	p.mesh.tasks.Go(func() {
		defer hangUp()
		p.carry(l, s)
	})
	return nil
}

// introduce is the dialling end of the handshake.
func (p *peer) introduce(conn net.Conn, w way) (*link, error) {
	secure := tls.Client(wake.Quiet(conn), p.mesh.credential().Config(controller(p.name)))
	l, err := p.mesh.handshake(conn, secure)
	if err != nil {
		return nil, err
	}
	l.via, l.dialled, l.mine = w.via, true, p.mesh.hello(w.slot, p.currentToken())
	l.mine.Narrow, l.mine.Padding = w.narrow, make([]byte, l.padding)
	if err := codec.Write(secure, l.mine); err != nil {
		return nil, err
	}
	if l.theirs, err = codec.Read[hello](secure); err != nil {
		return nil, err
	}
	if l.theirs.Refusal != "" {
		return nil, errors.New(l.theirs.Refusal)
	}
	return l, p.mesh.vet(p.name, l.theirs.Identity)
}

// refusal is the failure of a handshake in which both ends had their say.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// interrupted reports whether a handshake failed only because the connection did.
func interrupted(err error) bool {
	_, system := errors.AsType[syscall.Errno](err)
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed)
	return system || closed || stalled(err)
}

// stalled reports whether a connection ended because what was sent on it went unanswered.
func stalled(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, os.ErrDeadlineExceeded)
}

// refused reports whether the peer's machine is up, and its agent is not.
func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
