package fencing

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/executor/fence"
	"systole/executor/fence/sbd"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

// SetUpDisks formats those of the disks that are blank, gives each node a slot, and adds their fence device.
// A disk that sbd has formatted stays as it is. If any disk holds anything else, none is written to.
func SetUpDisks(ctx context.Context, cluster *ops.Cluster, id string, disks []string) error {
	c, err := view.Read(ctx, cluster)
	if err != nil {
		return err
	}
	blank, err := checkDisks(disks)
	if err = cmp.Or(cluster.NeedLive(), err, addDevice(define.Open(c.Root.Clone()), c, id, disks)); err != nil {
		return err
	}
	nodes := guardedNodes(c)
	for _, path := range blank {
		if err := sbd.Create(path, cib.DiskWatchdogTimeout(c.Live.Options.Tolerance), nodes); err != nil {
			return err
		}
	}
	_, err = change.Commit(ctx, cluster, "fence through shared disks", func(d *define.Document) error {
		return addDevice(d, c, id, disks)
	})
	return err
}

// checkDisks returns the disks that have yet to be formatted.
func checkDisks(disks []string) (blank []string, err error) {
	var seen []string
	for _, path := range disks {
		real, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil:
			return nil, invalid("%v", err)
		case !filepath.IsAbs(path) || !slices.Equal(sbd.SplitPaths(path), []string{path}):
			return nil, invalid("%q must be an absolute path, with no comma, semicolon or space", path)
		case slices.Contains(seen, real):
			return nil, invalid("%s is given twice", real)
		}
		seen = append(seen, real)
		disk, err := sbd.Open(path)
		if errors.Is(err, sbd.ErrNoHeader) {
			blank, err = append(blank, path), sbd.CheckBlank(path)
		} else if err == nil {
			err = disk.Close()
		}
		if err != nil {
			return nil, invalid("%v", err)
		}
	}
	return blank, nil
}

// addDevice does nothing if the device is there already, so that a set-up that was cut short can be repeated.
func addDevice(d *define.Document, c *view.Cluster, id string, disks []string) error {
	switch existing := c.Guarding(c.Cluster.Node); {
	case !c.Live.Options.Fencing:
		return invalid("fencing is off; see systole property set fencing-enabled=true")
	case existing.Shared && slices.Equal(sbd.SplitPaths(existing.Disks), disks):
		return nil
	case existing.Shared:
		return invalid("the cluster already fences through shared disks; delete that fence device first")
	case c.Config.Resource(id) != nil:
		return invalid("there is already a resource %s; choose another name with --id", id)
	}
	d.EnsureSection("resources").Append(d.Primitive(cib.PrimitiveSpec{
		ID: id, Agent: cib.Agent{Class: agents.ClassFence, Type: fencing.DiskAgent},
		Params: cib.Pairs{{Name: "devices", Value: strings.Join(disks, ",")}},
	}))
	return cib.ValidateChange(c.Root, d.Root)
}

// guardedNodes lists the nodes that watch a slot.
func guardedNodes(c *view.Cluster) (names []string) {
	for _, node := range c.Nodes() {
		if node.Kind == "controller" || node.Kind == "remote" {
			names = append(names, node.Name)
		}
	}
	return names
}

// AwaitGuards waits until each node that is online watches its slots with an armed watchdog, and the
// controllers can reach those slots. When the context ends, it returns what stands in the way.
func AwaitGuards(ctx context.Context, cluster *ops.Cluster) error {
	obstacles := []string{"the cluster does not answer"}
	for {
		if found, err := guardObstacles(ctx, cluster); err == nil && len(found) == 0 {
			return nil
		} else if err == nil {
			obstacles = found
		}
		if !wake.After(ctx, pollInterval) {
			return api.Errorf(api.CodeFailed, "the disks are set up, but cannot fence every node yet:\n%s",
				strings.Join(obstacles, "\n"))
		}
	}
}

func guardObstacles(ctx context.Context, cluster *ops.Cluster) (obstacles []string, err error) {
	c, err := view.Read(ctx, cluster)
	if err != nil {
		return nil, err
	}
	for _, node := range guardedNodes(c) {
		if guard, admitted := c.Cluster.Fencing.Guards[node]; admitted && !guard.Disks {
			obstacles = append(obstacles, node+" does not watch them with an armed watchdog")
		}
	}
	if len(obstacles) > 0 {
		return append(obstacles, c.Cluster.Problems...), nil
	}
	checks, err := view.CheckFencing(ctx, cluster)
	for _, check := range checks {
		if r := c.Config.Resource(check.Device); r != nil && fencing.IsDisk(r.Agent) && check.Error != "" {
			obstacles = append(obstacles, "from "+view.Names(check.From)+": "+check.Error)
		}
	}
	return obstacles, err
}

// Disk is what one shared disk holds.
type Disk struct {
	Path string `json:"path"`
	ID   string `json:"id,omitempty"`
	// Watchdog is the least timeout of the nodes' watchdogs, in seconds.
	Watchdog int    `json:"watchdog,omitempty"`
	Slots    []Slot `json:"slots"`
	Error    string `json:"error,omitempty"`
}

// Slot is one node's place on a disk, and the message in it.
type Slot struct {
	Node    string `json:"node"`
	Message string `json:"message"`
	From    string `json:"from,omitempty"`
}

// ReadDisks reads the cluster's shared disks from this machine.
func ReadDisks(c *view.Cluster) ([]Disk, error) {
	disks := []Disk{}
	guarding := c.Guarding(c.Cluster.Node)
	if !guarding.Shared {
		return disks, nil
	}
	all, err := fence.DiskPaths(paths.FromEnvironment(), guarding.Disks)
	for _, path := range all {
		disk := Disk{Path: path, Slots: []Slot{}}
		if err := disk.read(); err != nil {
			disk.Error = err.Error()
		}
		disks = append(disks, disk)
	}
	return disks, err
}

func (d *Disk) read() error {
	disk, err := sbd.Open(d.Path)
	if err != nil {
		return err
	}
	defer disk.Close()
	d.ID, d.Watchdog = disk.ID(), int(disk.Watchdog.Seconds())
	slots, err := disk.List()
	for _, slot := range slots {
		if slot.Node != "" {
			d.Slots = append(d.Slots, Slot{slot.Node, slot.Message.String(), slot.From})
		}
	}
	return err
}
