package simulation

import (
	"time"

	"systole/agent/core/controller"
)

// runJob makes a plan beside the agent's loop. When messages are late, some plans are too.
func (a *agent) runJob(job *controller.Job) {
	if job == nil {
		return
	}
	owner, took := a.core.Controller, a.between(0, time.Millisecond)
	if a.chance(a.lateness) {
		took = a.between(0, time.Second)
	}
	a.after(took, func() {
		a.run(func() {
			job.Run()
			a.think(func() { owner.JobDone(job) })
		})
	})
}
