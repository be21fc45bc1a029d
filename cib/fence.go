package cib

import "time"

// The tasks of an [ActionFence].
const (
	TaskReboot Task = "reboot"
	TaskOff    Task = "off"
	TaskOn     Task = "on"
)

// WatchdogTimeout returns the timeout for a node's watchdog. It is long
// enough that a freeze shorter than the tolerance causes no reset.
func WatchdogTimeout(tolerance time.Duration) time.Duration {
	return (tolerance + 2*time.Second - 1).Truncate(time.Second)
}

// DiskWatchdogTimeout is what to ask of the watchdog of a node with shared disks. Each second of it
// costs a failover two, so it is no longer than the freeze for which the node would be fenced anyway.
func DiskWatchdogTimeout(tolerance time.Duration) time.Duration {
	return max(2*time.Second, (tolerance + time.Second - 1).Truncate(time.Second))
}

// FenceDevice is an enabled fence device with its parameters resolved.
type FenceDevice struct {
	ID    string
	Agent Agent
	// Params hold the agent's parameters and the pcmk_* options.
	Params Pairs
	// Unfences is true if the device has provides=unfencing.
	Unfences bool
	// Meta are its meta attributes.
	Meta Pairs
	// Banned lists the nodes that location constraints keep from running it.
	Banned []string
}

// FenceLevel is one <fencing-level>. Exactly one of Target, Pattern and
// Attribute is set.
type FenceLevel struct {
	ID               string
	Index            int
	Target, Pattern  string
	Attribute, Value string
	Devices          []string
}
