package executor

import (
	"time"

	"systole/cib"
	"systole/executor/agents"
)

// keepWatch tells the watcher how an action that began at a process.Uptime has left its resource.
// The other classes have drivers that watch for themselves.
func (c *call) keepWatch(result *cib.Operation, began time.Duration) {
	a := c.told
	switch {
	case a.Task == cib.TaskNotify:
	case a.Task == cib.TaskStop, a.Task == cib.TaskMigrateTo, result.Code == cib.ExitNotRunning:
		c.e.watcher.Forget(a.Resource)
	case result.AnswersRunning() && runsAsScript(a.Agent):
		c.e.watcher.Running(a, began)
	}
}

func runsAsScript(agent cib.Agent) bool {
	class := agents.Concrete(agent).Class
	return class == agents.ClassLSB || class == agents.ClassOCF && !agent.IsConnection() && !agents.IsContainer(agent)
}
