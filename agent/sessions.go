package agent

import (
	"context"
	"net"

	"systole/agent/core/ledger"
	"systole/agent/session"
	"systole/internal/version"
)

// sessionService is the mesh service on which the elected node drives an executor.
const sessionService = "session"

func (d *daemon) serveSessions() {
	d.Mesh.Handle(sessionService, func(ctx context.Context, peer string, conn net.Conn) {
		defer conn.Close()
		// An action must see the attributes that earlier ones wrote.
		select {
		case <-d.Attributes.Ready():
		case <-ctx.Done():
			return
		}
		if d.Attributes.CatchUp(ctx, peer) != nil || !d.settleNumbering() {
			return
		}
		arrival := ledger.Arrival{Node: d.Self, Boot: d.claim.Boot, Incarnation: d.claim.Incarnation, Machine: d.claim.Machine}
		ctx, cancel := d.promises.Begin(ctx, &arrival)
		defer cancel()
		node := &session.Node{Arrival: arrival, Version: version.Number, Executor: d.Executor, Flush: d.server.Flush}
		err := session.Serve(ctx, conn, node)
		d.Logger.Debug("session ended", "with", peer, "error", err)
	})
}
