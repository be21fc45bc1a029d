package container

import (
	"context"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"golang.org/x/sys/unix"

	"systole/executor/systemd"
	"systole/internal/wake"
)

// engineLag is how long an engine may go on calling a dead container running.
const engineLag = 5 * time.Second

// watched is a container that was last seen running.
type watched struct {
	engine *engine
	id     string
	pid    int
	// process is a handle on its first process, or nil if that is out of sight. The
	// kernel tells of its end before the engine does, and also while that is down.
	process *os.File
	ended   time.Time
}

func (j job) watch(found *container.InspectResponse) {
	j.mu.Lock()
	defer j.mu.Unlock()
	resource := j.action.Resource
	if old := j.watched[resource]; old != nil && old.id == found.ID && old.pid == found.State.Pid {
		return
	}
	j.forgetLocked(resource)
	w := &watched{engine: j.engine, id: found.ID, pid: found.State.Pid, process: openProcess(found.State.Pid, found.ID)}
	j.watched[resource] = w
	if w.process != nil {
		go j.awaitEnd(resource, w)
	}
	if !j.followed[j.engine] {
		j.followed[j.engine] = true
		j.wanted <- j.engine
	}
}

// openProcess returns a handle on a process, if that belongs to the container.
func openProcess(pid int, id string) *os.File {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil
	}
	if groups, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup"); !strings.Contains(string(groups), id) {
		unix.Close(fd)
		return nil
	}
	return os.NewFile(uintptr(fd), "pidfd")
}

func (d *Driver) awaitEnd(resource string, w *watched) {
	handle, err := w.process.SyscallConn()
	if err == nil {
		err = handle.Read(func(fd uintptr) bool {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n > 0
		})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	w.process.Close()
	if err != nil {
		w.process = nil
		return
	}
	w.ended = time.Now()
	select {
	case d.ended <- resource:
	default: // the engine's event follows
	}
}

func (d *Driver) forget(resource string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forgetLocked(resource)
}

func (d *Driver) forgetLocked(resource string) {
	if w := d.watched[resource]; w != nil && w.process != nil {
		w.process.Close()
	}
	delete(d.watched, resource)
}

func (d *Driver) justEnded(resource string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.watched[resource]
	return w != nil && time.Since(w.ended) < engineLag
}

func (d *Driver) stillRuns(resource string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.watched[resource]
	return w != nil && w.process != nil && w.ended.IsZero()
}

// Watch implements driver.Watcher.
func (d *Driver) Watch(ctx context.Context, suspect func(resource string)) {
	var followers sync.WaitGroup
	defer followers.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case resource := <-d.ended:
			suspect(resource)
		case e := <-d.wanted:
			followers.Go(func() { d.follow(ctx, e, suspect) })
			followers.Go(func() { e.holdAtShutdown(ctx) })
		}
	}
}

// holdAtShutdown keeps systemd from ending the engine's containers at a shutdown before the cluster
// has demoted what runs in them, and stopped what depends on them.
func (e *engine) holdAtShutdown(ctx context.Context) {
	for !e.elsewhere && systemd.HoldAtShutdown(ctx, e.scopes) != nil {
		if !wake.After(ctx, time.Minute) {
			return
		}
	}
}

// follow reads an engine's events. Whenever the stream opens, every container is
// suspect, since anything may have happened before.
func (d *Driver) follow(ctx context.Context, e *engine, suspect func(resource string)) {
	about := func(id string) {
		for _, resource := range d.resourcesOf(e, id) {
			suspect(resource)
		}
	}
	for ok := true; ok; ok = wake.After(ctx, 5*retryPause) {
		_ = e.try(ctx, func(c *client.Client) error {
			messages, broken := c.Events(ctx, events.ListOptions{Filters: filters.NewArgs(filters.Arg("type", "container"))})
			about("")
			for {
				select {
				case err := <-broken:
					return unreachable{err}
				case m := <-messages:
					switch action, _, _ := strings.Cut(string(m.Action), ":"); action {
					case "die", "died", "destroy", "remove", "pause", "health_status":
						about(m.Actor.ID)
					}
				}
			}
		})
	}
}

// resourcesOf returns the resource that has a container, or for "" all of an engine's.
func (d *Driver) resourcesOf(e *engine, id string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var resources []string
	for resource, w := range d.watched {
		if w.engine == e && (id == "" || w.id == id) {
			resources = append(resources, resource)
		}
	}
	return resources
}
