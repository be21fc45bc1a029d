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
	// Clock is its wall clock, and Skew how far that is surely ahead of the asking node's.
	Clock time.Time
	Skew  time.Duration
	// FreeBytes is the room for its state, and Sync how long a small durable write took there.
	FreeBytes uint64
	Sync      time.Duration
	DiskError string
	// BrokenLinks says, for each link to a peer that is down, where it leads and why.
	BrokenLinks []BrokenLink
	// NetworkFaults are those that it works around, such as blocked UDP, as sentences.
	NetworkFaults []string
	// MissingAgents are those of the configuration that it has not installed.
	MissingAgents []string
	// StartedAtBoot are the resources whose units are enabled in its systemd.
	StartedAtBoot []string
	// AgentsWithoutTools are those of the configuration that call Pacemaker's tools, which it lacks.
	AgentsWithoutTools []string
}

// BrokenLink is a network link that is down.
type BrokenLink struct{ Peer, Address, Error string }
