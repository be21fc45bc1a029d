package wake

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Quiet returns a socket whose reads and writes do not wake the Go runtime's monitor thread.
//
// Each ordinary system call of an idle process wakes that thread, in case the call blocks, and it then polls every
// 20 µs for as long as any goroutine runs. With a few heartbeats in each tenth of a second, that is a large part of
// all that an idle agent does. The net package's sockets never block, so their calls need no such watch.
func Quiet(conn net.Conn) net.Conn {
	var socket syscall.Conn
	switch bare := conn.(type) {
	case *net.TCPConn:
		socket = bare
	case *net.UDPConn:
		socket = bare
	default:
		return conn // It has its own way to read and write.
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn
	}
	return quietConn{conn, raw}
}

type quietConn struct {
	net.Conn
	raw syscall.RawConn
}

// Read returns [io.EOF] at the end of a stream, and for an empty datagram.
func (c quietConn) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	count, err := c.transfer("read", unix.SYS_READ, c.raw.Read, buffer)
	if count == 0 && err == nil {
		return 0, io.EOF
	}
	return count, err
}

func (c quietConn) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var count int
		count, err = c.transfer("write", unix.SYS_WRITE, c.raw.Write, data[written:])
		written += count
	}
	return written, err
}

// transfer makes one read or write, as soon as whenReady finds that the socket allows it.
func (c quietConn) transfer(name string, call uintptr, whenReady func(func(uintptr) bool) error, buffer []byte) (int, error) {
	var count uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = unix.EINTR; errno == unix.EINTR; {
			count, _, errno = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
		}
		return errno != unix.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		cause := os.NewSyscallError(name, errno)
		return 0, &net.OpError{Op: name, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
	}
	return int(count), nil
}

// SendQuietly sends a datagram as a [Quiet] socket would, or drops it if the socket is full or fails.
// The address must be of the socket's family.
func SendQuietly(socket syscall.RawConn, packet []byte, to netip.AddrPort) {
	port := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, to.Port()))
	var address unsafe.Pointer
	var size uintptr
	if to.Addr().Is4() {
		address = unsafe.Pointer(&unix.RawSockaddrInet4{Family: unix.AF_INET, Port: port, Addr: to.Addr().As4()})
		size = unix.SizeofSockaddrInet4
	} else {
		address = unsafe.Pointer(&unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: port, Addr: to.Addr().As16()})
		size = unix.SizeofSockaddrInet6
	}
	_ = socket.Control(func(fd uintptr) {
		_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(packet))), uintptr(len(packet)),
			unix.MSG_DONTWAIT, uintptr(address), size)
	})
}
