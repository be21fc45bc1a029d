// Package executor runs actions on this node. It owns the node's recurring
// monitors, its history, its fail counts and the definition that each resource runs
// with. It notes them under /run, so that a restart of the daemon disturbs no service.
//
// Each resource has a queue of orders and a set of monitors, and one goroutine
// while either has work. How a class of resource is run is its driver's business;
// what a result means for the history is the business of package cib.
package executor

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/cgroup"
	"systole/executor/driver"
	"systole/executor/fence"
	"systole/executor/watch"
	"systole/internal/paths"
)

// The contract with drivers, from package driver.
type (
	// Driver runs the actions of one class of resource.
	Driver = driver.Driver
	// Watcher is a Driver that also reports failures by event.
	Watcher = driver.Watcher
	// Result is how a driver's action ended.
	Result = driver.Result
)

// Config is what an executor needs to know.
type Config struct {
	Node string
	Root paths.Root
	// Boot names this boot of the node. Of another's notes, only what may still run is kept.
	Boot   uint64
	Logger *slog.Logger
	// Connections runs ocf:pacemaker:remote. Links die with the process, so after a
	// restart it is asked again to start each one that was started.
	Connections Driver
	// Cgroups, if set, gives each OCF and LSB resource a cgroup.
	Cgroups *cgroup.Tree
	// Agents, if set, runs OCF resources in place of their scripts, so that a
	// benchmark can measure the cluster alone.
	Agents Driver
	// GuestCredential issues the credential of the guest node in a bundle's container.
	GuestCredential func(ctx context.Context, guest string) ([]byte, error)
	// FetchSecrets, if set, brings the node's files of a resource's secrets up to date, as far as it can.
	FetchSecrets func(ctx context.Context, resource string)
	// Recorded, if set, is told of each result that an agent gives, except a
	// monitor's repeats. Like a sink, it must neither block nor call the executor.
	Recorded func(resource string, result cib.Operation)
	// Ran, if set, is told of every run of an agent, and may ask for what it printed, without secrets.
	Ran func(a *cib.Action, result cib.Operation, output func() string)
}

// Executor runs the actions of one node.
type Executor struct {
	config   Config
	log      *slog.Logger
	drivers  *drivers
	metadata agents.Cache
	pace     pace
	watcher  *watch.Watcher
	// repeats counts the monitors that are running, which end with Run.
	repeats sync.WaitGroup

	mu        sync.Mutex
	phase     phase
	floor     cib.Floor
	calls     int
	resources map[string]*resource
	journal   *journal
	tidy      *time.Timer
	attached  *Attachment
}

type phase uint8

const (
	waiting phase = iota // for Run; orders queue up
	running
	ended
)

// New returns an executor with the state that it had before, if the node has not
// rebooted since. Nothing runs before Run.
func New(config Config) (*Executor, error) {
	e := &Executor{
		config: config, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		pace: newPace(), resources: map[string]*resource{},
	}
	e.drivers, e.watcher = newDrivers(config, e.log), watch.New(e.suspect, config.Cgroups, e.log)
	e.journal = &journal{path: config.Root.Run("executor.journal"), boot: config.Boot, log: e.log}
	floor, notes, err := e.journal.read()
	if err != nil {
		return nil, err
	}
	e.floor = floor
	for _, n := range notes {
		e.restore(n)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.journal.rewrite(e.floor, e.notes())
	e.tidy = time.AfterFunc(tidyAfter, e.tidyJournal)
	return e, nil
}

// Run carries out orders and monitors until ctx ends. It then ends the monitors
// and nothing else: services stay up, and an agent that is in the middle of an
// order goes on, for the next executor to find.
func (e *Executor) Run(ctx context.Context) {
	var watchers sync.WaitGroup
	if e.config.Agents == nil {
		watchers.Go(e.watcher.Listen(ctx))
	}
	e.mu.Lock()
	e.phase = running
	for _, r := range e.resources {
		e.wake(r)
	}
	e.mu.Unlock()

	for _, watcher := range e.drivers.watchers() {
		watchers.Go(func() { watcher.Watch(ctx, e.suspect) })
	}
	<-ctx.Done()

	e.mu.Lock()
	e.phase = ended
	for _, r := range e.resources {
		r.pauseMonitors()
	}
	e.detach()
	e.tidy.Stop()
	e.journal.close()
	e.mu.Unlock()
	e.repeats.Wait()
	watchers.Wait()
}

// Records returns what is known of each resource, in order of name.
func (e *Executor) Records() []cib.Record {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.report().Records
}

// Fencer returns the runner that monitors this node's fence devices. Fencing
// through it takes precedence over those monitors.
func (e *Executor) Fencer() *fence.Runner { return e.drivers.fencer }

func (e *Executor) report() cib.Report {
	var report cib.Report
	for _, name := range slices.Sorted(maps.Keys(e.resources)) {
		r := e.resources[name]
		if !r.record.Empty() {
			report.Records = append(report.Records, r.record)
		}
		for _, j := range r.queue {
			report.InFlight = append(report.InFlight, j.Order)
		}
	}
	return report
}
