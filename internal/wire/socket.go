package wire

import (
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// smallSegment is the most data in one packet of a narrow link. Such packets pass any path that carries IP at all.
const smallSegment = 400

// maxPadding is the most padding that is sent to fill a packet. It fills a jumbo frame.
const maxPadding = 9000

// setTCPOption sets an option on a socket.
func setTCPOption(socket syscall.RawConn, option, value int) error {
	var err error
	controlErr := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) })
	return errors.Join(controlErr, err)
}

// useSmallSegments is a dialler's Control. The size goes into TCP's handshake, so it holds in both directions.
func useSmallSegments(_, _ string, socket syscall.RawConn) error {
	return setTCPOption(socket, unix.TCP_MAXSEG, smallSegment)
}

// socket returns the link's own TCP socket, or nil if the link is a detour.
func (l *link) socket() syscall.RawConn {
	if tcp, direct := l.raw.(*net.TCPConn); direct {
		socket, _ := tcp.SyscallConn() // which fails only for a connection that was never made
		return socket
	}
	return nil
}

// measure reads the round trip and the size of a full packet from the kernel. A link that has ended keeps its last.
func (l *link) measure() {
	socket := l.socket()
	if socket == nil {
		return
	}
	_ = socket.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			l.roundTrip, l.padding = roundTripOf(time.Duration(info.Rtt)*time.Microsecond), min(int(info.Snd_mss), maxPadding)
		}
	})
}

// watch has the kernel end the link when its data goes unacknowledged. That
// tells a dead link from a frozen process, and leaves no socket in back-off.
func (l *link) watch(limit time.Duration) error {
	if socket := l.socket(); socket != nil {
		return setTCPOption(socket, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
	}
	return nil
}
