package cib

// The tasks of an [ActionFence].
const (
	TaskReboot Task = "reboot"
	TaskOff    Task = "off"
	TaskOn     Task = "on"
)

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
