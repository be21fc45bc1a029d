package session

import (
	"context"
	"errors"
	"net"

	"golang.org/x/sync/errgroup"

	"systole/agent/core/controller"
	"systole/cib"
	"systole/internal/codec"
	"systole/internal/wake"
)

// Driver is the elected node's end of a session.
type Driver struct{ orders *queue[cib.Order] }

// NewDriver returns a driver that has yet to be run.
func NewDriver() *Driver { return &Driver{newQueue[cib.Order]()} }

// Send queues orders. It never blocks.
func (d *Driver) Send(orders []cib.Order) { d.orders.add(orders...) }

// Run greets the executor, and then passes on what it says until the stream
// breaks or the context ends. It closes the connection.
func (d *Driver) Run(
	ctx context.Context, conn net.Conn, hello Hello, welcomed func(controller.Welcome), updated func([]cib.Update),
) error {
	defer wake.HangUp(conn)
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { wake.HangUp(conn) })()
	group.Go(func() error {
		if err := codec.Write(conn, hello); err != nil {
			return err
		}
		return d.orders.send(ctx, conn, func() {})
	})
	group.Go(func() error {
		welcome, err := codec.Read[controller.Welcome](conn)
		if err != nil {
			return err
		}
		if welcome.Refusal != "" {
			return errors.New(welcome.Refusal)
		}
		welcomed(welcome)
		return receive(conn, func(updates []cib.Update) error {
			updated(updates)
			return nil
		})
	})
	return group.Wait()
}
