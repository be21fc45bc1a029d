package watch

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"systole/cib"
	"systole/executor/process"
)

// A daemon is a process that has outlived its parent, and so has become a child of
// init. Its own children, such as a server's workers, are its business and are not watched.
//
// A daemon belongs to the resource whose cgroup holds it. One that has left that cgroup, as
// through su, or that never had one, belongs to the resource that its environment names.
// If it has overwritten or cleared that too, it is suspected to belong to each resource whose
// action was running when it began. None of this needs a record across restarts.

// mostDaemons is how many daemons one search adds to a resource that was started here, oldest first.
const mostDaemons = 8

type daemon struct {
	began time.Duration
	// owner is the resource that its cgroup or its environment names, or "".
	owner string
}

// findDaemons adds to a resource the daemons that it may have left since a moment, or at any time for 0.
func (w *Watcher) findDaemons(r *resource, params cib.Pairs, since time.Duration) {
	var own, unclaimed []*daemon
	for _, pid := range process.Orphans() {
		switch d := w.daemon(pid); {
		case d == nil:
		case d.owner == r.id:
			own = append(own, d)
		case d.owner == "" && d.began+process.Tick > since:
			unclaimed = append(unclaimed, d)
		}
	}
	for _, p := range params {
		if d := w.daemon(pidIn(p)); d != nil {
			r.daemons[d] = true
		}
	}
	found := slices.Concat(own, unclaimed)
	if since == 0 && len(own)+len(r.daemons) > 0 {
		found = own
	}
	// Of a resource that was found running and that nothing names, any daemon may be the one.
	if since != 0 || len(own) > 0 {
		slices.SortFunc(found, func(a, b *daemon) int { return cmp.Compare(a.began, b.began) })
		found = found[:min(len(found), mostDaemons)]
	}
	for _, d := range found {
		r.daemons[d] = true
	}
}

// pidIn returns the process id in the file that a parameter such as "pidfile" names, or 0.
func pidIn(p cib.Pair) int {
	if !strings.Contains(strings.ToLower(p.Name), "pid") || !filepath.IsAbs(p.Value) || !onMemory(p.Value) {
		return 0
	}
	file, err := os.OpenFile(p.Value, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 32)) // What cannot be read holds no number.
	line, _, _ := strings.Cut(string(head), "\n")
	pid, _ := strconv.Atoi(strings.TrimSpace(line))
	return pid
}

// onMemory reports whether a path is under /run. Reading any other might hang with its storage.
func onMemory(path string) bool {
	path = filepath.Clean(path)
	return strings.HasPrefix(path, "/run/") || strings.HasPrefix(path, "/var/run/")
}

// daemon returns a process, whose end is then waited for. It is nil if the process has ended or cannot be watched.
func (w *Watcher) daemon(pid int) *daemon {
	if d := w.daemons[pid]; d != nil || pid <= 0 {
		return d
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil
	}
	began, runs := process.Began(pid)
	if !runs {
		_ = unix.Close(handle)
		return nil
	}
	d := &daemon{began: began, owner: w.cgroups.Owner(pid)}
	if d.owner == "" {
		d.owner = ownerInEnvironment(pid)
	}
	ended := func() {
		w.release(handle)
		delete(w.daemons, pid)
		for _, r := range w.resources {
			if r.daemons[d] {
				delete(r.daemons, d)
				r.lostDaemon = true
				w.raise(r)
			}
		}
	}
	if w.handle(handle, unix.EPOLLIN, ended) != nil {
		return nil
	}
	w.daemons[pid] = d
	return d
}

// ownerInEnvironment returns the resource that a process's environment names, or "". Reading
// the memory of a process that is stuck on its storage can hang, and must hold no result back.
func ownerInEnvironment(pid int) string {
	const patience = 200 * time.Millisecond
	owner := make(chan string, 1)
	go func() { owner <- process.Variable(pid, "OCF_RESOURCE_INSTANCE") }()
	select {
	case id := <-owner:
		return id
	case <-time.After(patience):
		return ""
	}
}
