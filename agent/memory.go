package agent

import (
	"os"
	"runtime/debug"

	"systole/agent/runner"
)

// A small cluster's heap is collected in a few milliseconds, so doing that more often than
// usual saves a sixth of the agent's memory. A large one needs the time for its plans.
const (
	smallConfiguration             = 512 << 10
	smallGCPercent, usualGCPercent = 40, 100
)

// paceCollector suits the garbage collector to the size of the configuration, unless GOGC is set.
func (d *daemon) paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	current := usualGCPercent
	d.Runner.Observe(func(turn runner.Turn) {
		wanted := usualGCPercent
		if len(turn.Store.State.Config().Config) < smallConfiguration {
			wanted = smallGCPercent
		}
		if wanted != current {
			current = wanted
			debug.SetGCPercent(wanted)
		}
	})
}
