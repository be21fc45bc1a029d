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
	"systole/executor/fence/sbd"
	"systole/internal/paths"
	"systole/internal/wake"
)

// DiskAgent is the agent of a device that fences through shared disks. Systole does its work itself.
const DiskAgent = "fence_sbd"

// IsDisk reports whether an agent stands for shared disks.
func IsDisk(agent cib.Agent) bool { return agent.Type == DiskAgent || agent.Type == "external/sbd" }

// isWatchdog reports whether an agent stands for the nodes' own watchdogs. Its device only says which nodes have one.
func isWatchdog(agent cib.Agent) bool { return agent.Type == "fence_watchdog" }

// IsBuiltIn reports whether a fence agent need not be installed.
func IsBuiltIn(agent cib.Agent) bool { return IsDisk(agent) || isWatchdog(agent) }

// Guarding is how a node is to fence itself.
type Guarding struct {
	// Watchdog is true if its watchdog counts as fencing with no shared disk.
	Watchdog bool
	// Shared is true if it watches shared disks. Disks is then the device's list of them, or "" for sbd's.
	Shared bool
	Disks  string
}

// GuardingOf returns how a node is to fence itself.
func GuardingOf(t Topology, cluster cib.Options, node string) Guarding {
	g := Guarding{Watchdog: cluster.Fencing && cluster.WatchdogTimeout != 0}
	for _, device := range t.Devices {
		switch o := options(device.Params); {
		case isWatchdog(device.Agent):
			g.Watchdog = g.Watchdog && o.mayFence(node)
		case IsDisk(device.Agent) && cluster.Fencing && !g.Shared && o.mayFence(node):
			g.Shared, g.Disks = true, DiskList(device)
		}
	}
	return g
}

// DiskList returns the list of disks among a device's parameters, which may be empty.
func DiskList(device cib.FenceDevice) string {
	return cmp.Or(device.Params.Get("devices"), device.Params.Get("sbd_device"))
}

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

// Disks are shared disks on which a node has a slot.
type Disks struct {
	IDs []string
	// Timeout is the longest watchdog timeout in their headers.
	Timeout time.Duration
	// Marks has, for each disk that was given a message, the node's mark as it was after that.
	Marks []sbd.Mark

	paths []string
}

// diskWork is what is done with one disk, given its slots.
type diskWork func(disk *sbd.Disk, slots []sbd.Slot) error

// onDisks does some work on each of a device's disks at once, and returns when it has succeeded on a
// majority and enough holds of those. The work on a disk that hangs is left behind.
func (d *device) onDisks(ctx context.Context, enough func(Disks) bool, work diskWork) (Disks, error) {
	all, err := DiskPaths(paths.FromEnvironment(), DiskList(d.FenceDevice))
	if err != nil {
		return Disks{}, err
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
	var done Disks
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
			done.paths = append(done.paths, r.path)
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

func anyMajority(Disks) bool { return true }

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
func (d *device) send(ctx context.Context, order Order, action cib.Task) (Disks, error) {
	message, target := sbd.Reset, order.Target.Name
	if action == cib.TaskOff {
		message = sbd.Off
	}
	var mu sync.Mutex
	marks := map[string]sbd.Mark{}
	disks, err := d.onDisks(ctx, order.delivered, func(disk *sbd.Disk, slots []sbd.Slot) error {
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
	for _, path := range disks.paths {
		disks.Marks = append(disks.Marks, marks[path])
	}
	return disks, err
}

// obediencePoll is how often the slot of a node that has been sent a message is read.
const obediencePoll = 100 * time.Millisecond

// Obeyed returns a channel that is closed once a boot says on any of the disks that it has obeyed its message.
// The disks are read until the context ends.
func (d Disks) Obeyed(ctx context.Context, node string, boot uint64) <-chan struct{} {
	obeyed := make(chan struct{})
	found := sync.OnceFunc(func() { close(obeyed) })
	for _, path := range d.paths {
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
