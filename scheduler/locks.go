package scheduler

import (
	"time"

	"systole/cib"
)

// readLock keeps a resource for a node that was shut down cleanly, or lets it go
// once the lock has run out.
func (c *cluster) readLock(r *resource, n *node, history *cib.History) {
	if !c.options.ShutdownLock || history.ShutdownLock == 0 {
		return
	}
	if c.lockHolds(history.ShutdownLock) {
		r.lock = n
		return
	}
	c.housekeeping(cib.ActionForget, r, n, "its shutdown lock has expired")
}

func (c *cluster) lockHolds(since int64) bool {
	if c.options.ShutdownLockLimit == 0 {
		return true
	}
	end := time.Unix(since, 0).Add(c.options.ShutdownLockLimit)
	c.recheck(end.Add(time.Second))
	return !c.now.After(end)
}

// applyLock keeps a resource from being recovered elsewhere while its node is shut down.
func (c *cluster) applyLock(r *resource) {
	if !c.options.ShutdownLock || r.isFenceDevice() || r.guest != nil || r.top().replicated() {
		return
	}
	switch n := r.current(); {
	case r.lock != nil && n != nil:
		c.housekeeping(cib.ActionForget, r, r.lock, "it is active, so its shutdown lock is void")
		r.lock = nil
	case len(r.active) == 1 && n.shutdown && !n.unclean && c.lockHolds(unixTime(n.attrs["shutdown"])):
		r.lock = n
	}
	for i := 0; r.lock != nil && i < len(r.scores); i++ {
		if n := c.nodes[r.scores[i].node]; n != r.lock {
			c.adjust(r, n, -cib.Infinity, Cause{CauseOption, "it is locked to " + r.lock.name + ", which was shut down"})
		}
	}
}
