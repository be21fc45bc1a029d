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
	"systole/cib/fencing"
	"systole/executor/fence"
	"systole/executor/fence/sbd"
	"systole/internal/paths"
	"systole/internal/wake"
)

// DeviceVariable names a node's watchdog, if that is neither sbd's nor /dev/watchdog.
const DeviceVariable = "SYSTOLE_WATCHDOG"

// Config is what a Guard needs.
type Config struct {
	Node string
	// Boot and Incarnation name this run of the agent. A remote node, whose clock is its machine's, gives only the boot.
	Boot, Incarnation uint64
	Root              paths.Root
	Logger            *slog.Logger
	// Now reads the monotonic clock of the lease in the terms.
	Now func() time.Duration
}

// Terms is what the cluster asks of a node, and grants it.
type Terms struct {
	watchdog.Terms
	// DiskList is the fence device's list of disks, or "" for sbd's.
	DiskList string
}

// TermsOf returns the terms that follow from the configuration alone.
func TermsOf(guarding fencing.Guarding) Terms {
	return Terms{watchdog.Terms{Alone: guarding.Watchdog, Shared: guarding.Shared}, guarding.Disks}
}

// Guard holds a node's watchdog, and watches its slots.
type Guard struct {
	config   Config
	messages chan struct{}

	mu     sync.Mutex
	keeper watchdog.Keeper
	// device is the last that the keeper opened.
	device  *device
	retired bool
	// watched is what watchers were started for, and unwatchable why none was.
	watched     fencing.Guarding
	watchers    []*slotWatcher
	unwatchable error
	unwatch     context.CancelFunc

	problems atomic.Pointer[[]string]
}

// New returns a guard that has armed nothing yet.
func New(config Config) *Guard {
	g := &Guard{config: config, messages: make(chan struct{}, 1), unwatch: func() {}}
	g.problems.Store(new([]string))
	_, err := os.Stat(armedFile(config.Root))
	g.keeper.Inherited = err == nil
	_, err = os.Stat(resetFile(config.Root, config.Boot))
	g.keeper.Resetting = err == nil
	g.keeper.Open = func(timeout time.Duration) (watchdog.Device, error) {
		d, err := openDevice(devicePath(config.Root), config.Root, timeout)
		if err != nil {
			return nil, err
		}
		g.device = d
		return d, nil
	}
	return g
}

func devicePath(root paths.Root) string {
	settings, _ := sbd.ReadSettings(root) // a file that cannot be read names no device
	return filepath.Join(string(root), cmp.Or(os.Getenv(DeviceVariable), settings.Watchdog(), "/dev/watchdog"))
}

// Problems says what keeps the node from fencing itself. It never blocks.
func (g *Guard) Problems() []string { return *g.problems.Load() }

// Messages wakes its receiver when a disk has a message for the node. [Guard.Tend] is then due at once.
func (g *Guard) Messages() <-chan struct{} { return g.messages }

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
func (g *Guard) Tend(ctx context.Context, terms Terms) watchdog.Promise {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retired {
		return terms.Committed
	}
	g.watch(ctx, fencing.Guarding{Shared: terms.Shared, Disks: terms.DiskList})
	readings, problems := g.readDisks(terms)
	promise := g.keeper.Tend(g.config.Now(), terms.Terms, readings)
	g.instructWatchers(terms)
	if terms.Alone && terms.Paired && !terms.Shared {
		problems = append(problems,
			"a pair can fence by watchdog only with a witness or a shared disk; add one, or a fence device")
	}
	if g.keeper.Err != nil {
		problems = append(problems, fmt.Sprintf("the watchdog of %s is not armed: %v", g.config.Node, g.keeper.Err))
	}
	g.problems.Store(&problems)
	return promise
}

// instructWatchers passes on what the node's marks are to say.
func (g *Guard) instructWatchers(terms Terms) {
	// Obedience is a promise for the rest of the boot, so any later run of the agent must know of it first.
	obeyed := g.keeper.Obeyed() && os.WriteFile(resetFile(g.config.Root, g.config.Boot), nil, 0o600) == nil
	for _, watcher := range g.watchers {
		watcher.admitted.Store(terms.Admitted || terms.Committed.Watchdog > 0)
		watcher.needed.Store(g.keeper.NeedsDisks())
		if !watcher.obeyed.Swap(obeyed) && obeyed {
			wake.Nudge(watcher.due)
		}
	}
}

// resetMachine spares the last second of the watchdog's count. A virtual machine that has
// been fenced during a pause would spend that second beside its successor.
func (g *Guard) resetMachine() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.device.resetMachine(); err != nil {
		g.config.Logger.Warn("the reset is left to the watchdog", "error", err)
	}
}

// watch keeps a watcher on each disk that the configuration names.
func (g *Guard) watch(ctx context.Context, wanted fencing.Guarding) {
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
		watcher := &slotWatcher{
			Config: g.config, path: path, due: make(chan struct{}, 1), messages: g.messages, resetMachine: g.resetMachine,
		}
		g.watchers = append(g.watchers, watcher)
		go watcher.run(ctx) // nobody waits for it, since it may be stuck in the kernel
	}
}

func (g *Guard) readDisks(terms Terms) (readings []watchdog.Reading, problems []string) {
	complain := func(err error) {
		problems = append(problems, fmt.Sprintf("%s cannot watch a shared disk: %v", g.config.Node, err))
	}
	if g.unwatchable != nil {
		complain(g.unwatchable)
	}
	for _, watcher := range g.watchers {
		reading, err := watcher.state()
		readings = append(readings, reading)
		if age := g.config.Now() - reading.Began; err == nil && reading.ID != "" && age > cib.WatchdogTimeout(terms.Tolerance) {
			err = fmt.Errorf("%s does not answer", watcher.path)
		}
		if err != nil {
			complain(err)
		}
	}
	return readings, problems
}
