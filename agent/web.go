package agent

import (
	"context"
	"log/slog"

	"systole/agent/runner"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/paths"
)

// WebHost is what a controller lends to the web server that runs inside it.
type WebHost struct {
	Node   string
	Root   paths.Root
	Keys   *keys.Keys
	Logger *slog.Logger
	// API is the agent's API. It trusts the Caller of each call, without checking it.
	API api.Transport
	// Listen delivers the property web-listen whenever it changes.
	Listen <-chan string
}

// hostWeb runs a web server beside the agent's tasks, unless serve is nil.
func (d *daemon) hostWeb(serve func(context.Context, WebHost)) {
	if serve == nil {
		return
	}
	listen := make(chan string, 1)
	var address string
	d.Runner.Observe(func(turn runner.Turn) {
		wanted := turn.World.Options.Pairs.Get(cib.WebListen)
		if wanted == address {
			return
		}
		address = wanted
		// Only the latest value matters, and the runner must never wait.
		select {
		case <-listen:
		default:
		}
		listen <- address
	})
	d.tasks = append(d.tasks, func(ctx context.Context) error {
		serve(ctx, WebHost{Node: d.Self, Root: d.Root, Keys: d.Keys, Logger: d.Logger, API: d.server, Listen: listen})
		return nil
	})
}
