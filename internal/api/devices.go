package api

import "time"

// WatchdogDevice stands for a node's own watchdog in a list of devices.
const WatchdogDevice = "watchdog"

// FindingKind is one thing that can be known of a fence device.
type FindingKind string

// The kinds of finding.
const (
	// NoAnswer: the device could not say whether the node has power.
	NoAnswer FindingKind = "no answer"
	// SaidOff: it said "off" of the running node.
	SaidOff FindingKind = "said off"
	// DidNothing: it reported a fencing, and the node ran on.
	DidNothing FindingKind = "did nothing"
	// Drilled: it was tried in a drill, which passed if Error is empty.
	Drilled FindingKind = "drilled"
)

// DeviceFinding is what is known of how one fence device serves one node.
type DeviceFinding struct {
	Device string
	// Definition identifies the device's agent and parameters. The finding no longer applies once those change.
	Definition string
	Node       string
	Kind       FindingKind
	At         time.Time
	Error      string
	// Count is how often in a row the device gave no answer.
	Count int
	// Took is how long it took in a drill.
	Took time.Duration
}

// Discredits reports whether the finding means that the device is no longer believed when it reports a successful fencing.
func (f DeviceFinding) Discredits() bool { return f.Kind == SaidOff || f.Kind == DidNothing }

// Cause says why the device cannot be relied on to fence the node. It is "" if the finding is not a fault.
func (f DeviceFinding) Cause() string {
	switch {
	case f.Kind == SaidOff:
		return f.Device + ` said "off" of a running node, ` + f.Node
	case f.Kind == DidNothing:
		return f.Device + " reported that it had fenced " + f.Node + ", which ran on"
	case f.Kind == Drilled && f.Error != "":
		return f.Device + " failed its drill: " + f.Error
	}
	return f.Error
}

// Drill is the result of fencing a node as a test, with one list of devices.
type Drill struct {
	Node    string
	Devices []string
	Took    time.Duration
	// Error is empty if the node went down, and no other did.
	Error string
}

// FencingFacts is what a running cluster knows of its fencing, beyond its configuration.
type FencingFacts struct {
	// Known is false if there is no running cluster to ask, as for a file.
	Known bool
	// Findings are those that hold for the devices as they are now defined.
	Findings []DeviceFinding
	// Flaws maps each device that is never used to the reason.
	Flaws map[string]string
	// Guards has the nodes that may hold resources, by name.
	Guards map[string]Guard
}

// Guard is how a node fences itself.
type Guard struct {
	// Armed is true if its watchdog is, and Disks if it also watches its slots on shared disks.
	Armed, Disks bool
}
