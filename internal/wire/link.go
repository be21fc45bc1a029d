package wire

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"systole/internal/wake"
)

// A frame is the sender's offset in the bond, how much it has received, and the
// length of the data that follows. One without data is a ping.
const (
	frameHeader  = 8 + 8 + 2
	maxFrameData = 16<<10 - frameHeader
)

// A link's slot is the position of the dialled address among the peer's. A detour, which is made
// only while there is no other link, has one of these instead.
const (
	relaySlot = -1
	quicSlot  = -2
)

// pingsPerFullPacket is how often a link sends a full packet, so that it finds a path that
// drops large packets before a message is held up by it.
const pingsPerFullPacket = 2

// link is one authenticated connection to a peer.
type link struct {
	raw          net.Conn
	secure       *tls.Conn
	certificate  *x509.Certificate
	mine, theirs hello
	// via is the controller that relays the link, if any.
	via     string
	dialled bool
	since   time.Time
	// roundTrip is to the peer, and padding is as many bytes as fill a packet. Only the link's sender changes them.
	roundTrip time.Duration
	padding   int

	// wake tells the sender that the bond has news. The bond's mutex guards
	// sent, the offset up to which this link has carried it.
	wake chan struct{}
	sent uint64
}

func (l *link) isDetour() bool { return l.mine.Slot < 0 }

// narrow reports whether the link sends only small packets.
func (l *link) narrow() bool { return l.mine.Narrow || l.theirs.Narrow }

// close does not go through TLS, whose goodbye could wait on a dead link.
func (l *link) close() { _ = l.raw.Close() }

// carry moves a bond's bytes both ways until the link fails.
func (l *link) carry(b *bond, p *peer) error {
	if err := l.raw.SetDeadline(time.Time{}); err != nil {
		return err
	}
	b.join(l)
	defer b.leave(l)
	received := make(chan error, 1)
	heard := make(chan struct{}, 1)
	stopped := make(chan struct{})
	go func() {
		received <- receive(l.secure, b, heard)
		close(stopped)
		l.close()
	}()
	sendErr := l.send(b, p, heard, stopped)
	l.close()
	// The kernel reports a stall to whichever of the two asks first.
	receiveErr := <-received
	if stalled(receiveErr) {
		return receiveErr
	}
	return cmp.Or(sendErr, receiveErr)
}

var errMute = errors.New("the peer has said nothing for too long")

func (l *link) send(b *bond, p *peer, heard, stopped <-chan struct{}) error {
	w := &linkTimers{link: l, peer: p, heard: heard, timing: p.timing()}
	w.timer = time.NewTimer(wake.InStep(w.timing.ping))
	defer w.timer.Stop()
	var frame []byte
	for pings := 1; ; {
		var err error
		if frame, err = b.nextFrame(l, frame[:0], pings > 0); err != nil {
			return err
		}
		if len(frame) == frameHeader && pings > 1 {
			frame = bytes.Repeat(frame, pings)
		}
		pings = 0
		if len(frame) > 0 {
			if _, err := l.secure.Write(frame); err != nil {
				return err
			}
			continue
		}
		select {
		case <-l.wake:
		case <-stopped:
			return nil
		case <-w.timer.C:
			if pings, err = w.tick(); err != nil {
				return err
			}
		}
	}
}

// linkTimers keeps a link's timers.
type linkTimers struct {
	link   *link
	peer   *peer
	heard  <-chan struct{}
	timing timing
	timer  *time.Timer
	ticks  int
	// unheard is counted in ticks, so that this node's own pause is not blamed on the peer.
	unheard time.Duration
}

// tick returns how many pings to send at once, or an error if the peer has been silent for too long.
func (w *linkTimers) tick() (pings int, err error) {
	select {
	case <-w.heard:
		w.unheard = 0
	default:
		w.unheard += w.timing.ping
	}
	// No kernel watches a detour for data that goes unacknowledged.
	if w.unheard > w.timing.mute || w.link.isDetour() && w.unheard > w.timing.unacknowledged {
		return 0, errMute
	}
	w.link.measure()
	w.peer.roundTrip.Store(int64(w.link.roundTrip))
	if now := w.peer.timing(); now != w.timing {
		w.timing = now
		_ = w.link.watch(now.unacknowledged) // a link that has ended fails its next write
	}
	w.timer.Reset(wake.InStep(w.timing.ping))
	w.ticks++
	if w.ticks%pingsPerFullPacket == 0 {
		return 1 + w.link.padding/frameHeader, nil
	}
	return 1, nil
}

func receive(r io.Reader, b *bond, heard chan<- struct{}) error {
	var header [frameHeader]byte
	var data bytes.Buffer
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		length := int(binary.BigEndian.Uint16(header[16:]))
		data.Grow(length)
		body := data.AvailableBuffer()[:length]
		if _, err := io.ReadFull(r, body); err != nil {
			return err
		}
		wake.Nudge(heard)
		if err := b.deliver(binary.BigEndian.Uint64(header[:]), binary.BigEndian.Uint64(header[8:]), body); err != nil {
			return err
		}
	}
}
