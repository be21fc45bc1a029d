package api

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"systole/internal/codec"
)

// clientOf returns a client of a server, and the bytes that it has received.
func clientOf(serve func(net.Conn)) (*Client, *bytes.Buffer) {
	var received bytes.Buffer
	return NewClient(func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go serve(far)
		return ReadThrough{near, io.TeeReader(near, &received)}, nil
	}), &received
}

func TestOnlyAClientThatAsksGetsALargeReplyPacked(t *testing.T) {
	want := bytes.Repeat([]byte("web_monitor_10000 "), 100_000)
	for _, packing := range []bool{true, false} {
		client, received := clientOf(func(conn net.Conn) {
			ServeConn(t.Context(), conn, TransportFunc(func(context.Context, Call) ([]byte, error) { return want, nil }))
		})
		if packing {
			client = client.Packing()
		}
		// What the hop before this one asked for does not count.
		got, err := client.RoundTrip(t.Context(), Call{TakesPacked: !packing})
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("packing %v: got %d bytes, %v", packing, len(got), err)
		}
		if wasPacked := received.Len() < len(want); wasPacked != packing {
			t.Errorf("packing %v: a reply of %d bytes came as %d", packing, len(want), received.Len())
		}
	}
}

func TestABadPackedReplyIsRefused(t *testing.T) {
	for cause, c := range map[string]struct {
		packing bool
		body    []byte
	}{
		"not asked for":  {false, s2.Encode(nil, []byte("reply"))},
		"over the limit": {true, binary.AppendUvarint(nil, codec.MaxFrame+1)},
		"damaged":        {true, []byte("\x09x")},
	} {
		client, _ := clientOf(func(conn net.Conn) {
			_, _ = codec.Read[Call](conn)
			_ = codec.Write(conn, answer{Body: c.body, Packed: true})
		})
		client.packing = c.packing
		if _, err := client.RoundTrip(t.Context(), Call{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}
