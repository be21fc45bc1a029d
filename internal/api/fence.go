package api

import (
	"time"

	"systole/cib"
)

// The methods for fencing.
var (
	// FenceNode fences or unfences a node, and returns the attempt that decided it.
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
	// Revision is the oldest configuration that the device may be taken from.
	Revision uint64
	// Plugs asks for the names of all that it can fence.
	Plugs   bool
	Timeout time.Duration
}

// FenceRequest asks for a node to be fenced.
type FenceRequest struct {
	Target string
	// Action is reboot, off or on; the cluster's fencing-action if empty.
	Action cib.Task
	// Confirm runs no device: the admin vouches that the node is off.
	Confirm bool
	Reason  string
	// Only makes it a drill: one attempt, with one of the ways that [FenceWays] gives.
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
	// Boot is the boot of the target that the result holds for.
	Boot   uint64
	Action cib.Task
	State  FenceState
	// Origin decided on it, for Reason, which says what it saw.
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
