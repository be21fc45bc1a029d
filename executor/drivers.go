package executor

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/cgroup"
	"systole/executor/container"
	"systole/executor/driver"
	"systole/executor/fence"
	"systole/executor/lsb"
	"systole/executor/ocf"
	"systole/executor/process"
	"systole/executor/secrets"
	"systole/executor/systemd"
)

const (
	defaultTimeout = 20 * time.Second
	// overrun is how long past its deadline a driver is waited for. One can be stuck
	// in the kernel, on an agent whose file system hangs.
	overrun = time.Second
)

func timeout(a *cib.Action) time.Duration { return cmp.Or(max(a.Timeout, 0), defaultTimeout) }

// drivers picks the driver for each action.
type drivers struct {
	ocf, systemd, containers, connections Driver
	fencer                                *fence.Runner
	cgroups                               *cgroup.Tree
	secrets                               secretMemory
	fetchSecrets                          func(ctx context.Context, resource string)
}

func newDrivers(config Config, log *slog.Logger) *drivers {
	return &drivers{
		ocf: cmp.Or[Driver](config.Agents, ocf.New(config.Root)), systemd: systemd.New(),
		connections: config.Connections, fencer: fence.NewRunner(log),
		containers:   container.New(container.Config{Root: config.Root, GuestCredential: config.GuestCredential}),
		fetchSecrets: config.FetchSecrets, cgroups: config.Cgroups,
	}
}

func (d *drivers) watchers() []Watcher {
	var watchers []Watcher
	for _, each := range []Driver{d.systemd, d.containers, d.connections} {
		if watcher, ok := each.(Watcher); ok {
			watchers = append(watchers, watcher)
		}
	}
	return watchers
}

// Once runs one action here and now, outside the cluster's control: nothing is
// queued, recorded or repeated. It is for an admin who debugs a resource.
func Once(ctx context.Context, config Config, a *cib.Action) Result {
	once := *a
	if a.Agent.Class == agents.ClassFence && a.Task == cib.TaskMonitor {
		once.Task = cib.TaskStart // which asks the device, where a probe would ask the history
	}
	result := newDrivers(config, cmp.Or(config.Logger, slog.New(slog.DiscardHandler))).run(ctx, &once, cib.Record{}, timeout(a))
	var e Executor
	if a.Agent.Class == agents.ClassOCF && len(a.Params) > 0 && result.Output() != "" {
		// No cluster waits for this result, and without the metadata every parameter would be blanked.
		_, _ = e.metadata.Start(a.Agent).Wait(ctx)
	}
	for _, text := range []*string{&result.Reason, &result.Stdout, &result.Stderr} {
		*text = e.blankPrivate(a, *text)
	}
	return result
}

// run gets an action's result within its time, whatever its driver does.
func (d *drivers) run(ctx context.Context, a *cib.Action, record cib.Record, limit time.Duration) Result {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer := make(chan Result, 1)
	go func() { answer <- d.withSecrets(ctx, a, record) }()
	select {
	case result := <-answer:
		return result
	case <-ctx.Done():
	}
	select {
	case result := <-answer:
		return result
	case <-time.After(overrun):
		return Result{Outcome: cib.OutcomeTimeout, Code: cib.ExitError, Reason: "did not finish in time, and could not be ended"}
	}
}

// withSecrets gives the driver the action's secrets, and keeps them out of its result.
func (d *drivers) withSecrets(ctx context.Context, a *cib.Action, record cib.Record) Result {
	// What runs already has its secrets, so only these actions wait for them.
	bringsUp := a.IsProbe() ||
		slices.Contains([]cib.Task{cib.TaskStart, cib.TaskMigrateFrom, cib.TaskReload, cib.TaskReloadAgent}, a.Task)
	if bringsUp && d.fetchSecrets != nil && secrets.Needed(a.Params) {
		d.fetchSecrets(ctx, cib.BaseName(a.Resource))
	}
	params, values, err := d.secrets.expand(a)
	// A stop is still tried, since its failure would fence the node.
	if err != nil && a.Task != cib.TaskStop {
		return Result{Outcome: cib.OutcomeNoSecrets, Code: cib.ExitInvalidParameter, Reason: err.Error()}
	}
	told := *a
	told.Params = params
	result := d.dispatch(ctx, &told, record)
	if a.Task == cib.TaskStop && result.Succeeded() {
		d.secrets.forget(a.Resource)
	}
	values = append(values, secrets.Named(params, a.SecretParams)...)
	result.Reason, result.Stderr = secrets.Blank(result.Reason, params, values), secrets.Blank(result.Stderr, params, values)
	result.Stdout = secrets.Blank(result.Stdout, params, values)
	return result
}

func (d *drivers) dispatch(ctx context.Context, a *cib.Action, record cib.Record) Result {
	switch class := agents.Concrete(a.Agent).Class; {
	case a.Agent.IsConnection() && d.connections != nil:
		return d.connections.Run(ctx, a)
	case a.Agent.IsConnection() && (a.IsProbe() || a.Task == cib.TaskStop):
		return notRunning(a)
	case a.Agent.IsConnection():
		return driver.Exitf(cib.ExitNotInstalled, "this node cannot host a connection to a remote node")
	case agents.IsContainer(a.Agent):
		return d.containers.Run(ctx, a)
	case class == agents.ClassSystemd:
		return d.systemd.Run(ctx, a)
	case class == agents.ClassLSB:
		return d.runScript(ctx, lsb.Driver{}, a)
	case class == agents.ClassOCF:
		return d.runScript(ctx, d.ocf, a)
	case class == agents.ClassFence:
		return d.fenceDevice(ctx, a, record)
	default:
		return Result{
			Outcome: cib.OutcomeNotInstalled, Code: cib.ExitNotInstalled, Reason: "there is no resource class " + class, Unrunnable: true,
		}
	}
}

// runScript runs an action that may leave a daemon behind in its resource's cgroup, which lasts while one is left.
// Monitors stay outside, so that they do not count as the service's own use of the machine.
func (d *drivers) runScript(ctx context.Context, script Driver, a *cib.Action) Result {
	if a.Task == cib.TaskMonitor {
		return script.Run(ctx, a)
	}
	defer d.cgroups.Prune(a.Resource)
	if a.Task != cib.TaskStop {
		ctx = process.InCgroup(ctx, d.cgroups.Make(a.Resource))
	}
	return script.Run(ctx, a)
}

// notRunning answers a probe or a stop of something that is not running.
func notRunning(a *cib.Action) Result {
	if a.Task == cib.TaskStop {
		return Result{}
	}
	return driver.Exit(cib.ExitNotRunning)
}

// fenceDevice runs a fence device as a resource. Any node can use a device whether
// or not it is started: where it is started is only where it is monitored.
func (d *drivers) fenceDevice(ctx context.Context, a *cib.Action, record cib.Record) Result {
	switch {
	case a.Task == cib.TaskStop, a.Task == cib.TaskMonitor && !deviceStarted(record.History):
		return notRunning(a)
	case a.IsProbe():
		return Result{}
	case a.Task != cib.TaskStart && a.Task != cib.TaskMonitor:
		return driver.Exitf(cib.ExitUnimplemented, "a fence device has no action %s", a.Task)
	}
	if err := d.fencer.Monitor(ctx, cib.FenceDevice{ID: a.Resource, Agent: a.Agent, Params: a.Params}, timeout(a)); err != nil {
		return driver.NotRun(ctx, err)
	}
	return Result{}
}

// deviceStarted reports whether a fence device's last start here succeeded, and no stop has followed.
func deviceStarted(history cib.History) bool {
	last := history.Slot(cib.LastSlot(history.ID))
	return last != nil && last.Outcome == cib.OutcomeDone && last.Code == cib.ExitOK && last.Leaves(cib.Stopped) == cib.Active
}
