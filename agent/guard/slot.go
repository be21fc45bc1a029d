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

	mu      sync.Mutex
	reading watchdog.Reading
	err     error
}

func (w *slotWatcher) state() (watchdog.Reading, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reading, w.err
}

func (w *slotWatcher) run(ctx context.Context) {
	for {
		err := w.watch(ctx)
		w.mu.Lock()
		w.err = err
		w.mu.Unlock()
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
	for err == nil {
		if err = w.read(disk, index); err == nil && !wake.After(ctx, readInterval(disk)) {
			err = ctx.Err()
		}
	}
	return err
}

func readInterval(disk *sbd.Disk) time.Duration {
	return min(watchdog.DiskLease(max(disk.Watchdog, time.Second))/readsPerLease, time.Second)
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
func (w *slotWatcher) read(disk *sbd.Disk, index int) error {
	began := w.Now()
	slot, err := disk.Slot(index)
	switch {
	case err != nil:
		return err
	case !slot.BelongsTo(w.Node):
		return fmt.Errorf("%s: %w", w.path, errSlotLost)
	}
	w.mu.Lock()
	news := slot.Message.Fences() && !w.reading.Reset
	w.reading = watchdog.Reading{ID: disk.ID(), Timeout: disk.Watchdog, Began: began, Reset: news || w.reading.Reset}
	w.err = nil
	w.mu.Unlock()
	if news {
		w.Logger.Error("this node is being fenced through a shared disk", "disk", w.path, "message", slot.Message, "from",
			slot.From)
	}
	return nil
}
