package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// ProbePrefix begins the datagrams that test the path between a controller and a machine that is to join.
//
// The controller sends one to the machine's port. The machine sends it on to the address in it,
// which is the controller's own port. So its arrival shows that heartbeats would pass both ways.
const ProbePrefix = "systole-probe "

// The sizes of probes, in bytes.
const (
	SmallProbe = 400
	// LargeProbe is the largest datagram that gossip sends.
	LargeProbe = 1400
	// streamProbe fills several packets of any size.
	streamProbe = 32 << 10
)

// Probe is a datagram that tests a path.
type Probe struct {
	// Nonce is the machine's, so that it answers no stranger. ReplyTo is a HOST:PORT.
	Nonce, ReplyTo string
	Size           int
}

// Marshal returns the datagram, padded with spaces to its size.
func (p Probe) Marshal() []byte {
	return fmt.Appendf(nil, "%-*s", p.Size, ProbePrefix+p.Nonce+" "+p.ReplyTo)
}

// ParseProbe reads a datagram.
func ParseProbe(packet []byte) (probe Probe, ok bool) {
	rest, ok := bytes.CutPrefix(packet, []byte(ProbePrefix))
	words := strings.Fields(string(rest))
	if !ok || len(words) != 2 {
		return Probe{}, false
	}
	return Probe{words[0], words[1], len(packet)}, true
}

// AnswerProbes listens on a HOST:PORT until the context ends: for TCP, and for UDP too unless the nonce
// is empty. The returned function waits until the ports are free again.
func AnswerProbes(ctx context.Context, address, nonce string) (wait func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	sockets := []io.Closer{listener}
	if nonce != "" {
		conn, err := net.ListenPacket("udp", address)
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		sockets = append(sockets, conn)
		go forwardProbes(conn, nonce)
	}
	go echoStreams(listener)
	closed := make(chan struct{})
	context.AfterFunc(ctx, func() {
		for _, socket := range sockets {
			_ = socket.Close()
		}
		close(closed)
	})
	return func() { <-closed }, nil
}

func forwardProbes(conn net.PacketConn, nonce string) {
	buffer := make([]byte, 2*LargeProbe)
	for {
		n, _, err := conn.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		probe, ok := ParseProbe(buffer[:n])
		if !ok || probe.Nonce != nonce {
			continue
		}
		if to, err := net.ResolveUDPAddr("udp", probe.ReplyTo); err == nil {
			_, _ = conn.WriteTo(buffer[:n], to) // The controller reports what does not arrive.
		}
	}
}

func echoStreams(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			_, _ = io.CopyN(conn, conn, streamProbe)
		}()
	}
}

// ProbeStream tests that TCP reaches a machine which answers probes, with packets of full size both ways.
func ProbeStream(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("TCP does not reach %s (%w); open that port", address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	sent, echoed := bytes.Repeat([]byte{'p'}, streamProbe), make([]byte, streamProbe)
	if _, err = conn.Write(sent); err == nil {
		_, err = io.ReadFull(conn, echoed)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("TCP reaches %s, but packets of full size are lost; check the MTU of each interface on the way", address)
	case err != nil || !bytes.Equal(sent, echoed):
		return fmt.Errorf("another program or machine answers at %s", address)
	}
	return nil
}
