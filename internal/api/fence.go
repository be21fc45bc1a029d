package api

import (
	"time"

	"systole/cib"
)

// The methods for fencing.
var (
	// FenceNode fences or unfences a node, and returns the final attempt.
	FenceNode = Method[FenceRequest, Fence]{"fence", RightAdmin, ElectedOrHere, false}
	// ForgetFences drops the ended attempts against a node, or against all for "".
	ForgetFences = Method[string, None]{"forget-fences", RightAdmin, Elected, true}
	// CheckFencing tries each device harmlessly, from each controller, for each node.
	CheckFencing = Method[None, []FenceCheck]{"check-fencing", RightAdmin, Here, true}
	// ListDevices names the enabled devices that may fence a node, or all for "".
	ListDevices = Method[string, DeviceList]{"list-devices", RightAgent, ElectedOrHere, true}
	// FenceWays returns the ways to fence a node, in the order in which they are tried. Each is a list of devices.
	FenceWays = Method[string, [][]string]{"fence-ways", RightAdmin, Elected, true}
	// RecordDrill records how a drill of one way ended.
	RecordDrill = Method[Drill, None]{"record-drill", RightAdmin, Elected, true}
	// AskDevice has this controller ask a device whether it works, or for its plugs.
	AskDevice = Method[DeviceQuestion, []string]{"ask-device", RightAdmin, Here, true}
)

// DeviceList names fence devices, as of a revision.
type DeviceList struct {
	Revision uint64
	IDs      []string
}

// DeviceQuestion is a harmless question to a device.
type DeviceQuestion struct {
	Device string
	// Revision is the oldest revision of the configuration from which the device's definition may be taken.
	Revision uint64
	// Plugs asks for the names of all machines that the device can fence.
	Plugs   bool
	Timeout time.Duration
}

// FenceRequest asks for a node to be fenced.
type FenceRequest struct {
	Target string
	// Action is reboot, off or on; the cluster's fencing-action if empty.
	Action cib.Task
	// Confirm records the admin's statement that the node is off, and runs no device.
	Confirm bool
	Reason  string
	// Only, if set, makes the request a drill: a single attempt with these
	// devices, which are one of the lists from [FenceWays].
	Only []string
}

// FenceState is how far an attempt has come.
type FenceState string

// The states of an attempt.
const (
	FencePending FenceState = "pending"
	FenceDone    FenceState = "done"
	FenceFailed  FenceState = "failed"
)

// Fence is one attempt to fence a node.
type Fence struct {
	ID     uint64
	Target string
	// Boot is the boot of the target that the result applies to.
	Boot   uint64
	Action cib.Task
	State  FenceState
	// Origin is the node that decided on the fencing, and Reason says what it had observed.
	Origin, Reason string
	// Runner runs the devices. It is empty for a watchdog or a confirmation.
	Runner string
	// Devices were used, and Error says why they failed.
	Devices      []string
	Error        string
	Began, Ended time.Time
	// Took is how long the devices took, by the runner's clock, or 0 if that is not known.
	Took time.Duration
}

// FenceCheck is one device's answer about one node.
type FenceCheck struct {
	From, Device, Target string
	// Power is "on" or "off", or empty if the device cannot tell.
	Power string
	Error string
}
