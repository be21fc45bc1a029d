// Package watch tells the executor when an OCF or LSB resource may have failed, so
// that its monitor need not wait for its interval. It listens for three events: a
// daemon ends, an address or link goes away, and a file system is unmounted.
//
// It only raises suspicions, and the agent's monitor gives the verdict. A missed
// event therefore costs one interval, and a false alarm two runs of the monitor.
// While nothing happens it uses no processor time.
package watch

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"systole/cib"
	"systole/executor/cgroup"
	"systole/executor/process"
)

// secondLook is when a suspicion is raised again. At first a dead process may not
// have been reaped, or its children may still answer.
const secondLook = 300 * time.Millisecond

// Watcher follows the resources of one node.
type Watcher struct {
	suspect func(resource string)
	cgroups *cgroup.Tree
	log     *slog.Logger

	mu        sync.Mutex
	resources map[string]*resource
	// daemons are by process id, and handlers by the file descriptor whose event they take.
	daemons  map[int]*daemon
	handlers map[int]func()
	// epoll is -1 while the watcher is not listening.
	epoll int
	// suspected are the resources to report once the lock is given up.
	suspected []string
	mounts    map[string]bool
}

// resource is what is watched for one resource.
type resource struct {
	id string
	// names are the values of its parameters, which may be addresses, links or mount points.
	names   map[string]bool
	daemons map[*daemon]bool
	// since is the process.Uptime at which its start began, or 0 if it was found running.
	since time.Duration
	// lostDaemon is true if one of its daemons has ended since they were last looked for.
	lostDaemon bool
	// searchedUntil spaces the searches for a lost daemon's successor.
	searchedUntil time.Duration
	again         *time.Timer
}

// New returns a watcher that calls suspect with the name of each resource that should be monitored now.
func New(suspect func(resource string), cgroups *cgroup.Tree, log *slog.Logger) *Watcher {
	return &Watcher{
		suspect: suspect, cgroups: cgroups, log: log, epoll: -1,
		resources: map[string]*resource{}, daemons: map[int]*daemon{}, handlers: map[int]func(){},
	}
}

// Running notes that an agent has answered that its resource runs. began is the
// process.Uptime at which the action began.
func (w *Watcher) Running(a *cib.Action, began time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.epoll < 0 {
		return
	}
	r, known := w.resources[a.Resource]
	if !known {
		r = &resource{id: a.Resource, daemons: map[*daemon]bool{}}
		w.resources[r.id] = r
		if a.Task == cib.TaskStart {
			r.since = began
		}
	}
	switch {
	case !known:
		w.findDaemons(r, a.Params, r.since)
	case a.Task != cib.TaskMonitor:
		w.findDaemons(r, a.Params, began)
	case r.lostDaemon && r.maySearch():
		// It runs although a daemon has ended, which may have handed over to another.
		w.findDaemons(r, a.Params, r.since)
	default:
		return
	}
	r.lostDaemon, r.names = false, namesIn(a.Params)
}

func namesIn(params cib.Pairs) map[string]bool {
	names := map[string]bool{}
	for _, p := range params {
		if filepath.IsAbs(p.Value) {
			names[mountName(p.Value)] = true
		} else {
			names[addressName(strings.TrimSpace(p.Value))] = true
		}
	}
	return names
}

// maySearch allows a few searches at once, and then one a minute. So a service that
// leaves a process behind for each request cannot keep its monitor running.
func (r *resource) maySearch() bool {
	const burst, every = 3, time.Minute
	now := process.Uptime()
	if r.searchedUntil > now+(burst-1)*every {
		return false
	}
	r.searchedUntil = max(r.searchedUntil, now) + every
	return true
}

// Forget ends the watch over a resource.
func (w *Watcher) Forget(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.resources[id]; r != nil && r.again != nil {
		r.again.Stop()
	}
	delete(w.resources, id)
}

func (w *Watcher) raise(r *resource) {
	w.suspected = append(w.suspected, r.id)
	if r.again == nil {
		r.again = time.AfterFunc(secondLook, func() { w.suspect(r.id) })
	} else {
		r.again.Reset(secondLook)
	}
}

// raiseNamed suspects the resources that have a parameter with this value.
func (w *Watcher) raiseNamed(name string) {
	for _, r := range w.resources {
		if r.names[name] {
			w.raise(r)
		}
	}
}

// Listen subscribes to the kernel's events, and returns the function that handles them
// until ctx ends. What the kernel does not offer is left to the monitors' intervals.
func (w *Watcher) Listen(ctx context.Context) (run func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		w.log.Warn("failures of OCF and LSB resources will be noticed only by their monitors", "error", err)
		return func() {}
	}
	w.epoll = epoll
	ending, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		err = w.handle(ending, unix.EPOLLIN, func() {})
	}
	if err != nil {
		w.log.Warn("failures of OCF and LSB resources will be noticed only by their monitors", "error", err)
		return w.close
	}
	if err := errors.Join(w.listenToNetwork(), w.listenToMounts()); err != nil {
		w.log.Warn("a lost address or mount may be noticed only by its resource's monitor", "error", err)
	}
	return func() {
		defer w.close()
		var waking sync.WaitGroup
		defer waking.Wait()
		waking.Go(func() {
			<-ctx.Done()
			_, _ = unix.Write(ending, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // This fails only if the count overflows.
		})
		for ctx.Err() == nil {
			for _, id := range w.awaitEvents(epoll) {
				w.suspect(id)
			}
		}
	}
}

// awaitEvents handles one batch of events, and returns the resources that they concern.
func (w *Watcher) awaitEvents(epoll int) (suspected []string) {
	var events [32]unix.EpollEvent
	count, _ := unix.EpollWait(epoll, events[:], -1) // A signal interrupts it, with no events.
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range events[:max(count, 0)] {
		w.handlers[int(event.Fd)]()
	}
	suspected, w.suspected = w.suspected, nil
	return suspected
}

// handle has a function called, under the lock, for each event of a file descriptor. The watcher then owns that.
func (w *Watcher) handle(fd int, events uint32, handler func()) error {
	if err := unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	w.handlers[fd] = handler
	return nil
}

func (w *Watcher) release(fd int) {
	// Closing alone would not do, while a child that is being started has a copy.
	_ = unix.EpollCtl(w.epoll, unix.EPOLL_CTL_DEL, fd, nil)
	_ = unix.Close(fd)
	delete(w.handlers, fd)
}

func (w *Watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for fd := range w.handlers {
		w.release(fd)
	}
	_ = unix.Close(w.epoll)
	w.epoll = -1
}
