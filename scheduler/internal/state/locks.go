package state

import (
	"time"

	"systole/cib"
)

// Lock returns the node that shutdown-lock keeps the resource for, or nil. That node is down, or shutting down.
func (c *condition) Lock() *Node { return c.lock }

// RecordedLock returns the node whose history holds a shutdown lock on the resource that has not expired, or nil.
func (c *condition) RecordedLock() *Node { return c.recordedLock }

// readLock keeps a resource for a node that was shut down cleanly, or lets it go once the lock has expired.
func (c *Cluster) readLock(r *Resource, n *Node, history *cib.History) {
	switch {
	case !c.options.ShutdownLock || history.ShutdownLock == 0:
	case c.lockHolds(history.ShutdownLock):
		r.recordedLock = n
	default:
		c.addChore(cib.ActionForget, r, n, "its shutdown lock has expired")
	}
}

func (c *Cluster) lockHolds(since int64) bool {
	if c.options.ShutdownLockLimit == 0 {
		return true
	}
	end := time.Unix(since, 0).Add(c.options.ShutdownLockLimit)
	c.recheck(end.Add(time.Second))
	return !c.now.After(end)
}

// applyShutdownLocks locks each resource to the node that it was last active on, if that node shuts down cleanly.
func (c *Cluster) applyShutdownLocks() {
	if !c.options.ShutdownLock {
		return
	}
	for r := range c.Primitives() {
		switch {
		case r.IsFenceDevice() || r.IsConnection() || r.Top().Replicated():
		case len(r.active) == 0:
			r.lock = r.recordedLock
		case r.recordedLock != nil:
			c.addChore(cib.ActionForget, r, r.recordedLock, "it is active, so its shutdown lock is void")
		case len(r.active) == 1 && c.locksItsResources(r.active[0]):
			r.lock = r.active[0]
		}
	}
}

func (c *Cluster) locksItsResources(n *Node) bool {
	return n.liveness.ShuttingDown && !n.liveness.Unclean && c.lockHolds(n.ShutdownTime())
}
