package simulation

import (
	"time"

	"systole/agent/core/controller"
)

// planner has the latest job, and the one whose plan the present turn takes up, or nil.
type planner struct{ job, doneJob *controller.Job }

// runJob makes a plan beside the agent's loop. When messages are late, some plans are too.
func (a *agent) runJob(job *controller.Job) {
	if job == nil {
		return
	}
	a.job = job
	owner, took := a.core.Controller, a.between(0, time.Millisecond)
	if a.chance(a.lateness) {
		took = a.between(0, time.Second)
	}
	a.after(took, func() {
		a.run(func() {
			if job != a.job {
				return // The controller has dropped it, and would ignore its plan.
			}
			job.Run()
			a.doneJob = job
			a.think(func() { owner.JobDone(job) })
		})
	})
}
