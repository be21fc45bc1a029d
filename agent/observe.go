package agent

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"systole/agent/metrics"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
)

// maxScrapers bounds the open connections, so that they cannot use up the agent's descriptors.
const maxScrapers = 32

// serveMetrics listens on an address, unless that is empty. If the port is taken, it
// only logs that, since that must not keep a node out of its cluster.
func (d *daemon) serveMetrics(address string) {
	if address == "" {
		return
	}
	server := &http.Server{
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10,
		Handler: metrics.Handler(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
			call.Caller = api.Caller{Right: api.RightAdmin, User: "root", Node: d.Self}
			return d.server.RoundTrip(ctx, call)
		})),
	}
	d.tasks = append(d.tasks, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		listener, err := settings.ListenConfig().Listen(ctx, "tcp", address)
		if err == nil {
			err = server.Serve(netutil.LimitListener(listener, maxScrapers))
		}
		if ctx.Err() == nil {
			d.Logger.Error("cannot serve metrics", "error", err)
		}
		return nil
	})
}

// MetricsAddress returns the value of SYSTOLE_METRICS: as /etc/default/systole has it, or else as the environment does.
// The agent reads that file itself, since a reload, which moves no resource, keeps the old environment.
func MetricsAddress(root paths.Root) string {
	const name = "SYSTOLE_METRICS"
	address := os.Getenv(name)
	content, _ := os.ReadFile(filepath.Join(string(root), "etc/default/systole")) // The file is optional.
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		if key, value, assigns := strings.Cut(line, "="); assigns && strings.TrimSpace(key) == name {
			address = strings.Trim(strings.TrimSpace(value), `"'`)
		}
	}
	return address
}
