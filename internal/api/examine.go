package api

import "time"

// Examine asks each controller that can be reached about its own health.
var Examine = Method[None, []Examination]{"examine", RightAdmin, Here, true}

// Examination is what one controller says of itself.
type Examination struct {
	Node string
	// Error is why it did not answer. The other fields are then empty.
	Error   string
	Version string
	// Clock is the controller's wall clock. Skew is the least by which that is ahead of the asking node's clock.
	Clock time.Time
	Skew  time.Duration
	// FreeBytes is the room for its state, and Sync how long a small durable write took there.
	FreeBytes uint64
	Sync      time.Duration
	DiskError string
	// BrokenLinks says, for each link to a peer that is down, where it leads and why.
	BrokenLinks []BrokenLink
	// NetworkFaults describe the faults that the controller works around, such as blocked UDP.
	NetworkFaults []string
	// MissingAgents are the configured agents that are not installed on the controller.
	MissingAgents []string
	// StartedAtBoot are the resources whose units are enabled in its systemd.
	StartedAtBoot []string
	// AgentsWithoutTools are the configured agents that call Pacemaker's tools, if the controller lacks those tools.
	AgentsWithoutTools []string
}

// BrokenLink is a network link that is down.
type BrokenLink struct{ Peer, Address, Error string }
