package fencing

import (
	"time"

	"systole/cib"
)

// Order is one fencing or unfencing.
type Order struct {
	Topology Topology
	Target   Target
	// Runner is this node's name.
	Runner string
	Action cib.Task
	// Timeout is each device's time for each action, unless it sets its own. Budget gives the total.
	Timeout time.Duration
	// Only, if not empty, are the devices of the one way to try.
	Only []string
	// Delivered, if set, reports whether a message on these disks is sure to reach the target.
	Delivered func(ids []string) bool
}

// IsDelivered reports whether a message on these disks is enough.
func (o Order) IsDelivered(disks Disks) bool { return o.Delivered == nil || o.Delivered(disks.IDs) }

// Report is a way's word that it has fenced a node.
type Report struct {
	Devices []cib.FenceDevice
	// LeavesRunning is true if it cuts the node off from its data, and not from its power.
	LeavesRunning bool
	// Disks have been given a message, which the node has yet to obey.
	Disks Disks
}

// Disks are shared disks on which a node has a slot.
type Disks struct {
	IDs []string
	// Timeout is the longest watchdog timeout in their headers.
	Timeout time.Duration
	// Marks has, for each disk that was given a message, the node's mark as it was after that.
	Marks []Mark
	// Paths are where the node that gave the message finds them.
	Paths []string
}

// Mark is what a node tells those who would fence it. It lies
// on a shared disk, in the node's slot. The zero value is no mark.
type Mark struct {
	// Boot and Incarnation name the run of the agent that wrote it.
	Boot, Incarnation uint64
	// Until is a reading of that run's clock. The disk gives it no lease beyond then.
	Until time.Duration
	// Obeyed is true if the node has read a message, has set its watchdog to fire at once, and will never feed it again.
	Obeyed bool
}
