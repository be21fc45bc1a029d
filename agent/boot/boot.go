// Package boot tells a node's boots, and the runs of its agent, apart.
//
// The kernel's boot id will not do, since containers and namespaces share their
// host's. A token under /run names the boot, and a counter on disk keeps later
// boots greater even if the wall clock steps back.
package boot

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"systole/agent/core/liveness"
	"systole/internal/paths"
)

// Both files hold a format version, a boot and an incarnation.
const (
	format   = "1 %d %d\n"
	fileName = "boot"
)

// spacing is the gap between two boot numbers, which leaves room for the incarnations of a boot.
const spacing = 1 << 24

// Claim is the lock that makes a process the node's only agent.
type Claim struct {
	liveness.Identity
	root paths.Root
	lock *os.File
}

// Begin makes this process the node's agent, or fails if another one is.
func Begin(root paths.Root, log *slog.Logger) (*Claim, error) {
	if err := errors.Join(os.MkdirAll(root.Run(), 0o755), os.MkdirAll(root.State(), 0o700)); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(root.Run("agent.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("another agent is running on this node: it holds %s", lock.Name()), lock.Close())
	}
	id, sameBoot := read(root.Run(fileName))
	if !sameBoot {
		last, _ := read(root.State(fileName))
		id.Boot = max(last.Boot+spacing, uint64(max(0, time.Now().UnixNano())))
		id.Incarnation = id.Boot
		if err := write(root.State(fileName), id); err != nil {
			log.Warn("cannot count this boot on disk, so the wall clock alone orders it", "error", err)
		}
	}
	id.Incarnation++
	id.Machine = machine()
	if err := write(root.Run(fileName), id); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Claim{id, root, lock}, nil
}

// Release lets another agent run, in the same boot.
func (c *Claim) Release() error { return c.lock.Close() }

// End closes the boot, after a departure or a fencing: to the cluster, the next
// agent is a node that has booted again.
func (c *Claim) End() error { return os.Remove(c.root.Run(fileName)) }

// Surpass closes the boot, and gives the next boot a number above the given one. A
// node needs that if it has lost its counter and its clock is behind.
func (c *Claim) Surpass(boot uint64) error {
	if err := write(c.root.State(fileName), liveness.Identity{Boot: boot}); err != nil {
		return err
	}
	return c.End()
}

func read(path string) (id liveness.Identity, ok bool) {
	text, err := os.ReadFile(path)
	if err == nil {
		_, err = fmt.Sscanf(string(text), format, &id.Boot, &id.Incarnation)
	}
	if err != nil {
		return liveness.Identity{}, false
	}
	return id, true
}

func write(path string, id liveness.Identity) error {
	if err := os.WriteFile(path+".new", fmt.Appendf(nil, format, id.Boot, id.Incarnation), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
