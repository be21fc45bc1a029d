package remote

import (
	"context"
	"log/slog"
	"net"
	"slices"

	"systole/agent/guard"
	"systole/agent/session"
	"systole/cib"
	"systole/executor"
	"systole/proxy"
)

// guarding has a remote node fence itself, if the cluster asks for that.
type guarding struct {
	*guard.Remote
	promises guard.Promises
}

// serve answers a session. It ends the session when the node's promised watchdog timeout or shared disks change.
func (g *guarding) serve(ctx context.Context, conn net.Conn, node session.Node) error {
	ctx, cancel := g.promises.Begin(ctx, &node.Arrival)
	defer cancel()
	return session.Serve(ctx, conn, &node)
}

// releaseWhenDismissed disarms the watchdog of an idle node when its connection is
// stopped. No lease is renewed after that, so the node would otherwise be reset.
func (g *guarding) releaseWhenDismissed(ctx context.Context, links *proxy.Server, e *executor.Executor, log *slog.Logger) {
	for {
		if _, err := links.Await(ctx, proxy.Dismissed); err != nil {
			return
		}
		if !runsAnything(e) {
			if err := g.Release(); err != nil {
				log.Warn("cannot note that the watchdog is no longer needed", "error", err)
			}
		}
		if _, err := links.Await(ctx, proxy.Linked); err != nil {
			return
		}
	}
}

func runsAnything(e *executor.Executor) bool {
	return slices.ContainsFunc(e.Records(), func(r cib.Record) bool { return r.History.MayBeActive() })
}
