package session

import (
	"context"
	"errors"
	"net"

	"golang.org/x/sync/errgroup"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/cib"
	"systole/executor"
	"systole/internal/codec"
	"systole/internal/wake"
)

// Node is the executor's end of its sessions.
type Node struct {
	Arrival  ledger.Arrival
	Version  string
	Executor *executor.Executor
	// Flush returns once the attributes written on this node have reached its peers, or the wait for them has timed
	// out. It runs before each batch of results, so that later actions see those attributes. It may be nil.
	Flush func(context.Context)
}

// Serve answers one session, until the stream breaks, a newer session takes
// over or the context ends. It closes the connection.
func Serve(ctx context.Context, conn net.Conn, node *Node) error {
	defer wake.HangUp(conn)
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { wake.HangUp(conn) })()

	hello, err := codec.Read[Hello](conn)
	if err != nil {
		return err
	}
	updates := newQueue[cib.Update]()
	attachment, report, err := node.Executor.Attach(hello.Stamp, func(u cib.Update) { updates.add(u) })
	if err != nil {
		return errors.Join(err, codec.Write(conn, controller.Welcome{Refusal: err.Error()}))
	}
	defer attachment.Close()

	group.Go(func() error {
		// The welcome does not wait for the flush. The flush may be waiting for a dead
		// node, which cannot be fenced until the welcome has arrived.
		welcome := controller.Welcome{Arrival: node.Arrival, Version: node.Version, Report: report, Flushing: node.Flush != nil}
		if err := codec.Write(conn, welcome); err != nil {
			return err
		}
		if node.Flush == nil {
			return updates.send(ctx, conn, func() {})
		}
		node.Flush(ctx)
		if err := codec.Write(conn, []cib.Update{}); err != nil {
			return err
		}
		return updates.send(ctx, conn, func() { node.Flush(ctx) })
	})
	group.Go(func() error { return receive(conn, attachment.Submit) })
	group.Go(func() error {
		select {
		case <-attachment.Superseded():
			return errors.New("a newer session has taken over")
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}
