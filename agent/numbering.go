package agent

import (
	"context"
	"sync"

	"systole/internal/wake"
)

// numbering gives a reinstalled controller a boot above its earlier ones. It has
// lost their count, and if its clock is behind too, the others would ignore its
// heartbeats and attributes as those of a boot gone by.
type numbering struct {
	// recheck is nudged when this node may have learned of a greater boot.
	recheck chan struct{}
	mu      sync.Mutex
	// settled is true once the node may have acted in this boot, which must then keep its number.
	settled bool
	// surpassed is true once the boot has been closed for a greater one, and the agent must restart.
	surpassed bool
}

func (d *daemon) watchNumbering() {
	d.numbering.recheck = make(chan struct{}, 1)
	d.tasks = append(d.tasks, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-d.numbering.recheck:
			}
			d.numbering.mu.Lock()
			surpassed := d.renumber()
			d.numbering.mu.Unlock()
			if surpassed {
				d.guard.disarm()
				return ErrRestart
			}
		}
	})
}

// settleNumbering comes before each session. It reports whether the boot may be offered.
func (d *daemon) settleNumbering() bool {
	d.numbering.mu.Lock()
	defer d.numbering.mu.Unlock()
	if d.renumber() {
		wake.Nudge(d.numbering.recheck)
		return false
	}
	d.numbering.settled = true
	return true
}

// renumber closes the boot if a greater one is known and nothing has been done in this one.
func (d *daemon) renumber() (surpassed bool) {
	n := &d.numbering
	if n.settled || n.surpassed {
		return n.surpassed
	}
	if known, _ := d.Attributes.Published(d.Self); known > d.claim.Boot && len(d.Executor.Records()) == 0 {
		d.Logger.Info("numbering this boot anew, since the cluster knows a later one")
		if err := d.claim.Surpass(known); err != nil {
			d.Logger.Warn("cannot number this boot anew, so this node's attributes are ignored", "error", err)
			n.settled = true
		}
		n.surpassed = !n.settled
	}
	return n.surpassed
}
