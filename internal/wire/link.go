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

	"golang.org/x/sys/unix"

	"systole/internal/wake"
)

// A frame is the sender's offset in the bond, how much it has received, and the
// length of the data that follows. One without data is a ping.
const (
	frameHeader  = 8 + 8 + 2
	maxFrameData = 16<<10 - frameHeader
)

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

	// wake tells the sender that the bond has news. The bond's mutex guards
	// sent, the offset up to which this link has carried it.
	wake chan struct{}
	sent uint64
}

// close does not go through TLS, whose goodbye could wait on a dead link.
func (l *link) close() { _ = l.raw.Close() }

// watch has the kernel end the link when its data goes unacknowledged. That
// tells a dead link from a frozen process, and leaves no socket in back-off.
func (l *link) watch(limit time.Duration) error {
	tcp, direct := l.raw.(*net.TCPConn)
	if !direct {
		return nil
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
	})
	return errors.Join(controlErr, err)
}

// carry moves a bond's bytes both ways until the link fails.
func (l *link) carry(b *bond, timing func() timing) error {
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
	sendErr := l.send(b, timing, heard, stopped)
	l.close()
	return cmp.Or(sendErr, <-received)
}

var errMute = errors.New("the peer has said nothing for too long")

func (l *link) send(b *bond, timing func() timing, heard, stopped <-chan struct{}) error {
	var frame []byte
	t, spoke, unheard := timing(), false, time.Duration(0)
	ticker := time.NewTicker(t.ping)
	defer ticker.Stop()
	for ping := true; ; {
		var err error
		if frame, err = b.nextFrame(l, frame[:0], ping); err != nil {
			return err
		}
		if ping = false; len(frame) > 0 {
			if _, err := l.secure.Write(frame); err != nil {
				return err
			}
			spoke = spoke || len(frame) > frameHeader
			continue
		}
		select {
		case <-l.wake:
		case <-stopped:
			return nil
		case <-ticker.C:
			ping, spoke = !spoke, false
			// Silence is counted in ticks, so that this node's own pause is not blamed on the peer.
			select {
			case <-heard:
				unheard = 0
			default:
				unheard += t.ping
			}
			if unheard > t.mute || l.via != "" && unheard > t.unacknowledged {
				return errMute
			}
			if now := timing(); now != t {
				t = now
				ticker.Reset(t.ping)
				_ = l.watch(t.unacknowledged) // a link that has ended fails its next write
			}
		}
	}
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
