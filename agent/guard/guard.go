package guard

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/executor/fence"
	"systole/executor/fence/sbd"
	"systole/internal/paths"
)

// DeviceVariable names a node's watchdog, if that is neither sbd's nor /dev/watchdog.
const DeviceVariable = "SYSTOLE_WATCHDOG"

// Config is what a Guard needs.
type Config struct {
	Node   string
	Boot   uint64
	Root   paths.Root
	Logger *slog.Logger
	// Now reads the monotonic clock of [Terms.Lease].
	Now func() time.Duration
}

// Promise is what the others may count on: the timeout of a node's armed watchdog, and the disks that may keep it fed.
type Promise struct {
	Watchdog time.Duration
	Disks    watchdog.DiskSet
}

// Terms is what the cluster asks of a node, and grants it.
type Terms struct {
	fence.Guarding
	// Admitted is true if this boot is, and Paired if the node is one of exactly two controllers.
	Admitted, Paired bool
	// Tolerance, Lease and Grace are as in [watchdog.Situation].
	Tolerance, Lease, Grace time.Duration
	// Committed is the promise that the ledger has of this boot.
	Committed Promise
}

// Binding reports whether the node is asked to fence itself, or is still counted on to.
func (t Terms) Binding() bool { return t.Watchdog || t.Shared || t.Committed.Watchdog > 0 }

// Guard holds a node's watchdog, and watches its slots.
type Guard struct {
	config Config

	mu      sync.Mutex
	keeper  watchdog.Keeper
	retired bool
	// promisedAlone is true once a watchdog has been promised with no disks.
	promisedAlone bool
	// watched is what watchers were started for, and unwatchable why none was.
	watched     fence.Guarding
	watchers    []*slotWatcher
	unwatchable error
	unwatch     context.CancelFunc

	problems atomic.Pointer[[]string]
}

// New returns a guard that has armed nothing yet.
func New(config Config) *Guard {
	g := &Guard{config: config, unwatch: func() {}}
	g.problems.Store(new([]string))
	g.keeper.Open = func(timeout time.Duration) (watchdog.Device, error) {
		return Open(devicePath(config.Root), config.Root.Run("watchdog.feeder"), timeout)
	}
	return g
}

func devicePath(root paths.Root) string {
	settings, _ := sbd.ReadSettings(root) // a file that cannot be read names no device
	return filepath.Join(string(root), cmp.Or(os.Getenv(DeviceVariable), settings.Watchdog(), "/dev/watchdog"))
}

// Problems says what keeps the node from fencing itself. It never blocks.
func (g *Guard) Problems() []string { return *g.problems.Load() }

// Armed reports whether the guard holds the watchdog.
func (g *Guard) Armed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.keeper.Armed()
}

// AwaitsGrace reports whether the watchdog is armed, and would not yet wait for a restart of the agent.
func (g *Guard) AwaitsGrace() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.keeper.AwaitsGrace()
}

// Retire lets the watchdog go for good, once nobody counts on it to end a service.
func (g *Guard) Retire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keeper.Disarm()
	g.unwatch()
	g.retired = true
}

// Tend arms, feeds or disarms the watchdog. Call it several times a second. The slots are watched until the context ends.
func (g *Guard) Tend(ctx context.Context, terms Terms) (promise Promise) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retired {
		return terms.Committed
	}
	g.watch(ctx, terms.Guarding)
	disks, problems := g.readDisks(terms)
	if terms.Shared {
		// A disk that fails changes no promise: the node then has its lease from the cluster alone.
		promise.Disks = cmp.Or(disks.Promise(), terms.Committed.Disks)
	}
	// A node learns of a commit late. Until then it may live on its disks, if it has never promised to do without.
	if terms.Committed.Watchdog == 0 && !g.promisedAlone {
		disks.Committed = promise.Disks
	}
	// Without a disk, each half of a split pair would reset itself.
	alone := terms.Watchdog && !terms.Paired
	if terms.Watchdog && terms.Paired && !terms.Shared {
		problems = append(problems, "a pair can fence by watchdog only with a witness or a shared disk; add one, or a fence device")
	}
	promise.Watchdog = g.keeper.Advance(watchdog.Situation{
		Now: g.config.Now(), Lease: terms.Lease, Tolerance: terms.Tolerance, Grace: terms.Grace, Disks: disks,
		Wanted: terms.Admitted && (alone || promise.Disks != ""), Committed: terms.Committed.Watchdog,
	})
	if g.keeper.Err != nil {
		problems = append(problems, fmt.Sprintf("the watchdog of %s is not armed: %v", g.config.Node, g.keeper.Err))
	}
	g.problems.Store(&problems)
	if promise.Watchdog == 0 {
		return Promise{}
	}
	g.promisedAlone = g.promisedAlone || promise.Disks == ""
	return promise
}

// watch keeps a watcher on each disk that the configuration names.
func (g *Guard) watch(ctx context.Context, wanted fence.Guarding) {
	wanted.Watchdog = false
	if wanted == g.watched && g.unwatchable == nil {
		return
	}
	g.unwatch()
	g.watched, g.watchers, g.unwatchable = wanted, nil, nil
	if !wanted.Shared {
		return
	}
	var disks []string
	disks, g.unwatchable = fence.DiskPaths(g.config.Root, wanted.Disks)
	ctx, g.unwatch = context.WithCancel(ctx)
	for _, path := range disks {
		watcher := &slotWatcher{Config: g.config, path: path}
		g.watchers = append(g.watchers, watcher)
		go watcher.run(ctx) // nobody waits for it, since it may be stuck in the kernel
	}
}

func (g *Guard) readDisks(terms Terms) (disks watchdog.Disks, problems []string) {
	disks.Committed = terms.Committed.Disks
	complain := func(err error) {
		problems = append(problems, fmt.Sprintf("%s cannot watch a shared disk: %v", g.config.Node, err))
	}
	if g.unwatchable != nil {
		complain(g.unwatchable)
	}
	for _, watcher := range g.watchers {
		watcher.admitted.Store(terms.Admitted || terms.Committed.Watchdog > 0)
		reading, err := watcher.state()
		disks.Readings = append(disks.Readings, reading)
		if age := g.config.Now() - reading.Began; err == nil && reading.ID != "" && age > cib.WatchdogTimeout(terms.Tolerance) {
			err = fmt.Errorf("%s does not answer", watcher.path)
		}
		if err != nil {
			complain(err)
		}
	}
	return disks, problems
}
