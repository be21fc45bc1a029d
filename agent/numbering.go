package agent

import (
	"context"
	"slices"
	"sync"

	"systole/cib"
	"systole/internal/wake"
)

// numbering gives this boot a number above any that the cluster knows under the node's name. The cluster may know a
// greater one if a reinstalled controller has lost its counter and its clock is behind, or if a copy of the machine
// has booted later. The others would then ignore this boot's heartbeats and attributes as outdated.
type numbering struct {
	// recheck is nudged when this node may have learned of a greater boot.
	recheck chan struct{}
	mu      sync.Mutex
	// offered is true once the boot has answered a session, and so may be admitted.
	offered bool
	// surpassed is true once the boot has been closed for a greater one, and the agent must restart.
	surpassed bool
	// failed is true once a new number could not be stored.
	failed bool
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

// settleNumbering is called before each session. It reports whether this boot may
// answer the session, which it may not if it must take a new number.
func (d *daemon) settleNumbering() bool {
	d.numbering.mu.Lock()
	defer d.numbering.mu.Unlock()
	if d.renumber() {
		wake.Nudge(d.numbering.recheck)
		return false
	}
	d.numbering.offered = true
	return true
}

// renumber closes the boot if a greater one is known, unless this one has been admitted or may hold a resource.
func (d *daemon) renumber() (surpassed bool) {
	n := &d.numbering
	known, _ := d.Attributes.Published(d.Self)
	inLedger := d.Store.View().State.Members[d.Self].Boot
	known = max(known, inLedger)
	if n.surpassed || n.failed || known <= d.claim.Boot {
		return n.surpassed
	}
	admitted := n.offered && inLedger == d.claim.Boot
	if admitted || d.mayHoldResources() {
		return false
	}
	d.Logger.Info("numbering this boot anew, since the cluster knows a later one")
	if err := d.claim.Surpass(known); err != nil {
		d.Logger.Warn("cannot number this boot anew, so this node's attributes are ignored", "error", err)
		n.failed = true
	}
	n.surpassed = !n.failed
	return n.surpassed
}

func (d *daemon) mayHoldResources() bool {
	return slices.ContainsFunc(d.Executor.Records(), func(record cib.Record) bool { return record.History.MayBeActive() })
}
