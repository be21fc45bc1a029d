package lab

import (
	"net"
	"testing"
	"time"

	"systole/internal/testenv"
)

func TestAnImpairedNetworkDelaysAndDropsPackets(t *testing.T) {
	t.Parallel()
	l := New(t, Options{Others: []string{"a", "b"}, Impairable: true, NoLinks: true})
	a, b := l.Nodes[0], l.Nodes[1]
	b.PowerOff()
	b.PowerOn()
	var server net.PacketConn
	l.must(b.Do(func() (err error) {
		server, err = net.ListenPacket("udp", b.Address+":7")
		return err
	}))
	defer server.Close()
	go func() {
		buffer := make([]byte, 2000)
		for size, from, err := server.ReadFrom(buffer); err == nil; size, from, err = server.ReadFrom(buffer) {
			_, _ = server.WriteTo(buffer[:size], from)
		}
	}()
	client, err := a.Dial(t.Context(), "udp", b.Address+":7")
	l.must(err)
	defer client.Close()
	// echo sends packets, and returns the size of the first that comes back.
	echo := func(patience time.Duration, sizes ...int) int {
		for _, size := range sizes {
			_, _ = client.Write(make([]byte, size))
		}
		_ = client.SetReadDeadline(time.Now().Add(patience))
		size, _ := client.Read(make([]byte, 2000))
		return size
	}
	if size := echo(testenv.Patience, 1400); size != 1400 {
		t.Fatalf("with no impairment, %d bytes came back", size)
	}

	l.Impair(Impairment{
		RoundTrip: 200 * time.Millisecond,
		Drop:      func(p Packet) bool { return p.From == a && p.UDP && p.Size > 1028 },
	})
	began := time.Now()
	if size := echo(testenv.Patience, 1001, 1000); size != 1000 || time.Since(began) < 200*time.Millisecond {
		t.Errorf("%d bytes came back after %s", size, time.Since(began))
	}
	l.Cut(a, b)
	if size := echo(500*time.Millisecond, 10); size != 0 {
		t.Error("a packet passed a cut")
	}
}
