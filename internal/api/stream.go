package api

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"systole/internal/codec"
	"systole/internal/wake"
)

type answer struct {
	Error *Error
	Body  codec.Shared
	// Packed says that Body is compressed.
	Packed bool
}

// Client makes calls over connections that it dials, one call at a time on each.
// It is safe for concurrent use.
type Client struct {
	dial    func(context.Context) (net.Conn, error)
	packing bool
}

// NewClient returns a client that dials once for each call.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client { return &Client{dial: dial} }

// ReadThrough is a connection that is read through another reader, such as one that bounds what a peer may send.
type ReadThrough struct {
	net.Conn
	Reader io.Reader
}

func (c ReadThrough) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// RoundTrip sends one call. Ending the context ends the call on the server too.
func (c *Client) RoundTrip(ctx context.Context, call Call) ([]byte, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, Errorf(CodeUnreachable, "%v", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { wake.HangUp(conn) })()

	call.TakesPacked = c.packing
	// A server may refuse and hang up before it reads, so a failed write still has an answer.
	if err := codec.Write(conn, call); err != nil {
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	}
	reply, err := codec.Read[answer](conn)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, Errorf(CodeUnknown, "the connection was lost during %s, which may or may not have taken effect: %v",
			call.Method, err)
	case reply.Error != nil:
		return nil, reply.Error
	case reply.Packed:
		return c.unpack(reply)
	}
	return reply.Body, nil
}

// ServeConn answers the one call that arrives on a connection, and closes it. The call's
// Caller is whatever the peer sent, so the transport must verify or replace it.
func ServeConn(ctx context.Context, conn net.Conn, t Transport) {
	var watching sync.WaitGroup
	defer watching.Wait()
	defer wake.HangUp(conn)
	serving := ctx
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { wake.HangUp(conn) })
	call, err := codec.Read[Call](conn)
	if !stop() || err != nil {
		return
	}
	// The client sends nothing more, so this read returns only when it disconnects.
	watching.Go(func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	})
	var reply answer
	reply.Body, err = t.RoundTrip(ctx, call)
	if err != nil && serving.Err() != nil && countsAsLost(call, err) {
		err = Errorf(CodeUnknown, "%s was cut short, and may or may not have taken effect: %v", call.Method, err)
	}
	if err != nil {
		reply.Error = &Error{CodeOf(err), err.Error()}
	}
	if call.TakesPacked {
		reply.pack()
	}
	_ = codec.Write(conn, reply) // a client that has gone needs no answer
}

// countsAsLost reports whether a failure at a server that is ending is passed on as a lost reply, not as a refusal.
// The end itself may have caused any failure, so a repeatable call is left for the next server to answer.
// Any other call keeps a code that says that nothing was changed.
func countsAsLost(call Call, err error) bool {
	return call.Repeatable || CodeOf(err) == CodeFailed || CodeOf(err) == CodeUnreachable
}
