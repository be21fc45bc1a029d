package guard

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"systole/agent/core/watchdog"
	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/fence/sbd"
	"systole/internal/wake"
)

const (
	// reopenPause is how long a disk that has failed is left alone.
	reopenPause = 500 * time.Millisecond
	// readsPerLease is how often a slot is read in the time that one read is good for.
	readsPerLease = 4
)

// slotWatcher reads a node's slot on one shared disk, on a goroutine of its own, since a disk may hang.
type slotWatcher struct {
	Config
	path string
	// admitted is true once this boot is admitted. From then on the others may count on a message.
	admitted atomic.Bool
	// needed is true while the node needs a lease from the disk, and obeyed once it is to say that it resets.
	needed, obeyed atomic.Bool
	// due ends the pause between two reads, and messages wakes the guard.
	due, messages chan struct{}
	// resetMachine is called once the disk says that the node has obeyed.
	resetMachine func()

	mu      sync.Mutex
	reading watchdog.Reading
	err     error
}

func (w *slotWatcher) state() (watchdog.Reading, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reading, w.err
}

func (w *slotWatcher) setError(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = err
}

func (w *slotWatcher) run(ctx context.Context) {
	for {
		w.setError(w.watch(ctx))
		if !wake.After(ctx, reopenPause) {
			return
		}
	}
}

// watch reads the slot until the disk fails or the context ends.
func (w *slotWatcher) watch(ctx context.Context) error {
	disk, err := sbd.Open(w.path)
	if err != nil {
		return err
	}
	defer disk.Close()
	index, err := w.takeSlot(ctx, disk)
	if err != nil {
		return err
	}
	for {
		if err := w.poll(disk, index); err != nil {
			return err
		}
		w.setError(nil)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.due:
		case <-time.After(readInterval(disk)):
		}
	}
}

// timeoutOf is the least that the node's watchdog can be set to.
func timeoutOf(disk *sbd.Disk) time.Duration { return max(disk.Watchdog, cib.DiskWatchdogTimeout(0)) }

func readInterval(disk *sbd.Disk) time.Duration {
	return min(watchdog.DiskLease(timeoutOf(disk))/readsPerLease, time.Second)
}

// takeSlot returns the index of the node's slot, once any message for an earlier boot is cleared from it.
// A file under /run then says so, since a message that the agent finds after a restart is meant for it.
func (w *slotWatcher) takeSlot(ctx context.Context, disk *sbd.Disk) (index int, err error) {
	marker := w.Root.Run("slot-" + disk.ID() + url.PathEscape(w.path)) // the oldest disks all have the same id
	content, _ := os.ReadFile(marker)                                  // it is absent in a new boot
	var boot uint64
	if _, err := fmt.Sscan(string(content), &boot, &index); err == nil && boot == w.Boot {
		return index, nil
	}
	if index, err = disk.Allocate(w.Node); err != nil {
		return 0, err
	}
	for {
		admitted := w.admitted.Load()
		slot, err := disk.Slot(index)
		if err == nil && slot.Message != sbd.Clear && slot.BelongsTo(w.Node) {
			w.Logger.Info("clearing a message for an earlier boot", "disk", w.path, "message", slot.Message, "from", slot.From)
			err = disk.Send(index, sbd.Clear, w.Node)
		}
		switch {
		case err != nil:
			return 0, err
		case admitted:
			return index, os.WriteFile(marker, fmt.Appendln(nil, w.Boot, index), 0o600)
		case !wake.After(ctx, readInterval(disk)):
			return 0, ctx.Err()
		}
	}
}

var errSlotLost = errors.New("this node's slot has been given to another")

// read never clears a message, not even a harmless one, since that could overwrite a reset.
func (w *slotWatcher) read(disk *sbd.Disk, index int) (sbd.Slot, error) {
	began := w.Now()
	slot, err := disk.Slot(index)
	switch {
	case err != nil:
		return slot, err
	case !slot.BelongsTo(w.Node):
		return slot, fmt.Errorf("%s: %w", w.path, errSlotLost)
	}
	w.mu.Lock()
	news := slot.Message.Fences() && !w.reading.Reset
	w.reading = watchdog.Reading{
		ID: disk.ID(), Timeout: disk.Watchdog, Began: began, Marked: w.marked(slot), Reset: news || w.reading.Reset,
	}
	w.mu.Unlock()
	if news {
		w.Logger.Error("this node is being fenced through a shared disk", "disk", w.path, "message", slot.Message, "from",
			slot.From)
		wake.Nudge(w.messages)
	}
	return slot, nil
}

// marked returns the time up to which this run of the agent has marked a slot.
func (w *slotWatcher) marked(slot sbd.Slot) time.Duration {
	if slot.Mark.Boot != w.Boot || slot.Mark.Incarnation != w.Incarnation {
		return 0
	}
	return slot.Mark.Until
}

// poll reads the slot, and brings its mark up to date. That is written only to a slot that has just been seen
// to be this node's, and apart from once at the start, only while the cluster gives the node no lease.
func (w *slotWatcher) poll(disk *sbd.Disk, index int) error {
	slot, err := w.read(disk, index)
	if err != nil {
		return err
	}
	mark := fencing.Mark{Boot: w.Boot, Incarnation: w.Incarnation, Until: w.marked(slot), Obeyed: w.obeyed.Load()}
	if w.needed.Load() {
		mark.Until = watchdog.NextMark(w.Now(), mark.Until, timeoutOf(disk))
	}
	if mark == slot.Mark {
		return nil
	}
	if err := disk.SetMark(index, slot.Node, mark); err != nil {
		return err
	}
	if mark.Obeyed {
		w.resetMachine()
	}
	_, err = w.read(disk, index)
	return err
}
