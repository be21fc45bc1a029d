package nodecalls

import (
	"bytes"
	"context"
	"io"
	"net"

	"systole/internal/api"
	"systole/internal/codec"
)

// opening is the first message of a call from a controller to a remote node.
// A stream whose first message lacks NodeCall is a session.
type opening struct{ NodeCall bool }

// Client returns a transport to a remote node, over the streams that dial opens to it.
func Client(dial func(context.Context) (net.Conn, error)) api.Transport {
	return api.NewClient(func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		if err := codec.Write(conn, opening{NodeCall: true}); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	})
}

// Split returns a remote node's handler for streams from a controller. It answers the call of a [Client],
// and passes any other stream on unread. It trusts the Caller that the controller has sent.
func Split(calls api.Transport, session func(context.Context, net.Conn)) func(context.Context, net.Conn) {
	return func(ctx context.Context, conn net.Conn) {
		var read bytes.Buffer
		if first, err := codec.Read[opening](io.TeeReader(conn, &read)); err == nil && first.NodeCall {
			api.ServeConn(ctx, conn, calls)
			return
		}
		session(ctx, api.ReadThrough{Conn: conn, Reader: io.MultiReader(&read, conn)})
	}
}
