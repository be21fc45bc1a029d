// Package gcpace suits the garbage collector to what the process is, unless GOGC is set.
package gcpace

import (
	"os"
	"runtime/debug"
)

// Pace is how far the heap may grow between two collections, in percent.
type Pace int

// The paces.
const (
	// Command is for a process that keeps nearly all that it allocates until it ends, so that collecting only costs time.
	Command Pace = 400
	// Agent is Go's usual pace.
	Agent Pace = 100
	// small saves a sixth of a controller's memory, while its heap is collected in a few milliseconds.
	small Pace = 40
)

// smallConfiguration is the size in bytes from which a controller needs the collector's time for its plans.
const smallConfiguration = 512 << 10

// Controller returns the pace for a controller whose configuration has so many bytes.
func Controller(configuration int) Pace {
	if configuration < smallConfiguration {
		return small
	}
	return Agent
}

// Apply makes the pace that of this process.
func (p Pace) Apply() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(p))
	}
}
