package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"systole/internal/codec"
)

// Both services take one text and answer with another: empty, or why they
// cannot serve. After that they only copy bytes.
const (
	// tunnelService takes an address, and joins the stream to a TCP connection.
	tunnelService = "remote-tunnel"
	// sessionService takes a remote's name, and joins the stream to its link.
	sessionService = "remote-session"
)

// Dial returns a stream to a remote's executor, through the controller that hosts it.
func (h *Host) Dial(ctx context.Context, controller, remote string) (net.Conn, error) {
	if controller == h.config.Self {
		return h.Open(ctx, remote)
	}
	return h.relay(ctx, controller, sessionService, remote)
}

func (h *Host) relay(ctx context.Context, controller, service, request string) (net.Conn, error) {
	conn, err := h.config.Mesh.Dial(ctx, controller, service)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { abort(conn) })
	refusal := ""
	if err = codec.Write(conn, request); err == nil {
		refusal, err = readSmall[string](conn)
	}
	switch {
	case !stop():
		err = context.Cause(ctx)
	case refusal != "":
		err = errors.New(refusal)
	}
	if err != nil {
		abort(conn)
		return nil, fmt.Errorf("through %s: %w", controller, err)
	}
	return conn, nil
}

func (h *Host) serveTunnel(ctx context.Context, _ string, conn net.Conn) {
	h.serveRelay(ctx, conn, h.dial)
}

func (h *Host) serveSession(ctx context.Context, _ string, conn net.Conn) {
	h.serveRelay(ctx, conn, h.Open)
}

func (h *Host) serveRelay(ctx context.Context, conn net.Conn, open func(context.Context, string) (net.Conn, error)) {
	defer abort(conn)
	defer context.AfterFunc(ctx, func() { abort(conn) })()
	request, err := readSmall[string](conn)
	if err != nil {
		return
	}
	openCtx, cancel := context.WithTimeout(ctx, h.config.Cluster.Tolerance())
	far, err := open(openCtx, request)
	cancel()
	if err != nil {
		_ = codec.Write(conn, err.Error()) // an asker that has gone needs no answer
		return
	}
	defer abort(far)
	if codec.Write(conn, "") == nil {
		splice(conn, far)
	}
}

// dialDirectly gives up after a few beats, since TCP's own retries grow too far
// apart to notice in time that a path is back.
func (h *Host) dialDirectly(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: max(suspectBeats*h.beat(), 200*time.Millisecond)}
	return dialer.DialContext(ctx, "tcp", address)
}
