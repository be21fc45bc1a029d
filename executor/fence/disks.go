package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/fence/sbd"
	"systole/internal/paths"
	"systole/internal/wake"
)

// DiskPaths returns the paths in a device's list of disks, or for an empty list those in sbd's settings.
func DiskPaths(root paths.Root, list string) ([]string, error) {
	disks := sbd.SplitPaths(list)
	if len(disks) == 0 {
		settings, err := sbd.ReadSettings(root)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settings.Path, err)
		}
		disks = settings.Disks()
	}
	if len(disks) == 0 || len(disks) > sbd.MaxDisks {
		return nil, fmt.Errorf("the parameter devices, or else sbd's SBD_DEVICE, must name 1 to %d disks", sbd.MaxDisks)
	}
	return disks, nil
}

// diskWork is what is done with one disk, given its slots.
type diskWork func(disk *sbd.Disk, slots []sbd.Slot) error

// onDisks does some work on each of a device's disks at once, and returns when it has succeeded on a
// majority and enough holds of those. The work on a disk that hangs is left behind.
func (d *device) onDisks(ctx context.Context, enough func(fencing.Disks) bool, work diskWork) (fencing.Disks, error) {
	all, err := DiskPaths(paths.FromEnvironment(), fencing.DiskList(d.FenceDevice))
	if err != nil {
		return fencing.Disks{}, err
	}
	type result struct {
		path   string
		header sbd.Header
		err    error
	}
	results := make(chan result, len(all))
	for _, path := range all {
		go func() {
			header, err := d.onDisk(ctx, path, work)
			results <- result{path, header, err}
		}()
	}
	var done fencing.Disks
	var failures []string
	for range all {
		select {
		case <-ctx.Done():
			return done, fmt.Errorf("only %d of %d disks answered in time: %w", len(done.IDs), len(all), ctx.Err())
		case r := <-results:
			if r.err != nil {
				failures = append(failures, r.err.Error())
				continue
			}
			done.IDs, done.Timeout = append(done.IDs, r.header.ID()), max(done.Timeout, r.header.Watchdog)
			done.Paths = append(done.Paths, r.path)
		}
		if len(done.IDs) > len(all)/2 && enough(done) {
			return done, nil
		}
	}
	if len(done.IDs) > len(all)/2 {
		return done, nil
	}
	return done, fmt.Errorf("%d of %d disks failed: %s", len(failures), len(all), strings.Join(failures, "; "))
}

// onDisk lets one call at a time reach a disk, so that one that hangs ties up one thread.
func (d *device) onDisk(ctx context.Context, path string, work diskWork) (header sbd.Header, err error) {
	err = d.gateOf(path).pass(ctx, 1, false, func(context.Context) error {
		disk, err := sbd.Open(path)
		if err != nil {
			return err
		}
		defer disk.Close()
		header = disk.Header
		slots, err := disk.List()
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := work(disk, slots); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return header, err
}

func anyMajority(fencing.Disks) bool { return true }

func hasSlot(node string) diskWork {
	return func(_ *sbd.Disk, slots []sbd.Slot) error {
		if node != "" && sbd.Find(slots, node) < 0 {
			return fmt.Errorf("it has no slot for %s", node)
		}
		return nil
	}
}

var errFencedFirst = errors.New("this node has been sent a message first")

// send puts a message in the target's slots. A runner that has one itself sends none, since both would reset.
func (d *device) send(ctx context.Context, order fencing.Order, action cib.Task) (fencing.Disks, error) {
	message, target := sbd.Reset, order.Target.Name
	if action == cib.TaskOff {
		message = sbd.Off
	}
	var mu sync.Mutex
	marks := map[string]fencing.Mark{}
	disks, err := d.onDisks(ctx, order.IsDelivered, func(disk *sbd.Disk, slots []sbd.Slot) error {
		if own := sbd.Find(slots, order.Runner); own >= 0 && order.Runner != target && slots[own].Message.Fences() {
			return errFencedFirst
		}
		if err := hasSlot(target)(disk, slots); err != nil {
			return err
		}
		index := sbd.Find(slots, target)
		if err := disk.Send(index, message, order.Runner); err != nil {
			return err
		}
		// The target writes its mark and then reads its mailbox. This is the reverse, so one of the two sees what the other wrote.
		if slot, err := disk.Slot(index); err == nil {
			mu.Lock()
			defer mu.Unlock()
			marks[disk.Path()] = slot.Mark
		}
		return nil
	})
	mu.Lock()
	defer mu.Unlock()
	for _, path := range disks.Paths {
		disks.Marks = append(disks.Marks, marks[path])
	}
	return disks, err
}

// obediencePoll is how often the slot of a node that has been sent a message is read.
const obediencePoll = 100 * time.Millisecond

// Obeyed returns a channel that is closed once a boot says on any of the disks that it has obeyed its message.
// The disks are read until the context ends.
func Obeyed(ctx context.Context, d fencing.Disks, node string, boot uint64) <-chan struct{} {
	obeyed := make(chan struct{})
	found := sync.OnceFunc(func() { close(obeyed) })
	for _, path := range d.Paths {
		go func() { // nobody waits for it, since it may be stuck in the kernel
			if awaitObedience(ctx, path, node, boot) {
				found()
			}
		}()
	}
	return obeyed
}

// awaitObedience gives up at the first error, which only costs the caller its full wait.
func awaitObedience(ctx context.Context, path, node string, boot uint64) bool {
	disk, err := sbd.Open(path)
	if err != nil {
		return false
	}
	defer disk.Close()
	slots, err := disk.List()
	for index := sbd.Find(slots, node); err == nil && index >= 0 && wake.After(ctx, obediencePoll); {
		var slot sbd.Slot
		if slot, err = disk.Slot(index); err == nil && slot.Mark.Boot == boot && slot.Mark.Obeyed {
			return true
		}
	}
	return false
}

// diskPlugs returns the nodes that have a slot on a device's disks.
func (d *device) diskPlugs(ctx context.Context) ([]string, error) {
	found := make(chan []sbd.Slot, sbd.MaxDisks)
	_, err := d.onDisks(ctx, anyMajority, func(_ *sbd.Disk, slots []sbd.Slot) error {
		found <- slots
		return nil
	})
	var nodes []string
	for range len(found) {
		for _, slot := range <-found {
			if slot.Node != "" && !slices.Contains(nodes, slot.Node) {
				nodes = append(nodes, slot.Node)
			}
		}
	}
	return nodes, err
}
