package agent

import (
	"systole/agent/runner"
	"systole/internal/gcpace"
)

// paceCollector has the garbage collector follow the size of the configuration.
func (d *daemon) paceCollector() {
	current := gcpace.Agent
	d.Runner.Observe(func(turn runner.Turn) {
		if wanted := gcpace.Controller(len(turn.Store.State.Config().Config)); wanted != current {
			current = wanted
			current.Apply()
		}
	})
}
