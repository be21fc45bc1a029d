package wake

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connected(t *testing.T) (near, far *net.TCPConn) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far = must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn), must(listener.Accept()).(*net.TCPConn)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestAQuietStreamCarriesMoreThanItsBuffersHold(t *testing.T) {
	near, far := connected(t)
	sent := bytes.Repeat([]byte("seven b"), 2<<20)
	go func() {
		defer near.Close()
		_, _ = Quiet(near).Write(sent)
	}()
	if got, err := io.ReadAll(Quiet(far)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestAQuietStreamFailsAsAnOrdinaryOneDoes(t *testing.T) {
	for want, cause := range map[error]func(near, far *net.TCPConn) error{
		os.ErrDeadlineExceeded: func(near, _ *net.TCPConn) error { return near.SetDeadline(time.Now().Add(time.Millisecond)) },
		net.ErrClosed:          func(near, _ *net.TCPConn) error { return near.Close() },
		syscall.ECONNRESET:     func(_, far *net.TCPConn) error { return errors.Join(far.SetLinger(0), far.Close()) },
	} {
		near, far := connected(t)
		quiet := Quiet(near)
		if err := cause(near, far); err != nil {
			t.Fatal(err)
		}
		if _, err := quiet.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestQuietDatagramsArrive(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.ListenPacket("udp", address)
			if err != nil {
				t.Skipf("this machine lacks the address: %v", err)
			}
			defer listener.Close()
			socket, buffer := listener.(*net.UDPConn), make([]byte, 16)
			SendQuietly(must(socket.SyscallConn()), []byte("beat"), socket.LocalAddr().(*net.UDPAddr).AddrPort())
			_ = socket.SetDeadline(time.Now().Add(time.Minute))
			if count, err := Quiet(socket).Read(buffer); string(buffer[:count]) != "beat" {
				t.Errorf("got %q, %v", buffer[:count], err)
			}
		})
	}
}

func TestChoresFallInStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(began time.Time) { epoch = began }(epoch)
		epoch = time.Now()
		for _, c := range []struct{ work, want time.Duration }{{0, 1000}, {3, 997}, {499, 501}, {500, 1500}} {
			time.Sleep(c.work)
			if got := InStep(1000); got != c.want {
				t.Errorf("after %d of work, waits %d, want %d", c.work, got, c.want)
			}
			time.Sleep(c.want)
		}
	})
}
