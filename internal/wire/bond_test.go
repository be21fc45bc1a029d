package wire

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"testing"

	"pgregory.net/rapid"

	"systole/internal/codec"
)

// Whatever links come, lag and go, each end reads exactly what the other wrote.
func TestABondLosesAndRepeatsNothing(t *testing.T) {
	type way struct {
		ends   [2]*link
		queued [2][][]byte
	}
	rapid.Check(t, func(t *rapid.T) {
		bonds, ways := [2]*bond{newBond(), newBond()}, [2]*way{}
		var written [2][]byte
		replace := func(w int) { ways[w] = &way{ends: [2]*link{{}, {}}} }
		send := func(w, side int, ping bool) bool {
			frame, err := bonds[side].nextFrame(ways[w].ends[side], nil, ping)
			if err != nil {
				t.Fatal(err)
			}
			if len(frame) > 0 {
				ways[w].queued[side] = append(ways[w].queued[side], frame)
			}
			return len(frame) > 0
		}
		arrive := func(w, side, count int) {
			queue := &ways[w].queued[side]
			count = min(count, len(*queue))
			err := receive(bytes.NewReader(bytes.Join((*queue)[:count], nil)), bonds[1-side], nil)
			if err != io.EOF { //nolint:errorlint // a frame that is cut short must not pass
				t.Fatal(err)
			}
			*queue = (*queue)[count:]
		}
		replace(0)
		replace(1)
		either := func(name string) int { return rapid.IntRange(0, 1).Draw(t, name) }
		for range rapid.IntRange(0, 200).Draw(t, "steps") {
			switch w, side := either("way"), either("side"); rapid.IntRange(0, 6).Draw(t, "step") {
			case 0:
				from := len(written[side])
				written[side] = appendPattern(written[side], rapid.IntRange(1, 40_000).Draw(t, "size"))
				_, _ = bonds[side].Write(written[side][from:])
			case 1:
				replace(w)
			case 2, 3, 4:
				send(w, side, true)
			default:
				arrive(w, side, 1)
			}
		}
		for side := range bonds {
			for send(0, side, false) {
			}
			arrive(0, side, len(ways[0].queued[side]))
			if got := bonds[1-side].in.Bytes(); !bytes.Equal(got, written[side]) {
				t.Fatalf("%d bytes arrived of %d", len(got), len(written[side]))
			}
		}
	})
}

// FuzzLink gives a mesh whatever a peer might send once TLS is up: a hello, and
// then frames that hold the multiplexer's messages and the streams' headers.
func FuzzLink(f *testing.F) {
	var seed bytes.Buffer
	_ = codec.Write(&seed, hello{Cluster: "test", Protocol: 1, Token: 1})
	near := newBond()
	client := &session{multiplex(near, true), near}
	for _, service := range []string{"echo", relayService, "none"} {
		if conn, err := client.open(streamHeader{service, Lineage{ID: "a"}}); err == nil {
			_ = codec.Write(conn, "n1")
			_ = conn.Close()
		}
	}
	frame, _ := near.nextFrame(&link{}, nil, true)
	_ = client.Close()
	f.Add(append(seed.Bytes(), frame...))

	f.Fuzz(func(_ *testing.T, data []byte) {
		m := &Mesh{self: "n2", log: newLimitedLog(slog.New(slog.DiscardHandler)), lineage: Lineage{ID: "a"}}
		m.life, m.end = context.WithCancel(context.Background())
		echo := func(_ context.Context, _ string, conn net.Conn) { _, _ = io.Copy(conn, conn) }
		m.handlers = map[string]Handler{relayService: m.relay, "echo": echo}
		source := bytes.NewReader(data)
		theirs, err := codec.Read[hello](source)
		if err == nil {
			_ = checkHellos("n2", "n1", hello{Cluster: "test", Protocol: 1, Floor: 1}, theirs)
		}
		s := m.newSession("n1")
		_ = receive(source, s.bond, nil)
		_ = s.bond.Close()
		m.tasks.Wait()
		m.end()
	})
}

// appendPattern adds bytes that depend on their place in the stream, so that a loss or a repeat shows.
func appendPattern(stream []byte, count int) []byte {
	for range count {
		stream = append(stream, byte(len(stream)%251))
	}
	return stream
}
