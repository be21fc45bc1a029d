// Package agent is the daemon. Its sub-packages do the work; this one starts
// them, joins them to one another, and ends them.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"systole/agent/boot"
	"systole/agent/core"
	"systole/agent/core/controller"
	"systole/agent/guard"
	"systole/agent/heartbeat"
	"systole/agent/nodecalls"
	"systole/agent/runner"
	"systole/agent/server"
	"systole/agent/store"
	"systole/agent/supervisor"
	"systole/attrd"
	"systole/cib"
	"systole/executor"
	"systole/executor/cgroup"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/logbook"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wire"
	"systole/proxy"
)

// Options say which node to be.
type Options struct {
	// Node is the host's name, or the name that stands in for it.
	Node   string
	Root   paths.Root
	Logger *slog.Logger
	// LogProblems returns what is wrong with the log itself.
	LogProblems func(node string) []string
	// Metrics is the address at which a controller serves Prometheus, or empty for none.
	Metrics string
	// Web serves the HTTP API on a controller until its context ends. It may be nil.
	Web func(context.Context, WebHost)
}

// daemon is a controller's agent.
type daemon struct {
	server.Config
	claim     *boot.Claim
	server    *server.Server
	book      *logbook.Book
	links     *proxy.Host
	promises  guard.Promises
	guard     watchdogHolder
	numbering numbering
	alerts    *alerts
	// lastAttributes are this node's when its boot ended.
	lastAttributes []api.Attribute
	// tasks run until the agent ends. An error from one ends it.
	tasks []func(context.Context) error
	// hasEnded reports whether the tasks have been told to end.
	hasEnded func() bool
}

func run(ctx context.Context, options Options) error {
	book, finishLog := keepLog(&options)
	defer finishLog()
	if settings.IsRemote(options.Root) {
		return runRemote(ctx, options, book)
	}
	cluster, err := settings.Load(options.Root)
	if err != nil {
		return misconfigured(err)
	}
	self, err := cluster.Self(options.Node)
	if err != nil {
		return misconfigured(err)
	}
	d := &daemon{Config: server.Config{Self: self.Name, Root: options.Root, Settings: cluster, Logger: options.Logger}}
	d.book = book
	if d.Keys, err = keys.Load(options.Root); err != nil {
		return misconfigured(err)
	}
	if d.claim, err = boot.Begin(options.Root, options.Logger); err != nil {
		return err
	}
	defer func() { _ = d.claim.Release() }()
	signals := supervisor.Signals()
	if err := d.assemble(options); err != nil {
		return err
	}
	defer d.links.Close() // after the executor has ended, which would take this for a failure
	d.serveMetrics(options.Metrics)
	d.hostWeb(options.Web)
	return d.serve(ctx, signals)
}

func (d *daemon) assemble(options Options) (err error) {
	d.NetworkProblems = d.networkProblems
	d.Problems = func() []string {
		return slices.Concat(d.Store.View().Problems, d.guard.problems(), d.networkProblems(), options.LogProblems(d.Self))
	}
	if d.Mesh, err = wire.NewMesh(d.meshConfig()); err != nil {
		return err
	}
	if d.Store, err = store.Open(store.Config{
		Root: d.Root, Settings: d.Settings, Self: d.Self, Identity: d.claim.Identity, Mesh: d.Mesh, Logger: d.Logger,
		Announced: func(node string) int { return d.Attributes.Protocol(node) },
	}); err != nil {
		return err
	}
	d.prepareAlerts()
	d.watchNumbering()
	cgroups := cgroup.Own(d.Root)
	if d.Executor, err = executor.New(executor.Config{
		Recorded: func(resource string, result cib.Operation) { d.alerts.result(d.Self, resource, result) },
		Node:     d.Self, Root: d.Root, Boot: d.claim.Boot, Logger: d.Logger,
		Connections: d.hostRemotes(), GuestCredential: d.credential, Cgroups: cgroups,
		FetchSecrets: func(ctx context.Context, _ string) { d.server.CatchUpSecrets(ctx) },
		Ran:          d.book.Ran,
	}); err != nil {
		return err
	}
	d.Fences = d.Executor.Fencer()
	d.Heartbeats = heartbeat.New(heartbeat.Config{
		Self: d.Self, Identity: d.claim.Identity, Store: d.Store.View, Mesh: d.Mesh, Problems: d.Problems, Cues: d.Store.Beats(),
		Send: func(node string, payload []byte) { d.Attributes.SendDatagram(node, payload) },
	})
	d.Runner = runner.New(runner.Config{
		Self: d.Self, Identity: d.claim.Identity, Store: d.Store, Heartbeats: d.Heartbeats, Fences: d.Fences, Logger: d.Logger,
		Attributes: d.published, Dial: d.dial, Updated: d.alerts.remoteResults,
	})
	if d.Attributes, err = attrd.New(attrd.Config{
		Self: d.Self, Boot: d.claim.Boot, Root: d.Root, Settings: d.Settings, Keys: d.Keys, Mesh: d.Mesh, Logger: d.Logger,
		OnChange: d.attributesChanged, OnDatagram: d.Heartbeats.Receive,
		OnProbe: func(packet []byte) { d.server.Probed(packet) },
	}); err != nil {
		return err
	}
	d.server = server.New(d.Config)
	d.server.DialRemote = d.links.Dial
	nodecalls.Node{Name: d.Self, Root: d.Root, Boot: d.claim.Boot, Book: d.book, Cgroups: cgroups}.Handle(d.server.Mux)
	listener, err := api.ListenLocal(d.Root.Socket())
	if err != nil {
		return err
	}
	d.tasks = append(d.tasks, d.Mesh.Run, d.Store.Run, d.Attributes.Run, d.Heartbeats.Run, d.server.Run, d.server.KeepSecrets,
		func(ctx context.Context) error {
			d.Executor.Run(ctx)
			return nil
		},
		func(ctx context.Context) error {
			api.ServeLocal(ctx, listener, d.Self, d.server)
			return nil
		})
	d.loadCarryOver()
	d.serveSessions()
	d.handleCredentials()
	d.followLedger()
	d.keepWatchdog()
	d.keepInputs()
	d.paceCollector()
	d.logEvents()
	d.followAlerts()
	return nil
}

func (d *daemon) published(node string) (attributes cib.Pairs) {
	_, pairs := d.Attributes.Published(node)
	attributes = slices.Grow(attributes, len(pairs))
	for _, pair := range pairs {
		attributes = append(attributes, cib.Pair(pair))
	}
	return attributes
}

func (d *daemon) dial(ctx context.Context, s controller.Session) (net.Conn, error) {
	if s.Via != "" {
		return d.links.Dial(ctx, s.Via, s.Node)
	}
	return d.Mesh.Dial(ctx, s.Node, sessionService)
}

// serve runs the tasks and the runner, and then ends the agent as the reason for its exit calls for.
func (d *daemon) serve(ctx context.Context, signals <-chan os.Signal) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	group, running := errgroup.WithContext(ctx)
	d.hasEnded = func() bool { return running.Err() != nil }
	for _, task := range d.tasks {
		group.Go(func() error { return task(running) })
	}
	group.Go(func() error {
		d.handleSignals(running, signals, stop)
		return nil
	})
	d.Logger.Info("the agent has started", "node", d.Self, "cluster", d.Settings.Cluster)

	reason := d.Runner.Run(running)
	if reason != core.Stay {
		d.guard.disarm()
		d.retire(running)
	}
	stop(nil)
	err := group.Wait()
	switch {
	case reason == core.Left:
		d.Logger.Info("this node has left the cluster")
		return errors.Join(d.saveCarryOver(), d.claim.End())
	case reason == core.Expelled:
		return errors.Join(ErrExpelled, d.claim.End())
	case reason == core.Restart:
		return errors.Join(ErrRestart, d.claim.End())
	case errors.Is(context.Cause(ctx), ErrRestart):
		return ErrRestart
	}
	return err
}
